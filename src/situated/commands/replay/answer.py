"""The terminal report of `replay`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType

from situated.reporting.console import WIDTH, conditions, number, sections, table, text, vector
from situated.reporting.overview import Signals, episode_facts, episode_title

_FIRST_STEPS, _LAST_STEPS = 15, 25
_SIGNAL_OF = {"state": "state", "observed": "reading", "command": "command", "applied": "command"}
_SOURCES = {
    "stored": "The steps were stored in the evidence.",
    "rerun": "The steps were not stored. The episode was run again, and came out as recorded.",
}


def episode_report(answer: Mapping[str, Any], signals: Signals, *, every_step: bool = False) -> RenderableType:
    episode, steps = answer["episode"], answer["steps"]
    cut = not every_step and len(steps) > _FIRST_STEPS + _LAST_STEPS
    shown = [*steps[:_FIRST_STEPS], *steps[-_LAST_STEPS:]] if cut else steps
    columns = {"step": [str(step["step"]) for step in shown]}
    if episode["alarms"]:
        columns["alarm"] = ["helped" if step["intervened"] else "yes" if step["alarm"] else "" for step in shown]
    known = {name: kind for name, kind in _SIGNAL_OF.items() if any(step[name] for step in shown)}
    if "state" not in known and any(step["error"] is not None for step in shown):  # a log may give only this
        columns["error after"] = [number(step["error"]) for step in shown]
    for most, digits in ((6, 4), (6, 3), (4, 3), (4, 2), (3, 2), (2, 2), (1, 2)):
        columns |= {name: _cells(shown, name, signals[kind].symbols, most, digits) for name, kind in known.items()}
        if sum(2 + max(map(len, [name, *cells])) for name, cells in columns.items()) <= WIDTH + 2:
            break
    headers, rows = list(columns), [list(row) for row in zip(*columns.values(), strict=True)]
    if cut:
        rows.insert(_FIRST_STEPS, ["..."])
    notes = [_SOURCES[answer["source"]], *(["--all shows every step, and --json every signal."] if cut else [])]
    if len(names := signals["state"].names) > 1:
        notes.insert(0, f"The state is {', '.join(names)}.")
    if len(names := signals["reading"].names) > 1 and names != signals["state"].names:
        notes.insert(0, f"The reading is {', '.join(names)}.")
    return sections(
        Group(text(episode_title(episode), "bold"), episode_facts(episode, signals)),
        table(headers, rows, left=0) if rows else None,
        text(" ".join(notes), "dim"),
        conditions(answer),
    )


def _cells(
    steps: Sequence[Mapping[str, Any]], name: str, symbols: Mapping[str, int], most: int, digits: int
) -> list[str]:
    """One signal on each step, with its channels lined up and each given the decimals that its largest value allows."""
    columns = []
    for values in list(zip(*(step[name] for step in steps), strict=True))[:most]:
        largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
        if symbols or not 1e-3 < largest < 1e5 or all(value.is_integer() for value in values):
            words = [vector([value], symbols, digits=max(digits, 3)) for value in values]
        else:
            words = [f"{value:z.{max(0, digits - 1 - max(-1, math.floor(math.log10(largest))))}f}" for value in values]
        columns.append([word.rjust(max(map(len, words))) for word in words])
    more = " ..." if steps and len(steps[0][name]) > most else ""
    cells = [" ".join(row) + more for row in zip(*columns, strict=True)]
    return [cell if name != "applied" or step["stepped"] else "-" for cell, step in zip(cells, steps, strict=True)]
