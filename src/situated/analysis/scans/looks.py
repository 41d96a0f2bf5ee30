"""What a scan reads of an arm: its outcomes on its first seeds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from situated.analysis.episodes import gather_episodes
from situated.analysis.older import allowances
from situated.analysis.repeats import repeats_a_stretch
from situated.core.arrays import Bits, Floats
from situated.evidence.format import START_DIGEST
from situated.evidence.reader import Evidence


@dataclass(frozen=True)
class Look:
    """An arm on its first seeds. Its length is their number.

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


def read_looks(evidence: Evidence, seeds: Mapping[str, int], *, assisted: bool) -> dict[str, Look]:
    """Read a look at each of some arms.

    Args:
        evidence: A folder of a scan, which has one controller.
        seeds: How many seeds to read of each arm. Any others are left out, so that a scan that is resumed decides as it
            did the first time.
        assisted: Whether a success after an intervention counts.
    """
    controller = evidence.controllers[0]
    success = "succeeded" if assisted else "autonomous"
    arms = [(controller, arm) for arm in seeds]
    columns = gather_episodes(
        evidence, arms, success, "is_open", "is_untried", "physical_digest", START_DIGEST, "random"
    )
    may_replay = not evidence.repeatability[controller].repeatable and allowances.discounts_repeated_draws(evidence)

    looks = {}
    for row, (arm, count) in enumerate(seeds.items()):
        episodes = evidence.tasks * evidence.count_seeds(arm)
        by_task_and_seed = [column[row, :episodes].reshape(evidence.tasks, -1)[:, :count] for column in columns]
        won, is_open, is_untried, traces, starts, is_random = by_task_and_seed
        are_seeds_alike = (traces == traces[:, :1]).all() and (won == won[:, :1]).all()
        if may_replay and any(map(repeats_a_stretch, (*traces, *starts))):  # Replayed episodes are no sample.
            is_open = np.ones_like(won)
            is_untried = np.ones_like(won)
        looks[arm] = Look(
            low=(won & ~is_untried).mean(axis=0),
            high=(won | is_open).mean(axis=0),
            traces=traces,
            is_exact=bool(are_seeds_alike and not is_random.any()),
            counted=won.mean(axis=0),
        )
    return looks
