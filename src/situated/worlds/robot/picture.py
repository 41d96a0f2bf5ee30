"""A robot's shapes, drawn from the side without OpenGL. The report's `robot.js` draws them alike."""

import math
from itertools import product
from typing import Any, NamedTuple

import mujoco
import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from situated.core.arrays import Floats
from situated.core.robot import Drawing, DrawnShape

_OVERSAMPLING = 2
"""The picture is drawn this many times too large and then reduced, which smooths its edges."""
_WIDTH = 640 * _OVERSAMPLING
_HEIGHT = 480 * _OVERSAMPLING

# These are multiples of the robot's size.
_VIEW_HEIGHT = 1.3
_LOOK_AT_HEIGHT = 0.4
_PUSH_LENGTH = 0.5
_GRID_CELL = 0.25

_GRID_REACH = 12
"""The number of the floor's cells on each side of the robot."""

_GRID_COLOUR = "#e3e6ea"
_BASE_COLOUR = "#56b4e9"
_LINK_COLOUR = "#c9d1da"
_SCENERY_COLOUR = "#f1f2f4"
_EDGE_COLOUR = "#1b1f24"
_PUSH_COLOUR = "#d55e00"

_AZIMUTH = 0.5
_ELEVATION = 0.3
"""The camera's angles, in radians."""
_RIGHT = np.array([math.cos(_AZIMUTH), math.sin(_AZIMUTH), 0])
_AWAY = np.array([-math.sin(_AZIMUTH), math.cos(_AZIMUTH), 0])
_CAMERA_AXES = np.array(
    [
        _RIGHT,
        math.sin(_ELEVATION) * _AWAY + [0, 0, math.cos(_ELEVATION)],
        math.cos(_ELEVATION) * _AWAY - [0, 0, math.sin(_ELEVATION)],
    ]
)
"""Its right, its up and its line of sight, as rows in the world's axes."""
_CIRCLE = np.array([[math.cos(angle), math.sin(angle)] for angle in np.arange(20) * math.tau / 20])


class _Camera(NamedTuple):
    """A view without perspective."""

    centre: Floats
    pixels_per_metre: float

    def project(self, points: Any) -> Floats:
        """Give a row for each point of the world: its x and y in pixels, and its depth in metres."""
        in_camera_axes = (np.asarray(points) - self.centre) @ _CAMERA_AXES.T
        scaled = in_camera_axes * [self.pixels_per_metre, -self.pixels_per_metre, 1]
        return np.asarray(scaled + np.array([_WIDTH / 2, _HEIGHT / 2, 0]))


def draw_robot(model: Any, drawing: Drawing, qpos: Floats, pushes: Floats) -> Any:
    """Give a picture of a robot, as an array of (height, width, RGB).

    Args:
        model: The compiled model.
        drawing: Its shapes.
        qpos: The pose to draw.
        pushes: The force and the torque on each body, as (bodies, 6).
    """
    data = mujoco.MjData(model)
    data.qpos[:] = np.nan_to_num(qpos)
    mujoco.mj_kinematics(model, data)
    centre = np.array(drawing.centre)
    if drawing.base:
        x, y, _ = data.xpos[drawing.base]
        centre = np.array([x, y, _LOOK_AT_HEIGHT * drawing.size])
    camera = _Camera(centre, _HEIGHT / (_VIEW_HEIGHT * drawing.size))

    image = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    pen = ImageDraw.Draw(image)
    _draw_floor(pen, camera, drawing.size)
    _draw_shapes(pen, camera, drawing, data)
    _draw_pushes(pen, camera, drawing.size, data, pushes[:, :3])
    return np.asarray(image.reduce(_OVERSAMPLING))


def _draw_floor(pen: Any, camera: _Camera, robot_size: float) -> None:
    """Draw a grid that is fixed to the world, so that the robot is seen to move over it."""
    cell = 2.0 ** round(math.log2(_GRID_CELL * robot_size))
    middle = np.append(np.round(camera.centre[:2] / cell) * cell, 0)
    for offset, runs_along_y in product(range(-_GRID_REACH, _GRID_REACH + 1), (True, False)):
        if runs_along_y:
            ends = np.array([[offset, -_GRID_REACH, 0], [offset, _GRID_REACH, 0]])
        else:
            ends = np.array([[-_GRID_REACH, offset, 0], [_GRID_REACH, offset, 0]])
        pixels = camera.project(middle + cell * ends)[:, :2]
        pen.line(pixels.ravel().tolist(), _GRID_COLOUR, _OVERSAMPLING)


def _draw_shapes(pen: Any, camera: _Camera, drawing: Drawing, data: Any) -> None:
    """Draw the world body's shapes, and then the others from the furthest to the nearest."""

    def project(shape: DrawnShape) -> Floats:
        rotation = data.xmat[shape.body].reshape(3, 3)
        return camera.project(np.array(shape.points) @ rotation.T + data.xpos[shape.body])

    def drawing_order(shape: DrawnShape) -> tuple[bool, float]:
        depth = project(shape)[:, 2].mean()
        return shape.body > 0, -depth

    for shape in sorted(drawing.shapes, key=drawing_order):
        radius = max(1.0, camera.pixels_per_metre * shape.radius)
        discs = (project(shape)[:, None, :2] + radius * _CIRCLE).reshape(-1, 2)
        # "QJ" joggles the points, so that Qhull accepts a degenerate set.
        hull = discs[ConvexHull(discs, qhull_options="QJ").vertices]
        pen.polygon(hull.ravel().tolist(), _colour_of(shape, drawing), _EDGE_COLOUR, _OVERSAMPLING)


def _colour_of(shape: DrawnShape, drawing: Drawing) -> str:
    if shape.body == drawing.base:
        return _BASE_COLOUR
    if shape.body == 0:
        return _SCENERY_COLOUR
    return _LINK_COLOUR


def _draw_pushes(pen: Any, camera: _Camera, robot_size: float, data: Any, forces: Floats) -> None:
    """Draw each force as a line that ends in a dot, at the centre of mass of the body that it acts on."""
    for body in np.flatnonzero(forces.any(axis=1)).tolist():
        direction = forces[body] / np.linalg.norm(forces[body])
        centre_of_mass = data.xipos[body]
        tail, tip = camera.project([centre_of_mass - _PUSH_LENGTH * robot_size * direction, centre_of_mass])[:, :2]
        pen.line([*tail, *tip], _PUSH_COLOUR, 5 * _OVERSAMPLING)
        pen.circle(tuple(tip), 8 * _OVERSAMPLING, _PUSH_COLOUR)
