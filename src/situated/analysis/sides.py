"""The two sides of a comparison: which of their episodes are set against each other, and which are pairs.

An open episode is one that ended in error or was not scored. `tail` is the chance of error at each end of an interval.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from situated.analysis.arms import ArmRow
from situated.analysis.older.allowances import why_tasks_are_unknown
from situated.analysis.sampling import Sampling, sampling_of
from situated.analysis.stats.contrasts import Contrast, Sample
from situated.analysis.stats.differences import Estimate
from situated.analysis.stats.repeated_looks import SPARE_SHARE, estimate_after_topping_up
from situated.analysis.stats.terms import Basis
from situated.analysis.summary import Summary
from situated.core.arrays import Floats, Ints, Mask
from situated.evidence.reader import Evidence

_NO_MATCH = -1


class Both(NamedTuple):
    """An array for the episodes of each side."""

    first: NDArray[Any]
    second: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Side:
    """One controller on one arm of one run."""

    evidence: Evidence
    summary: Summary
    controller: str
    arm: str

    @property
    def row(self) -> ArmRow:
        """Its row of the summary."""
        return self.summary.rows[self.controller, self.arm]

    @property
    def is_exact(self) -> bool:
        """Whether nothing on it is random."""
        return self.row.basis == "exact"


class Unpaired(Enum):
    """Why two sides' episodes are not pairs. Each value is the reason in words."""

    LOG = "a log does not give both sides the same seeds"
    TASKS = "their tasks differ"
    SEEDS = "their seeds differ"
    UNSEEDED = "the vector environment cannot seed its rows one by one"
    UNREPEATABLE = "the controller or the world does not repeat an episode from its seed"
    OWN_DRAWS = "a sampled arm has draws and start states of its own"


def basis_of(*sides: Side) -> Basis:
    """Give `sampled` if a test applies, `exact` if none is needed, and `repeated` if repeats stand in for a sample."""
    rows = [side.row for side in sides]
    if any(row.why_repeated for row in rows):
        return "repeated"
    if any(row.basis == "sampled" for row in rows):
        return "sampled"
    if all(row.basis == "exact" for row in rows):
        return "exact"
    return "repeated"


def _is_log_with_seeds(evidence: Evidence) -> bool:
    log = evidence.log
    if not log:
        return False
    return log.paired or bool(log.trials and log.trials.seeds)


def _why_seeds_mean_nothing(first: Side, second: Side) -> Unpaired | None:
    """Say why an equal task and seed would not make two episodes a pair."""
    first_run = first.evidence
    second_run = second.evidence
    if first_run.log or second_run.log:
        if _is_log_with_seeds(first_run) and _is_log_with_seeds(second_run):
            return None
        return Unpaired.LOG
    habits = [side.evidence.repeatability[side.controller] for side in (first, second)]
    if any(habit.unseeded for habit in habits):
        return Unpaired.UNSEEDED
    if not all(habit.repeatable for habit in habits):
        return Unpaired.UNREPEATABLE
    if first_run.tasks != second_run.tasks or first_run.world.task_family != second_run.world.task_family:
        return Unpaired.TASKS
    if first_run.declared_arms[first.arm]["own_draws"] != second_run.declared_arms[second.arm]["own_draws"]:
        return Unpaired.OWN_DRAWS
    return None


def why_not_twins(first: Side, second: Side) -> Unpaired | None:
    """Say why the two sides do not have the very same tasks and seeds, in the same order."""
    if any(side.evidence.log and not side.evidence.log.paired for side in (first, second)):
        return Unpaired.LOG
    reason = _why_seeds_mean_nothing(first, second)
    if reason not in (None, Unpaired.OWN_DRAWS):
        return reason
    if first.evidence.tasks != second.evidence.tasks:
        return Unpaired.TASKS
    if not _have_same_seeds(first.evidence, second.evidence):
        return Unpaired.SEEDS
    return reason


def _have_same_seeds(first: Evidence, second: Evidence) -> bool:
    """Compare the seeds, which may be a range on one side and a list on the other, without listing two ranges."""
    if len(first.seeds) != len(second.seeds):
        return False
    return first.seeds == second.seeds or list(first.seeds) == list(second.seeds)


