"""The values that a margin's search tried, as tables."""

from collections.abc import Iterator, Mapping
from itertools import groupby, takewhile
from typing import Any

from situated.commands.margin.sentences import map_caveat, said
from situated.reporting.charts.drawing import BLUE, GREY, RED
from situated.reporting.elements import Element, Note, Paragraph, Spans, Table, Verdict
from situated.reporting.numbers import percent

VERDICTS = {"pass": (BLUE, "circle", "+"), "inconclusive": (GREY, "diamond-open", "?"), "fail": (RED, "x", "x")}
_ROOM_FOR_COLUMNS = 66


def ticks(axis: Mapping[str, Any]) -> list[str]:
    return [
        f"{value:.10g}" + (f" ({scale * value:.10g} ms)" if (scale := axis["ms_per_unit"]) else "")
        for value in axis["scanned"]
    ]


def values_table(answer: Mapping[str, Any], every_value: bool) -> Element:
    """Neighbours with one verdict share a row."""
    axis, rows = answer["axes"][0], list[list[str | Element]]()
    for _, group in groupby(
        answer["values"], lambda each: (each["verdict"], each["reason"], every_value and each["value"], every_value)
    ):
        run = list(group)
        rates = [tried["rate"] for tried in run if tried["rate"] is not None] or [None]
        verdict = Verdict(run[0]["verdict"], run[0]["verdict"])
        span = " to ".join(map(percent, dict.fromkeys([min(rates), max(rates)] if len(rates) > 1 else rates)))
        rows.append(
            [said(axis, run[0]["value"], run[-1]["value"]), verdict, str(len(run)), span, run[0]["reason"] or ""]
        )
    headers = ["values", "verdict", "values tried", "success", "why"][: 5 if any(row[4] for row in rows) else 4]
    return Table(headers, [row[: len(headers)] for row in rows], left=5)


def map_table(answer: Mapping[str, Any]) -> Iterator[Element]:
    down, across = answer["axes"]
    verdicts = {tuple(tried["value"]): tried["verdict"] for tried in answer["values"]}
    marks: list[list[Any]] = [
        [Verdict(VERDICTS[verdicts[row, column]][2], verdicts[row, column]) for column in across["scanned"]]
        for row in down["scanned"]
    ]
    headers = ticks(across)
    if sum(len(header) + 2 for header in headers) > _ROOM_FOR_COLUMNS:
        passes = [len(list(takewhile(lambda mark: mark.verdict == "pass", row))) for row in marks]
        ends = [Paragraph(said(across, across["scanned"][count - 1]) if count else "-") for count in passes]
        headers = [said(across, across["scanned"][0], across["scanned"][-1]), "last pass"]
        marks = [[Spans(row), end] for row, end in zip(marks, ends, strict=True)]
    rows = [[Paragraph(tick), *row] for tick, row in zip(ticks(down), marks, strict=True)]
    left = 3 if headers[-1] == "last pass" else 1
    yield [
        Paragraph(f"The rows are {down['path']}, and the columns are {across['path']}."),
        Table(["", *headers], rows, left=left),
    ]
    yield Note(f"+ passes, x fails, ? is inconclusive. {map_caveat(answer)}")
