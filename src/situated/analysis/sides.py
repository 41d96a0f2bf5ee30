"""The two sides of a comparison: which of their episodes are set against each other, and which are pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.analysis.sampling import Sampling, sampling_of
from situated.analysis.stats.contrasts import Contrast, Sample
from situated.analysis.stats.differences import Estimate
from situated.analysis.stats.repeated_looks import SPARE_SHARE, estimate_after_topping_up
from situated.analysis.summary import Summary
from situated.core.arrays import Floats, Ints, Mask
from situated.core.paths import shown
from situated.evidence.older import lost_its_tasks
from situated.evidence.reader import Evidence

_NO_MATCH = -1


@dataclass(frozen=True, eq=False)
class Side:
    evidence: Evidence
    summary: Summary
    controller: str
    arm: str

    @property
    def row(self) -> dict[str, Any]:
        return self.summary.rows[self.controller, self.arm]

    def described(self) -> dict[str, Any]:
        counts = {key: self.row[key] for key in ("episodes", "autonomous", "assisted")}
        return {"folder": shown(self.evidence.folder), "controller": self.controller, "arm": self.arm, **counts}


class Unpaired(Enum):
    LOG = "a log does not give both sides the same seeds"
    TASKS = "their tasks differ"
    SEEDS = "their seeds differ"
    UNSEEDED = "the vector environment cannot seed its rows one by one"
    UNREPEATABLE = "the controller or the world does not repeat an episode from its seed"
    OWN_DRAWS = "a sampled arm has draws and start states of its own"


def basis_of(*sides: Side) -> str:
    """`sampled` if a test applies, `exact` if none is needed, and `repeated` if repeats stand in for a sample."""
    if any(side.row["why_repeated"] for side in sides):
        return "repeated"
    if any(side.row["basis"] == "sampled" for side in sides):
        return "sampled"
    return "exact" if all(side.row["basis"] == "exact" for side in sides) else "repeated"


def _why_seeds_mean_nothing(first: Side, second: Side) -> Unpaired | None:
    """Why an equal task and seed would not make two episodes a pair."""
    a, b = first.evidence, second.evidence
    if a.log or b.log:
        has_seeds = (run.log and (run.log.paired or (run.log.trials and run.log.trials.seeds)) for run in (a, b))
        return None if all(has_seeds) else Unpaired.LOG
    habits = [side.evidence.repeatability[side.controller] for side in (first, second)]
    if any(found.unseeded for found in habits):
        return Unpaired.UNSEEDED
    if not all(found.repeatable for found in habits):
        return Unpaired.UNREPEATABLE
    if (a.tasks, a.world.task_family) != (b.tasks, b.world.task_family):
        return Unpaired.TASKS
    if a.declared_arms[first.arm]["own_draws"] != b.declared_arms[second.arm]["own_draws"]:
        return Unpaired.OWN_DRAWS
    return None


def why_not_twins(first: Side, second: Side) -> Unpaired | None:
    """Why the two sides do not have the very same tasks and seeds, in the same order."""
    a, b = first.evidence, second.evidence
    if any(run.log and not run.log.paired for run in (a, b)):
        return Unpaired.LOG
    reason = _why_seeds_mean_nothing(first, second)
    if reason not in (None, Unpaired.OWN_DRAWS):
        return reason
    if a.tasks != b.tasks:
        return Unpaired.TASKS
    if len(a.seeds) != len(b.seeds) or (a.seeds != b.seeds and list(a.seeds) != list(b.seeds)):
        return Unpaired.SEEDS
    return reason


def _as_tasks_of(first: Evidence, second: Evidence, tasks: Ints) -> Ints:
    """The second run's `tasks`, by the numbers that the first run gives them."""
    ours, theirs = list(first.study.tasks), list(second.study.tasks)
    if ours and theirs:
        return np.array([ours.index(name) if name in ours else _NO_MATCH for name in theirs])[tasks]
    if first.tasks == second.tasks or first.log or second.log:
        return tasks
    return np.full(len(tasks), _NO_MATCH)


