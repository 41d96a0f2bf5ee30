"""Times with a unit, such as "40 ms", which a study may give wherever a key counts steps."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

from situated.core.component import C, Component, FieldCheck, as_table, parse_kind
from situated.core.errors import InputError, located
from situated.core.limits import MOST_STEPS
from situated.core.text import brief, counted, spell

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "min": 60.0, "h": 3600.0}
_TIME = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*([^\W\d_]+)\s*")
NO_PERIOD = "this world has none. Give steps instead"


def is_time(value: Any) -> bool:
    """Whether it is a number with a unit, known or not."""
    return isinstance(value, str) and bool(_TIME.fullmatch(value))


def seconds(time: str) -> float:
    if not (found := _TIME.fullmatch(time)):
        raise InputError(f'{brief(spell(time))} is not a time. Write it like "2.5 s" or "40 ms".')
    if found[2] not in _SECONDS:
        raise InputError(f'the unit "{brief(found[2])}" is not known. Use s, ms, us, min or h.')
    return float(found[1]) * _SECONDS[found[2]]


def _checks(*annotations: Any) -> Iterator[FieldCheck]:
    for part in annotations:
        yield from [part] if isinstance(part, FieldCheck) else _checks(*get_args(part))


@cache
def step_keys(model: type[Component]) -> frozenset[str]:
    """Those of its keys that count steps."""
    fields = zip(model.study_keys(), model.model_fields.values(), strict=True)
    return frozenset(
        key for key, field in fields if any(check.timed for check in _checks(field.annotation, *field.metadata))
    )


@dataclass(frozen=True)
class Clock:
    """Turns times into steps of `dt` seconds."""

    dt: float | None
    why_no_dt: str = NO_PERIOD
    rounds: bool = False
    """Whether a time goes to the nearest step, as it must where `dt` is only the usual period of a log."""

    def steps(self, key: str, time: str) -> int:
        length = seconds(time)
        if self.dt is None:
            raise InputError(f"a time needs the step period, which is not known: {self.why_no_dt}.")
        if (exact := length / self.dt) > MOST_STEPS:
            raise InputError(f"that is more than {MOST_STEPS:,} steps, the limit. Shorten it.")
        if self.rounds or abs(exact - round(exact)) <= 1e-9 * exact:
            return round(exact)
        unit = _TIME.sub(r"\2", time)
        below, above = (
            f'"{count * self.dt / _SECONDS[unit]:.10g} {unit}" ({counted(count, "step")})'
            for count in (math.floor(exact), math.ceil(exact))
        )
        raise InputError(f"that is not a whole number of steps of {1000 * self.dt:g} ms. Use {below} or {above}.")

    def _in_steps(self, key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._in_steps(key, item) for item in value]
        if isinstance(value, dict):
            return {name: self._in_steps(key, item) for name, item in value.items()}
        return self.steps(key, value) if is_time(value) else value

    def in_steps(self, model: type[Component] | None, table: Mapping[str, Any], path: str) -> dict[str, Any]:
        """The `table` of a `model`, with each time as a count of steps."""
        counts = dict(table)
        for key in sorted(table.keys() & (step_keys(model) if model else set())):
            try:
                counts[key] = self._in_steps(key, table[key])
            except InputError as error:
                raise InputError(f"{f'{path}.{key}'.lstrip('.')} = {brief(spell(table[key]))}: {error}") from None
        return counts


class ProvisionalClock(Clock):
    """Stands in until the world is open and its period is known, so that the rest of a study can be validated."""

    def __init__(self) -> None:
        super().__init__(None)
        self.times_seen: set[str] = set()

    def steps(self, key: str, time: str) -> int:
        seconds(time)
        self.times_seen.add(time)
        return {"start": 0, "stop": MOST_STEPS}.get(key, 1)


def parse_timed(kinds: Mapping[str, type[C]], data: object, path: str, clock: Clock) -> C:
    """As `parse_kind`, for a table that may hold times."""
    table = as_table(data, path)
    return parse_kind(kinds, clock.in_steps(kinds.get(str(table.get("kind"))), table, path), path)


def in_seconds(table: dict[str, Any], path: str, *keys: str) -> dict[str, Any]:
    """`table`, with those of its keys that count seconds as numbers."""
    plain = dict(table)
    for key in keys:
        if isinstance(table.get(key), str):
            with located(f"{path}.{key}"):
                plain[key] = seconds(table[key])
    return plain


def tidied(time: float) -> float:
    """Without the digits of rounding error, and with enough to stay a whole number of steps however short those are."""
    return float(f"{round(time, 16):.11g}")