def _renumber_tasks(tasks: Ints, first: Evidence, second: Evidence) -> Ints:
    """Give the second run's `tasks` the numbers that the first run has for them, or `_NO_MATCH`."""
    if first.study.tasks and second.study.tasks:
        first_numbers = {name: number for number, name in enumerate(first.study.tasks)}
        return np.array([first_numbers.get(name, _NO_MATCH) for name in second.study.tasks])[tasks]
    if first.tasks == second.tasks or first.log or second.log:
        return tasks
    return np.full(len(tasks), _NO_MATCH)


def _says_its_tasks(evidence: Evidence) -> bool:
    return not evidence.study.log or "task" in evidence.study.log


class Matched:
    """The episodes of two sides in the tasks that both have.

    Attributes:
        sides: The first and the second.
        obstacle: Why no comparison within tasks can be made. The difference is then that of all their episodes.
        left_out: How many episodes are of a task that only one side has.
        samplings: How each side's compared episodes were sampled, with the first side's numbers for the tasks.
    """

    def __init__(self, first: Side, second: Side) -> None:
        self.sides = (first, second)
        first_sampling = sampling_of(first.evidence, first.controller, first.arm)
        second_sampling = sampling_of(second.evidence, second.controller, second.arm)
        second_tasks = _renumber_tasks(second_sampling.tasks, first.evidence, second.evidence)
        second_sampling = replace(second_sampling, tasks=second_tasks)

        self.obstacle = self._find_obstacle(first_sampling.tasks, second_tasks)
        if self.obstacle:
            is_compared = Both(np.ones(len(first_sampling.tasks), np.bool_), np.ones(len(second_tasks), np.bool_))
        else:
            is_compared = Both(np.isin(first_sampling.tasks, second_tasks), np.isin(second_tasks, first_sampling.tasks))
        self.left_out = sum(int((~flags).sum()) for flags in is_compared)
        self.samplings: tuple[Sampling, Sampling] = (
            first_sampling[is_compared.first],
            second_sampling[is_compared.second],
        )
        self._places = Both(np.flatnonzero(is_compared.first), np.flatnonzero(is_compared.second))
        self._why_seeds_mean_nothing = _why_seeds_mean_nothing(first, second)
        self._contrasts: dict[float, tuple[Contrast, Both]] = {}

    def _find_obstacle(self, first_tasks: Ints, second_tasks: Ints) -> str | None:
        for side in self.sides:
            if reason := why_tasks_are_unknown(side.evidence):
                return reason
        both_say_tasks = all(_says_its_tasks(side.evidence) for side in self.sides)
        if not both_say_tasks and (np.ptp(first_tasks) or np.ptp(second_tasks)):
            return "one side has several tasks, and the other's log does not say which it ran. Declare log.task"
        if not np.isin(first_tasks, second_tasks).any():
            return "the two sides have no task in common. Run both on the same tasks"
        return None

    def select(self, first: NDArray[Any], second: NDArray[Any]) -> Both:
        """Keep, of a value for each of either side's episodes, those of the episodes that are compared."""
        return Both(first[self._places.first], second[self._places.second])

    @cached_property
    def _pair_keys(self) -> Both:
        """For each side's episodes, a number that is equal where the task and the seed are, and so for a pair."""
        first, second = self.samplings
        seeds = np.unique(np.concatenate([first.seeds, second.seeds]), return_inverse=True)[1]
        tasks = np.unique(np.concatenate([first.tasks, second.tasks]), return_inverse=True)[1]
        keys = tasks * (seeds.max() + 1) + seeds
        if any(side.evidence.log for side in self.sides):
            keys += np.concatenate([first.occurrences(), second.occurrences()]) * (keys.max() + 1)
        return Both(*np.split(keys, [len(first.seeds)]))

    @cached_property
    def pairs(self) -> Both:
        """Where each side has the episodes that have a partner, among those that are compared."""
        first, second = self.sides
        is_only_one_exact = first.is_exact != second.is_exact
        if self._why_seeds_mean_nothing or (is_only_one_exact and why_not_twins(first, second)):
            return Both(np.zeros(0, np.int64), np.zeros(0, np.int64))
        keys = self._pair_keys
        _, first_places, second_places = np.intersect1d(
            keys.first, keys.second, assume_unique=True, return_indices=True
        )
        return Both(first_places, second_places)

    @property
    def why_unpaired(self) -> Unpaired | None:
        """Why no episode has a partner, or None if some have."""
        if self._why_seeds_mean_nothing:
            return self._why_seeds_mean_nothing
        if len(self.pairs.first):
            return None
        if self.sides[0].evidence.log:
            return Unpaired.LOG
        return Unpaired.SEEDS

    @cached_property
    def _units(self) -> Both:
        """For each side's episodes, a number that is equal for those that may share draws."""
        first, second = self.samplings
        # Seeds that make no true pairs may still tie the sides together, and a test of units allows for that.
        if self.why_unpaired not in (None, Unpaired.UNREPEATABLE, Unpaired.TASKS):
            return Both(first.units(), len(first.seeds) + second.units())
        if first.shares_seeds or second.shares_seeds:
            return Both(first.seeds, second.seeds)
        return self._pair_keys

    def _contrast_at(self, growth: float) -> tuple[Contrast, Both]:
        """Give the contrast of the episodes that had been run when the sample was so large, and which those are."""
        if growth not in self._contrasts:
            had_run = Both(*(sampling.growth <= growth for sampling in self.samplings))
            samples = []
            for side, sampling, units, chosen in zip(self.sides, self.samplings, self._units, had_run, strict=True):
                samples.append(Sample(sampling.tasks[chosen], units[chosen], is_known=side.is_exact))
            self._contrasts[growth] = (Contrast(*samples), had_run)
        return self._contrasts[growth]

    @property
    def growth(self) -> float:
        """How many times as many seeds the side that was topped up most has as at first."""
        return max(float(sampling.growth.max()) for sampling in self.samplings)

    @property
    def is_classical(self) -> bool:
        """Whether McNemar's test, Fisher's or the binomial one applies."""
        contrast, _ = self._contrast_at(np.inf)
        return contrast.is_classical

    def rates(self, first: Mask, second: Mask, tail: float | None, spare_share: float = SPARE_SHARE) -> Estimate:
        """Estimate the difference in rates as `Contrast.rates` does, allowing for seeds that were added later."""
        return self._estimate(Contrast.rates, Both(first, second), tail, spare_share)

    def rates_either_way(
        self, won: Both, is_open: Both, tail: float | None, spare_share: float = SPARE_SHARE
    ) -> Estimate:
        """Do as `rates` does, with an interval and a test that hold whichever of the open episodes were successes.

        Without a `tail`, the interval is what the open episodes leave open.
        """
        if not is_open.first.any() and not is_open.second.any():
            return self.rates(won.first, won.second, tail, spare_share)
        difference = self.rates(won.first, won.second, None).difference
        worst = self.rates(won.first | is_open.first, won.second, tail, spare_share)
        best = self.rates(won.first, won.second | is_open.second, tail, spare_share)
        if not worst.interval or not best.interval:
            return Estimate(difference, [worst.difference, best.difference], None)
        p_value: float | None = 1.0
        if worst.difference > 0:
            p_value = worst.p_value
        elif best.difference < 0:
            p_value = best.p_value
        return Estimate(difference, [worst.interval[0], best.interval[1]], p_value)

    def means(self, first: Floats, second: Floats, tail: float | None) -> Estimate:
        """Estimate the difference in means as `Contrast.means` does, allowing for seeds that were added later."""
        return self._estimate(Contrast.means, Both(first, second), tail, SPARE_SHARE)

    def _estimate(
        self, test: Callable[..., Estimate], values: Both, tail: float | None, spare_share: float
    ) -> Estimate:
        def estimate_at(growth: float, look_tail: float | None) -> Estimate:
            contrast, had_run = self._contrast_at(growth)
            return test(contrast, values.first[had_run.first], values.second[had_run.second], look_tail)

        if not tail:
            return estimate_at(np.inf, None)
        return estimate_after_topping_up(estimate_at, self.growth, tail, spare_share)
