"""What the loop asks of a controller. Opening the declared `Controller` gives the `Policy` that it steps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from situated.controllers.wiring import Wiring, parse_wiring
from situated.core.arrays import Floats, State, broadcast_to_channels
from situated.core.errors import InputError
from situated.core.fields import PerChannel, StepCount, numeric
from situated.core.lanes import Lanes
from situated.core.limits import MOST_COMMANDS_IN_A_CHUNK
from situated.core.signals import Signal
from situated.core.spec import WorldSpec
from situated.usercode.loading import UserCode
from situated.usercode.part import Part

GeneratorSeeding = Literal["same", "unseeded"]
"""How a controller's own random generators start: alike in every episode, or differently and with no seed of ours."""


@dataclass(frozen=True)
class Plant:
    """All that a controller is told of the world."""

    reading: Signal
    command: Signal
    """What the controller answers with, which is a whole chunk if it gives chunks."""
    dt: float | None
    """Seconds between the controller's answers."""
    seeded: bool
    """Whether the world is handed the seed and left to use it, as an environment is."""
    tracks: tuple[slice, slice] | None = None
    """Where the reading has the output and the goal, in a world that gives both, and was at rest before step 0."""
    prompts: tuple[str | None, ...] = ()
    """For each task, what a controller that takes words is told."""
    not_sensors: tuple[int, ...] = ()
    """The channels of the reading that no sensor gives, such as the goal."""
    is_wired: bool = False
    """Whether a wiring stands between the world and the controller."""
    setpoint: Floats | None = None
    """What `error` subtracts from a reading that comes with no goal, as a column."""
    is_normalised: bool = False
    """Whether the world has standardised the reading already."""

    @classmethod
    def of(cls, world: WorldSpec) -> "Plant":
        """Describe a world to a controller that is asked for one command on every step."""
        return cls(
            reading=world.reading,
            command=world.command,
            dt=world.dt,
            seeded=world.seeded,
            tracks=world.tracks,
            prompts=world.prompts,
            not_sensors=world.not_sensors,
            is_normalised=world.is_normalised,
        )

    @cached_property
    def error_width(self) -> int:
        """How many channels `error` gives."""
        return len(self.output(self.reading.low))

    @property
    def trial_reading(self) -> Floats:
        """The reading nearest to zero that is within bounds, as (channels,), on which to try a controller."""
        reading: Floats = np.clip(0.0, self.reading.low, self.reading.high)
        return reading

    def output(self, observed: Floats) -> Floats:
        """Give the channels of a reading that are compared with the goal, or all if it holds no goal."""
        if self.tracks:
            return observed[self.tracks[0]]
        return observed

    def error(self, observed: Floats) -> Floats:
        """Give what the built-in controllers drive to zero: the output, less its goal or any set point."""
        if self.tracks:
            output_rows, goal_rows = self.tracks
            return observed[output_rows] - observed[goal_rows]
        if self.setpoint is not None:
            return observed - self.setpoint
        return observed

    def sensor_channels(self, channels: Sequence[int | str] | None) -> tuple[int, ...]:
        """Give the indices of the reading's `channels`. By default they are all those that a sensor gives."""
        indices = self.reading.select_channels(channels)
        if channels:
            return indices
        return tuple(index for index in indices if index not in self.not_sensors)


class WrongInputSize(InputError):
    """A network takes a different number of inputs than it would be given.

    Behind a wiring the remedy differs, so the mismatch is kept apart from the remedy.
    """

    # `prefix_errors` and pickle make an error again from its whole message, so the remedy must be optional.
    def __init__(self, mismatch: str, remedy: str | None = None) -> None:
        message = f"{mismatch}. {remedy}" if remedy else mismatch
        super().__init__(message)
        self.mismatch = mismatch
        """What the network takes and what it would be given, as a sentence without its full stop."""


class Policy(ABC):
    """One controller, running a batch of episodes. It sees readings and nothing else of the stack."""

    runs_user_code: bool = False
    """Whether it runs the user's code or model, which must be checked for repeatability."""
    batched: bool = True
    """False if it is the user's code, called once for each episode on every step."""
    most_lanes: int | None = None
    """How many episodes it may be given at once."""
    shared: object = None
    """The user's object that all lanes share, if any. The run checks whether calling it changes it."""
    remote: bool = False
    """Whether it is a server that takes no seed. Its episodes count as random, and are never run again as a check."""
    identity: Mapping[str, str] = MappingProxyType({})
    """Hashes of what was learnt by opening it, which add to the fingerprint."""
    warnings: tuple[str, ...] = ()
    """What the user should know from opening it."""

    def start(self, lanes: Lanes) -> State:
        """Give the policy's state for each lane, as at the start of an episode."""
        return {}

    @abstractmethod
    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        """Answer readings with commands, both as (channels, lanes). A lane that it fails gets NaN."""

    def observe(self, state: State, observed: Floats, lanes: Lanes) -> None:  # noqa: B027
        """Take in the reading of a step on which it is not asked."""

    def activate(self) -> None:  # noqa: B027
        """Get ready for its episodes, which may follow those of another controller."""

    def generator_seeding(self) -> GeneratorSeeding | None:
        """Say how the policy's instances seed their own random generators. None if they have drawn from none."""
        return None

    def close(self) -> None:  # noqa: B027
        """Forget what it keeps for reuse. It can still be started again."""


class Controller(Part, ABC):
    """A controller as a study declares it, with the keys that every kind has."""

    READS_PROMPT: ClassVar[bool] = False
    """Whether it passes a task's prompt on."""

    chunk: Annotated[int, numeric(whole=True, least=1, most=MOST_COMMANDS_IN_A_CHUNK)] | None = None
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
        """Give its wiring with each term validated, if it has one."""
        if self.wiring is None:
            return None
        return parse_wiring(self.wiring)

    @abstractmethod
    def open(self, world: Plant, code: UserCode) -> Policy:
        """Load what it names, and check it against the world.

        Raises:
            InputError: If it cannot be loaded, or does not fit.
        """


class Regulator(Controller):
    """A controller that drives `Plant.error` to zero."""

    setpoint: PerChannel | None = None
    """Where it holds a reading that comes with no goal. Default: the rule's target, on the channels that show it."""

    def open(self, world: Plant, code: UserCode) -> Policy:
        if self.setpoint is None:
            return self.regulate(world)
        if world.tracks:
            raise InputError("setpoint is for a world without a target. Set world.target instead.")
        setpoint = broadcast_to_channels("setpoint", self.setpoint, world.error_width)[:, None]
        return self.regulate(replace(world, setpoint=setpoint))

    @abstractmethod
    def regulate(self, world: Plant) -> Policy:
        """Open the controller on a world whose `error` already allows for the set point."""
