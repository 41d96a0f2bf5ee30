"""A first `[log]` table, from what columns are commonly called. It is printed as a guess, and is never used unseen."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Mask
from situated.core.errors import InputError
from situated.logs.columns import letter_of
from situated.logs.interleaving.merging import STRETCH, has_its_own_rate
from situated.logs.units import PER_SECOND, epoch_unit, names_a_time, stated_unit, time_unit

Column = Mapping[str, Any]

_NAMES = {
    "step": r"(step|tick|frame|sample|k|i|n)(_?(index|idx|id|number))?",
    "episode": r"(ep|episode|trial|run|rollout|test)(_?(index|idx|id|number|name))?",
    "target": r".*(goal|target|setpoint|desired|reference).*|r|ref|sp",
    "command": r".*(action|cmd|command|ctrl|control(?!ler)|pwm|effort).*|u\d*",
}
_STATES = (
    r".*observation\.state",
    r".*\.pose\.position\.[xy]",
    r"vehicle_angular_velocity\.xyz",
    r"(.*\W)?(state|position|pos|[xy]\d*)",
    r".*_(state|position|pos|angle)",
)
_SHARE_RISING = 0.9
_BOOKKEEPING = r"(.*[./])?(header[./].*|.*stamp.*|seq|.*index|covariance|_.*|unnamed: \d+)|\$.*"


def _called(pattern: str, columns: Iterable[Column]) -> list[Column]:
    return [column for column in columns if re.fullmatch(pattern, column["name"], re.IGNORECASE)]


def _width(columns: Iterable[Column]) -> int:
    return sum(column["width"] for column in columns)


def _goes_with(column: Column, state: Column) -> bool:
    """It is of the state's own topic, or is the same field of another."""
    fields = [own["name"].removeprefix(own.get("topic", "")) for own in (column, state)]
    return column.get("topic") in (None, state.get("topic")) or fields[0] == fields[1]


def _signals(numbers: Sequence[Column]) -> dict[str, Any]:
    numbers = [own for own in numbers if own not in _called(_BOOKKEEPING, numbers) and own["width"] <= 256]
    targets, commands = (_called(_NAMES[role], numbers) for role in ("target", "command"))
    others = [own for own in numbers if own not in targets and own not in commands] or list(numbers)
    if not (state := next(filter(None, (_called(pattern, others) for pattern in _STATES)), others[-1:])):
        return {}
    state = [own for own in state if own.get("topic") == state[0].get("topic")][:6]
    keys: dict[str, Any] = {"state": [own["name"] for own in state], "target": [0.0] * _width(state)}
    for role, found in (("command", commands), ("target", targets)):
        found = [own for own in found if own not in state and _goes_with(own, state[0])]
        if _width(found) == _width(state):
            keys[role] = [own["name"] for own in found]
    return keys


