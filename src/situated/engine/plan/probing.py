"""How many lanes of a world fit, by its measured memory and cost."""

from situated.usercode.faults import ignoring_user_faults
from situated.worlds.abilities import Footprint, Weighable
from situated.worlds.base import Simulator

_FREE_BYTES, _MOST_BYTES = 48 * 2**20, 128 * 2**20
_WORTH_A_STEP = 0.01
"""The seconds of simulation beside which the loop's own step, and one call of a batched policy, cost little."""


def lanes_for(footprint: Footprint) -> int:
    """A power of two. Beyond a little memory, more is spent only while it buys speed."""
    size, useful = max(footprint.bytes, 2**10), _WORTH_A_STEP / max(footprint.seconds, 1e-6)
    return 1 << (max(1, int(max(_FREE_BYTES / size, min(useful, _MOST_BYTES / size)))).bit_length() - 1)


def lanes_that_fit(world: Simulator) -> int:
    with ignoring_user_faults():  # the run will say what is wrong
        return lanes_for(world.footprint()) if isinstance(world, Weighable) else 0
    return 0
