"""The sentences that say how one controller did: on the reference, on the arms that matter most, and on the rest.

An arm falls short if any of its episodes is not an autonomous success. Otherwise it is sound.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from situated.analysis.overview import ArmResult
from situated.analysis.stacks import acting_stages
from situated.analysis.sweeps import Line, find_sweep_lines
from situated.core.text import format_count, truncate
from situated.evidence.reader import Evidence
from situated.reporting.changes import Changes
from situated.reporting.elements import MOST_LEADING_FINDINGS, Element, Lead, Paragraph
from situated.reporting.phrases import join_with_and
from situated.scoring.outcomes import OUTCOMES

_OUTCOME_VERBS = {
    "autonomous": "succeeded without help",
    "assisted": "succeeded with an intervention",
    "failure": "failed",
    "aborted": "ended in an abort",
    "error": "ended in an error",
    "unscored": "could not be scored",
}
_SHORTFALLS = ("failure", "aborted", "error", "assisted", "unscored")
"""The outcomes that fall short of an autonomous success, in the order in which a sentence gives them."""
_LONGEST_LIST_OF_CHANGES = 200
"""Arms whose changes take more characters than this are only counted."""


class _Harm(NamedTuple):
    """The shares of an arm's episodes that fell short, in the order by which arms are sorted."""

    lost: float
    """The share that failed, was aborted or ended in an error."""
    assisted: float
    unscored: float


def _measure_harm(arm: ArmResult) -> _Harm:
    return _Harm(
        lost=(arm.failure + arm.aborted + arm.error) / arm.episodes,
        assisted=arm.assisted / arm.episodes,
        unscored=arm.unscored / arm.episodes,
    )


def describe_findings(evidence: Evidence, arms: Sequence[ArmResult], changes: Changes) -> Iterator[Element]:
    """Say how one controller did on its arms. The worst of them leads, or the reference if no other falls short."""
    reference, *others = arms
    picked = sum(arm.basis == "picked" for arm in others)
    others = [arm for arm in others if arm.basis != "picked"]
    tried = [arm for arm in others if arm.episodes]
    short = {arm.arm: arm for arm in tried if arm.autonomous < arm.episodes}
    leading = _pick_leading_arms(evidence, short)

    on_reference = _describe_arm(_introduce_reference(evidence, arms, changes), reference, OUTCOMES)
    if leading:
        on_worst, *on_next = [_describe_arm(changes.open_sentence(arm.arm), arm, _SHORTFALLS) for arm in leading]
        yield Paragraph(on_reference)
        yield Lead(on_worst)
        yield from map(Paragraph, on_next)
    else:
        yield Lead(on_reference)

    leading_names = {arm.arm for arm in leading}
    other_short = [arm for arm in short.values() if arm.arm not in leading_names]
    sound = [arm for arm in tried if arm.arm not in short]
    yield from map(Paragraph, _summarise_short_arms(other_short, changes))
    yield from map(Paragraph, _summarise_sound_arms(sound, changes))
    if waiting := len(others) - len(tried):
        verb = "has" if waiting == 1 else "have"
        yield Paragraph(f"{format_count(waiting, 'other setup')} {verb} not been tried yet.")
    if picked:
        setups = format_count(picked, "other setup")
        yield Paragraph(f"In {setups}, a search chose the seeds, so the rates there need be no fair sample.")


def _pick_leading_arms(evidence: Evidence, short: Mapping[str, ArmResult]) -> list[ArmResult]:
    """Pick the worst few of the arms that fall short, which `short` has by name.

    A numeric sweep is represented by the arm at which it begins to fall short. Its worst arm comes after all others.
    """
    first_choices = []
    later_choices = []
    swept: set[str] = set()
    for line in find_sweep_lines(evidence):
        if not line.is_numeric or short.keys().isdisjoint(line.arms):
            continue
        along = _sort_from_sound_end(line, short, reference=evidence.arms[0])
        onset = along[0]
        worst = max(along, key=_measure_harm)
        first_choices.append(onset)
        if worst is not onset:
            later_choices.append(worst)
        swept.update(line.arms)
    first_choices += [arm for name, arm in short.items() if name not in swept]
    first_choices.sort(key=_measure_harm, reverse=True)
    return [*first_choices, *later_choices][:MOST_LEADING_FINDINGS]


def _sort_from_sound_end(line: Line, short: Mapping[str, ArmResult], reference: str) -> list[ArmResult]:
    """Sort a sweep's arms that fall short by how near they are to the reference.

    If the reference is not on the sweep, distance is from the nearest sound arm, or failing that from the first arm.
    """
    if reference in line.arms:
        origins = [line.arms.index(reference)]
    else:
        origins = [place for place, name in enumerate(line.arms) if name not in short]
    if not origins:
        origins = [0]

    def distance(arm: ArmResult) -> int:
        place = line.arms.index(arm.arm)
        return min(abs(place - origin) for origin in origins)

    return sorted((short[name] for name in line.arms if name in short), key=distance)


