"""Predicting a controller's success on a new stack from a few probe episodes, and what that information costs."""
