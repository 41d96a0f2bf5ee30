"""Fitting each arm's stack to its world: channels resolved, values checked and turned into arrays."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError, located
from situated.core.interfaces import Simulator
from situated.core.usercode import UserCode
from situated.monitors.base import Monitor
from situated.monitors.operators import Operator
from situated.stages.base import NEVER, Site, Stage, WorldStage
from situated.study.arms import Arm
from situated.study.stack import NamedStage


@dataclass(frozen=True, eq=False)
class Placed:
    """A stage at its site."""

    stage: Stage
    site: Site
    parameters: State
    acts: bool
    """False at zero strength. Such a stage draws nothing that matters and explains no alarm."""
    lateness: Floats
    """For every channel of the signal."""
    structure: Hashable
    tuned: tuple[str, ...]

    def disturbance(self) -> tuple[int, int]:
        """The first and last step of the disturbance that it injects. They never come if there is none."""
        first, stop = self.stage.window()
        return (first, stop - 1) if self.acts and self.stage.is_disturbance() else (NEVER, NEVER)


@dataclass(frozen=True, eq=False)
class Wiring:
    """One arm, ready to run."""

    name: str
    stages: tuple[Placed, ...]
    monitor: Monitor | None
    monitor_parameters: State
    operator: Operator
    operator_parameters: State
    sensor_delay: int
    """The largest total delay of any channel of the reading."""
    switches: tuple[float, ...]
    """The shares of a step at which a delayed command arrives, if that is inside the step."""
    tuned: tuple[str, ...]
    """The world's parameters that it changes."""
    own_draws: int | None
    """What sets its draws and start states apart from those of other arms, if anything does."""

    @property
    def quantities(self) -> list[tuple[str, ...]]:
        """What is measured of the stages' effects, in the order in which episodes record it."""
        counted = [(placed.site.path, name) for placed in self.stages for name in placed.stage.quantities()]
        return [*counted, *(("parameters", name, when) for name in self.tuned for when in ("before", "after"))]

    @property
    def runs_user_code(self) -> bool:
        return any(placed.stage.names_code() for placed in self.stages)

    @property
    def random(self) -> bool:
        return any(placed.acts and placed.stage.is_random(placed.parameters) for placed in self.stages)

    @property
    def structure(self) -> Hashable:
        """Arms that agree on this differ only in values, and share batches."""
        watch = (self.monitor.kind, self.monitor.reads, self.operator.kind) if self.monitor else None
        return tuple(placed.structure for placed in self.stages), watch, len(self.switches)


class Wirer:
    """Wires arms to one world. A stage that many arms share is placed once."""

    def __init__(self, world: Simulator, code: UserCode) -> None:
        self.world, self._code = world, code
        self.placed: dict[int, Placed] = {}

    def wire(self, arm: Arm) -> Wiring:
        stack = arm.stack
        stages = tuple(self.placed.get(id(named)) or self._place(named) for named in stack.stages)
        delays = [placed.lateness for placed in stages if placed.site.slot == "sensor"]
        with located("monitor"):
            watching = stack.monitor.parameters(self.world.reading) if stack.monitor else {}
        with located("operator"):
            responding = stack.operator.parameters(self.world.command) if stack.monitor else {}
        delay = int(max(sum(delays[1:], delays[0]))) if delays else 0
        if sum(placed.stage.kind == "inference" for placed in stages) > 1:
            raise InputError("there are two inference stages. Keep one, with the sum of their latencies.")
        tuned = tuple(dict.fromkeys(name for placed in stages for name in placed.tuned))
        watch = stack.monitor, watching, stack.operator, responding
        return Wiring(arm.name, stages, *watch, delay, _switches(stages), tuned, arm.own_draws)

    def _place(self, named: NamedStage) -> Placed:
        slot, name, stage = named
        world = self.world
        signal = {"goal": world.goal, "sensor": world.reading, "environment": world.state}.get(slot, world.command)
        with located(f"{slot}.{name}"):
            if signal is None:
                raise InputError("this world has no goal for the stage to act on. Remove it, or move it to sensor.")
            channels = signal.select(stage.channels)
            site = Site(slot, name, signal, np.array(channels), world, self._code)
            parameters = stage.parameters(site)
        lateness = np.zeros(signal.width)
        lateness[site.channels] = stage.lateness(site)
        structure = slot, name, stage.kind, channels, stage.structure(parameters)
        tuned = stage.tunes(site) if isinstance(stage, WorldStage) else ()
        placed = Placed(stage, site, parameters, not stage.has_zero_strength(parameters), lateness, structure, tuned)
        self.placed[id(named)] = placed
        return placed


def _switches(stages: tuple[Placed, ...]) -> tuple[float, ...]:
    split = [placed for placed in stages if "fraction" in placed.parameters and placed.parameters["fraction"].any()]
    if not split:
        return ()
    if (np.count_nonzero([placed.lateness % 1 for placed in split], axis=0) > 1).any():
        raise InputError("two delays on one channel both end inside a step. Add them up into one.")
    return tuple(sorted({share for placed in split for share in placed.parameters["fraction"].tolist()} - {0.0}))
