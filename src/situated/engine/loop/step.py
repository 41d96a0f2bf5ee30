"""What the loop tells its listeners."""

from typing import NamedTuple

from situated.core.arrays import Floats, Mask
from situated.engine.loop.supervisor import Supervision
from situated.worlds.base import Transition


class Step(NamedTuple):
    """All that happened on one step, in every lane."""

    state: Floats
    target: Floats
    measured: Floats
    observed: Floats
    command: Floats
    supervision: Supervision
    halted: Mask | None
    applied: Floats
    moving: Mask
    transition: Transition
    next_state: Floats
    clean: Floats
