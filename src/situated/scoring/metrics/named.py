"""The metrics that a study names under `[metrics]`. Each is one number for each episode, over a window of steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from situated.core.arrays import Floats, Ints, State
from situated.core.component import Channels, Component, FieldCheck, StepCount, StepNumber
from situated.core.errors import located
from situated.core.lanes import Lanes
from situated.core.limits import MOST_STEPS
from situated.core.text import spell
from situated.evidence.format import FACTS, METRIC_VALUES
from situated.scoring.metrics.base import Foresight, Metric
from situated.scoring.metrics.sources import SIGNALS, Sources
from situated.scoring.metrics.steps import Steps

NO_VALUE = -np.finfo(np.float64).max
"""What a reduction gives where its metric has none, since NaN means that the records leave it unknown."""


class Reduction(NamedTuple):
    """How a metric is worked out on one world. `update` gets only steps that lie in its window."""

    start: Callable[[int, Foresight], State]
    """From the number of lanes."""
    update: Callable[[State, Steps], None]
    value: Callable[[State, int], Floats]
    """From the state of the lanes that have ended, and how many steps of the window they took."""


class NamedMetric(Component, ABC):
    TIMED: ClassVar[bool] = False
    """Whether its unit has seconds in it."""

    kind: str
    start: StepNumber = 0
    stop: StepCount | None = None

    @model_validator(mode="after")
    def _has_a_step(self) -> Self:
        if self.stop is not None and self.stop <= self.start:
            raise ValueError(f"stop, at step {self.stop}, must come after start, at step {self.start}")
        return self

    @abstractmethod
    def reduction(self, sources: Sources) -> Reduction:
        """Raises `InputError` if it does not fit the world."""

    @abstractmethod
    def words(self) -> str:
        """What it is, over the whole episode."""

    def reads(self) -> str:
        """The signal that it looks at."""
        return "error"

    def needs_target(self) -> bool:
        return self.reads() in ("error", "goal")

    def sentence(self) -> str:
        first, last = f" from step {self.start}" if self.start else "", f" before step {self.stop}" if self.stop else ""
        return self.words() + first + last


class OfOutputs(NamedMetric):
    channels: Channels | None = None
    """Default: for outputs and their errors those of the success rule, and otherwise all."""

    def _the(self, signal: str) -> str:
        return f"the {'applied command' if signal == 'applied' else signal}" + (
            "" if self.channels is None else f" on {spell(self.channels, quote=False)}"
        )


def _signal(value: Any) -> str:
    if not isinstance(value, str) or not (value in SIGNALS or (value.startswith("info.") and value != "info.")):
        raise ValueError(f"must be one of {', '.join(SIGNALS)}, or info.KEY")
    return value


class OfSamples(OfOutputs):
    of: Annotated[str, FieldCheck(_signal, f"{', '.join(SIGNALS)} or info.KEY", {"type": "string"})] = "error"

    def reads(self) -> str:
        return self.of


class NamedMetrics(Metric):
    """All of a study's, as the column `metric_values`. In it, null is no value and NaN one that is not known."""

    def __init__(self, named: Mapping[str, NamedMetric], sources: Sources) -> None:
        self._parts: list[tuple[range, Reduction]] = []
        for name, metric in named.items():
            with located(f"metrics.{name}"):
                self._parts.append((range(metric.start, metric.stop or MOST_STEPS), metric.reduction(sources)))

    def start(self, lanes: Lanes, target_after: Foresight) -> State:
        return {
            f"{index} {key}": values
            for index, (_, reduction) in enumerate(self._parts)
            for key, values in reduction.start(len(lanes), target_after).items()
        }

    def edges(self) -> set[int]:
        return {edge for window, _ in self._parts for edge in (window.start, window.stop)}

    def _split(self, state: State) -> list[State]:
        states: list[State] = [{} for _ in self._parts]
        for name, values in state.items():
            index, _, key = name.partition(" ")
            states[int(index)][key] = values
        return states

    def update(self, state: State, steps: Steps) -> None:
        """Reductions write into their arrays, and never replace one."""
        for (window, reduction), own in zip(self._parts, self._split(state), strict=True):
            if steps.first in window:
                reduction.update(own, steps)

    def finish(self, state: State, ended: Ints, steps: int) -> State:
        values = np.full((len(self._parts), len(ended)), NO_VALUE)
        for row, (window, reduction), own in zip(values, self._parts, self._split(state), strict=True):
            if (count := min(steps, window.stop) - window.start) > 0:
                row[:] = reduction.value({key: array.take(ended, -1) for key, array in own.items()}, count)
        return {METRIC_VALUES: values}

    def series(self, columns: State) -> dict[str, pl.Series]:
        values = columns[METRIC_VALUES].T
        flat = pl.Series(METRIC_VALUES, values.ravel()).scatter(np.flatnonzero(values == NO_VALUE), None)
        return {METRIC_VALUES: flat.reshape(values.shape).arr.to_list()}


def metric_value(index: int) -> pl.Expr:
    return pl.col(METRIC_VALUES).list.get(index, null_on_oob=True)


def without_broken(episodes: pl.DataFrame, count: int) -> pl.DataFrame:
    """An episode that ended in error or blew up has no value for any of its `count` metrics."""
    is_broken, nothing = pl.col("end").is_in(["error", "diverged"]), pl.lit([None] * count, FACTS[METRIC_VALUES])
    if not count or not episodes.select(is_broken.any()).item():
        return episodes
    return episodes.with_columns(pl.when(is_broken).then(nothing).otherwise(METRIC_VALUES).alias(METRIC_VALUES))
