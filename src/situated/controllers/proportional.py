"""The proportional controller: one gain for each channel."""

from typing import Literal

from situated.controllers.base import Plant, Policy, Regulator
from situated.core.arrays import Floats, State, broadcast_to_channels
from situated.core.errors import InputError
from situated.core.fields import PerChannel
from situated.core.lanes import Lanes


def check_one_command_per_reading(kind: str, world: Plant) -> None:
    """Refuse a world in which a controller of this kind could not pair each error with a command."""
    if world.error_width != world.command.width:
        raise InputError(
            f"a {kind} controller gives one command per reading, and this world has {world.error_width} reading "
            f'channel(s) for {world.command.width} command channel(s) in each answer. Use kind = "linear" or "python".'
        )


class Proportional(Regulator):
    """The command is -gain times what is observed, less any goal or set point, channel by channel."""

    kind: Literal["proportional"] = "proportional"
    gain: PerChannel
    """A positive gain gives negative feedback."""

    def regulate(self, world: Plant) -> Policy:
        check_one_command_per_reading(self.kind, world)
        gains = broadcast_to_channels("gain", self.gain, world.error_width)
        return _Scaling(-gains[:, None], world)


class _Scaling(Policy):
    """A fixed factor for each channel, times the error."""

    def __init__(self, factor: Floats, world: Plant) -> None:
        self._factor = factor
        self._world = world

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        return self._factor * self._world.error(observed)
