"""Stepping one batch, and recording what happened."""
