"""An old scan's episodes beside a new controller's on the same seeds, and the tests of those pairs.

A pair is a seed. The tests hold whether or not the two controllers have the same luck on it, and whichever way the
episodes went that could not be scored.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from situated.analysis.scans.edges import Stretches, Value, from_stretches, to_stretches
from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.stats.differences import paired_rates
from situated.analysis.stats.intervals import bounded_mean, chance_at_most
from situated.analysis.stats.terms import Interval
from situated.core.arrays import Floats
from situated.core.records import Record, keyed, optional

_SUCCEEDED = "+"
_OPEN = "?"
_FAILED = "-"
_CHECKSUM_DIGITS = 16

Leader = Literal["new", "old"]
"""The controller that a test sets out to show is the better."""


def _spell_outcomes(outcomes: Outcomes) -> str:
    tasks = len(outcomes.won)
    places = np.arange(tasks)
    is_sure = places < np.rint(tasks * outcomes.look.low)[:, None]
    is_possible = places < np.rint(tasks * outcomes.look.high)[:, None]
    return "".join(np.select([is_sure, is_possible], [_SUCCEEDED, _OPEN], _FAILED).ravel())


def _sum_up_traces(outcomes: Outcomes) -> str:
    return hashlib.sha256(outcomes.traces.astype("<u8").tobytes()).hexdigest()[:_CHECKSUM_DIGITS]


@dataclass(frozen=True, kw_only=True)
class OldOutcomes(Record):
    """All that a gate keeps of one arm of the old scan on some seeds, so that it can be checked without that scan."""

    on: Stretches
    rate: float
    outcomes: str
    """A character for each episode, seed by seed: "+" succeeded, "-" failed, and "?" may have gone either way."""
    is_exact: bool = keyed("exact")
    traces: str | None = optional()
    """A checksum of the true states. It is left out for code that rounds differently in another batch."""

    @classmethod
    def of(cls, outcomes: Outcomes, *, keeps_traces: bool) -> Self:
        return cls(
            on=to_stretches(outcomes.seeds),
            rate=outcomes.look.rate,
            outcomes=_spell_outcomes(outcomes),
            is_exact=outcomes.look.is_exact,
            traces=_sum_up_traces(outcomes) if keeps_traces else None,
        )

    @property
    def seeds(self) -> list[int]:
        return from_stretches(self.on)

    def is_repeated_by(self, new: Outcomes) -> bool:
        """Say whether the new controller's episodes on these seeds went just as these did."""
        return self.outcomes == _spell_outcomes(new) and self.traces in (None, _sum_up_traces(new))

    def measure_lead(self, new: Outcomes, leader: Leader) -> Floats:
        """Give, for each seed, the least share of the tasks by which the `leader` is ahead."""
        letters = np.array(list(self.outcomes)).reshape(len(new), -1)
        if leader == "new":
            return np.asarray(new.look.low - (letters != _FAILED).mean(axis=1))
        return np.asarray((letters == _SUCCEEDED).mean(axis=1) - new.look.high)


@dataclass(frozen=True, kw_only=True)
class PairedLook(Record):
    """One of the old scan's looks, and the level at which the new controller is run on its seeds."""

    value: Value
    old_value: Value
    old: OldOutcomes


@dataclass(frozen=True, kw_only=True)
class PairTest(Record):
    """A one-sided test of whether one controller does better than the other, over some looks."""

    ahead: int
    """On how many seeds it did better."""
    behind: int
    p_value: float
    looks: list[PairedLook]


def _find_p_value(leads: Floats) -> float:
    """Give the one-sided p-value for a mean lead above zero. With one task, it is the sign test's."""
    from scipy.special import betainc

    leads = leads[leads != 0]  # Ties have no bearing on the sign of the mean.
    ahead = int((leads > 0).sum())
    if not ahead:
        return 1.0
    if (np.abs(leads) == 1).all():
        return float(betainc(ahead, len(leads) - ahead + 1, 0.5))
    return chance_at_most((leads + 1) / 2, 0.5)


def weigh_pairs(looks: Sequence[PairedLook], outcomes: Sequence[Outcomes], leader: Leader) -> PairTest:
    """Test some looks, given the new controller's outcomes on each. A seed that several share counts once."""
    lead_by_seed: dict[int, float] = defaultdict(float)
    for look, new in zip(looks, outcomes, strict=True):
        for seed, lead in zip(look.old.seeds, look.old.measure_lead(new, leader), strict=True):
            lead_by_seed[seed] += lead
    leads = np.clip(list(lead_by_seed.values()), -1, 1)
    return PairTest(
        ahead=int((leads > 0).sum()), behind=int((leads < 0).sum()), p_value=_find_p_value(leads), looks=list(looks)
    )


@dataclass(frozen=True, kw_only=True)
class RateChange(Record):
    """How one arm's success rate has changed, on the old scan's seeds."""

    rate: float
    """The new controller's."""
    repeats: bool
    """Whether every episode went as the old controller's did."""
    interval: Interval
    """Two one-sided bounds on the new rate less the old one."""
    levels: list[float]
    """The chance that each bound is wrong."""
    p_value: float
    """The one-sided p-value for a lower rate."""
    old: OldOutcomes


def _bound_lead(leads: Floats, level: float) -> float:
    """Bound the mean of some leads from below."""
    if np.isin(leads, (-1, 0, 1)).all():
        return paired_rates(int((leads < 0).sum()), int((leads > 0).sum()), len(leads), level)[0]
    return bounded_mean(leads, -1, 1, level)[0]


def compare_rates(old: OldOutcomes, new: Outcomes, levels: Sequence[float]) -> RateChange:
    """Compare one arm in pairs. `levels` has the chance of error of the lower bound, and then of the upper one."""
    gains = old.measure_lead(new, "new")
    losses = old.measure_lead(new, "old")
    if old.is_exact and new.look.is_exact:
        interval = [float(gains.mean()), -float(losses.mean())]
        p_value = 0.0 if losses.mean() > 0 else 1.0
    else:
        lower_level, upper_level = levels
        interval = [_bound_lead(gains, lower_level), -_bound_lead(losses, upper_level)]
        p_value = _find_p_value(losses)
    return RateChange(
        rate=new.look.rate,
        repeats=old.is_repeated_by(new),
        interval=interval,
        levels=list(levels),
        p_value=p_value,
        old=old,
    )
