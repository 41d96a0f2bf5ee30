"""Where a robot's episodes begin: each task's pose, turned to its heading, stood on the ground and then spread."""

import math
from functools import lru_cache
from itertools import compress

import mujoco
import numpy as np

from situated.core.arrays import Floats, broadcast_to_channels
from situated.core.errors import InputError, format_list
from situated.core.keyed import draw_uniforms
from situated.core.lanes import Lanes
from situated.core.rotations import rotate_into_body_axes
from situated.worlds.mujoco.parameters import label_element
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.keys import RobotKeys
from situated.worlds.robot.memory import actuator_lengths

MOST_SUNK = 0.025
"""How far into the ground, in metres, a start may reach and be left as it is. Keyframes often do so a little."""
_MOST_OVERLAP = 0.05
"""How far, in metres, a start may reach into a wall, out of which it cannot be lifted."""
_RANGE_SLACK = 0.1
"""How far beyond its range a joint may start, since MuJoCo's limits are soft."""
_STARTS_REMEMBERED = 1024
_MOST_NAMED = 6
_DEGREES_IN_A_TURN = 360
_UP = np.array([[0.0], [0.0], [1.0]])

# The counters that keep the two kinds of keyed draw apart.
_SPREAD_STREAM = 0
_HEADING_STREAM = 1


class Starts:
    """Each task's start, and the draws that vary it by seed. A start is a state: qpos and then qvel."""

    def __init__(self, hardware: Hardware, keys: RobotKeys) -> None:
        self._hardware = hardware
        self._keys = keys
        self._spread = broadcast_to_channels("spread", keys.spread, len(hardware.joints))
        self._task_starts: list[Floats] = []
        self._placed = lru_cache(_STARTS_REMEMBERED)(self._place)
        self.warnings: list[str] = []

    @property
    def tasks(self) -> int:
        """The number of tasks that have been added."""
        return len(self._task_starts)

    @property
    def are_random(self) -> bool:
        """Whether a task's start differs by seed."""
        return bool(self._spread.any()) or self._keys.heading == "random"

    @property
    def actuator_stretches(self) -> Floats:
        """How much longer each actuator starts than it is in the world's pose, as (actuators, tasks)."""
        model = self._hardware.model
        scratch = mujoco.MjData(model)
        in_pose = actuator_lengths(model, scratch, self._hardware.start[: model.nq])
        in_tasks = np.array([actuator_lengths(model, scratch, start[: model.nq]) for start in self._task_starts])
        return np.asarray(in_tasks - in_pose).T

    def add_task(self, declared: float | tuple[float, ...] | None) -> None:
        """Take the next task's `start`, which is the joints' positions, or qpos, or qpos and then qvel.

        Raises:
            InputError: If the robot would be thrown by its joints' stops or by a wall, or has already fallen.
        """
        hardware = self._hardware
        joint_count = len(hardware.joints)
        start = hardware.start.copy()
        # A length that could be either is taken for the joints' positions.
        lengths_of_a_state = {hardware.model.nq, len(start)} - {joint_count}
        if isinstance(declared, tuple) and len(declared) in lengths_of_a_state:
            start[: len(declared)] = declared
        elif declared is not None:
            start[hardware.position_rows] = broadcast_to_channels("start", declared, joint_count)
        self._check_ranges(start)

        task = self.tasks
        self._task_starts.append(start)
        if hardware.base is not None:
            heading = 0 if self._keys.heading == "random" else self._keys.heading
            self._check_footing(start, self._placed(task, heading / _DEGREES_IN_A_TURN))

    def _check_ranges(self, start: Floats) -> None:
        hardware = self._hardware
        pose = start[hardware.position_rows]
        low, high = hardware.model.jnt_range[hardware.joints].T
        is_limited = hardware.model.jnt_limited[hardware.joints] != 0
        is_outside = is_limited & ((pose < low - _RANGE_SLACK) | (pose > high + _RANGE_SLACK))
        if is_outside.any():
            names = format_list(compress(hardware.joint_names, is_outside), _MOST_NAMED)
            raise InputError(
                f"the start is outside the range of {names}, so the joints' stops would throw the robot. "
                "Give world.pose in radians and metres, or a keyframe."
            )

    def _check_footing(self, declared: Floats, placed: Floats) -> None:
        """Check a start once it is `placed` on the ground, and warn if that lifted it from where it was `declared`."""
        model = self._hardware.model
        base = self._hardware.base
        ground = self._hardware.ground
        assert base is not None
        assert ground is not None
        qpos = placed[: model.nq]

        lift = placed[base.height] - declared[base.height]
        if lift != 0:
            self.warnings.append(f"The start was inside the ground, so the robot stands on it, {lift:.3g} m higher.")
        overlap = ground.deepest_overlap(qpos)
        if overlap and overlap.depth > _MOST_OVERLAP:
            obstacle = label_element(model.geom(overlap.geom), "the terrain")
            raise InputError(
                f"the robot starts {overlap.depth:.2g} m inside {obstacle}, which would throw it. Start it on clear "
                "ground, with a keyframe or a task's start."
            )

        fall = self._keys.parsed_fall()
        cosine_of_tilt = rotate_into_body_axes(qpos[base.attitude, None], _UP)[2, 0]
        is_tilted = fall.tilt is not None and cosine_of_tilt < math.cos(math.radians(fall.tilt))
        is_low = fall.height is not None and qpos[base.height] - ground.level_at_start(qpos) < fall.height
        if is_tilted or is_low:
            raise InputError(
                "the robot has already fallen where it starts. world.fall takes the height of the base's origin above "
                "the ground, and the tilt of its z axis from the vertical. Change the start or those limits."
            )

    def _place(self, task: int, turns: float) -> Floats:
        """Give a task's start, turned about the vertical by that share of a circle, and lifted out of the ground."""
        base = self._hardware.base
        ground = self._hardware.ground
        assert base is not None
        assert ground is not None
        start = self._task_starts[task].copy()
        if self._keys.heading:
            half_angle = math.pi * turns
            rotation = np.array([math.cos(half_angle), 0, 0, math.sin(half_angle)])
            # MuJoCo writes each result into its first argument, which is a view of the start.
            mujoco.mju_mulQuat(start[base.attitude], rotation, start[base.attitude].copy())
            mujoco.mju_rotVecQuat(start[base.linear_velocity], start[base.linear_velocity].copy(), rotation)

        if turns and ground.is_level:  # where no heading changes the lift
            start[base.height] = self._placed(task, 0.0)[base.height]
            return start
        clearance = ground.clearance(start[: self._hardware.model.nq])
        if clearance < -MOST_SUNK:
            start[base.height] -= clearance
        return start

    def draw(self, lanes: Lanes) -> Floats:
        """Give each lane's start, as a row. Lanes with the same seed and task get the same one."""
        random_keys, key_of_lane = lanes.random_keys("the robot's start")
        if self._hardware.base is None:
            starts = np.array(self._task_starts)[lanes.tasks]
        else:
            if self._keys.heading == "random":
                turns = draw_uniforms(random_keys, _HEADING_STREAM, 0)[key_of_lane]
            else:
                turns = np.full(len(lanes), self._keys.heading / _DEGREES_IN_A_TURN)
            placings = zip(lanes.tasks.tolist(), turns.tolist(), strict=True)
            starts = np.array([self._placed(task, turn) for task, turn in placings])
        for joint in np.flatnonzero(self._spread).tolist():
            draws = draw_uniforms(random_keys, _SPREAD_STREAM, joint)[key_of_lane]
            starts[:, self._hardware.position_rows[joint]] += self._spread[joint] * (2 * draws - 1)
        return starts
