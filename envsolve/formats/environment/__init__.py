"""conda's `environment.yml`."""
