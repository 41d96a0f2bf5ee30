"""The mathematics, which knows nothing of evidence."""
