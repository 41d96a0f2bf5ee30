"""A model's sensors on a slope.

A slope is simulated by tilting gravity, so the model's axes are those of the ground. A sensor that reads in the
world's axes is turned into level ones, whose z is the vertical. What is fixed to the scenery tilts with the ground.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from situated.core.arrays import Floats, Ints
from situated.core.errors import InputError
from situated.core.jit import kernel

_AXIS_SENSORS = ("FRAMEXAXIS", "FRAMEYAXIS", "FRAMEZAXIS")
_FRAME_SENSORS = (*_AXIS_SENSORS, "FRAMEPOS", "FRAMEQUAT", "FRAMELINVEL", "FRAMEANGVEL", "FRAMELINACC", "FRAMEANGACC")
_VECTOR_SENSORS = ("SUBTREECOM", "SUBTREELINVEL", "SUBTREEANGMOM", "GEOMNORMAL", "GEOMFROMTO")
"""Sensors whose whole reading is vectors in the world's axes."""
_ORIENTATIONS = {"BODY": "ximat", "XBODY": "xmat", "GEOM": "geom_xmat", "SITE": "site_xmat", "CAMERA": "cam_xmat"}
"""The field of `MjData` that holds the orientation of each kind of frame."""
_BODY_OBJECTS = (int(mujoco.mjtObj.mjOBJ_BODY), int(mujoco.mjtObj.mjOBJ_XBODY))
_NET_FORCE = 3
"""The reduction of a contact sensor under which a contact's frame is the world's."""


class _Output(NamedTuple):
    """One of the quantities that a rangefinder or a contact sensor may be asked for."""

    size: int
    is_in_world_axes: bool


_NUMBER = _Output(size=1, is_in_world_axes=False)
_WORLD = _Output(size=3, is_in_world_axes=True)
_LOCAL = _Output(size=3, is_in_world_axes=False)

# In the order of their bits: distance, direction, origin, point, normal and depth.
_RAY_OUTPUTS = (_NUMBER, _WORLD, _WORLD, _WORLD, _WORLD, _NUMBER)
# In the order of their bits: found, force, torque, distance, position, normal, tangent, linear and angular velocity.
_CONTACT_OUTPUTS = (_NUMBER, _LOCAL, _LOCAL, _NUMBER, _WORLD, _WORLD, _WORLD, _LOCAL, _LOCAL)
_NET_CONTACT_OUTPUTS = (_NUMBER, _WORLD, _WORLD, _NUMBER, _WORLD, _LOCAL, _LOCAL)


class Tilt(NamedTuple):
    """A slope, as the cosine and sine of its angle and of half its angle."""

    cos: float
    sin: float
    half_cos: float
    half_sin: float

    @classmethod
    def from_degrees(cls, degrees: float) -> "Tilt":
        """Make the tilt of ground that rises along x at this many degrees."""
        angle = math.radians(degrees)
        return cls(math.cos(angle), math.sin(angle), math.cos(angle / 2), math.sin(angle / 2))

    def to_ground_axes(self, vector: Floats) -> Floats:
        """Turn a vector of the level world into the model's axes."""
        x, y, z = vector
        return np.array([x * self.cos + z * self.sin, y, z * self.cos - x * self.sin])


class _WorldAxis(NamedTuple):
    """A sensor that gives one of the world's axes, in the axes of a frame."""

    address: int
    """Where its reading begins in `sensordata`."""
    axis: int
    """0, 1 or 2, for x, y or z."""
    field: str
    """The field of `MjData` that holds the frame's orientation."""
    frame: int


def _is_world(object_type: int, object_id: int) -> bool:
    """Whether a sensor's object or reference is the world: either none at all, or the world's body."""
    return object_id < 0 or (object_type in _BODY_OBJECTS and object_id == 0)


def _find_world_vectors(model: Any, sensor: int, outputs: Sequence[_Output]) -> Iterator[int]:
    """Yield the address of each vector in world axes, in a sensor that repeats the outputs that it was asked for."""
    requested_bits = model.sensor_intprm[sensor, 0]
    requested = [output for bit, output in enumerate(outputs) if (requested_bits >> bit) & 1]
    address = int(model.sensor_adr[sensor])
    end = address + model.sensor_dim[sensor]
    while requested and address < end:
        for output in requested:
            if output.is_in_world_axes:
                yield address
            address += output.size


def _find_cutoffs(model: Any) -> Floats:
    """Give the magnitude at which each entry of `sensordata` is clipped, or infinity."""
    is_clipped = (model.sensor_cutoff > 0) & (model.sensor_datatype == mujoco.mjtDataType.mjDATATYPE_REAL)
    is_clipped &= model.sensor_type != mujoco.mjtSensor.mjSENS_GEOMFROMTO  # Its cutoff is the distance searched.
    return np.repeat(np.where(is_clipped, model.sensor_cutoff, np.inf), model.sensor_dim)


@kernel
def _turn_vectors(readings: Floats, addresses: Ints, cutoffs: Floats, tilts: Floats) -> None:
    """Turn the vectors at those addresses into level axes, in place. The lane is the first axis of the arrays."""
    for lane in range(len(readings)):
        cos = tilts[lane, 0]
        sin = tilts[lane, 1]
        for address in addresses:
            x = readings[lane, address]
            z = readings[lane, address + 2]
            cutoff = cutoffs[address]
            readings[lane, address] = np.minimum(np.maximum(cos * x - sin * z, -cutoff), cutoff)
            readings[lane, address + 2] = np.minimum(np.maximum(sin * x + cos * z, -cutoff), cutoff)


