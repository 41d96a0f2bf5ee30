"""The metrics that a study names under `[metrics]`. Each is one number for each episode, over a window of steps.

They are stored together, as a list for each episode in the column `metric_values`. There null means that the episode
has no such value, as a rise time if it never rose, and NaN means that the records leave the value unknown.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from situated.core.arrays import Floats, Ints, State
from situated.core.component import Component
from situated.core.errors import InputError, prefix_errors
from situated.core.fields import Channels, StepCount, StepNumber
from situated.core.lanes import Lanes
from situated.core.limits import MOST_STEPS
from situated.core.spec import WorldSpec
from situated.core.text import format_value
from situated.evidence.format import FACTS, METRIC_VALUES
from situated.scoring.metrics.base import NO_VALUE, Foresight, Metric
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.steps import Steps


class Reduction(NamedTuple):
    """How a metric is worked out on one world."""

    start: Callable[[int, Foresight], State]
    """Makes its arrays, given the number of lanes and their coming targets."""
    update: Callable[[State, Steps], None]
    """Takes in some steps. It gets only those that lie in the metric's window."""
    finish: Callable[[State, int], Floats]
    """Gives the values, from the arrays of the lanes that have ended and how many steps of the window they took."""


class NamedMetric(Component, ABC):
    """A table under `[metrics]`."""

    TIMED: ClassVar[bool] = False
    """Whether its unit has seconds in it."""
    IS_STEP_RESPONSE: ClassVar[bool] = False
    """Whether it describes the response to a target that has come to stand still."""
    LOOKS_PAST_ARRIVAL: ClassVar[bool] = False
    """Whether it describes what happens after the output first reaches the target."""

    kind: str
    start: StepNumber = 0
    """The first step of the window."""
    stop: StepCount | None = None
    """The first step after the window. Default: the episode's end."""

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.stop is not None and self.stop <= self.start:
            raise ValueError(f"stop, at step {self.stop}, must come after start, at step {self.start}")
        return self

    @abstractmethod
    def reduction(self, sources: Sources) -> Reduction:
        """Fit the metric to a world's signals.

        Raises:
            InputError: If it does not fit the world.
        """

    @abstractmethod
    def words(self) -> str:
        """Describe the metric, without its window."""

    def reads(self) -> str:
        """Name the signal that the metric looks at."""
        return "error"

    def needs_target(self) -> bool:
        return self.reads() in ("error", "goal")

    def window_end(self, horizon: int) -> int:
        """Give the first step after its window, in an episode of `horizon` steps."""
        if self.stop is None:
            return horizon
        return min(self.stop, horizon)

    def check_world(self, world: WorldSpec) -> None:
        """Refuse a world in which no episode could give it a value."""
        if self.start >= world.horizon:
            raise InputError(
                f"its start, at step {self.start}, is not before the horizon of {world.horizon}, so no episode "
                "could have a value. Start it sooner, or raise the horizon."
            )

    def sentence(self, dt: float | None) -> str:
        """Describe the metric with its window, which is in seconds if the step period `dt` is known."""
        words = self.words()
        if self.start > 0:
            words += f", from {_format_moment(self.start, dt)}"
        if self.stop is not None:
            words += f", until {_format_moment(self.stop, dt)}"
        return words


def _format_moment(steps: int, dt: float | None) -> str:
    if dt:
        return f"{steps * dt:.10g} s"
    return f"step {steps}"


class ChannelMetric(NamedMetric):
    """A metric that can be confined to some channels."""

    channels: Channels | None = None
    """Default: for outputs and their errors those of the success rule, and otherwise all."""

    def _describe_on_channels(self, subject: str) -> str:
        """Give words such as "the error on [0]"."""
        if self.channels is None:
            return f"the {subject}"
        return f"the {subject} on {format_value(self.channels, quote=False)}"


class SignalMetric(ChannelMetric):
    """A metric of whichever signal the study chooses."""

    of: str = "error"
    """error, output, goal, state, command, applied, reward, info.KEY, or a signal of the world's own."""

    def reads(self) -> str:
        return self.of

    def _describe_signal(self) -> str:
        subject = "applied command" if self.of == "applied" else self.of
        return self._describe_on_channels(subject)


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
        if steps.first in self.window:  # a block never crosses an edge of the window
            self.reduction.update(state, steps)

    def finish(self, state: State, ended: Ints, steps: int) -> State:
        steps_in_window = min(steps, self.window.stop) - self.window.start
        if steps_in_window <= 0:
            return {METRIC_VALUES: np.full(len(ended), NO_VALUE)}
        ended_state = {key: array.take(ended, -1) for key, array in state.items()}
        return {METRIC_VALUES: self.reduction.finish(ended_state, steps_in_window)}


def fit_metrics(named: Mapping[str, NamedMetric], sources: Sources) -> list[Metric]:
    """Fit a study's metrics to a world, and refuse by name any that does not fit."""
    metrics: list[Metric] = []
    for name, metric in named.items():
        window = range(metric.start, metric.stop or MOST_STEPS)
        with prefix_errors(f"metrics.{name}"):
            metrics.append(Windowed(window, metric.reduction(sources)))
    return metrics


def metric_value(index: int) -> pl.Expr:
    """Select the value of the study's metric at this place in `metric_values`."""
    return pl.col(METRIC_VALUES).list.get(index, null_on_oob=True)


def fill_metrics(value: float | None, count: int) -> pl.Expr:
    """Make a `metric_values` in which each of `count` metrics has this value."""
    return pl.lit([value] * count, FACTS[METRIC_VALUES])


def clear_metrics_of_broken(episodes: pl.DataFrame, count: int) -> pl.DataFrame:
    """Leave each episode that ended in error or diverged with no value for any of its `count` metrics."""
    is_broken = pl.col("end").is_in(["error", "diverged"])
    if not count or not episodes.select(is_broken.any()).item():
        return episodes
    values = pl.when(is_broken).then(fill_metrics(None, count)).otherwise(METRIC_VALUES)
    return episodes.with_columns(values.alias(METRIC_VALUES))
