"""What each public verb does, from its options to its result."""
