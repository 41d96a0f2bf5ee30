"""A metric is updated with each step, by the loop as it runs or from stored steps, and gives columns at the end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, State
from situated.core.lanes import Lanes
from situated.evidence.format import FACTS, METRIC_VALUES
from situated.scoring.metrics.steps import Steps

NO_VALUE = -np.finfo(np.float64).max
"""What a study's metric gives where it has none, since NaN means that the records leave it unknown."""

Foresight = Callable[[int], Floats]
"""Each lane's target at the end of so many steps, or of its episode if that is sooner, as far as is known."""


class Metric(ABC):
    @abstractmethod
    def start(self, lanes: Lanes, target_after: Foresight) -> State: ...

    @abstractmethod
    def update(self, state: State, steps: Steps) -> None: ...

    @abstractmethod
    def finish(self, state: State, ended: Ints, steps: int) -> State:
        """Its columns of `METRIC_FACTS`, for lanes that have ended after `steps`."""

    def edges(self) -> set[int]:
        """The steps that must begin a new `Steps`."""
        return set()


class MetricRecorder:
    """Drives the metrics of one batch. It has each one's `columns`, indexed by position in the batch."""

    def __init__(self, metrics: Sequence[Metric], lanes: Lanes, target_after: Foresight) -> None:
        self._lanes = lanes
        self._running = [(metric, lanes.own(metric.start(lanes, target_after))) for metric in metrics]
        self.columns = [metric.finish(state, np.arange(len(lanes)), 0) for metric, state in self._running]

    def update(self, steps: Steps) -> None:
        for metric, state in self._running:
            metric.update(state, steps)

    def finish(self, ended: Ints, steps: int) -> None:
        indices = self._lanes.index[ended]
        for (metric, state), columns in zip(self._running, self.columns, strict=True):
            for name, column in metric.finish(state, ended, steps).items():
                columns[name][indices] = column


def as_series(columns: Sequence[State]) -> dict[str, pl.Series]:
    """A NaN is stored as null, except in `metric_values`. There null is no value, and NaN one that is not known."""
    series = {
        name: pl.Series(name, values.tolist(), FACTS[name])
        if values.dtype == object
        else pl.Series(name, values, nan_to_null=True).cast(FACTS[name])
        for own in columns
        for name, values in own.items()
        if name != METRIC_VALUES
    }
    if named := [own[METRIC_VALUES] for own in columns if METRIC_VALUES in own]:
        values = np.stack(named, axis=1)
        flat = pl.Series(METRIC_VALUES, values.ravel()).scatter(np.flatnonzero(values == NO_VALUE), None)
        series[METRIC_VALUES] = flat.reshape(values.shape).arr.to_list()
    return series
