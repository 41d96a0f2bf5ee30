"""The controllers' rankings and reversals, for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from situated.core.text import counted
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.changes import Changes
from situated.reporting.elements import ArmName, Element, Heading, Note, Paragraph, Spans, Table
from situated.reporting.numbers import percent


def _order(ranking: Sequence[Mapping[str, Any]]) -> str:
    signs = ["", *(" > " if lower["controller"] in upper["beats"] else " ~ " for upper, lower in pairwise(ranking))]
    return "".join(
        f"{sign}{entry['controller']} {percent(entry['autonomous_rate'])}"
        for sign, entry in zip(signs, ranking, strict=True)
    )


def reversal_lines(reversals: Sequence[Mapping[str, Any]], changes: Changes) -> Iterator[Element]:
    def where(arms: Sequence[str]) -> str:
        first = changes.condition(arms[0])
        return first[0].lower() + first[1:] + (f" and in {counted(len(arms) - 1, 'other setup')}" if arms[1:] else "")

    for reversal in reversals:
        (first, second), wins = reversal["controllers"], [where(reversal[key]) for key in ("first_wins", "second_wins")]
        words = f"{first} beats {second} {wins[0]}, and loses to it {wins[1]}."
        yield Spans([Heading("The ranking reverses: "), Paragraph(words)])


def ranking_section(answer: Mapping[str, Any], changes: Changes, *, every_arm: bool) -> Element:
    if not answer["rankings"]:
        return None
    lines: list[Element] = []
    if every_arm or len(answer["rankings"]) <= MOST_ARMS_LISTED:
        rows: list[list[str | Element]] = [
            [ArmName(ranking["arm"]), _order(ranking["ranking"])] for ranking in answer["rankings"]
        ]
        lines += [
            Table(["arm", "ranking by autonomous success"], rows, left=2),
            Note("> is a lead that the data support, and ~ is not."),
        ]
    lines += reversal_lines(answer["reversals"], changes)
    return [
        *lines,
        *([] if answer["reversals"] else [Paragraph("The data support no reversal between two controllers.")]),
    ]
