"""What every stage has in common.

Arms that differ only in values share a batch. A stage therefore hands over its values through `parameters`, and
`start` and `step` find them in the state, with a lane axis. They may read a field only if `structure` includes it.

A stage's window is the range of steps on which it acts. Its site is where it sits in the stack (see `site.py`).
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.draws import Keys
from situated.core.fields import Channels, FieldCheck, StepCount, is_number
from situated.core.lanes import Lanes
from situated.core.limits import MOST_STEPS
from situated.stages.site import Site
from situated.usercode.part import Part

NEVER = 2 * MOST_STEPS
"""A step that no episode reaches."""
ALWAYS = (0, NEVER)
"""The window of a stage that acts on every step."""

Phase = Literal["conditioning", "transport", "inference", "world"]
"""When a stage runs. A reading is conditioned, then shown to a monitor as `measured`, and then transported."""


class Timing(NamedTuple):
    """How a stage shifts its signal in time."""

    lateness: Floats
    """By how many steps it may delay each of its channels, which is also the history that it keeps."""
    arrivals: frozenset[float] = frozenset()
    """The shares of a step at which its output changes, if that is inside the step."""


def _is_step_number(value: Any) -> bool:
    return is_number(value) and 0 <= value <= MOST_STEPS and value % 1 == 0


def _parse_start(value: Any) -> int | tuple[int, int]:
    """Read a stage's `start`: one step, or the first and the last of a range to draw from."""
    if _is_step_number(value):
        return int(value)
    if isinstance(value, dict) and set(value) == {"uniform"}:
        ends = value["uniform"]
        is_pair = isinstance(ends, list) and len(ends) == 2 and all(map(_is_step_number, ends))
        if is_pair and ends[0] <= ends[1]:
            return int(ends[0]), int(ends[1])
    raise ValueError(
        f"must be a whole number from 0 to {MOST_STEPS:,}, a time, or a range such as {{ uniform = [50, 150] }}"
    )


_Start = Annotated[
    int | tuple[int, int],
    FieldCheck(
        _parse_start,
        "a step or a time, or { uniform = [first, last] }",
        {"type": ["integer", "string", "object"]},
        counts_steps=True,
    ),
]