def for_topics(topics: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    busiest = sorted(topics, key=lambda topic: (topic["name"].startswith(("/rosout", "/tf")), -topic["messages"]))
    return _signals(
        [own | {"topic": topic["name"]} for topic in busiest for own in topic["columns"] if own["kind"] == "number"]
    )


def _unit(name: str, first: float, under_its_name: str | None) -> str | None:
    """None where it is in doubt. ROS 1 writes nanoseconds under `%time`."""
    try:
        return stated_unit(name, under_its_name) or epoch_unit(first) or ("ns" if name == "%time" else "s")
    except InputError:
        return None


def _changes(values: pl.Series) -> Mask:
    """From each row to the next."""
    return values.ne_missing(values.shift()).to_numpy()[1:]


class Guess(NamedTuple):
    keys: dict[str, Any]
    strides: Floats
    """The seconds from each row that the keys would give to the next. It is empty if they are not known."""


def _strides(order: pl.Series, episodes: pl.Series | None) -> Floats:
    """What the column grows by from row to row, within episodes."""
    strides: Floats = np.diff(order.to_numpy())
    return strides if episodes is None else strides[~_changes(episodes)]


def _is_sample(times: pl.Series, states: pl.Series, episodes: pl.Series | None) -> pl.Series:
    """The rows that count. In a table with one topic a row, they are the state's."""
    stretches = pl.lit(0) if episodes is None else episodes
    rows = pl.DataFrame({"time": times, "state": states}).with_columns(stretches.alias(STRETCH))
    has_topics = states.has_nulls() and has_its_own_rate(rows.sort(STRETCH, "time"), "state")
    return states.is_not_null() if has_topics else times.is_not_null()


class _Order(NamedTuple):
    """The column that orders a table's rows."""

    name: str
    is_step: bool


def _order(numbers: Sequence[Column], strides: Mapping[str, Floats], units: Mapping[str, str]) -> _Order | None:
    rising = [name for name in strides if (strides[name] > 0).sum() >= _SHARE_RISING * len(strides[name])]
    times = [column["name"] for column in numbers if column["kind"] == "time" and column["name"] in rising]
    times += [name for name in strides if names_a_time(name)]
    times += [name for name in rising if time_unit(units.get(name, ""))]
    if times:
        return _Order(times[0], is_step=False)
    if steps := _called(_NAMES["step"], numbers):
        return _Order(steps[0]["name"], is_step=True)
    if rising:
        return _Order(rising[0], is_step=bool((strides[rising[0]] == 1).all()))
    return None


def _changing_with(restarts: Mask, columns: Sequence[Column], values: Mapping[str, pl.Series]) -> str | None:
    """The column that tells trials apart, where their clock starts again."""
    if not restarts.any():
        return None
    return next((column["name"] for column in columns if (_changes(values[column["name"]]) == restarts).all()), None)


def for_a_table(
    columns: Sequence[Column], values: Mapping[str, pl.Series], defaults: Mapping[str, str], units: Mapping[str, str]
) -> Guess:
    """`values` has each column's first channel, and `units` what the file states under the names."""
    whole = [column for column in columns if column["width"] == 1 and not values[column["name"]].has_nulls()]
    episode = defaults.get("episode") or next((column["name"] for column in _called(_NAMES["episode"], whole)), None)
    episodes = values.get(episode or "")
    numbers = [column for column in whole if column["kind"] in ("number", "time") and column["name"] != episode]
    strides = {column["name"]: _strides(values[column["name"]], episodes) for column in numbers}
    order = _order(numbers, strides, units)
    if defaults.get("time") in strides:
        order = _Order(defaults["time"], is_step=False)
    if order and not episode:
        episode = _changing_with(strides[order.name] < 0, whole, values)

    no_signals = {episode, order and order.name, *(column["name"] for column in _called(_NAMES["step"], numbers))}
    if (index := letter_of(0)) in strides and (strides[index] == 1).all():
        no_signals.add(index)
    signals = _signals(
        [column for column in columns if column["kind"] == "number" and column["name"] not in no_signals]
    )
    keys: dict[str, Any] = {"episode": episode} if episode else {}
    if order is None:
        return Guess(keys | signals, np.zeros(0))
    if order.is_step:
        return Guess(keys | {"step": order.name} | signals, np.zeros(0))

    keys["time"] = order.name
    times = values[order.name]
    is_in_seconds = any(column["name"] == order.name and column["kind"] == "time" for column in numbers)
    unit = "s" if is_in_seconds else _unit(order.name, times[0], units.get(order.name))
    if unit is None:
        return Guess(keys | signals, np.zeros(0))
    if unit != "s":
        keys["time_unit"] = unit
    is_sample = _is_sample(times, values[signals["state"][0]] if signals else times, episodes)
    sampled = _strides(times.filter(is_sample), None if episodes is None else episodes.filter(is_sample))
    return Guess(keys | signals, sampled / PER_SECOND[unit])
