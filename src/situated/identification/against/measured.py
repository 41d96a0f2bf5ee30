"""What a log shows at one path of a margin, and what keeps that from being judged."""

from typing import NamedTuple

from situated.identification.uncertainty import Estimate, Interval


class Measured(NamedTuple):
    estimate: Estimate | None
    of: str | None = None
    """The state that it was measured on."""
    doubt: str | None = None
    """Why it cannot be judged."""
    judged: Interval | None = None
    """What is set against the margin, if that is not the interval: it allows for what the simulation has and lacks."""
    lack: str | None = None
    """What else the robot has and the simulation does not, so that it cannot be called inside."""

    @property
    def value(self) -> float | None:
        return self.estimate.value if self.estimate else None

    def scaled(self, factor: float) -> "Measured":
        if self.estimate is None:
            return self
        judged = self.judged and Estimate(0.0, self.judged).scaled(factor).interval
        return self._replace(estimate=self.estimate.scaled(factor), judged=judged)
