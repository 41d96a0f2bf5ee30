"""The ways in which a state may follow its command. Sizes are shares of the command's range."""

import cmath
from typing import Any, NamedTuple

import numpy as np

_LEAST_APART = 1e-6
"""Partial fractions need lags that differ."""


class Shape(NamedTuple):
    """From the command on: a delay, a gap, a speed limit, the lags, and another gap. A part that is 0 is absent."""

    delay: float
    lag: float = 0.0
    swing: float = 0.0
    """The denominator is 1 + lag s + lag swing s^2. So a short swing is a second lag, and a long one rings."""
    third_lag: float = 0.0
    fourth_lag: float = 0.0
    lead: float = 0.0
    """The numerator is 1 + lead s."""
    drift: float = 0.0
    """A lag that is far longer than the log, which makes an integrator."""
    crossing: float = 0.0
    """How long the command's range takes at the top speed."""
    limited_share: float = 0.0
    """1 if it is the lag's own speed that is limited, and 0 if the command is slewed before it."""
    input_play: float = 0.0
    output_play: float = 0.0

    @property
    def whole_lag(self) -> float:
        """How far it trails a slow ramp, beyond its delay."""
        return self.lag + self.third_lag + self.fourth_lag - self.lead

    @property
    def is_first_order(self) -> bool:
        return self == Shape(self.delay, self.lag)

    @property
    def has_play(self) -> bool:
        return bool(self.input_play or self.output_play)

    def lags(self) -> list[complex]:
        """The time constants, of which a pair that rings is complex."""
        first_two: list[complex] = [self.lag]
        if self.swing:
            slower = (self.lag + cmath.sqrt(self.lag * (self.lag - 4 * self.swing))) / 2
            quicker = slower.conjugate() if slower.imag else self.lag * self.swing / slower
            first_two = [slower, quicker]
        lags: list[complex] = []
        for lag in (*first_two, self.third_lag, self.fourth_lag, self.drift):
            is_repeated = any(abs(lag - other) < _LEAST_APART * abs(lag) for other in lags)
            if lag:
                lags.append(lag.real * (1 + 2 * _LEAST_APART) if is_repeated else lag)
        return lags

    def partial_fractions(self) -> tuple[Any, Any]:
        """The lags, and the weight of each in a sum that equals their product."""
        lags = self.lags()
        weights = []
        for place, lag in enumerate(lags):
            weight = 1 - self.lead / lag
            for other in lags[:place] + lags[place + 1 :]:
                weight *= lag / (lag - other)
            weights.append(weight)
        return np.array(lags, np.complex128), np.array(weights, np.complex128)

    def with_values(self, **values: float) -> "Shape":
        return self._replace(**values)
