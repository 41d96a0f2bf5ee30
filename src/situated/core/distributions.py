"""Distributions, as a study writes them, and the values that uniform draws pick from them.

A value is a quantile of its distribution. So two distributions that are given the same draws stay paired: the episode
with the most noise on one arm has the most on the other.
"""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from situated.core.arrays import Floats, Ints
from situated.core.component import Component
from situated.core.fields import PerChannel, Sizes
from situated.core.keyed import stream_keys

FORMS = (
    "{ uniform = [a, b] }, { log_uniform = [a, b] }, { normal = [mean, std] } or { choice = [...], weights = [...] }"
)
KINDS = ("uniform", "log_uniform", "normal", "choice")
"""The keys that make a table a distribution."""
_KEYS_OF_EACH_FORM = ({"uniform"}, {"log_uniform"}, {"normal"}, {"choice"}, {"choice", "weights"})

_NORMAL_TAIL = 0.5e-6
"""The share of a normal distribution that is left out at each end, so that it has ends which can be checked."""
NORMAL_REACH = -NormalDist().inv_cdf(_NORMAL_TAIL)
"""How many standard deviations a normal draw can lie from its mean, which is about 4.9."""


def is_distribution(value: Any) -> bool:
    """Whether a study's value is meant as a distribution. It may still be a wrong one."""
    return isinstance(value, Mapping) and any(kind in value for kind in KINDS)


def draw_shares(stream: str, seeds: Ints, tasks: Ints) -> Floats:
    """Make one uniform draw in [0, 1) for each episode, from its seed, its task and the stream's name alone."""
    high_53_bits = stream_keys(f"sample {stream}", seeds, tasks) >> np.uint64(11)
    return high_53_bits.astype(np.float64) * 2.0**-53


class Distribution(Component):
    """What a value is drawn from."""

    uniform: PerChannel | None = None
    """The lower and upper end of a range."""
    log_uniform: PerChannel | None = None
    """The lower and upper end of a range, over which the logarithm is uniform."""
    normal: PerChannel | None = None
    """The mean and the standard deviation. The furthest millionth, beyond 4.9 deviations, is never drawn."""
    choice: list[Any] | None = None
    """The values to choose among."""
    weights: Sizes | None = None
    """With `choice`, how likely each value is. By default they are equally likely."""

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if self.model_fields_set not in _KEYS_OF_EACH_FORM:
            raise ValueError(f"give one of {FORMS}")
        if "choice" in self.model_fields_set:
            self._check_choice()
        elif "normal" in self.model_fields_set:
            self._check_normal()
        else:
            self._check_range()
        return self

    def _check_choice(self) -> None:
        weights = self._weights
        if not (isinstance(weights, tuple) and len(weights) == len(self.choice or ()) and any(weights)):
            raise ValueError("choice needs some values, and weights one number for each, not all zero")

    def _check_normal(self) -> None:
        if not (isinstance(self.normal, tuple) and len(self.normal) == 2 and self.normal[1] >= 0):
            raise ValueError("normal is a mean and a standard deviation that is not negative, such as [1, 0.05]")

    def _check_range(self) -> None:
        ends = self._pair
        if not (isinstance(ends, tuple) and len(ends) == 2 and ends[0] <= ends[1]):
            raise ValueError("a range is its lower and its upper end, such as [0.5, 2]")
        if self.log_uniform is not None and ends[0] <= 0:
            raise ValueError("log_uniform needs a range above 0")

    @property
    def _weights(self) -> Any:
        if self.weights is None:
            return (1,) * len(self.choice or ())
        return self.weights

    @property
    def _pair(self) -> Any:
        """The two numbers that define it, unless it is a choice."""
        return self.uniform or self.log_uniform or self.normal

    def extremes(self, *, whole: bool = False) -> list[Any]:
        """List its least and its greatest value, or each choice that can be drawn. `values` explains `whole`."""
        if self.choice is not None:
            return [value for value, weight in zip(self.choice, self._weights, strict=True) if weight]
        low, high = self._pair
        if self.normal is not None:
            mean, std = self._pair
            low = mean - NORMAL_REACH * std
            high = mean + NORMAL_REACH * std
        if whole:
            return [round(low), round(high)]
        return [low, high]

    def values(self, shares: Floats, *, whole: bool = False) -> list[Any]:
        """Give the value that each uniform draw picks.

        Args:
            shares: Draws in [0, 1), of shape (draws,).
            whole: Whether to give whole numbers. A range then includes both of its ends, and a normal draw is rounded.
                A choice is given as it was written.
        """
        if self.choice is not None:
            edges = np.cumsum(self._weights)
            places = np.searchsorted(edges, shares * edges[-1], side="right")
            return [self.choice[place] for place in places.tolist()]
        if self.normal is not None:
            return self._normal_values(shares, whole=whole)
        return self._range_values(shares, whole=whole)

    def _normal_values(self, shares: Floats, *, whole: bool) -> list[Any]:
        mean, std = self._pair
        kept_shares = _NORMAL_TAIL + shares * (1 - 2 * _NORMAL_TAIL)
        deviations = map(NormalDist().inv_cdf, kept_shares.tolist())
        values = [mean + std * deviation for deviation in deviations]
        if whole:
            return [round(value) for value in values]
        return values

    def _range_values(self, shares: Floats, *, whole: bool) -> list[Any]:
        low, high = np.array(self._pair)
        stop = high + int(whole)  # Whole numbers are rounded down, so the last needs a range above it.
        interpolate = _interpolate_linearly if self.log_uniform is None else _interpolate_geometrically
        values: list[float] = np.minimum(interpolate(low, stop, shares), high).tolist()
        if whole:
            return [int(value) for value in values]
        return values


def _interpolate_linearly(low: float, high: float, shares: Floats) -> Floats:
    return low + shares * (high - low)


def _interpolate_geometrically(low: float, high: float, shares: Floats) -> Floats:
    return low * (high / low) ** shares
