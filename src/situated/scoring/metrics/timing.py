"""How metrics turn steps into seconds: by the world's step period, or by the times in a log."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.core.errors import InputError
from situated.core.spec import WorldSpec
from situated.scoring.metrics.steps import Reader, Steps

_DECIMALS_OF_A_SECOND = 9
"""A difference of two logged times is rounded to this many decimals."""


class Timing(ABC):
    """When each step of a batch begins and ends.

    A metric keeps the lanes' `origins` among its arrays, so that they stay aligned with the lanes as episodes end.
    """

    @abstractmethod
    def check_known(self) -> None:
        """Refuse steps whose length is not known."""

    @abstractmethod
    def origins(self, lane_count: int) -> Ints:
        """Give what `time_after` and `time_between` need to know of each lane."""

    @abstractmethod
    def time_after(self, origins: Ints, step_counts: Floats) -> Floats:
        """Give the seconds on each lane's clock after its `step_counts`. An infinity or a NaN is passed through."""

    @abstractmethod
    def time_between(self, origins: Ints, first_counts: Floats, last_counts: Floats) -> Floats:
        """Give each lane's seconds from the end of `first_counts` steps to the end of `last_counts`."""

    @abstractmethod
    def make_integrand(self, signal: Reader) -> tuple[Reader, float]:
        """Give samples, and the factor that turns their sum into the signal's integral over time."""

    @abstractmethod
    def average_weights(self) -> Reader | None:
        """Give how much each step counts in an average, or None where all count alike."""


@dataclass(frozen=True)
class EvenTiming(Timing):
    """Each step lasts the world's period. A built-in world without a period counts time in steps."""

    world: WorldSpec
    is_log: bool

    def check_known(self) -> None:
        if self.world.dt is None and (self.is_log or self.world.seeded):
            key = "log.dt" if self.is_log else "world.dt"
            raise InputError(f"it needs the step period, which is not known. Set {key} to the seconds that one lasts.")

    def _period(self) -> float:
        self.check_known()
        return self.world.dt or 1.0

    def origins(self, lane_count: int) -> Ints:
        return np.zeros(lane_count, np.int64)

    def time_after(self, origins: Ints, step_counts: Floats) -> Floats:
        return step_counts * self._period()

    def time_between(self, origins: Ints, first_counts: Floats, last_counts: Floats) -> Floats:
        return (last_counts - first_counts) * self._period()

    def make_integrand(self, signal: Reader) -> tuple[Reader, float]:
        return signal, self._period()

    def average_weights(self) -> None:
        return None


@dataclass(frozen=True, eq=False)
class LoggedTiming(Timing):
    """Each step has times of its own, and its length is the signal `duration`. The steps lie episode after episode."""

    start_times: Floats
    """The seconds on its episode's clock at which each step begins."""
    end_times: Floats
    """The seconds at which each step ends."""
    first_steps: Ints
    """The place among the steps of each episode's first."""
    averages_by_time: bool
    """Whether a longer step counts for more in an average."""

    def check_known(self) -> None:
        """Pass, since every step's length is known."""

    def origins(self, lane_count: int) -> Ints:
        return self.first_steps

    def time_after(self, origins: Ints, step_counts: Floats) -> Floats:
        is_finite = np.isfinite(step_counts)
        finite_counts = np.where(is_finite, step_counts, 0).astype(np.int64)
        last_steps = (origins + finite_counts - 1).clip(0, len(self.end_times) - 1)
        seconds = np.where(step_counts > 0, self.end_times[last_steps], self.start_times[origins])
        return np.where(is_finite, seconds, step_counts)

    def time_between(self, origins: Ints, first_counts: Floats, last_counts: Floats) -> Floats:
        seconds = self.time_after(origins, last_counts) - self.time_after(origins, first_counts)
        return np.round(seconds, _DECIMALS_OF_A_SECOND)

    def make_integrand(self, signal: Reader) -> tuple[Reader, float]:
        def read_weighted(steps: Steps) -> Floats:
            return steps.read(signal) * _read_durations(steps)

        return read_weighted, 1.0

    def average_weights(self) -> Reader | None:
        if not self.averages_by_time:
            return None
        return _read_durations


def _read_durations(steps: Steps) -> Floats:
    return steps.unflatten(steps.signals["duration"])
