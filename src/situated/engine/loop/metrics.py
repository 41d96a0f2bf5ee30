"""Measuring what the success rule needs, always on the true state and against the external target."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State, as_flag
from situated.core.lanes import Lanes
from situated.scoring.error import ErrorMeasure

_MOST_INFO_KEYS = 32


class MetricRecorder:
    """The rule's facts for one batch. Arrays are indexed by position in the batch."""

    def __init__(self, measure: ErrorMeasure, world: State, sensor_delay: Ints, lanes: Lanes) -> None:
        self._measure, self._needs, self._world, self._lanes = measure, measure.needs, world, lanes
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
        within = self._measure.error(self._world["state"], self._world["target"]) <= self._needs.tolerance
        streak = self.steps_within[lanes.index]
        self.steps_within[lanes.index] = np.where(lanes.live, (streak + 1) * within, streak)
        if not self._needs.stops_on_arrival:
            return None
        move = np.where(lanes.live, self._measure.move(before, self._world["state"]), 0.0)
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
