"""A controller is a function from one reading to one command, as in a plain Gymnasium loop.

If yours remembers anything between steps, make it a class with __call__. Each episode then gets its own instance.
"""

from collections.abc import Sequence


def act(reading: Sequence[float]) -> int:
    """Push the cart towards the side that the pole is falling to: 0 is left, 1 is right."""
    position, speed, angle, spin = reading
    return int(0.05 * position + 0.25 * speed + 3.0 * angle + 0.6 * spin > 0)
