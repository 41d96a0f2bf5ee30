"""The ground under a robot with a free base: planes, height fields, meshes and other shapes that it can stand on."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from situated.core.arrays import Floats, Ints, Mask
from situated.worlds.robot.skeleton import outline_of

_UP = np.array([0.0, 0.0, 1.0])
_NUDGE = np.array([1.3e-9, 0.7e-9])
"""Keeps a ray off the edges between triangles, on which a start at the origin would often lie."""
_LEAST_FLATNESS = 1e-3
"""The vertical part of a plane's normal below which it is a wall or a ceiling."""
_NOTHING = (np.nan, np.nan)


class Spans(NamedTuple):
    """Where vertical lines enter and leave the ground's geoms, as (lines, geoms). It is NaN where they miss."""

    bottoms: Floats
    """Minus infinity for a plane or a height field, which nothing stands beneath."""
    tops: Floats


class Overlap(NamedTuple):
    depth: float
    geom: int


def _touching(model: Any, geoms: Ints, others: Ints) -> Mask:
    """Which of `geoms` can collide with any of `others`."""
    types = np.bitwise_or.reduce(model.geom_contype[others])
    affinities = np.bitwise_or.reduce(model.geom_conaffinity[others])
    by_masks = (model.geom_contype[geoms] & affinities) | (model.geom_conaffinity[geoms] & types)
    firsts = model.pair_geom1[np.isin(model.pair_geom2, others)]
    seconds = model.pair_geom2[np.isin(model.pair_geom1, others)]
    return np.asarray((by_masks != 0) | np.isin(geoms, [*firsts, *seconds]))


def _highest(tops: Floats, counts: Mask) -> Floats:
    """For each line, the highest of the tops that count, or NaN."""
    return np.asarray(np.fmax.reduce(np.where(counts, tops, np.nan), axis=1, initial=np.nan))


