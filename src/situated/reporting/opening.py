"""What the terminal and the page say first about a run: the verdict, and the findings that matter most."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from situated.analysis.older.corrections import reasons_to_run_again
from situated.analysis.overview import ArmResult, RunOverview
from situated.analysis.stacks import acting_stages
from situated.analysis.stats.mean_tests import FixedTest
from situated.analysis.sweeps import find_sweep_lines
from situated.analysis.verdicts import Judgement
from situated.core.paths import format_path
from situated.core.text import format_count, truncate
from situated.evidence.format import holds_objects
from situated.evidence.reader import Evidence
from situated.reporting.changes import Changes
from situated.reporting.charts.run import by_controller
from situated.reporting.elements import (
    LEADING,
    Code,
    Element,
    Heading,
    Lead,
    Note,
    Paragraph,
    Verdict,
    unjudged,
)
from situated.reporting.monitoring import monitor_sentences
from situated.reporting.phrases import format_duration, join_with_and
from situated.reporting.ranking import reversal_lines
from situated.reporting.requirements import requirements_section
from situated.scoring.outcomes import read_rule

_FEWEST_TO_SHOW = FixedTest(level=0.05).fewest_to_pass(0.95)
_OUTCOMES = {
    "autonomous": "succeeded without help",
    "assisted": "succeeded with an intervention",
    "failure": "failed",
    "aborted": "ended in an abort",
    "error": "ended in an error",
    "unscored": "could not be scored",
}
_SHORTFALLS = ("failure", "aborted", "error", "assisted", "unscored")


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


def _outcome_clause(arm: ArmResult, outcomes: Sequence[str]) -> str:
    """As in "5 of 100 episodes failed and 2 ended in an error"."""
    if not (episodes := arm.episodes):
        return "no episode has run yet"
    (first, *others), whole = [name for name in outcomes if arm.count(name)], format_count(episodes, "episode")
    whole = f"the {whole} that have run so far" if arm.basis == "partial" else whole
    subject = f"{arm.count(first):,} of {whole}" if arm.count(first) < episodes else f"all {whole}"
    subject = "the one episode" if episodes == 1 else subject
    return join_with_and(
        [f"{subject} {_OUTCOMES[first]}", *(f"{arm.count(name):,} {_OUTCOMES[name]}" for name in others)]
    )


def _harm(arm: ArmResult) -> tuple[float, float, float]:
    lost = (arm.failure + arm.aborted + arm.error, arm.assisted, arm.unscored)
    return lost[0] / arm.episodes, lost[1] / arm.episodes, lost[2] / arm.episodes


def _telling(evidence: Evidence, short: Mapping[str, ArmResult]) -> list[ArmResult]:
    """The worst of the arms that fall short. Of a sweep, that is first where it begins to, and only then its worst."""
    first, later, swept = [], [], set[str]()
    for line in find_sweep_lines(evidence):
        if line.is_numeric and (own := [short[name] for name in line.arms if name in short]):
            start = line.arms.index(evidence.arms[0]) if evidence.arms[0] in line.arms else None
            sound = [place for place, name in enumerate(line.arms) if name not in short] if start is None else [start]
            own.sort(key=lambda arm: min(abs(line.arms.index(arm.arm) - place) for place in sound or [0]))
            first.append(own[0])
            later += [worst] if (worst := max(own, key=_harm)) is not own[0] else []
            swept.update(line.arms)
    first += [arm for name, arm in short.items() if name not in swept]
    return [*sorted(first, key=_harm, reverse=True), *later][:LEADING]


def _sentence(start: str, arm: ArmResult, outcomes: Sequence[str]) -> str:
    words = f"{start}, {_outcome_clause(arm, outcomes)}."
    if arm.has_twins:
        unmonitored = arm.autonomous + arm.count_twins("needless") + arm.count_twins("harmed")
        words += f" Without the monitor, {unmonitored:,} succeeded."
    return words


def _others(untold: Sequence[ArmResult], sound: Sequence[ArmResult], waiting: int, changes: Changes) -> Iterator[str]:
    def named(arms: Sequence[ArmResult], which: str) -> str:
        each = [changes(arm.arm) or f'"{truncate(arm.arm)}"' for arm in arms[: LEADING + 1]]
        if each[LEADING:] or sum(map(len, each)) > 200:
            return f"in {format_count(len(arms), 'other setup')}"
        return f"with {which} of these, tested separately: {'; '.join(each)}" if each[1:] else f"with {each[0]}"

    alike: dict[str, list[ArmResult]] = {}
    for arm in sorted(untold, key=_harm, reverse=True):
        lost, helped, _ = _harm(arm)
        some = "did not succeed" if lost else "had an intervention" if helped else "could not be scored"
        alike.setdefault("No episode succeeded" if lost == 1 else f"Some episodes {some}", []).append(arm)
    for words, own in alike.items():
        yield f"{words} {named(own, 'any' if words.startswith('No') else 'each')}."
    if untried := [arm for arm in sound if arm.untried]:
        yield f"Episodes ended before the fault began {named(untried, 'each')}, and say nothing about it."
    if sound := [arm for arm in sound if not arm.untried]:
        so_far = " so far" if any(arm.basis == "partial" for arm in sound) else ""
        yield f"Nothing went wrong{so_far} {named(sound, 'any')}."
    if waiting:
        yield f"{format_count(waiting, 'other setup')} {'has' if waiting == 1 else 'have'} not been tried yet."


def _findings(evidence: Evidence, arms: Sequence[ArmResult], changes: Changes) -> Iterator[Element]:
    reference, run = arms[0], [arm for arm in arms[1:] if arm.episodes]
    start = changes.open_sentence(reference.arm) if arms[1:] else "In the log"
    if not evidence.log:
        parts = {part: stage for part, _, stage in acting_stages(evidence.reference)}
        faults, name = changes.describe_edits(parts, parts), truncate(reference.arm)
        start = "In the reference setup" + ("" if name == "reference" else f' "{name}"')
        start = f"{start} (with {faults})" if faults else "With no fault added"
    short = {arm.arm: arm for arm in run if arm.autonomous < arm.episodes}
    told = _telling(evidence, short)
    findings = [_sentence(changes.open_sentence(arm.arm), arm, _SHORTFALLS) for arm in told]
    findings.insert(0, _sentence(start, reference, tuple(_OUTCOMES)))
    yield from ((Lead if place == bool(told) else Paragraph)(words) for place, words in enumerate(findings))
    told_names = {arm.arm for arm in told}
    untold = [arm for name, arm in short.items() if name not in told_names]
    sound = [arm for arm in run if arm.arm not in short]
    yield from map(Paragraph, _others(untold, sound, len(arms) - 1 - len(run), changes))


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
