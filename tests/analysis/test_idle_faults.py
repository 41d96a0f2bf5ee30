"""A fault that never acted passes nothing, and one that acted unfelt does."""

import gymnasium
import numpy as np
import pytest
from support import tracker, tracker_study

import situated

REQUIRED = [{"arm": "faulty", "success_at_least": 0.95}]


class Cart(gymnasium.Env):
    """It reads its position and a spare number. It ignores its keywords."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def __init__(self, **unused):
        self.position = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(0.5, 1)
        return np.array([self.position, 1.0]), {}

    def step(self, action):
        self.position += float(action[0])
        return np.array([self.position, 1.0]), 0.0, abs(self.position) > 5, False, {}


def steer(reading):
    return -0.5 * reading[:1]


def cart(**keys):
    return situated.Study(
        **{"world": Cart, "controller": steer, "success": "survive", "horizon": 4, "seeds": 60} | keys
    )


def verdict(changes, **keys):
    return situated.run(cart(arms={"faulty": changes}, require=REQUIRED, **keys)).requirements[0]["verdict"]


@pytest.mark.parametrize(
    "changes",
    [
        {"sensor.bias": {"offset": 9, "start": 4}},
        {"sensor.bias": {"offset": 0.1, "start": {"uniform": [0, 7]}}},
        {"world.kwargs.load": 2},
        {"sensor.delay": {"steps": 2, "channels": [1]}},
        {"sensor.noise.std": 0},
    ],
)
def test_a_fault_that_never_acted_passes_no_requirement(changes):
    assert verdict(changes) == "inconclusive"


@pytest.mark.parametrize(
    "changes",
    [
        {"sensor.bias": {"offset": 9, "channels": [1]}},
        {"sensor.bias": {"offset": 0.1, "start": 3}},
        {"actuator.limit": {"min": -9, "max": 9}},
        {"sensor.noise.std": 1e-9, "sensor.quantise.size": 0.1},
    ],
)
def test_a_fault_that_acted_and_was_not_felt_is_a_real_pass(changes):
    assert verdict(changes) == "pass"


def tank(**keys):
    """Its equation never reads `colour`, and reads `top_speed` only far beyond where it goes."""

    def derivative(state, command, colour, top_speed):
        return np.clip(command - state, -top_speed[:, None], top_speed[:, None])

    parameters = {"colour": 1, "top_speed": 50}
    world = {"kind": "plant", "dt": 0.1, "entry": derivative, "parameters": parameters, "start": [1], "commands": 1}
    rest = {"controller": {"kind": "pid", "kp": 1}, "success": {"kind": "final", "tolerance": 0.5}, "horizon": 20}
    return situated.Study(world=world, **rest | keys)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"body.set.colour": 2}, "inconclusive"),
        ({"body.set.colour": 2, "sensor.noise.std": 0.01}, "inconclusive"),
        ({"body.scale.colour": 2, "body.scale.top_speed": 0.02}, "inconclusive"),
        ({"body.scale.top_speed": 0.5}, "pass"),
    ],
)
def test_a_parameter_passes_only_if_it_is_read(changes, expected):
    assert situated.run(tank(arms={"faulty": changes}, require=REQUIRED)).requirements[0]["verdict"] == expected


@pytest.mark.slow
def test_a_run_that_stops_early_does_not_pass_it_either():
    assert verdict({"world.kwargs.load": 2}, stop_early=True, seeds=200) == "inconclusive"


def test_an_episode_that_arrived_before_the_push_says_nothing_about_it():
    arms = {"faulty": {"environment.push": {"size": 5, "start": 20}}}
    result = tracker(success={"kind": "arrive", "tolerance": 0.1}, arms=arms, require=REQUIRED)
    assert result.requirements[0]["verdict"] == "inconclusive"
    assert "Nothing went wrong" not in repr(result)


def test_episodes_that_failed_before_the_fault_still_fail():
    assert verdict({"actuator.gain.factor": -20, "sensor.bias": {"offset": 9, "start": 3}}) == "fail"


def test_the_untried_episodes_are_those_whose_drawn_start_came_too_late():
    arms = {"faulty": {"environment.push": {"size": 1e-3, "start": {"uniform": [0, 79]}}}}
    result = tracker(arms=arms, horizon=40, seeds=200)
    errors = [result.episodes.filter(arm=arm)["final_error"] for arm in ("reference", "faulty")]
    assert result.arms["untried"].to_list() == [0, (errors[0] == errors[1]).sum()]


@pytest.mark.slow
def test_a_margin_on_a_start_ends_with_the_episodes():
    study = tracker_study(horizon=10, stack={"environment.push": {"size": 0.01, "start": 1}})
    assert situated.margin(study, {"environment.push.start": (1, 14)}, step=1)["last_pass"] == 9


@pytest.mark.slow
def test_a_parameter_that_is_never_read_has_no_margin():
    assert situated.margin(tank(), {"body.set.colour": (1, 3)}, "out", step=1)["passing"] == [1]
    assert situated.verify("out")["ok"]


@pytest.mark.slow
def test_a_scan_claims_no_pass_for_a_push_that_half_the_episodes_never_meet():
    fault = {"path": "environment.push.size", "from": 0, "to": 0.01, "with": {"start": {"uniform": [0, 39]}}}
    answer = situated.scan(tracker_study(horizon=20, scan={"push": fault}), "out", only=["push"])
    assert not answer["faults"]["push"]["last_pass"]
    assert situated.verify("out")["ok"]
