"""`setup.py` and `setup.cfg`."""
