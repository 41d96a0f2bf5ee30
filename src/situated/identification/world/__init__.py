"""A study's own world, fitted to a log."""
