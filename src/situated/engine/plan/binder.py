"""Binding each arm's stack to its world: channels resolved, values checked and turned into arrays."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from situated.controllers.base import Controller, Plant, Policy
from situated.controllers.wired import Wired
from situated.core.arrays import Floats, State
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.fingerprint import object_hash
from situated.core.signals import Signal
from situated.engine.loop.arm import BoundArm, BoundMonitor, BoundStage
from situated.engine.loop.schedule import ActionSchedule
from situated.engine.plan.checks import (
    check_against_wrappers,
    check_drawn_twice,
    check_fractional_delays,
    check_one_inference,
)
from situated.engine.plan.drawn import bind_drawn_monitor, bind_drawn_stage, count_switches
from situated.engine.plan.readings import ReadingProbe
from situated.engine.plan.setpoints import implied_setpoint
from situated.monitors.base import Monitor
from situated.monitors.operators import Operator, Takeover
from situated.scoring.error import ErrorMeasure, Needs
from situated.stages.base import Stage, WorldStage
from situated.stages.image import ImageStage
from situated.stages.site import Site
from situated.study.arms import Arm
from situated.study.drawn import DrawnPart
from situated.study.stack import NamedStage, Stack
from situated.usercode.loading import UserCode
from situated.worlds.base import Simulator

_KEYS_OF_THE_SUPERVISOR = {"threshold", "window"}
"""The keys of a monitor that the loop applies, and that are not among its parameters."""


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
        stages = tuple(self._bind_stage(named, stack) for named in stack.stages)
        if self._reference_stages is None:
            self._reference_stages = stages
        check_one_inference(stages)
        watch = None
        if stack.monitor:
            watch = self._bind_monitor(stack.monitor, stack)
        check_fractional_delays(stages, self.world)
        switches = tuple(sorted({share for bound in stages for share in bound.arrivals}))
        if stack.drawn:
            switches = (0.0,) * (count_switches(stages) - len(switches)) + switches
        bound_arm = BoundArm(
            name=arm.name,
            stages=stages,
            bound_monitor=watch,
            sensor_delay=_sensor_delay(stages),
            switches=switches,
            tuned=tuple(dict.fromkeys(name for bound in stages for name in bound.tuned)),
            own_draws=arm.own_draws,
        )
        if stack.drawn:
            check_drawn_twice(bound_arm, self.world)
        return bound_arm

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

    def _bind_monitor(self, monitor: Monitor, stack: Stack) -> BoundMonitor:
        """Bind a stack's monitor and its operator to the world, unless that has been done already."""
        key = id(monitor), id(stack.operator)
        if key in self.monitors:
            return self.monitors[key]
        if "monitor" not in stack.drawn and "operator" not in stack.drawn:
            self.monitors[key] = self._fit_monitor(monitor, stack.operator)
            return self.monitors[key]

        shared_parameters = None
        drawn_keys = {keys[0] for keys in stack.drawn["monitor"].draws} if "monitor" in stack.drawn else set()
        if drawn_keys <= _KEYS_OF_THE_SUPERVISOR:  # The user's monitor is then made once, and not for each episode.
            shared_parameters = self._fit_monitor(monitor, stack.operator).monitor_parameters
        self.monitors[key] = bind_drawn_monitor(stack, partial(self._fit_monitor, monitor_parameters=shared_parameters))
        return self.monitors[key]

    def _fit_monitor(
        self, monitor: Monitor, operator: Operator, monitor_parameters: State | None = None
    ) -> BoundMonitor:
        """Check a monitor and an operator against the world. The monitor's parameters may be known already."""
        spec = self.world.spec
        if monitor_parameters is None:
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
        return BoundMonitor(
            monitor=monitor,
            monitor_parameters=monitor_parameters,
            operator=operator,
            operator_parameters=operator_parameters,
            fallback=fallback,
            fallback_reads=fallback_reads,
            structure=(monitor_structure, operator.kind, fallback_hash, fallback_reads),
        )

    def _bind_stage(self, named: NamedStage, stack: Stack) -> BoundStage:
        """Bind one of a stack's stages to its site, unless that has been done already."""
        if id(named) not in self.stages:
            path = f"{named.slot}.{named.name}"
            with prefix_errors(path):
                site = self._find_site(named)
                if path in stack.drawn:
                    self.stages[id(named)] = self._bind_drawn_stage(named, site, stack.drawn[path])
                else:
                    self.stages[id(named)] = _fit_stage(named.stage, site)
        return self.stages[id(named)]

    def _bind_drawn_stage(self, named: NamedStage, site: Site, part: DrawnPart) -> BoundStage:
        part = part.with_spacings(lambda keys: named.stage.spacing(keys, site))
        if any(keys[0] == "channels" for keys in part.draws):
            return bind_drawn_stage(part, lambda drawn: _fit_stage(drawn.stage, self._find_site(drawn)))
        return bind_drawn_stage(part, lambda drawn: _fit_stage(drawn.stage, site))

    def _find_site(self, named: NamedStage) -> Site:
        """Find the signal and the channels on which a stage acts."""
        slot, name, stage = named
        signal = self._signal_in(slot)
        channels = signal.select_channels(stage.channels)
        if slot == "sensor":
            channels = self._only_sensors(stage, channels)
        return Site(slot, name, signal, np.array(channels), self.world, self._code)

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


def _fit_stage(stage: Stage, site: Site) -> BoundStage:
    """Check a stage against its site, and turn its values into arrays."""
    parameters = stage.parameters(site)
    acts = not stage.has_zero_strength(parameters)
    if acts:
        check_against_wrappers(stage, site, parameters)
    timing = stage.timing(site)
    lateness = np.zeros(site.signal.width)
    lateness[site.channels] = timing.lateness
    channels = site.channels.tobytes()
    return BoundStage(
        stage=stage,
        site=site,
        parameters=parameters,
        acts=acts,
        lateness=lateness,
        arrivals=timing.arrivals,
        structure=(site.slot, site.name, stage.kind, channels, stage.structure(parameters), stage.starts_at_random),
        tuned=stage.tunes(site) if isinstance(stage, WorldStage) else (),
    )


def _sensor_delay(stages: Sequence[BoundStage]) -> int:
    """Add up the delays of each channel of the reading, and give the largest total, in steps."""
    delays = [bound.lateness for bound in stages if bound.site.slot == "sensor"]
    if not delays:
        return 0
    return int(np.max(sum(delays)))
