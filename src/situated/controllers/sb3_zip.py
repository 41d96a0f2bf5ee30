"""Opening a Stable-Baselines3 zip, however old, with its algorithm's own `load`."""

import base64
import json
import pickle
import random
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env.patch_gym import _convert_space

from situated.core.errors import InputError, needs_extra
from situated.usercode.faults import describe, ignoring_user_faults, user_faults

# A zip does not name its algorithm. Each is known by a base of its policy's class, and by a setting of its own.
_ALGORITHMS = (
    ("sb3_contrib.RecurrentPPO", "RecurrentActorCriticPolicy", None),
    ("sb3_contrib.TRPO", "ActorCriticPolicy", "cg_max_steps"),
    ("stable_baselines3.PPO", "ActorCriticPolicy", "clip_range"),
    ("stable_baselines3.A2C", "ActorCriticPolicy", None),
    ("sb3_contrib.CrossQ", "CrossQPolicy", None),
    ("sb3_contrib.TQC", "TQCPolicy", None),
    ("sb3_contrib.QRDQN", "QRDQNPolicy", None),
    ("sb3_contrib.ARS", "ARSPolicy", None),
    ("stable_baselines3.SAC", "SACPolicy", None),
    ("stable_baselines3.TD3", "TD3Policy", None),  # DDPG is TD3 with other defaults
    ("stable_baselines3.DQN", "DQNPolicy", None),
)
# The seed draws whatever a network makes at random and does not save. ent_coef decides which optimisers there are.
_NEEDED = ("policy_class", "policy_kwargs", "observation_space", "action_space", "use_sde", "seed", "ent_coef")


@dataclass(frozen=True)
class Saved:
    """A policy, with what its zip shows of training."""

    name: str
    policy: Any
    predates_gymnasium: bool
    is_off_policy: bool
    was_trained: bool
    last_reading: Any
    """The last that the policy was given, if the zip has it."""
    last_original: Any
    """What Stable-Baselines3 kept as a reading before normalisation, if anything."""


@contextmanager
def unpickling(name: str, what: str, remedy: str) -> Iterator[None]:
    """Word a failure to load, and hide the libraries' advice to save the file again."""
    try:
        with (
            needs_extra("sb3", "gym", "shimmy", "sb3_contrib"),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except user_faults() as error:
        raise InputError(f"{name} {what}: {describe(error)}. {remedy}") from error


def converted(space: Any) -> Any:
    """A Gymnasium space for one of gym's."""
    if isinstance(space, gymnasium.Space):
        return space
    import_module("shimmy")
    if isinstance(space, import_module("gym").spaces.Dict):
        # Shimmy would sort the keys, and the network joins its features in their order.
        return gymnasium.spaces.Dict(OrderedDict((key, converted(part)) for key, part in space.spaces.items()))
    return _convert_space(space)


@contextmanager
def _keeping_generators() -> Iterator[None]:
    """`load` seeds the global generators, and draws from them."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def _value(entry: Any) -> Any:
    is_pickled = isinstance(entry, dict) and ":serialized:" in entry
    return pickle.loads(base64.b64decode(entry[":serialized:"])) if is_pickled else entry


def _own_load(path: Path, entries: dict[str, Any], needed: dict[str, Any], bases: set[str]) -> Any:
    names = [name for name, base, setting in _ALGORITHMS if base in bases and (setting is None or setting in entries)]
    if not names:
        raise TypeError(f"{needed['policy_class'].__name__} is the policy of no known algorithm")
    package, _, name = names[0].partition(".")
    algorithm = getattr(import_module(package), name)
    # What only training needs is left at its default. Pickled schedules break between Python versions, and
    # hindsight replay asks for an environment.
    defaults = vars(algorithm(needed["policy_class"], None, device="cpu", _init_setup_model=False))
    replaced = {key: defaults.get(key) for key in entries} | needed
    return algorithm.load(path, device="cpu", custom_objects=replaced, buffer_size=1, n_steps=1, n_envs=1).policy


def _policy_alone(path: Path, needed: dict[str, Any], bases: set[str]) -> Any:
    """For an algorithm of the user's own, which saves other things than the known ones do. Every weight must fit."""
    options = {key: value for key, value in needed["policy_kwargs"].items() if key != "device"}
    if "ActorCriticPolicy" in bases:
        options["use_sde"] = needed["use_sde"]
    policy = needed["policy_class"](needed["observation_space"], needed["action_space"], lambda _: 0.0, **options)
    policy.load_state_dict(load_from_zip_file(path, load_data=False, device="cpu")[1]["policy"])
    return policy


def _policy(path: Path, entries: dict[str, Any], needed: dict[str, Any]) -> Any:
    bases = {base.__name__ for base in needed["policy_class"].__mro__}
    if "MaskableActorCriticPolicy" in bases:
        raise InputError('it needs action masks, which it would not get. Use kind = "python".')
    # Later versions dropped this option. If it ever made layers, their weights will not fit.
    needed["policy_kwargs"].pop("sde_net_arch", None)
    try:
        return _own_load(path, entries, needed, bases)
    except user_faults():
        with ignoring_user_faults():
            return _policy_alone(path, needed, bases)
        raise


def open_zip(path: Path) -> Saved:
    remedy = "Check that it came from model.save(), and that the packages it was trained with are installed."
    with unpickling(path.name, "does not load as a Stable-Baselines3 model", remedy), _keeping_generators():
        with zipfile.ZipFile(path) as archive:
            entries = json.loads(archive.read("data"))
        needed = {key: _value(entries[key]) for key in _NEEDED if key in entries}
        is_old = not isinstance(needed["observation_space"], gymnasium.Space)
        needed |= {key: converted(needed[key]) for key in ("observation_space", "action_space")}
        last = [None, None]
        with ignoring_user_faults():
            last = [_value(entries.get(key)) for key in ("_last_obs", "_last_original_obs")]
        policy = _policy(path, entries, needed)
        return Saved(path.name, policy, is_old, "learning_starts" in entries, bool(entries.get("num_timesteps")), *last)
