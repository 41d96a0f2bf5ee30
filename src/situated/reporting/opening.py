"""What the terminal and the page say first about a run: the verdict, and the findings that matter most."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from situated.analysis.older.corrections import reasons_to_run_again
from situated.analysis.overview import RunOverview
from situated.analysis.stats.mean_tests import FixedTest
from situated.analysis.verdicts import Judgement
from situated.core.paths import format_path
from situated.core.text import format_count
from situated.evidence.format import holds_objects
from situated.evidence.reader import Evidence
from situated.reporting.changes import Changes
from situated.reporting.elements import (
    MOST_LEADING_FINDINGS,
    Code,
    Element,
    Heading,
    Note,
    Paragraph,
    Verdict,
    state_no_verdict,
)
from situated.reporting.findings import describe_findings
from situated.reporting.grouping import group_first_controllers
from situated.reporting.monitoring import describe_monitor
from situated.reporting.phrases import format_duration
from situated.reporting.ranking import describe_reversal
from situated.reporting.requirements import requirements_section
from situated.scoring.outcomes import read_rule

_FEWEST_TO_SHOW = FixedTest(level=0.05).fewest_to_pass(0.95)
"""How many successes in a row show a rate of 95%, with 95% confidence."""
_STATE_OF_A_REQUIREMENT = {
    "fail": "not met",
    "inconclusive": "neither shown to be met nor shown to fail",
    "pass": "met",
}
"""The words for each verdict, worst first. The order matters: a run's verdict is the worst of its requirements'."""


def lay_out_opening(evidence: Evidence, overview: RunOverview, changes: Changes) -> list[Element]:
    """Lay out the opening of a run's report. A few requirements follow the verdict, and many come at the end."""
    requirements = requirements_section(overview, changes)
    has_few_requirements = len(overview.requirements) <= MOST_LEADING_FINDINGS

    elements = [
        warn_if_outdated(evidence, overview.warnings),
        _state_verdict(evidence, overview.requirements),
        _warn_of_uncovered_failures(overview),
    ]
    if has_few_requirements:
        elements.append(requirements)
    elements += _describe_controllers(evidence, overview, changes)
    if overview.reversals:
        elements.append(
            [describe_reversal(reversal, changes) for reversal in overview.reversals[:MOST_LEADING_FINDINGS]]
        )
    elements.append(_warn_of_few_episodes(overview))
    elements.append(Note(describe_success(evidence)))
    if not has_few_requirements:
        elements.append(requirements)
    return elements


def describe_provisional(evidence: Evidence) -> str | None:
    """Give the caveat that every figure of unfinished evidence carries, or None if the evidence is finished."""
    if evidence.unanswered_command:
        return f"PROVISIONAL: this {evidence.unanswered_command} stopped before it had finished"
    if evidence.is_complete:
        return None
    if evidence.recorded_episodes < evidence.planned_episodes:
        return f"PROVISIONAL: only {evidence.recorded_episodes:,} of {evidence.planned_episodes:,} episodes have run"
    return "PROVISIONAL: this run stopped before it had finished"


def warn_if_outdated(evidence: Evidence, warnings: Sequence[str]) -> Element:
    """Warn of an answer that an earlier release got wrong and that the records cannot put right, or give None."""
    reasons = reasons_to_run_again(evidence, warnings)
    if not reasons:
        return None
    verdict = Verdict("OUTDATED: run this again before you rely on what follows.", "inconclusive")
    return [verdict, *map(Paragraph, reasons)]


def describe_success(evidence: Evidence) -> str:
    """Say when an episode succeeds, what the rule's metrics are, and how long a simulated episode may last."""
    rule = read_rule(evidence)
    world = evidence.world
    sentences = [f"An episode succeeds if {rule.describe_in_full()}."]
    for name in rule.bounds:
        sentences.append(f'Here "{name}" is {rule.named_metrics[name].sentence(world.dt)}.')
    if not evidence.log:
        if rule.kind == "survive":
            cause = "when the robot falls" if world.is_robot else "by a test of its own, such as for a fall"
            sentences.append(f"The world is the simulator, which terminates an episode {cause}.")
        sentences.append(f"An episode lasts for at most {format_duration(world.horizon, world.dt)}.")
    return " ".join(sentences)


