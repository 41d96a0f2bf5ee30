import numpy as np
import pytest

from situated.core.outputs import BaseSpeeds
from situated.core.robot import FreeBase


def test_a_bases_speeds_are_forward_sideways_and_turning_in_its_own_axes():
    # It faces along the world's y, so the world's x is on its right.
    facing_y = [0.5**0.5, 0, 0, 0.5**0.5]
    state = np.array([0, 0, 0, *facing_y, 1, 2, 3, 4, 5, 6])[:, None]
    assert BaseSpeeds(FreeBase(0, 7))(state).ravel() == pytest.approx([2, -1, 6])
