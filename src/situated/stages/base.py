"""What every stage has in common.

Arms that differ only in values share a batch. A stage therefore hands over its values through `parameters`, and
`start` and `step` find them in the state, with a lane axis. They may read a field only if `structure` includes it.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from situated.core.arrays import Floats, Ints, Mask, State, spread
from situated.core.component import Channels, FieldCheck, StepCount, is_number
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.limits import MOST_STEPS
from situated.core.signals import Signal
from situated.usercode.loading import UserCode
from situated.usercode.part import Part
from situated.worlds.base import Simulator

NEVER = 2 * MOST_STEPS


@dataclass(frozen=True, eq=False)
class Site:
    """Where a stage sits."""

    slot: str
    name: str
    signal: Signal
    channels: Ints
    world: Simulator
    code: UserCode

    @property
    def path(self) -> str:
        return f"{self.slot}.{self.name}"

    @property
    def zero_kicks(self) -> bool:
        """Whether its signal is a command that cannot be taken to have been zero, or the pose, before step 0."""
        if self.slot not in ("actuator", "body") or self.signal.discrete.any():
            return False
        has_pose = self.world.spec.commands_positions or self.signal.at_rest is not None
        return not (has_pose or np.allclose(self.signal.low, -self.signal.high))

    def spread(self, key: str, value: float | tuple[float, ...]) -> Floats:
        return spread(key, value, len(self.channels))

    def period(self, key: str, otherwise: str = "") -> float:
        """The seconds that a step lasts, which `key` needs."""
        if self.world.spec.dt is None:
            remedy = "Set world.dt" if self.world.spec.seeded else "Use a world that has one"
            raise InputError(f"{key} needs the world's step period, which is not known. {remedy}{otherwise}.")
        return self.world.spec.dt


class Timing(NamedTuple):
    lateness: Floats
    """By how many steps a stage may delay each of its channels, which is also the history that it keeps."""
    arrivals: frozenset[float] = frozenset()
    """The shares of a step at which its output changes, if that is inside the step."""


Phase = Literal["conditioning", "transport", "inference", "world"]
"""When a stage runs. A reading is conditioned, then shown to a monitor as `measured`, and then transported."""


def in_window(state: State, lanes: Lanes) -> Mask:
    """The lanes on which a stage acts now. The engine puts each lane's `window` into every stage's state."""
    acting: Mask = (state["window"][0] <= lanes.step) & (lanes.step < state["window"][1])
    return acting


def _start(value: Any) -> int | tuple[int, int]:
    ends = value.get("uniform") if isinstance(value, dict) and len(value) == 1 else [value, value]
    is_pair = (
        isinstance(ends, list)
        and len(ends) == 2
        and all(is_number(end) and 0 <= end <= MOST_STEPS and end % 1 == 0 for end in ends)
    )
    if not (ends and is_pair and ends[0] <= ends[1]):
        raise ValueError(
            f"must be a whole number from 0 to {MOST_STEPS:,}, a time, or a range such as {{ uniform = [50, 150] }}"
        )
    return (int(ends[0]), int(ends[1])) if isinstance(value, dict) else int(value)


class Stage(Part, ABC):
    phase: ClassVar[Phase] = "conditioning"

    channels: Channels | None = None
    """The channels that it acts on. Default: all."""
    first_step: (
        Annotated[
            int | tuple[int, int],
            FieldCheck(
                _start,
                "a step or a time, or { uniform = [first, last] }",
                {"type": ["integer", "string", "object"]},
                True,
            ),
        ]
        | None
    ) = Field(None, alias="start")
    """It acts from this step on, or from one drawn for each episode. Giving it makes the stage a disturbance."""
    stop: StepCount | None = None
    """It acts only before this step."""
    duration: StepCount | None = None
    """In place of `stop`: for how many steps it acts."""

    @model_validator(mode="after")
    def _acts_at_some_step(self) -> Self:
        if self.stop is not None and self.duration is not None and not self.repeats():
            raise ValueError("give either stop or duration, and not both")
        if self.stop is not None and self.stop <= self.starts[1]:
            raise ValueError(f"stop = {self.stop} must come after start = {self.starts[1]}, or it would never act")
        return self

    @classmethod
    def alternatives(cls) -> list[tuple[set[str], ...]]:
        return [*super().alternatives(), ({"stop"}, {"duration"})]

    @property
    def starts(self) -> tuple[int, int]:
        """The earliest and the latest step on which it may start."""
        return self.first_step if isinstance(self.first_step, tuple) else (self.first_step or 0, self.first_step or 0)

    def sets_each_channel(self) -> bool:
        """Whether its keys say what it does to each of its channels, so that none can be left out for it."""
        values = self.declared() | {"channels": None, "start": None, "jitter": None}
        return any(isinstance(value, list) for value in values.values())

    def repeats(self) -> bool:
        """Whether `duration` is that of each of several acts, so that it can go with `stop`."""
        return False

    def length(self) -> int | None:
        """For how many steps it acts, if that is what sets its end."""
        return self.duration

    @abstractmethod
    def parameters(self, site: Site) -> State:
        """Its values as arrays without a lane axis. Raises `InputError` if it does not fit the site."""

    @abstractmethod
    def has_zero_strength(self, parameters: State) -> bool: ...

    def start(self, parameters: State, site: Site, lanes: Lanes) -> State:
        return parameters

    def structure(self, parameters: State) -> Hashable:
        """What arms must agree on, beyond kind and channels, to share a batch."""
        return None

    def is_random(self, parameters: State) -> bool:
        return False

    def timing(self, site: Site) -> Timing:
        return Timing(np.zeros(len(site.channels)))

    def stays_in_range(self) -> bool:
        """Whether all that it gives lies in the range of what it is given."""
        return False

    def earlier(self, parameters: State, until: Floats) -> State:
        """The parameters that give its output before the share `until` of a step, where that can differ."""
        return parameters

    def quantities(self) -> tuple[str, ...]:
        """What it measures of its own effect."""
        return ()

    def tally(self, state: State, ended: Ints, steps: int) -> Floats:
        """A total and a count for each quantity, whose ratio it is, in lanes that have ended after `steps`."""
        counts: Floats = state["counts"][:, ended]
        return counts

    def window(self) -> tuple[int, int]:
        """It acts while window[0] <= t < window[1], if it starts as early as it may."""
        length = self.length()
        return self.starts[0], self.starts[0] + length if length else self.stop or NEVER

    def is_disturbance(self) -> bool:
        return self.first_step is not None

    def conditions(self, site: Site) -> dict[str, str]:
        """Choices that shape the numbers, which a report must state."""
        return {}

    def warnings(self, site: Site) -> Iterator[str]:
        if self.starts[0] >= site.world.spec.horizon:
            yield f"{site.path} starts at step {self.starts[0]}, past the horizon, so it never acts."


class SignalStage(Stage):
    @abstractmethod
    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        """The output for input `x`, both (the stage's channels, lanes). It is called on every step."""


def before_the_start(state: State, x: Floats, site: Site) -> Floats:
    """What a stage with a memory gave before step 0: the world's value at rest, no command, or the first input."""
    starts_at_zero = site.slot in ("actuator", "body") and not site.zero_kicks
    return state.get("rest", np.zeros_like(x) if starts_at_zero else x)


class AnswerStage(Stage):
    """A stage that makes the controller's whole answer late."""

    phase = "inference"

    @abstractmethod
    def latency(self, state: State) -> Ints:
        """In steps, for each lane."""

    @abstractmethod
    def fill_wait(self, state: State, waiting: Mask, command: Floats) -> Floats:
        """`command`, except in the lanes that are still `waiting` for their first answer."""


class WorldStage(Stage):
    """A stage that acts on the world. `acting` marks the live lanes whose window is open."""

    phase = "world"

    def tunes(self, site: Site) -> tuple[str, ...]:
        """The world's parameters that it changes."""
        return ()

    def tune(self, state: State, physics: State, acting: Mask, site: Site) -> None:
        """Change those parameters in `physics`. It is called on step 0, and whenever a window opens or closes."""

    def before_reading(self, state: State, world: State, acting: Mask, site: Site, lanes: Lanes) -> None:
        """Change the world before the step's reading is taken."""

    def after_move(self, state: State, world: State, before: Floats, acting: Mask) -> None:
        """Change where the world moved to from the true state `before`."""
