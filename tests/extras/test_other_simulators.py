"""Stable-Baselines3's vectors, envpool, torch tensors, and a policy that balances a pole by its pixels."""

from functools import partial

import envpool
import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor, VecNormalize
from support import assert_as_single, cartpole, mentions, pixel_study

import situated

POLE = partial(gymnasium.make, "CartPole-v1")


@pytest.mark.parametrize("kind", [DummyVecEnv, partial(SubprocVecEnv, start_method="fork")])
def test_a_vec_env(kind):
    assert_as_single(lambda: VecMonitor(kind([POLE] * 3)))


def test_a_vec_normalize_that_was_left_on_gives_the_tasks_own_rewards():
    assert_as_single(lambda: VecMonitor(VecNormalize(DummyVecEnv([POLE] * 3), norm_obs=False)))


def test_a_vec_normalize_that_never_trained_is_refused():
    with pytest.raises(situated.InputError, match="VecNormalize would normalise the readings with new statistics"):
        cartpole(world=lambda: VecNormalize(DummyVecEnv([POLE] * 3)))


def test_a_longer_horizon_lifts_the_time_limit_in_a_vec_envs_workers():
    world = partial(SubprocVecEnv, [partial(POLE, max_episode_steps=20)] * 2, "fork")
    assert cartpole(world=world, horizon=30).episodes["steps"].to_list() == [30] * 3


def test_envpools_time_limit_cannot_be_lifted():
    world = partial(envpool.make, "CartPole-v1", env_type="gymnasium", num_envs=2, max_episode_steps=20)
    with pytest.raises(situated.InputError, match="after 20 steps"):
        cartpole(world=world, horizon=30)


class OnTensors(gymnasium.vector.VectorWrapper):
    def reset(self, **arguments):
        readings, info = self.env.reset(**arguments)
        return torch.as_tensor(readings), info

    def step(self, actions):
        *arrays, info = self.env.step(actions.numpy())
        return *map(torch.as_tensor, arrays), info


def test_tensors_come_and_go():
    assert_as_single(lambda: OnTensors(gymnasium.vector.SyncVectorEnv([POLE] * 3)))


def test_envpool():
    world = partial(envpool.make, "CartPole-v1", env_type="gymnasium", num_envs=16, num_threads=1)
    result = cartpole(world=world, seeds=64, horizon=200, arms={"late": {"sensor.delay.steps": 9}})
    assert result.arms["autonomous"].to_list() == [64, 0]
    assert result.steps().filter(step=0)["state"].n_unique() >= 64
    assert mentions(result, "not paired") != (result.compare("reference", "late")["paired"])


def test_each_worker_of_a_vec_env_draws_its_own_stack():
    vector = SubprocVecEnv(
        [lambda: situated.wrap(POLE(), {"body.scale.length": {"uniform": [0.5, 2]}})] * 2, "forkserver"
    )
    vector.seed(0)
    vector.reset()
    drawn = [info["drawn"]["body.scale.length"] for info in vector.reset_infos]
    assert [env.length for env in vector.get_attr("unwrapped")] == [0.5 * own for own in drawn]
    assert len(set(drawn)) == 2
    assert vector.step(np.zeros(2, int))[1].tolist() == [1, 1]
    vector.close()


def test_camera_faults_reach_a_policy_that_uses_its_pixels():
    faults = {"sensor.brightness.factor": 0.2, "sensor.blur.sigma": 12, "sensor.occlude.share": 0.8}
    arms = {path: {path: value} for path, value in faults.items()} | {"knocked": {"sensor.shift.pixels": 3}}
    assert situated.run(pixel_study(arms=arms)).arms["autonomous"].to_list() == [2, 0, 0, 0, 2]
