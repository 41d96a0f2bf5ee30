"""Where a robot's episodes begin: each task's pose, turned to its heading, stood on the ground and then spread."""

import math
from functools import lru_cache

import mujoco
import numpy as np

from situated.core.arrays import Floats, spread
from situated.core.errors import InputError, listing
from situated.core.keyed import uniforms
from situated.core.lanes import Lanes
from situated.core.rotations import in_base_axes
from situated.worlds.mujoco.parameters import label
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.keys import RobotKeys

MOST_SUNK = 0.025
"""How far into the ground, in metres, a start may reach and be left as it is. Keyframes often do so a little."""
_MOST_OVERLAP = 0.05
"""The same for a wall, out of which it cannot be lifted."""
_RANGE_SLACK = 0.1
"""How far beyond its range a joint may start, since MuJoCo's limits are soft."""
_STARTS_REMEMBERED = 1024


class Starts:
    def __init__(self, hardware: Hardware, keys: RobotKeys) -> None:
        self._hardware = hardware
        self._keys = keys
        self._positions = hardware.model.jnt_qposadr[hardware.joints]
        self._spread = spread("spread", keys.spread, len(hardware.joints))
        self._tasks: list[Floats] = []
        self._placed = lru_cache(_STARTS_REMEMBERED)(self._place)
        self.warnings: list[str] = []

    @property
    def are_random(self) -> bool:
        return bool(self._spread.any()) or self._keys.heading == "random"

    @property
    def from_pose(self) -> Floats:
        """How far each joint starts from the world's pose, with a column for each task."""
        return np.array([start[self._positions] - self._hardware.pose for start in self._tasks]).T

    def add_task(self, given: float | tuple[float, ...] | None) -> None:
        """A task's `start` is the joints' positions, or qpos, or qpos and then qvel."""
        start = self._hardware.start.copy()
        is_whole = isinstance(given, tuple) and len(given) in (self._hardware.model.nq, len(start))
        if isinstance(given, tuple) and is_whole and len(given) != len(self._positions):
            start[: len(given)] = given
        elif given is not None:
            start[self._positions] = spread("start", given, len(self._positions))
        self._check_ranges(start)
        self._tasks.append(start)
        if self._hardware.base is not None:
            heading = 0 if self._keys.heading == "random" else self._keys.heading
            self._check_footing(start, self._placed(len(self._tasks) - 1, heading / 360))

    def _check_ranges(self, start: Floats) -> None:
        model, joints = self._hardware.model, self._hardware.joints
        pose = start[self._positions]
        low, high = model.jnt_range[joints].T
        is_outside = (model.jnt_limited[joints] != 0) & ((pose < low - _RANGE_SLACK) | (pose > high + _RANGE_SLACK))
        if outside := [name for name, is_out in zip(self._hardware.names, is_outside, strict=True) if is_out]:
            raise InputError(
                f"the start is outside the range of {listing(outside, 6)}, so the joints' stops would throw the robot. "
                "Give world.pose in radians and metres, or a keyframe."
            )

    def _check_footing(self, given: Floats, placed: Floats) -> None:
        model, ground, fall = self._hardware.model, self._hardware.ground, self._keys.falls()
        assert ground is not None
        base = model.jnt_qposadr[self._hardware.base]
        qpos = placed[: model.nq]
        if lift := placed[base + 2] - given[base + 2]:
            self.warnings.append(f"The start was inside the ground, so the robot stands on it, {lift:.3g} m higher.")
        overlap = ground.deepest_overlap(qpos)
        if overlap and overlap.depth > _MOST_OVERLAP:
            raise InputError(
                f"the robot starts {overlap.depth:.2g} m inside {label(model.geom(overlap.geom), 'the terrain')}, "
                "which would throw it. Start it on clear ground, with a keyframe or a task's start."
            )
        upright = in_base_axes(qpos[base + 3 : base + 7, None], np.array([[0.0], [0.0], [1.0]]))[2, 0]
        is_tilted = fall.tilt is not None and upright < math.cos(math.radians(fall.tilt))
        is_low = fall.height is not None and qpos[base + 2] - ground.level_at_start(qpos) < fall.height
        if is_tilted or is_low:
            raise InputError(
                "the robot has already fallen where it starts. world.fall takes the height of the base's origin above "
                "the ground, and the tilt of its z axis from the vertical. Change the start or those limits."
            )

    def _place(self, task: int, turns: float) -> Floats:
        """A task's start, turned by that share of a circle, and lifted if it is in the ground."""
        model, ground = self._hardware.model, self._hardware.ground
        assert ground is not None
        start = self._tasks[task].copy()
        base = model.jnt_qposadr[self._hardware.base]
        if self._keys.heading:
            turn = np.array([math.cos(math.pi * turns), 0, 0, math.sin(math.pi * turns)])
            attitude = start[base + 3 : base + 7]
            velocity = start[model.nq + model.jnt_dofadr[self._hardware.base] :][:3]
            mujoco.mju_mulQuat(attitude, turn, attitude.copy())
            mujoco.mju_rotVecQuat(velocity, velocity.copy(), turn)
        if turns and ground.is_level:  # where no heading changes the lift
            start[base + 2] = self._placed(task, 0.0)[base + 2]
        elif (clearance := ground.clearance(start[: model.nq])) < -MOST_SUNK:
            start[base + 2] -= clearance
        return start

    def drawn(self, lanes: Lanes) -> Floats:
        """Each lane's qpos and qvel, as a row."""
        keys, key_of_lane = lanes.keys("the robot's start")
        if self._hardware.base is None:
            starts = np.array(self._tasks)[lanes.tasks]
        else:
            heading = self._keys.heading
            turns = uniforms(keys, 1, 0)[key_of_lane] if heading == "random" else np.full(len(lanes), heading / 360)
            starts = np.array(list(map(self._placed, lanes.tasks.tolist(), turns.tolist())))
        for joint in np.flatnonzero(self._spread).tolist():
            starts[:, self._positions[joint]] += self._spread[joint] * (2 * uniforms(keys, 0, joint)[key_of_lane] - 1)
        return starts
