"""What whole episodes show of the repeatability of the user's code, which the short trial before a run could not.

A stray is an episode that, when run again, does not come out as recorded. An exact arm has nothing random in it, so one
episode of each task stands for all.
"""

from collections.abc import Sequence

import polars as pl

from situated.analysis.summary import Summary
from situated.core.fingerprint import object_hash
from situated.engine.loop.batch import ArmGroup
from situated.engine.plan.chunks import find_original_batch
from situated.engine.plan.mixing import mixes_episodes
from situated.engine.plan.plan import Plan
from situated.engine.plan.repeatability import groups_to_try, may_mix, recheck, select_rerunnable
from situated.engine.plan.rerun import compute_signatures, list_keys
from situated.evidence.format import EpisodeKey
from situated.evidence.reader import Evidence
from situated.runs.sample import Sample, pick_rows_evenly

_EPISODES_RECHECKED = 3
"""How many of a group's episodes are run again alone."""
_BATCHES_RECHECKED = 2
"""How many of a controller's batches are searched for episodes that mix."""


def recheck_repeatability(plan: Plan, evidence: Evidence, summary: Summary, sample: Sample | None) -> None:
    """Run a few whole episodes again, and update what the plan knows of each controller's repeatability.

    Args:
        plan: The run's plan.
        evidence: The run's evidence.
        summary: Its summary.
        sample: The episodes that have just been run again for their steps, if any have.
    """
    for controller, repeatability in plan.repeatability.items():
        if repeatability.remote:
            continue
        for group in groups_to_try(plan, controller):
            _recheck_group(plan, group, summary, sample)
        if may_mix(repeatability):
            repeatability.one_at_a_time = _has_mixed_episodes(plan, controller, evidence, summary)
    if sample is not None:
        _doubt_exact_arms(plan, summary, sample.strays)


def _recheck_group(plan: Plan, group: ArmGroup, summary: Summary, sample: Sample | None) -> None:
    """Run a few of a group's episodes alone, and see whether the run changed the object that its lanes share."""
    repeatability = plan.repeatability[group.controller]
    shared_hash = object_hash(group.policy.shared)
    has_changed_shared_object = shared_hash != plan.shared_after_trial.get(group.controller, shared_hash)

    episodes = select_rerunnable(plan, _pick_episodes(group, summary, sample))
    for key, signature in zip(list_keys(episodes), compute_signatures(episodes), strict=True):
        if repeatability.repeatable and not repeatability.batch_dependent:
            _, lone_episode = next(plan.gather_batches([key]))
            recheck(lone_episode, signature, repeatability)
    if has_changed_shared_object:
        repeatability.one_at_a_time = True


def _pick_episodes(group: ArmGroup, summary: Summary, sample: Sample | None) -> pl.DataFrame:
    """Pick the episodes by which to recheck a group: a stray of the sample, or else some of its arms' worst."""
    if sample is not None:
        for key in sample.strays:
            if key.controller == group.controller:
                return sample.episodes.filter(**key._asdict())
        is_sampled = group.controller in sample.episodes["controller"]
        if is_sampled and group.policy.batched and not group.spec.runs_user_code:
            return sample.episodes.clear()  # The sample has just run in another batch, which is the same test.
    worst = summary.worst.filter(controller=group.controller)
    if group.arms[0].runs_user_code:
        worst = worst.filter(pl.col("arm").is_in([arm.name for arm in group.arms]))
    return pick_rows_evenly(worst, _EPISODES_RECHECKED)


def _has_mixed_episodes(plan: Plan, controller: str, evidence: Evidence, summary: Summary) -> bool:
    """Say whether episodes affect each other in the batches that held some of a controller's worst."""
    worst = select_rerunnable(plan, summary.worst.filter(controller=controller))
    for key in list_keys(pick_rows_evenly(worst, _BATCHES_RECHECKED)):
        batch, _ = find_original_batch(plan, evidence.blocks, key)
        if mixes_episodes(batch, plan.repeatability[controller]):
            return True
    return False


def _doubt_exact_arms(plan: Plan, summary: Summary, strays: Sequence[EpisodeKey]) -> None:
    """Call a controller unrepeatable if an episode of an arm that counts as exact went two ways for no known reason.

    Rare randomness can slip through the recheck, and such an episode must not stand for all.
    """
    for key in strays:
        repeatability = plan.repeatability[key.controller]
        is_explained = repeatability.batch_dependent or repeatability.one_at_a_time
        if summary.rows[key.controller, key.arm].basis == "exact" and not is_explained:
            repeatability.repeatable = False
