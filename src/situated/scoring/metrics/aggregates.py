"""Metrics that aggregate the samples of one signal. Samples have the shape (channels, steps, lanes)."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.jit import kernel
from situated.scoring.metrics.base import Foresight
from situated.scoring.metrics.named import ChannelMetric, Reduction, SignalMetric
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.steps import Reader, Steps


class Aggregate(SignalMetric):
    """A metric that keeps one running value. A subclass says where that begins, how it changes and what it comes to."""

    INITIAL: ClassVar[float] = 0.0
    """The running value before any sample."""
    NOUN: ClassVar[str]
    """What a report calls it."""

    @abstractmethod
    def accumulate(self, running: Floats, samples: Floats) -> None:
        """Take the samples into `running`, which is (channels, lanes), in place."""

    def finish(self, running: Floats, step_count: int, dt: float) -> Floats:
        """Give each lane's value from its running one. For a `TIMED` metric, `dt` turns a sum into an integral."""
        return running

    def merge_substeps(self, samples: Floats) -> Floats:
        """Give what `accumulate` gets for a step in which the world took several samples, as of a robot's torque."""
        return samples

    def words(self) -> str:
        return f"the {self.NOUN} of {self._describe_signal()}"

    def reduction(self, sources: Sources) -> Reduction:
        signal = sources.sample(self.of, self.channels)
        dt = 1.0
        if self.TIMED:
            signal, dt = sources.timing.make_integrand(signal)

        def start(lane_count: int, target_after: Foresight) -> State:
            return {"running": np.full((1, lane_count), self.INITIAL)}

        def update(state: State, steps: Steps) -> None:
            samples = steps.read(signal)
            if samples.shape[1] != steps.count:
                samples = self.merge_substeps(samples)
            self.accumulate(state["running"], samples)

        def finish(state: State, step_count: int) -> Floats:
            return self.finish(state["running"][0], step_count, dt)

        return Reduction(start, update, finish)


class Mean(Aggregate):
    """The mean of a signal."""

    NOUN = "mean"

    kind: Literal["mean"] = "mean"

    def accumulate(self, running: Floats, samples: Floats) -> None:
        _add_in_order(running, samples)

    def finish(self, running: Floats, step_count: int, dt: float) -> Floats:
        return running / step_count

    def merge_substeps(self, samples: Floats) -> Floats:
        return _average_in_order(samples)

    def reduction(self, sources: Sources) -> Reduction:
        durations = sources.timing.average_weights()
        if durations is None:
            return super().reduction(sources)
        signal = sources.sample(self.of, self.channels)
        return _average_over_time(signal, durations, width=1, from_means=lambda means: means[0])


class Integral(Aggregate):
    """The integral of a signal over time."""

    NOUN = "integral"
    TIMED = True

    kind: Literal["integral"] = "integral"

    def accumulate(self, running: Floats, samples: Floats) -> None:
        _add_in_order(running, samples)

    def finish(self, running: Floats, step_count: int, dt: float) -> Floats:
        return running * dt

    def merge_substeps(self, samples: Floats) -> Floats:
        return _average_in_order(samples)


class Rms(Aggregate):
    """The root mean square of a signal."""

    NOUN = "root mean square"

    kind: Literal["rms"] = "rms"

    def accumulate(self, running: Floats, samples: Floats) -> None:
        _add_squares(running[0], samples[0])

    def finish(self, running: Floats, step_count: int, dt: float) -> Floats:
        return np.sqrt(running / step_count)

    def merge_substeps(self, samples: Floats) -> Floats:
        return np.sqrt(_average_in_order(samples**2))

    def reduction(self, sources: Sources) -> Reduction:
        durations = sources.timing.average_weights()
        if durations is None:
            return super().reduction(sources)
        signal = sources.sample(self.of, self.channels)

        def read_squares(steps: Steps) -> Floats:
            return steps.read(signal) ** 2

        return _average_over_time(read_squares, durations, width=1, from_means=lambda means: np.sqrt(means[0]))


