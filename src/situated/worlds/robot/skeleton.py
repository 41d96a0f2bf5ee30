"""Enough of a model to draw it without MuJoCo. Each shape is the hull of some points, thickened by a radius."""

import math
from itertools import product
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats
from situated.worlds.mujoco.parameters import movable_bodies

_MOST_SHAPES = 400
_CORNERS = np.array(list(product((-1, 1), repeat=3)), np.float64)
_DIRECTIONS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)], np.float64)
_RIM = np.array([[math.cos(angle), math.sin(angle), end] for angle in np.arange(8) * math.pi / 4 for end in (-1, 1)])


def _rounded(values: Any) -> list[Any]:
    rounded: list[Any] = (np.round(values, 4) + 0.0).tolist()
    return rounded


def outline_of(model: Any, geom: int) -> tuple[Floats, float] | None:
    """A geom's corners in its own axes, and the radius by which they are rounded."""
    kind, size = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_"), model.geom_size[geom]
    if kind == "MESH":
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(np.float64)
        return vertices[np.unique((vertices @ _DIRECTIONS.T).argmax(axis=0))], 0.0
    return {
        "SPHERE": (np.zeros((1, 3)), size[0]),
        "CAPSULE": (np.array([[0, 0, -size[1]], [0, 0, size[1]]]), size[0]),
        "CYLINDER": (_RIM * size[[0, 0, 1]], 0.0),
        "BOX": (_CORNERS * size, 0.0),
        "ELLIPSOID": (_DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True) * size, 0.0),
    }.get(kind)


def shapes_of(model: Any, body: int) -> list[tuple[Floats, float]]:
    """In the body's axes: what collides, or failing that what is only drawn."""
    geoms = np.flatnonzero(model.geom_bodyid == body)
    colliding = geoms[(model.geom_contype[geoms] | model.geom_conaffinity[geoms]) != 0]
    shapes, turn = [], np.empty(9)
    for geom in (colliding if len(colliding) else geoms).tolist():
        if outline := outline_of(model, geom):
            mujoco.mju_quat2Mat(turn, model.geom_quat[geom])
            shapes.append((outline[0] @ turn.reshape(3, 3).T + model.geom_pos[geom], float(outline[1])))
    return shapes


def skeleton_of(model: Any, base: int | None, first_link: int | None) -> dict[str, Any]:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    moving = data.xpos[movable_bodies(model)]
    lengths = model.geom_rbound[model.body_weldid[model.geom_bodyid] > 0]
    size = float(np.linalg.norm(np.ptp(moving, axis=0)) + 2 * lengths.max(initial=0.05))
    bodies, shapes = [], []
    for body in range(model.nbody):
        joints = [
            {"kind": mujoco.mjtJoint(model.jnt_type[joint]).name.removeprefix("mjJNT_").lower(), "at": int(first)}
            | {
                "axis": _rounded(model.jnt_axis[joint]),
                "pos": _rounded(model.jnt_pos[joint]),
                "zero": float(model.qpos0[first]),
            }
            for joint in np.flatnonzero(model.jnt_bodyid == body).tolist()
            for first in [model.jnt_qposadr[joint]]
        ]
        place = {"pos": _rounded(model.body_pos[body]), "quat": _rounded(model.body_quat[body])}
        bodies.append(
            {"name": model.body(body).name, "parent": int(model.body_parentid[body]), **place, "joints": joints}
        )
        own = shapes_of(model, body)
        if not own and model.body_weldid[body]:  # a link without a shape is drawn as a bone to each of the next
            ends = model.body_pos[1:][model.body_parentid[1:] == body]
            own = [
                (np.array([[0, 0, 0], end]), size / 60) for end in (ends if len(ends) else [2 * model.body_ipos[body]])
            ]
        shapes += [{"body": body, "points": _rounded(points), "radius": round(radius, 4)} for points, radius in own]
    centre = data.xpos[base] if base else moving.mean(axis=0)
    return {
        "bodies": bodies,
        "shapes": sorted(shapes, key=lambda shape: not model.body_weldid[shape["body"]])[:_MOST_SHAPES],
        "positions": model.nq,
        "base": base,
        "first": first_link,
        "centre": _rounded(centre),
        "size": round(size, 4),
    }
