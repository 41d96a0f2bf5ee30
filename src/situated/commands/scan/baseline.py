"""A scan's first step: the reference must pass, or no margin would mean anything."""

from collections.abc import Iterator
from typing import Any

from situated.analysis.arms import ArmRow
from situated.analysis.failures import tabulate_failures
from situated.analysis.metrics import find_broken_limits
from situated.analysis.requirements import Requirement
from situated.analysis.verdicts import Judgement, judge
from situated.commands.scan.looks import BASELINE_KEYS
from situated.commands.scan.trials import Trials
from situated.evidence.reader import Evidence
from situated.runs.stopping import until_decided
from situated.scoring.outcomes import read_rule


def _causes(found: Judgement, row: ArmRow, evidence: Evidence) -> Iterator[str]:
    if row.open_episodes:
        yield "Episodes ended in error or could not be scored. The warnings say why."
    if row.assisted:
        yield "Episodes succeeded only with help. To count those, add --assisted."
    if row.diverged > row.blown_up:
        yield "The loop diverged. Check the controller's sign, and the simulator's step."
    if broken := find_broken_limits(row.metrics, read_rule(evidence)):
        yield f"It misses the limit on {', '.join(broken)}. That may ask more than the controller can give."
    if evidence.world.is_robot and found.value is not None and found.value < 0.5:
        yield "The wiring may be wrong, or the command too slow for the policy. See what `situated check` says."
    if evidence.reference["stack"] and row.failure:
        yield "[stack] has faults of its own, and those may already be too much."
    if row.untried or (found.reason and not found.bounds and not row.open_episodes):
        yield f"No verdict is given, because {found.reason}."
    elif found.verdict == "inconclusive" and found.bounds and not row.open_episodes:
        yield "Its rate is too near the requirement for these seeds. Give more seeds, or lower --at-least."
    elif found.value and found.verdict == "fail":
        yield "It does succeed at times. To scan it as it is, lower --at-least."
    elif row.failure:
        yield "The success rule or the horizon may not be what the controller was made for."


def baseline_of(trials: Trials, requirement: Requirement) -> dict[str, Any]:
    trials.run(until_decided([requirement], errors_fail=False))
    evidence, summary = trials.rounds.evidence, trials.rounds.summary
    row = summary.rows[evidence.controllers[0], requirement.arm]
    found = judge(requirement, evidence, row, errors_fail=False)
    judgement_keys = found.to_json()
    baseline = {key: judgement_keys[key] for key in BASELINE_KEYS}
    if found.verdict == "pass":
        return baseline
    worst = tabulate_failures(summary.worst.filter(arm=requirement.arm), evidence).select(
        "task", "seed", "outcome", "why"
    )
    return baseline | {"worst": next(iter(worst.to_dicts()), None), "causes": list(_causes(found, row, evidence))}
