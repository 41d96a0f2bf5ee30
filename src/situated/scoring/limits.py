"""`success.limits`: bounds that an episode's metrics must keep."""

import math
from typing import Any, Self

import polars as pl
from pydantic import model_validator

from situated.core.component import Component, Number

_ROUNDING = 1e-15


class Bounds(Component):
    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _admit_a_value(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("no value lies between min and max. Swap them")
        return self

    def _ends(self) -> tuple[float, float]:
        """They allow for rounding, so that 3 steps of 0.1 s meet 0.3 s."""
        low = -math.inf if self.min is None else self.min - _ROUNDING * abs(self.min)
        return low, math.inf if self.max is None else self.max + _ROUNDING * abs(self.max)

    def admit(self, value: Any) -> Any:
        """For a number or an array. NaN meets no bound."""
        return (self._ends()[0] <= value) & (value <= self._ends()[1])

    def met_by(self, value: pl.Expr) -> pl.Expr:
        """A metric without a value meets none."""
        return value.is_between(*self._ends()).fill_null(False)

    def words(self) -> str:
        ends = {"at least": self.min, "at most": self.max}
        return " and ".join(f"{words} {end:.10g}" for words, end in ends.items() if end is not None)
