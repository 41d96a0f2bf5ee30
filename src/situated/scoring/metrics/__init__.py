"""Facts about an episode that are worked out from its steps: those that rules read, and a study's own metrics."""
