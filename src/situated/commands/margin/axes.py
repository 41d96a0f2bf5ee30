"""The values that a margin first tries along each path."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from situated.analysis.margins.records import Axis, Level
from situated.core.component import Component
from situated.core.errors import InputError, prefix_errors
from situated.core.fields import numeric
from situated.core.times import round_time
from situated.engine.plan.plan import Plan
from situated.engine.plan.values import find_value_spacing
from situated.study.changes import check_path, is_part
from situated.study.faults import RangeEnd

MOST_VALUES = 10_000
"""The most values along a path, and the most cells of a map."""
_POINTS_ON_A_LINE = 21
"""How many values of a continuous path are tried first, unless the user says."""
_POINTS_ON_A_MAP = 11
"""How many values of each continuous path of a map are tried, unless the user says."""
_DIGITS_PAST_THE_GAP = 4
"""Evenly spaced values keep this many digits after the leading digit of the gap between them."""
_ROUNDING = 1e-9
"""An end of a range counts as a multiple of the step if it is within this share of a step of one."""
_KEYS_IN_STEPS = ("steps", "every", "start", "stop", "duration", "window", "delay")
"""The keys whose values count steps of the loop, and so can also be given in milliseconds."""


class Span(Component):
    """One path, and the range over which the user asks for it to be varied."""

    path: str
    first: RangeEnd = Field(alias="from")
    last: RangeEnd = Field(alias="to")
    step: Annotated[float, numeric(least=1e-9)] | None = None
    """If given, every multiple of it is tried, and nothing between."""
    points: Annotated[int, numeric(whole=True, least=2, most=MOST_VALUES)] | None = None
    """How many values to try first, if the path is continuous."""


def space_evenly(first: float, last: float, count: int) -> list[float]:
    """Give `count` values from `first` to `last`, without the digits that only rounding would put into arms' names."""
    gap = abs(last - first) / (count - 1)
    digits = _DIGITS_PAST_THE_GAP - math.floor(math.log10(gap))
    between = np.linspace(first, last, count)[1:-1].tolist()
    rounded = [round(value, digits) + 0.0 for value in between]  # Adding zero turns -0.0 into 0.0.
    return [first, *rounded, last]


def lay_out_ways(plan: Plan, spans: Sequence[Span], around: float | None) -> list[list[Axis]]:
    """Give the axes of each search. There is one search, or with `around` there are two, which go to either end.

    Raises:
        InputError: If the paths or their ranges cannot be searched.
    """
    paths = {span.path for span in spans}
    if len(spans) not in (1, 2) or len(paths) < len(spans):
        raise InputError("vary one path, or two different ones for a map.")
    spans_by_way = [spans]
    if around is not None:
        spans_by_way = _split_at(around, spans)

    points = _POINTS_ON_A_LINE if len(spans) == 1 else _POINTS_ON_A_MAP
    dt = plan.spec.dt
    if any(path.startswith("world") for path in paths):
        dt = None  # Another world may have another step.
    ways = []
    for spans_of_way in spans_by_way:
        axes = []
        for span in spans_of_way:
            with prefix_errors(f"--vary {span.path}"):
                axes.append(_lay_out_axis(plan, span, points, dt))
        ways.append(axes)

    if spans[0].points and all(axis.is_stepwise for axis in ways[0]):
        raise InputError("every whole step in the range is tried, so leave points out.")
    if math.prod(len(axis.scanned) for axis in ways[0]) > MOST_VALUES:
        raise InputError(f"the map would have more than {MOST_VALUES:,} cells. Narrow a range.")
    return ways


def _split_at(around: float, spans: Sequence[Span]) -> list[Sequence[Span]]:
    """Turn one span into two searches that start from `around`: to its second end, and then to its first."""
    span = spans[0]
    low, high = sorted([span.first, span.last])
    if len(spans) > 1 or not low < around < high:
        raise InputError("--around goes with one path, and must lie between its two ends.")
    return [[span.model_copy(update={"first": around, "last": end})] for end in (span.last, span.first)]


def _lay_out_axis(plan: Plan, span: Span, default_points: int, dt: float | None) -> Axis:
    """Choose the first values along one path. `dt` is the length of a step in seconds, if that is known and fixed."""
    path = span.path
    check_path(path)
    if is_part(path) or "." not in path or span.first == span.last:
        raise InputError("name one number of the stack, such as sensor.delay.steps, and two different ends for it.")
    ms_per_unit = None
    if dt and path.rpartition(".")[2] in _KEYS_IN_STEPS:
        ms_per_unit = 1000 * dt

    spacing = find_value_spacing(plan, path, lambda value: {path: value})
    if span.step and span.step.is_integer():
        spacing = int(span.step)
    elif span.step:
        spacing = span.step
    if spacing is None:
        points = default_points if span.points is None else span.points
        scanned = space_evenly(span.first, span.last, points)
    else:
        scanned = _list_multiples(spacing, span.first, span.last)
    return Axis(path=path, scanned=scanned, is_stepwise=spacing is not None, ms_per_unit=ms_per_unit)


def _list_multiples(spacing: Level, first: float, last: float) -> list[Level]:
    """List every multiple of `spacing` from `first` to `last`. They are ints if `spacing` is one."""
    lowest = math.ceil(min(first, last) / spacing - _ROUNDING)
    highest = math.floor(max(first, last) / spacing + _ROUNDING)
    if not 0 <= highest - lowest < MOST_VALUES:
        raise InputError(
            f"every multiple of {spacing:g} in its range is tried. Give a range with 1 to {MOST_VALUES:,} of them."
        )
    multiples = [spacing * count for count in range(lowest, highest + 1)]
    if not isinstance(spacing, int):
        multiples = [round_time(multiple) for multiple in multiples]
    if first > last:
        multiples.reverse()
    return multiples
