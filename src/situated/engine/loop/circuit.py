"""The closed loop: one step of a batch of episodes, repeated until they have all ended.

A step takes the signals round the loop once:

    world --clean--> sensor's conditioning --measured--> sensor's transport --observed--> controller
      ^                                                                                       |
      +--applied-- actuator's and body's stages <--sent-- monitor and operator <--command-----+

Each signal has the shape (channels, lanes), and a lane is one episode. This is the only loop, and it names no
particular world, stage, controller or monitor.
"""

from collections.abc import Callable

import numpy as np

from situated.core.arrays import repeat_for_lanes
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.chain import StageChains
from situated.engine.loop.policy import PolicyRunner
from situated.engine.loop.recorder import Recorder
from situated.engine.loop.result import BatchResult
from situated.engine.loop.step import Step
from situated.engine.loop.supervisor import Readings, Supervisor
from situated.worlds.abilities import Halts

_COMPACT_BELOW = 0.8
"""Ended lanes are dropped from the arrays once the share that is live falls below this."""

Listener = Callable[[Step, Lanes], None]
"""A function that is told of each step, before the lanes that the step ends are switched off."""


class Circuit:
    """A world, a stack and a controller, wired together for one batch.

    One step is `act(sense())`, after which the caller advances `lanes.step`. The halves are apart so that `wrap` can
    hand the reading to its caller between them.

    Attributes:
        world: The world's arrays, which include its true `state` and its `target`.
        stages: The stack's stages.
        supervisor: The stack's monitor and operator.
    """

    def __init__(self, batch: EpisodeBatch, lanes: Lanes) -> None:
        group = batch.group
        self._lanes = lanes
        self._simulator = group.world
        self._camera = group.hooks.camera
        self._find_halted = group.world.halted if isinstance(group.world, Halts) else None

        self.world = lanes.track(group.world.start(lanes))
        self.world.setdefault("target", repeat_for_lanes(group.measure.target, len(lanes)))
        self.stages = StageChains(batch, self.world, lanes)
        self.supervisor = Supervisor(batch, self.stages.disturbances, lanes)
        self._controller = PolicyRunner(group.policy, group.schedule, self.stages.inference, lanes)

    def sense(self) -> Readings:
        """Take the first half of a step, from the world to the reading that the controller will get."""
        simulator = self._simulator
        stages = self.stages
        world = self.world

        # Pushes and changes of physics come first, so that this step's reading shows them.
        stages.before_reading(world)
        goal = stages.goal.apply(world.get("goal", world["target"]))

        if simulator.spec.compares_after_sensor:
            # The sensor measures the output, and the goal is subtracted from what it gives.
            output = simulator.spec.output(world["state"])
            measured = stages.condition(output)
            observed = stages.transport(measured)
            return Readings(output - goal, measured - goal, observed - goal)

        clean = simulator.read(world, goal, self._lanes)
        measured = stages.condition(clean)
        observed = stages.transport(measured)
        return Readings(clean, measured, observed)

    def act(self, readings: Readings) -> Step:
        """Take the second half of a step, from the controller's command to the world's next state."""
        simulator = self._simulator
        stages = self.stages
        world = self.world
        lanes = self._lanes
        state = world["state"]

        # The controller answers, an operator may overrule it, and the result goes through the actuator and the body.
        command = self._controller.command(readings.observed)
        supervision = self.supervisor.step(readings, command)
        drive = stages.actuate(supervision.sent)

        # An episode that its command halts, or that the operator aborts, ends where it stands.
        moving = lanes.live.copy()
        halted = None
        if self._find_halted:
            halted = self._find_halted(command, supervision.sent)
        if halted is not None:
            moving &= ~halted
        if supervision.aborted is not None:
            moving &= ~supervision.aborted

        # The world moves. A camera sees the first state, and each state that a move leads to.
        if self._camera and lanes.step == 0:
            self._camera(simulator)
        transition = simulator.step(world, drive, moving, lanes)
        if self._camera and moving[0] and lanes.live[0]:
            self._camera(simulator)
        stages.after_move(world, state)

        next_state = world["state"]
        return Step(
            state,
            world["target"],
            readings.measured,
            readings.observed,
            command,
            supervision,
            halted,
            drive.applied,
            moving,
            transition,
            next_state,
            readings.clean,
        )


@np.errstate(all="ignore")  # A loop that overflows is a result, and is recorded as one.
def run_batch(batch: EpisodeBatch, horizon: int, listeners: list[Listener]) -> BatchResult:
    """Step every episode of a batch to its end, which comes after `horizon` steps at the latest."""
    lanes = Lanes(batch.world_seeds, batch.tasks)
    circuit = Circuit(batch, lanes)
    recorder = Recorder(batch, horizon, circuit.world, circuit.stages, circuit.supervisor, lanes)
    on_step = batch.group.hooks.on_step

    # The user's code may have failed some episodes as they started.
    live_count = int(lanes.live.sum())
    any_ended_badly = bool(lanes.error_reasons)

    while live_count:
        # Ended lanes ride along under the mask, except those whose values could upset the user's code.
        if any_ended_badly or live_count < _COMPACT_BELOW * len(lanes):
            lanes.compact()

        readings = circuit.sense()
        step = circuit.act(readings)

        for listener in listeners:
            listener(step, lanes)
        live_count, any_ended_badly = recorder.record(step)
        lanes.step += 1
        if on_step:
            on_step()

    return recorder.result
