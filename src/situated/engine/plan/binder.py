"""Fitting each arm's stack to its world: channels resolved, values checked and turned into arrays."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError, located
from situated.core.fingerprint import object_hash
from situated.engine.loop.schedule import Pace
from situated.monitors.base import Monitor
from situated.monitors.operators import Operator
from situated.stages.base import NEVER, SignalStage, Site, Stage, WorldStage
from situated.study.arms import Arm
from situated.study.stack import NamedStage, Stack
from situated.usercode.loading import UserCode
from situated.worlds.base import Controller, Part, Plant, Policy, Simulator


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

    @property
    def disturbs(self) -> bool:
        return self.acts and self.stage.is_disturbance()

    @cached_property
    def random(self) -> bool:
        return self.acts and (self.starts_at_random or self.stage.is_random(self.parameters))

    @property
    def starts_at_random(self) -> bool:
        return self.stage.starts[0] < self.stage.starts[1]


@dataclass(frozen=True, eq=False)
class Watch:
    """A monitor and its operator, fitted to a world."""

    monitor: Monitor
    monitor_parameters: State
    operator: Operator
    operator_parameters: State
    fallback: tuple[Policy, Pace] | None
    fallback_reads: str
    structure: Hashable


@dataclass(frozen=True, eq=False)
class Wiring:
    """One arm, ready to run."""

    name: str
    stages: tuple[Placed, ...]
    watch: Watch | None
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
        counted += [(placed.site.path, "start") for placed in self.stages if placed.starts_at_random]
        return [*counted, *(("parameters", name, when) for name in self.tuned for when in ("before", "after"))]

    @property
    def parts(self) -> dict[str, Part]:
        """Its stages, monitor and operator, by path."""
        stages: dict[str, Part] = {placed.site.path: placed.stage for placed in self.stages}
        return stages | ({"monitor": self.watch.monitor, "operator": self.watch.operator} if self.watch else {})

    @cached_property
    def runs_user_code(self) -> bool:
        return any(part.names_code() for part in self.parts.values())

    @property
    def fallback(self) -> Policy | None:
        return self.watch.fallback[0] if self.watch and self.watch.fallback else None

    @property
    def grace(self) -> int:
        """For how many steps after its last a disturbance explains alarms."""
        assert self.watch is not None
        return self.watch.monitor.window + self.sensor_delay * ("observed" in self.watch.monitor.signals())

    @property
    def random(self) -> bool:
        return any(each.random for each in self.stages)

    @property
    def structure(self) -> Hashable:
        """Arms that agree on this differ only in values, and share batches."""
        return (
            tuple(placed.structure for placed in self.stages),
            self.watch and self.watch.structure,
            len(self.switches),
        )


class Wirer:
    """Wires arms to one world. A stage that many arms share is placed once."""

    def __init__(self, world: Simulator, code: UserCode) -> None:
        self.world, self._code = world, code
        self.placed: dict[int, Placed] = {}
        self.watches: dict[tuple[int, int], Watch] = {}
        self._fallbacks: dict[str | None, tuple[Policy, Pace]] = {}
        self._policies: list[Policy] = []
        self._stacks: list[Stack] = []
        """Parts are known by their ids, which others would inherit if they were freed."""

    def wire(self, arm: Arm) -> Wiring:
        self._stacks.append(stack := arm.stack)
        stages = tuple(self.placed.get(id(named)) or self._place(named) for named in stack.stages)
        delays = [placed.lateness for placed in stages if placed.site.slot == "sensor"]
        delay = int(max(sum(delays[1:], delays[0]))) if delays else 0
        if sum(placed.stage.kind == "inference" for placed in stages) > 1:
            raise InputError("there are two inference stages. Keep one, with the sum of their latencies.")
        tuned = tuple(dict.fromkeys(name for placed in stages for name in placed.tuned))
        watch = self._watch(stack.monitor, stack.operator) if stack.monitor else None
        if (switches := _switches(stages)) and self.world.holds_last_input():
            _check_plain_delay(stages)
        return Wiring(arm.name, stages, watch, delay, switches, tuned, arm.own_draws)

    def open(self, controller: Controller) -> tuple[Policy, Pace]:
        world, pace = self.world, Pace.of(self.world.command, controller.chunk, controller.execute)
        plant = Plant(world.reading, pace.answer, world.dt and world.dt * pace.execute, world.seeded)
        self._policies.append(policy := controller.open(plant, self._code))
        return policy, pace

    def close(self) -> None:
        self.world.close()
        for policy in self._policies:
            policy.close()

    def _watch(self, monitor: Monitor, operator: Operator) -> Watch:
        world, key = self.world, (id(monitor), id(operator))
        if key in self.watches:
            return self.watches[key]
        with located("monitor"):
            watching = monitor.parameters(Plant(world.reading, world.command, world.dt, world.seeded), self._code)
        if monitor.threshold is None:
            raise InputError("monitor.threshold is missing. Give one, or find one with `situated calibrate`.")
        with located("operator"):
            responding, controller = operator.parameters(world.command), operator.fallback()
            driver = object_hash(controller.declared()) if controller else None
            if controller and driver not in self._fallbacks:
                self._fallbacks[driver] = self.open(controller)
        reads = getattr(operator, "reads", "observed")
        structure = monitor.kind, monitor.signals(), monitor.structure(watching), operator.kind, driver, reads
        self.watches[key] = Watch(
            monitor, watching, operator, responding, self._fallbacks.get(driver), reads, structure
        )
        return self.watches[key]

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
        structure = slot, name, stage.kind, channels, stage.structure(parameters), stage.starts[0] < stage.starts[1]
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


def _check_plain_delay(stages: tuple[Placed, ...]) -> None:
    """The first part of a step must get just what the previous step ended with."""
    drive = [each for each in stages if each.site.slot in ("actuator", "body") and isinstance(each.stage, SignalStage)]
    last = next(each for each in reversed(drive) if each.acts)
    is_whole = len(set(last.lateness.tolist())) == 1 and last.lateness[0] % 1 and not last.random
    if not (is_whole and last.stage.window() == (0, NEVER)):
        raise InputError(
            "a wrapper of this environment remembers actions or draws random numbers, so it can be shown only one "
            "action a step. A delay that ends inside a step must then act alike on every channel and step, with no "
            "stage after it. Make it so, or use whole steps."
        )
