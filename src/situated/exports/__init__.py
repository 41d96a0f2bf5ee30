"""Reading what a training framework exports with a policy. Each reader in `readers.py` gives an `Export`."""