class Matched:
    """The episodes of two sides in the tasks that both have."""

    def __init__(self, first: Side, second: Side) -> None:
        self.sides = first, second
        ours, theirs = (sampling_of(side.evidence, side.controller, side.arm) for side in self.sides)
        tasks = _as_tasks_of(first.evidence, second.evidence, theirs.tasks)
        theirs = Sampling(tasks, theirs.seeds, theirs.growth, theirs.shares_seeds)
        is_shared = [np.isin(ours.tasks, theirs.tasks), np.isin(theirs.tasks, ours.tasks)]
        self.obstacle = self._obstacle(ours, theirs)
        """Why no comparison within tasks can be made. The difference is then that of all their episodes."""
        if self.obstacle:
            is_shared = [np.ones_like(chosen) for chosen in is_shared]
        self.left_out = sum(int((~chosen).sum()) for chosen in is_shared)
        """How many episodes are of a task that only one side has."""
        self.places = [np.flatnonzero(chosen) for chosen in is_shared]
        self.samplings = ours[is_shared[0]], theirs[is_shared[1]]
        self._why_seeds_mean_nothing = _why_seeds_mean_nothing(first, second)
        self._contrasts: dict[float, tuple[Contrast, list[Mask]]] = {}

    def _obstacle(self, ours: Sampling, theirs: Sampling) -> str | None:
        if any(lost_its_tasks(side.evidence.manifest) for side in self.sides):
            return "an earlier release did not keep this log's tasks. Score the log again"
        says_tasks = ["task" in (side.evidence.study.log or {"task": True}) for side in self.sides]
        if not all(says_tasks) and (np.ptp(ours.tasks) or np.ptp(theirs.tasks)):
            return "one side has several tasks, and the other's log does not say which it ran. Declare log.task"
        if not np.isin(ours.tasks, theirs.tasks).any():
            return "the two sides have no task in common. Run both on the same tasks"
        return None

    def chosen(self, first: NDArray[Any], second: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """From a value for each of either side's episodes, those of the episodes that are compared."""
        return first[self.places[0]], second[self.places[1]]

    @cached_property
    def _keys(self) -> list[Ints]:
        """For each side's episodes, a number that is equal where the task and the seed are, and so for a pair."""
        ours, theirs = self.samplings
        seeds = np.unique(np.concatenate([ours.seeds, theirs.seeds]), return_inverse=True)[1]
        tasks = np.unique(np.concatenate([ours.tasks, theirs.tasks]), return_inverse=True)[1]
        keys = tasks * (seeds.max() + 1) + seeds
        if any(side.evidence.log for side in self.sides):
            keys += np.concatenate([ours.occurrences(), theirs.occurrences()]) * (keys.max() + 1)
        return np.split(keys, [len(ours.seeds)])

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """Where each side has the episodes that have a partner, among those that are compared."""
        is_one_known = len({side.row["basis"] == "exact" for side in self.sides}) > 1
        if self._why_seeds_mean_nothing or (is_one_known and why_not_twins(*self.sides)):
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        _, ours, theirs = np.intersect1d(self._keys[0], self._keys[1], assume_unique=True, return_indices=True)
        return ours, theirs

    @property
    def why_unpaired(self) -> Unpaired | None:
        if self._why_seeds_mean_nothing or len(self.pairs[0]):
            return self._why_seeds_mean_nothing
        return Unpaired.LOG if self.sides[0].evidence.log else Unpaired.SEEDS

    @cached_property
    def _units(self) -> list[Ints]:
        ours, theirs = self.samplings
        # Seeds that make no true pairs may still tie the sides together, and a test of units allows for that.
        if self.why_unpaired not in (None, Unpaired.UNREPEATABLE, Unpaired.TASKS):
            return [ours.units(), len(ours.seeds) + theirs.units()]
        if ours.shares_seeds or theirs.shares_seeds:
            return [ours.seeds, theirs.seeds]
        return self._keys

    def _contrast(self, growth: float) -> tuple[Contrast, list[Mask]]:
        """Of the episodes that had been run when the sample was so large."""
        if growth not in self._contrasts:
            had_run = [sampling.growth <= growth for sampling in self.samplings]
            samples = (
                Sample(sampling.tasks[chosen], units[chosen], side.row["basis"] == "exact")
                for side, sampling, units, chosen in zip(self.sides, self.samplings, self._units, had_run, strict=True)
            )
            self._contrasts[growth] = Contrast(*samples), had_run
        return self._contrasts[growth]

    @property
    def growth(self) -> float:
        """How many times as many seeds the side that was topped up most has as at first."""
        return max(float(sampling.growth.max()) for sampling in self.samplings)

    @property
    def is_classical(self) -> bool:
        return self._contrast(np.inf)[0].is_classical

    def rates(self, first: Mask, second: Mask, tail: float | None, spare_share: float = SPARE_SHARE) -> Estimate:
        return self._estimate(Contrast.rates, first, second, tail, spare_share)

    def means(self, first: Floats, second: Floats, tail: float | None) -> Estimate:
        return self._estimate(Contrast.means, first, second, tail, SPARE_SHARE)

    def _estimate(
        self, test: Callable[..., Estimate], first: Any, second: Any, tail: float | None, spare_share: float
    ) -> Estimate:
        def at(growth: float, own_tail: float | None) -> Estimate:
            contrast, (ours, theirs) = self._contrast(growth)
            return test(contrast, first[ours], second[theirs], own_tail)

        return estimate_after_topping_up(at, self.growth, tail, spare_share) if tail else at(np.inf, None)
