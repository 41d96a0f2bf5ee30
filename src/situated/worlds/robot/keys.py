"""The tables of the `mujoco` world."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from situated.core.component import (
    Component,
    Count,
    FieldCheck,
    Names,
    Number,
    PerChannel,
    Period,
    Sizes,
    is_number,
    numeric,
    parse,
)
from situated.worlds.targets import Target


class Servo(Component):
    """torque = kp (target - position) - kd speed, on every physics step."""

    kp: Sizes
    kd: Sizes
    limit: Annotated[float | tuple[float, ...], numeric(least=1e-12, many=True, infinite=True)] | None = None
    """The largest torque. Default: that of the model's own actuators."""
    ideal: bool = False
    """Declares that the servos alone drive their joints, without the delay or the lag of the model's actuators."""


class Fall(Component):
    tilt: Annotated[float, numeric(least=1, most=180)] | None = None
    """In degrees from the vertical."""
    height: Number | None = None
    """Of the base above the ground under it, in metres."""


def _heading(value: Any) -> Any:
    if value != "random" and not (is_number(value) and math.isfinite(value)):
        raise ValueError('must be a number of degrees, or "random"')
    return value


class RobotKeys(Component):
    model: str
    dt: Period
    """The seconds from one command to the next, which is a whole number of physics steps."""
    joints: Names | None = None
    """Default: every hinge and slide, in the model's order."""
    pose: PerChannel | None = None
    keyframe: str | None = None
    spread: Sizes = 0.0
    """Each joint starts within this of its pose, uniformly."""
    heading: Annotated[Any, FieldCheck(_heading, 'degrees, or "random"', {"type": ["number", "string"]})] = 0.0
    """By how much the base is turned at the start."""
    height: Number | None = None
    """That of the base above the ground at the start. Default: the model's, or the keyframe's."""
    servo: dict[str, Any] | None = None
    fall: dict[str, Any] | None = None
    target: Target = 0.0
    floor: bool = False
    """Adds a level floor, for a model that has none."""
    timestep: Period | None = None
    integrator: Literal["Euler", "RK4", "implicit", "implicitfast"] | None = None
    armature: Sizes | None = None
    """For each joint. This, the timestep and the integrator replace the model's own."""
    iterations: Count | None = None
    """The most that the solver takes, in every arm. Default: the model's, and enough to converge once a fault acts."""

    @model_validator(mode="after")
    def _has_sound_tables(self) -> Self:
        if self.pose is not None and self.keyframe is not None:
            raise ValueError("give either pose or keyframe, and not both")
        self.servos(), self.falls()
        return self

    def servos(self) -> Servo | None:
        return None if self.servo is None else parse(Servo, self.servo, "servo")

    def falls(self) -> Fall:
        return parse(Fall, self.fall or {}, "fall")
