"""What `ImageStage` hands to a camera's fault."""

from typing import Literal

import gymnasium
import numpy as np
import pytest

import situated
from situated import stages
from situated.stages.image import ImageStage


class DimTop(ImageStage):
    kind: Literal["gain"] = "gain"
    factor: float

    def values(self):
        return {"factor": self.factor}

    def has_zero_strength(self, parameters):
        return False

    def change(self, state, image, site, lanes):
        image = image.copy()
        image[0, :, -1] *= state["factor"]
        return image


class Camera(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, shape):
        spaces = {"joint": gymnasium.spaces.Box(0, 255, (2,)), "view": gymnasium.spaces.Box(0, 255, shape, np.uint8)}
        self.observation_space = gymnasium.spaces.Dict(spaces)

    def reset(self, *, seed=None, options=None):
        return {key: np.full(space.shape, 100, space.dtype) for key, space in self.observation_space.items()}, {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}


@pytest.fixture(autouse=True)
def in_place_of_gain(monkeypatch):
    monkeypatch.setitem(stages.SLOTS["sensor"], "gain", DimTop)


@pytest.mark.parametrize(
    ("shape", "dimmed"), [((6, 8, 3), np.s_[0, :, 2]), ((3, 6, 8), np.s_[2, 0, :]), ((6, 8), np.s_[0, :])]
)
def test_a_fault_sees_height_width_and_colour_in_any_layout(shape, dimmed):
    reading, _ = situated.wrap(Camera(shape), {"sensor.gain.factor": 0.5}).reset(seed=0)
    expected = np.full(shape, 100)
    expected[dimmed] = 50
    assert reading["view"].tolist() == expected.tolist()
    assert reading["joint"].tolist() == [100, 100]


def test_a_fault_without_an_image_is_refused():
    with pytest.raises(situated.InputError, match="no whole image"):
        situated.wrap(Camera((6, 8, 3)), {"sensor.gain": {"factor": 0.5, "channels": ["joint"]}})
