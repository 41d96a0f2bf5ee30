"""An episode's steps as a table that fits a terminal."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from situated.analysis.replays import ReplayedStep
from situated.reporting.elements import Table
from situated.reporting.numbers import format_number, format_vector
from situated.reporting.overview import Signals
from situated.reporting.terminal import WIDTH

_FIRST_STEPS = 15
_LAST_STEPS = 25
MOST_STEPS_SHOWN = _FIRST_STEPS + _LAST_STEPS
"""A longer episode is shown by its first and last steps, unless all are asked for."""

_SIGNAL_OF_COLUMN = {"state": "state", "observed": "reading", "command": "command", "applied": "command"}
"""The fields of a step that are shown, and which of the world's signals describes each."""
_COLUMN_GAP = 2
_SMALLEST_FIXED = 1e-3
_LARGEST_FIXED = 1e5
"""A channel has fixed decimals if its largest magnitude lies between `_SMALLEST_FIXED` and this."""
_FEWEST_FREE_DIGITS = 3
"""The fewest significant digits for a channel without fixed decimals."""

_Columns = dict[str, list[str]]
"""A cell for each step, by the column's header."""


class _Detail(NamedTuple):
    """How much of each signal is shown."""

    channels: int
    digits: int


_DETAILS = (_Detail(6, 4), _Detail(6, 3), _Detail(4, 3), _Detail(4, 2), _Detail(3, 2), _Detail(2, 2), _Detail(1, 2))
"""From the widest to the narrowest. The first that fits is used."""


def tabulate_steps(steps: Sequence[ReplayedStep], signals: Signals, *, has_alarms: bool, is_cut: bool) -> Table | None:
    """Lay out an episode's steps, or give None if it has none.

    Args:
        steps: All of its steps.
        signals: The world's signals.
        has_alarms: Whether to have a column for alarms.
        is_cut: Whether to show only the first and the last steps.
    """
    if not steps:
        return None
    if is_cut:
        steps = [*steps[:_FIRST_STEPS], *steps[-_LAST_STEPS:]]

    columns = {"step": [str(step.step) for step in steps]}
    if has_alarms:
        columns["alarm"] = [_format_alarm(step) for step in steps]
    stored = [name for name in _SIGNAL_OF_COLUMN if any(getattr(step, name) for step in steps)]
    if "state" not in stored and any(step.error is not None for step in steps):  # A log may give only this.
        columns["error after"] = [format_number(step.error) for step in steps]
    for detail in _DETAILS:
        for name in stored:
            columns[name] = _format_signal(steps, name, signals[_SIGNAL_OF_COLUMN[name]].symbols, detail)
        if _measure_width(columns) <= WIDTH:
            break

    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    if is_cut:
        rows.insert(_FIRST_STEPS, ["..."])
    return Table(list(columns), rows, left=0)


def _measure_width(columns: _Columns) -> int:
    """Count the characters across a table."""
    widths = [max(map(len, [header, *cells])) for header, cells in columns.items()]
    return sum(widths) + _COLUMN_GAP * (len(widths) - 1)


def _format_alarm(step: ReplayedStep) -> str:
    if step.intervened:
        return "helped"
    if step.alarm:
        return "yes"
    return ""


def _format_signal(steps: Sequence[ReplayedStep], name: str, symbols: Mapping[str, int], detail: _Detail) -> list[str]:
    """Give the cell of one signal on each step, with its channels lined up."""
    values_by_step = [getattr(step, name) for step in steps]
    channels = list(zip(*values_by_step, strict=True))
    words_by_channel = [_format_channel(values, symbols, detail.digits) for values in channels[: detail.channels]]
    ellipsis = " ..." if len(channels) > detail.channels else ""

    cells = []
    for step, words in zip(steps, zip(*words_by_channel, strict=True), strict=True):
        if name == "applied" and not step.stepped:
            cells.append("-")
        else:
            cells.append(" ".join(words) + ellipsis)
    return cells


def _format_channel(values: Sequence[float], symbols: Mapping[str, int], digits: int) -> list[str]:
    """Format one channel's values to one width, with the decimals that `digits` leave to the largest of them."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    is_whole = all(value.is_integer() for value in values)
    if symbols or is_whole or not _SMALLEST_FIXED < largest < _LARGEST_FIXED:
        words = [format_vector([value], symbols, digits=max(digits, _FEWEST_FREE_DIGITS)) for value in values]
    else:
        exponent = max(-1, math.floor(math.log10(largest)))
        decimals = max(0, digits - 1 - exponent)
        words = [f"{value:z.{decimals}f}" for value in values]
    width = max(map(len, words))
    return [word.rjust(width) for word in words]
