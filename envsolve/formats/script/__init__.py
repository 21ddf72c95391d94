"""Inline script metadata (PEP 723): TOML in the comments of a Python file."""
