"""The one description of a robot: its joints, its base, its sensors and its drawing.

A scan's faults, a report's units and the viewer all derive from it, so none of them keeps a list of sensors.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from situated.core.records import Record

JOINT_POSITIONS = "joint_pos"
JOINT_SPEEDS = "joint_vel"
BASE_LINEAR_VELOCITY = "base_lin_vel"
BASE_ANGULAR_VELOCITY = "base_ang_vel"
GRAVITY = "gravity"
GOAL = "goal"
"""The keys of a robot's reading that do not depend on its model's own sensors."""


class Level(NamedTuple):
    """How large a fault is expected to be in service, by a rule of thumb."""

    value: float
    reason: str
    """Where the value comes from, as a report states it."""


@dataclass(frozen=True, kw_only=True)
class ErrorLevels:
    """How wrong a kind of sensor is expected to be, in its own unit."""

    largest: float
    """The standard deviation up to which a scan takes its noise. A bias is taken half as far."""
    noise: Level
    bias: Level | None = None
    """None if such a sensor has no bias to speak of."""
    noise_on_a_fixed_base: Level | None = None
    """What replaces `noise` on a robot that is bolted down."""


@dataclass(frozen=True)
class Quantity:
    """What a kind of sensor measures."""

    name: str
    """The start of its faults' names, as `gyro` is of `gyro-noise`. Sensors with one name share their faults."""
    unit: str
    """Empty for a dimensionless quantity, or if it is not known."""
    errors: ErrorLevels | None = None
    """None if there is no rule of thumb. A scan then takes its scale from the readings."""


_TRAINED = "about what legged policies are commonly trained with"
_RESOLVED = "about that of a 12-bit encoder, and of a speed that is taken from it"
_MISCALIBRATED = "about a degree, or a degree a second, of poor calibration"

JOINT_ANGLE = Quantity(
    "encoder",
    "rad",
    ErrorLevels(
        largest=0.5,
        noise=Level(0.01, _TRAINED),
        bias=Level(0.015, _MISCALIBRATED),
        noise_on_a_fixed_base=Level(0.001, _RESOLVED),
    ),
)
JOINT_SPEED = Quantity(
    "joint-speed",
    "rad/s",
    ErrorLevels(largest=20, noise=Level(0.9, _TRAINED), noise_on_a_fixed_base=Level(0.05, _RESOLVED)),
)
ANGULAR_VELOCITY = Quantity(
    "gyro", "rad/s", ErrorLevels(largest=4, noise=Level(0.12, _TRAINED), bias=Level(0.02, _MISCALIBRATED))
)
DIRECTION = Quantity("tilt", "", ErrorLevels(largest=1, noise=Level(0.03, _TRAINED), bias=Level(0.02, _MISCALIBRATED)))
"""A unit vector."""
LINEAR_VELOCITY = Quantity("velocity", "m/s", ErrorLevels(largest=3, noise=Level(0.1, _TRAINED)))

STOCK_QUANTITIES = {
    JOINT_POSITIONS: JOINT_ANGLE,
    JOINT_SPEEDS: JOINT_SPEED,
    BASE_ANGULAR_VELOCITY: ANGULAR_VELOCITY,
    GRAVITY: DIRECTION,
    BASE_LINEAR_VELOCITY: LINEAR_VELOCITY,
}
"""What each of the usual keys measures, in the order in which a scan lists their faults."""


@dataclass(frozen=True)
class Sensor:
    """One key of a robot's reading."""

    key: str
    quantity: Quantity
    channels: tuple[str, ...]
    """The name of each of its channels. In the reading, a channel is called `key.name`."""
    biased_channels: tuple[str, ...] | None = None
    """The channels that poor calibration shifts, if that is not all of them."""

    @property
    def unit(self) -> str:
        return self.quantity.unit


class FreeBase(NamedTuple):
    """Where the state holds a base that is free to move. The state is MuJoCo's qpos and then its qvel."""

    first_position: int
    first_speed: int

    @property
    def position(self) -> slice:
        """The rows of its origin's x, y and z, in the world's axes."""
        return slice(self.first_position, self.first_position + 3)

    @property
    def height(self) -> int:
        """The row of its origin's z."""
        return self.first_position + 2

    @property
    def attitude(self) -> slice:
        """The rows of its quaternion."""
        return slice(self.first_position + 3, self.first_position + 7)

    @property
    def linear_velocity(self) -> slice:
        """The rows of its velocity, in the world's axes."""
        return slice(self.first_speed, self.first_speed + 3)

    @property
    def angular_velocity(self) -> slice:
        """The rows of its angular velocity, in its own axes."""
        return slice(self.first_speed + 3, self.first_speed + 6)


@dataclass(frozen=True, kw_only=True)
class DrawnJoint(Record):
    """How a joint moves its body. Its axis and place are in that body's axes."""

    kind: str
    """One of free, ball, slide and hinge."""
    at: int
    """Its first place in qpos."""
    axis: list[float]
    pos: list[float]
    zero: float
    """The value of qpos at which it leaves the body where the model has it."""


@dataclass(frozen=True, kw_only=True)
class DrawnBody(Record):
    """A body, placed in its parent's axes."""

    name: str
    parent: int
    pos: list[float]
    quat: list[float]
    joints: list[DrawnJoint]


@dataclass(frozen=True, kw_only=True)
class DrawnShape(Record):
    """The convex hull of some points of a body, thickened by a radius."""

    body: int
    points: list[list[float]]
    radius: float


@dataclass(frozen=True, kw_only=True)
class Drawing(Record):
    """Enough of a model to draw it from its state without MuJoCo. Lengths are in metres."""

    bodies: list[DrawnBody]
    shapes: list[DrawnShape]
    positions: int
    """The length of qpos."""
    base: int | None
    """The body that has the free joint."""
    first: int | None
    """The robot's first link, on which a push acts unless it names a body."""
    centre: list[float]
    size: float
    """About the robot's largest extent."""


@dataclass(frozen=True, kw_only=True)
class RobotSpec:
    """What is true of a robot in every episode."""

    joints: Mapping[str, float]
    """Each joint's position in the start pose, by its name, in the order of the channels."""
    base: FreeBase | None
    """None if the robot is bolted down."""
    sensors: tuple[Sensor, ...]
    """The keys of its reading other than the goal, in order."""
    drawing: Drawing
