"""From a chosen set of builds to changes of the spec. `rewrite.py` is the entry."""
