"""A scan's first step: the reference with no fault added, whose verdict says what a margin is to mean."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from situated.analysis.arms import ArmRow
from situated.analysis.failures import tabulate_failures
from situated.analysis.metrics import find_broken_limits
from situated.analysis.requirements import Requirement
from situated.analysis.scans.criterion import Criterion
from situated.analysis.scans.edges import to_stretches
from situated.analysis.scans.outcomes import Outcomes, count_ways
from situated.analysis.scans.rate_tests import SequentialTest
from situated.analysis.stats import betting
from situated.analysis.summary import Summary, summarise
from situated.analysis.verdicts import judge
from situated.commands.scan.findings import Baseline, WorstEpisode
from situated.commands.scan.request import ScanRequest
from situated.commands.scan.seeds import choose_effort, choose_level
from situated.evidence.reader import Evidence
from situated.runs.growing import GrowingRun, Wanted
from situated.runs.rounds import Rounds
from situated.scoring.outcomes import read_rule
from situated.search.reference import run_reference
from situated.search.standard import Standard
from situated.study.declaration import Declaration

_SUSPECT_RATE = 0.5
"""A robot that succeeds less often than this with no fault added may be wired wrongly."""


class Reference(NamedTuple):
    """The reference once it has been run, and what the rest of the scan is held to."""

    outcomes: Outcomes
    baseline: Baseline
    requirement: Requirement
    standard: Standard
    """Its criterion is the requirement's rate, which a weak reference replaces by a loss."""


def run_baseline(
    study: Declaration, request: ScanRequest, run: GrowingRun, rounds: Rounds, first_seed: int, least_seeds: int = 0
) -> Reference:
    """Run the reference for long enough to judge it, as the first round of a scan or a gate.

    Args:
        study: The study, whose own seeds may raise the effort.
        request: What the user asks for.
        run: The run that keeps the episodes.
        rounds: Its folder, whose earlier answers may lower the chance of error that is allowed.
        first_seed: The first of the reference's seeds, which are consecutive.
        least_seeds: The fewest seeds that it is to have.
    """

    def run_seeds(count: int) -> Outcomes:
        seeds = range(first_seed, first_seed + max(count, least_seeds))
        (outcomes,) = run.run([Wanted(run.reference, {}, seeds)])
        return outcomes

    requirement = Requirement(arm=run.reference, **request.requirement())
    effort = choose_effort(run.plan, requirement, study.seeds)
    level = choose_level(requirement, rounds.open_stored(), effort.cap)
    test = SequentialTest(figure=request.at_least, level=level, must_agree=True)
    outcomes = run_reference(run_seeds, test, effort)
    standard = Standard(
        criterion=Criterion(request.at_least),
        level=level,
        effort=effort,
        reference_rate=outcomes.look.rate,
        tasks=run.plan.spec.tasks,
    )
    return Reference(outcomes, _judge_baseline(outcomes, test, requirement, run.evidence), requirement, standard)


def _judge_baseline(outcomes: Outcomes, test: SequentialTest, requirement: Requirement, evidence: Evidence) -> Baseline:
    """Judge the reference, which is all that the `evidence` has run. If it does not pass, say what may be wrong."""
    look = outcomes.look
    summary = summarise(evidence)
    row = summary.rows[evidence.controllers[0], requirement.arm]
    baseline = Baseline(
        verdict=test.decide(look),
        value=look.rate,
        bounds=None,
        episodes=outcomes.won.size,
        decided_at=outcomes.won.size,
        reason=None,
        failed_by=count_ways(outcomes),
        on=to_stretches(outcomes.seeds),
    )
    if not look.is_exact:
        stop = betting.decide(look.low, look.high, test.figure, test.level)
        bounds = betting.bounds(look.low, look.high, test.level)
        baseline = replace(baseline, bounds=bounds, decided_at=stop.outcomes_read * evidence.tasks)

    # A run's own judgement knows why episodes can bear on no requirement, as when they are repeats.
    judgement = judge(requirement, evidence, row, errors_fail=False)
    if row.open_episodes or row.untried:
        baseline = replace(baseline, reason=judgement.reason)
    elif judgement.reason and not judgement.bounds:
        baseline = replace(baseline, verdict="inconclusive", bounds=None, reason=judgement.reason)
    if baseline.verdict == "inconclusive":
        baseline = replace(baseline, decided_at=None)
    if baseline.verdict == "pass":
        return baseline
    worst = _find_worst_episode(requirement.arm, evidence, summary)
    return replace(baseline, worst=worst, causes=list(_suggest_causes(baseline, row, evidence)))


def explain_stopping(baseline: Baseline) -> str | None:
    """Say why a scan can learn nothing from this reference, or give None if it can go on."""
    if baseline.can_be_scanned:
        return None
    if baseline.is_withheld:
        return "The reference is not shown to pass with no fault added, so nothing was scanned."
    how = "fails" if baseline.verdict == "fail" else "seldom succeeds"
    return f"The reference {how} with no fault added, so nothing was scanned."


def _find_worst_episode(arm: str, evidence: Evidence, summary: Summary) -> WorstEpisode | None:
    """Find an arm's worst failure, or None if it has no failure."""
    failures = tabulate_failures(summary.worst.filter(arm=arm), evidence)
    if failures.is_empty():
        return None
    return WorstEpisode(**failures.select("task", "seed", "outcome", "why").row(0, named=True))


def _suggest_causes(baseline: Baseline, row: ArmRow, evidence: Evidence) -> Iterator[str]:
    """Give a sentence for each likely reason why the reference does not pass."""
    if row.open_episodes:
        yield "Episodes ended in error or could not be scored. The warnings say why."
    if row.assisted:
        yield "Episodes succeeded only with help. To count those, add --assisted."
    if row.diverged > row.blown_up:
        yield "The loop diverged. Check the controller's sign, and the simulator's step."
    if broken_limits := find_broken_limits(row.metrics, read_rule(evidence)):
        yield f"It misses the limit on {', '.join(broken_limits)}. That may ask more than the controller can give."
    if evidence.world.is_robot and baseline.value is not None and baseline.value < _SUSPECT_RATE:
        yield "The wiring may be wrong, or the command too slow for the policy. See what `situated check` says."
    if evidence.reference["stack"] and row.failure:
        yield "[stack] has faults of its own, and those may already be too much."

    if baseline.reason and not row.open_episodes:
        yield f"No verdict is given, because {baseline.reason}."
    elif row.failure:
        yield "The success rule or the horizon may not be what the controller was made for."
