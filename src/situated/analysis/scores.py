"""What an arm's episodes show of a requirement's measure: its value, and a score for each independent observation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from situated.analysis.arms import ArmRow
from situated.analysis.episodes import gather_episodes
from situated.analysis.requirements import Requirement
from situated.analysis.sampling import is_topped_up, mean_by_unit, sampling_of, shares_seeds
from situated.analysis.stats.goals import Scores
from situated.core.arrays import Floats
from situated.evidence.reader import Evidence


class Observed(NamedTuple):
    """A requirement's measure on an arm, before any test."""

    value: float | None
    open_episodes: int = 0
    """The episodes that could have gone either way."""
    obstacle: str | None = None
    """Why no test applies."""


class Scorer:
    """Reads the episodes of one arm for one requirement.

    Args:
        requirement: What is asked.
        evidence: The run.
        arm: The summary's row of the episodes that the requirement is about.
        errors_fail: Whether an episode that ended in error counts against a success rate, or is left open.
    """

    def __init__(self, requirement: Requirement, evidence: Evidence, arm: ArmRow, *, errors_fail: bool = True) -> None:
        self._requirement = requirement
        self._evidence = evidence
        self._arm = arm
        self._errors_fail = errors_fail

    def _read(self, *columns: str) -> list[NDArray[Any]]:
        """Gather columns of the episodes, by task and seed."""
        evidence = self._evidence
        task = self._requirement.task_number(list(evidence.study.tasks), evidence.tasks)
        first = 0 if task is None else task * self._arm.episodes
        arrays = gather_episodes(evidence, [(self._arm.controller, self._arm.arm)], *columns)
        return [array[0, first : first + self._arm.episodes] for array in arrays]

    def _read_metric(self, *columns: str) -> list[NDArray[Any]]:
        """Gather whether each episode kept the metric's bounds, whether it was cut off, whether it fell, and more."""
        name = self._requirement.metric
        values, *others = self._read(f"metrics.{name}", f"is_cut_off.{name}", "fell", *columns)
        return [self._requirement.bounds.admit(values), *others]

    @property
    def _successes(self) -> int:
        return self._arm.count_successes(assisted=self._requirement.assisted)

    @property
    def _possible_successes(self) -> int:
        """The further episodes that may have been successes."""
        if self._errors_fail:
            return self._arm.unscored
        return self._arm.open_episodes

    def observe(self) -> Observed:
        """Measure what is asked for, over all the episodes."""
        arm = self._arm
        match self._requirement.measure:
            case "success":
                return Observed(self._successes / arm.episodes, self._possible_successes)
            case "metric":
                is_within, is_cut_off, fell = self._read_metric()
                share = int((is_within & ~is_cut_off).sum()) / arm.episodes
                return Observed(share, int((is_cut_off & (is_within | ~fell)).sum()))
            case "return":
                return self._observe_return()
            case "alarms":  # An episode might have alarmed in the part that is missing.
                return Observed(arm.with_alarms / arm.episodes, arm.cut_without_alarms)
            case "nuisance":
                if arm.with_unsorted_alarms:
                    return Observed(None, arm.cut_without_nuisance)
                return Observed(arm.with_nuisance / arm.episodes, arm.cut_without_nuisance)

    def _observe_return(self) -> Observed:
        assert self._requirement.return_range is not None
        returns, is_part = self._read("return", "has_part_missing")
        whole = returns[~is_part]
        if not self._arm.returns or not np.isfinite(whole).all():
            return Observed(None, obstacle="the world gave no rewards, or one that is not a finite number")
        mean = None if is_part.any() else float(returns.mean())
        least, most = self._requirement.return_range
        needs_range = self._arm.basis != "exact" or is_part.any() or self._arm.untried
        if needs_range and ((whole < least) | (whole > most)).any():
            obstacle = f"returns ran from {whole.min():g} to {whole.max():g}, which is outside return_range"
            return Observed(mean, obstacle=obstacle)
        return Observed(mean, int(is_part.sum()))

    def score(self) -> Scores:
        """Score each seed, where its tasks may go alike or the run stops early, and otherwise each episode."""
        requirement = self._requirement
        evidence = self._evidence
        arm = self._arm
        is_plain = not (evidence.stops_early or shares_seeds(evidence) or is_topped_up(evidence, arm.arm))
        if is_plain and requirement.measure == "success" and not arm.untried:
            return self._score_from_counts()

        sampling = sampling_of(evidence, arm.controller, arm.arm)
        if requirement.task is not None and evidence.tasks > 1:
            sampling = sampling[sampling.tasks == 0]  # Every task has the same seeds.
        units = sampling.units()
        if evidence.stops_early:  # The betting test reads all the tasks of a seed as one observation.
            units = np.arange(arm.episodes) % evidence.count_seeds(arm.arm)
        low, high = self._score_episodes()
        sizes = np.bincount(units).astype(np.float64)
        return Scores(
            low=mean_by_unit(low, units),
            high=mean_by_unit(high, units),
            sizes=sizes,
            is_first=mean_by_unit(sampling.growth, units) == 1,
            goal=requirement.goal,
            are_counts=requirement.measure != "return" and len(sizes) == arm.episodes,
        )

    def _score_from_counts(self) -> Scores:
        """Score successes without reading the episodes, for where their order does not matter."""
        count = self._arm.episodes
        places = np.arange(count)
        return Scores(
            low=(places < self._successes).astype(np.float64),
            high=(places < self._successes + self._possible_successes).astype(np.float64),
            sizes=np.ones(count),
            is_first=np.ones(count, np.bool_),
            goal=self._requirement.goal,
            are_counts=True,
        )

    def _score_episodes(self) -> tuple[Floats, Floats]:
        """Give the least and the most that each episode may score. An untried one has earned nothing for sure."""
        match self._requirement.measure:
            case "success":
                return self._score_successes()
            case "metric":
                return self._score_metric()
            case "return":
                return self._score_returns()
            case "alarms":
                return self._score_quiet("alarms")
            case "nuisance":
                return self._score_quiet("nuisance_alarms")

    def _score_successes(self) -> tuple[Floats, Floats]:
        success_column = "succeeded" if self._requirement.assisted else "autonomous"
        open_column = "is_unscored" if self._errors_fail else "is_open"
        succeeded, is_open, is_untried = self._read(success_column, open_column, "is_untried")
        return 1.0 * (succeeded & ~is_untried), 1.0 * (succeeded | is_open)

    def _score_metric(self) -> tuple[Floats, Floats]:
        is_within, is_cut_off, fell, is_untried = self._read_metric("is_untried")
        is_open = is_cut_off & (is_within | ~fell)  # What broke its bounds before a fall has broken them.
        return 1.0 * (is_within & ~is_open & ~is_untried), 1.0 * (is_within | is_open)

    def _score_returns(self) -> tuple[Floats, Floats]:
        goal = self._requirement.goal
        returns, is_open, is_untried = self._read("return", "has_part_missing", "is_untried")
        scores = goal.to_scores(returns)
        return np.where(is_open | is_untried, 0, scores), np.where(is_open | goal.is_unbounded, 1, scores)

    def _score_quiet(self, alarm_column: str) -> tuple[Floats, Floats]:
        alarms, is_open, is_untried = self._read(alarm_column, "has_part_missing", "is_untried")
        is_quiet = alarms == 0
        is_unknown = np.isnan(alarms)  # A log may not say which of its alarms were nuisances.
        return 1.0 * (is_quiet & ~is_open & ~is_untried), 1.0 * (is_quiet | is_unknown)
