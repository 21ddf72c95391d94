"""pixi's manifest."""
