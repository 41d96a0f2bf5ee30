"""The models of how a state follows its command, apart from the gain and the noise."""

import cmath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Complexes = NDArray[np.complex128]

BACKLASHES = ("output_backlash", "input_backlash")
"""The parameters that are widths of a backlash."""
LAG_SIGNS = {"lag": 1, "third_lag": 1, "fourth_lag": 1, "lead": -1}
"""The derivative of `Model.whole_lag` by each parameter that it depends on."""

_LEAST_APART = 1e-6
"""Partial fractions need time constants that differ, by at least this share."""


class Model(NamedTuple):
    """A response with a steady gain of 1. A part whose parameter is 0 is absent.

    The command passes through a delay, backlash, a speed limit, a transfer function, and backlash again. The transfer
    function is

                                                1 + lead s
        ------------------------------------------------------------------------------------------
        (1 + lag s + lag second_lag s^2) (1 + third_lag s) (1 + fourth_lag s) (1 + integrator_lag s)

    Times are in the log's periods, and widths in shares of the command's range.
    """

    delay: float
    lag: float = 0.0
    second_lag: float = 0.0
    """While it is short beside `lag`, this is about a second time constant. Beyond a quarter of it, the pair rings."""
    third_lag: float = 0.0
    fourth_lag: float = 0.0
    lead: float = 0.0
    integrator_lag: float = 0.0
    """A lag that is far longer than the log, which makes an integrator."""
    slew_time: float = 0.0
    """How long the command's range takes at the top speed."""
    limited_share: float = 0.0
    """1 if it is the lag's own speed that is limited, and 0 if the command is slewed before it."""
    input_backlash: float = 0.0
    output_backlash: float = 0.0

    @property
    def whole_lag(self) -> float:
        """The time by which it trails a slow ramp, beyond its delay. An integrator does not count."""
        return self.lag + self.third_lag + self.fourth_lag - self.lead

    @property
    def total_time(self) -> float:
        """The delay and the whole lag together."""
        return self.delay + self.whole_lag

    @property
    def is_first_order(self) -> bool:
        """Whether it has no part besides its delay and its first lag."""
        return self == Model(self.delay, self.lag)

    @property
    def has_backlash(self) -> bool:
        return bool(self.input_backlash or self.output_backlash)

    @property
    def is_linear(self) -> bool:
        return not (self.slew_time or self.has_backlash)

    def _factor_quadratic(self) -> list[complex]:
        """Give the time constants of the denominator's first factor, the slower first."""
        if not self.second_lag:
            return [self.lag]
        slower = (self.lag + cmath.sqrt(self.lag * (self.lag - 4 * self.second_lag))) / 2
        if slower.imag:
            return [slower, slower.conjugate()]
        return [slower, self.lag * self.second_lag / slower]

    def time_constants(self) -> list[complex]:
        """List the denominator's time constants. A pair that rings is complex, and a repeated one is moved a little."""
        distinct: list[complex] = []
        for constant in (*self._factor_quadratic(), self.third_lag, self.fourth_lag, self.integrator_lag):
            if not constant:
                continue
            for other in distinct:
                if abs(constant - other) < _LEAST_APART * abs(constant):
                    distinct.append(constant.real * (1 + 2 * _LEAST_APART))
                    break
            else:
                distinct.append(constant)
        return distinct

    def partial_fractions(self) -> tuple[Complexes, Complexes]:
        """Expand the transfer function into a sum of terms `weight / (1 + time_constant s)`.

        Returns:
            The time constants and their weights. Both are empty for a model with no lag.
        """
        constants = self.time_constants()
        weights = []
        for index, constant in enumerate(constants):
            weight = 1 - self.lead / constant
            for other in constants[:index] + constants[index + 1 :]:
                weight *= constant / (constant - other)
            weights.append(weight)
        return np.array(constants, np.complex128), np.array(weights, np.complex128)

    def with_values(self, **values: float) -> "Model":
        return self._replace(**values)
