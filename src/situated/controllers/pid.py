import math
from typing import Annotated, Any, Literal

import numpy as np

from situated.controllers.base import Plant, Policy, Regulator
from situated.controllers.proportional import check_one_command_per_reading
from situated.core.arrays import Floats, State, spread
from situated.core.component import FieldCheck, PerChannel, Period, Sizes, is_number
from situated.core.errors import InputError
from situated.core.jit import kernel
from situated.core.lanes import Lanes


def _limits(value: Any) -> list[Any]:
    pairs = value if isinstance(value, list) and value and isinstance(value[0], list) else [value]
    for pair in pairs:
        if not (isinstance(pair, list) and len(pair) == 2 and all(map(is_number, pair)) and pair[0] < pair[1]):
            raise ValueError(
                "must be the lowest and the highest command, such as [-12, 12], or a pair for each channel"
            )
    return list(value)


class Pid(Regulator):
    """-(kp * e + ki * dt * the sum of e so far + kd * (e - the previous e) / dt), where e is what is observed.

    The sum includes this step's e. On a plant the e before step 0 is zero, and elsewhere it is that of step 0.
    """

    kind: Literal["pid"] = "pid"
    kp: PerChannel = 0.0
    ki: PerChannel = 0.0
    kd: PerChannel = 0.0
    dt: Period | None = None
    """Default: the world's step period, or 1 in a built-in world that has none."""
    assumed_dt: Period | None = None
    """The period that its arithmetic uses, where that is not the one at which it is asked."""
    derivative: Literal["error", "output"] | None = None
    """What the derivative is taken of. Default: the error."""
    filter_ms: Sizes | None = None
    """The time constant of a first-order filter on the derivative."""
    limits: (
        Annotated[list[Any], FieldCheck(_limits, "[low, high], or one pair per channel", {"type": "array"})] | None
    ) = None
    """They bound the command, and the integral grows no further than takes the command to one."""

    def regulate(self, world: Plant) -> Policy:
        check_one_command_per_reading(self.kind, world)
        gains = [spread(key, getattr(self, key), world.errors) for key in ("kp", "ki", "kd")]
        if not {"kp", "ki", "kd"} & self.model_fields_set:
            raise InputError("it has no gain. Give kp, ki or kd.")
        if self.dt and world.dt and not math.isclose(self.dt, world.dt):
            raise InputError(
                f"its dt is {self.dt:g} s, and it would be asked every {world.dt:g} s. Leave dt out, or run it at its "
                f'own rate with execute = "{self.dt:g} s". If its code really assumes the wrong period, give that as '
                "assumed_dt."
            )
        is_timed = self.assumed_dt or self.dt or world.dt
        if world.seeded and not is_timed and np.any(gains[1:]):
            raise InputError("dt is missing. This environment's step period is not known, and ki and kd depend on it.")
        if self.filter_ms and not is_timed:
            raise InputError("filter_ms needs the step period, and this world has none. Give dt.")
        pairs = np.array(self.limits or [-np.inf, np.inf], np.float64, ndmin=2)
        if len(pairs) not in (1, world.errors):
            raise InputError(f"limits has {len(pairs)} pairs for {world.errors} channel(s). Give one, or one for each.")
        lag = spread("filter_ms", self.filter_ms or 0.0, world.errors) / 1000
        settings = np.column_stack([*gains, lag, np.broadcast_to(pairs, (world.errors, 2))])
        period = self.assumed_dt or self.dt or world.dt or 1.0
        return _Pid(world, settings, period, of_output=self.derivative == "output")


class _Pid(Policy):
    def __init__(self, world: Plant, settings: Floats, dt: float, *, of_output: bool) -> None:
        self._world, self._settings, self._dt, self._of_output = world, settings, dt, of_output

    def start(self, lanes: Lanes) -> State:
        return {name: np.zeros((self._world.errors, len(lanes))) for name in ("previous", "integral", "slope")}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        error = self._world.error(observed)
        differenced = self._world.output(observed) if self._of_output else error
        if lanes.step == 0 and (self._of_output or not self._world.tracks):
            state["previous"][:] = differenced
        return _command(
            self._settings, self._dt, error, differenced, state["previous"], state["integral"], state["slope"]
        )


@kernel
def _command(
    settings: Floats,
    dt: float,
    errors: Floats,
    differenced: Floats,
    previous: Floats,
    integrals: Floats,
    slopes: Floats,
) -> Floats:
    commands = np.empty(errors.shape)
    for channel in range(len(errors)):
        kp, ki, kd, lag, low, high = settings[channel]
        for lane in range(errors.shape[1]):
            error, before = errors[channel, lane], integrals[channel, lane]
            change = differenced[channel, lane] - previous[channel, lane]
            slope = (lag * slopes[channel, lane] + change) / (lag + dt) if lag else change / dt
            integral = before + dt * error
            # A gain of zero must not make NaN of a term that has overflowed.
            p, d = kp * error if kp else 0.0, kd * slope if kd else 0.0
            command = -(p + (ki * integral if ki else 0.0) + d)
            if command > high or command < low:
                bound = high if command > high else low
                if (command - bound) * ki * error < 0:  # the integral is pushing further out
                    enough = -(bound + p + d) / ki
                    integral = min(max(enough, min(before, integral)), max(before, integral))
                command = bound
            previous[channel, lane], integrals[channel, lane] = differenced[channel, lane], integral
            slopes[channel, lane], commands[channel, lane] = slope, command
    return commands
