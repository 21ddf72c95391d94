"""Kept because the manual of release 0.1 names `envsolve.flows.querying.cells`."""
