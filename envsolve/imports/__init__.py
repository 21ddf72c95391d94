"""What runs when a module is imported, read from the sources of releases and of the project. Nothing is run."""
