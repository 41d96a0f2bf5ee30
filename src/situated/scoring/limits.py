"""`success.limits`: bounds that an episode's metrics must keep."""

import math
from typing import Any, Self

import polars as pl
from pydantic import model_validator

from situated.core.component import Component
from situated.core.fields import Number

_ROUNDING = 1e-15
"""Each bound is widened by this share of its size, so that 3 steps of 0.1 s meet 0.3 s."""


class Bounds(Component):
    """The least and the greatest value that a metric may have. Either may be left out."""

    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("no value lies between min and max. Swap them")
        return self

    def _widen(self) -> tuple[float, float]:
        """Give the lower and the upper bound, with room for rounding. One that is left out is infinite."""
        low = -math.inf
        if self.min is not None:
            low = self.min - _ROUNDING * abs(self.min)
        high = math.inf
        if self.max is not None:
            high = self.max + _ROUNDING * abs(self.max)
        return low, high

    def admit(self, value: Any) -> Any:
        """Whether a number, or each in an array, is within the bounds. NaN is not."""
        low, high = self._widen()
        return (low <= value) & (value <= high)

    def met_by(self, value: pl.Expr) -> pl.Expr:
        """Whether each value of a column is within the bounds. A metric without a value is not."""
        low, high = self._widen()
        return value.is_between(low, high).fill_null(False)

    def describe(self) -> str:
        """Describe the bounds, as in "at least 1 and at most 2"."""
        phrases = []
        if self.min is not None:
            phrases.append(f"at least {self.min:.10g}")
        if self.max is not None:
            phrases.append(f"at most {self.max:.10g}")
        return " and ".join(phrases)
