"""After a run: some episodes are run again, to keep their steps and to check the user's code once more."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from situated.analysis.effects import find_arms_without_effect
from situated.analysis.episodes import episode_at
from situated.analysis.summary import Summary
from situated.core.arrays import pick_evenly
from situated.core.fingerprint import object_hash
from situated.engine.loop.batch import ArmGroup
from situated.engine.plan.chunks import find_original_batch
from situated.engine.plan.mixing import mixes_episodes
from situated.engine.plan.plan import Plan, episode_bytes
from situated.engine.plan.repeatability import (
    compute_signatures,
    find_strays,
    groups_to_try,
    may_mix,
    recheck,
    select_rerunnable,
)
from situated.engine.runner import digest_episodes
from situated.engine.tables import step_bytes
from situated.evidence.format import FACTS, KEY_COLUMNS, LOST_WORKER_REASON, EpisodeKey
from situated.evidence.reader import Evidence
from situated.runs.frames import MOST_EPISODES, frames_of
from situated.runs.idle import find_idle_faults
from situated.runs.rerun import Rerun, rerun

_SAMPLED_ARMS = 100
MOST_SAMPLED_EPISODES = 3 * _SAMPLED_ARMS
SAMPLE_BYTES = 32 * 2**20
_BATCHES_RECHECKED = 2
_RECHECKED_ALONE = 3


def spread_over(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    """At most `most` rows, evenly spaced from the first to the last."""
    return rows[pick_evenly(rows.height, most)]


class Findings(NamedTuple):
    steps: pl.DataFrame | None
    acted: list[list[str]]
    warnings: list[str]
    too_long: int = 0
    """How many episodes were left out of the sample because each alone would overfill it."""
    frames: pl.DataFrame | None = None
    idle: dict[str, dict[str, str]] | None = None
    """By controller and arm, why a fault never acted."""


def last_checks(plan: Plan, evidence: Evidence, summary: Summary, featured: Sequence[str]) -> Findings:
    samples = plan.study.record == "auto" and not evidence.manifest.all_steps
    sample, too_long = _fitting(plan, _wanted(plan, evidence, summary, featured)) if samples else (None, 0)
    sampled = None if sample is None else (sample, sample_steps(plan, evidence, sample))
    recheck_repeatability(plan, evidence, summary, sampled)
    if sampled:
        _doubt_exact_arms(plan, summary, sampled[1].strays)
    is_odd = (
        sampled and sampled[1].strays and all(repeatability.repeatable for repeatability in plan.repeatability.values())
    )
    warnings = (
        ["Some episodes came out differently when they were run again, so their steps are not stored."]
        if is_odd
        else []
    )
    frames = None
    if plan.spec.reading.is_image.any() and plan.study.record != "episodes":
        chosen = pl.concat([summary.worst.filter(arm=arm) for arm in featured] or [summary.worst])
        frames = frames_of(plan, spread_over(select_rerunnable(plan, chosen), MOST_EPISODES))
    acted: list[list[str]] = []
    idle = None
    if (
        not summary.reasons["reason"].str.starts_with(LOST_WORKER_REASON).any()
    ):  # an episode could take this process down too
        unchanged = select_rerunnable(plan, find_arms_without_effect(evidence, summary)).head(_SAMPLED_ARMS)
        acted = acted_unseen(plan, evidence, unchanged.rows())
        suspects = [arm for controller, arm in unchanged.rows() if [controller, arm] not in acted]
        idle = find_idle_faults(plan, evidence, suspects)
    return Findings(sampled[1].steps if sampled else None, acted, warnings, too_long, frames, idle)


def _doubt_exact_arms(plan: Plan, summary: Summary, strays: Sequence[EpisodeKey]) -> None:
    """Rare randomness can slip through the recheck. An episode that has gone two ways must not stand for all."""
    for key in strays:
        repeatability = plan.repeatability[key.controller]
        is_explained = repeatability.batch_dependent or repeatability.one_at_a_time
        if summary.rows[key.controller, key.arm].basis == "exact" and not is_explained:
            repeatability.repeatable = False


def _wanted(plan: Plan, evidence: Evidence, summary: Summary, featured: Sequence[str]) -> pl.DataFrame:
    """Each arm's worst and first episode, with their partners on the reference."""
    chosen = pl.concat([summary.worst.filter(arm=arm) for arm in featured] or [summary.worst])
    worst = spread_over(select_rerunnable(plan, chosen), _SAMPLED_ARMS)
    firsts = summary.firsts.join(worst, on=["controller", "arm"], how="semi", maintain_order="left")
    keys = (
        worst.filter(pl.col("arm") != evidence.arms[0]).select(*KEY_COLUMNS).with_columns(arm=pl.lit(evidence.arms[0]))
    )
    spans = [evidence.span_of(EpisodeKey(*key)) for key in keys.unique().rows()]
    partners = [
        block.join(keys, on=list(KEY_COLUMNS), how="semi")
        for block in (evidence.stream_episodes(spans=spans) if spans else ())
    ]
    # Room for steps may run out, and an episode is worth most beside its partner.
    turns = worst.select("controller", "task", "seed", turn=pl.int_range(pl.len())).unique(
        ["controller", "task", "seed"], keep="first"
    )
    pairs = pl.concat([worst.select(*FACTS), *partners]).join(
        turns, on=["controller", "task", "seed"], maintain_order="left"
    )
    wanted = pl.concat([pairs.sort("turn", maintain_order=True).select(*FACTS), firsts.select(*FACTS)])
    return select_rerunnable(plan, wanted).unique(list(KEY_COLUMNS), keep="first", maintain_order=True)


