"""A model's sensors on a slope.

A slope is simulated by tilting gravity, so the model's axes are those of the ground. A sensor that reads in the
world's axes is turned into level ones, whose z is the vertical. What is fixed to the scenery tilts with the ground.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError

_AXES = ("FRAMEXAXIS", "FRAMEYAXIS", "FRAMEZAXIS")
_OF_A_FRAME = (*_AXES, "FRAMEPOS", "FRAMEQUAT", "FRAMELINVEL", "FRAMEANGVEL", "FRAMELINACC", "FRAMEANGACC")
_ONLY_VECTORS = ("SUBTREECOM", "SUBTREELINVEL", "SUBTREEANGMOM", "GEOMNORMAL", "GEOMFROMTO")
_ORIENTATIONS = {"BODY": "ximat", "XBODY": "xmat", "GEOM": "geom_xmat", "SITE": "site_xmat", "CAMERA": "cam_xmat"}
"""The field of `MjData` that holds each kind of frame's."""
_BODIES = (int(mujoco.mjtObj.mjOBJ_BODY), int(mujoco.mjtObj.mjOBJ_XBODY))

# The fields that a sensor may be asked for, in the order of their bits. Each has a size, and may be in world axes.
_RAY_FIELDS = ((1, False), (3, True), (3, True), (3, True), (3, True), (1, False))
_CONTACT_FIELDS = ((1, False), (3, False), (3, False), (1, False), *[(3, True)] * 3, *[(3, False)] * 2)
_NET_CONTACT_FIELDS = ((1, False), (3, True), (3, True), (1, False), (3, True), (3, False), (3, False))
_NET_FORCE = 3
"""The reduction under which a contact's frame is the world's."""


class Tilt(NamedTuple):
    """A slope's angle, as the numbers that turning needs."""

    cos: float
    sin: float
    half_cos: float
    half_sin: float

    @classmethod
    def of(cls, degrees: float) -> "Tilt":
        angle = math.radians(degrees)
        return cls(math.cos(angle), math.sin(angle), math.cos(angle / 2), math.sin(angle / 2))

    def in_ground_axes(self, vector: Floats) -> Floats:
        """A vector of the level world, as the model has it. The ground rises along x."""
        x, y, z = vector
        return np.array([x * self.cos + z * self.sin, y, z * self.cos - x * self.sin])


class _WorldAxis(NamedTuple):
    """A sensor that gives one of the world's axes, in the axes of a frame."""

    row: int
    axis: int
    field: str
    frame: int


def _is_world(kind: int, number: int) -> bool:
    return number < 0 or (kind in _BODIES and number == 0)


def _vector_rows(model: Any, sensor: int, fields: tuple[tuple[int, bool], ...]) -> Iterator[int]:
    """Where each vector in world axes begins, in a sensor that repeats the fields that it was asked for."""
    asked = [field for bit, field in enumerate(fields) if model.sensor_intprm[sensor, 0] >> bit & 1]
    row = int(model.sensor_adr[sensor])
    end = row + model.sensor_dim[sensor]
    while asked and row < end:
        for size, is_in_world_axes in asked:
            if is_in_world_axes:
                yield row
            row += size