def can_run_from_folder(evidence: Evidence) -> bool:
    """Say whether the command line can run the evidence's study again: it was a run, and had no Python objects."""
    return evidence.origin == "run" and not holds_objects(evidence.study.stored())


def _state_verdict(evidence: Evidence, requirements: Sequence[Judgement]) -> Element:
    """Lay out the run's one verdict, or why it has none."""
    if caveat := describe_provisional(evidence):
        lack = Paragraph(_describe_what_is_missing(evidence, requirements))
        return [Verdict(f"{caveat}.", "inconclusive"), lack, _explain_how_to_finish(evidence)]
    if not requirements:
        example = f'arm = "{evidence.arms[0]}" and success_at_least = 0.95'
        remedy = f"To set one, add a [[require]] table to the study, such as one with {example}."
        return state_no_verdict("No requirement was set", remedy)

    counts = Counter[str](judgement.verdict for judgement in requirements)
    worst = next(verdict for verdict in _STATE_OF_A_REQUIREMENT if counts[verdict])
    subject = _count_requirements(counts[worst], len(requirements))
    verb = "is" if counts[worst] == 1 else "are"
    return Verdict(f"{worst.upper()}: {subject} {verb} {_STATE_OF_A_REQUIREMENT[worst]}.", worst)


def _count_requirements(count: int, total: int) -> str:
    if total == 1:
        return "the requirement"
    if count < total:
        return f"{count:,} of the {total:,} requirements"
    if total == 2:
        return "both requirements"
    return f"all {total:,} requirements"


def _describe_what_is_missing(evidence: Evidence, requirements: Sequence[Judgement]) -> str:
    """Say what unfinished evidence lacks, and what is left undecided."""
    if evidence.unanswered_command:
        undecided = "It has no answer yet"
    elif requirements:
        undecided = "No requirement is decided yet"
    else:
        undecided = "No requirement was set"
    words = f"{undecided}, and every figure here may change."
    missing = evidence.planned_episodes - evidence.recorded_episodes
    if missing > 1 and not evidence.unanswered_command:
        return f"{format_count(missing, 'episode')} are still missing. {words}"
    return words


def _explain_how_to_finish(evidence: Evidence) -> Element:
    """Give the command that finishes unfinished evidence, or say which call to repeat where no command would."""
    if command := evidence.unanswered_command:
        if typed_command := evidence.typed_command:
            return [Paragraph("To finish it, run this again from the same folder:"), Code(typed_command)]
        return Paragraph(f"To finish it, repeat the call of {command} that began it, without overwrite.")
    if not can_run_from_folder(evidence):
        return Paragraph("To finish it, repeat the call that began it, without overwrite.")
    folder = shlex.quote(format_path(evidence.folder) + "/")
    return [Paragraph("To finish it, give its folder to this command:"), Code(f"situated run {folder}")]


def _warn_of_uncovered_failures(overview: RunOverview) -> Element:
    """Count the arms that failed where no requirement looks, so that a pass is not taken to speak for them."""
    judged = {judgement.arm for judgement in overview.requirements}
    if not judged:
        return None
    uncovered = {arm.arm for arm in overview.arms if arm.failure and arm.arm not in judged}
    if not uncovered:
        return None
    setups = format_count(len(uncovered), "other setup")
    return Paragraph(f"No requirement covers the {setups} in which episodes failed.")


def _describe_controllers(evidence: Evidence, overview: RunOverview, changes: Changes) -> Iterator[Element]:
    """Say how each controller did, and what its monitor did."""
    for controller, arms in group_first_controllers(overview.arms).items():
        title = None
        if len(evidence.controllers) > 1:
            title = Heading(f"The controller {controller}")
        yield [title, *describe_findings(evidence, arms, changes)]
        monitor: list[Element] = [Paragraph(words) for words in describe_monitor(evidence, arms)]
        if monitor:
            yield monitor


def _warn_of_few_episodes(overview: RunOverview) -> Element:
    """Say so if no arm has enough episodes to show reliability. A requirement gives its own bounds instead."""
    if overview.requirements:
        return None
    sizes = [arm.episodes for arm in overview.arms if arm.basis in ("sampled", "repeated")]
    if not 0 < max(sizes, default=0) < _FEWEST_TO_SHOW:
        return None
    return Paragraph(
        f"So few episodes can show a fault, but not reliability. It takes {_FEWEST_TO_SHOW} successes in a row to "
        "show a rate of 95%."
    )
