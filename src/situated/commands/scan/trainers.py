"""Converting the ranges of a robot's service into the units and settings of mjlab and Isaac Lab."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from situated.commands.scan.training import TrainingRange
from situated.core.component import Table
from situated.core.fields import is_number
from situated.core.robot import JOINT_POSITIONS
from situated.core.rounding import round_to_digits
from situated.engine.plan.plan import Plan
from situated.stages.push import Push
from situated.study.changes import default_kind

if TYPE_CHECKING:
    from situated.worlds.robot.hardware import Hardware

_DIGITS = 4
_ROUNDING = 1e-9
"""Keeps a delay that is a whole number of steps, but for rounding, from counting as one more or one less."""
_HALF_WIDTH_PER_STD = math.sqrt(3)
"""Uniform noise of this half-width has a standard deviation of 1."""


class DrawnNumber(NamedTuple):
    """One number that a service draws."""

    path: str
    others: Mapping[str, Any]
    """The other keys of its stage, as a fault has them under `with`."""
    faults: Sequence[str]
    low: float
    high: float


class _Settings(NamedTuple):
    """Where each trainer takes a range, and in which unit."""

    unit: str
    mjlab: str | None
    isaac_lab: str | None
    note: str | None = None


class _Converted(NamedTuple):
    low: float
    high: float
    settings: _Settings


_OBSERVATION_LAG = "ObservationTermCfg.delay_min_lag, delay_max_lag"
_UNIFORM_NOISE = "UniformNoiseCfg.n_min, n_max"
_ADDITIVE_BIAS = 'NoiseModelWithAdditiveBiasCfg.bias_noise_cfg, with operation="abs"'
_FRICTION = _Settings(
    "as a coefficient",
    'dr.geom_friction: ranges, with operation="abs"',
    "randomize_rigid_body_material: static_friction_range, dynamic_friction_range",
    "on the feet",
)


def _by_scaling(mjlab: str, isaac_lab: str | None, note: str | None = None) -> _Settings:
    operation = ', with operation="scale"'
    return _Settings("x", mjlab + operation, isaac_lab and isaac_lab + operation, note)


_SCALED = {
    "mass": _by_scaling("dr.body_mass: ranges", "randomize_rigid_body_mass: mass_distribution_params"),
    "kp": _by_scaling("dr.pd_gains: kp_range", "randomize_actuator_gains: stiffness_distribution_params"),
    "kd": _by_scaling("dr.pd_gains: kd_range", "randomize_actuator_gains: damping_distribution_params"),
    "strength": _by_scaling("dr.effort_limits: effort_limit_range", None, "the fault scales kp and kd too"),
    "damping": _by_scaling("dr.joint_damping: ranges", None),
    "armature": _by_scaling("dr.joint_armature: ranges", "randomize_joint_parameters: armature_distribution_params"),
    "frictionloss": _by_scaling(
        "dr.joint_friction: ranges", "randomize_joint_parameters: friction_distribution_params"
    ),
}
"""The settings for the parameters of a `scale` stage, which need no conversion."""
_SET = {
    "payload": _Settings(
        "kg",
        'dr.body_mass: ranges, with operation="add"',
        'randomize_rigid_body_mass: mass_distribution_params, with operation="add"',
        "on the base",
    ),
    "friction": _FRICTION,
    **{
        f"com_{axis}": _Settings(
            "m",
            f'dr.body_com_offset: ranges[{index}], with operation="add"',
            f'randomize_rigid_body_com: com_range["{axis}"]',
            "on the base",
        )
        for index, axis in enumerate("xyz")
    },
}
"""The same for a `set` stage."""


def convert_for_training(plan: Plan, ranges: Sequence[DrawnNumber]) -> list[TrainingRange] | None:
    """Give each range of a service as mjlab and Isaac Lab take it, or None unless the world is a MuJoCo robot.

    A delay is rounded outwards to whole steps. A noise or a push is given at its strongest, in both directions.
    """
    if not plan.spec.is_robot:
        return None
    from situated.worlds.robot.simulator import Robots  # It needs MuJoCo.

    world = plan.worlds[0]
    assert isinstance(world, Robots)
    return [_Conversion(plan, world.hardware, drawn).to_record() for drawn in ranges]


class _Conversion:
    """The conversion of one range."""

    def __init__(self, plan: Plan, hardware: "Hardware", drawn: DrawnNumber) -> None:
        assert plan.spec.dt is not None
        self._spec = plan.spec
        self._step_ms = 1000 * plan.spec.dt
        self._hardware = hardware
        self._drawn = drawn
        self._stack = plan.study.arms[0].parts
        self._part, _, self._key = drawn.path.rpartition(".")
        self._slot = self._part.partition(".")[0]
        self._stage: Table = {**self._stack.get(self._part, {}), **drawn.others}
        self._kind = _kind_of(self._part, self._stage)

    def to_record(self) -> TrainingRange:
        drawn = self._drawn
        converted = self._convert()
        if converted is None:
            unit = self._key if self._key in ("ms", "steps") else ""
            converted = _Converted(drawn.low, drawn.high, _Settings(unit, None, None))
        settings = converted.settings
        notes = [settings.note] if settings.note else []
        if self._list_like_stages():
            notes.append("on top of the stack's own")
        return TrainingRange(
            path=drawn.path,
            faults=list(drawn.faults),
            low=_round(converted.low),
            high=_round(converted.high),
            unit=settings.unit,
            mjlab=settings.mjlab,
            isaac_lab=settings.isaac_lab,
            note="; ".join(notes) or None,
        )

    def _list_like_stages(self) -> list[str]:
        """List the stack's other stages that do the same thing, to which the range is added."""
        parts = []
        for part, stage in self._stack.items():
            if part == self._part or _kind_of(part, stage) != self._kind:
                continue
            if self._kind in ("set", "scale"):
                if self._key in stage:
                    parts.append(part)
            elif part.startswith(f"{self._slot}."):
                parts.append(part)
        return parts

    def _convert(self) -> _Converted | None:
        """Convert the range, or give None if neither trainer has a setting for it."""
        is_on_sensor = self._slot == "sensor"
        if self._kind == "delay" and self._key in ("ms", "steps", "jitter"):
            return self._convert_delay()
        if is_on_sensor and (self._kind, self._key) in (("noise", "std"), ("bias", "offset")):
            return self._convert_sensor_error()
        if (self._kind, self._key) == ("push", "force"):
            return self._convert_push()
        if (self._kind, self._key) == ("scale", "friction"):
            return self._convert_friction()
        if (self._kind, self._key) == ("set", "slope"):
            return self._convert_slope()
        settings = {"scale": _SCALED, "set": _SET}.get(self._kind, {}).get(self._key)
        if settings is None:
            return None
        return _Converted(self._drawn.low, self._drawn.high, settings)

    def _convert_delay(self) -> _Converted | None:
        is_in_ms = self._key == "ms" or (self._key == "jitter" and "ms" in self._stage)
        steps_per_unit = 1 / self._step_ms if is_in_ms else 1
        note = "to add to the delay's own" if self._key == "jitter" else None
        if self._slot == "sensor":
            unit = f"policy steps of {self._step_ms:g} ms"
            settings = _Settings(unit, _OBSERVATION_LAG, f"{_OBSERVATION_LAG}, from 3.0", note)
        elif self._slot == "actuator":
            steps_per_unit *= self._hardware.substeps
            unit = f"physics steps of {self._step_ms / self._hardware.substeps:g} ms"
            in_isaac_lab = "DelayedPDActuatorCfg.min_delay, max_delay"
            settings = _Settings(unit, "ActuatorCfg.delay_min_lag, delay_max_lag", in_isaac_lab, note)
        else:
            return None
        low = math.floor(self._drawn.low * steps_per_unit + _ROUNDING)
        high = math.ceil(self._drawn.high * steps_per_unit - _ROUNDING)
        return _Converted(low, high, settings)

    def _convert_sensor_error(self) -> _Converted:
        assert self._spec.robot is not None
        channels = self._stage.get("channels", [])
        if not isinstance(channels, list):
            channels = [channels]
        keys = {str(channel).partition(".")[0] for channel in channels}
        units = {sensor.unit for sensor in self._spec.robot.sensors if sensor.key in keys}
        unit = units.pop() if len(units) == 1 else ""
        if "scale" in self._stage:
            unit = f"times {self._stage['scale']} {unit}".rstrip()

        if self._kind == "noise":
            half_width = _HALF_WIDTH_PER_STD * self._drawn.high
            return _Converted(-half_width, half_width, _Settings(unit, _UNIFORM_NOISE, _UNIFORM_NOISE))
        in_mjlab = "dr.encoder_bias: bias_range" if keys == {JOINT_POSITIONS} else _ADDITIVE_BIAS
        settings = _Settings(unit, in_mjlab, _ADDITIVE_BIAS, "a trainer draws each channel by itself")
        return _Converted(self._drawn.low, self._drawn.high, settings)

    def _convert_push(self) -> _Converted | None:
        """Give the speed that the strongest push would give the whole robot, which is what a trainer adds to it."""
        base = self._hardware.base_body
        if base is None:
            return None
        stage = self._spec.clock.convert_to_steps(Push, self._stage, self._part)
        steps = stage.get("duration", 1)
        if "duration" not in stage and "every" not in stage and "stop" in stage:
            start = stage.get("start", 0)
            steps = stage["stop"] - start if is_number(start) and is_number(stage["stop"]) else None
        if not is_number(steps):
            return None
        force = max(abs(self._drawn.low), abs(self._drawn.high))
        speed = force * steps * self._step_ms / 1000 / float(self._hardware.model.body_subtreemass[base])
        setting = "push_by_setting_velocity: velocity_range"
        is_level = stage.get("direction") == "random"
        note = "in x and y" if is_level else f"along {stage.get('direction')}"
        return _Converted(-speed, speed, _Settings("m/s", setting, setting, note))

    def _convert_friction(self) -> _Converted | None:
        """Give the coefficients that the multiples come to, between the feet and the ground."""
        ground = self._hardware.ground
        if ground is None or self._list_like_stages():
            return None
        nominal = ground.friction_underfoot(self._hardware.start[: self._hardware.model.nq])
        for part, stage in self._stack.items():
            if _kind_of(part, stage) == "set":
                nominal = stage.get("friction", nominal)
        if nominal is None or not is_number(nominal):
            return None
        return _Converted(nominal * self._drawn.low, nominal * self._drawn.high, _FRICTION)

    def _convert_slope(self) -> _Converted:
        """Give the gradients of a pyramid, which a robot meets from any side."""
        steepest = max(abs(self._drawn.low), abs(self._drawn.high))
        setting = "HfPyramidSlopedTerrainCfg.slope_range"
        return _Converted(0, math.tan(math.radians(steepest)), _Settings("as a gradient", setting, setting))


def _kind_of(part: str, stage: Table) -> str:
    return str(stage.get("kind", default_kind(part)))


def _round(value: float) -> float:
    return value if isinstance(value, int) else round_to_digits(value, _DIGITS)
