"""Answers as text and as files."""
