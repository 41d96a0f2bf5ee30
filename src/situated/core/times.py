"""Times with a unit, such as "40 ms", which a study may give wherever a key counts steps."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

from situated.core.component import C, Component, Table, as_table, parse_kind
from situated.core.errors import InputError, prefix_errors
from situated.core.fields import FieldCheck
from situated.core.limits import MOST_STEPS
from situated.core.rounding import round_to_digits
from situated.core.text import format_count, format_value, truncate

NO_PERIOD = "this world has none. Give steps instead"
"""Why a step period is not known, with the remedy, where nothing more can be said."""

# The micro sign and the Greek mu look alike, so both are taken.
_SECONDS_IN = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "min": 60.0, "h": 3600.0}
# An unsigned decimal number and then a unit of letters, as in "2.5 s" or "1e3ms".
_TIME = re.compile(r"\s*(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*(?P<unit>[^\W\d_]+)\s*")
_RELATIVE_TOLERANCE = 1e-9
"""How near to a whole number of steps a time must be."""


def is_time(value: Any) -> bool:
    """Whether a value is text with a number and a unit, even an unknown unit."""
    return isinstance(value, str) and bool(_TIME.fullmatch(value))


def parse_seconds(time: str) -> float:
    """Read a time such as "40 ms" as seconds. Any other text raises `InputError`."""
    match = _TIME.fullmatch(time)
    if not match:
        raise InputError(f'{truncate(format_value(time))} is not a time. Write it like "2.5 s" or "40 ms".')
    unit = match["unit"]
    if unit not in _SECONDS_IN:
        raise InputError(f'the unit "{truncate(unit)}" is not known. Use s, ms, us, min or h.')
    return float(match["number"]) * _SECONDS_IN[unit]


def _checks_in(*annotations: Any) -> Iterator[FieldCheck]:
    """Yield the checks that type annotations hold, at any depth."""
    for annotation in annotations:
        if isinstance(annotation, FieldCheck):
            yield annotation
        else:
            yield from _checks_in(*get_args(annotation))


@cache
def step_keys(model: type[Component]) -> frozenset[str]:
    """Give the keys of a component that count steps."""
    keys = set()
    for key, field in zip(model.study_keys(), model.model_fields.values(), strict=True):
        if any(check.counts_steps for check in _checks_in(field.annotation, *field.metadata)):
            keys.add(key)
    return frozenset(keys)


@dataclass(frozen=True)
class Clock:
    """A step period, by which a study's times become numbers of steps."""

    dt: float | None
    """The period in seconds, if it is known."""
    why_no_dt: str = NO_PERIOD
    """Why the period is not known, with the remedy."""
    rounds: bool = False
    """Whether a time goes to the nearest step, as it must where `dt` is only the usual period of a log."""

    def count_steps(self, key: str, time: str) -> int:
        """Count the steps in a time.

        Args:
            key: The key for which the time is given. Only a `ProvisionalClock` needs it.
            time: Text such as "40 ms".

        Raises:
            InputError: If there is no period, or the time is too long or not a whole number of steps.
        """
        duration = parse_seconds(time)
        if self.dt is None:
            raise InputError(f"a time needs the step period, which is not known: {self.why_no_dt}.")
        exact = duration / self.dt
        if exact > MOST_STEPS:
            raise InputError(f"that is more than {MOST_STEPS:,} steps, the limit. Shorten it.")
        if self.rounds or abs(exact - round(exact)) <= _RELATIVE_TOLERANCE * exact:
            return round(exact)
        unit = _TIME.sub(r"\g<unit>", time)
        below = _format_steps(math.floor(exact), self.dt, unit)
        above = _format_steps(math.ceil(exact), self.dt, unit)
        raise InputError(f"that is not a whole number of steps of {1000 * self.dt:g} ms. Use {below} or {above}.")

    def convert_to_steps(self, model: type[Component] | None, table: Mapping[str, Any], path: str) -> Table:
        """Copy a table, with a number of steps in place of each time.

        Args:
            model: The component, which says which keys count steps. With None, nothing is changed.
            table: Its table in the study.
            path: Where that stands, for errors.
        """
        converted = dict(table)
        if model is None:
            return converted
        for key in sorted(table.keys() & step_keys(model)):
            try:
                converted[key] = self._convert_times(key, table[key])
            except InputError as error:
                key_path = f"{path}.{key}".lstrip(".")
                raise InputError(f"{key_path} = {truncate(format_value(table[key]))}: {error}") from None
        return converted

    def _convert_times(self, key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._convert_times(key, item) for item in value]
        if isinstance(value, dict) and isinstance(value.get("normal"), list) and self.dt:
            # A mean and a deviation need not be whole steps, since each draw is rounded.
            moments = [parse_seconds(item) / self.dt if is_time(item) else item for item in value["normal"]]
            return value | {"normal": moments}
        if isinstance(value, dict):
            return {name: self._convert_times(key, item) for name, item in value.items()}
        if is_time(value):
            return self.count_steps(key, value)
        return value


def _format_steps(count: int, dt: float, unit: str) -> str:
    """Write a number of steps as a time that a study could give, as in `"40 ms" (2 steps)`."""
    return f'"{count * dt / _SECONDS_IN[unit]:.10g} {unit}" ({format_count(count, "step")})'


class ProvisionalClock(Clock):
    """A clock for validating the rest of a study, before its world is open and its period is known."""

    def __init__(self) -> None:
        super().__init__(None)
        self.times_seen: set[str] = set()
        """The times that it was asked about. If there are none, nothing has to be parsed again."""

    def count_steps(self, key: str, time: str) -> int:
        """Check the time's form, and give a placeholder, chosen so that any `start` comes before any `stop`."""
        parse_seconds(time)
        self.times_seen.add(time)
        if key == "start":
            return 0
        if key == "stop":
            return MOST_STEPS
        return 1


def parse_timed(kinds: Mapping[str, type[C]], data: object, path: str, clock: Clock) -> C:
    """Validate a table as `parse_kind` does, after turning its times into steps."""
    table = as_table(data, path)
    model = kinds.get(str(table.get("kind")))
    return parse_kind(kinds, clock.convert_to_steps(model, table, path), path)


def convert_to_seconds(table: Table, path: str, *keys: str) -> Table:
    """Copy the table at `path`, with a number of seconds in place of a time under any of the `keys`."""
    converted = dict(table)
    for key in keys:
        if isinstance(table.get(key), str):
            with prefix_errors(f"{path}.{key}"):
                converted[key] = parse_seconds(table[key])
    return converted


def round_time(time: float) -> float:
    """Drop a time's digits of rounding error. Enough are kept for it to stay a whole number of steps, however short."""
    return round_to_digits(round(time, 16), 11)
