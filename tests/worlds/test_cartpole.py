import math
from collections import deque

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from polars.testing import assert_frame_equal
from support import balance, cartpole, mentions, stored_facts

from situated.core.jit import kernel
from situated.worlds.ports.cartpole import _fill_sines_and_cosines
from situated.worlds.ports.pcg import draw_first_uniforms

OWN = {"kind": "gymnasium", "id": "CartPole-v1", "compiled": False}


def ran(result):
    return result.to_dict()["conditions"]["world"]


def test_start_draws_are_numpys():
    seeds = [*range(300), 2**32 - 1, 2**32, 2**63 - 1, *np.random.default_rng(0).integers(2**63, size=300).tolist()]
    expected = np.array([np.random.default_rng(seed).random(5) for seed in seeds]).T
    assert np.array_equal(draw_first_uniforms(np.array(seeds), 5), expected)


@pytest.mark.slow
def test_the_port_equals_a_plain_gymnasium_loop_on_1200_episodes_to_the_last_bit():
    seeds = {0: range(20), 3: range(30), 4: range(350), 5: range(400), 7: range(10**9, 10**9 + 400)}
    env, ends = gymnasium.make("CartPole-v1"), set()
    for delay, some in seeds.items():
        result = cartpole(stack={"sensor.delay.steps": delay}, seeds=some, record="steps")
        assert "compiled port" in ran(result)
        states, episodes = [], []
        for seed in some:
            reading, _ = env.reset(seed=seed)
            link, total, terminated, truncated = deque(maxlen=delay + 1), 0.0, False, False
            while not (terminated or truncated):
                link.append(reading)
                reading, reward, terminated, truncated, _ = env.step(balance(link[0]))
                states.append(env.unwrapped.state.tolist())
                total += reward
            episodes.append((seed, total, "terminated" if terminated else "horizon", link[0].tolist()))
        assert result.episodes.select("seed", "return", "end", "last_observed").rows() == episodes
        assert result.steps()["next_state"].to_list() == states
        ends |= set(result.episodes["end"])
    assert ends == {"terminated", "horizon"}


@pytest.mark.slow
@pytest.mark.parametrize("kwargs", [{}, {"sutton_barto_reward": True, "max_episode_steps": 200}])
def test_the_port_equals_gymnasium_under_noise_pushes_aborts_and_runs_off_the_track(kwargs):
    arms = {
        "pushed": {"environment.push": {"start": 5, "size": [0.1, 2.0], "channels": ["theta", "x_dot"]}},
        "edge": {"environment.push": {"size": [2.3, 1.0], "channels": [0, 1]}},
        "alone": {"monitor.threshold": 0.4, "operator.kind": "none"},
    }
    keys = {"stack": {"sensor.noise.std": 0.05, "sensor.delay.steps": 3}, "arms": arms, "seeds": 6}
    port = cartpole(world=OWN | {"compiled": True, "kwargs": kwargs}, **keys)
    own = cartpole(world=OWN | {"kwargs": kwargs}, **keys)
    assert ("compiled port" in ran(port), "compiled port" in ran(own)) == (True, False)
    assert_frame_equal(stored_facts(port), stored_facts(own), check_exact=True)
    assert_frame_equal(port.steps(), own.steps(), check_exact=True)
    assert stored_facts(port).filter(arm="edge")["final_state"].list.get(0).max() > 2.4


@pytest.mark.parametrize("world", ["CartPole-v1", OWN], ids=["port", "own"])
def test_an_action_that_cartpole_refuses_is_an_error(world):
    result = cartpole(world=world, stack={"actuator.bias": {"offset": 2, "start": 3}})
    assert result.episodes.select("outcome", "steps").unique().rows() == [("error", 3)]


def test_a_gymnasium_with_other_physics_runs_in_place_of_the_port(monkeypatch):
    original = CartPoleEnv.__init__

    def slower(self, **kwargs):
        original(self, **kwargs)
        self.tau += 1e-9

    monkeypatch.setattr(CartPoleEnv, "__init__", slower)
    result = cartpole(horizon=20)
    assert mentions(result, "disagrees")
    assert_frame_equal(stored_facts(result), stored_facts(cartpole(horizon=20, world=OWN)), check_exact=True)


def test_unknown_kwargs_run_gymnasiums_own():
    result = cartpole(horizon=5, world=OWN | {"compiled": True, "kwargs": {"disable_env_checker": True}})
    assert mentions(result, "disable_env_checker")
    assert "compiled" not in ran(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    "world", ["CartPole-v1", OWN, lambda: gymnasium.make("CartPole-v1")], ids=["port", "own", "factory"]
)
@pytest.mark.parametrize(("horizon", "steps"), [(None, 500), (620, 620), (30, 30)])
def test_a_longer_horizon_lifts_the_time_limit(world, horizon, steps):
    assert cartpole(world=world, horizon=horizon, seeds=1).episodes.select("steps", "end").row(0) == (steps, "horizon")


@pytest.mark.slow
def test_the_ports_sines_and_cosines_are_the_c_librarys():
    draw = np.random.default_rng(0)
    angles = np.concatenate(
        [draw.uniform(-0.3, 0.3, 400_000), draw.normal(size=50_000) * 10.0 ** draw.integers(-30, 3, 50_000), [0.0]]
    )
    sines, cosines = np.empty((2, len(angles)))
    kernel(_fill_sines_and_cosines)(angles, np.ones(len(angles), np.bool_), sines, cosines)
    assert sines.tolist() == list(map(math.sin, angles))
    assert cosines.tolist() == list(map(math.cos, angles))
