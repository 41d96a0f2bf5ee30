"""Spot checks of the user's code: does an episode get the same record alone as in a batch, and twice running?

An episode's signature is a summary of its record, which is equal where two runs of it went the same way.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from situated.core.fingerprint import object_hash
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.policy import ConstantPolicy
from situated.engine.plan.chunks import find_original_batch
from situated.engine.plan.mixing import mixes_episodes
from situated.engine.plan.plan import Plan
from situated.engine.plan.probing import lanes_that_fit
from situated.engine.plan.rerun import compute_signatures, list_keys
from situated.engine.runner import run_episodes
from situated.evidence.format import LOST_WORKER_REASON, Block
from situated.evidence.repeatability import Repeatability

_TRIAL_STEPS = 50
"""The most steps that an episode of a spot check takes."""


def _run_for_signatures(
    batch: EpisodeBatch, repeatability: Repeatability, horizon: int | None = None, most_lanes: int | None = None
) -> list[str]:
    """Run a batch without keeping its steps, and give each episode's signature."""
    keep_steps = np.zeros(len(batch), np.bool_)
    records = run_episodes(batch, repeatability, keep_steps, most_lanes=most_lanes, horizon=horizon)
    return compute_signatures(records.episodes)


def _repeats(episode: EpisodeBatch, signature: str, repeatability: Repeatability, horizon: int) -> bool:
    """Say whether one episode goes the same way again, on the instances that have just been used and on new ones."""
    (on_used_instances,) = _run_for_signatures(episode, repeatability, horizon)
    episode.group.start_afresh()
    (on_new_instances,) = _run_for_signatures(episode, repeatability, horizon)
    return on_used_instances == on_new_instances == signature


def _note_difference(group: ArmGroup, repeatability: Repeatability, *, repeats: bool) -> None:
    """Record that two runs of an episode differed. `repeats` says whether its runs agree when it runs alone."""
    if repeats and not repeatability.one_at_a_time:
        repeatability.batch_dependent = True
    else:
        repeatability.repeatable = False
    # Code written for a plain loop may keep state in a global. Run as a plain loop would run it, it still works.
    is_written_for_batches = group.policy.runs_user_code and all(policy.batched for policy in group.policies)
    if not is_written_for_batches:
        repeatability.one_at_a_time = True


def may_mix(repeatability: Repeatability) -> bool:
    """Say whether episodes still run side by side although they depend on their batch, so that they may be mixed."""
    return repeatability.batch_dependent and repeatability.repeatable and not repeatability.one_at_a_time


def _without_server(group: ArmGroup) -> ArmGroup:
    """Put a constant command in place of any server, so that the rest of the group can be tried."""
    if not group.is_remote:
        return group
    answer = group.schedule.answer
    constant_policy = ConstantPolicy(np.clip(0.0, answer.low, answer.high))
    unwatched_arms = [replace(arm, bound_monitor=None) for arm in group.arms]
    return replace(group, policy=constant_policy, arms=unwatched_arms)


def _trial_batch(group: ArmGroup, seeds: Sequence[int]) -> EpisodeBatch:
    """Make a batch of three. The group's first episode is in the middle, and its neighbours have another seed."""
    first_seed = seeds[0]
    other_seed = seeds[1] if len(seeds) > 1 else first_seed ^ 1
    return EpisodeBatch(
        group,
        arms=np.array([0, 0, len(group.arms) - 1]),
        tasks=np.array([0, 0, group.spec.tasks - 1]),
        seeds=np.array([other_seed, first_seed, other_seed]),
    )


def _try_group(group: ArmGroup, seeds: Sequence[int], most_lanes: int, repeatability: Repeatability) -> None:
    """Update `repeatability` with what a few short episodes of a group show."""
    horizon = min(_TRIAL_STEPS, group.spec.horizon)
    trial_batch = _trial_batch(group, seeds)
    episode = trial_batch[1:2]

    (alone,) = _run_for_signatures(episode, repeatability, horizon)
    # The hash is taken after a first episode, so that loading a model on first use is no change.
    shared_before = object_hash(group.policy.shared)
    on_other_seed, in_batch, _ = _run_for_signatures(trial_batch, repeatability, horizon, most_lanes)
    changes_shared_object = object_hash(group.policy.shared) != shared_before
    repeats = _repeats(episode, alone, repeatability, horizon)

    if in_batch != alone or not repeats:
        _note_difference(group, repeatability, repeats=repeats)
    if changes_shared_object:
        repeatability.one_at_a_time = True
    if may_mix(repeatability):
        repeatability.one_at_a_time = mixes_episodes(trial_batch, repeatability, horizon)
    if not repeatability.draws_globally:
        _note_hidden_draws(group, repeatability, differs_by_seed=on_other_seed != alone)
    group.start_afresh()


