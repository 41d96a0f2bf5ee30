"""The controllers' rankings and reversals, for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from situated.core.errors import listing
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.elements import Element, Heading, Note, Paragraph, Spans, Table
from situated.reporting.numbers import percent


def _order(ranking: Sequence[Mapping[str, Any]]) -> str:
    signs = ["", *(" > " if lower["controller"] in upper["beats"] else " ~ " for upper, lower in pairwise(ranking))]
    return "".join(
        f"{sign}{entry['controller']} {percent(entry['autonomous_rate'])}"
        for sign, entry in zip(signs, ranking, strict=True)
    )


def reversal_lines(reversals: Sequence[Mapping[str, Any]]) -> Iterator[Element]:
    for reversal in reversals:
        (first, second), wins = (
            reversal["controllers"],
            [listing(reversal[key], 4) for key in ("first_wins", "second_wins")],
        )
        words = f"{first} beats {second} on {wins[0]}, and loses to it on {wins[1]}."
        yield Spans([Heading("Reversal: "), Paragraph(words)])


def ranking_section(answer: Mapping[str, Any], *, every_arm: bool) -> Element:
    if not answer["rankings"]:
        return None
    lines: list[Element] = []
    if every_arm or len(answer["rankings"]) <= MOST_ARMS_LISTED:
        rows = [[ranking["arm"], _order(ranking["ranking"])] for ranking in answer["rankings"]]
        lines += [
            Table(["arm", "ranking by autonomous success"], rows, left=2),
            Note("> is a lead that the data support, and ~ is not."),
        ]
    lines += reversal_lines(answer["reversals"])
    return [
        *lines,
        *([] if answer["reversals"] else [Paragraph("The data support no reversal between two controllers.")]),
    ]
