"""The resolver: what an installer would pick, and the nearest stack that works."""
