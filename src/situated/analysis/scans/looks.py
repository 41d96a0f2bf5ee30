"""What the tests of a rate read of an arm, in which each seed is one observation."""

from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Bits, Floats


@dataclass(frozen=True)
class Look:
    """An arm on some seeds. Its length is their number.

    An episode may or may not have been a success if it ended in error, was not scored, or never met its fault.
    """

    low: Floats
    """For each seed, the share of its tasks that surely succeeded."""
    high: Floats
    """For each seed, the share of its tasks that may have succeeded."""
    traces: Bits
    """The digests of the true states, of shape (tasks, seeds)."""
    is_exact: bool
    """Whether nothing is random, and every seed went the same way."""
    counted: Floats
    """For each seed, the share of its tasks that were scored as successes, even if they never met their fault."""
    stride: int = 1
    """How many observations in a row come from one seed. It is 1 unless the tasks were unfolded."""

    def __len__(self) -> int:
        return len(self.low)

    @property
    def rate(self) -> float:
        """The share of its episodes that were scored as successes."""
        return float(self.counted.mean())

    def moves_as(self, other: "Look") -> bool:
        """Say whether the seeds that both have went through the same true states, and were scored alike."""
        common = min(len(self), len(other))
        is_scored_alike = np.array_equal(self.counted[:common], other.counted[:common])
        return is_scored_alike and np.array_equal(self.traces[:, :common], other.traces[:, :common])
