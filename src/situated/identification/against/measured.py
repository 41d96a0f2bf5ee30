"""What a log shows at one path of a margin, and what keeps that from being judged."""

from typing import NamedTuple

from situated.identification.against.doubts import Doubt
from situated.identification.uncertainty import Estimate, Interval


class MeasuredValue(NamedTuple):
    """A measurement in the unit of a margin's path. Its `estimate` is None if the log cannot identify it."""

    estimate: Estimate | None
    state: str | None = None
    """The state that it was measured on. A fit to a world is of all states at once, and names none."""
    effective_interval: Interval | None = None
    """What stands for the estimate's interval against the margin, given what the simulation has and lacks."""
    bars_any_verdict: Doubt | None = None
    """Why it cannot be judged at all."""
    bars_inside: Doubt | None = None
    """Why it cannot be called inside: the robot may have something else that the simulation does not."""

    @property
    def judged_interval(self) -> Interval | None:
        """The interval that is set against the margin."""
        if self.estimate is None:
            return None
        if self.effective_interval is None:
            return self.estimate.interval
        return self.effective_interval

    @property
    def value_or_zero(self) -> float:
        if self.estimate is None:
            return 0.0
        return self.estimate.value

    def scaled(self, factor: float) -> "MeasuredValue":
        """Convert it to another unit."""
        if self.estimate is None:
            return self
        converted = self._replace(estimate=self.estimate.scaled(factor))
        if self.effective_interval is None:
            return converted
        low, high = sorted(factor * end for end in self.effective_interval)
        return converted._replace(effective_interval=(low, high))
