"""A repository: its specs and its own code."""
