"""Spot checks of the user's code: does an episode get the same record alone as in company, and twice running?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from situated.core.fingerprint import object_hash
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.policy import Given
from situated.engine.runner import run_episodes
from situated.evidence.repeatability import Repeatability

_TRIAL_STEPS = 50
_COMPARED = "end steps return alarms interventions peak_score physical_digest token_digest info_end info_any"


def signatures(episodes: pl.DataFrame) -> list[str]:
    """For each row, a value that is equal where two runs recorded the same episode."""
    return [repr(row) for row in episodes[_COMPARED.split()].rows()]  # as text, a NaN equals itself


def _run(batch: EpisodeBatch, repeatability: Repeatability, horizon: int, most_lanes: int = 1) -> list[str]:
    unkept = np.zeros(len(batch), np.bool_)
    return signatures(run_episodes(batch, repeatability, unkept, most_lanes=most_lanes, horizon=horizon).episodes)


def _repeats(episode: EpisodeBatch, alone: str, repeatability: Repeatability, horizon: int) -> bool:
    """Whether it goes the same way again, on the instances that have just been used and on new ones."""
    on_used = _run(episode, repeatability, horizon)
    episode.group.start_afresh()
    return on_used == _run(episode, repeatability, horizon) == [alone]


def _note_difference(group: ArmGroup, repeatability: Repeatability, *, repeats: bool) -> None:
    if repeats and not repeatability.one_at_a_time:
        repeatability.batch_dependent = True
    else:
        repeatability.repeatable = False
    # Code written for a plain loop may keep things in a global. Run as a plain loop would run it, it still works.
    repeatability.one_at_a_time |= not (
        group.policy.runs_user_code and all(policy.batched for policy in group.policies)
    )


def without_server(group: ArmGroup) -> ArmGroup:
    """The group with a constant command in place of a server, so that the rest of it can be tried."""
    answer = group.schedule.answer
    if not group.is_remote:
        return group
    unwatched = [replace(arm, watch=None) for arm in group.arms]
    return replace(group, policy=Given(np.clip(0.0, answer.low, answer.high)), arms=unwatched)


def try_out(group: ArmGroup, seeds: Sequence[int], most_lanes: int, repeatability: Repeatability) -> None:
    """Learn what a few short episodes show, before the run."""
    horizon, first = min(_TRIAL_STEPS, group.spec.horizon), seeds[0]
    second = seeds[1] if len(seeds) > 1 else first ^ 1
    arms, tasks = np.array([0, 0, len(group.arms) - 1]), np.array([0, 0, group.spec.tasks - 1])
    company = EpisodeBatch(group, arms, tasks, np.array([second, first, second]))
    episode = company[1:2]
    (alone,) = _run(episode, repeatability, horizon)
    before = object_hash(
        group.policy.shared
    )  # after a first episode, so that loading a model on first use is no change
    other_seed, in_company, _ = _run(company, repeatability, horizon, most_lanes)
    remembers = object_hash(group.policy.shared) != before
    repeats = _repeats(episode, alone, repeatability, horizon)
    if in_company != alone or not repeats:
        _note_difference(group, repeatability, repeats=repeats)
    repeatability.one_at_a_time |= remembers
    if not repeatability.draws_globally:
        own_draws = group.policy.own_draws()
        repeatability.same_draws |= own_draws == "same"
        repeatability.repeatable &= own_draws != "unseeded"
        declared_fixed = group.spec.seeded and group.spec.deterministic and not group.arms[0].random
        repeatability.seed_matters |= declared_fixed and repeatability.repeatable and other_seed != alone
    group.start_afresh()


def recheck(episode: EpisodeBatch, recorded: str, repeatability: Repeatability) -> None:
    """Learn what one whole episode shows when it is run again, alone, after the run."""
    group = episode.group
    group.start_afresh()
    (alone,) = _run(episode, repeatability, group.spec.horizon)
    if alone != recorded:
        _note_difference(group, repeatability, repeats=_repeats(episode, alone, repeatability, group.spec.horizon))
