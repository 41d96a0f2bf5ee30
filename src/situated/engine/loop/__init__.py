"""Stepping one batch of episodes, and recording what happened. Start with `circuit.py`."""
