"""A target: a number, one for each output, or a schedule."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, spread
from situated.core.component import Component, FieldCheck, PerChannel, numeric, parse
from situated.core.errors import InputError, located
from situated.core.times import seconds
from situated.usercode.loading import UserCode

_MOST_POINTS = 1_000_000
_FORMS = 'a number, a list, { times = [...], values = [...] }, { sine = { ... } } or { file = "profile.csv" }'


class Schedule(NamedTuple):
    at: Callable[[float], Floats]
    """From a time in seconds to a value for each output."""
    moves: bool = True


class Sine(Component):
    """offset + amplitude * sin(2 pi t / period)."""

    amplitude: PerChannel
    period: Annotated[float | tuple[float, ...], numeric(least=1e-12, many=True)]
    offset: PerChannel = 0.0

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        with located(path):
            return table | {key: _in_seconds(table[key]) for key in table.keys() & {"period"}}


class Profile(Component):
    times: list[Any] | None = None
    values: list[Any] | None = None
    file: str | None = None
    sine: dict[str, Any] | None = None
    between: Literal["hold", "linear"] = "hold"


def _in_seconds(value: Any) -> Any:
    return (
        list(map(_in_seconds, value))
        if isinstance(value, list)
        else seconds(value)
        if isinstance(value, str)
        else value
    )


def _target(value: Any) -> Any:
    if not isinstance(value, dict):
        try:
            return numeric(many=True).check(value)
        except ValueError:
            raise ValueError(f"must be {_FORMS}") from None
    return value


Target = Annotated[Any, FieldCheck(_target, "a number, a list or a schedule", {"type": ["number", "array", "object"]})]


def target_files(target: Any) -> tuple[str, ...]:
    return (target["file"],) if isinstance(target, dict) and isinstance(target.get("file"), str) else ()


def _through_points(times: list[Any], values: list[Any], between: str, width: int, dt: float) -> Schedule:
    if not times or len(times) != len(values):
        raise InputError(f"there are {len(times)} times and {len(values)} values. Give a value for each time.")
    try:
        clock = np.array(numeric(many=True).check(_in_seconds(times)))
        points = np.array([spread("values", numeric(many=True).check(value), width) for value in values])
    except InputError:
        raise
    except ValueError:
        raise InputError("its times and values must be finite numbers.") from None
    if len(falls := np.flatnonzero(np.diff(clock) <= 0)):
        earlier, later = clock[falls[0] : falls[0] + 2]
        raise InputError(f"its times must rise, and {later:g} follows {earlier:g}. Sort them, and give each once.")
    if clock[0] > dt * (1 + 1e-9):
        raise InputError(
            f"its times begin at {clock[0]:g} s, so nothing says what the target is until then. Give a value at 0 s."
        )

    def at(time: float) -> Floats:
        # A product such as 3 * 0.1 may fall just short of the time that it stands for.
        index = max(0, int(np.searchsorted(clock, time * (1 + 1e-12), side="right")) - 1)
        value: Floats = points[index]
        if between == "hold" or index + 1 == len(clock) or time <= clock[index]:
            return value
        return np.asarray(
            value + (points[index + 1] - value) * (time - clock[index]) / (clock[index + 1] - clock[index])
        )

    return Schedule(at)


def _from_a_file(path: Path, between: str, width: int, dt: float) -> Schedule:
    from situated.logs.points import read_points  # only now, since few worlds need the logs' readers

    points = read_points(path, _MOST_POINTS)
    values = points.values[:, 0] if points.values.shape[1] == 1 else points.values
    return _through_points(points.times.tolist(), values.tolist(), between, width, dt)


def _sine(turns: Floats) -> Floats:
    """Exactly zero at each half turn, or rounding would leave a way to go for the step metrics to divide by."""
    return np.where(np.abs(2 * turns - np.rint(2 * turns)) <= 1e-12 * turns, 0.0, np.sin(math.tau * turns))


def schedule_of(target: Any, width: int, dt: float, code: UserCode) -> Schedule:
    if not isinstance(target, dict):
        values = spread("target", target, width)
        return Schedule(lambda time: values, moves=False)
    profile = parse(Profile, target, "target")
    with located("target"):
        if target.keys() == {"sine"}:
            sine = parse(Sine, profile.sine, "sine")
            amplitude, period, offset = (spread(key, getattr(sine, key), width) for key in Sine.study_keys())
            if (period <= 2 * dt).any():
                raise InputError(f"a period of {period.min():g} s cannot be sampled every {dt:g} s. Shorten dt.")
            return Schedule(lambda time: offset + amplitude * _sine(time / period))
        if target.keys() - {"between"} not in ({"times", "values"}, {"file"}):
            raise InputError(f"give {_FORMS}.")
        if profile.file is None:
            return _through_points(profile.times or [], profile.values or [], profile.between, width, dt)
        path = code.file(profile.file)
        with located(profile.file):
            return _from_a_file(path, profile.between, width, dt)


def targets_at(schedules: Sequence[Schedule], time: float, tasks: Ints) -> Floats:
    """Each lane's, from a schedule for each task."""
    return np.stack([schedule.at(time) for schedule in schedules], 1).take(tasks, 1)
