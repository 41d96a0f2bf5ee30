"""Freshly made models, saved and loaded, against their own `predict` in a plain loop."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from support import clock

import situated

ZIP = {"kind": "sb3", "path": "model.zip"}


def saved(algorithm, name, **options):
    model = algorithm("MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy", name, seed=1, **options)
    with torch.no_grad():  # an untrained policy hardly reacts to its reading
        for weights in model.policy.parameters():
            weights.add_(0.2 * torch.randn_like(weights))
    model.save("model.zip")
    return model


def plain_commands(model, name, normalise=lambda reading: reading):
    env, commands = gymnasium.make(name), []
    for seed in range(3):
        (reading, _), memory = env.reset(seed=seed), None
        for t in range(12):
            action, memory = model.predict(normalise(reading), memory, np.array([t == 0]), deterministic=True)
            commands.append(np.ravel(action).tolist())
            reading, _, terminated, _, _ = env.step(action)
            if terminated:
                break
    return commands


@pytest.mark.parametrize(
    ("algorithm", "name", "options"),
    [
        (PPO, "Pendulum-v1", {"use_sde": True}),
        (A2C, "CartPole-v1", {}),
        (DQN, "CartPole-v1", {"buffer_size": 9}),
        (DQN, "FrozenLake-v1", {"buffer_size": 9}),
        (SAC, "Pendulum-v1", {"buffer_size": 9, "policy_kwargs": {"net_arch": [8]}}),
        (TD3, "Pendulum-v1", {"buffer_size": 9, "policy_kwargs": {"net_arch": [8]}}),
        (RecurrentPPO, "Pendulum-v1", {"policy_kwargs": {"lstm_hidden_size": 8}}),
    ],
)
def test_commands_equal_the_models_own(algorithm, name, options):
    model = saved(algorithm, name, **options)
    if name == "FrozenLake-v1":  # its step() takes an int, and predict() gives an array
        own = model.predict
        model.predict = lambda *arguments, **keys: (int(own(*arguments, **keys)[0]), None)
    result = clock(world=name, controller=ZIP, seeds=3, horizon=12, lanes=2)
    assert result.steps()["command"].to_list() == plain_commands(model, name)
    assert not any("repeatable" in warning or "share" in warning for warning in result.warnings)


def test_normalisation_is_frozen_and_leaves_rewards_alone():
    statistics = VecNormalize(DummyVecEnv([lambda: gymnasium.make("Pendulum-v1")]), clip_obs=3)
    statistics.obs_rms.mean[:], statistics.obs_rms.var[:] = [0.3, -0.2, 1], [0.1, 4, 2]
    statistics.ret_rms.var = 900
    statistics.save("statistics.pkl")
    model = saved(PPO, "Pendulum-v1")
    steps = clock(world="Pendulum-v1", controller=ZIP | {"normalize": "statistics.pkl"}, seeds=3, horizon=12).steps()

    def normalise(reading):
        return np.clip((reading - [0.3, -0.2, 1]) / np.sqrt(np.add([0.1, 4, 2], 1e-8)), -3, 3).astype(np.float32)

    assert (
        steps["command"].to_list()
        == plain_commands(model, "Pendulum-v1", normalise)
        != plain_commands(model, "Pendulum-v1")
    )
    (angle, spin), (torque,) = steps["state"][0], steps["applied"][0]
    assert steps["reward"][0] == pytest.approx(-(angle**2 + 0.1 * spin**2 + 0.001 * torque**2))


@pytest.mark.parametrize(
    ("world", "keys", "words"),
    [
        ("MountainCarContinuous-v0", {}, "trained for the actions"),
        ("CartPole-v1", {}, "trained for the actions"),
        (
            lambda: gymnasium.wrappers.TimeAwareObservation(gymnasium.make("Pendulum-v1")),
            {},
            "trained for the readings",
        ),
        ("Pendulum-v1", {"normalize": "absent.pkl"}, "no file"),
        ("Pendulum-v1", {"normalize": "notes.txt"}, "not a VecNormalize file"),
        ("Pendulum-v1", {"path": "notes.txt"}, "does not load"),
    ],
)
def test_what_does_not_fit_is_named_before_the_run(world, keys, words):
    saved(PPO, "Pendulum-v1")
    Path("notes.txt").write_text("notes")
    with pytest.raises(situated.InputError, match=words):
        clock(world=world, controller=ZIP | keys)
