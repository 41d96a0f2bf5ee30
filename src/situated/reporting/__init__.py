"""Answers as text, figures, pages and exported files."""
