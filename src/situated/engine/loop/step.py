"""The record of one step, which the loop hands to its recorder and its listeners."""

from typing import NamedTuple

from situated.core.arrays import Floats, Mask
from situated.engine.loop.supervisor import Supervision
from situated.worlds.base import Transition


class Step(NamedTuple):
    """All that happened on one step. A signal has the shape (channels, lanes), and a mask (lanes,)."""

    state: Floats
    """The world's true state when the reading was taken."""
    target: Floats
    """What success is measured against, at the end of the step."""
    measured: Floats
    """The reading after the sensor's conditioning, and before its transport."""
    observed: Floats
    """The reading that the controller got."""
    command: Floats
    """What the controller asked for."""
    supervision: Supervision
    """What the monitor and the operator did, which includes the command that was `sent`."""
    halted: Mask | None
    """The lanes whose command ended the episode, in a world that has such a command."""
    applied: Floats
    """What reached the world, after the actuator's and the body's stages."""
    moving: Mask
    """The lanes in which the world was stepped."""
    transition: Transition
    """What the world said of its step."""
    next_state: Floats
    """The true state that the step led to."""
    clean: Floats
    """The reading before any of the sensor's stages."""
