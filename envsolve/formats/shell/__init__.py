"""Install commands in shell syntax: reading and editing them, wherever they are written. Nothing is run."""
