"""Pass, fail or inconclusive: requirements judged on one-sided confidence bounds."""

import math
from dataclasses import dataclass, replace

from situated.analysis.arms import ArmRow
from situated.analysis.metrics import Spread
from situated.analysis.older import allowances
from situated.analysis.older.runs import why_unreliable
from situated.analysis.repeats import ONE_TRACE
from situated.analysis.requirements import Measure, Requirement, why_tasks_are_pooled
from situated.analysis.sampling import PICKED, is_topped_up, units_per_seed
from situated.analysis.scores import Observed, Scorer
from situated.analysis.stats.goals import Scores
from situated.analysis.stats.mean_tests import Decision, MeanTest
from situated.analysis.stats.terms import Interval, Verdict
from situated.analysis.summary import Summary
from situated.analysis.untried import TOO_LATE, why_idle
from situated.core.component import parse
from situated.core.records import OMITTED, Omitted, Record, optional
from situated.core.rounding import round_to_digits
from situated.core.text import format_count
from situated.evidence.reader import Evidence

_EXACT_DIGITS = 12
"""The significant digits of an exact mean that count, since scaling to scores and back leaves rounding in the rest."""
_BROKEN = "ended in an abort, an error or a blow-up, or could not be scored"
_WHY_OPEN: dict[Measure, str] = {
    "success": "ended in error or could not be scored",
    "metric": "did not run to the end, or could not be scored",
    "return": f"{_BROKEN}. The verdict lets each of their returns lie anywhere in return_range",
    "alarms": f"{_BROKEN}, and might have alarmed",
    "nuisance": f"{_BROKEN}, or had an alarm of unknown cause, and might have had a nuisance",
}


@dataclass(frozen=True, kw_only=True)
class Judgement(Record):
    """The verdict on one requirement for one controller, and its grounds."""

    requirement: str
    """What was asked, in words."""
    controller: str
    arm: str
    measure: Measure
    figure: float
    """The mean return, or the share of episodes, that was asked for."""
    confidence: float
    episodes: int
    verdict: Verdict = "inconclusive"
    value: float | None = None
    """What was measured, in the units of the figure."""
    bounds: Interval | None = None
    """Two one-sided bounds, each with that confidence. None where no test was needed or none applies."""
    seeds_needed: int | None = None
    """About how many seeds a new run would take to decide an inconclusive verdict."""
    seeds_to_top_up: int | None = None
    """About how many seeds in all would decide it, if they are added to this run."""
    reason: str | None = None
    """What keeps it from being decided, or limits what the episodes show."""
    extended: bool
    """Whether seeds were added after the first run, which the bounds allow for."""
    metric: str | None = optional()
    task: int | str | None = optional()
    decided_at: int | Omitted | None = OMITTED
    """For a run that stops early, after how many episodes the verdict was reached, or None if none was."""
    spread: Spread | None = optional()
    """How the metric is spread over the episodes, if the requirement is about one."""
    return_range: Interval | None = optional()


def judge_requirements(evidence: Evidence, summary: Summary) -> list[Judgement]:
    """Judge each of the study's requirements, for each controller that it is about."""
    judgements = []
    for table in evidence.study.require:
        requirement = parse(Requirement, table, "require")
        for arm in find_rows(requirement, evidence, summary):
            judgements.append(judge(requirement, evidence, arm))
    return judgements


def find_rows(requirement: Requirement, evidence: Evidence, summary: Summary) -> list[ArmRow]:
    """Find the summary's row for each controller that a requirement is about."""
    task = requirement.task_number(list(evidence.study.tasks), evidence.tasks)
    rows = summary.rows if task is None else summary.task_rows[task]
    return [rows[name, requirement.arm] for name in evidence.controllers if requirement.controller in (None, name)]


def judge(requirement: Requirement, evidence: Evidence, arm: ArmRow, *, errors_fail: bool = True) -> Judgement:
    """Judge one requirement. An episode that was not scored can keep it from passing, and cannot fail it.

    Args:
        requirement: What is asked.
        evidence: The run.
        arm: The summary's row of the episodes that the requirement is about.
        errors_fail: Whether an episode that ended in error counts against a success rate, or is as one not scored.
    """
    judgement = _restate(requirement, evidence, arm)
    if not evidence.is_complete:
        return replace(judgement, reason="the run is partial")
    if not arm.episodes:
        return replace(judgement, reason="it has no episodes")
    if requirement.task is not None and (reason := _why_no_task_stands_alone(evidence)):
        return replace(judgement, reason=reason)
    scorer = Scorer(requirement, evidence, arm, errors_fail=errors_fail)
    observed = scorer.observe()
    if obstacle := _why_untestable(requirement, evidence, arm, observed):
        return replace(judgement, value=observed.value, reason=obstacle)

    scores = scorer.score()
    test = requirement.choose_test(stops_early=evidence.stops_early)
    decision = _decide_exactly(scores, observed, arm) if arm.basis == "exact" else test.decide(scores)

    caveats = _list_caveats(requirement, arm, observed)
    idle_fault = why_idle(evidence, arm.controller, arm.arm)
    if idle_fault and decision.verdict != "fail":  # A fault that acted on nothing has not been withstood.
        decision = Decision("inconclusive")
        caveats.append(idle_fault)

    judgement = replace(judgement, value=observed.value, verdict=decision.verdict, bounds=decision.bounds)
    if evidence.stops_early:
        judgement = replace(judgement, decided_at=decision.decided_at)
    if requirement.metric is not None:
        judgement = replace(judgement, spread=arm.metrics[requirement.metric])
    if requirement.return_range is not None:
        judgement = replace(judgement, return_range=list(requirement.return_range))
    if caveats:
        return replace(judgement, reason=". ".join(caveats))
    if decision.verdict == "inconclusive":
        return _add_what_would_decide(judgement, evidence, test, scores)
    return judgement


