"""The nearest stack that meets every need. `nearest.py` is the entry."""
