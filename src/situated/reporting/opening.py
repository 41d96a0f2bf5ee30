"""What the terminal and the page say first about a run: the verdict, and the findings that matter most."""

import shlex
from collections.abc import Sequence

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
    LEADING,
    Code,
    Element,
    Heading,
    Note,
    Paragraph,
    Verdict,
    unjudged,
)
from situated.reporting.findings import _findings
from situated.reporting.grouping import by_controller
from situated.reporting.monitoring import monitor_sentences
from situated.reporting.phrases import format_duration
from situated.reporting.ranking import reversal_lines
from situated.reporting.requirements import requirements_section
from situated.scoring.outcomes import read_rule

_FEWEST_TO_SHOW = FixedTest(level=0.05).fewest_to_pass(0.95)


def provisional(evidence: Evidence) -> str | None:
    """The caveat that every figure of unfinished evidence carries."""
    if evidence.is_complete and not evidence.unanswered_command:
        return None
    if evidence.recorded_episodes < evidence.planned_episodes and not evidence.unanswered_command:
        return f"PROVISIONAL: only {evidence.recorded_episodes:,} of {evidence.planned_episodes:,} episodes have run"
    return f"PROVISIONAL: this {evidence.unanswered_command or 'run'} stopped before it had finished"


def finishing(evidence: Evidence) -> Element:
    if evidence.unanswered_command:
        if typed := evidence.typed_command:
            return [Paragraph("To finish it, run this again from the same folder:"), Code(typed)]
        return Paragraph(
            f"To finish it, repeat the call of {evidence.unanswered_command} that began it, without overwrite."
        )
    if evidence.origin != "run" or holds_objects(evidence.study.stored()):
        return Paragraph("To finish it, repeat the call that began it, without overwrite.")
    return [
        Paragraph("To finish it, give its folder to this command:"),
        Code(f"situated run {shlex.quote(format_path(evidence.folder) + '/')}"),
    ]


def outdated(evidence: Evidence, warnings: Sequence[str]) -> Element:
    """What comes before an answer that an earlier release got wrong, and that cannot be put right from the records."""
    corrected = reasons_to_run_again(evidence, warnings)
    if not corrected:
        return None
    verdict = Verdict("OUTDATED: run this again before you rely on what follows.", "inconclusive")
    return [verdict, *map(Paragraph, corrected)]


def _verdict(evidence: Evidence, requirements: Sequence[Judgement]) -> Element:
    if caveat := provisional(evidence):
        missing = evidence.planned_episodes - evidence.recorded_episodes
        lack = (
            f"{format_count(missing, 'episode')} are still missing. "
            if missing > 1 and not evidence.unanswered_command
            else ""
        )
        undecided = "No requirement is decided yet" if requirements else "No requirement was set"
        undecided = "It has no answer yet" if evidence.unanswered_command else undecided
        words = f"{lack}{undecided}, and every figure here may change."
        return [Verdict(f"{caveat}.", "inconclusive"), Paragraph(words), finishing(evidence)]
    if not requirements:
        example = f'arm = "{evidence.arms[0]}" and success_at_least = 0.95'
        remedy = f"To set one, add a [[require]] table to the study, such as one with {example}."
        return unjudged("No requirement was set", remedy)
    verdicts = [found.verdict for found in requirements]
    verdict = next(each for each in ("fail", "inconclusive", "pass") if each in verdicts)
    count, every = verdicts.count(verdict), len(verdicts)
    which = "the requirement" if every == 1 else f"{count:,} of the {every:,} requirements"
    which = f"{'both' if every == 2 else f'all {every:,}'} requirements" if 1 < count == every else which
    state = {"pass": "met", "fail": "not met", "inconclusive": "neither shown to be met nor shown to fail"}[verdict]
    return Verdict(f"{verdict.upper()}: {which} {'is' if count == 1 else 'are'} {state}.", verdict)


def _fewness(overview: RunOverview) -> Element:
    """A requirement gives its own bounds."""
    sampled = [arm.episodes for arm in overview.arms if arm.basis in ("sampled", "repeated")]
    if overview.requirements or not 0 < max(sampled, default=0) < _FEWEST_TO_SHOW:
        return None
    return Paragraph(
        f"So few episodes can show a fault, but not reliability. It takes {_FEWEST_TO_SHOW} successes in a row to "
        "show a rate of 95%."
    )


def opening(evidence: Evidence, overview: RunOverview, changes: Changes) -> list[Element]:
    groups = by_controller(overview.arms)
    asked, is_brief = requirements_section(overview, changes), len(overview.requirements) <= LEADING
    found: list[Element] = [_verdict(evidence, overview.requirements), asked if is_brief else None]
    judged = {own.arm for own in overview.requirements}
    if judged and (free := {arm.arm for arm in overview.arms if arm.failure and arm.arm not in judged}):
        found.insert(
            1,
            Paragraph(f"No requirement covers the {format_count(len(free), 'other setup')} in which episodes failed."),
        )
    for controller, arms in groups.items():
        title = Heading(f"The controller {controller}") if len(evidence.controllers) > 1 else None
        found.append([title, *_findings(evidence, arms, changes)])
        found.append(list(map(Paragraph, monitor_sentences(evidence, arms))) or None)
    return [
        outdated(evidence, overview.warnings),
        *found,
        list(reversal_lines(overview.reversals[:LEADING], changes)) or None,
        _fewness(overview),
        Note(success_sentence(evidence)),
        None if is_brief else asked,
    ]


def success_sentence(evidence: Evidence) -> str:
    rule, world = read_rule(evidence), evidence.world
    words = f"An episode succeeds if {rule.describe_in_full()}."
    words += "".join(f' Here "{name}" is {rule.named_metrics[name].sentence(world.dt)}.' for name in rule.bounds)
    if evidence.log:
        return words
    if rule.kind == "survive":
        why = "when the robot falls" if world.is_robot else "by a test of its own, such as for a fall"
        words += f" The world is the simulator, which terminates an episode {why}."
    return f"{words} An episode lasts for at most {format_duration(world.horizon, world.dt)}."
