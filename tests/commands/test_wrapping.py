import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import balance, cartpole

import situated

ROUGH = {
    "sensor.noise.std": 0.05,
    "sensor.delay": {"steps": 1, "jitter": [0, 1]},
    "sensor.dropout": {"rate": 0.2, "burst": 2},
    "actuator.corrupt.rate": 0.05,
    "actuator.inference": {"steps": 1, "fill": 0},
    "body.scale": {"length": 1.5, "start": 4},
    "environment.push": {"start": 3, "size": 0.2, "channels": ["theta_dot"]},
    "monitor.threshold": 0.4,
    "operator.command": "last",
}


@pytest.mark.slow
def test_a_wrapped_environment_gives_a_studys_episodes():
    result, env = cartpole(stack=ROUGH, seeds=5, horizon=500), situated.wrap(gymnasium.make("CartPole-v1"), ROUGH)
    for seed in range(5):
        readings, helped, over = [env.reset(seed=seed)[0]], [], False
        while not over:
            reading, _, terminated, truncated, info = env.step(balance(readings[-1]))
            readings.append(reading)
            helped.append(info["intervened"])
            over = terminated or truncated
        steps = result.steps(seed=seed)
        assert np.array_equal(readings[:-1], np.float32(steps["observed"].to_list()))
        assert helped == steps["intervened"].to_list()
    assert result.arms["interventions"].item()


@pytest.mark.parametrize(
    ("name", "stack"),
    [
        ("CartPole-v1", ROUGH),
        ("Pendulum-v1", {"sensor.noise.std": 3.0, "actuator.delay.ms": 100, "body.set.m": 2}),
        ("MountainCar-v0", {"sensor.delay.steps": 2}),
        ("FrozenLake-v1", {"sensor.corrupt.rate": 0.5}),
        ("Blackjack-v1", {"sensor.noise.std": 5.0}),
    ],
)
def test_it_passes_gymnasiums_checker_and_can_be_made_again_from_its_spec(name, stack):
    env = situated.wrap(gymnasium.make(name), stack)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check_env(env, skip_render_check=True)
    assert np.array_equal(gymnasium.make(env.spec).reset(seed=3)[0], env.reset(seed=3)[0])


def test_an_empty_stack_is_the_bare_environment_across_unseeded_resets_and_options():
    bare, wrapped = (
        gymnasium.make("CartPole-v1"),
        situated.wrap(gymnasium.make("CartPole-v1"), {"sensor.delay.steps": 0}),
    )
    assert wrapped.observation_space == bare.observation_space
    for arguments in ({"seed": 4}, {}, {"options": {"low": 0.1, "high": 0.11}}):
        assert repr(wrapped.reset(**arguments)) == repr(bare.reset(**arguments))
        assert repr(wrapped.step(1)) == repr(bare.step(1))


def test_unseeded_resets_get_new_noise_and_changes_do_not_compound():
    env = situated.wrap(gymnasium.make("Pendulum-v1"), {"sensor.noise.std": 1.0, "body.scale.m": 2})
    env.reset(seed=0)
    noises = {round(float(env.reset()[0][2] - env.unwrapped.state[1]), 4) for _ in range(5)}
    assert (len(noises), env.unwrapped.m) == (5, 2)
    env.close()
    assert env.unwrapped.m == 1


def test_it_warns_as_a_study_does_and_can_keep_its_space(caplog):
    bare = gymnasium.make("CartPole-v1")
    env = situated.wrap(bare, {"sensor.noise": {"std": 1, "start": 600}, "operator.kind": "watch"}, widen=False)
    assert "past the horizon" in caplog.text
    assert "no monitor" in caplog.text
    assert env.observation_space == bare.observation_space


def test_faults_are_raised():
    with pytest.raises(situated.InputError, match="delay"):
        situated.wrap(gymnasium.make("CartPole-v1"), {"sensor.dealy.steps": 1})
    env = situated.wrap(gymnasium.make("CartPole-v1"), {})
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset()
    with pytest.raises(RuntimeError, match="whole number from 0 to 1"):
        env.step(7)


DRAWN = {"sensor.delay.steps": {"uniform": [0, 3]}, "body.scale.length": {"log_uniform": [0.5, 2]}}


@pytest.mark.slow
def test_parameters_are_drawn_at_each_reset_and_act_as_drawn():
    env, draws = situated.wrap(gymnasium.make("CartPole-v1"), DRAWN), []
    for seed in [*range(24), 0]:
        draws.append(env.reset(seed=seed)[1]["drawn"])
        (fixed := situated.wrap(gymnasium.make("CartPole-v1"), draws[-1])).reset(seed=seed)
        assert all(np.array_equal(env.step(step % 2)[0], fixed.step(step % 2)[0]) for step in range(5))
    assert draws[0] == draws[-1] != env.reset()[1]["drawn"]
    assert {own["sensor.delay.steps"] for own in draws} == {0, 1, 2, 3}


def test_a_range_that_cannot_be_run_is_refused_at_once():
    with pytest.raises(situated.InputError, match="length would be 0"):
        situated.wrap(gymnasium.make("CartPole-v1"), {"body.scale.length": {"uniform": [0, 2]}})


def test_a_copy_made_in_mid_episode_has_the_environments_own_parameters():
    env = situated.wrap(gymnasium.make("CartPole-v1"), ROUGH | {"body.scale": {"length": 1.5}})
    env.reset(seed=0)
    copy = pickle.loads(pickle.dumps(env))
    assert env.unwrapped.length == 0.75
    traces = [[own.reset(seed=1)[0], *(own.step(step % 2)[0] for step in range(8))] for own in (env, copy)]
    assert np.array_equal(*traces)
    assert copy.unwrapped.length == 0.75
