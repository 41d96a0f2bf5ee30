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
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env.patch_gym import _convert_space

from situated.core.errors import InputError, needs_extra
from situated.usercode.faults import describe_error, ignoring_user_faults, user_faults


class _Algorithm(NamedTuple):
    """An algorithm, and the signs by which its zip is known, since a zip does not name it."""

    package: str
    name: str
    policy_base: str
    """The name of a base of its policy's class."""
    setting: str | None = None
    """A setting of its own, where other algorithms have the same policy."""


_ALGORITHMS = (
    _Algorithm("sb3_contrib", "RecurrentPPO", "RecurrentActorCriticPolicy"),
    _Algorithm("sb3_contrib", "TRPO", "ActorCriticPolicy", "cg_max_steps"),
    _Algorithm("stable_baselines3", "PPO", "ActorCriticPolicy", "clip_range"),
    _Algorithm("stable_baselines3", "A2C", "ActorCriticPolicy"),
    _Algorithm("sb3_contrib", "CrossQ", "CrossQPolicy"),
    _Algorithm("sb3_contrib", "TQC", "TQCPolicy"),
    _Algorithm("sb3_contrib", "QRDQN", "QRDQNPolicy"),
    _Algorithm("sb3_contrib", "ARS", "ARSPolicy"),
    _Algorithm("stable_baselines3", "SAC", "SACPolicy"),
    _Algorithm("stable_baselines3", "TD3", "TD3Policy"),  # DDPG is TD3 with other defaults.
    _Algorithm("stable_baselines3", "DQN", "DQNPolicy"),
)
"""The first that fits a zip is taken."""

_NEEDED = ("policy_class", "policy_kwargs", "observation_space", "action_space", "use_sde", "seed", "ent_coef")
"""The entries that are unpickled.

The seed draws whatever a network makes at random and does not save, and ent_coef decides which optimisers there are.
"""

_Entries = dict[str, Any]
"""The algorithm's attributes that a zip stores, by name."""


@dataclass(frozen=True, kw_only=True)
class SavedModel:
    """A policy, with what its zip shows of training."""

    name: str
    """The file's name."""
    policy: Any
    predates_gymnasium: bool
    """Whether its spaces were gym's."""
    is_off_policy: bool
    was_trained: bool
    last_reading: Any
    """The last reading that the policy was given, if the zip has it."""
    last_original: Any
    """What Stable-Baselines3 kept as a reading before normalisation, if anything."""