class Max(Aggregate):
    """The largest value of a signal."""

    NOUN = "largest value"
    INITIAL = -math.inf

    kind: Literal["max"] = "max"

    def accumulate(self, running: Floats, samples: Floats) -> None:
        np.maximum(running, _reduce_steps(np.maximum, samples), out=running)


class Min(Aggregate):
    """The smallest value of a signal."""

    NOUN = "smallest value"
    INITIAL = math.inf

    kind: Literal["min"] = "min"

    def accumulate(self, running: Floats, samples: Floats) -> None:
        np.minimum(running, _reduce_steps(np.minimum, samples), out=running)


class Last(Aggregate):
    """The last value of a signal."""

    NOUN = "last value"

    kind: Literal["final"] = "final"

    def accumulate(self, running: Floats, samples: Floats) -> None:
        running[:] = samples[:, -1]


class Offset(ChannelMetric):
    """The largest, over channels, of abs(the mean of output minus target)."""

    kind: Literal["offset"] = "offset"

    def words(self) -> str:
        return f"the size of {self._describe_on_channels('mean signed error')}"

    def reduction(self, sources: Sources) -> Reduction:
        tracking = sources.tracking(self.channels)
        width = len(tracking.target_rows)
        durations = sources.timing.average_weights()
        if durations is not None:
            return _average_over_time(tracking.offset, durations, width=width, from_means=_find_largest_magnitude)

        def start(lane_count: int, target_after: Foresight) -> State:
            return {"sum": np.zeros((width, lane_count))}

        def update(state: State, steps: Steps) -> None:
            _add_in_order(state["sum"], steps.read(tracking.offset))

        def finish(state: State, step_count: int) -> Floats:
            return _find_largest_magnitude(state["sum"] / step_count)

        return Reduction(start, update, finish)


def _average_over_time(
    signal: Reader, durations: Reader, *, width: int, from_means: Callable[[Floats], Floats]
) -> Reduction:
    """Average a signal over steps of unequal length: its integral, over the time that it covers.

    Args:
        signal: What is averaged.
        durations: The seconds of each step.
        width: How many channels the signal has.
        from_means: Gives the metric from each channel's average, which are (channels, lanes).
    """

    def start(lane_count: int, target_after: Foresight) -> State:
        return {"integral": np.zeros((width, lane_count)), "seconds": np.zeros((1, lane_count))}

    def update(state: State, steps: Steps) -> None:
        seconds = steps.read(durations)
        _add_in_order(state["integral"], steps.read(signal) * seconds)
        _add_in_order(state["seconds"], seconds)

    def finish(state: State, step_count: int) -> Floats:
        return from_means(state["integral"] / state["seconds"])

    return Reduction(start, update, finish)


def _find_largest_magnitude(means: Floats) -> Floats:
    return np.asarray(np.abs(means).max(axis=0))


def _average_in_order(samples: Floats) -> Floats:
    """Average the samples into one. They are summed one by one, so that no batch changes the result's bits."""
    total = samples.cumsum(axis=1)[:, -1:]
    return np.asarray(total / samples.shape[1])


def _add_in_order(running: Floats, samples: Floats) -> None:
    """Add the samples to `running` one by one, so that stored steps give the very bits that the loop gave."""
    if samples.shape[1] == 1:
        running += samples[:, 0]
    else:
        terms = np.concatenate([running[:, None], samples], axis=1)
        running[:] = terms.cumsum(axis=1)[:, -1]


@kernel
def _add_squares(running: Floats, samples: Floats) -> None:
    """Add the squares of one channel's samples, which are (steps, lanes), to `running`."""
    for step in range(len(samples)):
        for lane in range(len(running)):
            running[lane] += samples[step, lane] * samples[step, lane]


def _reduce_steps(extreme: np.ufunc, samples: Floats) -> Floats:
    """Give the samples' maximum or minimum over the steps. The loop's single step needs no reduction."""
    if samples.shape[1] == 1:
        return samples[:, 0]
    reduced: Floats = extreme.reduce(samples, axis=1)
    return reduced
