"""What a scan reads from its records, and how that is judged. Its search and the check of its answer share this."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from situated.analysis.episodes import gather_episodes
from situated.analysis.repeats import repeats_a_stretch
from situated.analysis.stats import betting
from situated.analysis.stats.differences import mcnemar
from situated.analysis.stats.intervals import chance_at_most, holm
from situated.core.arrays import Floats
from situated.evidence.format import START_DIGEST
from situated.evidence.reader import Evidence

SPENT = (0.7, 0.2, 0.07, 0.03)
"""Each attempt's part of the chance of a false claim. They add up to the whole, so trying again costs no confidence."""
DEEP = 100
"""With this many seeds for one value, a search can tell a rate near the figure from one that is well above it."""
BASELINE_KEYS = ("verdict", "value", "bounds", "episodes", "decided_at", "reason")


def arm_at(line: str, value: float) -> str:
    return f"{line}={value:.10g}"


def without_arm(arm: str, fault: str) -> str:
    return f"{arm} without {fault}"


@dataclass(frozen=True)
class Look:
    """An arm on its first seeds.

    An episode may or may not have been a success if it ended in error, was not scored, or never met its fault.
    """

    low: Floats
    """For each seed, the share of its tasks that succeeded."""
    high: Floats
    traces: Any
    """By task and seed, the digests of the true states."""
    is_exact: bool
    counted: Floats
    """As `low`, with the successes that show nothing."""

    def __len__(self) -> int:
        return len(self.low)

    @property
    def rate(self) -> float:
        return float(self.counted.mean())

    def moves_as(self, other: "Look") -> bool:
        common = min(len(self), len(other))
        is_scored_alike = np.array_equal(self.counted[:common], other.counted[:common])
        return is_scored_alike and np.array_equal(self.traces[:, :common], other.traces[:, :common])


def looks_at(evidence: Evidence, seeds: Mapping[str, int], *, assisted: bool) -> dict[str, Look]:
    """Only so many of each arm's seeds are read, so a scan that is resumed decides as it did the first time."""
    arms = [(evidence.controllers[0], arm) for arm in seeds]
    columns = gather_episodes(
        evidence,
        arms,
        "succeeded" if assisted else "autonomous",
        "is_open",
        "is_untried",
        "physical_digest",
        START_DIGEST,
        "random",
    )
    may_replay = not evidence.repeatability[evidence.controllers[0]].repeatable and not evidence.keeps_its_old_answer
    looks = {}
    for row, (arm, count) in enumerate(seeds.items()):
        size = evidence.tasks * evidence.count_seeds(arm)
        won, is_open, is_untried, traces, starts, is_random = (
            own[row, :size].reshape(evidence.tasks, -1)[:, :count] for own in columns
        )
        is_exact = not is_random.any() and (traces == traces[:, :1]).all() and (won == won[:, :1]).all()
        if may_replay and any(map(repeats_a_stretch, (*traces, *starts))):
            is_open = is_untried = np.ones_like(won)
        low = (won & ~is_untried).mean(axis=0)
        looks[arm] = Look(low, (won | is_open).mean(axis=0), traces, bool(is_exact), won.mean(axis=0))
    return looks


@dataclass(frozen=True)
class Standard:
    """What a value must show, and how many seeds it may take."""

    figure: float
    level: float
    cap: int

    @property
    def depth(self) -> int:
        """The most seeds that the search gives one value."""
        return max(24, self.cap // 8)

    @property
    def is_deep(self) -> bool:
        return self.depth >= DEEP

    @cached_property
    def tolerated(self) -> float:
        """The share of failures up to which a value is likely to pass within the cap."""
        fits = (
            betting.fewest_to_pass(np.zeros(lost), self.figure, SPENT[0] * self.level) <= self.cap
            for lost in np.linspace(0, (1 - self.figure) * self.cap, 21).astype(int)
        )
        return 0.6 * (1 - self.figure) * max(0, sum(fits) - 1) / 20

    def straight(self, verdict: str, attempt: int, level: float) -> int | None:
        """Where seeds are few, the first attempt at a pass is the shortest test there is: so many without a failure."""
        if verdict != "pass" or attempt or self.is_deep or not 0 < self.figure < 1:
            return None
        return max(2, math.ceil(math.log(level) / math.log(self.figure)))

    def verdict(self, look: Look, level: float, straight: int | None = None) -> str:
        if straight and not look.is_exact:
            return "pass" if len(look) >= straight and (look.low == 1).all() else "inconclusive"
        if not look.is_exact:
            return betting.decide(look.low, look.high, self.figure, level).verdict
        return (
            "pass" if look.low.mean() >= self.figure else "fail" if look.high.mean() < self.figure else "inconclusive"
        )


def upheld(verdict: str, attempts: list[dict[str, Any]]) -> Any:
    return next((attempt["value"] for attempt in attempts if attempt["verdict"] == verdict), None)


def _p_value(whole: Look, without: Look) -> float:
    """A seed's tasks may go alike, so it is one observation, which weighs as much as the tasks that changed."""
    least, most = without.low - whole.high, without.high - whole.low
    if np.isin([least, most], (-1, 0, 1)).all():
        return float(mcnemar(int((least > 0).sum()), int((most < 0).sum())))
    return min(1.0, 2 * min(chance_at_most((gains + 1) / 2, 0.5) for gains in (least, -most)))


def blame_rows(
    whole: Look, without: Mapping[str, Look], level: float, *, by_sign: bool = False
) -> list[dict[str, Any]]:
    """What each fault's absence gains, most first. A gain or a loss is `shown` if it survives Holm's correction.

    Older scans went `by_sign` alone, however many of a seed's tasks changed.
    """
    p_values = [
        mcnemar(int((look.low > whole.high).sum()), int((look.high < whole.low).sum()))
        if by_sign
        else _p_value(whole, look)
        for look in without.values()
    ]
    rows = [
        {
            "fault": name,
            "gain": look.rate - whole.rate,
            "shown": bool(look.rate != whole.rate if look.is_exact and whole.is_exact else p_value <= level),
        }
        for (name, look), p_value in zip(without.items(), holm(list(map(float, p_values))).tolist(), strict=True)
    ]
    return sorted(rows, key=lambda row: -row["gain"])
