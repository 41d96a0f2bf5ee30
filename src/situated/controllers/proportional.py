from typing import Literal

from situated.controllers.base import Plant, Policy, Regulator
from situated.core.arrays import Floats, State, spread
from situated.core.component import PerChannel
from situated.core.errors import InputError
from situated.core.lanes import Lanes


def check_one_command_per_reading(kind: str, world: Plant) -> None:
    if world.errors != world.command.width:
        raise InputError(
            f"a {kind} controller gives one command per reading, and this world has {world.errors} reading "
            f'channel(s) for {world.command.width} command channel(s) in each answer. Use kind = "linear" or "python".'
        )


class Proportional(Regulator):
    """-gain * observed, channel by channel."""

    kind: Literal["proportional"] = "proportional"
    gain: PerChannel

    def regulate(self, world: Plant) -> Policy:
        check_one_command_per_reading(self.kind, world)
        return _Scaling(-spread("gain", self.gain, world.errors)[:, None], world)


class _Scaling(Policy):
    def __init__(self, factor: Floats, world: Plant) -> None:
        self._factor, self._world = factor, world

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        return self._factor * self._world.error(observed)
