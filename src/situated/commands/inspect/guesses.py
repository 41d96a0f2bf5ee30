"""A first `[log]` table, from what columns are commonly called. It is printed as a guess, and is never used unseen."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Mask
from situated.logs.units import epoch_unit, named_unit

Column = Mapping[str, Any]

_NAMES = {
    "time": r"%?(t|time\w*|\w*stamp|secs?|seconds|zeit|millis|micros|elapsed\w*)(\W.*|_[mun]?s)?",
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
_BOOKKEEPING = r"(.*\.)?(header\..*|.*stamp.*|seq|.*index|covariance|_.*)"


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


def _unit(name: str, first: float) -> str | None:
    """None for seconds. ROS 1 writes nanoseconds under `%time`."""
    unit = named_unit(name) or epoch_unit(first) or ("ns" if name == "%time" else "s")
    return None if unit == "s" else unit


def _changes(values: pl.Series) -> Mask:
    """From each row to the next."""
    return values.ne_missing(values.shift()).to_numpy()[1:]


def for_a_table(
    columns: Sequence[Column], values: Mapping[str, pl.Series], defaults: Mapping[str, str]
) -> tuple[dict[str, Any], Floats]:
    """The table, and what its time or step grows by from row to row."""
    whole = [own for own in columns if own["width"] == 1 and not values[own["name"]].has_nulls()]
    episode = defaults.get("episode") or next((own["name"] for own in _called(_NAMES["episode"], whole)), None)
    is_within = ~_changes(values[episode]) if episode and episode in values else slice(None)
    numbers = [own for own in whole if own["kind"] in ("number", "time") and own["name"] != episode]
    strides = {own["name"]: np.diff(values[own["name"]].to_numpy())[is_within] for own in numbers}
    rising = [own for own in numbers if (strides[own["name"]] > 0).sum() >= 0.9 * len(strides[own["name"]])]
    times = [*(own for own in rising if own["kind"] == "time"), *_called(_NAMES["time"], numbers)]
    steps, keys = _called(_NAMES["step"], numbers), dict[str, Any]()
    order = defaults.get("time") or next((own["name"] for own in (*times, *steps, *rising)), "")
    if order in strides:
        is_step = not times and (bool(steps) or (strides[order] == 1).all())
        keys["step" if is_step else "time"] = order
        keys |= {"time_unit": unit} if not is_step and (unit := _unit(order, values[order][0])) else {}
        if not episode and (restarts := strides[order] < 0).any():  # so something must tell trials apart
            episode = next((own["name"] for own in whole if (_changes(values[own["name"]]) == restarts).all()), None)
    rest = [
        own for own in columns if own["kind"] == "number" and own["name"] not in (episode, order) and own not in steps
    ]
    return ({"episode": episode} if episode else {}) | keys | _signals(rest), strides.get(order, np.zeros(0))
