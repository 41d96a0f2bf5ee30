"""What only some worlds can do. A simulator inherits each ability that it has, and others ask with `isinstance`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError, unknown_name_error
from situated.core.lanes import Lanes
from situated.core.records import Record
from situated.core.spec import WorldSpec
from situated.worlds.base import Simulator
from situated.worlds.drawn_targets import DrawnTarget


class IdleParameter(InputError):
    """A world's refusal to change a parameter, because its steps are known not to depend on that."""


class Tunable(ABC):
    """A simulator with physical parameters that `set` and `scale` can change."""

    physics: Mapping[str, float]
    """Each parameter's value in the unchanged world, by its name."""

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        """Give the keys of `physics` that a study means by a name, which may stand for a group such as `mass`.

        Args:
            name: A key of a `set` or a `scale` stage.
            to_set: Whether the stage is `set`.

        Raises:
            InputError: If there is no such parameter, or if changing it would have no effect.
        """
        if name not in self.physics:
            raise unknown_name_error("parameter", name, self.physics)
        return (name,)

    def explain_non_constants(self) -> dict[str, str]:
        """Say, as a clause, why each key of `physics` that is only the world's bookkeeping is no constant of it."""
        return {}

    def is_surely_physical(self, name: str) -> bool:
        """Say whether a parameter is known to be no part of a reward, or of a test that ends an episode."""
        return True

    def side_effect(self, name: str) -> str:
        """Say what a user may not expect of changing a parameter, as the rest of a sentence about the stage."""
        return ""

    @abstractmethod
    def check_parameter(self, name: str, value: float) -> None:
        """Refuse a value that the parameter cannot take."""

    @abstractmethod
    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        """Give the named parameters as the world now holds them, as (names, lanes)."""

    @abstractmethod
    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        """Give each lane these values of its parameters, until it is tuned again or its episode ends."""


class Pushable:
    """A simulator whose true state can be moved from outside. The defaults suit one that keeps it all in `state`."""

    spec: WorldSpec

    def check_push(self, size: Floats) -> None:
        """Refuse a push that the world cannot take."""
        if (self.spec.state.is_integer & (size != size.round())).any():
            raise InputError("size must be a whole number, because this world's state is.")

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        """Add `change`, which is (channels, lanes), to the state of the `pushed` lanes."""
        signal = self.spec.state
        state = world["state"].copy()
        state[:, pushed] += change[:, pushed]
        world["state"] = signal.round_integers(state, signal.low[:, None], signal.high[:, None])

    def restart(self, world: State, change: Floats, lanes: Lanes) -> None:
        """Move every lane's start by `change`, as if its episode had begun there."""
        self.push(world, change, lanes.live, lanes)


class Forceable(ABC):
    """A simulator with bodies on which an outside force can act."""

    @abstractmethod
    def body(self, name: str | None) -> int:
        """Give the id of the named body, or without a name that of the body which is pushed by default."""

    @abstractmethod
    def exert(self, bodies: Ints, wrenches: Floats, pushed: Mask, lanes: Lanes) -> None:
        """Let a force and a torque, which are (6, lanes), act on each pushed lane's body during the coming step."""


class Converges(ABC):
    """A simulator whose solver may be set to stop early, which would be taken for the effect of a fault."""

    @abstractmethod
    def converge(self, faulted: Mask, lanes: Lanes) -> None:
        """Let the solver of those lanes converge, for the rest of their episodes."""


class Splitting(NamedTuple):
    """How a world treats an input that changes inside a step, as a delay of part of a step makes it do."""

    method: str
    """The treatment, as a report states it."""
    holds_last_input: bool = False
    """Whether it keeps the previous step's input in place of `Drive.earlier`."""


class SplitsSteps(ABC):
    """A simulator whose input can change inside a step."""

    @abstractmethod
    def splitting(self) -> Splitting | None:
        """Say how a change of input inside a step is treated, or give None if this set-up allows none."""


def splitting_of(world: Simulator) -> Splitting | None:
    """Say how any world treats an input that changes inside a step, or give None if it cannot."""
    return world.splitting() if isinstance(world, SplitsSteps) else None


class Halts(ABC):
    """A simulator whose controller can end an episode with a command."""

    @abstractmethod
    def halted(self, command: Floats, sent: Floats) -> Mask | None:
        """Give the lanes whose command ends the episode, or None if no command can."""


class Renderable(ABC):
    """A simulator that can be drawn."""

    @abstractmethod
    def render(self) -> Any:
        """Give a picture of the first lane, if the world was opened with a `Setting` that `renders`."""


class HasTasks(ABC):
    """A declared `World` whose tasks are known without opening it."""

    @abstractmethod
    def starts_and_targets(self) -> list[tuple[float, float]]:
        """Give each task's start and target."""


class Scheduled(ABC):
    """A simulator whose target moves in a way that is known in advance, given an episode's seed and task."""

    @abstractmethod
    def target_after(self, steps: int, lanes: Lanes) -> Floats:
        """Give each lane's target after this many steps, as (outputs, lanes)."""

    def outline_after(self, steps: int, lanes: Lanes) -> Floats:
        """Give what `target_after` does, with the number of its hold in place of a target that is drawn."""
        return self.target_after(steps, lanes)

    def drawn_targets(self) -> Mapping[int, DrawnTarget]:
        """Give the targets that differ by seed, by the numbers of their tasks."""
        return {}


class AtRest(ABC):
    """A simulator whose signals were constant before step 0, so that stateful stages start from those values."""

    @abstractmethod
    def rest(self, slot: str, world: State) -> Floats | None:
        """Give the value at which a slot's signal stood, from the world at its start.

        None means that it stood at whatever a stage gets as its first input.
        """


@dataclass(frozen=True, kw_only=True)
class Motor(Record):
    """What one channel of a robot's command drives."""

    name: str
    pose: float | None
    """Where its joint starts, if the channel is named for a joint."""
    kp: float | None
    kd: float | None
    """The gains are None unless it is a position servo."""
    limit: float
    """The largest torque or force on its joint."""


class Jointed(ABC):
    """A simulator of a robot whose command drives motors."""

    @abstractmethod
    def motors(self) -> list[Motor]:
        """Describe each channel of the command."""


class Footprint(NamedTuple):
    """What one lane costs."""

    bytes: int
    seconds: float
    """The time of one step."""


class Weighable(ABC):
    """A simulator in which a lane's cost in memory and time is not known until it is measured."""

    @abstractmethod
    def footprint(self) -> Footprint:
        """Measure the cost of one more lane."""
