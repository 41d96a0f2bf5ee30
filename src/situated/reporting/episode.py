"""The terminal report of `replay`."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType

from situated.reporting.console import WIDTH, conditions, sections, table, text, vector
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
    headers = ["step", *_SIGNAL_OF, *(["alarm"] if episode["alarms"] else [])]
    for most, digits in ((6, 4), (4, 3), (4, 2), (3, 2), (2, 2), (1, 2)):
        rows = [_row(step, signals, most, digits)[: len(headers)] for step in shown]
        if sum(2 + max(map(len, column)) for column in zip(headers, *rows, strict=True)) <= WIDTH + 2:
            break
    if cut:
        rows.insert(_FIRST_STEPS, ["..."])
    notes = [_SOURCES[answer["source"]], *(["--all shows every step, and --json every signal."] if cut else [])]
    return sections(
        Group(text(episode_title(episode), "bold"), episode_facts(episode, signals)),
        table(headers, rows, left=0) if rows else None,
        text(" ".join(notes), "dim"),
        conditions(answer),
    )


def _row(step: Mapping[str, Any], signals: Signals, most: int, digits: int) -> list[str]:
    cells = {name: vector(step[name], signals[signal]["symbols"], most, digits) for name, signal in _SIGNAL_OF.items()}
    if not step["stepped"]:
        cells["applied"] = "-"
    return [str(step["step"]), *cells.values(), "helped" if step["intervened"] else "yes" if step["alarm"] else ""]
