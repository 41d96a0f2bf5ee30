"""The one loop. It names no particular world, stage, controller or monitor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from situated.core.arrays import in_every_lane
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.chain import Stages
from situated.engine.loop.metrics import MetricRecorder
from situated.engine.loop.policy import PolicyRunner
from situated.engine.loop.recorder import Recorder
from situated.engine.loop.step import Step
from situated.engine.loop.supervisor import Readings, Supervisor

_COMPACT_BELOW = 0.8

Listener = Callable[[Step, Lanes], None]
"""Told of each step before the lanes that it ends are switched off."""


pulse: Callable[[], None] | None = None
"""In a worker process, called on every step to show that nothing hangs."""


class Circuit:
    """The two halves of a step: from the world to the controller, and from the controller back to the world."""

    def __init__(self, batch: EpisodeBatch, lanes: Lanes) -> None:
        group = batch.group
        self._simulator, self._lanes = group.world, lanes
        self.world = lanes.own(group.world.start(lanes))
        self.world.setdefault("target", in_every_lane(group.measure.target, len(lanes)))
        self.stages = Stages(batch, lanes)
        self.supervisor = Supervisor(batch, self.stages.disturbances, lanes)
        self._policy = PolicyRunner(group.policy, group.schedule, self.stages.inference, lanes)

    def sense(self) -> Readings:
        simulator, stages, world = self._simulator, self.stages, self.world
        stages.before_reading(world)
        clean = simulator.read(world, stages.goal(simulator.true_goal(world)), self._lanes)
        measured = stages.measured(clean)
        return Readings(clean, measured, stages.observed(measured))

    def act(self, readings: Readings) -> Step:
        simulator, stages, world, lanes = self._simulator, self.stages, self.world, self._lanes
        state = world["state"]
        command = self._policy.command(readings.observed)
        supervision = self.supervisor.step(readings, command)
        applied = stages.applied(supervision.sent, world)

        moving = lanes.live.copy()
        halted = simulator.halts(command, supervision.sent)
        for stopped in (halted, supervision.aborted):
            if stopped is not None:
                moving &= ~stopped
        transition = simulator.step(world, applied, moving, lanes)
        stages.after_move(world, state)
        return Step(
            state, world["target"], readings.measured, readings.observed, command, supervision, halted,
            applied, moving, transition, world["state"],
        )  # fmt: skip


class Finished(NamedTuple):
    recorder: Recorder
    metrics: MetricRecorder
    lanes: Lanes


@np.errstate(all="ignore")  # a loop that overflows is a result, and is recorded as one
def run_batch(batch: EpisodeBatch, horizon: int, listeners: list[Listener]) -> Finished:
    """Step every episode of the batch to its end."""
    lanes = Lanes(batch.world_seeds, batch.tasks)
    circuit = Circuit(batch, lanes)
    sensor_delay = batch.values([arm.sensor_delay for arm in batch.bound_arms])
    metrics = MetricRecorder(batch.group.measure, circuit.world, sensor_delay, lanes)
    recorder = Recorder(batch, horizon, circuit.world["state"], circuit.stages, circuit.supervisor, lanes)
    remaining, spoiled = int(lanes.live.sum()), bool(lanes.reasons)

    while remaining:
        # Ended lanes ride along under the mask, except those whose values could upset the user's code.
        if spoiled or remaining < _COMPACT_BELOW * len(lanes):
            lanes.compact()
        step = circuit.act(circuit.sense())
        arrived = metrics.step(step.state, step.supervision.intervened, step.transition.info)
        for listener in listeners:
            listener(step, lanes)
        remaining, spoiled = recorder.record(step, arrived)
        lanes.step += 1
        if pulse:
            pulse()

    return Finished(recorder, metrics, lanes)