class WorldSensors:
    """The sensors of a model whose readings depend on where the world's axes point. It is falsy if there are none."""

    def __init__(self, model: Any) -> None:
        self._vectors: list[int] = []
        """The addresses in `sensordata` of vectors in the world's axes."""
        self._frame_attitudes: list[int] = []
        """The addresses of quaternions of a frame, in the world."""
        self._world_attitudes: list[int] = []
        """The addresses of quaternions of the world, in a frame."""
        self._world_axes: list[_WorldAxis] = []
        self._delayed_axes: list[str] = []
        """The names of the sensors of a world axis that have a delay or an interval."""
        for sensor in range(model.nsensor):
            self._add_sensor(model, sensor)
        self._vector_addresses = np.array(self._vectors, np.int64)
        self._cutoffs = _find_cutoffs(model)
        self.orientation_fields = sorted({sensor.field for sensor in self._world_axes})
        """The fields of `MjData` that `to_level_axes` needs."""

    def __bool__(self) -> bool:
        return bool(self._vectors or self._frame_attitudes or self._world_attitudes or self._world_axes)

    def _add_sensor(self, model: Any, sensor: int) -> None:
        """Note which parts of a sensor's reading must be turned, if any."""
        kind = mujoco.mjtSensor(model.sensor_type[sensor]).name.removeprefix("mjSENS_")
        address = int(model.sensor_adr[sensor])
        if kind in _FRAME_SENSORS:
            self._add_frame_sensor(model, sensor, kind)
        elif kind in _VECTOR_SENSORS:
            self._vectors += range(address, address + model.sensor_dim[sensor], 3)
        elif kind == "RANGEFINDER" and model.sensor_dim[sensor] > 1:
            self._vectors += _find_world_vectors(model, sensor, _RAY_OUTPUTS)
        elif kind == "CONTACT":
            is_net = model.sensor_intprm[sensor, 1] == _NET_FORCE
            outputs = _NET_CONTACT_OUTPUTS if is_net else _CONTACT_OUTPUTS
            self._vectors += _find_world_vectors(model, sensor, outputs)

    def _add_frame_sensor(self, model: Any, sensor: int, kind: str) -> None:
        """Note a sensor of one frame in another. It must be turned only if exactly one of the two is the world."""
        address = int(model.sensor_adr[sensor])
        is_of_world = _is_world(int(model.sensor_objtype[sensor]), model.sensor_objid[sensor])
        is_in_world = _is_world(int(model.sensor_reftype[sensor]), model.sensor_refid[sensor])
        if is_of_world == is_in_world:
            return
        if is_in_world and kind == "FRAMEQUAT":
            self._frame_attitudes.append(address)
        elif is_in_world:
            self._vectors.append(address)
        elif kind == "FRAMEQUAT":
            self._world_attitudes.append(address)
        elif kind in _AXIS_SENSORS:
            frame_kind = mujoco.mjtObj(model.sensor_reftype[sensor]).name.removeprefix("mjOBJ_")
            world_axis = _WorldAxis(
                address=address,
                axis=_AXIS_SENSORS.index(kind),
                field=_ORIENTATIONS[frame_kind],
                frame=int(model.sensor_refid[sensor]),
            )
            self._world_axes.append(world_axis)
            if hasattr(model, "sensor_delay") and (model.sensor_delay[sensor] or model.sensor_interval[sensor, 0]):
                self._delayed_axes.append(model.sensor(sensor).name or str(sensor))

    def check_slope(self) -> None:
        """Refuse a slope if a world axis is sensed late. An old reading of one does not say where the others were."""
        if self._delayed_axes:
            raise InputError(
                f'the sensor "{self._delayed_axes[0]}" has a delay or an interval, so its reading cannot be turned to '
                "the vertical on a slope. Remove those from the model, and declare them as sensor stages."
            )

    def to_level_axes(self, readings: Floats, tilts: Floats, orientations: Callable[[str], Floats]) -> Floats:
        """Give a copy of the readings in level axes.

        Args:
            readings: `sensordata`, with a row for each lane.
            tilts: Each lane's `Tilt`, as a row.
            orientations: Gives any of `orientation_fields`, with a first axis of lanes.
        """
        level = readings.copy()
        _turn_vectors(level, self._vector_addresses, self._cutoffs, tilts)
        if not (self._frame_attitudes or self._world_attitudes or self._world_axes):
            return level

        # A quaternion is multiplied by the turn about y: backwards on the left, or forwards on the right.
        cos, sin, half_cos, half_sin = tilts.T[..., None]
        for attitudes, sign in ((self._frame_attitudes, -1), (self._world_attitudes, 1)):
            addresses = np.array(attitudes, np.int64)
            w, x, y, z = (readings[:, addresses + component] for component in range(4))
            level[:, addresses] = half_cos * w - sign * half_sin * y
            level[:, addresses + 1] = half_cos * x - half_sin * z
            level[:, addresses + 2] = half_cos * y + sign * half_sin * w
            level[:, addresses + 3] = half_cos * z + half_sin * x

        # The level x and z are each a mixture of the ground's x and z. The y axis is the same in both.
        for sensor in self._world_axes:
            ground_axes = orientations(sensor.field)[:, sensor.frame].reshape(-1, 3, 3)
            span = slice(sensor.address, sensor.address + 3)
            if sensor.axis == 0:
                level[:, span] = cos * readings[:, span] - sin * ground_axes[:, 2]
            elif sensor.axis == 2:
                level[:, span] = cos * readings[:, span] + sin * ground_axes[:, 0]
        return level
