"""How well each independent observation went for a requirement, on a scale from 0 to 1."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from situated.analysis.episodes import gathered
from situated.analysis.requirements import Requirement
from situated.analysis.sampling import by_unit, is_topped_up, sampling_of, shares_seeds
from situated.analysis.summary import count_successes
from situated.core.arrays import Floats, Mask
from situated.evidence.reader import Evidence


@dataclass(frozen=True)
class Scores:
    """A value for each seed, where its tasks may go alike or the run stops early, and otherwise for each episode."""

    low: Floats
    """At the least. It is above 1 only for a return that has no highest value."""
    high: Floats
    """At the most, where an episode leaves that open."""
    sizes: Floats
    """How many episodes it stands for."""
    is_first: Mask
    """Whether it belongs to the first run, and was not added later."""
    goal: float
    """The mean that is asked for."""
    are_counts: bool
    """Whether each can only be 0 or 1."""

    @property
    def is_open(self) -> bool:
        return bool((self.low < self.high).any())


def episodes_of(requirement: Requirement, evidence: Evidence, arm: Mapping[str, Any], *columns: str) -> list[Any]:
    """Columns of the episodes that it is about, by task and seed. `arm` is their row of the summary."""
    first = (requirement.task_number(list(evidence.study.tasks), evidence.tasks) or 0) * arm["episodes"]
    arrays = gathered(evidence, [(arm["controller"], arm["arm"])], *columns)
    return [array[0, first : first + arm["episodes"]] for array in arrays]


def return_scale(requirement: Requirement) -> tuple[float, float]:
    """The returns that count as 0 and as 1. With no highest return, a bet earns nothing past twice what is asked."""
    assert requirement.return_range
    least, most = requirement.return_range
    return least, most if math.isfinite(most) else least + (2 * abs(requirement.figure - least) or 1)


def scores_of(
    requirement: Requirement, evidence: Evidence, arm: Mapping[str, Any], *, errors_fail: bool = True
) -> Scores:
    """`arm` is its row of the summary."""
    count = arm["episodes"]
    goal = requirement.good_share
    if requirement.measure == "return":
        least, most = return_scale(requirement)
        goal = min(1.0, max(0.0, (requirement.figure - least) / (most - least)))
    is_plain = not (evidence.stops_early or shares_seeds(evidence) or is_topped_up(evidence, arm["arm"]))
    if is_plain and requirement.measure == "success" and not arm["untried"]:  # the summary's counts are enough
        won = count_successes(arm, assisted=requirement.assisted)
        at_most = won + arm["unscored"] + (0 if errors_fail else arm["error"])
        low, high = ((np.arange(count) < limit).astype(np.float64) for limit in (won, at_most))
        return Scores(low, high, np.ones(count), np.ones(count, np.bool_), goal, are_counts=True)
    sampling = sampling_of(evidence, arm["controller"], arm["arm"])
    if requirement.task is not None and evidence.tasks > 1:
        sampling = sampling[sampling.tasks == 0]  # every task has the same seeds
    units = np.arange(count) % evidence.seeds_of(arm["arm"]) if evidence.stops_early else sampling.units()
    low, high = _by_episode(requirement, evidence, arm, errors_fail=errors_fail)
    sizes = np.bincount(units).astype(np.float64)
    are_counts = requirement.measure != "return" and len(sizes) == count
    is_first = by_unit(sampling.growth, units) == 1
    return Scores(by_unit(low, units), by_unit(high, units), sizes, is_first, goal, are_counts)


def _by_episode(
    requirement: Requirement, evidence: Evidence, arm: Mapping[str, Any], *, errors_fail: bool
) -> tuple[Floats, Floats]:
    """At the least and at the most. An episode that its fault never reached could have gone either way."""

    def columns(*names: str) -> list[Any]:
        return episodes_of(requirement, evidence, arm, *names, "is_untried")

    if requirement.measure == "success":
        won = "succeeded" if requirement.assisted else "autonomous"
        went_well, is_open, is_untried = columns(won, "is_unscored" if errors_fail else "is_open")
        return 1.0 * (went_well & ~is_untried), 1.0 * (went_well | is_open)
    if requirement.measure == "metric":
        values, is_open, is_untried = columns(f"metrics.{requirement.metric}", f"is_cut_off.{requirement.metric}")
        went_well = requirement.bounds.admit(values)
        is_open = is_open & (went_well | ~columns("fell")[0])  # what broke its bounds before a fall has broken them
        return 1.0 * (went_well & ~is_open & ~is_untried), 1.0 * (went_well | is_open)
    if requirement.measure == "return":
        assert requirement.return_range
        returns, is_open, is_untried = columns("return", "has_part_missing")
        least, most = return_scale(requirement)
        shares = (returns - least) / (most - least)
        is_unbounded = math.isinf(requirement.return_range[1])
        return np.where(is_open | is_untried, 0, shares), np.where(is_open | is_unbounded, 1, shares)
    counted = "alarms" if requirement.measure == "alarms" else "nuisance_alarms"
    alarms, is_open, is_untried = columns(counted, "has_part_missing")
    is_quiet = alarms == 0
    is_unknown = np.isnan(alarms)  # a log may not say which of its alarms were nuisances
    return 1.0 * (is_quiet & ~is_open & ~is_untried), 1.0 * (is_quiet | is_unknown)
