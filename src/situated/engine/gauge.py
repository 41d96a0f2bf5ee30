"""Measuring what the success rule needs, always on the true state and against the external target."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError, listing, located
from situated.core.interfaces import Simulator
from situated.core.lanes import Lanes
from situated.core.signals import spread
from situated.core.text import spell
from situated.scoring.rules import Needs

_MOST_INFO_KEYS = 32


class Yardstick:
    """A rule's needs, fitted to a world."""

    def __init__(self, needs: Needs, world: Simulator) -> None:
        self.needs, self._output = needs, world.output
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
        unwrapped = [world.state.names[channel] for channel in world.angles if channel in set(self._channels) - angles]
        self.warnings = []
        if unwrapped and needs.measures_error:
            self.warnings.append(
                f"The success rule judges {listing(unwrapped)} as a plain number, so a state one full turn from the "
                f"target has an error of 6.28. To judge it as an angle, add success.angles = {spell(unwrapped)}."
            )

    def error(self, state: Floats, target: Floats) -> Floats:
        offset = self._output(state)[self._channels] - target
        if self._angles:
            offset[self._angles] -= math.tau * np.rint(offset[self._angles] / math.tau)
        distance: Floats = np.abs(offset).max(axis=0)
        return distance

    def move(self, before: Floats, after: Floats) -> Floats:
        return self.error(after, self._output(before)[self._channels])


class Gauge:
    """The rule's facts for one batch. Arrays are indexed by position in the batch."""

    def __init__(self, yardstick: Yardstick, world: State, sensor_delay: Ints, lanes: Lanes) -> None:
        self._yardstick, self._needs, self._world, self._lanes = yardstick, yardstick.needs, world, lanes
        self.target = world["target"]
        self._own = lanes.own({"sensor_delay": sensor_delay})
        self.steps_within = np.zeros(len(lanes), dtype=np.int64)
        self.largest_move = np.zeros(len(lanes))
        self.info_end: dict[int, bool | None] = {}
        self.info_any: dict[int, bool] = {}
        self.info_keys: dict[int, set[Any]] = {}

    def step(
        self, before: Floats, intervened: Mask | None, info: Mapping[int, Mapping[str, Any]] | None
    ) -> Mask | None:
        """Take this step's measurements. Returns the lanes that an arrival stops, under a rule that stops them."""
        lanes = self._lanes
        if self._needs.info_key is not None:
            for lane, entries in (info or {}).items():
                self._note(int(lanes.index[lane]), entries)
        if self._needs.tolerance is None:
            return None
        within = self._yardstick.error(self._world["state"], self._world["target"]) <= self._needs.tolerance
        streak = self.steps_within[lanes.index]
        self.steps_within[lanes.index] = np.where(lanes.live, (streak + 1) * within, streak)
        if not self._needs.stops_on_arrival:
            return None
        move = np.where(lanes.live, self._yardstick.move(before, self._world["state"]), 0.0)
        self.largest_move[lanes.index] = np.maximum(self.largest_move[lanes.index], move)
        arrived: Mask = within & (lanes.step >= self._own["sensor_delay"])
        return arrived if intervened is None else arrived & ~intervened

    def _note(self, place: int, entries: Mapping[Any, Any]) -> None:
        self.info_keys.setdefault(place, set()).update(entries)
        flag = self.info_end[place] = as_flag(entries.get(self._needs.info_key))
        if flag is not None:
            self.info_any[place] = flag or self.info_any.get(place, False)

    def keys_given(self) -> dict[int, list[str]]:
        return {place: sorted(map(str, keys))[:_MOST_INFO_KEYS] for place, keys in self.info_keys.items()}


def as_flag(value: Any) -> bool | None:
    """True or false for a boolean, a 1 or a 0. Anything else, such as "False" or 0.3, says neither."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return bool(value) if isinstance(value, int | float) and value in (0, 1) else None
