"""Installed environments."""
