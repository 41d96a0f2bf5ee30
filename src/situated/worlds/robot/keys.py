"""The tables of the `mujoco` world."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from situated.core.component import Component, parse
from situated.core.fields import Count, FieldCheck, Names, Number, PerChannel, Period, Sizes, is_number, numeric
from situated.worlds.targets import Target


class Servo(Component):
    """A position servo on each joint. On every physics step, torque = kp (target - position) - kd speed."""

    kp: Sizes
    kd: Sizes
    limit: Annotated[float | tuple[float, ...], numeric(least=1e-12, many=True, infinite=True)] | None = None
    """The largest torque. Default: that of the model's own actuators."""
    ideal: bool = False
    """Declares that the servos alone drive their joints, without the delay or the lag of the model's actuators."""


class Fall(Component):
    """The limits beyond which a robot has fallen, and its episode is terminated."""

    tilt: Annotated[float, numeric(least=1, most=180)] | None = None
    """The base's largest tilt, in degrees from the vertical."""
    height: Number | None = None
    """The base's least height above the ground under it, in metres."""


def _check_heading(value: Any) -> Any:
    if value != "random" and not (is_number(value) and math.isfinite(value)):
        raise ValueError('must be a number of degrees, or "random"')
    return value


Heading = Annotated[Any, FieldCheck(_check_heading, 'degrees, or "random"', {"type": ["number", "string"]})]


class RobotKeys(Component):
    """The keys of a robot's `[world]` table."""

    model: str
    """The path of its MJCF file."""
    dt: Period
    """The seconds from one command to the next, which is a whole number of physics steps."""
    joints: Names | None = None
    """The joints, in the order of the channels. Default: every hinge and slide, in the model's order."""
    pose: PerChannel | None = None
    """The joints' positions at the start, in radians and metres."""
    keyframe: str | None = None
    """The name of a keyframe of the model to start from, in place of a pose."""
    spread: Sizes = 0.0
    """Each joint starts within this of its pose, uniformly."""
    heading: Heading = 0.0
    """By how much the base is turned at the start."""
    height: Number | None = None
    """The height of the base above the ground at the start. Default: the model's, or the keyframe's."""
    servo: dict[str, Any] | None = None
    fall: dict[str, Any] | None = None
    target: Target = 0.0
    """The forward, sideways and turning speeds, which may be drawn, or on a fixed base the joints' positions."""
    floor: bool = False
    """Adds a level floor, for a model that has none."""
    model_sensors: bool = True
    """Whether the reading has the model's own sensors. Some take a sixth of the time, even if nothing reads them."""
    timestep: Period | None = None
    integrator: Literal["Euler", "RK4", "implicit", "implicitfast"] | None = None
    armature: Sizes | None = None
    """Each joint's rotor inertia. This, the timestep and the integrator replace the model's own."""
    iterations: Count | None = None
    """The solver's most iterations, in every arm. Default: the model's, and enough to converge once a fault acts."""

    @model_validator(mode="after")
    def _has_sound_tables(self) -> Self:
        if self.pose is not None and self.keyframe is not None:
            raise ValueError("give either pose or keyframe, and not both")
        self.parsed_servo()
        self.parsed_fall()
        return self

    def parsed_servo(self) -> Servo | None:
        """Check the `servo` table, if there is one. It is kept as a table so that it is stored as it was written."""
        if self.servo is None:
            return None
        return parse(Servo, self.servo, "servo")

    def parsed_fall(self) -> Fall:
        """Check the `fall` table. Without one, there are no limits."""
        return parse(Fall, self.fall or {}, "fall")
