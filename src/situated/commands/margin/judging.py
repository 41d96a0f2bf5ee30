"""Judging values of one or two of the stack's parameters, each as an arm of one evidence folder."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from situated.analysis.arms import ArmRow
from situated.analysis.metrics import find_broken_limits
from situated.analysis.requirements import Requirement
from situated.analysis.sampling import is_topped_up, shares_seeds
from situated.analysis.stats.shares import Tally
from situated.analysis.verdicts import judge
from situated.commands.margin.findings import Level, Point, TriedValue, Value
from situated.core.component import Table
from situated.core.errors import InputError
from situated.engine.plan.plan import Plan
from situated.engine.plan.values import explain_refusal
from situated.runs.rounds import Rounds
from situated.runs.stopping import make_quotas_until_decided
from situated.scoring.outcomes import read_rule
from situated.scoring.rule import Rule


class Search:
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
        self._plan = plan
        self._paths = paths
        self._refusals: dict[Point, str | None] = {}
        """Why the stack refuses each point that has been asked for, or None if it does not."""

    def judge(self, points: Sequence[Point], *, closes: bool = False, **study_keys: Any) -> list[TriedValue]:
        """Run the points that the folder lacks, and judge them all. One that the stack refuses is inconclusive.

        Args:
            points: The values to judge.
            closes: Whether to make a run's last checks, as the last round must.
            study_keys: Keys of the study to replace, such as `seeds`.

        Raises:
            InputError: If the stack refuses every point.
        """
        runnable = self._drop_refused(points)
        arms = self._run(runnable, study_keys, closes=closes)
        rule = read_rule(self.rounds.evidence)
        values = []
        for point in points:
            if point in arms:
                values.append(self._judge_arm(point, arms[point], rule))
            else:
                values.append(TriedValue(value=_to_value(point), verdict="inconclusive", reason=self._refusals[point]))
        return values

    @property
    def has_binomial_counts(self) -> bool:
        """Whether counts are binomial.

        Early stopping, added seeds and tasks that may be correlated each rule that out.
        """
        evidence = self.rounds.evidence
        return not (self.stops_early or shares_seeds(evidence) or is_topped_up(evidence, evidence.arms[0]))

    def upholds(self, tried: TriedValue, level: float) -> bool:
        """Say whether a value that was run keeps its verdict at a smaller chance of error, which is `level`."""
        row = self._find_row(tried.arm)
        stricter = self._requirement_on(row.arm).at_level(level)
        return judge(stricter, self.rounds.evidence, row, errors_fail=False).verdict == tried.verdict

    def tally(self, tried: TriedValue) -> Tally:
        """Count the episodes that speak for and against a value that was run."""
        return self._find_row(tried.arm).tally(assisted=self.requirement.assisted)

    def _drop_refused(self, points: Sequence[Point]) -> list[Point]:
        for point in points:
            if point not in self._refusals:
                self._refusals[point] = explain_refusal(self._plan, self._to_changes(point))
        runnable = [point for point in points if not self._refusals[point]]
        if not runnable:
            raise InputError(f"no value can be run: {self._refusals[points[-1]]}.")
        return runnable

    def _run(self, points: Sequence[Point], study_keys: Table, *, closes: bool) -> dict[Point, str]:
        """Run a study that has an arm for each point, and give its arms' names by point."""
        study = self._plan.study.variant(None, stop_early=self.stops_early, **study_keys, **self._declare_arms(points))
        quotas = None
        if self.stops_early:
            requirements = [self._requirement_on(arm.name) for arm in study.arms]
            quotas = make_quotas_until_decided(requirements, errors_fail=False)
        self.rounds.run(study, closes=closes, quotas=quotas)
        return {tuple(arm.changes.values()): arm.name for arm in study.arms[1:]}

    def _declare_arms(self, points: Sequence[Point]) -> Table:
        """Give the study's keys that make an arm of each point: a sweep along one path, and named arms on a map."""
        if len(self._paths) == 1:
            (path,) = self._paths
            # Values that an earlier search ran stay in the evidence. They go in first, or 1.0 would rename 1.
            levels = set(self.rounds.list_swept_values(path))
            levels.update(level for (level,) in points)
            return {"sweep": {path: sorted(levels)}}
        arms = {}
        for point in points:
            changes = self._to_changes(point)
            name = ",".join(f"{path}={level!r}" for path, level in changes.items())
            arms[name] = changes
        return {"arms": arms}

    def _judge_arm(self, point: Point, arm: str, rule: Rule) -> TriedValue:
        row = self._find_row(arm)
        judgement = judge(self._requirement_on(row.arm), self.rounds.evidence, row, errors_fail=False)
        reason = judgement.reason
        if judgement.bounds and not row.open_episodes and not row.untried:
            reason = None  # Too few seeds needs no explaining.
        tried = TriedValue(
            value=_to_value(point),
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
        return dict(zip(self._paths, point, strict=True))

    def _requirement_on(self, arm: str) -> Requirement:
        return self.requirement.model_copy(update={"arm": arm})

    def _find_row(self, arm: str | None) -> ArmRow:
        assert arm is not None, "a value that was refused has no episodes"
        return self.rounds.summary.rows[self.rounds.evidence.controllers[0], arm]


def _to_value(point: Point) -> Value:
    return point[0] if len(point) == 1 else list(point)
