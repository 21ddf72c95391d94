"""Package indexes: the user's settings, the HTTP client, listings of files, and a cache by file hash."""
