"""Freshly made models, saved and loaded, against their own `predict` in a plain loop."""

import base64
import json
import pickle
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import TQC, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from support import clock, mentions

import situated
from situated.controllers.onnx_graph import open_for_batches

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


def rewrite(**entries):
    """Change what the zip's `data` holds, as an older release or another machine would have saved it."""
    with zipfile.ZipFile("model.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    pickled = {key: {":serialized:": base64.b64encode(value).decode()} for key, value in entries.items()}
    with zipfile.ZipFile("model.zip", "w") as archive:
        for name, data in (files | {"data": json.dumps(json.loads(files["data"]) | pickled)}).items():
            archive.writestr(name, data)


@pytest.mark.parametrize(("algorithm", "options"), [(PPO, {}), (SAC, {"buffer_size": 9}), (TQC, {"buffer_size": 9})])
def test_a_zip_from_the_days_of_gym_acts_as_it_did(algorithm, options):
    import gym

    model = saved(algorithm, "Pendulum-v1", policy_kwargs={"net_arch": [8]}, **options)
    spaces = {key: getattr(model, key) for key in ("observation_space", "action_space")}
    rewrite(
        **{key: pickle.dumps(gym.spaces.Box(space.low, space.high)) for key, space in spaces.items()},
        policy_kwargs=pickle.dumps(model.policy_kwargs | {"device": "cuda", "sde_net_arch": None}),
        lr_schedule=b"a function from another Python",
    )
    result = clock(world="Pendulum-v1", controller=ZIP, seeds=3, horizon=12)
    assert result.steps()["command"].to_list() == plain_commands(model, "Pendulum-v1")
    assert not mentions(result, "zip")


def test_readings_of_the_same_shape_and_other_bounds_are_refused():
    saved(PPO, "Pendulum-v1")
    with pytest.raises(situated.InputError, match="the bounds -8 to 8 at index 2"):
        bound = np.ones(3, np.float32)
        clock(
            world=lambda: gymnasium.wrappers.RescaleObservation(gymnasium.make("Pendulum-v1"), -bound, bound),
            controller=ZIP,
        )


def run_after_training(normalises, normalize):
    """`normalises` is what the VecNormalize of training did, if there was one."""
    statistics = VecNormalize(DummyVecEnv([lambda: gymnasium.make("Pendulum-v1")]), norm_obs=normalises != "rewards")
    A2C("MlpPolicy", statistics if normalises else "Pendulum-v1", seed=0).learn(20).save("model.zip")
    statistics.save("statistics.pkl")
    controller = ZIP if normalize is None else ZIP | {"normalize": normalize}
    return clock(world="Pendulum-v1", controller=controller, seeds=2)


@pytest.mark.parametrize(
    ("normalises", "normalize", "cause"),
    [("readings", None, "VecNormalize"), (None, "statistics.pkl", "trained without")],
)
def test_a_normaliser_that_differs_from_that_of_training_is_refused(normalises, normalize, cause):
    with pytest.raises(situated.InputError, match=cause):
        run_after_training(normalises, normalize)


@pytest.mark.parametrize(
    ("normalises", "normalize"), [("readings", "statistics.pkl"), (None, None), ("rewards", False)]
)
def test_the_normaliser_of_training_is_taken_without_a_word(normalises, normalize):
    assert not mentions(run_after_training(normalises, normalize), "model.zip")


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_an_exported_actor_runs_on_batches(algorithm):
    policy = saved(algorithm, "Pendulum-v1").policy

    class Actor(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.policy = policy

        def forward(self, reading):
            return self.policy._predict(reading, deterministic=True)

    torch.onnx.export(Actor(), (torch.zeros(1, 3),), "actor.onnx", input_names=["x"], output_names=["u"], dynamo=False)
    batched = open_for_batches(Path("actor.onnx"), {"x": np.zeros((1, 3), np.float32)}, "u")
    readings = torch.randn(5, 3)
    assert batched.run(["u"], {"x": readings.numpy()})[0] == pytest.approx(Actor()(readings).detach().numpy(), abs=1e-4)
