"""The sentences that say how the arms of one controller did."""

from collections.abc import Iterator, Mapping, Sequence

from situated.analysis.overview import ArmResult
from situated.analysis.stacks import acting_stages
from situated.analysis.sweeps import find_sweep_lines
from situated.core.text import format_count, truncate
from situated.evidence.reader import Evidence
from situated.reporting.changes import Changes
from situated.reporting.elements import (
    LEADING,
    Element,
    Lead,
    Paragraph,
)
from situated.reporting.phrases import join_with_and

_OUTCOMES = {
    "autonomous": "succeeded without help",
    "assisted": "succeeded with an intervention",
    "failure": "failed",
    "aborted": "ended in an abort",
    "error": "ended in an error",
    "unscored": "could not be scored",
}
_SHORTFALLS = ("failure", "aborted", "error", "assisted", "unscored")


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
