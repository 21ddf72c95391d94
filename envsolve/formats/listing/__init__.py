"""Package lists and environment reports, as people paste them."""
