"""`[scan.NAME]`: a fault, as one number of the stack that moves from where it is harmless."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from situated.core.component import Component, numeric, parse
from situated.core.errors import InputError, located
from situated.study.changes import check_path, is_part

End = Annotated[float, numeric(least=-1e100, most=1e100)]


class Fault(Component):
    path: str
    first: End = Field(alias="from")
    last: End = Field(alias="to")
    expected: End | None = None
    """The level that it must stand in service."""
    others: dict[str, Any] = Field(default_factory=dict, alias="with")
    """The stage's other keys."""
    unit: str | None = None
    """What is printed after its values."""

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        check_path(self.path)
        if is_part(self.path) or "." not in self.path or self.first == self.last:
            raise ValueError("give the path of one number, such as sensor.delay.steps, and two different ends for it")
        if self.expected is not None and (self.expected - self.first) * (self.last - self.first) <= 0:
            raise ValueError("expected must lie beyond from, on the side of to")
        if (key := self.path.rpartition(".")[2]) in ("ms", "steps") and self.unit not in (None, key):
            raise ValueError(f"its values are in {key}, and unit only labels them. Leave unit out")
        return self

    @property
    def part(self) -> str:
        return self.path.rpartition(".")[0]

    def changes(self, value: float) -> dict[str, Any]:
        """A jitter's value is the top of its range."""
        own = [0, value] if self.path.endswith(".jitter") else value
        return {f"{self.part}.{key}": other for key, other in self.others.items()} | {self.path: own}


def parse_faults(tables: Mapping[str, Any]) -> dict[str, dict[str, Any] | None]:
    """None drops a fault. A table without a path changes a built-in one, so it can be checked only against that."""
    for name, table in tables.items():
        if table is not False and not isinstance(table, dict):
            raise InputError(f"scan.{name} must be a table with path, from and to, or false to drop that fault.")
        if table and "path" in table:
            with located(f"scan.{name}"):
                parse(Fault, table, "")
    return {name: None if table is False else table for name, table in tables.items()}
