"""A saved Stable-Baselines3 policy, run row by row because torch's bits depend on the size of a batch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from situated.controllers.base import Plant, Policy
from situated.controllers.instances import Maker
from situated.controllers.per_episode import PerEpisode
from situated.controllers.sb3_normaliser import Statistics, mismatch
from situated.controllers.sb3_spaces import WRAPPERS, check_actions, difference, offered_by, parts_of
from situated.controllers.sb3_zip import Saved, open_zip
from situated.core.errors import InputError
from situated.core.structure import Leaf
from situated.usercode.faults import describe, user_faults


def _check_readings(saved: Saved, given: dict[str | None, Leaf], hint: str | None) -> str | None:
    """Gymnasium has bounded readings that gym left unbounded, such as LunarLander's. That alone is only a warning."""
    space = saved.policy.observation_space
    if found := difference(space, given, lenient=saved.predates_gymnasium):
        raise InputError(
            f"the model was trained for the readings of another world: they had {found}. "
            + f"{WRAPPERS} {hint or ''}".rstrip()
        )
    if found := difference(space, given):
        return (
            f"{saved.name} was trained under gym, on readings with {found}. Check that they mean the same in this "
            "version of the world."
        )
    return None


def open_policy(path: Path, normalize: Path | None, world: Plant, *, is_declared_raw: bool) -> Policy:
    saved = open_zip(path)
    network = saved.policy
    check_actions(network.action_space, world.command)
    offered = offered_by(world.reading)
    statistics = Statistics(normalize, offered, lenient=saved.predates_gymnasium) if normalize else None
    if statistics and statistics.changes_readings and world.is_normalised:
        raise InputError(
            "the environment normalises its readings already. Take that wrapper off, or leave normalize out."
        )
    unnormalised = None if is_declared_raw or world.is_normalised else mismatch(saved, statistics)
    rebounded = _check_readings(saved, statistics.gives if statistics else offered, unnormalised)
    if unnormalised:
        raise InputError(unnormalised)
    keys = list(parts_of(network.observation_space))

    def for_one_episode() -> Callable[[Any], Any]:
        memory = None

        def act(reading: Any) -> Any:
            nonlocal memory
            parts = {key: reading if key is None else reading[key] for key in keys}  # in the order of training
            if any(np.isnan(part).any() for part in parts.values()):
                raise ValueError("the reading holds a NaN")  # DQN would answer it with action 0
            parts = statistics(parts) if statistics else parts
            starts = np.array([memory is None])
            action, memory = network.predict(parts.get(None, parts), memory, starts, deterministic=True)
            return action

        return act

    reading = world.reading
    try:
        trial = for_one_episode()(reading.as_rows(np.clip(0.0, reading.low, reading.high)[:, None])[0])
        world.command.write(trial, np.empty(world.command.width))
    except user_faults() as error:
        raise InputError(f"the model fails on a trial reading: {describe(error)}. {WRAPPERS}") from error
    policy = PerEpisode(Maker(for_one_episode, {}), world, shared=None)
    policy.warnings = (rebounded,) if rebounded else ()
    return policy
