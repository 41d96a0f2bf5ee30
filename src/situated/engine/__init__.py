"""Runs episodes and records facts. It never judges them."""
