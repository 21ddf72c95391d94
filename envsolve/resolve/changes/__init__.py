"""From a chosen set of builds to changes of the spec. `whole.py` is the entry."""
