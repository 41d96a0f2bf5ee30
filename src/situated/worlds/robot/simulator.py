"""A batch of robots while they run. It steps MuJoCo, and asks its parts for the reading, the target and any fall."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State, make_index, repeat_for_lanes
from situated.core.errors import InputError, prefix_errors
from situated.core.lanes import Lanes
from situated.worlds.abilities import AtRest, Jointed, Motor, Renderable, Scheduled
from situated.worlds.base import Drive, Setting, Transition
from situated.worlds.courses import MovingCourse
from situated.worlds.drawn_targets import DrawnTarget
from situated.worlds.mujoco.actuators import takes_position
from situated.worlds.mujoco.batch import ModelBatch
from situated.worlds.mujoco.model import ModelTuning
from situated.worlds.robot.efforts import EFFORTS, Efforts
from situated.worlds.robot.falls import HEIGHT, TILT, Posture
from situated.worlds.robot.goals import choose_goal
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.keys import RobotKeys
from situated.worlds.robot.motors import describe_motor
from situated.worlds.robot.sensors import fit_sensors
from situated.worlds.robot.spec import describe_world
from situated.worlds.robot.starts import Starts
from situated.worlds.robot.vertical import Vertical


class Robots(ModelBatch, Scheduled, AtRest, Renderable, Jointed):
    """The simulator of the `mujoco` world, with one MuJoCo simulation for each lane."""

    def __init__(self, hardware: Hardware, keys: RobotKeys, setting: Setting, horizon: int) -> None:
        super().__init__(hardware.model, hardware.substeps, hardware.joints, keeps_solver=keys.iterations is not None)
        self.hardware = hardware
        self._fall = keys.parsed_fall()
        self._driven_controls = make_index(hardware.actuators)
        self._measures_effort = not setting.signals.isdisjoint(EFFORTS)
        self._sensor_parts = fit_sensors(hardware)
        self._sensor_stage = max((part.mujoco_stage for part in self._sensor_parts), default=0)
        self._starts = Starts(hardware, keys)
        self._goal = choose_goal(hardware, keys)
        self._add_tasks(keys, setting, horizon)
        self.spec = describe_world(
            hardware=hardware,
            keys=keys,
            sensors=[sensor for part in self._sensor_parts for sensor in part.sensors],
            goal=self._goal,
            starts=self._starts,
            setting=setting,
            horizon=horizon,
        )

    def _add_tasks(self, keys: RobotKeys, setting: Setting, horizon: int) -> None:
        """Give the starts and the goal the study's tasks. Without any, the world's own keys are the one task."""
        if not setting.tasks:
            self._add_task(MovingCourse(), keys, setting, horizon)
        for name, task in setting.tasks.items():
            assert isinstance(task, MovingCourse)
            with prefix_errors(f"tasks.{name}"):
                self._add_task(task, keys, setting, horizon)

    def _add_task(self, task: MovingCourse, keys: RobotKeys, setting: Setting, horizon: int) -> None:
        target = keys.target if task.target is None else task.target
        self._starts.add_task(task.start)
        self._goal.add_task(target, setting.code, horizon)

    # Starting

    def start(self, lanes: Lanes) -> State:
        self._world = super().start(lanes)
        self._world["target"] = self.target_after(0, lanes)
        self._world["rest"] = self._resting_commands.take(lanes.tasks, axis=1)
        return self._world

    def place_starts(self, lanes: Lanes) -> None:
        batch = self._batch
        model = self._model
        hardware = self.hardware
        start_states = self._starts.draw(lanes)
        self._qpos[:] = start_states[:, : model.nq]
        self._qvel[:] = start_states[:, model.nq :]
        self._ctrl[:] = hardware.controls_at_rest
        for field, values in hardware.mocap.items():
            batch.bind(field)[:] = values

        for part in self._sensor_parts:
            part.bind(batch)
        self._efforts = Efforts(batch, model, hardware.joints) if self._measures_effort else None
        self._vertical = Vertical(model, len(lanes))
        self._posture = Posture(hardware, self._vertical, self._qpos) if hardware.base else None
        self.settle_starts(lanes.index)

    def settle_starts(self, indices: Ints) -> None:
        memory = self.hardware.memory
        memory.settle_actuators(self._batch, indices)
        self.call_batch(memory.settle_sensors, self._batch, indices)
        super().settle_starts(indices)

    def rest(self, slot: str, world: State) -> Floats | None:
        if slot == "sensor":
            return None
        if slot == "goal":
            return self.spec.output(world["state"])
        return world["rest"]

    @cached_property
    def _resting_commands(self) -> Floats:
        """The command that holds each task's start, as (channels, tasks). A set point moves as its actuator does."""
        stretches = self._starts.actuator_stretches
        commands = repeat_for_lanes(self.spec.command.neutral, self.spec.tasks)
        for row, actuator in enumerate(self.hardware.actuators):
            if takes_position(self._model, actuator):
                commands[row] += stretches[actuator]
        return commands

    # Stepping

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        blocks = []
        for part in self._sensor_parts:
            blocks += part.read(world["state"], self._vertical, lanes)
        return np.concatenate([*blocks, goal])

    def target_after(self, steps: int, lanes: Lanes) -> Floats:
        return self._goal.target(steps, lanes)

    def outline_after(self, steps: int, lanes: Lanes) -> Floats:
        return self._goal.outline(steps, lanes)

    def drawn_targets(self) -> Mapping[int, DrawnTarget]:
        return self._goal.drawn_targets

    def to_controls(self, command: Floats) -> Any:
        lane_count = command.shape[1]
        controls = self.hardware.controls_at_rest[None].repeat(lane_count, axis=0)
        controls[:, self._driven_controls] = command.T
        return controls

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        if self._efforts:
            self._efforts.clear()
        blew_up = self.advance(world, drive, moving, lanes)
        moved = moving & ~blew_up
        if self._sensor_stage:  # a step leaves the sensors as they were before its last physics step
            self.call_batch(self._batch.forward, self.as_ids(lanes.index[moved]), self._sensor_stage)
        if self._goal.may_change(lanes.step + 1):
            next_target = self.target_after(lanes.step + 1, lanes)
            world["target"] = np.where(moving, next_target, world["target"])

        state = world["state"]
        if self._posture:
            fell = moved & self._posture.has_fallen(self._fall, state, lanes)
        else:
            fell = np.zeros(len(lanes), np.bool_)
        return Transition(terminated=fell, signals=partial(self._signal, state, moved, lanes))

    def simulate(self, indices: Ints, count: int) -> None:
        if self._efforts is None:
            super().simulate(indices, count)
            return
        # A step leaves the forces with which it began, unless it is one of RK4, which leaves those of its last stage.
        has_stages = self._model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4
        for _ in range(count):
            if has_stages:
                self.call_batch(self._batch.forward, indices)
                self._efforts.sample_forces()
                super().simulate(indices, 1)
            else:
                super().simulate(indices, 1)
                self._efforts.sample_forces()
            self._efforts.sample_speeds()

    def _signal(self, state: Floats, moved: Mask, lanes: Lanes, name: str) -> Floats:
        """Give a metric one of the spec's `own_signals`, for the step that has just led to `state`."""
        if self._posture and name == HEIGHT:
            return self._posture.height(state, lanes)
        if self._posture and name == TILT:
            return self._posture.tilt(state, lanes)
        assert self._efforts
        return self._efforts.signal(name, lanes.index, moved)

    # Faults of the body and the environment

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        members = super().members(name, to_set=to_set)
        if name == "gear" and not self._parameters.servo_gears.isdisjoint(members):
            raise InputError(
                "a servo measures its position through its gear, so changing gear would move its set point. To make "
                "the motors weaker or stronger, change strength. If you mean that, name each, as in gear_JOINT."
            )
        return members

    def body(self, name: str | None) -> int:
        if name is None and self.hardware.first_link:
            return self.hardware.first_link
        return super().body(name)

    def on_retuned(self, model: Any, tuning: ModelTuning, indices: list[int]) -> None:
        self._vertical.retune(tuning, indices)
        if self._efforts:
            self._efforts.retune(model, indices)

    # Showing

    def motors(self) -> list[Motor]:
        channels = zip(self.spec.command.names, self.hardware.actuators, strict=True)
        return [describe_motor(self._model, actuator, name, self.spec.joints.get(name)) for name, actuator in channels]

    def render(self) -> Any:
        from situated.worlds.robot.picture import draw_robot  # only now, since it needs Pillow

        assert self.spec.robot
        qpos = self._world["state"][: self._model.nq, 0]
        pushes = self._applied_forces[0] - self._steady_forces[0]
        return draw_robot(self._model, self.spec.robot.drawing, qpos, pushes)
