"""The controllers' rankings and reversals, for the terminal."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from situated.analysis.overview import RunOverview
from situated.analysis.ranking import Placing, Reversal
from situated.core.text import format_count
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.changes import Changes
from situated.reporting.elements import ArmName, Element, Heading, Note, Paragraph, Spans, Table
from situated.reporting.numbers import percent


def _order(ranking: Sequence[Placing]) -> str:
    signs = ["", *(" > " if lower.controller in upper.beats else " ~ " for upper, lower in pairwise(ranking))]
    return "".join(
        f"{sign}{entry.controller} {percent(entry.autonomous_rate)}" for sign, entry in zip(signs, ranking, strict=True)
    )


def reversal_lines(reversals: Sequence[Reversal], changes: Changes) -> Iterator[Element]:
    def where(arms: Sequence[str]) -> str:
        first = changes.open_sentence(arms[0])
        return (
            first[0].lower() + first[1:] + (f" and in {format_count(len(arms) - 1, 'other setup')}" if arms[1:] else "")
        )

    for reversal in reversals:
        first, second = reversal.controllers
        words = f"{first} beats {second} {where(reversal.first_wins)}, and loses to it {where(reversal.second_wins)}."
        yield Spans([Heading("The ranking reverses: "), Paragraph(words)])


def ranking_section(overview: RunOverview, changes: Changes, *, every_arm: bool) -> Element:
    if not overview.rankings:
        return None
    lines: list[Element] = []
    if every_arm or len(overview.rankings) <= MOST_ARMS_LISTED:
        rows: list[list[str | Element]] = [
            [ArmName(ranking.arm), _order(ranking.ranking)] for ranking in overview.rankings
        ]
        lines += [
            Table(["arm", "ranking by autonomous success"], rows, left=2),
            Note("> is a lead that the data support, and ~ is not."),
        ]
    lines += reversal_lines(overview.reversals, changes)
    return [
        *lines,
        *([] if overview.reversals else [Paragraph("The data support no reversal between two controllers.")]),
    ]
