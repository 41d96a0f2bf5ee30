"""Fitting each arm's stack to its world: channels resolved, values checked and turned into arrays."""

from dataclasses import replace

import numpy as np

from situated.controllers.base import Controller, Plant, Policy
from situated.controllers.wired import Wired
from situated.core.errors import InputError, located
from situated.core.fingerprint import object_hash
from situated.engine.loop.arm import BoundArm, BoundMonitor, BoundStage
from situated.engine.loop.schedule import ActionSchedule
from situated.monitors.base import Monitor
from situated.monitors.operators import Operator
from situated.stages.base import NEVER, SignalStage, Site, WorldStage
from situated.study.arms import Arm
from situated.study.stack import NamedStage, Stack
from situated.usercode.loading import UserCode
from situated.worlds.abilities import splitting_of
from situated.worlds.base import Simulator


class Binder:
    """Binds arms to one world. A stage that many arms share is bound once."""

    def __init__(self, world: Simulator, code: UserCode) -> None:
        self.world, self._code = world, code
        self.stages: dict[int, BoundStage] = {}
        self.watches: dict[tuple[int, int], BoundMonitor] = {}
        self._fallbacks: dict[str | None, tuple[Policy, ActionSchedule]] = {}
        self._policies: list[Policy] = []
        self._stacks: list[Stack] = []
        """Parts are known by their ids, which others would inherit if they were freed."""

    def bind(self, arm: Arm) -> BoundArm:
        self._stacks.append(stack := arm.stack)
        stages = tuple(self.stages.get(id(named)) or self._bind_stage(named) for named in stack.stages)
        delays = [bound.lateness for bound in stages if bound.site.slot == "sensor"]
        delay = int(max(sum(delays[1:], delays[0]))) if delays else 0
        if sum(bound.stage.phase == "inference" for bound in stages) > 1:
            raise InputError("there are two inference stages. Keep one, with the sum of their latencies.")
        tuned = tuple(dict.fromkeys(name for bound in stages for name in bound.tuned))
        watch = self._watch(stack.monitor, stack.operator) if stack.monitor else None
        if (switches := _switches(stages)) and (splitting := splitting_of(self.world)) and splitting.holds_last_input:
            _check_plain_delay(stages)
        return BoundArm(arm.name, stages, watch, delay, switches, tuned, arm.own_draws)

    def open(self, controller: Controller) -> tuple[Policy, ActionSchedule]:
        world, schedule = (
            self.world.spec,
            ActionSchedule.of(self.world.spec.command, controller.chunk, controller.execute),
        )
        plant = replace(Plant.of(world), command=schedule.answer, dt=world.dt and world.dt * schedule.execute)
        wiring = controller.parsed_wiring()
        policy = Wired(controller, wiring, world, plant, self._code) if wiring else controller.open(plant, self._code)
        self._policies.append(policy)
        return policy, schedule

    def close(self) -> None:
        self.world.close()
        for policy in self._policies:
            policy.close()

    def _watch(self, monitor: Monitor, operator: Operator) -> BoundMonitor:
        world, key = self.world.spec, (id(monitor), id(operator))
        if key in self.watches:
            return self.watches[key]
        with located("monitor"):
            watching = monitor.parameters(Plant.of(world), self._code)
        if monitor.threshold is None:
            raise InputError("monitor.threshold is missing. Give one, or find one with `situated calibrate`.")
        with located("operator"):
            responding, controller = operator.parameters(world.command), operator.fallback()
            driver = object_hash(controller.declared()) if controller else None
            if controller and driver not in self._fallbacks:
                self._fallbacks[driver] = self.open(controller)
        reads = getattr(operator, "reads", "observed")
        structure = monitor.kind, monitor.signals(), monitor.structure(watching), operator.kind, driver, reads
        self.watches[key] = BoundMonitor(
            monitor, watching, operator, responding, self._fallbacks.get(driver), reads, structure
        )
        return self.watches[key]

    def _bind_stage(self, named: NamedStage) -> BoundStage:
        slot, name, stage = named
        world = self.world.spec
        signal = {"goal": world.goal, "sensor": world.reading, "environment": world.state}.get(slot, world.command)
        with located(f"{slot}.{name}"):
            if signal is None:
                raise InputError("this world has no goal for the stage to act on. Remove it, or move it to sensor.")
            channels = signal.select(stage.channels)
            if slot == "sensor" and world.not_sensors:
                if stage.channels and set(channels) & set(world.not_sensors):
                    raise InputError(
                        "channels names the goal, or one of world.not_sensors, and no sensor gives that. "
                        "Leave it out. A stage for the goal goes under goal."
                    )
                spared = set(world.not_sensors)
                channels = tuple(channel for channel in channels if channel not in spared)
            site = Site(slot, name, signal, np.array(channels), self.world, self._code)
            parameters = stage.parameters(site)
        lateness = np.zeros(signal.width)
        lateness[site.channels], arrivals = stage.timing(site)
        structure = slot, name, stage.kind, channels, stage.structure(parameters), stage.starts[0] < stage.starts[1]
        tuned = stage.tunes(site) if isinstance(stage, WorldStage) else ()
        acts = not stage.has_zero_strength(parameters)
        self.stages[id(named)] = BoundStage(stage, site, parameters, acts, lateness, arrivals, structure, tuned)
        return self.stages[id(named)]


def _switches(stages: tuple[BoundStage, ...]) -> tuple[float, ...]:
    split = [bound for bound in stages if bound.arrivals]
    if not split:
        return ()
    if (np.count_nonzero([bound.lateness % 1 for bound in split], axis=0) > 1).any():
        raise InputError("two delays on one channel both end inside a step. Add them up into one.")
    return tuple(sorted({share for bound in split for share in bound.arrivals}))


def _check_plain_delay(stages: tuple[BoundStage, ...]) -> None:
    """The first part of a step must get just what the previous step ended with."""
    drive = [
        bound for bound in stages if bound.site.slot in ("actuator", "body") and isinstance(bound.stage, SignalStage)
    ]
    last = next(bound for bound in reversed(drive) if bound.acts)
    is_whole = len(set(last.lateness.tolist())) == 1 and last.lateness[0] % 1 and not last.random
    if not (is_whole and last.stage.window() == (0, NEVER)):
        raise InputError(
            "a wrapper of this environment remembers actions or draws random numbers, so it can be shown only one "
            "action a step. A delay that ends inside a step must then act alike on every channel and step, with no "
            "stage after it. Make it so, or use whole steps."
        )
