"""How the robot of a margin's own study follows its commands, as far as that study declares it."""

import math
from typing import Any, NamedTuple

import numpy as np

from situated.analysis.stacks import StageTable
from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.fields import is_number
from situated.core.systems import StateSpace
from situated.identification.against.margins import MarginStudy, kind_of
from situated.identification.ringing import Ringing, measure_ringing
from situated.identification.uncertainty import Estimate
from situated.worlds.plant.linear import LinearDynamics

ALIKE = 1.15
"""Two lags or gains that differ by no more than this factor are taken to be of one system."""

_SLOTS_IN_THE_LOOP = ("actuator", "sensor")
_KEYS_OF_AN_UNEVEN_STAGE = {"channels", "start", "stop", "rate", "jitter"}
"""A stage with one of these may not act alike on each channel and step, so the simulation gets no credit for it."""
_LINEAR_SYSTEM_KEYS = ("num", "den", "a", "b", "c", "d")
_SLOWEST_DECAY = 1e-9
"""In 1 / seconds. A system with a pole that decays more slowly never levels off."""


class Response(NamedTuple):
    """How a state follows its command. The defaults are those of a state that equals it."""

    delay_ms: float = 0.0
    lag_ms: float = 0.0
    """The time by which it trails a slow ramp, beyond the delay."""
    gain: float = 1.0
    ringing: Ringing = Ringing()
    top_speed: float = math.inf
    """In the state's units a second."""
    backlash: float = 0.0
    """The full width of the backlash, in the state's units."""


def factor_between(first: float, second: float) -> float:
    """Give the larger magnitude over the smaller. It is infinite if the signs differ, or if either is 0."""
    if first * second > 0:
        return max(first / second, second / first)
    return math.inf


def _build_linear_system(study: MarginStudy) -> StateSpace | None:
    """Build a study's world with the parameters that its stack gives it. None unless it is continuous and linear."""
    world = study.world
    tables = {key: world[key] for key in _LINEAR_SYSTEM_KEYS if key in world}
    is_continuous = world.get("kind") == "plant" or world.get("continuous")
    if not (tables and is_continuous):
        return None
    parameters = {}
    for name, nominal in world.get("parameters", {}).items():
        value = study.stack.get("body.set", {}).get(name, nominal)
        factor = study.stack.get("body.scale", {}).get(name, 1.0)
        if not (is_number(value) and is_number(factor)):
            return None
        parameters[name] = value * factor
    try:
        return LinearDynamics(tables, parameters, world["dt"]).system(tuple(parameters.values()))
    except InputError:
        return None


def _find_linear_response(system: StateSpace, index: int) -> Response | None:
    """Give the response of one output of a continuous system to the input with the same index.

    Its lag is the mean time of its impulse response. None unless the system is stable and has a DC gain.
    """
    poles = np.linalg.eigvals(system.a)
    if poles.real.max() > -_SLOWEST_DECAY:
        return None
    output_row = system.c[index]
    feedthrough = system.d[index, index]
    steady_state = -np.linalg.solve(system.a, system.b[:, index])
    gain = float(output_row @ steady_state + feedthrough)
    if not gain:
        return None
    mean_time_s = float(-output_row @ np.linalg.solve(system.a, steady_state)) / gain

    def frequency_response(radians_a_ms: Floats) -> Any:
        s_minus_a = 1000j * radians_a_ms[:, None, None] * np.eye(len(system.a)) - system.a
        states = np.linalg.solve(s_minus_a, system.b[:, [index]])[..., 0]
        return states @ output_row + feedthrough

    slowest_ms = 1000 / float(np.abs(poles).min())
    ringing = measure_ringing(frequency_response, slowest_ms)
    return Response(lag_ms=1000 * max(mean_time_s, 0.0), gain=gain, ringing=ringing)


def _find_servo_response(study: MarginStudy) -> Response | None:
    """Give the response of a robot's quickest joint. Under a servo it trails a ramp by kd / kp, whatever its inertia.

    It is None if the world has no servos, if some kp is 0, or if the stack changes their gains.
    """
    servo = study.world.get("servo")
    are_gains_changed = any("kp" in keys or "kd" in keys for keys in study.stack.values())
    if not servo or are_gains_changed or not np.all(servo["kp"]):
        return None
    lags_s = np.divide(servo["kd"], servo["kp"])
    return Response(lag_ms=1000 * float(np.min(lags_s)))