def _restate(requirement: Requirement, evidence: Evidence, arm: ArmRow) -> Judgement:
    """Give an inconclusive judgement that says only what was asked, and of which episodes."""
    decided_at = None if evidence.stops_early else OMITTED
    return Judgement(
        requirement=requirement.sentence(),
        controller=arm.controller,
        arm=arm.arm,
        measure=requirement.measure,
        figure=requirement.figure,
        confidence=requirement.confidence,
        episodes=arm.episodes,
        extended=arm.basis != "exact" and is_topped_up(evidence, arm.arm),
        metric=requirement.metric,
        task=requirement.task,
        decided_at=decided_at,
    )


def _why_no_task_stands_alone(evidence: Evidence) -> str | None:
    return allowances.why_tasks_are_unknown(evidence) or why_tasks_are_pooled(evidence.manifest)


def _why_untestable(requirement: Requirement, evidence: Evidence, arm: ArmRow, observed: Observed) -> str | None:
    """Say why no outcome of these episodes could bear on the requirement, if that is so."""
    if arm.basis == "repeated":
        if arm.why_repeated is None:
            return ONE_TRACE
        return arm.why_repeated
    if arm.basis == "picked":
        return PICKED
    if observed.obstacle:
        return observed.obstacle
    if reason := why_unreliable(evidence):
        return reason
    if requirement.measure == "success" and _is_foregone(evidence) and allowances.discounts_foregone_rules(evidence):
        return (
            f'this world never terminates an episode, so the rule "{evidence.study.success["kind"]}" gives every '
            "controller the same outcome. Choose a rule on the state or the return, or add success.limits"
        )
    return None


def _is_foregone(evidence: Evidence) -> bool:
    """Say whether success depends only on a termination that the world never gives."""
    success = evidence.study.success
    needs_termination = success["kind"] in ("survive", "terminate") and not success.get("limits")
    return needs_termination and bool(evidence.world.never_ends or evidence.world.never_terminates)


def _decide_exactly(scores: Scores, observed: Observed, arm: ArmRow) -> Decision:
    """Judge an arm on which nothing is random. It needs no test, though open or untried episodes leave a range."""
    goal = scores.goal
    if observed.value is not None and not observed.open_episodes and not arm.untried:
        verdict = goal.judge_bounds(observed.value, observed.value)
    else:
        ends = goal.to_units([float(scores.low.mean()), float(scores.high.mean())])
        low, high = (round_to_digits(end, _EXACT_DIGITS) for end in ends)
        verdict = goal.judge_bounds(low, high)
    if verdict == "inconclusive":
        return Decision(verdict)
    return Decision(verdict, decided_at=arm.episodes)


def _list_caveats(requirement: Requirement, arm: ArmRow, observed: Observed) -> list[str]:
    """Say which episodes could have gone either way."""
    caveats = []
    if observed.open_episodes:
        caveats.append(f"{format_count(observed.open_episodes, 'episode')} {_WHY_OPEN[requirement.measure]}")
    if arm.untried:
        caveats.append(f"{format_count(arm.untried, 'episode')} {TOO_LATE}")
    return caveats


def _add_what_would_decide(judgement: Judgement, evidence: Evidence, test: MeanTest, scores: Scores) -> Judgement:
    """Add to an inconclusive judgement how many seeds would decide it, or why none would."""
    mean = scores.least_mean
    goal = scores.goal.score
    is_return = judgement.measure == "return"
    if goal == 1 and not is_return:
        return replace(judgement, reason="no sample can show perfection")
    if math.isclose(mean, goal):
        quantity = "mean" if is_return else "rate"
        return replace(judgement, reason=f"the {quantity} lies right at the figure")
    if mean < goal and scores.is_open:
        return replace(judgement, reason="with no highest return, it cannot fail")

    needed = test.observations_needed(scores)
    if needed is None:
        return judgement
    per_seed = units_per_seed(evidence) if judgement.task is None else 1
    judgement = replace(judgement, seeds_needed=math.ceil(needed.afresh / per_seed))
    if math.isfinite(needed.by_topping_up) and not evidence.log:
        return replace(judgement, seeds_to_top_up=math.ceil(needed.by_topping_up / per_seed))
    return judgement
