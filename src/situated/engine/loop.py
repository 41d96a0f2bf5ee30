"""The one loop. It names no particular world, stage, controller or monitor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from situated.core.lanes import Lanes
from situated.engine.batch import Batch
from situated.engine.chain import Stages
from situated.engine.commands import check_commands
from situated.engine.gauge import Gauge
from situated.engine.recorder import Recorder, Step
from situated.engine.supervisor import Supervisor

_COMPACT_BELOW = 0.8

Listener = Callable[[Step, Lanes], None]
"""Told of each step before the lanes that it ends are switched off."""


class Finished(NamedTuple):
    recorder: Recorder
    gauge: Gauge
    reasons: dict[int, str]


@np.errstate(all="ignore")  # a loop that overflows is a result, and is recorded as one
def run_batch(batch: Batch, horizon: int, listeners: list[Listener]) -> Finished:
    """Step every episode of the batch to its end."""
    simulator, policy = batch.rig.world, batch.rig.policy
    lanes = Lanes(batch.seeds, batch.tasks)
    world = lanes.own(simulator.start(lanes))
    memory = lanes.own(policy.start(lanes))
    stages, supervisor = Stages(batch, lanes), Supervisor(batch, lanes)
    gauge = Gauge(batch.rig.yardstick, world, batch.values([wiring.sensor_delay for wiring in batch.wirings]), lanes)
    recorder = Recorder(simulator, horizon, world["state"], lanes)
    remaining, spoiled = int(lanes.live.sum()), bool(lanes.reasons)

    while remaining:
        # Ended lanes ride along under the mask, except those whose values could upset the user's code.
        if spoiled or remaining < _COMPACT_BELOW * len(lanes):
            lanes.compact()

        stages.before_reading(world)
        state, target = world["state"], world["target"]
        measured = stages.measured(simulator.read(world, stages.goal(target)))
        observed = stages.observed(measured)

        command = policy.step(memory, observed, lanes)
        check_commands(command, observed, simulator.command, lanes)
        supervision = supervisor.step(measured, observed, command)

        moving = lanes.live.copy()
        halted = simulator.halts(command, supervision.sent)
        for stopped in (halted, supervision.aborted):
            if stopped is not None:
                moving &= ~stopped
        applied = stages.applied(supervision.sent)
        transition = simulator.step(world, applied, moving, lanes)
        stages.after_move(world, state)

        arrived = gauge.step(state, supervision.intervened, transition.info)
        step = Step(
            state, target, measured, observed, command, supervision, halted,
            applied, moving, transition, world["state"], arrived,
        )  # fmt: skip
        for listener in listeners:
            listener(step, lanes)
        remaining, spoiled = recorder.record(step)
        lanes.step += 1

    return Finished(recorder, gauge, lanes.reasons)
