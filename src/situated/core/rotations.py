"""Turning vectors by quaternions, which are (w, x, y, z) as in MuJoCo. The lane axis comes last."""

import numpy as np

from situated.core.arrays import Floats
from situated.core.jit import kernel


def _cross(a: Floats, b: Floats) -> Floats:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


@kernel
def in_base_axes(quaternion: Floats, vector: Floats) -> Floats:
    """A vector of the world's axes, in those of a body that the quaternion turns into the world's."""
    turned = np.empty((3, vector.shape[1]))
    for lane in range(vector.shape[1]):
        w, x, y, z = quaternion[:, lane]
        a, b, c = vector[:, lane]
        norm = w * w + x * x + y * y + z * z
        p, q, r = 2 * (b * z - c * y) / norm, 2 * (c * x - a * z) / norm, 2 * (a * y - b * x) / norm
        turned[0, lane] = a + w * p + (q * z - r * y)
        turned[1, lane] = b + w * q + (r * x - p * z)
        turned[2, lane] = c + w * r + (p * y - q * x)
    return turned


def velocity_at(point: Floats, linear: Floats, angular: Floats) -> Floats:
    """That of a point of a body, from those of its origin. All are in the body's axes."""
    return linear + _cross(angular, point)