class Stage(Part, ABC):
    """One part of a stack. A new kind derives from `SignalStage`, `AnswerStage` or `WorldStage`.

    The engine applies the keys that are declared here, so a kind need not look at them.
    """

    phase: ClassVar[Phase] = "conditioning"

    channels: Channels | None = None
    """The channels that it acts on. Default: all."""
    first_step: _Start | None = Field(None, alias="start")
    """It acts from this step on, or from one drawn for each episode. Giving it makes the stage a disturbance."""
    stop: StepCount | None = None
    """It acts only before this step."""
    duration: StepCount | None = None
    """In place of `stop`: for how many steps it acts."""

    @model_validator(mode="after")
    def _acts_at_some_step(self) -> Self:
        if self.stop is None:
            return self
        if self.duration is not None and not self.repeats():
            raise ValueError("give either stop or duration, and not both")
        _, latest_start = self.starts
        if self.stop <= latest_start:
            raise ValueError(f"stop = {self.stop} must come after start = {latest_start}, or it would never act")
        return self

    @classmethod
    def alternatives(cls) -> list[tuple[set[str], ...]]:
        return [*super().alternatives(), ({"stop"}, {"duration"})]

    @property
    def starts(self) -> tuple[int, int]:
        """The earliest and the latest step on which it may start."""
        if self.first_step is None:
            return 0, 0
        if isinstance(self.first_step, tuple):
            return self.first_step
        return self.first_step, self.first_step

    @property
    def starts_at_random(self) -> bool:
        """Whether its first step is drawn for each episode."""
        earliest, latest = self.starts
        return earliest < latest

    def window(self) -> tuple[int, int]:
        """Give its first step and the step before which it stops, if it starts as early as it may."""
        first, _ = self.starts
        if length := self.length():
            return first, first + length
        if self.stop is None:
            return first, NEVER
        return first, self.stop

    def length(self) -> int | None:
        """Give for how many steps it acts, if that is what sets its end."""
        return self.duration

    def repeats(self) -> bool:
        """Say whether `duration` is that of each of several acts, so that it can go with `stop`."""
        return False

    def is_disturbance(self) -> bool:
        """Say whether it is an event that a monitor should catch, and not a standing part of the stack."""
        return self.first_step is not None

    def sets_each_channel(self) -> bool:
        """Say whether its keys give a value for each of its channels, so that none can be left out for it."""
        other_lists = ("channels", "start", "jitter")
        return any(isinstance(value, list) for key, value in self.to_table().items() if key not in other_lists)

    @abstractmethod
    def parameters(self, site: Site) -> State:
        """Give the stage's parameters as arrays with no lane axis. Raises `InputError` if it does not fit the site."""

    @abstractmethod
    def has_zero_strength(self, parameters: State) -> bool:
        """Say whether the stage changes nothing with these parameters."""

    def spacing(self, keys: Keys, site: Site) -> float | None:
        """Give the length of a step in the unit of the value at `keys`, if that must be whole steps at this site.

        A key that is declared as a whole number needs no answer.
        """
        return None

    def align(self, variants: Sequence[State]) -> Sequence[State]:
        """Give one shape to the parameters of the variants that share a batch."""
        return variants

    def start(self, parameters: State, site: Site, lanes: Lanes) -> State:
        """Make the stage's state for a batch, from the parameters of each lane."""
        return parameters

    def structure(self, parameters: State) -> Hashable:
        """Give what arms must agree on, beyond kind and channels, to share a batch."""
        return None

    def is_random(self, parameters: State) -> bool:
        """Say whether it makes random draws while it acts."""
        return False

    def timing(self, site: Site) -> Timing:
        """Say how late it may make its signal."""
        return Timing(np.zeros(len(site.channels)))

    def stays_in_range(self) -> bool:
        """Say whether the stage's output always lies in the range of its input."""
        return False

    def parameters_before(self, parameters: State, until: Floats) -> State:
        """Give the parameters that make its output before the share `until` of a step, where that can differ."""
        return parameters

    def quantities(self) -> tuple[str, ...]:
        """Name what the stage measures of its own effect, such as the share of samples that it lost."""
        return ()

    def tally(self, state: State, ended: Ints, steps: int) -> Floats:
        """Give a total and a count for each quantity, which is their ratio, in lanes that have ended after `steps`.

        The shape is (2 * quantities, ended lanes). By default, they are what `step` has added up in `counts`.
        """
        counts: Floats = state["counts"][:, ended]
        return counts

    def conditions(self, site: Site) -> dict[str, str]:
        """Describe, by name, the choices that shape the results and that a report must therefore state."""
        return {}

    def warnings(self, site: Site) -> Iterator[str]:
        """Warn of values that are unlikely to do what their author meant."""
        earliest_start, _ = self.starts
        if earliest_start >= site.world.spec.horizon:
            yield f"{site.path} starts at step {earliest_start}, past the horizon, so it never acts."


class SignalStage(Stage):
    """A stage that changes a signal: the goal, the reading or the command."""

    @abstractmethod
    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        """Give the output for the input `x`. Both have the shape (the stage's channels, lanes).

        It is called on every step, and the engine discards its output outside the stage's window.
        """


class AnswerStage(Stage):
    """A stage that makes the controller's whole answer late."""

    phase = "inference"

    @abstractmethod
    def latency(self, state: State) -> Ints:
        """Give each lane's latency, in steps."""

    @abstractmethod
    def fill_wait(self, state: State, waiting: Mask, command: Floats) -> Floats:
        """Replace `command` in the lanes that are still `waiting` for their first answer."""


class WorldStage(Stage):
    """A stage that acts on the world. In its methods, `acting` marks the live lanes whose window is open."""

    phase = "world"

    def tunes(self, site: Site) -> tuple[str, ...]:
        """Name the world's parameters that it changes. If there are any, it acts only through `tune`."""
        return ()

    def tune(self, state: State, physics: State, acting: Mask, site: Site) -> None:
        """Change in `physics` what `tunes` names. It is called on step 0, and whenever a window opens or closes."""

    def before_reading(self, state: State, world: State, acting: Mask, site: Site, lanes: Lanes) -> None:
        """Change the world before the step's reading is taken."""

    def after_move(self, state: State, world: State, before: Floats, acting: Mask) -> None:
        """Change where the world moved to from the true state `before`."""


def in_window(state: State, lanes: Lanes) -> Mask:
    """Find the lanes whose window is open on this step. The engine puts each lane's `window` into a stage's state."""
    window = state["window"]
    is_open: Mask = (window[0] <= lanes.step) & (lanes.step < window[1])
    return is_open


def initial_output(state: State, x: Floats, site: Site) -> Floats:
    """Give what a stateful stage is taken to have put out before step 0, whose input is `x`.

    That is the world's value at rest if the engine has put that into the state, else zero for a command that can be
    taken to have been zero, else the first input.
    """
    if "rest" in state:
        return state["rest"]
    if site.on_command and not site.zero_is_a_kick:
        return np.zeros_like(x)
    return x
