"""The verdicts on a study's requirements, as a report gives them."""

from collections.abc import Iterator

from situated.analysis.metrics import Spread
from situated.analysis.overview import RunOverview
from situated.analysis.stats import terms
from situated.analysis.verdicts import Judgement
from situated.core.text import format_count
from situated.reporting.changes import Changes
from situated.reporting.elements import Element, Heading, Note, Paragraph, Table, Verdict
from situated.reporting.grouping import UNNAMED_CONTROLLER
from situated.reporting.numbers import format_ends_outwards, format_number, format_percent


def requirements_section(overview: RunOverview, changes: Changes) -> Element:
    """Lay out each requirement with its verdict and the grounds for that. Without requirements, give None."""
    if not overview.requirements:
        return None
    rows: list[list[Element]] = []
    for judgement in overview.requirements:
        title = format_requirement_title(judgement)
        if description := changes(judgement.arm):
            title += f", which has {description}"
        verdict = Verdict(judgement.verdict.upper(), judgement.verdict)
        rows.append([verdict, [Paragraph(title), Note(describe_grounds(judgement))]])
    return [Heading("Requirements"), Table((), rows, left=2)]


def format_requirement_title(judgement: Judgement) -> str:
    """Write a requirement in words, after its controller's name if that has one."""
    if judgement.controller == UNNAMED_CONTROLLER:
        return judgement.requirement
    return f"{judgement.controller}: {judgement.requirement}"


def describe_grounds(judgement: Judgement) -> str:
    """Say what a verdict rests on, and what would decide an inconclusive one."""
    sentences = []
    if judgement.value is not None or judgement.bounds:
        sentences.append(_describe_measurement(judgement))
    if judgement.bounds:
        sentences.append(_describe_bounds(judgement, judgement.bounds))
    elif judgement.verdict != "inconclusive" and not judgement.reason:
        sentences[-1] += ", exactly"
    if judgement.spread:
        sentences += _describe_spread(judgement.spread)
    if judgement.reason:
        sentences.append(judgement.reason[0].upper() + judgement.reason[1:])
    if judgement.seeds_to_top_up:
        sentences.append(
            f"If it goes on like this, raising seeds to about {judgement.seeds_to_top_up:,} in the same folder would "
            f"settle it. A run that is planned afresh would need about {judgement.seeds_needed:,}"
        )
    elif judgement.seeds_needed:
        sentences.append(
            f"A new run on about {judgement.seeds_needed:,} fresh seeds would settle it, if it goes on like this"
        )
    if judgement.extended:
        sentences.append("Seeds were added after the first run, so the bounds allow for having looked more than once")
    return ". ".join(sentences) + "."


def _describe_measurement(judgement: Judgement) -> str:
    if judgement.value is None:
        value = "not known"
    elif judgement.measure == "return":
        value = format_number(judgement.value)
    else:
        value = format_percent(judgement.value)
    episodes = format_count(judgement.episodes, "episode")
    if judgement.metric is not None:
        return f"It held in {value} of {episodes}"
    return f"It was {value} over {episodes}"


def _describe_bounds(judgement: Judgement, bounds: terms.Interval) -> str:
    low, high = format_ends_outwards(bounds, as_percent=judgement.measure != "return")
    words = f"Its one-sided bounds are {low} and {high}, each with {100 * judgement.confidence:g}% confidence"
    if judgement.decided_at:
        words += f", by the first {judgement.decided_at:,}"
    if judgement.return_range:
        least, most = judgement.return_range
        words += f", if no return can lie outside {format_number(least)} to {format_number(most)}"
    return words


def _describe_spread(spread: Spread) -> Iterator[str]:
    if spread.mean is not None:
        low = format_number(spread.min)
        high = format_number(spread.max)
        if low == high:
            yield f"Its value was {low}"
        else:
            yield f"Its values ran from {low} to {high}"
    if spread.missing:
        yield f"{format_count(spread.missing, 'episode')} had no value"