class SimulatedRobot:
    """The responses that a margin's study is known to have.

    Args:
        study: The margin's study.
        channel_count: How many commands the log has. A channel is given by its command's index.
    """

    def __init__(self, study: MarginStudy, channel_count: int) -> None:
        self._study = study
        self._channel_count = channel_count
        self._system = _build_linear_system(study)
        self._servo_response = _find_servo_response(study)

    @property
    def has_known_plant(self) -> bool:
        """Whether the study declares its world's dynamics as a continuous linear system."""
        return self._system is not None

    def find_counterpart(
        self, channel: int, lag_ms: Estimate | None, gain: Estimate | None, varied_path: str
    ) -> Response:
        """Give what in the simulation stands for a measured channel: its stages, with or without its plant.

        A log may be of the plant itself, or of an actuator in front of it, which the simulation takes to be perfect.
        The plant counts only if the channel looks like it.

        Args:
            channel: The index of the channel's command.
            lag_ms: The channel's measured lag, if the log identifies it.
            gain: Its measured gain, likewise.
            varied_path: The margin's path, whose stage is left out.
        """
        stages = self._combine_stages(channel, varied_path)
        plant = self._find_plant_response(channel)
        if plant is None or lag_ms is None or gain is None:
            return stages
        with_plant = stages._replace(
            lag_ms=stages.lag_ms + plant.lag_ms,
            gain=stages.gain * plant.gain,
            ringing=plant.ringing,
            top_speed=stages.top_speed * abs(plant.gain),
            backlash=stages.backlash * abs(plant.gain),
        )
        shortest_ms, longest_ms = lag_ms.interval
        if ALIKE * longest_ms < with_plant.lag_ms:  # The channel is too quick to include the plant.
            return stages
        has_plants_lag = shortest_ms <= ALIKE * with_plant.lag_ms
        has_plants_gain = factor_between(gain.value, with_plant.gain) <= factor_between(gain.value, stages.gain)
        if has_plants_lag or has_plants_gain:
            return with_plant
        return stages

    def _find_plant_response(self, channel: int) -> Response | None:
        """Give the world's own response on a channel, if that is known."""
        if self._servo_response is not None:
            return self._servo_response
        if self._system is None:
            return None
        if self._system.d.shape == (1, 1):
            return _find_linear_response(self._system, 0)
        if self._system.d.shape == (self._channel_count, self._channel_count):
            return _find_linear_response(self._system, channel)
        return None

    def _combine_stages(self, channel: int, varied_path: str) -> Response:
        """Give what the stack adds to a channel throughout an episode, apart from the stage that is varied."""
        response = Response()
        for part, keys in self._study.stack.items():
            is_in_the_loop = part.partition(".")[0] in _SLOTS_IN_THE_LOOP
            is_varied = varied_path.startswith(f"{part}.")
            if is_in_the_loop and not is_varied and _KEYS_OF_AN_UNEVEN_STAGE.isdisjoint(keys):
                response = self._add_stage(response, kind_of(part, keys), keys, channel)
        return response

    def _add_stage(self, response: Response, kind: str, keys: StageTable, channel: int) -> Response:
        """Add one stage to a response. A stage of a kind that a response does not describe adds nothing."""
        if kind == "delay":
            return response._replace(delay_ms=response.delay_ms + self._read_delay_ms(keys, channel))
        if kind == "lag":
            return response._replace(lag_ms=response.lag_ms + self._read_lag_ms(keys, channel))
        if kind == "gain":
            factor = self._read_number(keys, "factor", channel, default=1)
            return response._replace(gain=response.gain * factor)
        if kind == "slew":
            top_speed = self._read_number(keys, "per_second", channel, default=math.inf)
            return response._replace(top_speed=min(response.top_speed, top_speed))
        if kind == "backlash":
            return response._replace(backlash=response.backlash + self._read_number(keys, "width", channel))
        return response

    def _read_delay_ms(self, keys: StageTable, channel: int) -> float:
        if delay_ms := self._read_number(keys, "ms", channel):
            return delay_ms
        return self._study.step_ms * self._read_number(keys, "steps", channel)

    def _read_lag_ms(self, keys: StageTable, channel: int) -> float:
        """Give a lag's time constant, which its stage may declare by the share that it keeps on each step."""
        keep = self._read_number(keys, "keep", channel)
        if 0 < keep < 1:
            return -self._study.step_ms / math.log(keep)
        return self._read_number(keys, "ms", channel)

    def _read_number(self, keys: StageTable, key: str, channel: int, default: float = 0) -> float:
        """Give a stage's value on one channel, or the `default` if that is missing, 0 or no plain number."""
        value = keys.get(key)
        if isinstance(value, list) and len(value) == self._channel_count:
            value = value[channel]
        if isinstance(value, int | float) and value:
            return float(value)
        return default
