"""The values that a margin first tries along each path."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from situated.core.component import Component
from situated.core.errors import InputError, prefix_errors
from situated.core.fields import numeric
from situated.core.times import round_time
from situated.engine.plan.plan import Plan
from situated.engine.plan.values import find_value_spacing
from situated.study.changes import check_path, is_part
from situated.study.faults import RangeEnd

MOST_VALUES = 10_000


_POINTS, _MAP_POINTS = 21, 11
_COUNTED_IN_STEPS = ("steps", "every", "start", "stop", "duration", "window", "delay")


class Span(Component):
    path: str
    first: RangeEnd = Field(alias="from")
    last: RangeEnd = Field(alias="to")
    step: Annotated[float, numeric(least=1e-9)] | None = None
    points: Annotated[int, numeric(whole=True, least=2, most=MOST_VALUES)] | None = None


@dataclass(frozen=True)
class Axis:
    path: str
    values: list[float]
    is_stepwise: bool
    """Whether there is no value between one and the next."""
    ms_per_unit: float | None


def spaced(first: float, last: float, count: int) -> list[float]:
    """Without the digits that only rounding would put into the arms' names."""
    digits = 4 - math.floor(math.log10(abs(last - first) / (count - 1)))
    return [first, *(round(value, digits) + 0.0 for value in np.linspace(first, last, count)[1:-1].tolist()), last]


def _axis(plan: Plan, span: Span, points: int, dt: float | None) -> Axis:
    path, first, last = span.path, span.first, span.last
    check_path(path)
    if is_part(path) or "." not in path or first == last:
        raise InputError("name one number of the stack, such as sensor.delay.steps, and two different ends for it.")
    key = path.rpartition(".")[2]
    in_ms = 1000 * dt if dt and key in _COUNTED_IN_STEPS else None
    unit = find_value_spacing(plan, path, lambda value: {path: value})
    if span.step:
        unit = int(span.step) if span.step.is_integer() else span.step
    if unit is None:
        return Axis(path, spaced(first, last, span.points or points), False, in_ms)
    low, high = math.ceil(min(first, last) / unit - 1e-9), math.floor(max(first, last) / unit + 1e-9)
    if not 0 <= high - low < MOST_VALUES:
        raise InputError(
            f"every multiple of {unit:g} in its range is tried. Give a range with 1 to {MOST_VALUES:,} of them."
        )
    return Axis(
        path,
        [unit * count if isinstance(unit, int) else round_time(unit * count) for count in range(low, high + 1)][
            :: 1 if first < last else -1
        ],
        True,
        in_ms,
    )


def ways_of(plan: Plan, spans: Sequence[Span], around: float | None) -> list[list[Axis]]:
    """The axes of each search. From `around`, one goes to each end."""
    if not 1 <= len({span.path for span in spans}) == len(spans) <= 2:
        raise InputError("vary one path, or two different ones for a map.")
    ways, (first, *others) = [spans], spans
    if around is not None:
        if others or not min(first.first, first.last) < around < max(first.first, first.last):
            raise InputError("--around goes with one path, and must lie between its two ends.")
        ways = [[first.model_copy(update={"first": around, "last": end})] for end in (first.last, first.first)]
    found: list[list[Axis]] = []
    dt = None if any(span.path.startswith("world") for span in spans) else plan.spec.dt  # that may change the step
    for way in ways:
        found.append([])
        for span in way:
            with prefix_errors(f"--vary {span.path}"):
                found[-1].append(_axis(plan, span, _MAP_POINTS if others else _POINTS, dt))
    if first.points and all(axis.is_stepwise for axis in found[0]):
        raise InputError("every whole step in the range is tried, so leave points out.")
    if math.prod(len(axis.values) for axis in found[0]) > MOST_VALUES:
        raise InputError(f"the map would have more than {MOST_VALUES:,} cells. Narrow a range.")
    return found
