"""Answers computed from scored evidence."""
