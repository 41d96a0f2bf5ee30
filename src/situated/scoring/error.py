"""The error of a state, as a success rule measures it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from situated.core.arrays import Floats, spread
from situated.core.errors import InputError, located
from situated.core.spec import WorldSpec


@dataclass(frozen=True)
class Needs:
    """What a rule asks of the loop."""

    measures_error: bool = False
    channels: tuple[int | str, ...] | None = None
    target: float | tuple[float, ...] | None = None
    angles: tuple[int | str, ...] | None = None
    tolerance: float | None = None
    """If given, every step's error is compared with it."""
    stops_on_arrival: bool = False
    fewest_steps: int = 0
    termination: bool = False
    rewards: bool = False
    info_key: str | None = None
    entry: Any = None


class ErrorMeasure:
    """A rule's needs, fitted to a world."""

    def __init__(self, needs: Needs, world: WorldSpec) -> None:
        self.needs, self.state_width, self._output = needs, world.state.width, world.output
        self.target = np.empty(0)
        with located("success"):
            if world.has_target and (needs.channels is not None or needs.target is not None):
                raise InputError("this world has its own target. Leave target and channels out of the rule.")
            self._channels = list(((world.has_target and world.goal) or world.state).select(needs.channels))
            angles = set(world.state.select(needs.angles) if needs.angles else ())
            if not angles <= set(self._channels):
                raise InputError("angles names a channel that is not among the rule's channels. Name it in both.")
            self._angles = [row for row, channel in enumerate(self._channels) if channel in angles]
            if not world.has_target and needs.measures_error:
                if needs.target is None and world.goal is not None:
                    raise InputError(
                        'target is missing. To judge by the environment\'s own goal, use kind = "info" with the key '
                        'under which it reports success, such as "is_success". Otherwise give channels and target.'
                    )
                if needs.target is None:
                    raise InputError(
                        "target is missing. This world has no target of its own, so say where the state should be, "
                        "and with channels which part of it: for example channels = [0] and target = 0.0."
                    )
                self.target = spread("target", needs.target, len(self._channels))
            if needs.fewest_steps > world.horizon:
                raise InputError(
                    f"steps = {needs.fewest_steps} is more than the horizon of {world.horizon}, so no episode could "
                    "succeed. Lower it, or raise the horizon."
                )
        self.has_target = world.has_target or needs.measures_error

    def error(self, state: Floats, target: Floats) -> Floats:
        offset = self._output(state)[self._channels] - target
        if self._angles:
            offset[self._angles] -= math.tau * np.rint(offset[self._angles] / math.tau)
        distance: Floats = np.abs(offset).max(axis=0)
        return distance

    def move(self, before: Floats, after: Floats) -> Floats:
        return self.error(after, self._output(before)[self._channels])