def _introduce_reference(evidence: Evidence, arms: Sequence[ArmResult], changes: Changes) -> str:
    """Give the start of the sentence about the reference, with any faults that it has itself."""
    reference = arms[0].arm
    if evidence.log:
        if len(arms) == 1:
            return "In the log"
        return changes.open_sentence(reference)

    stages = {stage.path: stage.table for stage in acting_stages(evidence.reference)}
    faults = changes.describe_edits(stages, stages)
    if not faults:
        return "With no fault added"
    name = truncate(reference)
    if name == "reference":
        return f"In the reference setup (with {faults})"
    return f'In the reference setup "{name}" (with {faults})'


def _describe_arm(opening: str, arm: ArmResult, outcomes: Sequence[str]) -> str:
    """Finish a sentence with an arm's counts of some outcomes, and say how it did without its monitor."""
    words = f"{opening}, {_describe_outcomes(arm, outcomes)}."
    if arm.has_twins:
        # Where an intervention was needless or harmful, the episode's twin succeeded without the monitor.
        unmonitored = arm.autonomous + arm.count_twins("needless") + arm.count_twins("harmed")
        words += f" Without the monitor, {unmonitored:,} succeeded."
    return words


def _describe_outcomes(arm: ArmResult, outcomes: Sequence[str]) -> str:
    """Count some of an arm's outcomes, as in "5 of 100 episodes failed and 2 ended in an error"."""
    if not arm.episodes:
        return "no episode has run yet"
    first, *others = [outcome for outcome in outcomes if arm.count(outcome)]
    clauses = [f"{_format_share(arm.count(first), arm)} {_OUTCOME_VERBS[first]}"]
    for outcome in others:
        clauses.append(f"{arm.count(outcome):,} {_OUTCOME_VERBS[outcome]}")
    return join_with_and(clauses)


def _format_share(count: int, arm: ArmResult) -> str:
    """Write a count of an arm's episodes, as in "5 of 100 episodes" or "all 100 episodes"."""
    if arm.episodes == 1:
        return "the one episode"
    episodes = format_count(arm.episodes, "episode")
    if arm.basis == "partial":
        episodes = f"the {episodes} that have run so far"
    if count < arm.episodes:
        return f"{count:,} of {episodes}"
    return f"all {episodes}"


def _summarise_short_arms(arms: Sequence[ArmResult], changes: Changes) -> Iterator[str]:
    """Give a sentence for each way in which some arms fall short, worst first."""
    arms_by_shortfall: dict[tuple[str, str], list[ArmResult]] = {}
    for arm in sorted(arms, key=_measure_harm, reverse=True):
        arms_by_shortfall.setdefault(_describe_shortfall(arm), []).append(arm)
    for (clause, quantifier), members in arms_by_shortfall.items():
        yield f"{clause} {_list_arms(members, quantifier, changes)}."


def _describe_shortfall(arm: ArmResult) -> tuple[str, str]:
    """Give a clause for the worst way in which an arm falls short, and the quantifier that a list after it takes."""
    harm = _measure_harm(arm)
    if harm.lost == 1:
        return "No episode succeeded", "any"
    if harm.lost:
        return "Some episodes did not succeed", "each"
    if harm.assisted:
        return "Some episodes had an intervention", "each"
    return "Some episodes could not be scored", "each"


def _summarise_sound_arms(arms: Sequence[ArmResult], changes: Changes) -> Iterator[str]:
    """Say on which arms every episode succeeded unaided, setting apart those whose fault came too late to be met."""
    if untried := [arm for arm in arms if arm.untried]:
        yield f"Episodes ended before the fault began {_list_arms(untried, 'each', changes)}, and say nothing about it."
    if tried := [arm for arm in arms if not arm.untried]:
        clause = "Nothing went wrong"
        if any(arm.basis == "partial" for arm in tried):
            clause += " so far"
        yield f"{clause} {_list_arms(tried, 'any', changes)}."


def _list_arms(arms: Sequence[ArmResult], quantifier: str, changes: Changes) -> str:
    """End a sentence with what some arms change, or with their number if that would be too long.

    Args:
        arms: At least one arm.
        quantifier: "each" or "any", as in "with each of these".
        changes: The words for the arms.
    """
    descriptions = [changes(arm.arm) or f'"{truncate(arm.arm)}"' for arm in arms[:MOST_LEADING_FINDINGS]]
    if len(arms) > MOST_LEADING_FINDINGS or sum(map(len, descriptions)) > _LONGEST_LIST_OF_CHANGES:
        return f"in {format_count(len(arms), 'other setup')}"
    if len(arms) == 1:
        return f"with {descriptions[0]}"
    return f"with {quantifier} of these, tested separately: {'; '.join(descriptions)}"
