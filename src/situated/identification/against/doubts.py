"""The reasons for which a measured value gets no verdict, other than that it lies too near its margin's edge."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal


class Obstacle(Enum):
    """A reason that has no figures of its own."""

    OTHER_WORLD = auto()
    """The margin was found in another world than the one that was fitted."""
    OTHER_DELAYS = auto()
    """The two studies declare different delays, besides those that were fitted or varied."""
    UNFOLLOWED_COMMAND = auto()
    """Some command has no state in the log, and so was not measured."""
    INSIDE_ONLY_ALONE = auto()
    """The value alone would be inside, but not once the rest of the response is counted with it."""
    TOO_MUCH_TOGETHER = auto()
    """Each fitted value is inside its own margin, but the shares that they use add up to more than 1."""


@dataclass(frozen=True)
class UntoldResponse:
    """The log does not identify all of a channel's delay, lag and gain."""

    reason: str | None
    """The measurement's own `cannot_tell`."""


@dataclass(frozen=True)
class UnsimulatedPart:
    """A channel has a part that the margin's study is not known to have, or has more of it."""

    part: Literal["gain", "peak", "top_speed", "backlash", "delay", "lag"]
    measured: float
    """A time is in milliseconds. A top speed and a backlash are in the state's units."""
    simulated: float


@dataclass(frozen=True)
class UnsimulatedPaths:
    """The fitted robot has values that the margin's study does not have."""

    paths: list[str]


Doubt = Obstacle | UntoldResponse | UnsimulatedPart | UnsimulatedPaths
