"""What the loop asks of a world and of a controller.

A `World` or `Controller` is the declaration. Opening it gives the `Simulator` or `Policy` that the loop steps.
No part writes into an array that it was given or that it has returned: the loop keeps those as its record.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State, in_every_lane
from situated.core.errors import InputError, unknown
from situated.core.lanes import Lanes
from situated.core.products import times
from situated.core.signals import Signal
from situated.usercode.loading import UserCode
from situated.usercode.part import Part


class Transition(NamedTuple):
    """What a world says about one step. A world leaves out what it does not have."""

    reward: Floats | None = None
    terminated: Mask | None = None
    truncated: Mask | None = None
    info: Mapping[int, Mapping[str, Any]] | None = None
    """By lane."""


class Simulator(ABC):
    """A batch of one world. Its state holds `state`, the true state, and `target` if it has one of its own."""

    state: Signal
    reading: Signal
    command: Signal
    goal: Signal | None = None
    """What the `goal` stages act on."""
    has_target: bool = False
    """Whether that goal is also what success is measured against."""
    output_matrix: Floats | None = None
    """What turns the state into what is compared with the target, if anything does."""
    horizon: int
    tasks: int = 1
    task_family: str
    implementation: str = "built in"
    dt: float | None = None
    why_no_dt: str = "this world has none. Give steps instead"
    """And the remedy."""
    cells: tuple[int, int] | None = None
    """The first and last cell of a world that is a row of cells."""
    angles: tuple[int, ...] = ()
    """The channels of the state that are known to be angles."""
    physics: Mapping[str, float] = MappingProxyType({})
    """The parameters that `set` and `scale` can change, with their own values."""
    seeded: bool = False
    """Whether the world is handed the seed and left to use it, which it may fail to do."""
    deterministic: bool = True
    has_rewards: bool = False
    never_terminates: bool = True
    runs_user_code: bool = False
    most_lanes: int | None = None
    warnings: tuple[str, ...] = ()
    within_a_step: str = ""
    """How it treats an input that changes inside a step, where it can."""

    @abstractmethod
    def start(self, lanes: Lanes) -> State: ...

    @abstractmethod
    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        """The clean reading, given the goal as the stack supplies it. A world without a goal ignores it."""

    @abstractmethod
    def step(self, world: State, applied: Floats, moving: Mask, lanes: Lanes) -> Transition:
        """Replace `world["state"]`. Lanes that are not `moving` keep theirs, earn nothing and raise no flag.

        A world that `splits_steps` may find `earlier` and `until` in its state. Then `earlier[i]` acts up to the share
        `until[i]` of the step, and `applied` for the rest.
        """

    def splits_steps(self) -> bool:
        """Whether its input can change inside a step."""
        return False

    def holds_last_input(self) -> bool:
        """Whether, in a step that is split, it keeps the previous step's input in place of `earlier`."""
        return False

    def true_goal(self, world: State) -> Floats:
        return world["target"]

    def output(self, state: Floats) -> Floats:
        """What is compared with the target."""
        return state if self.output_matrix is None else times(self.output_matrix, state)

    def halts(self, command: Floats, sent: Floats) -> Mask | None:
        """The lanes whose command ends the episode, in a world that has such a command."""
        return None

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        """The keys of `physics` that `set` or `scale` means by a name. One that would have no effect is refused."""
        if name not in self.physics:
            raise unknown("parameter", name, self.physics)
        return (name,)

    def check_parameter(self, name: str, value: float) -> None:  # noqa: B027
        """Refuse a value that the parameter cannot take."""

    def side_effect(self, name: str) -> str:
        """What a user may not expect of changing a key of `physics`, as the rest of a sentence about the stage."""
        return ""

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        """Each lane's values of the named parameters, as the world now holds them."""
        return in_every_lane(np.array([self.physics[name] for name in names]), len(lanes))

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        """Give each lane these values of its parameters, until it is tuned again or its episode ends."""
        raise NotImplementedError

    def check_push(self, size: Floats) -> None:
        """Refuse a push that the world cannot take."""
        if (self.state.whole & (size != size.round())).any():
            raise InputError("size must be a whole number, because this world's state is.")

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        state = world["state"].copy()
        state[:, pushed] += change[:, pushed]
        world["state"] = self.state.rounded(state, self.state.low[:, None], self.state.high[:, None])

    def body(self, name: str | None) -> int:
        """The number of the body that a force acts on."""
        raise InputError("only a MuJoCo world takes a force or a torque. Give size, which is added to the state.")

    def exert(self, bodies: Ints, wrenches: Floats, pushed: Mask, lanes: Lanes) -> None:
        """Let a force and a torque act on each pushed lane's body during the coming step."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027 - most worlds hold nothing
        """Release what it keeps for reuse. It can still be started again."""


Camera = Callable[[Callable[[], Any]], None]
"""At each state that a lone episode passes through, it is handed a function that draws that state."""


@dataclass(frozen=True)
class Setting:
    """What a world needs to know of the study that opens it."""

    code: UserCode
    horizon: int | None
    seeds: Sequence[int]
    camera: Camera | None = None
    reads_info: bool = False


class World(Part, ABC):
    @abstractmethod
    def open(self, setting: Setting) -> Simulator: ...

    def registration(self) -> str:
        """What its name stands for in this process, if a program can change that."""
        return ""
