"""The PID controller, with a filtered derivative, limits and anti-windup."""

import math
from typing import Annotated, Any, Literal

import numpy as np

from situated.controllers.base import Plant, Policy, Regulator
from situated.controllers.bounds import fit_bounds, is_pair_of_numbers, list_pairs
from situated.controllers.proportional import check_one_command_per_reading
from situated.core.arrays import Floats, State, broadcast_to_channels
from situated.core.errors import InputError
from situated.core.fields import FieldCheck, PerChannel, Period, Sizes
from situated.core.jit import kernel
from situated.core.lanes import Lanes

_GAIN_KEYS = ("kp", "ki", "kd")


def _check_limits(value: Any) -> list[Any]:
    for pair in list_pairs(value):
        if not (is_pair_of_numbers(pair) and pair[0] < pair[1]):
            raise ValueError(
                "must be the lowest and the highest command, such as [-12, 12], or a pair for each channel"
            )
    return list(value)


Limits = Annotated[list[Any], FieldCheck(_check_limits, "[low, high], or one pair per channel", {"type": "array"})]


class Pid(Regulator):
    """-(kp * e + ki * dt * the sum of e so far + kd * (e - the previous e) / dt), where e is what is observed.

    The sum includes this step's e. On a plant the e before step 0 is zero, and elsewhere it is that of step 0.
    """

    kind: Literal["pid"] = "pid"
    kp: PerChannel = 0.0
    """The proportional gain."""
    ki: PerChannel = 0.0
    """The integral gain."""
    kd: PerChannel = 0.0
    """The derivative gain."""
    dt: Period | None = None
    """Its period, in seconds. Default: the world's step period, or 1 in a built-in world that has none."""
    assumed_dt: Period | None = None
    """The period that its arithmetic uses, where that is not the one at which it is asked."""
    derivative: Literal["error", "output"] | None = None
    """What the derivative is taken of. Default: the error."""
    filter_ms: Sizes | None = None
    """The time constant of a first-order filter on the derivative."""
    limits: Limits | None = None
    """The command's bounds. For anti-windup, the integral grows no further than takes the command to one."""

    def regulate(self, world: Plant) -> Policy:
        check_one_command_per_reading(self.kind, world)
        width = world.error_width
        kp = broadcast_to_channels("kp", self.kp, width)
        ki = broadcast_to_channels("ki", self.ki, width)
        kd = broadcast_to_channels("kd", self.kd, width)
        if self.model_fields_set.isdisjoint(_GAIN_KEYS):
            raise InputError("it has no gain. Give kp, ki or kd.")
        period = self._choose_period(world, depends_on_time=bool(ki.any() or kd.any()))
        limits = self._fit_limits(width)
        lag = broadcast_to_channels("filter_ms", self.filter_ms or 0.0, width) / 1000
        settings = np.column_stack([kp, ki, kd, lag, limits])
        return _Pid(world, settings, period, differentiates_output=self.derivative == "output")

    def _choose_period(self, world: Plant, *, depends_on_time: bool) -> float:
        """Give the period that its arithmetic uses: in seconds, or one step in a built-in world without time."""
        if self.dt and world.dt and not math.isclose(self.dt, world.dt):
            raise InputError(
                f"its dt is {self.dt:g} s, and it would be asked every {world.dt:g} s. Leave dt out, or run it at its "
                f'own rate with execute = "{self.dt:g} s". If its code really assumes the wrong period, give that as '
                "assumed_dt."
            )
        for period in (self.assumed_dt, self.dt, world.dt):
            if period:
                return period
        if world.seeded and depends_on_time:
            raise InputError("dt is missing. This environment's step period is not known, and ki and kd depend on it.")
        if self.filter_ms:
            raise InputError("filter_ms needs the step period, and this world has none. Give dt.")
        return 1.0

    def _fit_limits(self, width: int) -> Floats:
        """Give the lowest and highest command of each channel, as (channels, 2)."""
        pairs = [[-np.inf, np.inf]]
        if self.limits:
            pairs = list_pairs(self.limits)
        return np.broadcast_to(np.hstack(fit_bounds("limits", pairs, width)), (width, 2))


class _Pid(Policy):
    """A PID controller for each channel, whose arithmetic is `_step_pid`."""

    def __init__(self, world: Plant, settings: Floats, dt: float, *, differentiates_output: bool) -> None:
        self._world = world
        self._settings = settings
        self._dt = dt
        self._differentiates_output = differentiates_output

    def start(self, lanes: Lanes) -> State:
        shape = (self._world.error_width, len(lanes))
        return {name: np.zeros(shape) for name in ("previous", "integral", "slope")}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        error = self._world.error(observed)
        differenced = error
        if self._differentiates_output:
            differenced = self._world.output(observed)
        # Only the error of a plant that was at rest is known before step 0. Anything else starts with no slope.
        if lanes.step == 0 and (self._differentiates_output or not self._world.tracks):
            state["previous"][:] = differenced
        return _step_pid(
            self._settings, self._dt, error, differenced, state["previous"], state["integral"], state["slope"]
        )


@kernel
def _step_pid(
    settings: Floats,
    dt: float,
    errors: Floats,
    differenced: Floats,
    previous: Floats,
    integrals: Floats,
    slopes: Floats,
) -> Floats:
    """Give one step's commands, and update the last three arrays. All but `settings` are (channels, lanes).

    Args:
        settings: For each channel: kp, ki, kd, the filter's time constant in seconds, and the command's two limits.
        dt: The period.
        errors: The output less its goal.
        differenced: What the derivative is taken of.
        previous: The value of `differenced` on the step before.
        integrals: The integral of the error so far.
        slopes: The filtered derivative on the step before.
    """
    commands = np.empty(errors.shape)
    for channel in range(len(errors)):
        kp, ki, kd, lag, low, high = settings[channel]
        for lane in range(errors.shape[1]):
            error = errors[channel, lane]
            old_integral = integrals[channel, lane]
            integral = old_integral + dt * error
            change = differenced[channel, lane] - previous[channel, lane]
            slope = (lag * slopes[channel, lane] + change) / (lag + dt) if lag else change / dt

            # A gain of zero must not make NaN of a term that has overflowed.
            p_term = kp * error if kp else 0.0
            i_term = ki * integral if ki else 0.0
            d_term = kd * slope if kd else 0.0
            command = -(p_term + i_term + d_term)

            if command > high or command < low:
                bound = high if command > high else low
                is_winding_up = (command - bound) * ki * error < 0
                if is_winding_up:
                    integral_at_bound = -(bound + p_term + d_term) / ki
                    least = min(old_integral, integral)
                    most = max(old_integral, integral)
                    integral = min(max(integral_at_bound, least), most)
                command = bound

            previous[channel, lane] = differenced[channel, lane]
            integrals[channel, lane] = integral
            slopes[channel, lane] = slope
            commands[channel, lane] = command
    return commands
