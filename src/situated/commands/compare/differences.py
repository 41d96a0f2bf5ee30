"""The differences between sides as sentences, cells and a chart, which the reports on one pair and on many share."""

from collections.abc import Sequence
from typing import NamedTuple

from situated.analysis.pair_findings import MeanDifference, PairComparison, RateDifference, SideCounts
from situated.commands.compare.verdicts import SENTENCE_OF_VERDICT, rank_verdict, tally_verdicts
from situated.core.records import OMITTED
from situated.reporting.changes import Changes
from situated.reporting.charts import drawing
from situated.reporting.charts.bars import make_bar_figure, make_bars
from situated.reporting.charts.drawing import BLUE, GREY, RED, Chart
from situated.reporting.charts.run import MOST_BARS
from situated.reporting.elements import MOST_LEADING_FINDINGS, Element, Lead, Paragraph
from situated.reporting.numbers import format_ends_outwards, format_number, format_points, format_points_interval

_UNNOTICED = 5e-4
"""A difference that is stratified by task gets no sentence of its own if it is this close to the pooled difference."""
_COLOUR_OF_VERDICT = {"worse": RED, "better": BLUE}


class Labels(NamedTuple):
    """What a report calls the two sides of a pair."""

    first: str
    second: str


def label_sides(pair: PairComparison) -> Labels:
    """Call each side by the folder, controller and arm that set it apart, or by its arm if none does."""
    return _label_by(pair, ("folder", "controller", "arm"))


def label_sources(pair: PairComparison) -> Labels:
    """Call each side by the folder and controller that set it apart, or by its controller if neither does."""
    return _label_by(pair, ("folder", "controller"))


def _label_by(pair: PairComparison, fields: Sequence[str]) -> Labels:
    first, second = pair.sides
    differing = [name for name in fields if getattr(first, name) != getattr(second, name)]
    if not differing:
        differing = [fields[-1]]
    return Labels(
        first=", ".join(getattr(first, name) for name in differing),
        second=", ".join(getattr(second, name) for name in differing),
    )


def has_assisted_successes(pair: PairComparison) -> bool:
    """Say whether either side succeeded with help, so that the rate without help is worth showing."""
    return any(side.assisted for side in pair.sides)


def _sort_worst_first(pairs: Sequence[PairComparison]) -> list[PairComparison]:
    return sorted(pairs, key=lambda pair: (rank_verdict(pair.success.verdict), pair.success.difference))


def summarise_pairs(pairs: Sequence[PairComparison], first_changes: Changes, second_changes: Changes) -> Element:
    """Tally the pairs' verdicts, and describe the worst few. The changes have the words for each side's arms."""
    tally = tally_verdicts([pair.success.verdict for pair in pairs], "comparison")
    style = Paragraph if len(pairs) > 1 else Lead
    leading = _sort_worst_first(pairs)[:MOST_LEADING_FINDINGS]
    return [tally, *(style(_describe_pair(pair, first_changes, second_changes)) for pair in leading)]


def _describe_pair(pair: PairComparison, first_changes: Changes, second_changes: Changes) -> str:
    success = pair.success
    words = _describe_counts(pair, first_changes, second_changes)
    if success.reason is not None:
        return f"{words} They cannot be compared, because {success.reason}."
    first, second = pair.sides
    pooled_difference = _pool_rate(second) - _pool_rate(first)
    if success.decided_at is OMITTED and abs(pooled_difference - success.difference) > _UNNOTICED:
        words += f" Within tasks, which weigh alike, the difference is {format_points(success.difference)} points."
    words += f" {SENTENCE_OF_VERDICT[success.verdict]}."
    if pair.autonomous.verdict != success.verdict:
        words += f" Success without help is {pair.autonomous.verdict}."
    return words


def _describe_counts(pair: PairComparison, first_changes: Changes, second_changes: Changes) -> str:
    """Say how many episodes succeeded on the second side, against how many on the first."""
    first, second = pair.sides
    before = _format_successes(first)
    after = _format_successes(second)
    first_setup = first_changes.open_sentence(first.arm)
    second_setup = second_changes.open_sentence(second.arm)
    first_clause = first_setup[0].lower() + first_setup[1:]
    sources = label_sources(pair)
    if sources.first == sources.second:
        return f"{second_setup}, {after} episodes succeeded, against {before} {first_clause}."
    words = f"{second_setup}, {sources.second} succeeded in {after} episodes, against {before} for {sources.first}"
    if first_setup != second_setup:
        words += f" {first_clause}"
    return f"{words}."


def _format_successes(side: SideCounts) -> str:
    return f"{side.autonomous + side.assisted:,} of {side.episodes:,}"


def _pool_rate(side: SideCounts) -> float:
    """Give the share of all of a side's episodes that succeeded, whatever their tasks."""
    return (side.autonomous + side.assisted) / side.episodes


def format_difference(measure: RateDifference | MeanDifference) -> list[str]:
    """Give a table's cells for a difference: its verdict, size, interval and p-value. A rate's are in points."""
    return [measure.verdict, _format_size(measure), _format_interval(measure), _format_p_value(measure)]


def _format_size(measure: RateDifference | MeanDifference) -> str:
    if measure.reason is not None:
        return "-"
    if isinstance(measure, RateDifference):
        return format_points(measure.difference)
    return format_number(measure.difference)


def _format_interval(measure: RateDifference | MeanDifference) -> str:
    if not measure.interval:
        return "-"
    if isinstance(measure, RateDifference):
        return format_points_interval(measure.interval)
    return " to ".join(format_ends_outwards(measure.interval, as_percent=False))


def _format_p_value(measure: RateDifference | MeanDifference) -> str:
    p_value = measure.p_value if measure.adjusted_p_value is None else measure.adjusted_p_value
    if p_value is None:
        return "-"
    if p_value == 0:  # It has underflowed.
        return "<1e-300"
    return f"{p_value:.3g}"


def chart_differences(pairs: Sequence[PairComparison], confidence: float, changes: Changes) -> Chart:
    """Draw a bar for the change in success on each pair, the worst first. `changes` describes the second sides."""
    pairs = _sort_worst_first(pairs)[:MOST_BARS]
    rates = [pair.success for pair in pairs]
    sizes = [100 * rate.difference for rate in rates]
    whiskers = drawing.make_whiskers(sizes, [_interval_in_points(rate) for rate in rates])
    colours = [_COLOUR_OF_VERDICT.get(rate.verdict, GREY) for rate in rates]
    figure = make_bar_figure(
        [pair.sides[1].arm for pair in pairs],
        [make_bars("difference", sizes, {"color": colours}, error_x=whiskers)],
        drawing.make_axis("percentage points of success gained", zeroline=True, zerolinecolor=GREY),
        [f"{format_points(rate.difference)}, {rate.verdict}" for rate in rates],
        changes,
    )
    note = ""
    if any(whiskers["array"]):
        note = f"A whisker is a {100 * confidence:g}% interval."
    return Chart("The change in success", figure, note)


def _interval_in_points(rate: RateDifference) -> list[float] | None:
    if rate.interval is None:
        return None
    return [100 * end for end in rate.interval]
