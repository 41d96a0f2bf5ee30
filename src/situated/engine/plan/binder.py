"""Fitting each arm's stack to its world: channels resolved, values checked and turned into arrays."""

from dataclasses import replace

import numpy as np

from situated.controllers.base import Controller, Plant, Policy
from situated.controllers.wired import Wired
from situated.core.arrays import Floats, State
from situated.core.errors import InputError, listing, located
from situated.core.fingerprint import object_hash
from situated.engine.loop.arm import BoundArm, BoundMonitor, BoundStage
from situated.engine.loop.schedule import ActionSchedule
from situated.engine.plan.readings import ReadingProbe
from situated.engine.plan.setpoints import implied_setpoint
from situated.monitors.base import Monitor
from situated.monitors.operators import Operator
from situated.scoring.error import ErrorMeasure, Needs
from situated.stages.base import NEVER, SignalStage, Site, Stage, WorldStage
from situated.stages.image import ImageStage
from situated.study.arms import Arm
from situated.study.stack import NamedStage, Stack
from situated.usercode.loading import UserCode
from situated.worlds.abilities import splitting_of
from situated.worlds.base import Simulator


class Binder:
    """Binds arms to one world. A stage that many arms share is bound once."""

    def __init__(self, world: Simulator, code: UserCode, probe: ReadingProbe, needs: Needs) -> None:
        self.world, self._code = world, code
        self.probe, self._needs = probe, needs
        self.setpoints: list[Floats] = []
        """Those that controllers were given because the success rule has a target."""
        self.last_actions: set[int] = set()
        """The channels of the reading that sensor stages skip because they hold an earlier command."""
        self._reference: tuple[BoundStage, ...] | None = None
        self.stages: dict[int, BoundStage] = {}
        self.watches: dict[tuple[int, int], BoundMonitor] = {}
        self._fallbacks: dict[str | None, tuple[Policy, ActionSchedule]] = {}
        self._policies: list[Policy] = []
        self._stacks: list[Stack] = []
        """Parts are known by their ids, which others would inherit if they were freed."""

    def bind(self, arm: Arm) -> BoundArm:
        self._stacks.append(stack := arm.stack)
        stages = tuple(self.stages.get(id(named)) or self._bind_stage(named) for named in stack.stages)
        if self._reference is None:
            self._reference = stages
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
        controller = self._aimed(controller)
        if world.unread_keys and controller.kind == "python" and not controller.wiring:
            raise InputError(
                f"the environment's readings hold {listing(world.unread_keys)}, which its observation_space lacks, so "
                "your code would not get what it gets in a plain loop. Add that to the space, or take it out of the "
                "readings."
            )
        wiring = controller.parsed_wiring()
        policy = Wired(controller, wiring, world, plant, self._code) if wiring else controller.open(plant, self._code)
        self._policies.append(policy)
        return policy, schedule

    def _aimed(self, controller: Controller) -> Controller:
        spec = self.world.spec
        measure = ErrorMeasure(self._needs, spec)
        setpoint = implied_setpoint(controller, measure, self.probe, spec.reading.width, self._reference or ())
        if setpoint is None:
            return controller
        self.setpoints.append(setpoint)
        return controller.model_copy(update={"setpoint": tuple(setpoint.tolist())})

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

    def _sensed(self, stage: Stage) -> tuple[int, ...]:
        """The channels of the reading that a sensor's stage acts on."""
        spec = self.world.spec
        channels, spared = spec.reading.select(stage.channels), set(spec.not_sensors)
        if stage.channels and spared.intersection(channels):
            raise InputError(
                "channels names the goal, or one of world.not_sensors, and no sensor gives that. "
                "Leave it out. A stage for the goal goes under goal."
            )
        # A channel that is named by itself is meant, whatever it holds.
        groups = [spec.reading.select([name]) for name in stage.channels] if stage.channels else [channels]
        for group in groups:
            if len(group) > 1 and not (stage.sets_each_channel() or isinstance(stage, ImageStage)):
                last_actions = self.probe.last_actions(group)
                if len(last_actions) < len(group):
                    spared.update(last_actions)
                    self.last_actions.update(last_actions)
        return tuple(channel for channel in channels if channel not in spared)

    def _bind_stage(self, named: NamedStage) -> BoundStage:
        slot, name, stage = named
        world = self.world.spec
        signal = {"goal": world.goal, "sensor": world.reading, "environment": world.state}.get(slot, world.command)
        with located(f"{slot}.{name}"):
            if signal is None:
                raise InputError("this world has no goal for the stage to act on. Remove it, or move it to sensor.")
            channels = self._sensed(stage) if slot == "sensor" else signal.select(stage.channels)
            site = Site(slot, name, signal, np.array(channels), self.world, self._code)
            parameters = stage.parameters(site)
            _check_wrappers(stage, site, parameters)
        lateness = np.zeros(signal.width)
        lateness[site.channels], arrivals = stage.timing(site)
        structure = slot, name, stage.kind, channels, stage.structure(parameters), stage.starts[0] < stage.starts[1]
        tuned = stage.tunes(site) if isinstance(stage, WorldStage) else ()
        acts = not stage.has_zero_strength(parameters)
        self.stages[id(named)] = BoundStage(stage, site, parameters, acts, lateness, arrivals, structure, tuned)
        return self.stages[id(named)]


def _check_wrappers(stage: Stage, site: Site, parameters: State) -> None:
    spec = site.world.spec
    if stage.has_zero_strength(parameters):
        return
    if spec.has_other_units and site.slot == "sensor" and stage.phase == "conditioning":
        raise InputError(
            "a wrapper normalises the environment's readings, so this fault would not be in the sensor's units. Take "
            "the wrapper off and let the controller normalise, or set world.as_wrapped = true to mean those units."
        )
    if site.path in spec.inner_draws and stage.is_random(parameters):
        raise InputError(
            "the environment is behind wrap() with a stage of the same name, and the two would draw the same numbers. "
            "Give one of them another name."
        )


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