@contextmanager
def unpickling(name: str, problem: str, remedy: str) -> Iterator[None]:
    """Word a failure to load the file `name`, and hide the libraries' advice to save it again."""
    try:
        with (
            needs_extra("sb3", "gym", "shimmy", "sb3_contrib"),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except user_faults() as error:
        raise InputError(f"{name} {problem}: {describe_error(error)}. {remedy}") from error


def to_gymnasium(space: Any) -> Any:
    """Convert one of gym's spaces. One of Gymnasium's stays as it is."""
    if isinstance(space, gymnasium.Space):
        return space
    import_module("shimmy")
    if isinstance(space, import_module("gym").spaces.Dict):
        # Shimmy would sort the keys, and the network joins its features in their order.
        return gymnasium.spaces.Dict(OrderedDict((key, to_gymnasium(part)) for key, part in space.spaces.items()))
    return _convert_space(space)


@contextmanager
def _keeping_generators() -> Iterator[None]:
    """Put the global random generators back afterwards, since `load` seeds them and draws from them."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    device_count = 0
    if torch.cuda.is_initialized():
        device_count = torch.cuda.device_count()
    try:
        with torch.random.fork_rng(range(device_count)):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _decode(entry: Any) -> Any:
    """Give the value of an entry, which is either plain JSON or a pickle in base64."""
    if isinstance(entry, dict) and ":serialized:" in entry:
        return pickle.loads(base64.b64decode(entry[":serialized:"]))
    return entry


def _base_names(policy_class: type) -> set[str]:
    return {base.__name__ for base in policy_class.__mro__}


def _find_algorithm(entries: _Entries, policy_class: type) -> Any:
    """Import the class of the algorithm that saved a zip."""
    bases = _base_names(policy_class)
    for algorithm in _ALGORITHMS:
        has_setting = algorithm.setting is None or algorithm.setting in entries
        if algorithm.policy_base in bases and has_setting:
            return getattr(import_module(algorithm.package), algorithm.name)
    raise TypeError(f"{policy_class.__name__} is the policy of no known algorithm")


def _load_by_algorithm(path: Path, entries: _Entries, needed: _Entries) -> Any:
    """Load the policy with its algorithm's own `load`."""
    algorithm = _find_algorithm(entries, needed["policy_class"])
    # What only training needs is left at its default. Pickled schedules break between Python versions, and
    # hindsight replay asks for an environment.
    defaults = vars(algorithm(needed["policy_class"], None, device="cpu", _init_setup_model=False))
    replaced = {key: defaults.get(key) for key in entries} | needed
    model = algorithm.load(path, device="cpu", custom_objects=replaced, buffer_size=1, n_steps=1, n_envs=1)
    return model.policy


def _load_policy_alone(path: Path, needed: _Entries) -> Any:
    """Build the policy and load its weights, of which every one must fit.

    This is for an algorithm of the user's own, which saves other things than the known ones do.
    """
    policy_class = needed["policy_class"]
    options = {key: value for key, value in needed["policy_kwargs"].items() if key != "device"}
    if "ActorCriticPolicy" in _base_names(policy_class):
        options["use_sde"] = needed["use_sde"]
    policy = policy_class(needed["observation_space"], needed["action_space"], lambda _: 0.0, **options)
    _, weights, _ = load_from_zip_file(path, load_data=False, device="cpu")
    policy.load_state_dict(weights["policy"])
    return policy


def _load_policy(path: Path, entries: _Entries, needed: _Entries) -> Any:
    """Load the policy by its algorithm, or else alone. If both fail, the first failure is raised."""
    if "MaskableActorCriticPolicy" in _base_names(needed["policy_class"]):
        raise InputError('it needs action masks, which it would not get. Use kind = "python".')
    # Later versions dropped this option. If it ever made layers, their weights will not fit.
    needed["policy_kwargs"].pop("sde_net_arch", None)
    try:
        return _load_by_algorithm(path, entries, needed)
    except user_faults():
        with ignoring_user_faults():
            return _load_policy_alone(path, needed)
        raise


def _decode_last_readings(entries: _Entries) -> tuple[Any, Any]:
    """Give the last reading and its original. They are only clues, so both are None if either will not load."""
    try:
        return _decode(entries.get("_last_obs")), _decode(entries.get("_last_original_obs"))
    except user_faults():
        return None, None


def open_zip(path: Path) -> SavedModel:
    """Load a zip on the CPU. This runs the code that is pickled in it."""
    remedy = "Check that it came from model.save(), and that the packages it was trained with are installed."
    with unpickling(path.name, "does not load as a Stable-Baselines3 model", remedy), _keeping_generators():
        with zipfile.ZipFile(path) as archive:
            entries = json.loads(archive.read("data"))
        needed = {key: _decode(entries[key]) for key in _NEEDED if key in entries}
        predates_gymnasium = not isinstance(needed["observation_space"], gymnasium.Space)
        for key in ("observation_space", "action_space"):
            needed[key] = to_gymnasium(needed[key])
        last_reading, last_original = _decode_last_readings(entries)
        return SavedModel(
            name=path.name,
            policy=_load_policy(path, entries, needed),
            predates_gymnasium=predates_gymnasium,
            is_off_policy="learning_starts" in entries,
            was_trained=bool(entries.get("num_timesteps")),
            last_reading=last_reading,
            last_original=last_original,
        )
