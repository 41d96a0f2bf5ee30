"""The one loop. It names no particular world, stage, controller or monitor."""

from collections.abc import Callable

import numpy as np

from situated.core.arrays import in_every_lane
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.chain import Stages
from situated.engine.loop.policy import PolicyRunner
from situated.engine.loop.recorder import Recorder
from situated.engine.loop.result import BatchResult
from situated.engine.loop.step import Step
from situated.engine.loop.supervisor import Readings, Supervisor
from situated.worlds.abilities import Halts

_COMPACT_BELOW = 0.8

Listener = Callable[[Step, Lanes], None]
"""Told of each step before the lanes that it ends are switched off."""


class Circuit:
    """The two halves of a step: from the world to the controller, and from the controller back to the world."""

    def __init__(self, batch: EpisodeBatch, lanes: Lanes) -> None:
        group = batch.group
        self._simulator, self._lanes, self._camera = group.world, lanes, group.hooks.camera
        self._halted = group.world.halted if isinstance(group.world, Halts) else None
        self.world = lanes.own(group.world.start(lanes))
        self.world.setdefault("target", in_every_lane(group.measure.target, len(lanes)))
        self.stages = Stages(batch, self.world, lanes)
        self.supervisor = Supervisor(batch, self.stages.disturbances, lanes)
        self._policy = PolicyRunner(group.policy, group.schedule, self.stages.inference, lanes)

    def sense(self) -> Readings:
        stages, world = self.stages, self.world
        stages.before_reading(world)
        goal = stages.goal(world.get("goal", world["target"]))
        if self._simulator.spec.compares_after_sensor:
            output = self._simulator.spec.output(world["state"])
            measured = stages.measured(output)
            return Readings(output - goal, measured - goal, stages.observed(measured) - goal)
        clean = self._simulator.read(world, goal, self._lanes)
        measured = stages.measured(clean)
        return Readings(clean, measured, stages.observed(measured))

    def act(self, readings: Readings) -> Step:
        simulator, stages, world, lanes = self._simulator, self.stages, self.world, self._lanes
        state = world["state"]
        command = self._policy.command(readings.observed)
        supervision = self.supervisor.step(readings, command)
        drive = stages.drive(supervision.sent)

        moving = lanes.live.copy()
        halted = self._halted(command, supervision.sent) if self._halted else None
        for stopped in (halted, supervision.aborted):
            if stopped is not None:
                moving &= ~stopped
        if self._camera and lanes.step == 0:
            self._camera(simulator)
        transition = simulator.step(world, drive, moving, lanes)
        if self._camera and moving[0] and lanes.live[0]:
            self._camera(simulator)
        stages.after_move(world, state)
        return Step(
            state, world["target"], readings.measured, readings.observed, command, supervision, halted,
            drive.applied, moving, transition, world["state"], readings.clean,
        )  # fmt: skip


@np.errstate(all="ignore")  # a loop that overflows is a result, and is recorded as one
def run_batch(batch: EpisodeBatch, horizon: int, listeners: list[Listener]) -> BatchResult:
    """Step every episode of the batch to its end."""
    lanes, on_step = Lanes(batch.world_seeds, batch.tasks), batch.group.hooks.on_step
    circuit = Circuit(batch, lanes)
    recorder = Recorder(batch, horizon, circuit.world, circuit.stages, circuit.supervisor, lanes)
    remaining, spoiled = int(lanes.live.sum()), bool(lanes.reasons)

    while remaining:
        # Ended lanes ride along under the mask, except those whose values could upset the user's code.
        if spoiled or remaining < _COMPACT_BELOW * len(lanes):
            lanes.compact()
        step = circuit.act(circuit.sense())
        for listener in listeners:
            listener(step, lanes)
        remaining, spoiled = recorder.record(step)
        lanes.step += 1
        if on_step:
            on_step()

    return recorder.result
