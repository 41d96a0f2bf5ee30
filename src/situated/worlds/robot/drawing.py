"""Taking from a model what is needed to draw it without MuJoCo. A shape is the hull of some points, thickened."""

import math
from itertools import product
from typing import Any, NamedTuple

import mujoco
import numpy as np

from situated.core.arrays import Floats
from situated.core.robot import Drawing, DrawnBody, DrawnJoint, DrawnShape
from situated.worlds.mujoco.parameters import list_movable_bodies

_MOST_SHAPES = 400
_DECIMALS = 4
"""A tenth of a millimetre, which keeps the manifest small."""
_LEAST_RADIUS = 0.05
"""How far, in metres, a robot is taken to reach beyond its bodies' origins at the least."""
_BONES_IN_A_ROBOT = 60
"""The robot's size, as a multiple of the radius of a link that has no shape."""

_CORNERS = np.array(list(product((-1, 1), repeat=3)), np.float64)
_DIRECTIONS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)], np.float64)
"""From the middle of a cube to its 26 corners, edges and faces."""
_RIM = np.array([[math.cos(angle), math.sin(angle), end] for angle in np.arange(8) * math.pi / 4 for end in (-1, 1)])
"""Eight points around each end of a cylinder whose radius and half-length are 1."""


class Outline(NamedTuple):
    """The convex hull of some points, as (points, 3), thickened by a radius."""

    points: Floats
    radius: float


def mesh_vertices(model: Any, geom: int) -> Floats:
    """Give the vertices of a geom's mesh, as (vertices, 3) in the geom's axes."""
    mesh = model.geom_dataid[geom]
    first = model.mesh_vertadr[mesh]
    return np.asarray(model.mesh_vert[first : first + model.mesh_vertnum[mesh]], np.float64)


def outline_of(model: Any, geom: int) -> Outline | None:
    """Give a geom's outline in its own axes. A plane, a height field and an SDF have none."""
    size = model.geom_size[geom]
    match mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_"):
        case "MESH":
            vertices = mesh_vertices(model, geom)
            outermost = np.unique((vertices @ _DIRECTIONS.T).argmax(axis=0))
            return Outline(vertices[outermost], 0.0)
        case "SPHERE":
            return Outline(np.zeros((1, 3)), size[0])
        case "CAPSULE":
            return Outline(np.array([[0, 0, -size[1]], [0, 0, size[1]]]), size[0])
        case "CYLINDER":
            radius, half_length = size[:2]
            return Outline(_RIM * [radius, radius, half_length], 0.0)
        case "BOX":
            return Outline(_CORNERS * size, 0.0)
        case "ELLIPSOID":
            unit_directions = _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)
            return Outline(unit_directions * size, 0.0)
    return None


def drawing_of(model: Any, base_body: int | None, first_link: int | None) -> Drawing:
    """Describe a model's bodies and shapes.

    Args:
        model: The compiled model.
        base_body: The body that has the robot's free joint, which the view follows.
        first_link: The robot's first body that moves.
    """
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    origins = data.xpos[list_movable_bodies(model)]
    radii = model.geom_rbound[model.body_weldid[model.geom_bodyid] > 0]
    size = float(np.linalg.norm(np.ptp(origins, axis=0)) + 2 * radii.max(initial=_LEAST_RADIUS))
    centre = data.xpos[base_body] if base_body else origins.mean(axis=0)

    shapes = [shape for body in range(model.nbody) for shape in _drawn_shapes(model, body, size)]
    shapes.sort(key=lambda shape: _is_scenery(model, shape.body))  # so that a limit drops scenery first
    return Drawing(
        bodies=[_drawn_body(model, body) for body in range(model.nbody)],
        shapes=shapes[:_MOST_SHAPES],
        positions=model.nq,
        base=base_body,
        first=first_link,
        centre=_rounded(centre),
        size=round(size, _DECIMALS),
    )


def _rounded(values: Floats) -> list[Any]:
    """Round an array into nested lists. Adding zero turns -0.0 into 0.0."""
    rounded: list[Any] = (np.round(values, _DECIMALS) + 0.0).tolist()
    return rounded


def _is_scenery(model: Any, body: int) -> bool:
    """Say whether a body is fixed to the world."""
    return bool(model.body_weldid[body] == 0)


def _drawn_body(model: Any, body: int) -> DrawnBody:
    joints = np.flatnonzero(model.jnt_bodyid == body).tolist()
    return DrawnBody(
        name=model.body(body).name,
        parent=int(model.body_parentid[body]),
        pos=_rounded(model.body_pos[body]),
        quat=_rounded(model.body_quat[body]),
        joints=[_drawn_joint(model, joint) for joint in joints],
    )


def _drawn_joint(model: Any, joint: int) -> DrawnJoint:
    first_position = int(model.jnt_qposadr[joint])
    return DrawnJoint(
        kind=mujoco.mjtJoint(model.jnt_type[joint]).name.removeprefix("mjJNT_").lower(),
        at=first_position,
        axis=_rounded(model.jnt_axis[joint]),
        pos=_rounded(model.jnt_pos[joint]),
        zero=float(model.qpos0[first_position]),
    )


def _drawn_shapes(model: Any, body: int, robot_size: float) -> list[DrawnShape]:
    outlines = _outlines_of_geoms(model, body)
    if not outlines and not _is_scenery(model, body):
        outlines = _bones(model, body, robot_size / _BONES_IN_A_ROBOT)
    return [
        DrawnShape(body=body, points=_rounded(outline.points), radius=round(outline.radius, _DECIMALS))
        for outline in outlines
    ]


def _outlines_of_geoms(model: Any, body: int) -> list[Outline]:
    """Give the outlines of a body's geoms in its own axes: those that collide, or failing that all of them."""
    geoms = np.flatnonzero(model.geom_bodyid == body)
    collides = (model.geom_contype[geoms] | model.geom_conaffinity[geoms]) != 0
    if collides.any():
        geoms = geoms[collides]
    outlines = []
    rotation = np.empty(9)
    for geom in geoms.tolist():
        if outline := outline_of(model, geom):
            mujoco.mju_quat2Mat(rotation, model.geom_quat[geom])
            points = outline.points @ rotation.reshape(3, 3).T + model.geom_pos[geom]
            outlines.append(Outline(points, float(outline.radius)))
    return outlines


def _bones(model: Any, body: int, radius: float) -> list[Outline]:
    """Stand in for a link that has no shape, with a rod to each of its children, or else through its centre of mass."""
    ends = model.body_pos[model.body_parentid == body]
    if len(ends) == 0:
        ends = [2 * model.body_ipos[body]]
    return [Outline(np.array([[0, 0, 0], end]), radius) for end in ends]
