"""The ground under a robot with a free base: planes, height fields, meshes and other shapes that it can stand on."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import mujoco
import numpy as np

from situated.core.arrays import Floats, Ints, Mask
from situated.worlds.robot.drawing import outline_of
from situated.worlds.robot.spans import UP, Plumb


class Overlap(NamedTuple):
    """How far, in metres, the robot reaches into one geom of the ground."""

    depth: float
    geom: int


def _can_collide(model: Any, geoms: Ints, others: Ints) -> Mask:
    """Say which of `geoms` can collide with any of `others`, by their contact masks or as a declared pair."""
    types = np.bitwise_or.reduce(model.geom_contype[others])
    affinities = np.bitwise_or.reduce(model.geom_conaffinity[others])
    shared_bits = (model.geom_contype[geoms] & affinities) | (model.geom_conaffinity[geoms] & types)
    paired_as_first = model.pair_geom1[np.isin(model.pair_geom2, others)]
    paired_as_second = model.pair_geom2[np.isin(model.pair_geom1, others)]
    return np.asarray((shared_bits != 0) | np.isin(geoms, [*paired_as_first, *paired_as_second]))


def _highest(tops: Floats, counts: Mask) -> Floats:
    """Give each line's highest top among the geoms that count, or NaN. Both arguments are (lines, geoms)."""
    return np.asarray(np.fmax.reduce(np.where(counts, tops, np.nan), axis=1, initial=np.nan))


