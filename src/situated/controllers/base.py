"""What the loop asks of a controller. Opening the declared `Controller` gives the `Policy` that it steps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import model_validator

from situated.controllers.wiring import Wiring, parse_wiring
from situated.core.arrays import Floats, State, spread
from situated.core.component import PerChannel, StepCount, numeric
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.limits import LONGEST_CHUNK
from situated.core.signals import Signal
from situated.core.spec import WorldSpec
from situated.usercode.loading import UserCode
from situated.usercode.part import Part


@dataclass(frozen=True)
class Plant:
    """All that a controller is told of the world."""

    reading: Signal
    command: Signal
    """What it answers with, which is a whole chunk if it gives chunks."""
    dt: float | None
    """Seconds between questions."""
    seeded: bool
    tracks: tuple[slice, slice] | None = None
    """Where the reading has the output and the goal, in a world that gives both, and was at rest before step 0."""
    prompts: tuple[str | None, ...] = ()
    """By task."""
    not_sensors: tuple[int, ...] = ()
    is_wired: bool = False
    """Whether a wiring stands between the world and the controller."""
    setpoint: Floats | None = None
    """As a column, what `error` takes from a reading that comes with no goal."""
    is_normalised: bool = False
    """Whether the world has standardised the reading already."""

    @classmethod
    def of(cls, world: WorldSpec) -> "Plant":
        return cls(
            world.reading,
            world.command,
            world.dt,
            world.seeded,
            world.tracks,
            world.prompts,
            world.not_sensors,
            is_normalised=world.is_normalised,
        )

    @cached_property
    def errors(self) -> int:
        """How many channels `error` gives."""
        return len(self.output(self.reading.low))

    def output(self, observed: Floats) -> Floats:
        return observed[self.tracks[0]] if self.tracks else observed

    def error(self, observed: Floats) -> Floats:
        """What the built-in controllers drive to zero: the output, less its goal or any set point."""
        if self.tracks:
            return observed[self.tracks[0]] - observed[self.tracks[1]]
        return observed if self.setpoint is None else observed - self.setpoint

    def sensed(self, channels: Sequence[int | str] | None) -> tuple[int, ...]:
        """The reading's `channels`, which by default leave out the goal."""
        return tuple(
            channel for channel in self.reading.select(channels) if channels or channel not in self.not_sensors
        )


class WrongInputSize(InputError):
    """A network takes another number of inputs than it would be given."""


class Policy(ABC):
    """A batch of one controller. It sees readings and nothing else of the stack."""

    runs_user_code: bool = False
    batched: bool = True
    most_lanes: int | None = None
    shared: object = None
    """The user's object that all lanes share, if any. The run checks whether calling it changes it."""
    remote: bool = False
    """Whether it is a server that takes no seed. Its episodes count as random, and are never run again as a check."""
    identity: Mapping[str, str] = MappingProxyType({})
    """Hashes of what was learnt by opening it, which add to the fingerprint."""
    warnings: tuple[str, ...] = ()

    def start(self, lanes: Lanes) -> State:
        return {}

    @abstractmethod
    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        """The commands, as (channels, lanes). A lane that it fails gets NaN."""

    def observe(self, state: State, observed: Floats, lanes: Lanes) -> None:  # noqa: B027
        """Shown the reading of each step on which it is not asked."""

    def activate(self) -> None:  # noqa: B027
        """Called before its episodes run."""

    def own_draws(self) -> Literal["same", "unseeded"] | None:
        """How its instances start the random generators that they hold, if they have drawn from any."""
        return None

    def close(self) -> None:  # noqa: B027
        """Forget what it keeps for reuse. It can still be started again."""


class Controller(Part, ABC):
    READS_PROMPT: ClassVar[bool] = False

    chunk: Annotated[int, numeric(whole=True, least=1, most=LONGEST_CHUNK)] | None = None
    """How many commands each answer holds, along its first axis. Default: one, without that axis."""
    execute: StepCount | None = None
    """It is asked once in this many steps. Default: `chunk`."""

    wiring: dict[str, Any] | None = None
    """The onboard software around it: what it is fed, and how its answer becomes the command."""

    @model_validator(mode="after")
    def _has_a_sound_wiring(self) -> Self:
        self.parsed_wiring()
        return self

    def parsed_wiring(self) -> Wiring | None:
        return None if self.wiring is None else parse_wiring(self.wiring)

    @abstractmethod
    def open(self, world: Plant, code: UserCode) -> Policy: ...


class Regulator(Controller):
    """A controller that drives `Plant.error` to zero."""

    setpoint: PerChannel | None = None
    """Where it holds a reading that comes with no goal. Default: the rule's target, on the channels that show it."""

    def open(self, world: Plant, code: UserCode) -> Policy:
        if self.setpoint is None:
            return self.regulate(world)
        if world.tracks:
            raise InputError("setpoint is for a world without a target. Set world.target instead.")
        return self.regulate(replace(world, setpoint=spread("setpoint", self.setpoint, world.errors)[:, None]))

    @abstractmethod
    def regulate(self, world: Plant) -> Policy: ...
