"""What a metric is. It is updated with each step, by the loop or from stored steps, and gives columns at the end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, State
from situated.core.lanes import Lanes
from situated.evidence.format import FACTS, METRIC_VALUES
from situated.scoring.metrics.steps import Steps

NO_VALUE = -np.finfo(np.float64).max
"""What a study's metric gives where it has none, since NaN means that the records leave it unknown."""

Foresight = Callable[[int], Floats]
"""Gives each lane's target after a given number of steps, or at its episode's end if sooner, as far as is known."""


class Metric(ABC):
    """Something that is worked out over each episode of a batch. All that it holds for a lane is in its `state`."""

    @abstractmethod
    def start(self, lanes: Lanes, target_after: Foresight) -> State:
        """Make the metric's arrays, as they are before any step."""

    @abstractmethod
    def update(self, state: State, steps: Steps) -> None:
        """Take the next steps into `state`."""

    @abstractmethod
    def finish(self, state: State, ended: Ints, steps: int) -> State:
        """Give the metric's columns of `METRIC_FACTS`, for the lanes that have `ended` after this many `steps`."""

    def edges(self) -> set[int]:
        """Give the steps at which a new `Steps` must begin, such as the edges of the metric's window."""
        return set()


class MetricRecorder:
    """Drives the metrics of one batch, and collects their results as episodes end."""

    def __init__(self, metrics: Sequence[Metric], lanes: Lanes, target_after: Foresight) -> None:
        self._lanes = lanes
        self._running = [(metric, lanes.track(metric.start(lanes, target_after))) for metric in metrics]
        every_lane = np.arange(len(lanes))
        self.columns = [metric.finish(state, every_lane, 0) for metric, state in self._running]
        """Each metric's columns, by position in the batch. They begin as those of episodes without a step."""

    def update(self, steps: Steps) -> None:
        for metric, state in self._running:
            metric.update(state, steps)

    def finish(self, ended: Ints, steps: int) -> None:
        """Fill in the columns of the lanes that have `ended` after this many `steps`."""
        positions = self._lanes.index[ended]
        for (metric, state), columns in zip(self._running, self.columns, strict=True):
            for name, values in metric.finish(state, ended, steps).items():
                columns[name][positions] = values


def as_series(columns: Sequence[State]) -> dict[str, pl.Series]:
    """Turn a recorder's columns into those of the episode table. The study's metrics become one column of lists."""
    series = {}
    study_metrics = []
    for metric_columns in columns:
        for name, values in metric_columns.items():
            if name == METRIC_VALUES:
                study_metrics.append(values)
            else:
                series[name] = _make_fact_series(name, values)
    if study_metrics:
        series[METRIC_VALUES] = _make_metric_values(study_metrics)
    return series


def _make_fact_series(name: str, values: NDArray[Any]) -> pl.Series:
    """Make a fact's column, in which NaN is stored as null."""
    if values.dtype == object:
        return pl.Series(name, values.tolist(), FACTS[name])
    return pl.Series(name, values, nan_to_null=True).cast(FACTS[name])


def _make_metric_values(study_metrics: list[Floats]) -> pl.Series:
    """Make a list of values for each episode, in which null is no value and NaN is one that is not known."""
    values = np.stack(study_metrics, axis=1)
    flat = pl.Series(METRIC_VALUES, values.ravel())
    flat = flat.scatter(np.flatnonzero(values == NO_VALUE), None)
    return flat.reshape(values.shape).arr.to_list()
