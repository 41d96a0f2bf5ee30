"""The dotted paths that arms change, as columns of the results."""

from typing import Any

import polars as pl

from situated.core.fields import is_number
from situated.core.text import format_value
from situated.core.times import is_time
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence

_INT64_LIMIT = 2**63


def path_columns(evidence: Evidence) -> pl.DataFrame:
    """Give each arm's value at every path that any arm changes. It is null where the arm's stack declares none."""
    arms = evidence.manifest.arms
    paths = dict.fromkeys(path for arm in arms for path in arm["changes"])
    columns = [pl.Series("arm", evidence.arms)]
    for path in paths:
        columns.append(_make_column(path, [value_at(arm, path) for arm in arms]))
    return pl.DataFrame(columns)


def value_at(arm: ArmRecord, path: str) -> Any:
    """Give an arm's value at a dotted path, or None if it has none. A time is given in steps."""
    if path in arm["changes"] and not is_time(arm["changes"][path]):
        return arm["changes"][path]
    if path in arm["stack"]:
        return arm["stack"][path]
    part, _, parameter = path.rpartition(".")
    return arm["stack"].get(part, {}).get(parameter)


def _make_column(path: str, values: list[Any]) -> pl.Series:
    """Make a column of the narrowest type that holds the values. What is neither a flag nor a number becomes text."""
    declared = [value for value in values if value is not None]
    if all(isinstance(value, bool) for value in declared):
        return pl.Series(path, values, dtype=pl.Boolean)
    if all(type(value) is int and abs(value) < _INT64_LIMIT for value in declared):
        return pl.Series(path, values, dtype=pl.Int64)
    if all(map(is_number, declared)):
        return pl.Series(path, list(map(_as_float, values)), dtype=pl.Float64)
    return pl.Series(path, list(map(_as_text, values)), dtype=pl.String)


def _as_float(value: Any) -> float | None:
    return None if value is None else float(value)


def _as_text(value: Any) -> str | None:
    return None if value is None else format_value(value, quote=False)
