"""The dotted paths that arms change, as columns of the results."""

from typing import Any

import polars as pl

from situated.core.component import is_number
from situated.core.text import spell
from situated.core.times import is_time
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence


def path_columns(evidence: Evidence) -> pl.DataFrame:
    """For each arm, its value at every path that any arm changes: null where its stack declares none."""
    arms = evidence.manifest.arms
    paths = dict.fromkeys(path for arm in arms for path in arm["changes"])
    return pl.DataFrame(
        [pl.Series("arm", evidence.arms), *(_column(path, [value_at(arm, path) for arm in arms]) for path in paths)]
    )


def value_at(arm: ArmRecord, path: str) -> Any:
    """A time is given in steps."""
    part, _, parameter = path.rpartition(".")
    if path in arm["changes"] and not is_time(arm["changes"][path]):
        return arm["changes"][path]
    return arm["stack"].get(path, arm["stack"].get(part, {}).get(parameter))


def _column(path: str, values: list[Any]) -> pl.Series:
    given = [value for value in values if value is not None]
    if all(isinstance(value, bool) for value in given):
        return pl.Series(path, values, dtype=pl.Boolean)
    if all(type(value) is int and abs(value) < 2**63 for value in given):
        return pl.Series(path, values, dtype=pl.Int64)
    if all(map(is_number, given)):
        return pl.Series(path, [None if value is None else float(value) for value in values], dtype=pl.Float64)
    return pl.Series(path, [None if value is None else spell(value, quote=False) for value in values], dtype=pl.String)
