"""How the robot of a margin's own study follows its commands, as far as that study declares it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.fields import is_number
from situated.core.systems import StateSpace
from situated.identification.ringing import Ringing, measure_ringing
from situated.identification.uncertainty import Estimate
from situated.study.changes import Parts
from situated.worlds.plant.linear import LinearDynamics

ALIKE = 1.15
"""Two lags or gains that differ by no more than this factor are taken to be of one system."""
_IN_THE_LOOP = ("actuator", "sensor")
_NOT_THROUGHOUT = {"channels", "start", "stop", "rate", "jitter"}


class Response(NamedTuple):
    delay_ms: float = 0.0
    lag_ms: float = 0.0
    gain: float = 1.0
    ringing: Ringing = Ringing()
    top_speed: float = math.inf
    backlash: float = 0.0


def kind_of(part: str, keys: Mapping[str, Any]) -> str:
    return str(keys.get("kind", part.rpartition(".")[2]))


def ratio(first: float, second: float) -> float:
    """The larger over the smaller. It is infinite if their signs differ."""
    return max(first / second, second / first) if first * second > 0 else math.inf


def _declared_system(world: Mapping[str, Any], stack: Parts) -> StateSpace | None:
    """None unless the world is a continuous linear system."""
    tables = {key: world[key] for key in ("num", "den", *"abcd") if key in world}
    if not tables or not (world.get("kind") == "plant" or world.get("continuous")):
        return None
    parameters = dict(world.get("parameters", {}))
    for name in parameters:
        value = stack.get("body.set", {}).get(name, parameters[name])
        factor = stack.get("body.scale", {}).get(name, 1.0)
        if not (is_number(value) and is_number(factor)):
            return None
        parameters[name] = value * factor
    try:
        return LinearDynamics(tables, parameters, world["dt"]).system(tuple(parameters.values()))
    except InputError:
        return None


def _servo(world: Mapping[str, Any], stack: Parts) -> Response | None:
    """A joint under a servo trails a ramp by kd / kp, whatever its inertia. This is the quickest joint."""
    servo = world.get("servo")
    is_changed = any({"kp", "kd"} & set(keys) for keys in stack.values())
    if not servo or is_changed or not np.all(servo["kp"]):
        return None
    return Response(lag_ms=1000 * float(np.min(np.divide(servo["kd"], servo["kp"]))))


class Simulated:
    def __init__(self, world: Mapping[str, Any], stack: Parts, dt: float | None, channels: int) -> None:
        self._stack, self._channels = stack, channels
        self._step_ms = 1000 * (dt or 0.0)
        self._system = _declared_system(world, stack)
        self._servo = _servo(world, stack)

    @property
    def knows_its_plant(self) -> bool:
        return self._system is not None

    def _plant(self, channel: int) -> Response | None:
        """Its steady gain, and the mean time of its impulse response as a lag. None if it never levels off."""
        system = self._system
        if system is None or np.linalg.eigvals(system.a).real.max() > -1e-9:
            return None
        if system.d.shape not in ((1, 1), (self._channels, self._channels)):
            return None
        place = min(channel, len(system.d) - 1)
        settled = -np.linalg.solve(system.a, system.b[:, place])
        gain = float(system.c[place] @ settled + system.d[place, place])
        if not gain:
            return None
        seconds = float(-system.c[place] @ np.linalg.solve(system.a, settled)) / gain

        def response(rates: Floats) -> Any:
            shifted = 1000j * rates[:, None, None] * np.eye(len(system.a)) - system.a
            return np.linalg.solve(shifted, system.b[:, [place]])[..., 0] @ system.c[place] + system.d[place, place]

        slowest_ms = 1000 / float(np.abs(np.linalg.eigvals(system.a)).min())
        return Response(lag_ms=1000 * max(seconds, 0.0), gain=gain, ringing=measure_ringing(response, slowest_ms))

    def _number(self, keys: Mapping[str, Any], key: str, channel: int) -> float | None:
        value = keys.get(key)
        if isinstance(value, list) and len(value) == self._channels:
            value = value[channel]
        return float(value) if isinstance(value, int | float) else None

    def stages(self, channel: int, without: str) -> Response:
        """What the stack adds throughout an episode, apart from the stage that the path `without` is in."""
        delay_ms, lag_ms, gain, ringing, top_speed, backlash = Response()
        for part, keys in self._stack.items():
            if (
                part.partition(".")[0] not in _IN_THE_LOOP
                or without.startswith(f"{part}.")
                or _NOT_THROUGHOUT & set(keys)
            ):
                continue
            kind, ms = kind_of(part, keys), self._number(keys, "ms", channel)
            if kind == "delay":
                delay_ms += ms or self._step_ms * (self._number(keys, "steps", channel) or 0)
            elif kind == "lag" and 0 < (keep := self._number(keys, "keep", channel) or 0) < 1:
                lag_ms += -self._step_ms / math.log(keep)
            elif kind == "lag":
                lag_ms += ms or 0
            elif kind == "gain":
                gain *= self._number(keys, "factor", channel) or 1
            elif kind == "slew":
                top_speed = min(top_speed, self._number(keys, "per_second", channel) or math.inf)
            elif kind == "backlash":
                backlash += self._number(keys, "width", channel) or 0
        return Response(delay_ms, lag_ms, gain, ringing, top_speed, backlash)

    def counterpart(self, channel: int, lag_ms: Estimate | None, gain: Estimate | None, without: str) -> Response:
        """What in the simulation stands for a channel with that lag and that gain.

        A log may be of the plant itself, or of an actuator in front of it, which the simulation takes to be perfect.
        """
        stages, plant = self.stages(channel, without), self._servo or self._plant(channel)
        if plant is None or lag_ms is None or gain is None:
            return stages
        whole = stages._replace(
            lag_ms=stages.lag_ms + plant.lag_ms,
            gain=stages.gain * plant.gain,
            ringing=plant.ringing,
            top_speed=stages.top_speed * abs(plant.gain),
            backlash=stages.backlash * abs(plant.gain),
        )
        shortest, longest = lag_ms.interval
        if ALIKE * longest < whole.lag_ms:
            return stages
        has_its_lag = shortest <= ALIKE * whole.lag_ms
        return whole if has_its_lag or ratio(gain.value, whole.gain) <= ratio(gain.value, stages.gain) else stages
