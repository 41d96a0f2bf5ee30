"""Whether a fault is a cause of the failures in service: the same episodes are run again without it.

Any change rescues some marginal episodes and spoils others. A harmless one does both equally often, so a fault is a
cause only if leaving it out rescues clearly more episodes than it spoils.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.stats.intervals import chance_at_most
from situated.core.arrays import Floats, Mask
from situated.core.records import Record

Harm = Literal["failures", "falls"]
"""What a cause is a cause of. A fall is a failure in which the world ended the episode."""


@dataclass(frozen=True, kw_only=True)
class Cause(Record):
    """What became of some episodes of the service when they were run again without one fault."""

    fault: str
    rescued: int
    of: int
    """That many episodes came to harm, and `rescued` of them do not without the fault."""
    spoilt: int | None
    """How many of the others come to harm without it. None if too few were rescued for that to be worth running."""
    seeds: int
    """The episodes are those of so many of the service's first seeds."""
    level: float
    """The chance that it was allowed of being named falsely."""


def name_arm_without(service_arm: str, fault: str) -> str:
    """Give the name of the arm that is the service with one fault left out. It must not change."""
    return f"{service_arm} without {fault}"


def find_harmed(outcomes: Outcomes, harm: Harm) -> Mask:
    """Find the episodes that surely came to harm."""
    if harm == "falls":
        return outcomes.fell
    return ~outcomes.won & ~outcomes.is_open


def find_spared(outcomes: Outcomes, harm: Harm) -> Mask:
    """Find the episodes that surely came to none."""
    return ~find_harmed(outcomes, harm) & ~outcomes.is_open


class Removal(NamedTuple):
    """What leaving out a fault did to each episode. Each mask has the shape (tasks, seeds)."""

    is_harmed: Mask
    """Whether it came to harm with the fault."""
    is_rescued: Mask
    is_spoilt: Mask

    @property
    def p_value(self) -> float:
        """The chance of so great a gain, if leaving the fault out makes no difference to the rate."""
        from scipy.special import bdtrc

        gains: Floats = self.is_rescued.mean(axis=0) - self.is_spoilt.mean(axis=0)
        if not np.isin(gains, (-1, 0, 1)).all():
            # A seed's tasks may go alike, so it is one observation. Scaled like this, the gains' mean is then a half.
            return chance_at_most((gains + 1) / 2, 0.5)
        better = int((gains > 0).sum())
        worse = int((gains < 0).sum())
        return float(bdtrc(better - 1, better + worse, 0.5)) if better else 1.0


def measure_removal(service: Outcomes, without: Outcomes | None, is_drawn: Mask, harm: Harm, seeds: int) -> Removal:
    """Set the service's first `seeds` beside the same episodes without a fault.

    Args:
        service: The service's episodes.
        without: Those of its seeds that were run without the fault. Any other episode counts as unchanged.
        is_drawn: Whether the fault acted in each of the service's episodes. One in which it did not is unchanged.
        harm: What to count.
        seeds: How many seeds to compare.
    """
    is_harmed = find_harmed(service, harm)
    is_rescued = np.zeros_like(is_harmed)
    is_spoilt = np.zeros_like(is_harmed)
    if without is not None:
        places = np.searchsorted(service.seeds, without.seeds)
        is_spared = find_spared(without, harm)
        is_rescued[:, places] = is_harmed[:, places] & is_spared
        is_spoilt[:, places] = ~is_harmed[:, places] & ~is_spared
    return Removal(is_harmed[:, :seeds], (is_rescued & is_drawn)[:, :seeds], (is_spoilt & is_drawn)[:, :seeds])


def list_seeds_with(service: Outcomes, is_wanted: Mask, seeds: int) -> list[int]:
    """List those of the service's first `seeds` on which any episode is wanted."""
    return [int(seed) for seed in service.seeds[:seeds][is_wanted[:, :seeds].any(axis=0)]]


def measure_strength(drawn: Floats, start: float, end: float) -> Floats:
    """Give each drawn value as a share of the way from a fault's `start` to `end`. On the other side it is 0."""
    return np.maximum(0, (drawn - start) / (end - start))
