"""The run in a margin's side folder, which has its fresh seeds."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from situated.analysis.margins.fresh import to_observations
from situated.analysis.sampling import units_per_seed
from situated.analysis.scans.criterion import Criterion, Trial
from situated.runs.growing import GrowingRun, Wanted, run_growing
from situated.runs.rounds import Rounds, choose_fresh_seeds
from situated.search.grid.confirming import Means, Pursuer
from situated.search.grid.effort import choose_effort, choose_level
from situated.search.grid.lines import GridLine
from situated.search.grid.values import Grid, make_refused_outcomes
from situated.search.inquiry import Ask, Inquiry
from situated.search.lines import Span
from situated.search.standard import Standard
from situated.search.trials import Trials

R = TypeVar("R")

_REFERENCE_SEEDS = 2
"""A run begins with its reference, of which nothing else is wanted here."""


def run_on_fresh_seeds(grid: Grid, side: Rounds, experiment: Callable[[Means], R]) -> R:
    """Give an experiment the means to confirm a grid that has been run. The `side` folder is made only if used."""
    first_seed = choose_fresh_seeds(grid.rounds.evidence.seeds, 1).start

    def grow(run: GrowingRun) -> R:
        trials = _FreshTrials(run, first_seed, grid)
        finding = experiment(_gather_means(grid, trials.pursue_all))
        if trials.has_run:
            run.close(featured=[])
        return finding

    return run_growing(grid.plan.study, side, grow, assisted=grid.requirement.assisted, first_seed=first_seed)


def _gather_means(grid: Grid, pursue: Pursuer) -> Means:
    evidence = grid.rounds.evidence
    requirement = grid.requirement
    level = choose_level(requirement.confidence, evidence)
    seeds = len(evidence.seeds)
    per_seed = units_per_seed(evidence)

    def make_standard(*, is_for_edge: bool) -> Standard:
        effort = choose_effort(seeds * per_seed, per_seed, requirement.figure, level, is_for_edge=is_for_edge)
        criterion = Criterion(requirement.figure)
        return Standard(criterion=criterion, level=level, effort=effort, reference_rate=1, tasks=evidence.tasks)

    return Means(
        for_edges=make_standard(is_for_edge=True),
        for_retests=make_standard(is_for_edge=False),
        can_pass=requirement.fewest_seeds(per_seed, stops_early=grid.stops_early) <= seeds,
        read=lambda tried: Trial(to_observations(grid.read(tried.point), evidence)),
        measure_chance=grid.measure_chance,
        pursue=pursue,
    )


class _FreshTrials(Trials):
    """Trials that are asked for in observations, and that pass over any value which the stack refuses.

    Attributes:
        has_run: Whether any episode has been asked for.
    """

    def __init__(self, run: GrowingRun, first_seed: int, grid: Grid) -> None:
        super().__init__(run, first_seed, is_paired=False)
        self.has_run = False
        self._grid = grid
        self._reference = Wanted(run.reference, {}, range(first_seed, first_seed + _REFERENCE_SEEDS))

    def pursue_all(self, inquiries: Sequence[tuple[Span, Inquiry[object]]]) -> None:
        self.pursue(dict(enumerate(inquiries)))

    def run_round(self, asks: Sequence[tuple[Span, Ask]]) -> list[Trial]:
        evidence = self._grid.rounds.evidence
        per_seed = units_per_seed(evidence)
        runnable = {}
        for place, (line, (value, observations)) in enumerate(asks):
            assert isinstance(line, GridLine)
            assert isinstance(observations, int), "a margin never asks for seeds that it has used"
            if not self._grid.explain_refusal(line.to_point(value)):
                runnable[place] = (line, Ask(value, math.ceil(observations / per_seed)))
        if runnable and not self.has_run:
            self._run.run([self._reference])
            self.has_run = True

        trials = [Trial(make_refused_outcomes())] * len(asks)
        for place, trial in zip(runnable, super().run_round(list(runnable.values())), strict=True):
            trials[place] = Trial(to_observations(trial.outcomes, evidence))
        return trials
