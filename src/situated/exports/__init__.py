"""Reading what a training stack exports with a policy. `readers.py` lists the stacks, and each gives an `Export`."""
