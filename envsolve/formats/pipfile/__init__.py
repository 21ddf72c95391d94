"""Pipenv's `Pipfile`."""
