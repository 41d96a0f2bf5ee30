"""Robots while they run: what their sensors read, when they have fallen, and what metrics may ask of them."""

import math
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State, in_every_lane
from situated.core.component import is_number
from situated.core.errors import InputError, located
from situated.core.lanes import Lanes
from situated.core.rotations import in_base_axes
from situated.core.signals import Signal, vector
from situated.core.spec import WorldSpec
from situated.core.text import counted
from situated.worlds.abilities import AtRest, Jointed, Renderable, Scheduled
from situated.worlds.base import Drive, Setting, Transition
from situated.worlds.courses import MovingCourse
from situated.worlds.mujoco.actuators import driven_joint, is_disabled, is_position_servo, takes_position
from situated.worlds.mujoco.batch import ModelBatch
from situated.worlds.mujoco.level import Tilt, WorldSensors
from situated.worlds.mujoco.model import ModelTuning, state_names
from situated.worlds.robot.channels import command_of, named_sensors, reading_of, sensor_rows
from situated.worlds.robot.efforts import EFFORTS, Efforts
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.keys import Fall, RobotKeys
from situated.worlds.robot.motors import torque_ranges
from situated.worlds.robot.skeleton import skeleton_of
from situated.worlds.robot.starts import Starts
from situated.worlds.targets import Schedule, schedule_of, targets_at

_MOST_LANES = 256
_OUTPUTS = ("forward", "sideways", "turning")


