"""Spot checks of the user's code: does an episode get the same record alone as in company, and twice running?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from situated.core.fingerprint import object_hash
from situated.engine.loop.batch import Batch, Rig
from situated.engine.loop.policy import Given
from situated.engine.repeatability import Habits
from situated.engine.runner import run_episodes

_TRIAL_STEPS = 50
_COMPARED = "end steps return alarms interventions peak_score physical_digest token_digest info_end info_any"


def signatures(episodes: pl.DataFrame) -> list[str]:
    """For each row, a value that is equal where two runs recorded the same episode."""
    return [repr(row) for row in episodes[_COMPARED.split()].rows()]  # as text, a NaN equals itself


def _run(batch: Batch, habits: Habits, horizon: int, most_lanes: int = 1) -> list[str]:
    unkept = np.zeros(len(batch), np.bool_)
    return signatures(run_episodes(batch, habits, unkept, most_lanes=most_lanes, horizon=horizon).episodes)


def _repeats(episode: Batch, alone: str, habits: Habits, horizon: int) -> bool:
    """Whether it goes the same way again, on the instances that have just been used and on new ones."""
    on_used = _run(episode, habits, horizon)
    episode.rig.start_afresh()
    return on_used == _run(episode, habits, horizon) == [alone]


def _note_difference(rig: Rig, habits: Habits, *, repeats: bool) -> None:
    if repeats and not habits.one_at_a_time:
        habits.batch_dependent = True
    else:
        habits.repeatable = False
    # Code written for a plain loop may keep things in a global. Run as a plain loop would run it, it still works.
    habits.one_at_a_time |= not (rig.policy.runs_user_code and all(policy.batched for policy in rig.policies))


def without_server(rig: Rig) -> Rig:
    """The rig with a constant command in place of a server, so that the rest of it can be tried."""
    answer = rig.pace.answer
    if not rig.is_remote:
        return rig
    unwatched = [replace(wiring, watch=None) for wiring in rig.arms]
    return replace(rig, policy=Given(np.clip(0.0, answer.low, answer.high)), arms=unwatched)


def try_out(rig: Rig, seeds: Sequence[int], most_lanes: int, habits: Habits) -> None:
    """Learn what a few short episodes show, before the run."""
    horizon, first = min(_TRIAL_STEPS, rig.world.horizon), seeds[0]
    second = seeds[1] if len(seeds) > 1 else first ^ 1
    arms, tasks = np.array([0, 0, len(rig.arms) - 1]), np.array([0, 0, rig.world.tasks - 1])
    company = Batch(rig, arms, tasks, np.array([second, first, second]))
    episode = company[1:2]
    (alone,) = _run(episode, habits, horizon)
    before = object_hash(rig.policy.shared)  # after a first episode, so that loading a model on first use is no change
    other_seed, in_company, _ = _run(company, habits, horizon, most_lanes)
    remembers = object_hash(rig.policy.shared) != before
    repeats = _repeats(episode, alone, habits, horizon)
    if in_company != alone or not repeats:
        _note_difference(rig, habits, repeats=repeats)
    habits.one_at_a_time |= remembers
    if not habits.draws_globally:
        own_draws = rig.policy.own_draws()
        habits.same_draws |= own_draws == "same"
        habits.repeatable &= own_draws != "unseeded"
        declared_fixed = rig.world.seeded and rig.world.deterministic and not rig.arms[0].random
        habits.seed_matters |= declared_fixed and habits.repeatable and other_seed != alone
    rig.start_afresh()


def recheck(episode: Batch, recorded: str, habits: Habits) -> None:
    """Learn what one whole episode shows when it is run again, alone, after the run."""
    rig = episode.rig
    rig.start_afresh()
    (alone,) = _run(episode, habits, rig.world.horizon)
    if alone != recorded:
        _note_difference(rig, habits, repeats=_repeats(episode, alone, habits, rig.world.horizon))
