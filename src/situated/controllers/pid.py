from typing import Annotated, Literal

import numpy as np

from situated.controllers.base import Controller, Plant, Policy
from situated.controllers.proportional import check_one_command_per_reading
from situated.core.arrays import Floats, State, spread
from situated.core.component import PerChannel, numeric
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.usercode.loading import UserCode


class Pid(Controller):
    """-(kp * e + ki * dt * the sum of e so far + kd * (e - the previous e) / dt), where e is what is observed.

    The sum includes this step's e, and the difference is zero at step 0.
    """

    kind: Literal["pid"] = "pid"
    kp: PerChannel = 0.0
    ki: PerChannel = 0.0
    kd: PerChannel = 0.0
    dt: Annotated[float, numeric(least=1e-12)] | None = None
    """Default: the world's step period, or 1 in a built-in world that has none."""

    def open(self, world: Plant, code: UserCode) -> Policy:
        check_one_command_per_reading(self.kind, world)
        gains = [spread(key, getattr(self, key), world.reading.width)[:, None] for key in ("kp", "ki", "kd")]
        if not {"kp", "ki", "kd"} & self.model_fields_set:
            raise InputError("it has no gain. Give kp, ki or kd.")
        if world.seeded and not (self.dt or world.dt) and np.any(gains[1:]):
            raise InputError("dt is missing. This environment's step period is not known, and ki and kd depend on it.")
        return _Pid(gains, self.dt or world.dt or 1.0)


class _Pid(Policy):
    def __init__(self, gains: list[Floats], dt: float) -> None:
        self._gains, self._dt = gains, dt

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        slope = (observed - state.get("previous", observed)) / self._dt
        state["previous"], state["integral"] = observed, state.get("integral", 0.0) + self._dt * observed
        terms = zip(self._gains, (observed, state["integral"], slope), strict=True)
        command: Floats = -np.sum([np.where(gain == 0, 0.0, gain * term) for gain, term in terms], axis=0)
        return command
