import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict
from support import channel, clock, mentions

import situated


class Reach(gymnasium.Env):
    observation_space = Dict(
        {key: Box(-9, 9, (2,), np.float64) for key in ("observation", "achieved_goal", "desired_goal")}
    )
    action_space = Box(-9, 9, (2,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = np.zeros(2), self.np_random.uniform(1, 2, 2)
        return self.look(), {}

    def look(self):
        return {"observation": self.place, "desired_goal": self.goal, "achieved_goal": self.place}

    def step(self, action):
        self.place = self.place + action
        return self.look(), 0.0, False, False, {"is_success": np.allclose(self.place, self.goal)}


def test_goal_stages_change_the_desired_goal_that_is_seen_and_not_the_one_that_counts():
    arms = {"mirrored": {"goal.gain": {"factor": -1, "channels": [1]}}}
    result = clock(
        world=Reach,
        controller=lambda reading: reading["desired_goal"] - reading["achieved_goal"],
        success={"kind": "info", "key": "is_success"},
        arms=arms,
        seeds=3,
    )
    assert result.arms["autonomous"].to_list() == [3, 0]
    x, y = np.random.default_rng(1).uniform(1, 2, 2)
    assert result.steps("mirrored", 1)["next_state"][-1].to_list() == [x, -y, x, y, x, -y]
    with pytest.raises(situated.InputError, match="is_success"):
        clock(world=Reach, success="final")


class Watched(gymnasium.Env):
    observation_space = Dict(camera=Box(0, 255, (8, 8, 3), np.uint8), time=Box(0, 99, (1,), np.float32))
    action_space = Box(0, 255, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        self.t = -1
        return self.step(None)[0], {}

    def step(self, action):
        self.t += 1
        return {"camera": np.full((8, 8, 3), 250, np.uint8), "time": np.float32([self.t])}, 0.0, False, False, {}


def brightest(reading):
    assert (reading["camera"].shape, reading["camera"].dtype) == ((8, 8, 3), np.uint8)
    return reading["camera"].min()


def test_images_reach_the_controller_and_are_stored_only_if_asked_for():
    keys = {"world": Watched, "controller": brightest, "stack": {"sensor.bias": {"offset": 20, "channels": "camera"}}}
    result = clock(**keys, horizon=2)
    assert channel(result.steps(), "command") == [255, 255]
    assert result.steps().select("state", "observed").rows() == [([0], [0]), ([1], [1])]
    assert result.episodes["last_observed"].to_list() == [[1]]
    assert "images = true" in result.to_dict()["conditions"]["not_stored"]
    assert clock(**keys, horizon=2, images=True).steps()["observed"][1].to_list() == [255] * 192 + [1]


def test_no_parting_step_is_made_up_from_a_state_without_its_images():
    class Painted(Watched):
        def step(self, action):
            reading, *rest = super().step(action)
            return reading | {"camera": np.full((8, 8, 3), 9 if action is None else action[0], np.uint8)}, *rest

    keys = {"world": Painted, "controller": brightest, "arms": {"b": {"actuator.bias": {"offset": 1, "start": 2}}}}
    steps = [
        clock(**keys, images=images).compare("reference", "b")["lenses"]["physical"]["witness"]["step"]
        for images in (False, True)
    ]
    assert steps == [None, 2]


def test_a_change_to_an_image_that_is_not_stored_still_counts_as_an_effect():
    arms = {"noisy": {"sensor.noise": {"std": 30, "channels": "camera"}}}
    assert not mentions(clock(world=Watched, controller=lambda reading: 0, arms=arms), "no effect")
