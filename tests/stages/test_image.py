"""The faults of a camera, against what plain NumPy gives."""

import gymnasium
import numpy as np
import pytest

import situated

PICTURE = np.random.default_rng(0).integers(10, 256, (12, 16, 3))
LAYOUTS = {
    "colours last": lambda picture: picture,
    "colours first": lambda picture: picture.transpose(2, 0, 1),
    "grey": lambda picture: picture[..., 0],
    "stacked": lambda picture: np.stack([picture, picture]),
}


class Camera(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, picture, top=255, alone=False):
        view = gymnasium.spaces.Box(0, top, picture.shape, picture.dtype)
        self.reading = picture if alone else {"joint": np.full(2, 100, np.float32), "view": picture}
        self.observation_space = (
            view if alone else gymnasium.spaces.Dict(joint=gymnasium.spaces.Box(0, 255, (2,)), view=view)
        )

    def reset(self, *, seed=None, options=None):
        return self.reading, {}

    def step(self, action):
        return self.reading, 0.0, False, False, {}


def blurred(picture):
    weights = np.exp(-0.5 * np.arange(-4, 5) ** 2)
    padded = np.pad(picture, ((4, 4), (4, 4), (0, 0)), "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (9, 9), (0, 1))
    return (windows * np.outer(weights, weights)).sum(axis=(-2, -1)) / weights.sum() ** 2


FAULTS = {
    "sensor.brightness.factor": (1.7, lambda picture: np.minimum(1.7 * picture, 255)),
    "sensor.blur.sigma": (1, blurred),
    "sensor.shift.pixels": ([2, -1], lambda picture: np.pad(picture, ((0, 1), (2, 0), (0, 0)), "edge")[1:, :-2]),
}


@pytest.mark.parametrize("path", FAULTS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("dtype", "top", "alone"), [(np.uint8, 255, False), (np.float32, 1, True), (np.float32, 1, False)]
)
def test_a_fault_is_the_same_in_any_layout(path, layout, dtype, top, alone):
    value, expected = FAULTS[path]
    env = Camera((LAYOUTS[layout](PICTURE) * top / 255).astype(dtype), top, alone)
    reading, _ = situated.wrap(env, {path: value}).reset(seed=0)
    view = reading if alone else reading["view"]
    assert view.dtype == dtype
    assert alone or reading["joint"].tolist() == [100, 100]
    assert np.abs(view / top * 255 - LAYOUTS[layout](expected(PICTURE))).max() <= (0.501 if top == 255 else 1e-4)


def test_a_patch_has_its_share_and_keeps_its_place_for_an_episode():
    env = situated.wrap(Camera(PICTURE.astype(np.uint8), alone=True), {"sensor.occlude.share": 0.25})
    firsts, seconds = np.array([(env.reset(seed=seed)[0] == 0, env.step(0)[0] == 0) for seed in range(200)]).swapaxes(
        0, 1
    )
    assert (firsts.mean(axis=(1, 2, 3)) == 0.25).all()
    assert (firsts == seconds).all()
    assert firsts.any(axis=0).all()
    assert len({first.tobytes() for first in firsts}) > 50  # of 7 by 9 places


def test_a_fault_without_an_image_is_refused():
    with pytest.raises(situated.InputError, match="no whole image"):
        situated.wrap(Camera(PICTURE.astype(np.uint8)), {"sensor.blur": {"sigma": 1, "channels": ["joint"]}})


def rescaled(stage, low, high, picture=PICTURE / 127.5 - 1):
    env = Camera(picture, alone=True)
    env.observation_space = gymnasium.spaces.Box(low, high, picture.shape, np.float64)
    return situated.wrap(env, {"sensor": stage}).reset(seed=0)[0]


@pytest.mark.parametrize(("high", "black"), [(1, {}), (3, {"black": -1}), (np.inf, {"black": -1})])
def test_a_rescaled_image_darkens_as_the_cameras_own_would(high, black):
    darker = rescaled({"brightness": {"factor": 0.5} | black}, -high, high)
    assert np.allclose(darker, 0.5 * PICTURE / 127.5 - 1)


def test_a_rescaled_image_is_covered_with_its_own_black():
    assert (rescaled({"occlude.share": 1}, -1, 1) == -1).all()


def test_a_range_that_does_not_show_black_is_refused():
    with pytest.raises(situated.InputError, match="black is missing"):
        rescaled({"occlude.share": 0.5}, -3, 3)


def test_negative_values_in_an_unbounded_image_are_an_error():
    with pytest.raises(RuntimeError, match="value of black"):
        rescaled({"occlude.share": 0.5}, -np.inf, np.inf)
