"""What only some worlds can do. A simulator inherits each ability that it has, and others ask with `isinstance`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError, unknown
from situated.core.lanes import Lanes
from situated.core.spec import WorldSpec
from situated.worlds.base import Simulator


class Tunable(ABC):
    """It has physical parameters that `set` and `scale` can change."""

    physics: Mapping[str, float]
    """Their own values."""

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        """The keys of `physics` that `set` or `scale` means by a name. One that would have no effect is refused."""
        if name not in self.physics:
            raise unknown("parameter", name, self.physics)
        return (name,)

    def constants(self) -> list[str]:
        """The keys of `physics` that describe the world, and are not its bookkeeping."""
        return list(self.physics)

    def side_effect(self, name: str) -> str:
        """What a user may not expect of changing a key of `physics`, as the rest of a sentence about the stage."""
        return ""

    @abstractmethod
    def check_parameter(self, name: str, value: float) -> None:
        """Refuse a value that the parameter cannot take."""

    @abstractmethod
    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        """Each lane's values of the named parameters, as the world now holds them."""

    @abstractmethod
    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        """Give each lane these values of its parameters, until it is tuned again or its episode ends."""


class Pushable:
    """Its true state can be moved from outside. These methods suit a world that keeps all of it in `state`."""

    spec: WorldSpec

    def check_push(self, size: Floats) -> None:
        """Refuse a push that the world cannot take."""
        if (self.spec.state.whole & (size != size.round())).any():
            raise InputError("size must be a whole number, because this world's state is.")

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        state, signal = world["state"].copy(), self.spec.state
        state[:, pushed] += change[:, pushed]
        world["state"] = signal.rounded(state, signal.low[:, None], signal.high[:, None])

    def restart(self, world: State, change: Floats, lanes: Lanes) -> None:
        """Move every lane's start by `change`, as if its episode had begun there."""
        self.push(world, change, lanes.live, lanes)


class Forceable(ABC):
    @abstractmethod
    def body(self, name: str | None) -> int:
        """The number of the body that a force acts on."""

    @abstractmethod
    def exert(self, bodies: Ints, wrenches: Floats, pushed: Mask, lanes: Lanes) -> None:
        """Let a force and a torque act on each pushed lane's body during the coming step."""


class Converges(ABC):
    """Its solver may be set to stop early, which would be taken for the effect of a fault."""

    @abstractmethod
    def converge(self, faulted: Mask, lanes: Lanes) -> None:
        """Let the solver of those lanes converge, for the rest of their episodes."""


class Splitting(NamedTuple):
    method: str
    """How an input that changes inside a step is treated, as a report states it."""
    holds_last_input: bool = False
    """Whether it keeps the previous step's input in place of `Drive.earlier`."""


class SplitsSteps(ABC):
    @abstractmethod
    def splitting(self) -> Splitting | None:
        """None if, as it is set up, its input cannot change inside a step."""


def splitting_of(world: Simulator) -> Splitting | None:
    return world.splitting() if isinstance(world, SplitsSteps) else None


class Halts(ABC):
    @abstractmethod
    def halted(self, command: Floats, sent: Floats) -> Mask | None:
        """The lanes whose command ends the episode."""


class Renderable(ABC):
    @abstractmethod
    def render(self) -> Any:
        """A picture of the first lane, if the world was opened with a `Setting` that `renders`."""


class HasTasks(ABC):
    """A declared `World` whose tasks are known without opening it."""

    @abstractmethod
    def starts_and_targets(self) -> list[tuple[float, float]]: ...


class Scheduled(ABC):
    """Its target moves in a way that is known in advance."""

    @abstractmethod
    def target_after(self, steps: int, lanes: Lanes) -> Floats:
        """Each lane's, at the end of so many steps."""


class AtRest(ABC):
    """Before step 0 its signals stood still, so stages with a memory begin from there."""

    @abstractmethod
    def rest(self, slot: str, world: State) -> Floats | None:
        """The signal in that slot, given the world at its start. None if it is a stage's first input."""


class Jointed(ABC):
    @abstractmethod
    def motors(self) -> list[dict[str, Any]]:
        """For each channel of the command: its `name`, its joint's `pose`, a servo's `kp` and `kd`, and its `limit`."""


class Footprint(NamedTuple):
    bytes: int
    seconds: float
    """For one step."""


class Weighable(ABC):
    """Each lane is a simulation of unknown size."""

    @abstractmethod
    def footprint(self) -> Footprint:
        """That of one more lane, as measured."""
