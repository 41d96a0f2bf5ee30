"""Judging values of one or two of the stack's numbers, each as an arm of one evidence folder."""

from collections.abc import Sequence
from typing import Any

from situated.analysis.metrics import find_broken_limits
from situated.analysis.requirements import Requirement
from situated.analysis.sampling import is_topped_up, shares_seeds
from situated.analysis.stats.shares import Tally
from situated.analysis.verdicts import judge
from situated.core.errors import InputError
from situated.core.records import OMITTED, as_json
from situated.engine.plan.plan import Plan
from situated.engine.plan.values import explain_refusal
from situated.runs.rounds import Rounds
from situated.runs.stopping import until_decided
from situated.scoring.outcomes import read_rule

Judgement = dict[str, Any]


def unbroken(judgements: Sequence[Judgement]) -> int:
    """How many pass, from the first on."""
    return next(
        (place for place, judgement in enumerate(judgements) if judgement["verdict"] != "pass"), len(judgements)
    )


class Search:
    def __init__(
        self, plan: Plan, paths: Sequence[str], asked: dict[str, Any], rounds: Rounds, *, stops_early: bool
    ) -> None:
        self.stops_early = stops_early
        self._plan, self._paths, self._asked, self.rounds = plan, paths, asked, rounds
        self.requirement = Requirement(arm=plan.study.arms[0].name, **asked)
        self._refused: dict[tuple[float, ...], str | None] = {}

    def judge(self, points: Sequence[tuple[float, ...]], *, closes: bool = False, **keys: Any) -> list[Judgement]:
        for point in points:
            if point not in self._refused:
                self._refused[point] = explain_refusal(self._plan, dict(zip(self._paths, point, strict=True)))
        sound = [point for point in points if not self._refused[point]]
        if not sound:
            raise InputError(f"no value can be run: {self._refused[points[-1]]}.")
        if len(self._paths) == 1:  # values that an earlier search ran stay in the evidence
            values = {
                *self.rounds.swept(self._paths[0]),
                *(value for (value,) in sound),
            }  # first, or 1.0 would rename 1
            keys["sweep"] = {self._paths[0]: sorted(values)}
        else:
            changes = (dict(zip(self._paths, point, strict=True)) for point in sound)
            keys["arms"] = {
                ",".join(f"{path}={value!r}" for path, value in change.items()): change for change in changes
            }
        study = self._plan.study.variant(None, stop_early=self.stops_early, **keys)
        each = [Requirement(arm=arm.name, **self._asked) for arm in study.arms]
        quotas = until_decided(each, errors_fail=False) if self.stops_early else None
        evidence, summary = self.rounds.run(study, closes=closes, quotas=quotas), self.rounds.summary
        controller, rule = evidence.controllers[0], read_rule(evidence)
        arms = {tuple(arm.changes.values()): arm.name for arm in study.arms[1:]}

        def judgement(point: tuple[float, ...]) -> Judgement:
            if point not in arms:
                return {
                    "verdict": "inconclusive",
                    "reason": self._refused[point],
                    "rate": None,
                    "bounds": None,
                    "arm": None,
                }
            row = summary.rows[controller, arms[point]]
            found = judge(Requirement(arm=row.arm, **self._asked), evidence, row, errors_fail=False)
            # Too few seeds needs no explaining.
            is_explained = not found.bounds or row.open_episodes or row.untried
            verdict: Judgement = {
                "rate": found.value,
                "verdict": found.verdict,
                "bounds": found.bounds,
                "reason": found.reason if is_explained else None,
                "arm": found.arm,
                "seeds_needed": found.seeds_needed,
                "seeds_to_top_up": found.seeds_to_top_up,
            }
            if found.decided_at is not OMITTED:
                verdict["decided_at"] = found.decided_at
            if row.metrics:
                verdict |= {"metrics": as_json(row.metrics), "beyond_limits": find_broken_limits(row.metrics, rule)}
            return verdict

        return [{"value": point[0] if len(point) == 1 else list(point)} | judgement(point) for point in points]

    @property
    def has_binomial_counts(self) -> bool:
        """Counts are not binomial at a stop, after seeds were added, or where a seed's tasks may go alike."""
        evidence = self.rounds.evidence
        return not (self.stops_early or shares_seeds(evidence) or is_topped_up(evidence, evidence.arms[0]))

    def upholds(self, judgement: Judgement, level: float) -> bool:
        """Whether a value keeps its verdict at a smaller chance of error."""
        evidence = self.rounds.evidence
        row = self.rounds.summary.rows[evidence.controllers[0], judgement["arm"]]
        strict = Requirement(arm=row.arm, **self._asked).at_level(level)
        return bool(judge(strict, evidence, row, errors_fail=False).verdict == judgement["verdict"])

    def tally(self, judgement: Judgement) -> Tally:
        row = self.rounds.summary.rows[self.rounds.evidence.controllers[0], judgement["arm"]]
        return row.tally(assisted=self.requirement.assisted)
