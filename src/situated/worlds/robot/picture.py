"""A robot's shapes, drawn from the side without OpenGL. The report's `robot.js` draws them alike."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

import mujoco
import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from situated.core.arrays import Floats

_WIDTH, _HEIGHT, _FINER = 640, 480, 2
_AZIMUTH, _ELEVATION = 0.5, 0.3
_RIGHT = np.array([math.cos(_AZIMUTH), math.sin(_AZIMUTH), 0])
_AWAY = np.array([-math.sin(_AZIMUTH), math.cos(_AZIMUTH), 0])
_VIEW = np.array(
    [
        _RIGHT,
        math.sin(_ELEVATION) * _AWAY + [0, 0, math.cos(_ELEVATION)],
        math.cos(_ELEVATION) * _AWAY - [0, 0, math.sin(_ELEVATION)],
    ]
)
_CIRCLE = np.array([[math.cos(angle), math.sin(angle)] for angle in np.arange(20) * math.tau / 20])


def picture_of(model: Any, skeleton: Mapping[str, Any], qpos: Floats, pushes: Floats) -> Any:
    """`pushes` has the force and torque on each body."""
    data, size = mujoco.MjData(model), skeleton["size"]
    data.qpos[:] = np.nan_to_num(qpos)
    mujoco.mj_kinematics(model, data)
    centre = np.array(skeleton["centre"])
    if skeleton["base"]:
        centre = np.array([*data.xpos[skeleton["base"], :2], 0.4 * size])
    scale = _FINER * _HEIGHT / (1.3 * size)

    def on_screen(points: Any) -> Floats:
        return np.asarray(
            (np.asarray(points) - centre) @ _VIEW.T * [scale, -scale, 1]
            + [_FINER * _WIDTH / 2, _FINER * _HEIGHT / 2, 0]
        )

    image = Image.new("RGB", (_FINER * _WIDTH, _FINER * _HEIGHT), "white")
    pen, cell = ImageDraw.Draw(image), 2.0 ** round(math.log2(size / 4))
    middle = np.append(np.round(centre[:2] / cell) * cell, 0)
    for offset, axis in product(range(-12, 13), (0, 1)):
        ends = [middle + cell * np.append(np.roll([offset, end], axis), 0) for end in (-12, 12)]
        pen.line(on_screen(ends)[:, :2].ravel().tolist(), "#e3e6ea", _FINER)
    placed = [
        (
            on_screen(np.array(shape["points"]) @ data.xmat[shape["body"]].reshape(3, 3).T + data.xpos[shape["body"]]),
            shape,
        )
        for shape in skeleton["shapes"]
    ]
    for points, shape in sorted(placed, key=lambda pair: (pair[1]["body"] > 0, -pair[0][:, 2].mean())):
        around = (points[:, None, :2] + max(1.0, scale * shape["radius"]) * _CIRCLE).reshape(-1, 2)
        fill = "#56b4e9" if shape["body"] == skeleton["base"] else "#c9d1da" if shape["body"] else "#f1f2f4"
        pen.polygon(around[ConvexHull(around, qhull_options="QJ").vertices].ravel().tolist(), fill, "#1b1f24", _FINER)
    for body in np.flatnonzero(pushes[:, :3].any(axis=1)).tolist():
        along = pushes[body, :3] / np.linalg.norm(pushes[body, :3])
        tail, tip = on_screen([data.xipos[body] - 0.5 * size * along, data.xipos[body]])[:, :2]
        pen.line([*tail, *tip], "#d55e00", 5 * _FINER)
        pen.circle(tuple(tip), 8 * _FINER, "#d55e00")
    return np.asarray(image.reduce(_FINER))
