"""The metrics that a study names under `[metrics]`. Each is one number for each episode, over a window of steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from situated.core.arrays import Floats, Ints, State
from situated.core.component import Channels, Component, StepCount, StepNumber
from situated.core.errors import located
from situated.core.lanes import Lanes
from situated.core.limits import MOST_STEPS
from situated.core.text import spell
from situated.evidence.format import FACTS, METRIC_VALUES
from situated.scoring.metrics.base import NO_VALUE, Foresight, Metric
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.steps import Steps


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
    OF_A_STEP: ClassVar[bool] = False
    """Whether it describes the response to a target that has come to stand still."""
    LOOKS_PAST_ARRIVAL: ClassVar[bool] = False
    """Whether it describes what happens after the output first reaches the target."""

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

    def sentence(self, dt: float | None) -> str:
        first, last = (f"{steps * dt:.10g} s" if dt else f"step {steps}" for steps in (self.start, self.stop or 0))
        return self.words() + (f", from {first}" if self.start else "") + (f", until {last}" if self.stop else "")


class OfOutputs(NamedMetric):
    channels: Channels | None = None
    """Default: for outputs and their errors those of the success rule, and otherwise all."""

    def _the(self, signal: str) -> str:
        return f"the {'applied command' if signal == 'applied' else signal}" + (
            "" if self.channels is None else f" on {spell(self.channels, quote=False)}"
        )


class OfSamples(OfOutputs):
    of: str = "error"
    """error, output, goal, state, command, applied, reward, info.KEY, or a signal of the world's own."""

    def reads(self) -> str:
        return self.of


@dataclass(frozen=True)
class Windowed(Metric):
    """One of a study's metrics, fitted to a world. It gives one place of the column `metric_values`."""

    window: range
    reduction: Reduction

    def start(self, lanes: Lanes, target_after: Foresight) -> State:
        return self.reduction.start(len(lanes), target_after)

    def edges(self) -> set[int]:
        return {self.window.start, self.window.stop}

    def update(self, state: State, steps: Steps) -> None:
        if steps.first in self.window:
            self.reduction.update(state, steps)

    def finish(self, state: State, ended: Ints, steps: int) -> State:
        if (count := min(steps, self.window.stop) - self.window.start) <= 0:
            return {METRIC_VALUES: np.full(len(ended), NO_VALUE)}
        return {
            METRIC_VALUES: self.reduction.value({key: array.take(ended, -1) for key, array in state.items()}, count)
        }


def fitted(named: Mapping[str, NamedMetric], sources: Sources) -> list[Metric]:
    metrics: list[Metric] = []
    for name, metric in named.items():
        with located(f"metrics.{name}"):
            metrics.append(Windowed(range(metric.start, metric.stop or MOST_STEPS), metric.reduction(sources)))
    return metrics


def metric_value(index: int) -> pl.Expr:
    return pl.col(METRIC_VALUES).list.get(index, null_on_oob=True)


def without_broken(episodes: pl.DataFrame, count: int) -> pl.DataFrame:
    """An episode that ended in error or blew up has no value for any of its `count` metrics."""
    is_broken, nothing = pl.col("end").is_in(["error", "diverged"]), pl.lit([None] * count, FACTS[METRIC_VALUES])
    if not count or not episodes.select(is_broken.any()).item():
        return episodes
    return episodes.with_columns(pl.when(is_broken).then(nothing).otherwise(METRIC_VALUES).alias(METRIC_VALUES))
