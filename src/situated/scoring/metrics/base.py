"""A metric is updated on each step, by the loop as it runs or from stored steps, and gives columns at the end."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, State
from situated.core.lanes import Lanes
from situated.evidence.format import FACTS


class MetricStep(NamedTuple):
    """One step in every lane. A value that a log lacks is NaN."""

    state: Floats
    next_state: Floats
    error: Floats
    """Of the next state, as the success rule measures it. It is empty unless a metric `reads_error`."""
    info: Mapping[int, Mapping[str, Any]]
    """By lane, for those in which the world was stepped."""


class Metric(ABC):
    reads_error: ClassVar[bool] = False

    @abstractmethod
    def start(self, lanes: Lanes) -> State: ...

    @abstractmethod
    def update(self, state: State, step: MetricStep, lanes: Lanes) -> None:
        """The step counts only in the lanes that are live."""

    @abstractmethod
    def finish(self, state: State, ended: Ints) -> State:
        """Its columns of `METRIC_FACTS`, for those lanes. NaN is stored as null."""


class MetricRecorder:
    """Drives the metrics of one batch. Its `columns` are indexed by position in the batch."""

    def __init__(self, metrics: Sequence[Metric], lanes: Lanes) -> None:
        self._lanes, self._running = lanes, [(metric, lanes.own(metric.start(lanes))) for metric in metrics]
        self.columns = self._finished(np.arange(len(lanes)))

    def _finished(self, ended: Ints) -> State:
        return {name: column for metric, state in self._running for name, column in metric.finish(state, ended).items()}

    def update(self, step: MetricStep) -> None:
        for metric, state in self._running:
            metric.update(state, step, self._lanes)

    def finish(self, ended: Ints) -> None:
        for name, column in self._finished(ended).items():
            self.columns[name][self._lanes.index[ended]] = column


def as_series(columns: State) -> dict[str, pl.Series]:
    return {
        name: pl.Series(name, values.tolist(), FACTS[name])
        if values.dtype == object
        else pl.Series(name, values, nan_to_null=True).cast(FACTS[name])
        for name, values in columns.items()
    }
