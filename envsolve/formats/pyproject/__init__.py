"""The parts of a `pyproject.toml`: the standard tables, and what each tool adds to them."""
