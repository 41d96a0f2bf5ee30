"""The terminal report of `margin`."""

from collections.abc import Iterator, Mapping
from itertools import groupby, takewhile
from typing import Any

from rich.console import Group, RenderableType

from situated.core.errors import listing
from situated.reporting.console import VERDICT_STYLES, conditions, percent, sections, table, text

_MARKS = {"pass": "+", "inconclusive": "?", "fail": "x"}
_ROOM_FOR_COLUMNS = 66


def margin_report(answer: Mapping[str, Any], *, every_value: bool = False) -> RenderableType:
    paths = " and ".join(axis["path"] for axis in answer["axes"])
    title = Group(
        text(f"{answer['name']}: the margin in {paths}", "bold"),
        text(
            f"A value passes with {answer['requirement']}, shown exactly or with {100 * answer['confidence']:g}% "
            "confidence.",
            "dim",
        ),
    )
    if len(answer["axes"]) == 2:
        return sections(title, *_map(answer), conditions(answer))
    return sections(title, _values(answer, every_value), text(" ".join(findings(answer))), conditions(answer))


def _said(axis: Mapping[str, Any], *values: float) -> str:
    """One value, or a range, with its unit where that is known."""
    ends = dict.fromkeys(values)
    words = " to ".join(f"{value:.10g}" for value in ends) + (" ms" if axis["path"].endswith(".ms") else "")
    scale = axis["ms_per_unit"]
    return f"{words} ({' to '.join(f'{scale * value:.10g}' for value in ends)} ms)" if scale else words


def _values(answer: Mapping[str, Any], every_value: bool) -> RenderableType:
    """Neighbours with one verdict share a row."""
    axis, rows = answer["axes"][0], []
    for _, group in groupby(
        answer["values"], lambda each: (each["verdict"], each["reason"], every_value and each["value"], every_value)
    ):
        run = list(group)
        rates = [each["rate"] for each in run if each["rate"] is not None] or [None]
        verdict = text(run[0]["verdict"], VERDICT_STYLES[run[0]["verdict"]])
        span = " to ".join(map(percent, dict.fromkeys([min(rates), max(rates)] if len(rates) > 1 else rates)))
        rows.append(
            [_said(axis, run[0]["value"], run[-1]["value"]), verdict, str(len(run)), span, run[0]["reason"] or ""]
        )
    headers = ["values", "verdict", "tried", "rate", "why"][: 5 if any(row[4] for row in rows) else 4]
    return table(headers, [row[: len(headers)] for row in rows], left=5)


def findings(answer: Mapping[str, Any]) -> Iterator[str]:
    axis, last, first, confirmation = (
        answer["axes"][0],
        answer["last_pass"],
        answer["first_fail"],
        answer["confirmation"],
    )
    start, end = axis["scanned"][0], axis["scanned"][-1]
    if not answer["passing"] and not answer["failing"]:
        yield "No value could be judged."
        return
    if last is None:
        yield f"There is no margin, since it does not pass at {_said(axis, start)}."
    else:
        yield f"It passes from {start:.10g} {'up' if end >= start else 'down'} to {_said(axis, last)}."
    if first is None and answer["inconclusive"]:
        yield f"No failure is shown as far as {_said(axis, end)}, but some values could not be judged."
    elif first is None:
        yield f"No failure {'up' if end >= start else 'down'} to {_said(axis, end)}; nothing is known beyond."
    else:
        yield f"The first failure is at {_said(axis, first)}."
    if answer["islands"]:
        yield f"Beyond the margin it passes again at {listing(_said(axis, *island) for island in answer['islands'])}."
    if confirmation:
        yield from _confirmed(answer)
    if not axis["is_stepwise"]:
        yield "A failure between the values that were tried would not show."


def _confirmed(answer: Mapping[str, Any]) -> Iterator[str]:
    axis, confirmation = answer["axes"][0], answer["confirmation"]
    seeds, back = f"{confirmation['seeds']['count']:,} fresh seeds", confirmation["stepped_back_from"]
    if back is not None:
        yield f"The search's last pass, {_said(axis, back)}, did not pass again on {seeds}, so the margin stepped back."
    if (on := confirmation.get("stepped_on_from")) is not None:
        yield f"The search's first failure, {_said(axis, on)}, was not confirmed on {seeds}, and may be chance."
    ends = ["last pass"] * (back is None and bool(confirmation["values"]))
    ends += ["first failure"] * any(each["value"] == answer["first_fail"] for each in confirmation.get("others", ()))
    if ends:
        yield f"The {' and the '.join(ends)} {'were' if ends[1:] else 'was'} confirmed on {seeds}."


def map_caveat(answer: Mapping[str, Any]) -> str:
    if "confirmation" not in answer:
        return "Each cell is judged alone, and is not confirmed on fresh seeds."
    if not answer["confirmation"]:
        return "The confidence holds for all cells together."
    count = answer["confirmation"]["seeds"]["count"]
    return f"Cells that chance could explain were judged again on {count:,} fresh seeds."


def _map(answer: Mapping[str, Any]) -> Iterator[RenderableType]:
    down, across = answer["axes"]
    verdicts = {tuple(each["value"]): each["verdict"] for each in answer["values"]}
    marks = [
        [text(_MARKS[verdicts[row, column]], VERDICT_STYLES[verdicts[row, column]]) for column in across["scanned"]]
        for row in down["scanned"]
    ]
    headers = [f"{value:.10g}" for value in across["scanned"]]
    if sum(len(header) + 2 for header in headers) > _ROOM_FOR_COLUMNS:
        passes = [len(list(takewhile(lambda mark: mark.plain == "+", row))) for row in marks]
        ends = [text(_said(across, across["scanned"][count - 1]) if count else "-") for count in passes]
        headers = [_said(across, across["scanned"][0], across["scanned"][-1]), "last pass"]
        marks = [[text("").join(row), end] for row, end in zip(marks, ends, strict=True)]
    rows = [[text(_said(down, value)), *row] for value, row in zip(down["scanned"], marks, strict=True)]
    left = 3 if headers[-1] == "last pass" else 1
    yield Group(text(f"Down: {down['path']}. Across: {across['path']}."), table(["", *headers], rows, left=left))
    yield text(f"+ passes, x fails, ? is inconclusive. {map_caveat(answer)}", "dim")
