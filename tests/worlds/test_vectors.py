"""Vector environments, against the single environments that they are made of."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from support import assert_as_single, balance, cartpole, mentions, scripted

import situated

POLE = partial(gymnasium.make, "CartPole-v1")


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", [SyncVectorEnv, pytest.param(AsyncVectorEnv, marks=pytest.mark.slow)])
def test_each_episode_is_its_rows_first(kind, mode):
    assert_as_single(lambda: kind([POLE] * 3, autoreset_mode=mode))


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_rows_info_is_that_of_its_own_last_step(mode):
    single = scripted(
        lambda seed, step: (1.0, step == seed % 3, False, {"won": seed % 2 == 0} if step == seed % 3 else {})
    )

    def reset_anyhow(self, *, seed=None, options=None):
        return single.reset(self, seed=seed or 0)

    def rows():
        return SyncVectorEnv([type("Row", (single,), {"reset": reset_anyhow})] * 4, autoreset_mode=mode)

    study = situated.Study(
        world=rows, controller=lambda _: 0, success={"kind": "info", "key": "won"}, seeds=6, horizon=9
    )
    episodes = situated.run(study).episodes
    assert episodes["outcome"].to_list() == ["autonomous", "failure"] * 3
    assert episodes["steps"].to_list() == [1, 2, 3] * 2


@pytest.mark.slow
def test_the_period_and_the_time_limit_are_those_of_its_rows():
    result = cartpole(world=lambda: SyncVectorEnv([POLE] * 3), horizon="11 s", stack={"sensor.delay.ms": 20})
    assert result.episodes["steps"].to_list() == [550] * 3


@pytest.mark.slow
def test_rows_that_take_no_seed_are_found_out(cli):
    world = partial(gymnasium.make_vec, "CartPole-v1", 8, vectorization_mode="vector_entry_point")
    study = situated.Study(
        world=world,
        controller=balance,
        success="survive",
        seeds=40,
        horizon=99,
        arms={"late": {"sensor.delay.steps": 9}},
    )
    result = situated.run(study, "out")
    assert mentions(result, "not paired", "cannot be run again")
    assert len(result.warnings) == 1
    assert result.compare("reference", "late")["paired"] is False
    assert result.arms["autonomous"].to_list() == [40, 0]
    assert result.steps("reference").filter(step=0)["state"].n_unique() == 40
    assert cli("verify", "out").code == 0


def test_one_rows_fault_costs_only_its_episode():
    def script(seed, step):
        return 1 / (seed != 5), False, False, {}

    result = situated.run(
        situated.Study(
            world=lambda: SyncVectorEnv([scripted(script)] * 4),
            controller=lambda _: 0,
            success="survive",
            seeds=8,
            horizon=3,
        )
    )
    assert np.flatnonzero(result.episodes["outcome"] == "error").tolist() == [5]


class Sliders(gymnasium.vector.VectorEnv):
    """Each row halves its place on every step, and all are reset in their fifth, with only what `gives` names."""

    num_envs = 2
    single_observation_space = single_action_space = gymnasium.spaces.Box(-9, 9, (1,), np.float64)
    observation_space = action_space = gymnasium.spaces.Box(-9, 9, (2, 1), np.float64)

    def __init__(self, gives=(), is_declared=True):
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP} if is_declared else {}
        self._gives = gives

    def reset(self, *, seed=None, options=None):
        self._places, self._steps = np.ones((2, 1)), 0
        return self._places, {"near": np.zeros(2, bool)}

    def step(self, actions):
        self._places, self._steps = self._places / 2, self._steps + 1
        info = {"near": self._places[:, 0] < 0.1}
        if is_over := self._steps == 5:
            last = {"final_obs": self._places, "final_info": info}
            info = self.reset()[1] | {key: last[key] for key in self._gives}
        return self._places, np.ones(2), np.zeros(2, bool), np.full(2, is_over), info


NEAR = {"kind": "final", "target": 0, "tolerance": 0.1}
SAYS_NEAR = {"kind": "info", "key": "near"}


@pytest.mark.slow
@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize(
    ("gives", "success", "horizon", "outcome"),
    [
        ((), NEAR, 5, "unscored"),
        ((), {"kind": "settle", "target": 0, "tolerance": 0.1, "steps": 2}, 5, "unscored"),
        ((), NEAR, 4, "autonomous"),
        ((), {"kind": "return", "at_least": 5}, 5, "autonomous"),
        (["final_obs"], NEAR, 5, "autonomous"),
        (["final_obs"], SAYS_NEAR, 5, "unscored"),
        (["final_info"], SAYS_NEAR, 5, "autonomous"),
    ],
)
def test_an_episode_is_never_judged_on_the_next_ones_reading_or_info(gives, success, horizon, outcome, is_declared):
    world = partial(Sliders, gives, is_declared)
    result = situated.run(
        situated.Study(world=world, controller=lambda _: 0, success=success, seeds=2, horizon=horizon)
    )
    assert result.episodes["outcome"].to_list() == [outcome] * 2
    assert situated.verify(result)


def test_a_last_reading_that_was_lost_cannot_be_judged_later():
    keys = {"controller": lambda _: 0, "success": {"kind": "return", "at_least": 5}, "seeds": 2, "horizon": 5}
    situated.run(situated.Study(world=Sliders, **keys), "out")
    assert situated.score("out", set={"success": NEAR}).arms["unscored"].item() == 2


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point", pytest.param("async", marks=pytest.mark.slow)])
def test_a_longer_horizon_lifts_the_rows_time_limit(mode):
    world = partial(gymnasium.make_vec, "CartPole-v1", 2, vectorization_mode=mode, max_episode_steps=20)
    assert cartpole(world=world, horizon=30).episodes["steps"].to_list() == [30] * 3


def test_a_time_limit_that_cannot_be_lifted_is_refused():
    limited = type("Limited", (Sliders,), {"max_episode_length": 5})
    with pytest.raises(situated.InputError, match="after 5 steps"):
        situated.run(situated.Study(world=limited, controller=lambda _: 0, success="survive", horizon=8))
