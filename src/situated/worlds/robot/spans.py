"""Where vertical lines enter and leave a model's geoms."""

from functools import cache
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from situated.core.arrays import Floats, Ints
from situated.worlds.robot.drawing import mesh_vertices

UP = np.array([0.0, 0.0, 1.0])
_NUDGE = np.array([1.3e-9, 0.7e-9])
"""Keeps a line off the edges between triangles, on which a start at the origin would often lie."""
_LEAST_FLATNESS = 1e-3
"""The vertical part of a plane's normal below which it is a wall or a ceiling."""
_MISS = (np.nan, np.nan)
_MADE_OF_TRIANGLES = (int(mujoco.mjtGeom.mjGEOM_MESH), int(mujoco.mjtGeom.mjGEOM_SDF))


class Spans(NamedTuple):
    """The heights between which each line is inside each geom, as (lines, geoms). They are NaN where it misses."""

    bottoms: Floats
    """Minus infinity for a plane or a height field, which nothing stands beneath."""
    tops: Floats


class Plumb:
    """Drops vertical lines through the geoms, wherever an `MjData` has them at the time."""

    def __init__(self, model: Any, data: Any) -> None:
        self._model = model
        self._data = data
        self._triangles = cache(self._find_triangles)

    def spans(self, geoms: Ints, points: Floats) -> Spans:
        """Drop a line through each of the `points`, which are (lines, 3). Their heights do not matter."""
        model = self._model
        centres = self._data.geom_xpos[geoms]
        dx = points[:, :1] - centres[:, 0]
        dy = points[:, 1:2] - centres[:, 1]

        # All the planes are solved at once. A geom's z axis is the last column of its rotation matrix.
        is_plane = model.geom_type[geoms] == mujoco.mjtGeom.mjGEOM_PLANE
        normal_x, normal_y, normal_z = self._data.geom_xmat[geoms, 2::3].T
        flatness = np.where(is_plane & (normal_z > _LEAST_FLATNESS), normal_z, np.nan)
        tops = centres[:, 2] - (normal_x * dx + normal_y * dy) / flatness
        bottoms = np.where(np.isnan(tops), np.nan, -np.inf)

        is_within_reach = dx * dx + dy * dy <= model.geom_rbound[geoms] ** 2
        for line, column in np.argwhere(~is_plane & is_within_reach).tolist():
            span = self._span(int(geoms[column]), points[line, :2] + _NUDGE)
            bottoms[line, column], tops[line, column] = span
        return Spans(bottoms, tops)

    def _span(self, geom: int, point: Floats) -> tuple[float, float]:
        """Give the bottom and the top of a geom that is not a plane, on the vertical through a point's x and y."""
        model = self._model
        kind = int(model.geom_type[geom])
        centre = self._data.geom_xpos[geom]
        rotation = self._data.geom_xmat[geom]
        if kind in _MADE_OF_TRIANGLES:
            triangles = self._triangles(geom) @ rotation.reshape(3, 3).T + centre
            return _span_of_triangles(triangles, point)

        # MuJoCo gives the distance along a ray to the surface, or -1 if the ray misses.
        reach = 2 * model.geom_rbound[geom]
        above = np.array([*point, centre[2] + reach])
        below = np.array([*point, centre[2] - reach])
        if kind == mujoco.mjtGeom.mjGEOM_HFIELD:
            drop = mujoco.mj_rayHfield(model, self._data, geom, above, -UP)
            bottom = -np.inf
        else:
            drop = mujoco.mju_rayGeom(centre, rotation, model.geom_size[geom], above, -UP, kind)
            bottom = below[2] + mujoco.mju_rayGeom(centre, rotation, model.geom_size[geom], below, UP, kind)
        if drop >= 0:
            return bottom, above[2] - drop
        return _MISS

    def _find_triangles(self, geom: int) -> Floats:
        """Give the faces with which a geom collides, in its own axes. For a mesh, those are of its convex hull."""
        model = self._model
        vertices = mesh_vertices(model, geom)
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_SDF:
            mesh = model.geom_dataid[geom]
            first = model.mesh_faceadr[mesh]
            faces = model.mesh_face[first : first + model.mesh_facenum[mesh]]
        else:
            faces = ConvexHull(vertices).simplices
        return np.asarray(vertices[faces])


def _span_of_triangles(triangles: Floats, point: Floats) -> tuple[float, float]:
    """Give the lowest and highest place where the vertical through a point meets (triangles, corners, xyz)."""
    x = triangles[..., 0] - point[0]
    y = triangles[..., 1] - point[1]
    # A corner's barycentric weight is in proportion to the signed area between the point and the other two corners.
    following = [1, 2, 0]
    preceding = [2, 0, 1]
    weights = x[:, following] * y[:, preceding] - x[:, preceding] * y[:, following]
    is_hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
    if not is_hit.any():
        return _MISS
    heights = (weights * triangles[..., 2])[is_hit].sum(axis=1) / weights[is_hit].sum(axis=1)
    return float(heights.min()), float(heights.max())
