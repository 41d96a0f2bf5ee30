"""A saved Stable-Baselines3 policy, run row by row because torch's bits depend on the size of a batch."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from situated.controllers.base import Plant, Policy
from situated.controllers.instances import InstancePool
from situated.controllers.per_episode import PerEpisode
from situated.controllers.sb3_normaliser import Statistics, describe_mismatch
from situated.controllers.sb3_spaces import (
    WRAPPERS_REMEDY,
    Leaves,
    Parts,
    check_actions,
    describe_difference,
    join_parts,
    leaves_by_key,
    parts_of,
)
from situated.controllers.sb3_zip import SavedModel, open_zip
from situated.core.errors import InputError
from situated.core.flattening import write_value
from situated.usercode.faults import describe_error, user_faults


def open_policy(path: Path, normalize: Path | None, world: Plant, *, is_declared_raw: bool) -> Policy:
    """Load a zip, and check that it would get the readings and give the actions that it did in training.

    Args:
        path: The zip.
        normalize: Its VecNormalize file, if there is one.
        world: What it is to run on.
        is_declared_raw: Whether the study states that its readings were not normalised.
    """
    saved = open_zip(path)
    check_actions(saved.policy.action_space, world.command)
    leaves = leaves_by_key(world.reading)
    statistics = None
    if normalize:
        statistics = Statistics(normalize, leaves, lenient=saved.predates_gymnasium)
        leaves = statistics.output_leaves
        if statistics.changes_readings and world.is_normalised:
            raise InputError(
                "the environment normalises its readings already. Take that wrapper off, or leave normalize out."
            )

    mismatch = None
    if not (is_declared_raw or world.is_normalised):
        mismatch = describe_mismatch(saved, statistics)
    _check_readings(saved, leaves, hint=mismatch)
    if mismatch:
        raise InputError(mismatch)

    make_actor = partial(_make_actor, saved.policy, statistics)
    _try_once(make_actor(), world)
    policy = PerEpisode(InstancePool(make_actor, {}), world, shared=None)
    policy.warnings = _warn_of_new_bounds(saved, leaves)
    return policy


def _check_readings(saved: SavedModel, leaves: Leaves, hint: str | None) -> None:
    """Refuse readings that are not those of training. `hint` is a further sentence for the message."""
    difference = describe_difference(saved.policy.observation_space, leaves, lenient=saved.predates_gymnasium)
    if not difference:
        return
    message = f"the model was trained for the readings of another world: they had {difference}. {WRAPPERS_REMEDY}"
    if hint:
        message += f" {hint}"
    raise InputError(message)


def _warn_of_new_bounds(saved: SavedModel, leaves: Leaves) -> tuple[str, ...]:
    """Warn of a reading that Gymnasium bounds and gym left unbounded, such as LunarLander's."""
    difference = describe_difference(saved.policy.observation_space, leaves)
    if not difference:
        return ()
    warning = (
        f"{saved.name} was trained under gym, on readings with {difference}. Check that they mean the same in this "
        "version of the world."
    )
    return (warning,)


def _make_actor(network: Any, statistics: Statistics | None) -> Callable[[Any], Any]:
    """Make the function from a reading to an action for one episode. It keeps a recurrent policy's state."""
    keys = list(parts_of(network.observation_space))
    memory = None

    def act(reading: Any) -> Any:
        nonlocal memory
        parts = _pick_parts(reading, keys)
        if any(np.isnan(part).any() for part in parts.values()):
            raise ValueError("the reading holds a NaN")  # DQN would answer it with action 0.
        if statistics:
            parts = statistics.normalise(parts)
        episode_starts = np.array([memory is None])
        action, memory = network.predict(join_parts(parts), memory, episode_starts, deterministic=True)
        return action

    return act


def _pick_parts(reading: Any, keys: list[str | None]) -> Parts:
    """Give a reading's arrays in the order of `keys`, which is that of training."""
    if None in keys:
        return {None: reading}
    return {key: reading[key] for key in keys}


def _try_once(act: Callable[[Any], Any], world: Plant) -> None:
    """Refuse a model that fails on a trial reading, or whose answer is not a command."""
    try:
        (reading,) = world.reading.as_rows(world.trial_reading[:, None])
        write_value(world.command, act(reading), np.empty(world.command.width))
    except user_faults() as error:
        raise InputError(f"the model fails on a trial reading: {describe_error(error)}. {WRAPPERS_REMEDY}") from error
