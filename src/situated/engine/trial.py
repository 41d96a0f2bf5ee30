"""A short trial before the run: does the user's code give an episode the same record alone as in company?"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from situated.core.fingerprint import object_hash
from situated.engine.batch import Batch, Rig
from situated.engine.runner import Habits, run_episodes

_TRIAL_STEPS = 50
_COMPARED = (
    "end",
    "steps",
    "return",
    "alarms",
    "interventions",
    "physical_digest",
    "token_digest",
    "info_end",
    "info_any",
)


def signatures(episodes: pl.DataFrame) -> list[str]:
    """For each row, a value that is equal where two runs recorded the same episode."""
    return [repr(row) for row in episodes[list(_COMPARED)].rows()]  # as text, a NaN equals itself


def try_out(rig: Rig, seeds: Sequence[int], most_lanes: int) -> Habits:
    habits = Habits()
    if not rig.runs_user_code:
        return habits
    pair = Batch(rig, np.zeros(2, np.int64), np.array([0, rig.world.tasks - 1]), np.array([seeds[0], seeds[:2][-1]]))

    def trial(batch: Batch) -> list[str]:
        horizon, unkept = min(_TRIAL_STEPS, rig.world.horizon), np.zeros(len(batch), np.bool_)
        return signatures(run_episodes(batch, habits, unkept, most_lanes=most_lanes, horizon=horizon).episodes)

    (alone,) = trial(pair[:1])
    before = object_hash(rig.policy.shared)  # after a first episode, so that loading a model on first use is no change
    in_company = trial(pair)[0]
    remembers = object_hash(rig.policy.shared) != before
    if in_company != alone:
        habits.batch_dependent = habits.repeatable = trial(pair[:1]) == [alone]
    # Code written for a plain loop may keep things in a global. Run as a plain loop would run it, it still works.
    written_for_one = not (rig.policy.batched and rig.policy.runs_user_code)
    habits.one_at_a_time = remembers or (in_company != alone and written_for_one)
    return habits


def warning(controller: str, habits: Habits) -> str | None:
    subject = f'Controller "{controller}" or the world'
    if not habits.repeatable:
        return (
            f"{subject} is not repeatable: one episode, run twice, went two ways. Something is unseeded, or is "
            "remembered from one episode to the next. Keep memory in a class with __call__, which is made anew for "
            "each episode. Until then, arms are not truly paired and episodes cannot be replayed."
        )
    if habits.one_at_a_time:
        return (
            f"{subject} keeps something that all episodes share, so they ran one at a time, which is slow. "
            "Keep memory in a class with __call__, and have the factory make a new environment on each call."
        )
    if habits.batch_dependent:
        return (
            f'Controller "{controller}" gives an episode other commands alone than in a batch. If that is rounding '
            "(NumPy's @ does this, and einsum does not), the trace lenses may part arms that are the same. "
            "If it mixes episodes, the results are wrong."
        )
    return None
