"""Measuring what the success rule needs, always on the true state and against the external target."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError, located
from situated.core.interfaces import Simulator
from situated.core.lanes import Lanes
from situated.core.signals import spread
from situated.scoring.rules import Needs

_MOST_INFO_KEYS = 32


class Yardstick:
    """A rule's needs, fitted to a world."""

    def __init__(self, needs: Needs, world: Simulator) -> None:
        self.needs = needs
        self.target = np.empty(0)
        with located("success"):
            if world.goal is not None and (needs.channels is not None or needs.target is not None):
                raise InputError("this world has its own target. Leave target and channels out of the rule.")
            self._channels = list(world.state.select(needs.channels))
            if world.goal is None and needs.measures_error:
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
        self.has_target = world.goal is not None or needs.measures_error

    def error(self, state: Floats, target: Floats) -> Floats:
        distance: Floats = np.abs(state[self._channels] - target).max(axis=0)
        return distance

    def move(self, before: Floats, after: Floats) -> Floats:
        return self.error(after, before[self._channels])


class Gauge:
    """The rule's facts for one batch. Arrays are indexed by position in the batch."""

    def __init__(self, yardstick: Yardstick, world: State, sensor_delay: Ints, lanes: Lanes) -> None:
        self._yardstick, self._needs, self._world, self._lanes = yardstick, yardstick.needs, world, lanes
        world.setdefault("target", np.repeat(yardstick.target[:, None], len(lanes), axis=1))
        self.target = world["target"]
        self._own = lanes.own({"sensor_delay": sensor_delay})
        self.steps_within = np.zeros(len(lanes), dtype=np.int64)
        self.info_end: dict[int, bool | None] = {}
        self.info_any: dict[int, bool] = {}
        self.info_keys: dict[int, set[Any]] = {}

    def step(self, intervened: Mask | None, info: Mapping[int, Mapping[str, Any]] | None) -> Mask | None:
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
