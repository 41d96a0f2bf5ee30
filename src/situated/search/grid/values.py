"""The values of a grid, each run on the study's own seeds as an arm of one folder, and judged as a requirement is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from situated.analysis.arms import ArmRow
from situated.analysis.margins.records import Level, Point, TriedValue, Value
from situated.analysis.metrics import find_broken_limits
from situated.analysis.requirements import Requirement
from situated.analysis.sampling import is_topped_up, shares_seeds
from situated.analysis.scans.edges import Aim
from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.scans.reading import OutcomeBook
from situated.analysis.verdicts import judge
from situated.core.component import Table
from situated.core.errors import InputError
from situated.engine.plan.plan import Plan
from situated.engine.plan.values import explain_refusal
from situated.runs.rounds import Rounds
from situated.runs.stopping import make_quotas_until_decided
from situated.scoring.outcomes import read_rule
from situated.scoring.rule import Rule
from situated.search.grid.lines import name_arm

_REFUSED = "refused by the stack"
"""It stands for the way in which an episode failed, if there was no episode. No limit can have this name."""


class Grid:
    """Runs values of some paths into one folder, and judges each by one requirement.

    Args:
        plan: The plan of the study, which has one controller and only the reference.
        paths: The dotted paths that are varied.
        requirement: What each value must meet. The arm that it names does not matter.
        rounds: The folder.
        stops_early: Whether a value is run only until it is decided.
    """

    def __init__(
        self, plan: Plan, paths: Sequence[str], requirement: Requirement, rounds: Rounds, *, stops_early: bool
    ) -> None:
        self.requirement = requirement
        self.rounds = rounds
        self.stops_early = stops_early
        self.plan = plan
        self.paths = paths
        self._refusals: dict[Point, str | None] = {}
        """Why the stack refuses each point that has been asked about, or None if it does not."""
        self._arms: dict[Point, str] = {}
        self._book: OutcomeBook | None = None
        self._is_closed = False

    def run(self, points: Sequence[Point], *, closes: bool) -> None:
        """Run those of some points that the folder lacks. If it `closes`, it then makes a run's last checks.

        Raises:
            InputError: If the stack refuses every point so far.
        """
        new_points = [point for point in points if point not in self._arms and not self.explain_refusal(point)]
        if not new_points and not self._arms:
            raise InputError(f"no value can be run: {self._refusals[points[-1]]}.")
        if not new_points and (self._is_closed or not closes):
            return
        arms = self._declare_arms([*self._arms, *new_points])
        study = self.plan.study.variant(None, stop_early=self.stops_early, **arms)
        quotas = None
        if self.stops_early:
            requirements = [self._requirement_on(arm.name) for arm in study.arms]
            quotas = make_quotas_until_decided(requirements, errors_fail=False)
        self.rounds.run(study, closes=closes, quotas=quotas)
        self._arms = {tuple(arm.changes.values()): arm.name for arm in study.arms[1:]}
        self._book = None
        self._is_closed = closes

    def judge(self, points: Sequence[Point]) -> list[TriedValue]:
        """Judge some points that have been run. One that the stack refuses is inconclusive."""
        rule = read_rule(self.rounds.evidence)
        values = []
        for point in points:
            if point in self._arms:
                values.append(self._judge_arm(point, self._arms[point], rule))
            else:
                values.append(TriedValue(value=to_value(point), verdict="inconclusive", reason=self._refusals[point]))
        return values

    def read(self, point: Point) -> Outcomes:
        """Give the outcomes of a point that has been run."""
        if self.explain_refusal(point):
            return make_refused_outcomes()
        evidence = self.rounds.evidence
        if self._book is None:
            self._book = OutcomeBook(evidence, assisted=self.requirement.assisted)
        arm = self._arms[point]
        return self._book.read(arm, evidence.seeds_of(arm).tolist())

    def measure_chance(self, tried: TriedValue, aim: Aim) -> float:
        """Give the chance of as much support for a verdict as a value has, if its true rate were right at the figure.

        It is 1 where early stopping, added seeds or tasks that may be correlated make the counts other than binomial.
        """
        evidence = self.rounds.evidence
        if self.stops_early or shares_seeds(evidence) or is_topped_up(evidence, evidence.arms[0]):
            return 1
        tally = self._find_row(tried.arm).tally(assisted=self.requirement.assisted)
        return tally.p_value(aim, self.requirement.figure)

    def explain_refusal(self, point: Point) -> str | None:
        """Say why the stack refuses a point, or give None if it does not."""
        if point not in self._refusals:
            self._refusals[point] = explain_refusal(self.plan, self._to_changes(point))
        return self._refusals[point]

    def _declare_arms(self, points: Sequence[Point]) -> Table:
        """Give the study's keys that make an arm of each point: a sweep along one path, and named arms on a map."""
        if len(self.paths) == 1:
            (path,) = self.paths
            # Values that an earlier search ran stay in the evidence. They go in first, or 1.0 would rename 1.
            levels = set(self.rounds.list_swept_values(path))
            levels.update(level for (level,) in points)
            return {"sweep": {path: sorted(levels)}}
        arms = {}
        for point in points:
            changes = self._to_changes(point)
            arms[name_arm(changes)] = changes
        return {"arms": arms}

    def _judge_arm(self, point: Point, arm: str, rule: Rule) -> TriedValue:
        row = self._find_row(arm)
        judgement = judge(self._requirement_on(row.arm), self.rounds.evidence, row, errors_fail=False)
        reason = judgement.reason
        if judgement.bounds and not row.open_episodes and not row.untried:
            reason = None  # Too few seeds needs no explaining.
        tried = TriedValue(
            value=to_value(point),
            rate=judgement.value,
            verdict=judgement.verdict,
            bounds=judgement.bounds,
            reason=reason,
            arm=judgement.arm,
            seeds_needed=judgement.seeds_needed,
            seeds_to_top_up=judgement.seeds_to_top_up,
            decided_at=judgement.decided_at,
        )
        if row.metrics:
            return replace(tried, metrics=row.metrics, beyond_limits=find_broken_limits(row.metrics, rule))
        return tried

    def _to_changes(self, point: Point) -> dict[str, Level]:
        return dict(zip(self.paths, point, strict=True))

    def _requirement_on(self, arm: str) -> Requirement:
        return self.requirement.model_copy(update={"arm": arm})

    def _find_row(self, arm: str | None) -> ArmRow:
        assert arm is not None, "a value that was refused has no episodes"
        return self.rounds.summary.rows[self.rounds.evidence.controllers[0], arm]


def to_value(point: Point) -> Value:
    """Give a point as the JSON has it."""
    return point[0] if len(point) == 1 else list(point)


def make_refused_outcomes() -> Outcomes:
    """Stand in for the episodes of a value that the stack refuses. No test can pass them, or fail them."""
    no = np.zeros((1, 1), np.bool_)
    digests = np.zeros((1, 1), np.uint64)
    return Outcomes(
        seeds=np.zeros(1, np.int64),
        won=no,
        is_open=~no,
        is_untried=no,
        ways=np.array([[_REFUSED]], np.object_),
        traces=digests,
        starts=digests,
        is_random=no,
    )


def is_refused(outcomes: Outcomes) -> bool:
    """Say whether some outcomes are such a stand-in."""
    return bool(outcomes.ways[0, 0] == _REFUSED)
