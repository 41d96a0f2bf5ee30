"""`[scan.NAME]`: a fault, as one parameter of the stack that moves away from a harmless value."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from situated.core.component import Component, Table, parse
from situated.core.errors import InputError, prefix_errors
from situated.core.fields import numeric
from situated.study.changes import check_path, is_part

RangeEnd = Annotated[float, numeric(least=-1e100, most=1e100)]
"""An end of the range over which a fault is searched."""
_ALIKE = 1e-8
"""Levels that differ by a smaller share cannot be searched between, since the names of arms have ten digits."""


class Fault(Component):
    """A fault for `scan`: one number of the stack, and the range over which it is moved."""

    path: str
    """The number's dotted path, such as sensor.delay.steps."""
    first: RangeEnd = Field(alias="from")
    """The value at which it is harmless."""
    last: RangeEnd = Field(alias="to")
    """The worst value to try."""
    expected: RangeEnd | None = None
    """The level that it must stand in service."""
    others: dict[str, Any] = Field(default_factory=dict, alias="with")
    """The stage's other keys."""
    unit: str | None = None
    """What is printed after its values."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        check_path(self.path)
        if is_part(self.path) or "." not in self.path or math.isclose(self.first, self.last, rel_tol=_ALIKE):
            raise ValueError("give the path of one number, such as sensor.delay.steps, and two different ends for it")
        if self.expected is not None:
            is_behind = (self.expected - self.first) * (self.last - self.first) <= 0
            if is_behind or math.isclose(self.first, self.expected, rel_tol=_ALIKE):
                raise ValueError("expected must lie beyond from, on the side of to")
        key = self.path.rpartition(".")[2]
        if key in ("ms", "steps") and self.unit not in (None, key):
            raise ValueError(f"its values are in {key}, and unit only labels them. Leave unit out")
        return self

    @property
    def part(self) -> str:
        """The part whose parameter it moves, such as "sensor.delay"."""
        return self.path.rpartition(".")[0]

    def changes(self, value: float | Table) -> dict[str, Any]:
        """Give the changes that put the fault at a `value`, which may be a distribution, by dotted path."""
        changes = {f"{self.part}.{key}": other for key, other in self.others.items()}
        if self.path.endswith(".jitter"):  # A jitter is a range, and the value is its top.
            changes[self.path] = [0, value]
        else:
            changes[self.path] = value
        return changes


def parse_faults(tables: Mapping[str, Any]) -> dict[str, Table | None]:
    """Check the tables of `[scan]`, and give each by its name, or None for a fault that is dropped.

    A table without a path changes a built-in fault, so it can be checked only later, against that.
    """
    faults: dict[str, Table | None] = {}
    for name, table in tables.items():
        if table is False:
            faults[name] = None
            continue
        if not isinstance(table, dict):
            raise InputError(f"scan.{name} must be a table with path, from and to, or false to drop that fault.")
        if "path" in table:
            with prefix_errors(f"scan.{name}"):
                parse(Fault, table, "")
        faults[name] = table
    return faults
