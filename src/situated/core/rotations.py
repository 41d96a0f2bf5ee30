"""Turning vectors by quaternions, which are (w, x, y, z) as in MuJoCo. The lane axis comes last."""

import numpy as np

from situated.core.arrays import Floats


def _cross(a: Floats, b: Floats) -> Floats:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def in_base_axes(quaternion: Floats, vector: Floats) -> Floats:
    """A vector of the world's axes, in those of a body that the quaternion turns into the world's."""
    w, x, y, z = quaternion
    twice = 2 * _cross(vector, quaternion[1:]) / (w * w + x * x + y * y + z * z)
    return np.asarray(vector + w * twice + _cross(twice, quaternion[1:]))


def velocity_at(point: Floats, linear: Floats, angular: Floats) -> Floats:
    """That of a point of a body, from those of its origin. All are in the body's axes."""
    return linear + _cross(angular, point)
