"""Robots while they run: what their sensors read, when they have fallen, and what metrics may ask of them."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, Mask, State, in_every_lane, spread
from situated.core.component import is_number
from situated.core.errors import InputError, located
from situated.core.keyed import uniforms
from situated.core.lanes import Lanes
from situated.core.rotations import in_base_axes
from situated.core.signals import Signal, vector
from situated.core.spec import WorldSpec
from situated.core.structure import Leaf
from situated.core.text import counted
from situated.worlds.abilities import AtRest, Jointed, Renderable, Scheduled
from situated.worlds.base import Drive, Setting, Transition
from situated.worlds.courses import MovingCourse
from situated.worlds.mujoco.batch import ModelBatch
from situated.worlds.mujoco.model import state_names
from situated.worlds.mujoco.parameters import driven_joint, is_position_servo, label
from situated.worlds.mujoco.substeps import clip_controls
from situated.worlds.robot.hardware import Hardware, torque_ranges
from situated.worlds.robot.keys import Fall, RobotKeys
from situated.worlds.robot.skeleton import skeleton_of
from situated.worlds.targets import Schedule, schedule_of, targets_at

_MOST_LANES = 256
_OUTPUTS = ("forward", "sideways", "turning")
_OF_THE_BASE = ("base_lin_vel", "base_ang_vel", "gravity")


class Robots(ModelBatch, Scheduled, AtRest, Renderable, Jointed):
    def __init__(self, hardware: Hardware, keys: RobotKeys, setting: Setting, horizon: int) -> None:
        model, names = hardware.model, tuple(hardware.names)
        base = None if hardware.base is None else int(model.jnt_bodyid[hardware.base])
        super().__init__(model, hardware.substeps, hardware.joints)
        self.hardware, self._keys, self._fall = hardware, keys, keys.falls()
        self._positions, self._speeds = model.jnt_qposadr[hardware.joints], model.nq + model.jnt_dofadr[hardware.joints]
        self._spread = spread("spread", keys.spread, len(names))
        free = (
            None
            if base is None
            else (int(model.jnt_qposadr[hardware.base]), model.nq + int(model.jnt_dofadr[hardware.base]))
        )
        goal = vector(3, _OUTPUTS) if free else vector(len(names), names)
        self._starts, self._schedules = self._courses(setting, goal.width)
        reading = self._reading(goal, setting.readings)
        goals, parts = (
            reading.select(["goal"]),
            {"qpos": vector(model.nq).structure, "qvel": vector(model.nv).structure},
        )
        command = self._command()
        family = f"{setting.family()}, on a {'free' if free else 'fixed'} base with {counted(len(names), 'joint')}"
        has_servos = keys.servo is not None or any(is_position_servo(model, own) for own in hardware.actuators)
        self.spec = WorldSpec(
            Signal(parts, state_names(model)),
            reading,
            command,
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
            starts_off_pose=has_servos and bool((self._starts[:, self._positions] != hardware.pose).any()),
            own_signals=("power", *(("torque", "saturation") if names else ()), *(("tilt", "height") if free else ())),
            deterministic=not self._spread.any() and keys.heading != "random",
            never_terminates=self._fall == Fall(),
            most_lanes=_MOST_LANES,
            implementation=f"MuJoCo {mujoco.__version__}",
            skeleton=skeleton_of(model, base, hardware.first_link),
            warnings=(*hardware.warnings, *(schedule.warning for schedule in self._schedules if schedule.warning)),
        )

    def _courses(self, setting: Setting, outputs: int) -> tuple[Floats, list[Schedule]]:
        """A task's `start` is the joints' positions, or qpos, or qpos and then qvel."""
        starts, schedules, model = [], [], self._model
        for name, task in setting.tasks.items() or [("", MovingCourse())]:
            assert isinstance(task, MovingCourse)
            with located(name and f"tasks.{name}"):
                starts.append(start := self.hardware.start.copy())
                count = len(task.start) if isinstance(task.start, tuple) else len(self._positions)
                if task.start is not None and count != len(self._positions) and count in (model.nq, len(start)):
                    start[:count] = task.start
                elif task.start is not None:
                    start[self._positions] = spread("start", task.start, len(self._positions))
                target = self._keys.target if task.target is None else task.target
                if self.hardware.base is not None and is_number(target) and target:
                    raise InputError(
                        f"target = {target:g}: give the forward, sideways and turning speeds, as in [0.5, 0, 0]."
                    )
                schedules.append(schedule_of(target, outputs, self._keys.dt, setting.code))
        return np.array(starts), schedules

    def _reading(self, goal: Signal, wanted: frozenset[str] | None) -> Signal:
        model = self._model
        channels: dict[str, Sequence[str]] = {
            key: self.hardware.names for key in ("joint_pos", "joint_vel") if self.hardware.names
        }
        channels |= {key: "xyz" for key in _OF_THE_BASE if self.hardware.base is not None}
        rows, self._stage = list[int](), 0
        for sensor in filter(lambda sensor: sensor.name, map(model.sensor, range(model.nsensor))):
            key, first, width = label(sensor, ""), int(sensor.adr[0]), int(sensor.dim[0])
            key = (
                f"sensor_{key}" if key in (*channels, *_OF_THE_BASE, "goal", "reading", "clock", "last_action") else key
            )
            channels[key], rows = list(map(str, range(width))), [*rows, *range(first, first + width)]
            if wanted is None or key in wanted:
                self._stage = max(self._stage, int(sensor.needstage[0]))
        self._sensor_rows, channels["goal"] = np.array(rows, np.int64), goal.names
        names = tuple(f"{key}.{name}" for key, own in channels.items() for name in own)
        return Signal({key: vector(len(own)).structure for key, own in channels.items()}, names)

    def _command(self) -> Signal:
        """A channel is named for the joint that it alone drives, or else for its actuator."""
        model, actuators = self._model, self.hardware.actuators
        joints = [driven_joint(model, actuator) for actuator in actuators]
        own = dict(zip(self.hardware.joints, self.hardware.names, strict=True))
        names = tuple(
            own[joint]
            if joint in own and joints.count(joint) == 1
            else label(model.actuator(actuator), f"actuator{actuator}")
            for actuator, joint in zip(actuators, joints, strict=True)
        )
        low, high = clip_controls(model, np.array([[-np.inf], [np.inf]]))[:, actuators]
        at_rest = self.hardware.at_rest[actuators]
        return Signal(
            Leaf((len(names),), np.dtype(np.float64), low, high), names, at_rest=at_rest if at_rest.any() else None
        )

    def motors(self) -> list[dict[str, Any]]:
        model, hardware, rows = self._model, self.hardware, []
        for name, actuator in zip(self.spec.command.names, hardware.actuators, strict=True):
            joint, bias = driven_joint(model, actuator), model.actuator_biasprm[actuator]
            gains = (-bias[1:3] + 0.0).tolist() if is_position_servo(model, actuator) else [None, None]
            limit = math.inf if joint is None else float(np.abs(torque_ranges(model, [joint])).max())
            rows.append(
                {"name": name, "pose": self.spec.joints.get(name), "kp": gains[0], "kd": gains[1], "limit": limit}
            )
        return rows

    def body(self, name: str | None) -> int:
        return self.hardware.first_link if self.hardware.first_link and name is None else super().body(name)

    def controls(self, command: Floats) -> Any:
        controls = self.hardware.at_rest[None].repeat(command.shape[1], axis=0)
        controls[:, self.hardware.actuators] = command.T
        return controls

    def place(self, lanes: Lanes) -> None:
        starts, (keys, key_of_lane) = self._starts[lanes.tasks], lanes.keys("the robot's start")
        for joint in np.flatnonzero(self._spread).tolist():
            starts[:, self._positions[joint]] += self._spread[joint] * (2 * uniforms(keys, 0, joint)[key_of_lane] - 1)
        if self.spec.free_base and (heading := self._keys.heading):
            turns = uniforms(keys, 1, 0)[key_of_lane] if heading == "random" else np.full(len(lanes), heading / 360)
            pose, speeds = self.spec.free_base
            for start, half in zip(starts, (math.pi * turns).tolist(), strict=True):
                turn = np.array([math.cos(half), 0, 0, math.sin(half)])
                mujoco.mju_mulQuat(start[pose + 3 : pose + 7], turn, start[pose + 3 : pose + 7].copy())
                mujoco.mju_rotVecQuat(start[speeds : speeds + 3], start[speeds : speeds + 3].copy(), turn)
        self._qpos[:], self._qvel[:] = np.split(starts, [self._model.nq], axis=1)
        self._ctrl[:] = self.hardware.at_rest
        for field, values in self.hardware.keyed.items():
            if values.size:
                self._batch.bind(field)[:] = values
        self._sensors, self._torques = map(self._batch.bind, ("sensordata", "qfrc_actuator"))
        self._limits = np.tile(torque_ranges(self._model, self.hardware.joints), (len(lanes), 1, 1))
        self._down = np.tile(_down(self._model), (len(lanes), 1))
        self._batch.forward()

    def retuned(self, model: Any, indices: list[int]) -> None:
        self._limits[indices], self._down[indices] = torque_ranges(model, self.hardware.joints), _down(model)

    def target_after(self, steps: int, lanes: Lanes) -> Floats:
        return targets_at(self._schedules, steps * self._keys.dt, lanes.tasks)

    def start(self, lanes: Lanes) -> State:
        self._world = super().start(lanes) | {"target": self.target_after(0, lanes)}
        return self._world

    def rest(self, slot: str, world: State) -> Floats | None:
        if slot == "goal":
            return self.spec.output(world["state"])
        return None if slot == "sensor" else in_every_lane(self.spec.command.neutral, world["state"].shape[1])

    def _gravity(self, state: Floats, lanes: Lanes) -> Floats:
        assert self.spec.free_base
        return in_base_axes(state[self.spec.free_base[0] + 3 :][:4], self._down[lanes.index].T)

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        state = world["state"]
        parts = [state[self._positions], state[self._speeds]]
        if self.spec.free_base:
            pose, speeds = self.spec.free_base
            linear = in_base_axes(state[pose + 3 : pose + 7], state[speeds : speeds + 3])
            parts += [linear, state[speeds + 3 : speeds + 6], self._gravity(state, lanes)]
        return np.concatenate([*parts, self._sensors[lanes.index[:, None], self._sensor_rows].T, goal])

    def _signal(self, state: Floats, forces: Floats, lanes: Lanes, name: str) -> Floats:
        """`forces` are the actuators', on every degree of freedom."""
        torque: Floats = forces[self._speeds - self._model.nq]
        if name == "torque":
            return torque
        if name == "power":  # summed joint by joint, so that no batch changes its bits
            return sum(np.abs(forces * state[self._model.nq :]), np.zeros(len(lanes)))
        if name == "saturation":
            low, high = (1 - 1e-9) * self._limits[lanes.index].T
            return np.asarray(((torque <= low) | (torque >= high)).mean(axis=0))
        assert self.spec.free_base
        if name == "height":
            return np.asarray(state[self.spec.free_base[0] + 2])
        return np.array(
            [
                math.degrees(math.acos(up)) if abs(up) <= 1 else up
                for up in np.clip(-self._gravity(state, lanes)[2], -1, 1).tolist()
            ]
        )

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        moved = moving & ~self.advance(world, drive, moving, lanes)
        forces = np.where(moved, self._torques[lanes.index].T, 0.0)
        if self._stage:  # a step leaves the sensors as they were before its last physics step
            self._batch.forward(lanes.index[moved], self._stage)
        world["target"] = np.where(moving, self.target_after(lanes.step + 1, lanes), world["target"])
        signal, fallen = partial(self._signal, world["state"], forces, lanes), np.zeros(len(lanes), np.bool_)
        if self._fall.tilt is not None:
            fallen |= -self._gravity(world["state"], lanes)[2] < math.cos(math.radians(self._fall.tilt))
        if self._fall.height is not None:
            fallen |= signal("height") < self._fall.height
        return Transition(terminated=fallen & moved, signals=signal)

    def render(self) -> Any:
        from situated.worlds.robot.picture import picture_of

        assert self.spec.skeleton
        return picture_of(self._model, self.spec.skeleton, self._world["state"][: self._model.nq, 0], self._pushes)


def _down(model: Any) -> Floats:
    gravity = np.array(model.opt.gravity)
    return np.asarray(gravity / np.linalg.norm(gravity)) if gravity.any() else np.array([0.0, 0.0, -1.0])
