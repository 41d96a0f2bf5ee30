"""Facts about an episode that are worked out from its steps, one kind a file."""
