"""A saved Stable-Baselines3 policy, run row by row because torch's bits depend on the size of a batch."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize

from situated.controllers.instances import Maker
from situated.controllers.per_episode import PerEpisode
from situated.core.errors import InputError
from situated.core.interfaces import Plant, Policy
from situated.core.signals import Signal
from situated.core.usercode import describe, user_faults

# Training schedules are pickled functions that acting does not need, and that break between Python versions.
_NOT_NEEDED = dict.fromkeys(("learning_rate", "lr_schedule", "clip_range", "clip_range_vf", "exploration_schedule"))


def _network(path: Path) -> Any:
    """The policy alone. An algorithm's own `load` accepts another's zip, and reseeds the global generators."""
    try:
        data, parameters, _ = load_from_zip_file(path, custom_objects=_NOT_NEEDED, device="cpu")
        kind, options = data["policy_class"], dict(data["policy_kwargs"])
        if issubclass(kind, ActorCriticPolicy):
            options["use_sde"] = data["use_sde"]
        network = kind(data["observation_space"], data["action_space"], lambda _: 0.0, **options)
        network.load_state_dict(parameters["policy"])
    except user_faults() as error:
        raise InputError(
            f"{path.name} does not load as a Stable-Baselines3 model: {describe(error)}. Check that it came from "
            "model.save(), and that the packages it was trained with are installed."
        ) from error
    if "maskable" in kind.__module__:
        raise InputError(f'{path.name} needs action masks, which it would not get. Use kind = "python".')
    return network


def _normaliser(path: Path) -> Callable[[Any], Any]:
    try:
        statistics = pickle.loads(path.read_bytes())
    except user_faults():
        statistics = None
    if not isinstance(statistics, VecNormalize):
        raise InputError(f"{path.name} is not a VecNormalize file. Name the one that VecNormalize.save() wrote.")
    normalise: Callable[[Any], Any] = statistics.normalize_obs  # which never updates them
    return normalise


def _check_actions(space: Any, command: Signal) -> None:
    """The policy clips or unscales to the range that it was trained with."""
    if isinstance(space, spaces.Box):
        fits = np.array_equal([space.low.ravel(), space.high.ravel()], [command.low, command.high])
    else:
        sizes = getattr(space, "nvec", [space.n] if isinstance(space, spaces.Discrete) else [2] * command.width)
        fits = bool(command.discrete.all()) and np.array_equal(np.ravel(sizes), command.high - command.low + 1)
    if not fits:
        raise InputError(
            f"the model was trained for the actions {space}, which are not this world's. "
            "Give the world the wrappers that it had in training."
        )


def open_policy(path: Path, statistics: Path | None, world: Plant) -> Policy:
    network, normalise = _network(path), _normaliser(statistics) if statistics else None
    _check_actions(network.action_space, world.command)

    def for_one_episode() -> Callable[[Any], Any]:
        memory = None

        def act(reading: Any) -> Any:
            nonlocal memory
            if any(np.isnan(part).any() for part in (reading.values() if isinstance(reading, dict) else [reading])):
                raise ValueError("the reading holds a NaN")  # DQN would answer it with action 0
            seen = normalise(reading) if normalise else reading
            action, memory = network.predict(seen, memory, np.array([memory is None]), deterministic=True)
            return action

        return act

    reading = world.reading
    try:
        trial = for_one_episode()(reading.as_rows(np.clip(0.0, reading.low, reading.high)[:, None])[0])
        world.command.write(trial, np.empty(world.command.width))
    except user_faults() as error:
        raise InputError(
            f"the model was trained for the readings {network.observation_space}, and fails on this world's: "
            f"{describe(error)}. Give the world the wrappers that it had in training."
        ) from error
    return PerEpisode(Maker(for_one_episode, {}), world, shared=None)
