"""What each build needs and provides. The rules and the resolver both work from this."""