def _fitting(plan: Plan, wanted: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """As many of the `wanted` as there is room for, by the steps that they took, and how many could never fit."""
    sizes = (wanted["steps"] * max(map(step_bytes, plan.groups))).to_list()
    room, places = SAMPLE_BYTES, []
    for place, size in enumerate(sizes):
        if size <= room:
            room -= size
            places.append(place)
    return wanted[places], sum(size > SAMPLE_BYTES for size in sizes)


def sample_steps(plan: Plan, evidence: Evidence, sample: pl.DataFrame) -> Rerun:
    """The steps of the `sample` that are not stored already."""
    strays: list[EpisodeKey] = []
    # One that strays may go on to the horizon. Finding those runs the sample twice, so it is done only to save memory.
    if sample.height * max(map(episode_bytes, plan.groups)) > 4 * SAMPLE_BYTES:
        strays = find_strays(plan, evidence.blocks, sample)
    is_sound = pl.Series([key not in strays for key in sample.select(*KEY_COLUMNS).rows()], dtype=pl.Boolean)
    again = rerun(plan, evidence.blocks, sample.filter(is_sound))
    stored = [pl.col("arm").is_in(block.arms) & _among(block.seeds) for block in evidence.blocks if block.all_steps]
    return Rerun(again.steps.filter(~pl.any_horizontal(False, *stored)), [*strays, *again.strays])


def _among(seeds: Sequence[int]) -> pl.Expr:
    return pl.col("seed").is_between(seeds[0], seeds[-1]) if isinstance(seeds, range) else pl.col("seed").is_in(seeds)


def acted_unseen(plan: Plan, evidence: Evidence, idle: Sequence[tuple[str, ...]]) -> list[list[str]]:
    """Those of the `idle` arms, which are recorded as the reference is, that differ in a signal that was not stored."""
    if evidence.manifest.all_steps and not evidence.world.signals["reading"].left_out:
        return []
    arms = dict.fromkeys([*((controller, evidence.arms[0]) for controller, _ in idle), *idle])
    episodes = [episode_at(evidence, place) for place in pick_evenly(evidence.per_arm, _RECHECKED_ALONE)]
    digests: dict[EpisodeKey, int] = {}
    for keys, batch in plan.gather_batches(
        [EpisodeKey(controller, arm, *episode) for controller, arm in arms for episode in episodes]
    ):
        own = digest_episodes(
            batch, plan.repeatability[batch.group.controller], plan.most_lanes(batch.group, keeps_steps=False)
        )
        digests |= zip(keys, own.tolist(), strict=True)
    acted = (key for key, digest in digests.items() if digest != digests[key._replace(arm=evidence.arms[0])])
    return [list(arm) for arm in dict.fromkeys(key[:2] for key in acted)]


def recheck_repeatability(
    plan: Plan, evidence: Evidence, summary: Summary, sampled: tuple[pl.DataFrame, Rerun] | None
) -> None:
    """Update each controller's repeatability with what whole episodes show, which the short trial could not."""
    for name, repeatability in plan.repeatability.items():
        if not repeatability.remote:
            for group in groups_to_try(plan, name):
                shared = object_hash(group.policy.shared)
                remembers = shared != plan.shared_after_trial.get(name, shared)
                suspects = select_rerunnable(plan, _suspects(group, summary, sampled))
                for key, recorded in zip(
                    suspects.select(*KEY_COLUMNS).rows(), compute_signatures(suspects), strict=True
                ):
                    if repeatability.repeatable and not repeatability.batch_dependent:
                        recheck(next(plan.gather_batches([EpisodeKey(*key)]))[1], recorded, repeatability)
                repeatability.one_at_a_time |= remembers
            if may_mix(repeatability):
                worst = select_rerunnable(plan, summary.worst.filter(controller=name))
                keys = map(EpisodeKey._make, spread_over(worst, _BATCHES_RECHECKED).select(*KEY_COLUMNS).rows())
                batches = (find_original_batch(plan, evidence.blocks, key)[0] for key in keys)
                repeatability.one_at_a_time = any(mixes_episodes(batch, repeatability) for batch in batches)


def _suspects(group: ArmGroup, summary: Summary, sampled: tuple[pl.DataFrame, Rerun] | None) -> pl.DataFrame:
    if sampled is not None:
        sample, again = sampled
        if strays := [key for key in again.strays if key.controller == group.controller]:
            return sample.filter(**strays[0]._asdict())
        if group.policy.batched and not group.spec.runs_user_code and group.controller in sample["controller"]:
            return sample.clear()  # the sample has just run in another batch, which is the same test
    worst = summary.worst.filter(controller=group.controller)
    if group.arms[0].runs_user_code:
        worst = worst.filter(pl.col("arm").is_in([arm.name for arm in group.arms]))
    return spread_over(worst, _RECHECKED_ALONE)
