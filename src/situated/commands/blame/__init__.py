"""`blame`: which of an arm's changes its loss is due to."""
