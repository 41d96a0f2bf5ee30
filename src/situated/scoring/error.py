"""The error of a state, as a success rule measures it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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
        self.needs, self.state_width, self._world = needs, world.state.width, world
        self.target = np.empty(0)
        with located("success"):
            if world.has_target and needs.target is not None:
                raise InputError("this world has its own target. Leave target out of the rule.")
            self.channels = list(world.outputs.select(needs.channels))
            self.target_rows = self.channels if world.has_target else list(range(len(self.channels)))
            """Where each channel's target is. The rule's own target has a value only for the rule's channels."""
            self._angles = set(world.outputs.select(needs.angles) if needs.angles else ())
            if not self._angles <= set(self.channels):
                raise InputError("angles names a channel that is not among the rule's channels. Name it in both.")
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
                self.target = spread("target", needs.target, len(self.channels))
            if needs.fewest_steps > world.horizon:
                raise InputError(
                    f"steps = {needs.fewest_steps} is more than the horizon of {world.horizon}, so no episode could "
                    "succeed. Lower it, or raise the horizon."
                )
        self.has_target = world.has_target or needs.measures_error

    @cached_property
    def angles(self) -> list[int]:
        """The rows of an offset that are angles."""
        return [row for row, channel in enumerate(self.channels) if channel in self._angles]

    def narrowed(self, channels: Sequence[int | str] | None) -> "ErrorMeasure":
        """The same on other outputs, which must have targets."""
        if channels is None:
            return self
        other = ErrorMeasure(self.needs, self._world)
        other.target_rows = other.channels = list(self._world.outputs.select(channels))
        if not self._world.has_target:
            if not set(other.channels) <= set(self.channels):
                raise InputError(
                    "channels names one that has no target. Add it to success.channels and success.target."
                )
            other.target_rows = list(map(self.channels.index, other.channels))
        return other

    def wrapped(self, offset: Floats) -> Floats:
        """A new `offset`, changed so that its angles go the short way round."""
        if self.angles:
            offset[self.angles] -= math.tau * np.rint(offset[self.angles] / math.tau)
        return offset

    def _distance(self, state: Floats, other: Floats) -> Floats:
        distance: Floats = np.abs(self.wrapped(self._world.output(state)[self.channels] - other)).max(axis=0)
        return distance

    def error(self, state: Floats, target: Floats) -> Floats:
        return self._distance(state, target[self.target_rows])

    def move(self, before: Floats, after: Floats) -> Floats:
        return self._distance(after, self._world.output(before)[self.channels])
