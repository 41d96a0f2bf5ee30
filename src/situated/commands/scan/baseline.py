"""A scan's first step: the reference must pass, or no margin would mean anything."""

from collections.abc import Iterator
from dataclasses import replace

from situated.analysis.arms import ArmRow
from situated.analysis.failures import tabulate_failures
from situated.analysis.metrics import find_broken_limits
from situated.analysis.requirements import Requirement
from situated.analysis.summary import Summary
from situated.analysis.verdicts import Judgement, judge
from situated.commands.scan.findings import Baseline, WorstEpisode
from situated.commands.scan.trials import Trials
from situated.evidence.reader import Evidence
from situated.runs.stopping import make_quotas_until_decided
from situated.scoring.outcomes import read_rule

_SUSPECT_RATE = 0.5
"""A robot that succeeds less often than this with no fault added may be wired wrongly."""


def run_baseline(trials: Trials, requirement: Requirement) -> Baseline:
    """Run the reference until its verdict is decided. If it does not pass, say what may be wrong."""
    trials.run(make_quotas_until_decided([requirement], errors_fail=False))
    evidence = trials.rounds.evidence
    summary = trials.rounds.summary
    row = summary.rows[evidence.controllers[0], requirement.arm]
    judgement = judge(requirement, evidence, row, errors_fail=False)
    baseline = Baseline.from_judgement(judgement)
    if baseline.verdict == "pass":
        return baseline
    worst = _find_worst_episode(requirement.arm, evidence, summary)
    return replace(baseline, worst=worst, causes=list(_suggest_causes(judgement, row, evidence)))


def _find_worst_episode(arm: str, evidence: Evidence, summary: Summary) -> WorstEpisode | None:
    """Find an arm's worst failure, or None if it has no failure."""
    failures = tabulate_failures(summary.worst.filter(arm=arm), evidence)
    if failures.is_empty():
        return None
    return WorstEpisode(**failures.select("task", "seed", "outcome", "why").row(0, named=True))


def _suggest_causes(judgement: Judgement, row: ArmRow, evidence: Evidence) -> Iterator[str]:
    """Give a sentence for each likely reason why the reference does not pass."""
    if row.open_episodes:
        yield "Episodes ended in error or could not be scored. The warnings say why."
    if row.assisted:
        yield "Episodes succeeded only with help. To count those, add --assisted."
    if row.diverged > row.blown_up:
        yield "The loop diverged. Check the controller's sign, and the simulator's step."
    if broken_limits := find_broken_limits(row.metrics, read_rule(evidence)):
        yield f"It misses the limit on {', '.join(broken_limits)}. That may ask more than the controller can give."
    if evidence.world.is_robot and judgement.value is not None and judgement.value < _SUSPECT_RATE:
        yield "The wiring may be wrong, or the command too slow for the policy. See what `situated check` says."
    if evidence.reference["stack"] and row.failure:
        yield "[stack] has faults of its own, and those may already be too much."

    if row.untried or (judgement.reason and not judgement.bounds and not row.open_episodes):
        yield f"No verdict is given, because {judgement.reason}."
    elif judgement.verdict == "inconclusive" and judgement.bounds and not row.open_episodes:
        yield "Its rate is too near the requirement for these seeds. Give more seeds, or lower --at-least."
    elif judgement.value and judgement.verdict == "fail":
        yield "It does succeed at times. To scan it as it is, lower --at-least."
    elif row.failure:
        yield "The success rule or the horizon may not be what the controller was made for."
