"""Binding each arm's stack to its world: channels resolved, values checked and turned into arrays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from situated.controllers.base import Controller, Plant, Policy
from situated.controllers.wired import Wired
from situated.core.arrays import Floats
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.fingerprint import object_hash
from situated.core.signals import Signal
from situated.engine.loop.arm import BoundArm, BoundMonitor, BoundStage
from situated.engine.loop.schedule import ActionSchedule
from situated.engine.plan.checks import check_against_wrappers, check_fractional_delays, check_one_inference
from situated.engine.plan.readings import ReadingProbe
from situated.engine.plan.setpoints import implied_setpoint
from situated.monitors.base import Monitor
from situated.monitors.operators import Operator, Takeover
from situated.scoring.error import ErrorMeasure, Needs
from situated.stages.base import Stage, WorldStage
from situated.stages.image import ImageStage
from situated.stages.site import Site
from situated.study.arms import Arm
from situated.study.stack import NamedStage, Stack
from situated.usercode.loading import UserCode
from situated.worlds.base import Simulator


class Binder:
    """Binds arms to one world, and opens controllers for it. A stage that many arms share is bound once.

    Attributes:
        world: The world that it binds to.
        probe: What finds out what the channels of that world's reading hold.
        stages: Each stage that has been bound, by the `id` of its declaration.
        monitors: Each monitor and operator that have been bound, by the `id`s of their declarations.
        setpoints: The set points that controllers were given because the success rule has a target.
        last_actions: The channels of the reading that sensor stages skip because they hold an earlier command.
    """

    def __init__(self, world: Simulator, code: UserCode, probe: ReadingProbe, needs: Needs) -> None:
        self.world = world
        self.probe = probe
        self.stages: dict[int, BoundStage] = {}
        self.monitors: dict[tuple[int, int], BoundMonitor] = {}
        self.setpoints: list[Floats] = []
        self.last_actions: set[int] = set()
        self._code = code
        self._needs = needs
        self._reference_stages: tuple[BoundStage, ...] | None = None
        self._fallbacks: dict[str, tuple[Policy, ActionSchedule]] = {}
        self._policies: list[Policy] = []
        self._stacks: list[Stack] = []
        """Every stack that has been bound. Parts are known by their ids, which others would inherit if freed."""

    def bind(self, arm: Arm) -> BoundArm:
        """Bind an arm's stack to the world. The first arm that is bound is taken to be the reference.

        Raises:
            InputError: If the stack does not fit.
        """
        stack = arm.stack
        self._stacks.append(stack)
        stages = tuple(self._bind_stage(named) for named in stack.stages)
        if self._reference_stages is None:
            self._reference_stages = stages
        check_one_inference(stages)
        watch = None
        if stack.monitor:
            watch = self._bind_monitor(stack.monitor, stack.operator)
        check_fractional_delays(stages, self.world)
        return BoundArm(
            name=arm.name,
            stages=stages,
            bound_monitor=watch,
            sensor_delay=_sensor_delay(stages),
            switches=tuple(sorted({share for bound in stages for share in bound.arrivals})),
            tuned=tuple(dict.fromkeys(name for bound in stages for name in bound.tuned)),
            own_draws=arm.own_draws,
        )

    def open(self, controller: Controller) -> tuple[Policy, ActionSchedule]:
        """Open a controller for the world, behind its wiring if it has one. `close` closes it."""
        spec = self.world.spec
        schedule = ActionSchedule.of(spec.command, controller.chunk, controller.execute)
        plant = replace(Plant.of(spec), command=schedule.answer)
        if spec.dt:
            plant = replace(plant, dt=spec.dt * schedule.execute)

        controller = self._with_implied_setpoint(controller)
        if spec.unread_keys and controller.kind == "python" and not controller.wiring:
            raise InputError(
                f"the environment's readings hold {format_list(spec.unread_keys)}, which its observation_space lacks, "
                "so your code would not get what it gets in a plain loop. Add that to the space, or take it out of the "
                "readings."
            )
        policy: Policy
        if wiring := controller.parsed_wiring():
            policy = Wired(controller, wiring, spec, plant, self._code)
        else:
            policy = controller.open(plant, self._code)
        self._policies.append(policy)
        return policy, schedule

    def close(self) -> None:
        """Close the world, and every controller that has been opened for it."""
        self.world.close()
        for policy in self._policies:
            policy.close()

    def _with_implied_setpoint(self, controller: Controller) -> Controller:
        """Give a built-in controller the success rule's target as its set point, if it needs one."""
        spec = self.world.spec
        measure = ErrorMeasure(self._needs, spec)
        stages = self._reference_stages or ()
        setpoint = implied_setpoint(controller, measure, self.probe, spec.reading.width, stages)
        if setpoint is None:
            return controller
        self.setpoints.append(setpoint)
        return controller.model_copy(update={"setpoint": tuple(setpoint.tolist())})

    def _bind_monitor(self, monitor: Monitor, operator: Operator) -> BoundMonitor:
        """Bind a monitor and its operator to the world, unless that has been done already."""
        key = id(monitor), id(operator)
        if key in self.monitors:
            return self.monitors[key]

        spec = self.world.spec
        with prefix_errors("monitor"):
            monitor_parameters = monitor.parameters(Plant.of(spec), self._code)
        if monitor.threshold is None:
            raise InputError("monitor.threshold is missing. Give one, or find one with `situated calibrate`.")

        fallback = None
        fallback_hash = None
        with prefix_errors("operator"):
            operator_parameters = operator.parameters(spec.command)
            if controller := operator.fallback():
                fallback_hash = object_hash(controller.to_table())
                if fallback_hash not in self._fallbacks:
                    self._fallbacks[fallback_hash] = self.open(controller)
                fallback = self._fallbacks[fallback_hash]
        fallback_reads = operator.reads if isinstance(operator, Takeover) else "observed"

        monitor_structure = monitor.kind, monitor.signals(), monitor.structure(monitor_parameters)
        self.monitors[key] = BoundMonitor(
            monitor=monitor,
            monitor_parameters=monitor_parameters,
            operator=operator,
            operator_parameters=operator_parameters,
            fallback=fallback,
            fallback_reads=fallback_reads,
            structure=(monitor_structure, operator.kind, fallback_hash, fallback_reads),
        )
        return self.monitors[key]

    def _bind_stage(self, named: NamedStage) -> BoundStage:
        """Bind a stage to its site, unless that has been done already."""
        if id(named) in self.stages:
            return self.stages[id(named)]

        slot, name, stage = named
        with prefix_errors(f"{slot}.{name}"):
            signal = self._signal_in(slot)
            channels = signal.select_channels(stage.channels)
            if slot == "sensor":
                channels = self._only_sensors(stage, channels)
            site = Site(slot, name, signal, np.array(channels), self.world, self._code)
            parameters = stage.parameters(site)
            check_against_wrappers(stage, site, parameters)

        timing = stage.timing(site)
        lateness = np.zeros(signal.width)
        lateness[site.channels] = timing.lateness
        tuned = stage.tunes(site) if isinstance(stage, WorldStage) else ()
        self.stages[id(named)] = BoundStage(
            stage=stage,
            site=site,
            parameters=parameters,
            acts=not stage.has_zero_strength(parameters),
            lateness=lateness,
            arrivals=timing.arrivals,
            structure=(slot, name, stage.kind, channels, stage.structure(parameters), stage.starts_at_random),
            tuned=tuned,
        )
        return self.stages[id(named)]

    def _signal_in(self, slot: str) -> Signal:
        """Find the signal that the stages in a slot act on."""
        spec = self.world.spec
        if slot == "goal":
            if spec.goal is None:
                raise InputError("this world has no goal for the stage to act on. Remove it, or move it to sensor.")
            return spec.goal
        if slot == "sensor":
            return spec.reading
        if slot == "environment":
            return spec.state
        return spec.command

    def _only_sensors(self, stage: Stage, channels: tuple[int, ...]) -> tuple[int, ...]:
        """Leave out of a sensor stage's `channels` those that no sensor gives, such as the goal or a last action."""
        spec = self.world.spec
        skipped = set(spec.not_sensors)
        if stage.channels and skipped.intersection(channels):
            raise InputError(
                "channels names the goal, or one of world.not_sensors, and no sensor gives that. "
                "Leave it out. A stage for the goal goes under goal."
            )

        selections = [channels]
        if stage.channels:
            selections = [spec.reading.select_channels([name]) for name in stage.channels]
        for selection in selections:
            # A channel that is named by itself is meant, whatever it holds.
            if len(selection) <= 1 or stage.sets_each_channel() or isinstance(stage, ImageStage):
                continue
            last_actions = self.probe.last_actions(selection)
            if len(last_actions) < len(selection):
                skipped.update(last_actions)
                self.last_actions.update(last_actions)
        return tuple(channel for channel in channels if channel not in skipped)


def _sensor_delay(stages: Sequence[BoundStage]) -> int:
    """Add up the delays of each channel of the reading, and give the largest total, in steps."""
    delays = [bound.lateness for bound in stages if bound.site.slot == "sensor"]
    if not delays:
        return 0
    return int(np.max(sum(delays)))
