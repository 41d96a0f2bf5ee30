"""Spot checks of the user's code: does an episode get the same record alone as in company, and twice running?"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from situated.core.fingerprint import object_hash
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.policy import Given
from situated.engine.plan.chunks import original_batch
from situated.engine.plan.mixing import mixes_episodes
from situated.engine.plan.plan import Plan
from situated.engine.plan.probing import lanes_that_fit
from situated.engine.runner import run_episodes
from situated.evidence.format import KEY, LOST, Block, EpisodeKey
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


def may_mix(repeatability: Repeatability) -> bool:
    return repeatability.batch_dependent and repeatability.repeatable and not repeatability.one_at_a_time


def without_server(group: ArmGroup) -> ArmGroup:
    """The group with a constant command in place of a server, so that the rest of it can be tried."""
    answer = group.schedule.answer
    if not group.is_remote:
        return group
    unwatched = [replace(arm, watch=None) for arm in group.arms]
    return replace(group, policy=Given(np.clip(0.0, answer.low, answer.high)), arms=unwatched)


def _try_group(group: ArmGroup, seeds: Sequence[int], most_lanes: int, repeatability: Repeatability) -> None:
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
    if may_mix(repeatability):
        repeatability.one_at_a_time = mixes_episodes(company, repeatability, horizon)
    if not repeatability.draws_globally:
        own_draws = group.policy.own_draws()
        repeatability.same_draws |= own_draws == "same"
        repeatability.repeatable &= own_draws != "unseeded"
        declared_fixed = group.spec.seeded and group.spec.deterministic and not group.arms[0].random
        repeatability.seed_matters |= declared_fixed and repeatability.repeatable and other_seed != alone
    group.start_afresh()


def groups_to_try(plan: Plan, controller: str) -> list[ArmGroup]:
    """For each piece of the user's code, the first of the controller's groups that runs it."""
    first: dict[Hashable, ArmGroup] = {}
    for group in plan.groups:
        if group.controller == controller and group.runs_user_code and not group.spec.ignores_seeds:
            own = tuple(path for path, part in group.arms[0].parts.items() if part.names_code())
            first.setdefault(own, group)
    return list(first.values())


def try_out(plan: Plan, first_seed: int = 0) -> None:
    """Learn each controller's repeatability from a few short episodes."""
    known = max(found.lanes_that_fit for found in plan.repeatability.values()) or lanes_that_fit(plan.worlds[0])
    for name in plan.repeatability:
        plan.repeatability[name].lanes_that_fit = known
        for group in groups_to_try(plan, name):
            _try_group(
                without_server(group),
                plan.seeds[first_seed:],
                plan.most_lanes(group, keeps_steps=False),
                plan.repeatability[name],
            )
            plan.shared_after_trial[name] = object_hash(group.policy.shared)
        if plan.study.controllers[name].declared().get("same_draws"):
            plan.repeatability[name].same_draws = False
    plan.choose_seeds()


def recheck(episode: EpisodeBatch, recorded: str, repeatability: Repeatability) -> None:
    """Learn what one whole episode shows when it is run again, alone, after the run."""
    group = episode.group
    group.start_afresh()
    (alone,) = _run(episode, repeatability, group.spec.horizon)
    if alone != recorded:
        _note_difference(group, repeatability, repeats=_repeats(episode, alone, repeatability, group.spec.horizon))


def can_run_again(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    """Not those of a server or of code that is known not to repeat, and none that took its process down."""
    rows = rows.filter(
        pl.col("controller").is_in(
            [name for name, found in plan.repeatability.items() if found.repeatable and not found.remote]
        )
    )
    return rows.filter(~pl.col("reason").fill_null("").str.starts_with(LOST)) if "reason" in rows.columns else rows


def strays_among(plan: Plan, blocks: Sequence[Block], recorded: pl.DataFrame) -> list[EpisodeKey]:
    """The `recorded` episodes that come out otherwise when they are run again. No steps are kept in memory."""

    def run(batch: EpisodeBatch, most_lanes: int | None) -> list[str]:
        unkept, repeatability = np.zeros(len(batch), np.bool_), plan.repeatability[batch.group.controller]
        return signatures(run_episodes(batch, repeatability, unkept, most_lanes=most_lanes).episodes)

    expected = dict(zip(map(EpisodeKey._make, recorded.select(*KEY).rows()), signatures(recorded), strict=True))
    strays = []
    for keys, batch in plan.batches_of(list(expected)):
        policy, repeatability = batch.group.policy, plan.repeatability[batch.group.controller]
        may_depend_on_batch = policy.batched and policy.runs_user_code and repeatability.repeatable
        for key, signature in zip(keys, run(batch, plan.most_lanes(batch.group, keeps_steps=False)), strict=True):
            agrees = signature == expected[key]
            if not agrees and may_depend_on_batch:
                original, lane = original_batch(plan, blocks, key)
                agrees = may_depend_on_batch = run(original, None)[lane] == expected[key]
                repeatability.batch_dependent |= agrees
            if not agrees:
                strays.append(key)
    return strays


def is_unrepeatable(plan: Plan, blocks: Sequence[Block], stray: pl.DataFrame) -> bool:
    """Whether one episode differs from its record through chance or its company, and not because the code changed.

    If so, the controller's repeatability takes that on.
    """
    key, (recorded,) = EpisodeKey(*stray.select(*KEY).row(0)), signatures(stray)
    (batch, lane), repeatability = original_batch(plan, blocks, key), plan.repeatability[key.controller]
    batch.group.start_afresh()
    first, second = (
        signatures(run_episodes(batch, repeatability, np.zeros(len(batch), np.bool_)).episodes)[lane] for _ in range(2)
    )
    if first == second != recorded:
        return False
    recheck(batch[lane : lane + 1], recorded, repeatability)
    return True
