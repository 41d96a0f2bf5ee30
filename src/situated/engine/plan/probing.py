"""How many lanes of a world fit, by its measured memory and cost."""

from situated.usercode.faults import ignoring_user_faults
from situated.worlds.abilities import Footprint, Weighable
from situated.worlds.base import Simulator

_FREE_BYTES = 48 * 2**20
"""The memory that a world's lanes may take, whether or not that buys speed."""
_MOST_BYTES = 128 * 2**20
"""The memory that a world's lanes may take where more of them buy speed."""
_WORTH_A_STEP = 0.01
"""The seconds of simulation beside which the loop's own step, and one call of a batched policy, cost little."""

# A lane is taken to cost at least this much, whatever was measured.
_LEAST_BYTES = 2**10
_LEAST_SECONDS = 1e-6


def choose_lane_count(footprint: Footprint) -> int:
    """Choose a number of lanes, which is a power of two. Beyond a little memory, more is spent only to buy speed."""
    lane_bytes = max(footprint.bytes, _LEAST_BYTES)
    free_lanes = _FREE_BYTES / lane_bytes
    most_lanes = _MOST_BYTES / lane_bytes
    useful_lanes = _WORTH_A_STEP / max(footprint.seconds, _LEAST_SECONDS)
    lanes = max(1, int(max(free_lanes, min(useful_lanes, most_lanes))))
    return 1 << (lanes.bit_length() - 1)


def lanes_that_fit(world: Simulator) -> int:
    """Measure a world, and choose its number of lanes. It is 0 for a world that cannot be measured."""
    if isinstance(world, Weighable):
        with ignoring_user_faults():  # The run will say what is wrong.
            return choose_lane_count(world.footprint())
    return 0
