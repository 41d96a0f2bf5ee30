"""What can be done to an `MjModel`, whoever holds it."""
