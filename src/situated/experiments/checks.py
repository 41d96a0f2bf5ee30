"""After a run: some episodes are run again, to keep their steps and to check the user's code once more."""

import polars as pl

from situated.analysis.summary import Summary
from situated.core.arrays import evenly
from situated.core.fingerprint import object_hash
from situated.engine.batch import Rig
from situated.engine.plan import Plan, episode_bytes
from situated.engine.trial import recheck, signatures
from situated.evidence.format import KEY, EpisodeKey
from situated.experiments.replay import Rerun, rerun

_SAMPLED_ARMS = 100
MOST_SAMPLED_EPISODES = 2 * _SAMPLED_ARMS
_SAMPLE_BYTES = 32 * 2**20
_RECHECKED_ALONE = 3


def spread_over(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    """At most `most` rows, evenly spaced from the first to the last."""
    return rows[evenly(rows.height, most)]


def can_run_again(plan: Plan, episodes: pl.DataFrame) -> pl.DataFrame:
    return episodes.filter(~pl.col("controller").is_in([name for name, each in plan.habits.items() if each.remote]))


def sample_steps(plan: Plan, summary: Summary) -> tuple[pl.DataFrame, Rerun]:
    """The worst and the first episode of each arm, and what running them again gave."""
    worst = spread_over(can_run_again(plan, summary.worst), _SAMPLED_ARMS)
    firsts = summary.firsts.join(worst, on=["controller", "arm"], how="semi", maintain_order="left")
    sample = pl.concat([worst, firsts]).unique(list(KEY), keep="first", maintain_order=True)
    sample = sample.head(max(1, _SAMPLE_BYTES // max(map(episode_bytes, plan.rigs))))
    return sample, rerun(plan, sample)


def recheck_habits(plan: Plan, summary: Summary, sampled: tuple[pl.DataFrame, Rerun] | None) -> None:
    """Update each controller's habits with what whole episodes show, which the short trial could not."""
    for name, habits in plan.habits.items():
        for rig in [] if habits.remote else plan.rigs_to_try(name):
            remembers = object_hash(rig.policy.shared) != plan.shared_after_trial[name]
            suspects = _suspects(rig, summary, sampled)
            for key, recorded in zip(suspects.select(*KEY).rows(), signatures(suspects), strict=True):
                if habits.repeatable and not habits.batch_dependent:
                    recheck(next(plan.batches_of([EpisodeKey(*key)]))[1], recorded, habits)
            habits.one_at_a_time |= remembers


def _suspects(rig: Rig, summary: Summary, sampled: tuple[pl.DataFrame, Rerun] | None) -> pl.DataFrame:
    if sampled is not None:
        sample, again = sampled
        if strays := [key for key in again.strays if key.controller == rig.controller]:
            return sample.filter(**strays[0]._asdict())
        if rig.policy.batched and not rig.world.runs_user_code:
            return sample.clear()  # the sample has just run in another batch, which is the same test
    worst = summary.worst.filter(controller=rig.controller)
    if rig.arms[0].runs_user_code:
        worst = worst.filter(pl.col("arm").is_in([wiring.name for wiring in rig.arms]))
    return spread_over(worst, _RECHECKED_ALONE)
