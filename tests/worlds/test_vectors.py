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
    assert (
        episodes["outcome"].to_list() == ["autonomous", "failure"] * 3 and episodes["steps"].to_list() == [1, 2, 3] * 2
    )


def test_the_period_and_the_time_limit_are_those_of_its_rows():
    result = cartpole(world=lambda: SyncVectorEnv([POLE] * 3), horizon="11 s", stack={"sensor.delay.ms": 20})
    assert result.episodes["steps"].to_list() == [550] * 3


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
    assert mentions(result, "not paired", "cannot be run again") and len(result.warnings) == 1
    assert result.compare("reference", "late")["paired"] is False and result.arms["autonomous"].to_list() == [40, 0]
    assert result.steps("reference").filter(step=0)["state"].n_unique() == 40 and cli("verify", "out").code == 0


@pytest.mark.parametrize(
    ("wrapper", "words"), [("NormalizeReward", "rescales the rewards"), ("NormalizeObservation", "in its units")]
)
def test_a_normaliser_that_was_left_on_is_named_wherever_it_is(wrapper, words):
    single, vector = getattr(gymnasium.wrappers, wrapper), getattr(gymnasium.wrappers.vector, wrapper)
    for world in (
        lambda: single(POLE()),
        lambda: vector(SyncVectorEnv([POLE] * 2)),
        lambda: SyncVectorEnv([lambda: single(POLE())] * 2),
    ):
        assert mentions(cartpole(world=world, horizon=9), wrapper, words)


def test_a_second_stack_around_wrap_is_warned_of(caplog):
    noisy = partial(situated.wrap, stack={"sensor.noise.std": 0.01})
    once = noisy(POLE())
    assert not caplog.text
    noisy(once)
    assert "draws the same numbers" in caplog.text
    assert mentions(cartpole(world=lambda: noisy(POLE()), horizon=9), "already behind wrap")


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
