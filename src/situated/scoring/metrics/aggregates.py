"""Metrics that sum up the samples of one signal."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.jit import kernel
from situated.scoring.metrics.named import OfOutputs, OfSamples, Reduction
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.steps import Reader, Steps


class Aggregate(OfSamples):
    """A subclass says where a running value begins, how it takes in samples, and what it comes to."""

    BEGINS: ClassVar[float] = 0.0
    WORDS: ClassVar[str]

    @abstractmethod
    def take_in(self, running: Floats, samples: Floats) -> None:
        """Change `running`, which is (channels, lanes), by `samples`, which are (channels, steps, lanes)."""

    def value(self, running: Floats, count: int, dt: float) -> Floats:
        return running

    def of_one_step(self, samples: Floats) -> Floats:
        """What `take_in` gets for a step in which the world took several samples, as it does of a robot's torque."""
        return samples

    def words(self) -> str:
        return f"the {self.WORDS} of {self._the(self.of)}"

    def reduction(self, sources: Sources) -> Reduction:
        sample = sources.sample(self.of, self.channels)
        sample, dt = sources.weighed(sample) if self.TIMED else (sample, 1.0)

        def update(state: State, steps: Steps) -> None:
            samples = steps.read(sample)
            self.take_in(state["running"], samples if samples.shape[1] == steps.count else self.of_one_step(samples))

        return Reduction(
            lambda lanes, _: {"running": np.full((1, lanes), self.BEGINS)},
            update,
            lambda state, count: self.value(state["running"][0], count, dt),
        )


class Mean(Aggregate):
    WORDS = "mean"
    kind: Literal["mean"] = "mean"

    def take_in(self, running: Floats, samples: Floats) -> None:
        _add(running, samples)

    def value(self, running: Floats, count: int, dt: float) -> Floats:
        return running / count

    def of_one_step(self, samples: Floats) -> Floats:
        return _mean_in_order(samples)

    def reduction(self, sources: Sources) -> Reduction:
        if (durations := sources.durations()) is None:
            return super().reduction(sources)
        return _average_over_time(sources.sample(self.of, self.channels), 1, durations, lambda means: means[0])


class Integral(Aggregate):
    WORDS, TIMED = "integral", True
    kind: Literal["integral"] = "integral"

    def take_in(self, running: Floats, samples: Floats) -> None:
        _add(running, samples)

    def value(self, running: Floats, count: int, dt: float) -> Floats:
        return running * dt

    def of_one_step(self, samples: Floats) -> Floats:
        return _mean_in_order(samples)


class Rms(Aggregate):
    WORDS = "root mean square"
    kind: Literal["rms"] = "rms"

    def take_in(self, running: Floats, samples: Floats) -> None:
        _add_squares(running[0], samples[0])

    def value(self, running: Floats, count: int, dt: float) -> Floats:
        return np.sqrt(running / count)

    def of_one_step(self, samples: Floats) -> Floats:
        return np.sqrt(_mean_in_order(samples**2))

    def reduction(self, sources: Sources) -> Reduction:
        if (durations := sources.durations()) is None:
            return super().reduction(sources)
        sample = sources.sample(self.of, self.channels)
        return _average_over_time(lambda steps: steps.read(sample) ** 2, 1, durations, lambda means: np.sqrt(means[0]))


class Max(Aggregate):
    WORDS, BEGINS = "largest value", -math.inf
    kind: Literal["max"] = "max"

    def take_in(self, running: Floats, samples: Floats) -> None:
        np.maximum(running, _over_steps(np.maximum, samples), out=running)


class Min(Aggregate):
    WORDS, BEGINS = "smallest value", math.inf
    kind: Literal["min"] = "min"

    def take_in(self, running: Floats, samples: Floats) -> None:
        np.minimum(running, _over_steps(np.minimum, samples), out=running)


class Last(Aggregate):
    WORDS = "last value"
    kind: Literal["final"] = "final"

    def take_in(self, running: Floats, samples: Floats) -> None:
        running[:] = samples[:, -1]


class Offset(OfOutputs):
    """The largest, over channels, of abs(the mean of output minus target)."""

    kind: Literal["offset"] = "offset"

    def words(self) -> str:
        return f"the size of {self._the('mean signed error')}"

    def reduction(self, sources: Sources) -> Reduction:
        tracking = sources.tracking(self.channels)
        if (durations := sources.durations()) is not None:
            return _average_over_time(tracking.offset, len(tracking.rows), durations, _largest_size)
        return Reduction(
            lambda lanes, _: {"sum": np.zeros((len(tracking.rows), lanes))},
            lambda state, steps: _add(state["sum"], steps.read(tracking.offset)),
            lambda state, count: _largest_size(state["sum"] / count),
        )


def _mean_in_order(samples: Floats) -> Floats:
    """Summed one by one, so that no batch changes its bits."""
    return np.asarray(samples.cumsum(axis=1)[:, -1:] / samples.shape[1])


def _largest_size(means: Floats) -> Floats:
    return np.asarray(np.abs(means).max(axis=0))


def _average_over_time(signal: Reader, width: int, durations: Reader, finish: Callable[[Floats], Floats]) -> Reduction:
    """A signal's integral over the time that it covers. `finish` makes the metric of each channel's average."""

    def update(state: State, steps: Steps) -> None:
        seconds = steps.read(durations)
        _add(state["integral"], steps.read(signal) * seconds)
        _add(state["seconds"], seconds)

    return Reduction(
        lambda lanes, _: {"integral": np.zeros((width, lanes)), "seconds": np.zeros((1, lanes))},
        update,
        lambda state, _: finish(state["integral"] / state["seconds"]),
    )


@kernel
def _add_squares(running: Floats, samples: Floats) -> None:
    for step in range(len(samples)):
        for lane in range(len(running)):
            running[lane] += samples[step, lane] * samples[step, lane]


def _over_steps(extreme: np.ufunc, samples: Floats) -> Floats:
    reduced: Floats = samples[:, 0] if samples.shape[1] == 1 else extreme.reduce(samples, axis=1)
    return reduced


def _add(running: Floats, samples: Floats) -> None:
    """In order, so that stored steps give the very bits that the loop gave."""
    if samples.shape[1] == 1:
        running += samples[:, 0]
    else:
        running[:] = np.concatenate([running[:, None], samples], axis=1).cumsum(axis=1)[:, -1]