def _note_hidden_draws(group: ArmGroup, repeatability: Repeatability, *, differs_by_seed: bool) -> None:
    """Record any randomness that comes from the controller's own generators, or from a world that declares none."""
    own_draws = group.policy.generator_seeding()
    if own_draws == "same":
        repeatability.same_draws = True
    elif own_draws == "unseeded":
        repeatability.repeatable = False
    is_declared_deterministic = group.spec.seeded and group.spec.deterministic and not group.arms[0].random
    if is_declared_deterministic and repeatability.repeatable and differs_by_seed:
        repeatability.seed_matters = True


def groups_to_try(plan: Plan, controller: str) -> list[ArmGroup]:
    """Find, for each combination of the user's code, the first of the controller's groups that runs it."""
    first_groups: dict[Hashable, ArmGroup] = {}
    for group in plan.groups:
        if group.controller == controller and group.runs_user_code and not group.spec.ignores_seeds:
            paths_with_code = tuple(path for path, part in group.arms[0].parts.items() if part.names_code())
            first_groups.setdefault((paths_with_code, group.arms[0].runs_alone), group)
    return list(first_groups.values())


def probe_repeatability(plan: Plan, first_seed: int = 0) -> None:
    """Learn each controller's repeatability from a few short episodes, and then choose the plan's seeds.

    Args:
        plan: The plan, which is updated.
        first_seed: The index among the plan's seeds of the first to try.
    """
    lanes = max(repeatability.lanes_that_fit for repeatability in plan.repeatability.values())
    if not lanes:
        lanes = lanes_that_fit(plan.worlds[0])
    for name, repeatability in plan.repeatability.items():
        repeatability.lanes_that_fit = lanes
        for group in groups_to_try(plan, name):
            most_lanes = plan.most_lanes(group, keeps_steps=False)
            _try_group(_without_server(group), plan.seeds[first_seed:], most_lanes, repeatability)
            plan.shared_after_trial[name] = object_hash(group.policy.shared)
        if plan.study.controllers[name].to_table().get("same_draws"):
            repeatability.same_draws = False  # The study says that they are meant.
    plan.choose_seeds()


def recheck(episode: EpisodeBatch, recorded: str, repeatability: Repeatability) -> None:
    """Run one whole episode again, alone, and update `repeatability` if its signature is not the `recorded` one."""
    group = episode.group
    horizon = group.spec.horizon
    group.start_afresh()
    (alone,) = _run_for_signatures(episode, repeatability, horizon)
    if alone != recorded:
        repeats = _repeats(episode, alone, repeatability, horizon)
        _note_difference(group, repeatability, repeats=repeats)


def select_rerunnable(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the episode rows that can be run again as a check.

    That leaves out those of a server, those of code that is known not to repeat, and any that took its process down.
    """
    controllers = [
        name
        for name, repeatability in plan.repeatability.items()
        if repeatability.repeatable and not repeatability.remote
    ]
    rows = rows.filter(pl.col("controller").is_in(controllers))
    if "reason" not in rows.columns:
        return rows
    was_lost = pl.col("reason").fill_null("").str.starts_with(LOST_WORKER_REASON)
    return rows.filter(~was_lost)


def is_unrepeatable(plan: Plan, blocks: Sequence[Block], stray: pl.DataFrame) -> bool:
    """Say whether one episode differs from its record through chance or its batch, and not because the code changed.

    If so, the controller's repeatability is updated. `stray` is that episode's recorded row.
    """
    (key,) = list_keys(stray)
    (recorded,) = compute_signatures(stray)
    batch, lane = find_original_batch(plan, blocks, key)
    repeatability = plan.repeatability[key.controller]
    batch.group.start_afresh()
    first = _run_for_signatures(batch, repeatability)[lane]
    second = _run_for_signatures(batch, repeatability)[lane]
    if first == second and first != recorded:
        return False
    recheck(batch[lane : lane + 1], recorded, repeatability)
    return True
