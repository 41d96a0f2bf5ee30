"""The error of a state, as a success rule measures it: the largest distance of a judged output from its target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from situated.core.arrays import Floats, broadcast_to_channels
from situated.core.errors import InputError, prefix_errors
from situated.core.spec import WorldSpec


@dataclass(frozen=True)
class Needs:
    """What a rule asks of the loop."""

    measures_error: bool = False
    channels: tuple[int | str, ...] | None = None
    """The outputs that are judged, or None for all."""
    target: float | tuple[float, ...] | None = None
    """The rule's own target, for a world that has none."""
    angles: tuple[int | str, ...] | None = None
    """The judged outputs that are angles in radians."""
    tolerance: float | None = None
    """If given, every step's error is compared with it."""
    stops_on_arrival: bool = False
    """Whether an episode ends as soon as its error is within the tolerance."""
    fewest_steps: int = 0
    """No shorter episode can succeed."""
    termination: bool = False
    """Whether the rule reads if the world terminated the episode."""
    rewards: bool = False
    info_key: str | None = None
    """The key of the world's info that the rule reads."""
    entry: Any = None
    """The user's function, if that is the rule."""


class ErrorMeasure:
    """A rule's needs, fitted to a world. States and targets have the shape (channels, lanes)."""

    def __init__(self, needs: Needs, world: WorldSpec) -> None:
        """Fit the needs to the world.

        Raises:
            InputError: If the rule's channels, angles, target or steps do not fit.
        """
        self.needs = needs
        self.state_width = world.state.width
        self.has_target = world.has_target or needs.measures_error
        self._world = world
        with prefix_errors("success"):
            if world.has_target and needs.target is not None:
                raise InputError("this world has its own target. Leave target out of the rule.")
            self.channels = list(world.outputs.select_channels(needs.channels))
            """The indices of the judged outputs."""
            self._angle_channels = self._select_angles()
            self.target = self._fit_target()
            """The rule's own target, with a value for each judged output. It is empty if the rule has none."""
            if needs.fewest_steps > world.horizon:
                raise InputError(
                    f"steps = {needs.fewest_steps} is more than the horizon of {world.horizon}, so no episode could "
                    "succeed. Lower it, or raise the horizon."
                )
        self.target_rows = self.channels if world.has_target else list(range(len(self.channels)))
        """For each judged output, the row of the target that it is compared with."""

    def _select_angles(self) -> set[int]:
        if not self.needs.angles:
            return set()
        angles = set(self._world.outputs.select_channels(self.needs.angles))
        if not angles.issubset(self.channels):
            raise InputError("angles names a channel that is not among the rule's channels. Name it in both.")
        return angles

    def _fit_target(self) -> Floats:
        if self._world.has_target or not self.needs.measures_error:
            return np.empty(0)
        if self.needs.target is not None:
            return broadcast_to_channels("target", self.needs.target, len(self.channels))
        if self._world.goal is not None:
            raise InputError(
                'target is missing. To judge by the environment\'s own goal, use kind = "info" with the key '
                'under which it reports success, such as "is_success". Otherwise give channels and target.'
            )
        raise InputError(
            "target is missing. This world has no target of its own, so say where the state should be, "
            "and with channels which part of it: for example channels = [0] and target = 0.0."
        )

    @cached_property
    def angles(self) -> list[int]:
        """The places among the judged outputs of those that are angles."""
        return [row for row, channel in enumerate(self.channels) if channel in self._angle_channels]

    def for_channels(self, channels: Sequence[int | str] | None) -> "ErrorMeasure":
        """Give the same measure on other outputs, which must have targets. None stands for the rule's own."""
        if channels is None:
            return self
        other = ErrorMeasure(self.needs, self._world)
        other.channels = list(self._world.outputs.select_channels(channels))
        if self._world.has_target:
            other.target_rows = other.channels
        elif set(other.channels).issubset(self.channels):
            other.target_rows = [self.channels.index(channel) for channel in other.channels]
        else:
            raise InputError("channels names one that has no target. Add it to success.channels and success.target.")
        return other

    def wrap_angles(self, offset: Floats) -> Floats:
        """Make the angles in a difference of judged outputs go the short way round. It is changed in place."""
        if self.angles:
            offset[self.angles] -= math.tau * np.rint(offset[self.angles] / math.tau)
        return offset

    def _distance(self, state: Floats, point: Floats) -> Floats:
        """Give the largest distance, over the judged outputs, of a state from a point."""
        offset = self._world.output(state)[self.channels] - point
        distance: Floats = np.abs(self.wrap_angles(offset)).max(axis=0)
        return distance

    def error(self, state: Floats, target: Floats) -> Floats:
        """Give each lane's error: the largest distance of a judged output from its target."""
        return self._distance(state, target[self.target_rows])

    def move(self, before: Floats, after: Floats) -> Floats:
        """Give each lane's largest change of a judged output between two states."""
        return self._distance(after, self._world.output(before)[self.channels])