class WorldSensors:
    """Those of a model's sensors whose readings depend on where the world's axes point."""

    def __init__(self, model: Any) -> None:
        self._vectors: list[int] = []
        self._attitudes: list[int] = []
        """Quaternions of a frame, in the world."""
        self._world_attitudes: list[int] = []
        """Quaternions of the world, in a frame."""
        self._world_axes: list[_WorldAxis] = []
        self._remembering: list[str] = []
        for sensor in range(model.nsensor):
            self._add(model, sensor)
        is_cut = (model.sensor_cutoff > 0) & (model.sensor_datatype == mujoco.mjtDataType.mjDATATYPE_REAL)
        is_cut &= model.sensor_type != mujoco.mjtSensor.mjSENS_GEOMFROMTO  # whose cutoff is the distance searched
        self._cutoffs = np.repeat(np.where(is_cut, model.sensor_cutoff, np.inf), model.sensor_dim)
        self.fields = sorted({sensor.field for sensor in self._world_axes})
        """Those of `MjData` that turning needs."""

    def __bool__(self) -> bool:
        return bool(self._vectors or self._attitudes or self._world_attitudes or self._world_axes)

    def _add(self, model: Any, sensor: int) -> None:
        kind = mujoco.mjtSensor(model.sensor_type[sensor]).name.removeprefix("mjSENS_")
        row = int(model.sensor_adr[sensor])
        if kind in _OF_A_FRAME:
            self._add_frame(model, sensor, kind)
        elif kind in _ONLY_VECTORS:
            self._vectors += range(row, row + model.sensor_dim[sensor], 3)
        elif kind == "RANGEFINDER" and model.sensor_dim[sensor] > 1:
            self._vectors += _vector_rows(model, sensor, _RAY_FIELDS)
        elif kind == "CONTACT":
            is_net = model.sensor_intprm[sensor, 1] == _NET_FORCE
            self._vectors += _vector_rows(model, sensor, _NET_CONTACT_FIELDS if is_net else _CONTACT_FIELDS)

    def _add_frame(self, model: Any, sensor: int, kind: str) -> None:
        row = int(model.sensor_adr[sensor])
        is_of_world = _is_world(int(model.sensor_objtype[sensor]), model.sensor_objid[sensor])
        is_in_world = _is_world(int(model.sensor_reftype[sensor]), model.sensor_refid[sensor])
        if is_of_world == is_in_world:
            return
        if is_in_world and kind == "FRAMEQUAT":
            self._attitudes.append(row)
        elif is_in_world:
            self._vectors.append(row)
        elif kind == "FRAMEQUAT":
            self._world_attitudes.append(row)
        elif kind in _AXES:
            field = _ORIENTATIONS[mujoco.mjtObj(model.sensor_reftype[sensor]).name.removeprefix("mjOBJ_")]
            self._world_axes.append(_WorldAxis(row, _AXES.index(kind), field, int(model.sensor_refid[sensor])))
            if hasattr(model, "sensor_delay") and (model.sensor_delay[sensor] or model.sensor_interval[sensor, 0]):
                self._remembering.append(model.sensor(sensor).name or str(sensor))

    def check_slope(self) -> None:
        """An old reading of one axis does not say where the others were."""
        if self._remembering:
            raise InputError(
                f'the sensor "{self._remembering[0]}" has a delay or an interval, so its reading cannot be turned to '
                "the vertical on a slope. Remove those from the model, and declare them as sensor stages."
            )

    def levelled(self, readings: Floats, tilts: Floats, orientations: Callable[[str], Floats]) -> Floats:
        """Readings in level axes.

        Args:
            readings: `sensordata`, with a row for each lane.
            tilts: Each lane's `Tilt`, as a row.
            orientations: Gives any of `fields`, with a first axis of lanes.
        """
        cos, sin, half_cos, half_sin = tilts.T[..., None]
        level = readings.copy()

        rows = np.array(self._vectors, np.int64)
        x, z = readings[:, rows], readings[:, rows + 2]
        level[:, rows] = np.clip(cos * x - sin * z, -self._cutoffs[rows], self._cutoffs[rows])
        level[:, rows + 2] = np.clip(sin * x + cos * z, -self._cutoffs[rows], self._cutoffs[rows])

        # A product with the turn about y: backwards on the left, or forwards on the right.
        for starts, side in ((self._attitudes, -1), (self._world_attitudes, 1)):
            rows = np.array(starts, np.int64)
            w, x, y, z = (readings[:, rows + part] for part in range(4))
            level[:, rows] = half_cos * w - side * half_sin * y
            level[:, rows + 1] = half_cos * x - half_sin * z
            level[:, rows + 2] = half_cos * y + side * half_sin * w
            level[:, rows + 3] = half_cos * z + half_sin * x

        for row, axis, field, frame in self._world_axes:
            ground_axes = orientations(field)[:, frame].reshape(-1, 3, 3)
            reading = readings[:, row : row + 3]
            if axis == 0:
                level[:, row : row + 3] = cos * reading - sin * ground_axes[:, 2]
            elif axis == 2:
                level[:, row : row + 3] = cos * reading + sin * ground_axes[:, 0]
        return level