class Ground:
    """All that the robot can collide with, apart from the loose objects that it does not start on.

    A `Ground` is falsy if it has no geoms. A level is the height of the ground's surface, in the world's axes.
    """

    def __init__(self, model: Any, free_joint: int, start: Floats, mocap: Mapping[str, Floats]) -> None:
        """Sort a model's geoms into the robot's and the ground's.

        Args:
            model: The compiled model.
            free_joint: The joint that carries the robot.
            start: The qpos in which it starts.
            mocap: Where the model's mocap bodies are, by the fields of `MjData`.
        """
        self._model = model
        self._data = mujoco.MjData(model)
        self._plumb = Plumb(model, self._data)
        first_position = model.jnt_qposadr[free_joint]
        self._base_position = slice(first_position, first_position + 3)
        for field, values in mocap.items():
            getattr(self._data, field)[:] = values
        self._set_pose(start)

        is_robot = model.body_rootid[model.geom_bodyid] == model.jnt_bodyid[free_joint]
        robot = np.flatnonzero(is_robot)
        scenery = np.flatnonzero(~is_robot)
        self._robot_geoms = robot[_can_collide(model, robot, scenery)]
        self._geoms = self._without_loose_objects(scenery[_can_collide(model, scenery, robot)], start)
        carrying_bodies = model.body_weldid[model.geom_bodyid[self._geoms]]
        self._can_move = bool(model.body_dofnum[carrying_bodies].any())

    def _without_loose_objects(self, geoms: Ints, start: Floats) -> Ints:
        """Leave out the geoms of each object that has a free joint, unless a part of it is under the starting base."""
        model = self._model
        base = start[self._base_position]
        objects = model.body_rootid[model.geom_bodyid[geoms]]
        is_under_base = self._plumb.spans(geoms, base[None]).tops[0] <= base[2]
        is_loose = np.isin(objects, model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE])
        is_stood_on = np.isin(objects, objects[is_under_base])
        return geoms[~is_loose | is_stood_on]

    def __bool__(self) -> bool:
        return len(self._geoms) > 0

    @property
    def is_level(self) -> bool:
        """Whether the ground is only horizontal planes, and so the same wherever the robot stands."""
        is_plane = self._model.geom_type[self._geoms] == mujoco.mjtGeom.mjGEOM_PLANE
        faces_up = self._data.geom_xmat[self._geoms, -1] == 1
        return bool((is_plane & faces_up).all())

    def _set_pose(self, qpos: Floats) -> None:
        self._data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, self._data)

    def levels_under(self, poses: Floats) -> Floats:
        """Give the level straight under the base, for each row of qpos. It is NaN where there is no ground."""
        if not self._can_move:
            return self._levels_under_points(poses[:, self._base_position])
        levels = np.empty(len(poses))
        for row, qpos in enumerate(poses):
            self._set_pose(qpos)
            levels[row] = self._levels_under_points(qpos[None, self._base_position])[0]
        return levels

    def _levels_under_points(self, points: Floats) -> Floats:
        """Give each point's level, which is not that of a geom that is wholly above it, such as a table's top."""
        bottoms, tops = self._plumb.spans(self._geoms, points)
        return _highest(tops, bottoms <= points[:, 2:])

    def _find_support(self, base: Floats) -> tuple[float, Mask]:
        """Give the level on which a start with its base at that point is to stand, and which geoms carry it.

        With nothing under the base, that is the first ground above it: the start was meant for a lower floor.
        """
        bottoms, tops = self._plumb.spans(self._geoms, base[None])
        lowest_bottom = np.fmin.reduce(bottoms[0], initial=np.nan)
        carries = bottoms <= max(base[2], lowest_bottom)
        return float(_highest(tops, carries)[0]), carries[0]

    def level_at_start(self, qpos: Floats) -> float:
        """Give the level on which a start is to stand, or 0 if there is no ground there."""
        self._set_pose(qpos)
        level, _ = self._find_support(qpos[self._base_position])
        return float(np.nan_to_num(level))

    def clearance(self, qpos: Floats) -> float:
        """Say how far the robot could be lowered before it touches. It is negative if sunk, and NaN over nothing."""
        self._set_pose(qpos)
        points = self._lowest_points()
        if len(points) == 0:
            return np.nan
        heights = points[:, 2]
        base = qpos[self._base_position]
        level, carries = self._find_support(base)

        # What reaches above the robot's middle, once the robot stands on that level, is a wall and not a step.
        middle = max(base[2], heights.mean())
        highest_step = np.fmax(middle, level + middle - heights.min())
        bottoms, tops = self._plumb.spans(self._geoms, points)
        has_no_underside = np.isneginf(bottoms)
        is_not_overhead = carries | (bottoms <= heights[:, None])
        is_underfoot = has_no_underside | ((tops <= highest_step) & is_not_overhead)
        return float(np.fmin.reduce(heights - _highest(tops, is_underfoot), initial=np.nan))

    def deepest_overlap(self, qpos: Floats) -> Overlap | None:
        """Find the robot's deepest penetration of the ground, by MuJoCo's contacts. Give None if there are none."""
        self._set_pose(qpos)
        mujoco.mj_flex(self._model, self._data)
        with suppress(mujoco.FatalError):  # the episode will report a lack of memory
            mujoco.mj_collision(self._model, self._data)
        overlaps = []
        for contact in self._data.contact:
            for robot_geom, ground_geom in (contact.geom, contact.geom[::-1]):
                if robot_geom in self._robot_geoms and ground_geom in self._geoms:
                    overlaps.append(Overlap(-float(contact.dist), int(ground_geom)))
        return max(overlaps, default=None)

    def friction_underfoot(self, qpos: Floats) -> float | None:
        """Give the sliding friction between the ground and the part of the robot that is nearest to it, if any is."""
        self._set_pose(qpos)
        model = self._model
        pairs = [(foot, ground) for foot in self._robot_geoms.tolist() for ground in self._geoms.tolist()]
        if not pairs:
            return None
        if model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_OVERRIDE:
            return float(model.opt.o_friction[0])
        reach = model.stat.extent
        nearest = list(min(pairs, key=lambda pair: mujoco.mj_geomDistance(model, self._data, *pair, reach, None)))
        is_declared = np.isin(model.pair_geom1, nearest) & np.isin(model.pair_geom2, nearest)
        if is_declared.any():
            return float(model.pair_friction[is_declared][0, 0])
        # MuJoCo takes the friction of the geom with the higher priority, or else the larger.
        priorities = model.geom_priority[nearest]
        return float(model.geom_friction[nearest, 0][priorities == priorities.max()].max())

    def _lowest_points(self) -> Floats:
        """Give the bottom of each rounded corner of the robot's shapes, as (points, 3)."""
        points = [np.empty((0, 3))]
        for geom in self._robot_geoms.tolist():
            if outline := outline_of(self._model, geom):
                rotation = self._data.geom_xmat[geom].reshape(3, 3)
                corners = outline.points @ rotation.T + self._data.geom_xpos[geom]
                points.append(corners - outline.radius * UP)
        return np.concatenate(points)
