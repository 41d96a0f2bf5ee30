"""Turning vectors by quaternions, which are (w, x, y, z) as in MuJoCo. The lane axis comes last."""

import numpy as np

from situated.core.arrays import Floats
from situated.core.jit import kernel


def _cross(a: Floats, b: Floats) -> Floats:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


@kernel
def rotate_into_body_axes(quaternion: Floats, vector: Floats) -> Floats:
    """Express a vector of the world's axes in those of a body.

    Args:
        quaternion: What turns the body's axes into the world's, of shape (4, lanes). It need not have unit length.
        vector: The vector in the world's axes, of shape (3, lanes).

    Returns:
        The vector in the body's axes, of shape (3, lanes).
    """
    turned = np.empty((3, vector.shape[1]))
    for lane in range(vector.shape[1]):
        w, x, y, z = quaternion[:, lane]
        a, b, c = vector[:, lane]
        squared_norm = w * w + x * x + y * y + z * z
        # With v = (a, b, c), u = (x, y, z) and t = (p, q, r) = 2 cross(v, u), the result is v + w t + cross(t, u).
        p = 2 * (b * z - c * y) / squared_norm
        q = 2 * (c * x - a * z) / squared_norm
        r = 2 * (a * y - b * x) / squared_norm
        turned[0, lane] = a + w * p + (q * z - r * y)
        turned[1, lane] = b + w * q + (r * x - p * z)
        turned[2, lane] = c + w * r + (p * y - q * x)
    return turned


def velocity_at(point: Floats, linear: Floats, angular: Floats) -> Floats:
    """Give the velocity of a point of a rigid body, in m/s. All vectors are in the body's axes, components first.

    Args:
        point: Its offset from the body's origin, in m.
        linear: The velocity of that origin, in m/s.
        angular: The body's angular velocity, in rad/s.
    """
    return linear + _cross(angular, point)
