"""The grammars that several formats share: requirements, TOML, YAML and lines of text."""
