"""What `check` finds, as typed records."""

from dataclasses import dataclass
from typing import Literal

from situated.analysis.overview import ArmResult
from situated.analysis.tracking import Tracking
from situated.core.component import Table
from situated.core.records import Record, inline, optional

RepeatabilityVerdict = Literal["unchecked", "unrepeatable", "one at a time", "batch dependent", "independent"]
"""Whether an episode repeats from its seed, and on what condition."""


@dataclass(frozen=True, kw_only=True)
class SignalArray(Record):
    """One of the arrays that make up a signal."""

    key: str
    """Its dotted path within the signal, which is empty if the signal is just this array."""
    shape: list[int]
    dtype: str
    names: list[str]
    """The names of its channels."""


@dataclass(frozen=True, kw_only=True)
class WorldWiring(Record):
    """The world, and the signals and stages between it and the controller."""

    world: str
    horizon: int
    dt: float | None
    """The length of a step in seconds, if it is known."""
    signals: dict[str, list[SignalArray]]
    parameters: dict[str, float]
    """The physical parameters that a stack can change, with their values."""
    stages: list[str]
    """The paths of the stages that any arm has."""


@dataclass(frozen=True, kw_only=True)
class WiredMotor(Record):
    """One channel of a robot's command. Its first five fields are those of the world's `Motor`."""

    name: str
    pose: float | None
    kp: float | None
    kd: float | None
    limit: float
    output: int | None
    """Which of the network's outputs drives it, if the wiring has one that does."""
    action_scale: float | None
    """What that output is multiplied by."""


@dataclass(frozen=True, kw_only=True)
class ControllerWiring(Record):
    """How a controller is joined to the world, and whether a robot tracks under it. Each applies to only some."""

    terms: list[Table] | None = optional()
    """For a wired controller, each term of its input as a study's table, with its `width` and its `positions`."""
    motors: list[WiredMotor] | None = optional()
    """For a robot, a motor for each channel of the command."""
    tracking: Tracking | None = optional()
    """For a robot whose target is the speeds of its base, how well it tracked them."""


@dataclass(frozen=True, kw_only=True)
class ControllerCheck(Record):
    """What was found of one controller. Its five flags are those of its `Repeatability`."""

    controller: str
    repeatable: bool
    batch_dependent: bool
    one_at_a_time: bool
    draws_globally: bool
    remote: bool
    wiring: ControllerWiring = inline()

    @property
    def repeatability(self) -> RepeatabilityVerdict:
        if self.remote:
            return "unchecked"
        if not self.repeatable:
            return "unrepeatable"
        if self.one_at_a_time or self.draws_globally:
            return "one at a time"
        if self.batch_dependent:
            return "batch dependent"
        return "independent"

    @property
    def misses_its_commands(self) -> bool:
        """Whether it drives a robot that was not seen to track."""
        tracking = self.wiring.tracking
        return tracking is not None and not tracking.tracks

    @property
    def is_shown_not_to_track(self) -> bool:
        """Whether its robot failed to track.

        An error in the user's code shows nothing about tracking, so it is left out.
        """
        tracking = self.wiring.tracking
        return tracking is not None and not tracking.tracks and tracking.end != "error"


@dataclass(frozen=True, kw_only=True)
class IdleArm(Record):
    """An arm whose changes left every record of a controller as the reference's."""

    controller: str
    arm: str


@dataclass(frozen=True, kw_only=True)
class ExpectedRun(Record):
    """The size of the whole run, and an estimate of its cost."""

    arms: int
    episodes: int
    seconds: float
    """The running time on one core, after start-up."""
    bytes: int
    """The size of the evidence on disk."""


@dataclass(frozen=True, kw_only=True)
class CheckFindings(Record):
    """The answer of `check`."""

    name: str
    """The study's name."""
    ok: bool
    """Whether every episode could be scored, none blew up, and no robot misses its commands."""
    blew_up: int
    """How many episodes diverged, if the world is one of MuJoCo's."""
    wiring: WorldWiring
    controllers: list[ControllerCheck]
    tried: list[ArmResult]
    without_effect: list[IdleArm]
    expected: ExpectedRun
    warnings: list[str]

    @property
    def has_failed(self) -> bool:
        """Whether the physics or a robot's tracking is shown to be wrong."""
        return self.blew_up > 0 or any(controller.is_shown_not_to_track for controller in self.controllers)
