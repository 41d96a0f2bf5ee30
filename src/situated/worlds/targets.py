"""Targets as a study writes them (a number, one for each output, or a profile), and as functions of time."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, broadcast_to_channels
from situated.core.component import Component, parse
from situated.core.distributions import is_distribution
from situated.core.errors import InputError, prefix_errors
from situated.core.fields import FieldCheck, PerChannel, numeric
from situated.core.times import parse_seconds
from situated.usercode.loading import UserCode

_MOST_POINTS = 1_000_000
"""The most rows that a profile's file may have."""

_TIME_ROUNDING = 1e-12
"""The relative error allowed in a time: a product such as 3 * 0.1 may just miss the time that it stands for."""

_FIRST_TIME_ROUNDING = 1e-9
"""The share by which a profile's first time may pass the end of the first step."""

_FORMS = 'a number, a list, { times = [...], values = [...] }, { sine = { ... } } or { file = "profile.csv" }'

Interpolation = Literal["hold", "linear"]
"""What a target does between two of its points."""


class Schedule(NamedTuple):
    """A target as a function of time."""

    at: Callable[[float], Floats]
    """From a time in seconds to a value for each output."""
    moves: bool = True
    """False if the target is a constant."""


class Sine(Component):
    """The target offset + amplitude * sin(2 pi t / period), with t and the period in seconds."""

    amplitude: PerChannel
    period: Annotated[float | tuple[float, ...], numeric(least=1e-12, many=True)]
    offset: PerChannel = 0.0

    @classmethod
    def gather_keys(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """Let the period have a unit."""
        if "period" not in table:
            return table
        with prefix_errors(path):
            return table | {"period": _convert_to_seconds(table["period"])}


class Profile(Component):
    """The keys of a target that is a table. It gives `times` and `values`, or a `file` of them, or a `sine`."""

    times: list[Any] | None = None
    values: list[Any] | None = None
    file: str | None = None
    sine: dict[str, Any] | None = None
    between: Interpolation = "hold"


def _convert_to_seconds(value: Any) -> Any:
    """Turn a time with a unit, or each in a list, into seconds. Anything else is left for validation to judge."""
    if isinstance(value, list):
        return [_convert_to_seconds(item) for item in value]
    if isinstance(value, str):
        return parse_seconds(value)
    return value


def _check_target(value: Any) -> Any:
    """Validate a constant target. A table is left to `schedule_of`, which knows the world."""
    if isinstance(value, dict):
        return value
    try:
        return numeric(many=True).check(value)
    except ValueError:
        raise ValueError(f"must be {_FORMS}") from None


Target = Annotated[
    Any, FieldCheck(_check_target, "a number, a list or a schedule", {"type": ["number", "array", "object"]})
]
"""The type of a study's `target` key, in a world whose target may move."""


def target_files(target: Any) -> tuple[str, ...]:
    """List the files that a declared target names, so that they can be fingerprinted."""
    if isinstance(target, dict) and isinstance(target.get("file"), str):
        return (target["file"],)
    return ()


def schedule_of(target: Any, width: int, dt: float, code: UserCode) -> Schedule:
    """Turn a declared target into a function of time.

    Args:
        target: The value of a `Target` key.
        width: How many outputs the world has.
        dt: The world's step period, in seconds.
        code: The study's code, which finds a profile's file.

    Raises:
        InputError: If the target is malformed, or does not fit the world.
    """
    if not isinstance(target, dict):
        values = broadcast_to_channels("target", target, width)
        return Schedule(lambda time: values, moves=False)
    if is_distribution(target):
        raise InputError(
            "target: only the speeds of a robot with a free base can be drawn. To try several targets here, give each "
            "a task."
        )
    profile = parse(Profile, target, "target")
    with prefix_errors("target"):
        if target.keys() == {"sine"}:
            return _schedule_sine(parse(Sine, profile.sine, "sine"), width, dt)
        keys = target.keys() - {"between"}
        if keys not in ({"times", "values"}, {"file"}):
            raise InputError(f"give {_FORMS}.")
        if profile.file is None:
            return _schedule_points(profile.times or [], profile.values or [], profile.between, width, dt)
        path = code.file(profile.file)
        with prefix_errors(profile.file):
            return _schedule_file(path, profile.between, width, dt)


def targets_at(schedules: Sequence[Schedule], time: float, tasks: Ints) -> Floats:
    """Give each lane's target at a time in seconds, as (outputs, lanes).

    Args:
        schedules: A schedule for each task.
        time: The seconds since the episode began.
        tasks: Each lane's task.
    """
    by_task = np.stack([schedule.at(time) for schedule in schedules], axis=1)
    return by_task.take(tasks, axis=1)


def _schedule_sine(sine: Sine, width: int, dt: float) -> Schedule:
    amplitude = broadcast_to_channels("amplitude", sine.amplitude, width)
    period = broadcast_to_channels("period", sine.period, width)
    offset = broadcast_to_channels("offset", sine.offset, width)
    if (period <= 2 * dt).any():
        raise InputError(f"a period of {period.min():g} s cannot be sampled every {dt:g} s. Shorten dt.")
    return Schedule(lambda time: offset + amplitude * _sine_of_turns(time / period))


def _sine_of_turns(turns: Floats) -> Floats:
    """Give sin(2 pi turns), which is made exactly zero at each half turn.

    Otherwise rounding would leave a way to go for the step metrics to divide by.
    """
    half_turns = 2 * turns
    is_at_a_zero = np.abs(half_turns - np.rint(half_turns)) <= _TIME_ROUNDING * turns
    return np.where(is_at_a_zero, 0.0, np.sin(math.tau * turns))


def _schedule_file(path: Path, between: Interpolation, width: int, dt: float) -> Schedule:
    """Make the schedule through the points of a table, whose rows are a time and then the target."""
    from situated.logs.points import read_points  # imported here, since few worlds need the logs' readers

    points = read_points(path, _MOST_POINTS)
    values = points.values
    if values.shape[1] == 1:  # one column stands for every output
        values = values[:, 0]
    return _schedule_points(points.times.tolist(), values.tolist(), between, width, dt)


def _schedule_points(times: list[Any], values: list[Any], between: Interpolation, width: int, dt: float) -> Schedule:
    """Make the schedule through some points. It holds the first value before them, and the last after them."""
    if not times or len(times) != len(values):
        raise InputError(f"there are {len(times)} times and {len(values)} values. Give a value for each time.")
    check_numbers = numeric(many=True).check
    try:
        point_times = np.array(check_numbers(_convert_to_seconds(times)))
        point_values = np.array([broadcast_to_channels("values", check_numbers(value), width) for value in values])
    except InputError:  # which is a ValueError too, with a better message
        raise
    except ValueError:
        raise InputError("its times and values must be finite numbers.") from None
    _check_times(point_times, dt)

    def value_at(time: float) -> Floats:
        points_reached = int(np.searchsorted(point_times, time * (1 + _TIME_ROUNDING), side="right"))
        index = max(0, points_reached - 1)
        value: Floats = point_values[index]
        if between == "hold" or index + 1 == len(point_times) or time <= point_times[index]:
            return value
        change = point_values[index + 1] - value
        elapsed = time - point_times[index]
        interval = point_times[index + 1] - point_times[index]
        return np.asarray(value + change * elapsed / interval)

    return Schedule(value_at)


def _check_times(times: Floats, dt: float) -> None:
    """Refuse times that do not rise, or that begin after the first step."""
    falls = np.flatnonzero(np.diff(times) <= 0)
    if len(falls):
        earlier = times[falls[0]]
        later = times[falls[0] + 1]
        raise InputError(f"its times must rise, and {later:g} follows {earlier:g}. Sort them, and give each once.")
    if times[0] > dt * (1 + _FIRST_TIME_ROUNDING):
        raise InputError(
            f"its times begin at {times[0]:g} s, so nothing says what the target is until then. Give a value at 0 s."
        )