class Robots(ModelBatch, Scheduled, AtRest, Renderable, Jointed):
    def __init__(self, hardware: Hardware, keys: RobotKeys, setting: Setting, horizon: int) -> None:
        model = hardware.model
        super().__init__(model, hardware.substeps, hardware.joints, keeps_solver=keys.iterations is not None)
        self.hardware = hardware
        self._keys = keys
        self._fall = keys.falls()
        self._positions = model.jnt_qposadr[hardware.joints]
        self._speeds = model.nq + model.jnt_dofadr[hardware.joints]
        self._sensor_rows = sensor_rows(model)
        self._sensor_stage = max((int(sensor.needstage[0]) for sensor in named_sensors(model)), default=0)
        self._world_sensors = WorldSensors(model)
        self._measures_effort = not setting.signals.isdisjoint(EFFORTS)
        self._starts = Starts(hardware, keys)
        self._schedules: list[Schedule] = []
        goal = vector(len(hardware.names), tuple(hardware.names)) if hardware.base is None else vector(3, _OUTPUTS)
        for name, task in setting.tasks.items() or [("", MovingCourse())]:
            assert isinstance(task, MovingCourse)
            with located(name and f"tasks.{name}"):
                self._add_task(task, goal, setting)
        self.spec = self._described(goal, setting, horizon)

    def _add_task(self, task: MovingCourse, goal: Signal, setting: Setting) -> None:
        self._starts.add_task(task.start)
        target = self._keys.target if task.target is None else task.target
        if self.hardware.base is not None and is_number(target) and target:
            raise InputError(f"target = {target:g}: give the forward, sideways and turning speeds, as in [0.5, 0, 0].")
        self._schedules.append(schedule_of(target, goal.width, self._keys.dt, setting.code))

    def _described(self, goal: Signal, setting: Setting, horizon: int) -> WorldSpec:
        hardware, model, keys = self.hardware, self._model, self._keys
        names = hardware.names
        base = free = None
        if hardware.base is not None:
            base = int(model.jnt_bodyid[hardware.base])
            free = int(model.jnt_qposadr[hardware.base]), model.nq + int(model.jnt_dofadr[hardware.base])
        reading = reading_of(hardware, goal)
        goals = reading.select(["goal"])
        parts = {"qpos": vector(model.nq).structure, "qvel": vector(model.nv).structure}
        family = f"{setting.family()}, on a {'free' if free else 'fixed'} base with {counted(len(names), 'joint')}"
        live = [actuator for actuator in hardware.actuators if not is_disabled(model, actuator)]
        has_servos = keys.servo is not None or any(takes_position(model, actuator) for actuator in live)
        return WorldSpec(
            Signal(parts, state_names(model)),
            reading,
            command_of(hardware),
            horizon,
            f"{Path(keys.model).name}: {family}",
            len(self._schedules),
            keys.dt,
            goal=goal,
            has_target=True,
            free_base=free,
            output_matrix=None if free else np.eye(model.nq + model.nv)[self._positions],
            not_sensors=goals,
            tracks=None if free else (slice(len(names)), slice(goals[0], None)),
            joints=dict(zip(names, hardware.pose.tolist(), strict=True)),
            commands_positions=has_servos,
            own_signals=(*(EFFORTS if names else ("power",)), *(("tilt", "height") if free else ())),
            deterministic=not self._starts.are_random,
            never_terminates=self._fall == Fall(),
            most_lanes=_MOST_LANES,
            implementation=f"MuJoCo {mujoco.__version__}",
            skeleton=skeleton_of(model, base, hardware.first_link),
            warnings=tuple(dict.fromkeys([*hardware.warnings, *self._starts.warnings])),
        )

    def motors(self) -> list[dict[str, Any]]:
        model, hardware, rows = self._model, self.hardware, []
        for name, actuator in zip(self.spec.command.names, hardware.actuators, strict=True):
            joint, bias = driven_joint(model, actuator), model.actuator_biasprm[actuator]
            gains = (-bias[1:3] + 0.0).tolist() if is_position_servo(model, actuator) else [None, None]
            limit = math.inf if joint is None else float(np.abs(torque_ranges(model, [joint])).max())
            if is_disabled(model, actuator):
                limit = 0.0
            rows.append(
                {"name": name, "pose": self.spec.joints.get(name), "kp": gains[0], "kd": gains[1], "limit": limit}
            )
        return rows

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        members = super().members(name, to_set=to_set)
        if name == "gear" and not self._parameters.servo_gears.isdisjoint(members):
            raise InputError(
                "a servo measures its position through its gear, so changing gear would move its set point. To make "
                "the motors weaker or stronger, change strength. If you mean that, name each, as in gear_JOINT."
            )
        return members

    def body(self, name: str | None) -> int:
        return self.hardware.first_link if self.hardware.first_link and name is None else super().body(name)

    def controls(self, command: Floats) -> Any:
        controls = self.hardware.at_rest[None].repeat(command.shape[1], axis=0)
        controls[:, self.hardware.actuators] = command.T
        return controls

    def place(self, lanes: Lanes) -> None:
        batch, model, hardware = self._batch, self._model, self.hardware
        self._qpos[:], self._qvel[:] = np.split(self._starts.drawn(lanes), [model.nq], axis=1)
        self._ctrl[:] = hardware.at_rest
        for field, values in hardware.mocap.items():
            batch.bind(field)[:] = values
        self._sensors = batch.bind("sensordata")
        self._orientations = {field: batch.bind(field) for field in self._world_sensors.fields}
        self._efforts = Efforts(batch, model, hardware.joints) if self._measures_effort else None
        self._down = np.tile(_direction(model.opt.gravity), (len(lanes), 1))
        self._tilts = np.tile(Tilt.of(0), (len(lanes), 1))
        self._first_levels = np.zeros(len(lanes))
        """The ground's height under each start."""
        if hardware.ground:
            self._first_levels = np.nan_to_num(hardware.ground.under(self._qpos))
        self.begin(lanes.index)

    def begin(self, indices: Ints) -> None:
        self.hardware.memory.settle_actuators(self._batch, indices)
        self.call(self.hardware.memory.settle_sensors, self._batch, indices)
        super().begin(indices)

    def retuned(self, model: Any, tuning: ModelTuning, indices: list[int]) -> None:
        self._down[indices] = _direction(tuning.adjustments.gravity())
        self._tilts[indices] = tuning.adjustments.tilt
        if self._efforts:
            self._efforts.retuned(model, indices)

    def target_after(self, steps: int, lanes: Lanes) -> Floats:
        return targets_at(self._schedules, steps * self._keys.dt, lanes.tasks)

    def start(self, lanes: Lanes) -> State:
        self._world = super().start(lanes) | {"target": self.target_after(0, lanes)}
        self._world["rest"] = self._resting_commands.take(lanes.tasks, axis=1)
        return self._world

    def rest(self, slot: str, world: State) -> Floats | None:
        if slot == "goal":
            return self.spec.output(world["state"])
        return None if slot == "sensor" else world["rest"]

    @cached_property
    def _resting_commands(self) -> Floats:
        """For each task, as a column, the command that holds its start: the pose, moved as far as that is from it."""
        model, hardware, offsets = self._model, self.hardware, self._starts.from_pose
        commands = in_every_lane(self.spec.command.neutral, self.spec.tasks)
        for row, actuator in enumerate(hardware.actuators):
            joint = driven_joint(model, actuator)
            if joint in hardware.joints and is_position_servo(model, actuator):
                commands[row] += model.actuator_gear[actuator, 0] * offsets[hardware.joints.index(joint)]
        return commands

    def _gravity(self, state: Floats, lanes: Lanes) -> Floats:
        assert self.spec.free_base
        return in_base_axes(state[self.spec.free_base[0] + 3 :][:4], self._down[lanes.index].T)

    def _model_sensors(self, lanes: Lanes) -> Floats:
        readings = self._sensors[lanes.index]
        if self._world_sensors and (is_sloped := self._tilts[lanes.index, 1] != 0).any():
            sloped = lanes.index[is_sloped]
            readings[is_sloped] = self._world_sensors.levelled(
                readings[is_sloped], self._tilts[sloped], lambda field: self._orientations[field][sloped]
            )
        return np.asarray(readings[:, self._sensor_rows].T)

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        state = world["state"]
        parts = [state[self._positions], state[self._speeds]]
        if self.spec.free_base:
            pose, speeds = self.spec.free_base
            linear = in_base_axes(state[pose + 3 : pose + 7], state[speeds : speeds + 3])
            parts += [linear, state[speeds + 3 : speeds + 6], self._gravity(state, lanes)]
        return np.concatenate([*parts, self._model_sensors(lanes), goal])

    def _height(self, state: Floats, lanes: Lanes) -> Floats:
        """The base's, above the ground. Beyond the ground's edge it is taken from where the robot began."""
        assert self.spec.free_base and self.hardware.ground is not None
        levels = self.hardware.ground.under(state[: self._model.nq].T)
        levels = np.where(np.isnan(levels), self._first_levels[lanes.index], levels)
        return np.asarray(state[self.spec.free_base[0] + 2] - levels)

    def _signal(self, state: Floats, moved: Mask, lanes: Lanes, name: str) -> Floats:
        if name == "height":
            return self._height(state, lanes)
        if name == "tilt":
            uprights = np.clip(-self._gravity(state, lanes)[2], -1, 1)
            return np.array([math.degrees(math.acos(upright)) for upright in uprights.tolist()])
        assert self._efforts
        return self._efforts.signal(name, lanes.index, moved)

    def simulate(self, indices: Ints, count: int) -> None:
        if self._efforts is None:
            super().simulate(indices, count)
            return
        # A step leaves the forces with which it began, unless it is one of RK4, which leaves those of its last stage.
        has_stages = self._model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4
        for _ in range(count):
            if has_stages:
                self.call(self._batch.forward, indices)
                self._efforts.sample_forces()
            super().simulate(indices, 1)
            if not has_stages:
                self._efforts.sample_forces()
            self._efforts.sample_speeds()

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        if self._efforts:
            self._efforts.clear()
        moved = moving & ~self.advance(world, drive, moving, lanes)
        if self._sensor_stage:  # a step leaves the sensors as they were before its last physics step
            self.call(self._batch.forward, lanes.index[moved], self._sensor_stage)
        world["target"] = np.where(moving, self.target_after(lanes.step + 1, lanes), world["target"])
        state = world["state"]
        fallen = np.zeros(len(lanes), np.bool_)
        if self._fall.tilt is not None:
            fallen |= -self._gravity(state, lanes)[2] < math.cos(math.radians(self._fall.tilt))
        if self._fall.height is not None:
            fallen |= self._height(state, lanes) < self._fall.height
        return Transition(terminated=fallen & moved, signals=partial(self._signal, state, moved, lanes))

    def render(self) -> Any:
        from situated.worlds.robot.picture import picture_of

        assert self.spec.skeleton
        pushes = self._forces[0] - self._steady_forces[0]
        return picture_of(self._model, self.spec.skeleton, self._world["state"][: self._model.nq, 0], pushes)


def _direction(gravity: Floats) -> Floats:
    return np.asarray(gravity / np.linalg.norm(gravity)) if gravity.any() else np.array([0.0, 0.0, -1.0])
