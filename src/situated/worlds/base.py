"""What the loop asks of a world. Opening the declared `World` gives the `Simulator` that the loop steps.

A signal has the shape (channels, lanes). No part writes into an array that it was given or that it has returned,
because the loop keeps those as its record. What only some worlds can do is in `abilities.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from situated.core.arrays import Floats, Mask, State
from situated.core.component import Component, parse
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.fields import ChannelsOrNone, StepCount
from situated.core.lanes import Lanes
from situated.core.spec import WorldSpec
from situated.core.text import format_count
from situated.core.times import Clock
from situated.usercode.loading import UserCode
from situated.usercode.part import Part


class Transition(NamedTuple):
    """What a world says about one step. A world leaves out what it does not have."""

    reward: Floats | None = None
    terminated: Mask | None = None
    truncated: Mask | None = None
    info: Mapping[int, Mapping[str, Any]] | None = None
    """The environment's info, by lane."""
    output: Floats | None = None
    """The output of the next state, if it has been worked out already."""
    signals: Callable[[str], Floats] | None = None
    """Gives any of the spec's `own_signals`, until the next step. One that is sampled several times in a step has the
    shape (channels, samples, lanes)."""
    timed_out: Mask | None = None
    """The truncated lanes that reached a time limit which is their horizon."""
    unjudged: Mapping[int, str] | None = None
    """By lane, why the episode that has just ended cannot be judged."""
    state_lost: Mask | None = None
    """The lanes that ended without showing their last state, which is NaN."""


class Drive(NamedTuple):
    """A world's input during one step. Only a world that `SplitsSteps` is given more than `applied`."""

    applied: Floats
    """The command that acts at the end of the step, as (channels, lanes)."""
    earlier: Floats | None = None
    """The commands that act before it, in order, as (switches, channels, lanes)."""
    until: Floats | None = None
    """The share of the step up to which each earlier command acts, as (switches, lanes)."""


class Simulator(ABC):
    """A batch of episodes of one world.

    The loop keeps the dict of arrays that `start` returns aligned with the lanes, and passes it back as `world`.
    """

    spec: WorldSpec
    MAY_BLOW_UP: ClassVar[bool] = False
    """Whether a state that is no longer finite shows that its solver failed, and not that the loop is unstable."""

    @abstractmethod
    def start(self, lanes: Lanes) -> State:
        """Start an episode in each lane.

        Returns:
            The true `state`, the `target` if the world has one, the `goal` if that is not the target, and any other
            arrays that the simulator needs.
        """

    @abstractmethod
    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        """Give the clean reading, for the goal as the stack supplies it. A world without a goal ignores that."""

    @abstractmethod
    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        """Replace `world["state"]`. Lanes that are not `moving` keep theirs, earn nothing and raise no flag."""

    def close(self) -> None:  # noqa: B027 - most worlds hold nothing
        """Release what the simulator keeps for reuse. It can still be started again."""


def exclude_from_sensing(world: Simulator, not_sensors: Sequence[int | str] | None) -> None:
    """Keep the sensor's stages off these channels of the reading, by adding them to the simulator's spec."""
    if not not_sensors:
        return
    spec = world.spec
    with prefix_errors("not_sensors"):
        spared = {*spec.not_sensors, *spec.reading.select_channels(not_sensors)}
        if len(spared) == spec.reading.width:
            raise InputError("that leaves no channel to a sensor. List only those that software fills.")
    world.spec = replace(spec, not_sensors=tuple(sorted(spared)))


class Task(Component):
    """What `[tasks.NAME]` sets. Each world that has such tasks says which keys they take."""

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        """Give the hash of each file that the task names."""
        return {}


class _Horizon(Component):
    """A study's horizon alone, which can be validated only once the world's step period is known."""

    horizon: StepCount | None


@dataclass(frozen=True)
class Setting:
    """What a world needs to know of the study that opens it."""

    code: UserCode
    declared_horizon: int | str | None
    """A number of steps, or a time such as "10 s"."""
    seeds: Sequence[int]
    renders: bool = False
    reads_info: bool = False
    tasks: Mapping[str, Task] = field(default_factory=dict)
    signals: frozenset[str] = frozenset()
    """The signals that the study's metrics look at. A world need not work out any other of its own."""
    judges_state: bool = False
    """Whether the rule or a metric looks at the states that steps lead to."""
    as_wrapped: bool = False
    """Whether wrappers from training are meant to stay as they are."""

    def horizon_in_steps(self, clock: Clock) -> int | None:
        """Give the study's horizon in steps of the world's clock, or None if the study declares none."""
        table = clock.convert_to_steps(_Horizon, {"horizon": self.declared_horizon}, "")
        return parse(_Horizon, table, "").horizon

    def describe_tasks(self, otherwise: str = "one task") -> str:
        """Describe the study's tasks in words, or give `otherwise` if it names none."""
        if not self.tasks:
            return otherwise
        return f"{format_count(len(self.tasks), 'task')} ({format_list(self.tasks)})"


class World(Part, ABC):
    """A world as a study declares it under `[world]`."""

    TASK: ClassVar[type[Task] | None] = None
    """The keys of `[tasks.NAME]`, or None if the world takes no such tasks."""

    not_sensors: ChannelsOrNone | None = None
    """Channels of the reading that the policy's own software fills, and that sensor stages therefore skip."""

    @abstractmethod
    def open(self, setting: Setting) -> Simulator:
        """Make the simulator.

        Raises:
            InputError: If the world's keys do not fit one another or the study.
        """

    def registration(self) -> str:
        """Say what the world's name stands for in this process, if a program can change that."""
        return ""