class Ground:
    """All that the robot can collide with, apart from the loose objects that it does not start on."""

    def __init__(self, model: Any, free_joint: int, start: Floats, mocap: Mapping[str, Floats]) -> None:
        """`start` is the robot's qpos, and `mocap` places the model's mocap bodies, by the fields of `MjData`."""
        self._model = model
        self._data = data = mujoco.MjData(model)
        self._position = slice(model.jnt_qposadr[free_joint], model.jnt_qposadr[free_joint] + 3)
        self._triangles = cache(self._triangles_of)
        for field, values in mocap.items():
            getattr(data, field)[:] = values
        self._pose(start)

        roots = model.body_rootid[model.geom_bodyid]
        is_robot = roots == model.jnt_bodyid[free_joint]
        robot, scenery = np.flatnonzero(is_robot), np.flatnonzero(~is_robot)
        self._feet = robot[_touching(model, robot, scenery)]
        self._geoms = scenery[_touching(model, scenery, robot)]

        base = start[self._position]
        is_under = self._spans(base[None]).tops[0] <= base[2]
        is_loose = np.isin(roots[self._geoms], model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE])
        self._geoms = self._geoms[~is_loose | np.isin(roots[self._geoms], roots[self._geoms[is_under]])]
        self._moves = bool(model.body_dofnum[model.body_weldid[model.geom_bodyid[self._geoms]]].any())

    def __bool__(self) -> bool:
        return bool(len(self._geoms))

    @property
    def is_level(self) -> bool:
        """Whether it is the same wherever the robot stands."""
        is_plane = self._model.geom_type[self._geoms] == mujoco.mjtGeom.mjGEOM_PLANE
        return bool((is_plane & (self._data.geom_xmat[self._geoms, 8] == 1)).all())

    def _pose(self, qpos: Floats) -> None:
        self._data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, self._data)

    def under(self, poses: Floats) -> Floats:
        """The ground's height straight under the base, for each row of qpos. It is NaN where there is none."""
        if not self._moves:
            return self._under(poses[:, self._position])
        levels = np.empty(len(poses))
        for row, qpos in enumerate(poses):
            self._pose(qpos)
            (levels[row],) = self._under(qpos[None, self._position])
        return levels

    def _under(self, points: Floats) -> Floats:
        bottoms, tops = self._spans(points)
        return _highest(tops, bottoms <= points[:, 2:])

    def _carrying(self, base: Floats) -> tuple[float, Mask]:
        """The height at which a start is to stand, and which geoms are in line for that.

        With nothing under the base, that is the first ground above it: the start was meant for a lower floor.
        """
        bottoms, tops = self._spans(base[None])
        reached = max(base[2], np.fmin.reduce(bottoms[0], initial=np.nan))
        carries = bottoms <= reached
        return float(_highest(tops, carries)[0]), carries[0]

    def level_at_start(self, qpos: Floats) -> float:
        """The ground's height for a start, or 0 if there is no ground there."""
        self._pose(qpos)
        level, _ = self._carrying(qpos[self._position])
        return float(np.nan_to_num(level))

    def clearance(self, qpos: Floats) -> float:
        """How far the robot could be lowered before it touches. It is negative if it is sunk, and NaN over nothing."""
        self._pose(qpos)
        points = self._lowest_points()
        if not len(points):
            return np.nan
        level, carries = self._carrying(qpos[self._position])
        # What reaches above the robot's middle, once that stands on the ground under it, is a wall.
        middle = max(qpos[self._position][2], points[:, 2].mean())
        reach = np.fmax(middle, level + middle - points[:, 2].min())
        bottoms, tops = self._spans(points)
        counts = np.isneginf(bottoms) | ((tops <= reach) & (carries | (bottoms <= points[:, 2:])))
        return float(np.fmin.reduce(points[:, 2] - _highest(tops, counts), initial=np.nan))

    def deepest_overlap(self, qpos: Floats) -> Overlap | None:
        """That of the robot with the ground, by MuJoCo's own contacts."""
        self._pose(qpos)
        data = self._data
        mujoco.mj_flex(self._model, data)
        with suppress(mujoco.FatalError):  # the episode will report a lack of memory
            mujoco.mj_collision(self._model, data)
        overlaps = [
            Overlap(-float(contact.dist), int(ground))
            for contact in data.contact
            for foot, ground in (contact.geom, contact.geom[::-1])
            if foot in self._feet and ground in self._geoms
        ]
        return max(overlaps, default=None)

    def _lowest_points(self) -> Floats:
        """The bottom of each rounded corner of the robot's shapes."""
        points = [np.empty((0, 3))]
        for geom in self._feet.tolist():
            if outline := outline_of(self._model, geom):
                corners, radius = outline
                turn = self._data.geom_xmat[geom].reshape(3, 3)
                points.append(corners @ turn.T + self._data.geom_xpos[geom] - radius * _UP)
        return np.concatenate(points)

    def _spans(self, points: Floats) -> Spans:
        model, geoms = self._model, self._geoms
        centres, normals = self._data.geom_xpos[geoms], self._data.geom_xmat[geoms, 2::3]
        dx, dy = points[:, :1] - centres[:, 0], points[:, 1:2] - centres[:, 1]
        is_plane = model.geom_type[geoms] == mujoco.mjtGeom.mjGEOM_PLANE
        flatness = np.where(is_plane & (normals[:, 2] > _LEAST_FLATNESS), normals[:, 2], np.nan)
        tops = centres[:, 2] - (normals[:, 0] * dx + normals[:, 1] * dy) / flatness
        bottoms = np.where(np.isnan(tops), np.nan, -np.inf)
        is_near = ~is_plane & (dx * dx + dy * dy <= model.geom_rbound[geoms] ** 2)
        for line, place in np.argwhere(is_near).tolist():
            bottoms[line, place], tops[line, place] = self._span(int(geoms[place]), points[line, :2] + _NUDGE)
        return Spans(bottoms, tops)

    def _span(self, geom: int, point: Floats) -> tuple[float, float]:
        """Where the vertical through a point enters and leaves one geom that is not a plane."""
        model, data = self._model, self._data
        kind = int(model.geom_type[geom])
        centre, turn = data.geom_xpos[geom], data.geom_xmat[geom]
        above = np.array([*point, centre[2] + 2 * model.geom_rbound[geom]])
        if kind == mujoco.mjtGeom.mjGEOM_HFIELD:
            drop = mujoco.mj_rayHfield(model, data, geom, above, -_UP)
            return (-np.inf, above[2] - drop) if drop >= 0 else _NOTHING
        if kind in (int(mujoco.mjtGeom.mjGEOM_MESH), int(mujoco.mjtGeom.mjGEOM_SDF)):
            return _span_of_triangles(self._triangles(geom) @ turn.reshape(3, 3).T + centre, point)
        below = np.array([*point, centre[2] - 2 * model.geom_rbound[geom]])
        drop = mujoco.mju_rayGeom(centre, turn, model.geom_size[geom], above, -_UP, kind)
        rise = mujoco.mju_rayGeom(centre, turn, model.geom_size[geom], below, _UP, kind)
        return (below[2] + rise, above[2] - drop) if drop >= 0 else _NOTHING

    def _triangles_of(self, geom: int) -> Floats:
        """In the geom's axes. A mesh collides as its convex hull, whatever its own faces are."""
        model = self._model
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(np.float64)
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_SDF:
            return np.asarray(vertices[model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]])
        return np.asarray(vertices[ConvexHull(vertices).simplices])


def _span_of_triangles(triangles: Floats, point: Floats) -> tuple[float, float]:
    """Where the vertical through a point first and last meets the triangles, which are (triangles, corners, xyz)."""
    x, y = triangles[..., 0] - point[0], triangles[..., 1] - point[1]
    weights = x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - x[:, [2, 0, 1]] * y[:, [1, 2, 0]]
    is_hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
    if not is_hit.any():
        return _NOTHING
    heights = (weights * triangles[..., 2])[is_hit].sum(axis=1) / weights[is_hit].sum(axis=1)
    return float(heights.min()), float(heights.max())
