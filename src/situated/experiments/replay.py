"""Getting an episode's steps: from the evidence, or by running it again and checking that it is the same episode."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.errors import InputError, listing, located
from situated.engine.plan import Plan, planning
from situated.engine.runner import Records, run_episodes
from situated.engine.trial import same_records
from situated.evidence.format import KEY, EpisodeKey, holds_objects
from situated.evidence.reader import Evidence
from situated.study.files import BUNDLED
from situated.study.model import Declaration


class Rerun(NamedTuple):
    key: EpisodeKey
    steps: pl.DataFrame
    agrees: bool
    """Whether it came out as recorded."""


def rerun(plan: Plan, recorded: pl.DataFrame) -> Iterator[Rerun]:
    """Run the `recorded` episodes again. One that differs gets a second try, in the batch that it first ran in."""

    def judged(key: EpisodeKey, records: Records) -> Rerun:
        same = same_records(recorded.filter(key.matches()), records.episodes.filter(key.matches())).item()
        return Rerun(key, records.steps.filter(key.matches()), same)

    for keys, batch in plan.batches_of([EpisodeKey(*row) for row in recorded.select(*KEY).iter_rows()]):
        habits, most_lanes = plan.habits[batch.rig.controller], plan.most_lanes(batch.rig, keeps_steps=True)
        records = run_episodes(batch, habits, np.ones(len(batch), np.bool_), most_lanes=most_lanes)
        may_depend_on_batch = batch.rig.policy.batched and batch.rig.policy.runs_user_code and habits.repeatable
        for key in keys:
            again = judged(key, records)
            if not again.agrees and may_depend_on_batch:
                original, lane = plan.original_batch(key)
                again = judged(key, run_episodes(original, habits, np.arange(len(original)) == lane))
                may_depend_on_batch = again.agrees  # if that did not help, it will not help the others
            yield again


def recorded_episode(evidence: Evidence, key: EpisodeKey) -> pl.DataFrame:
    episode = evidence.rows("episodes", evidence.span_of(key))
    if not episode.height:
        raise InputError(f"{evidence.folder} is a partial run, and has not reached that episode. Finish the run first.")
    return episode


def stored_steps(evidence: Evidence, key: EpisodeKey) -> pl.DataFrame | None:
    steps = evidence.rows("steps", evidence.span_of(key))
    return steps if steps.height == recorded_episode(evidence, key)["steps"].item() else None


def declaration_in(evidence: Evidence) -> Declaration:
    """The study that the evidence was run from. Nothing that it names is imported yet."""
    if holds_objects(evidence.study):
        raise InputError(
            "its steps are not stored, and the study was given Python objects that the evidence cannot hold. "
            'Pass the study again, as in situated.replay(folder, study=study), or run it with record = "steps".'
        )
    folder = evidence.manifest["source"]["folder"]
    with located(evidence.folder):
        return Declaration(evidence.study, None, BUNDLED if folder is None else Path(folder))


def replayed_steps(evidence: Evidence, key: EpisodeKey, study: Declaration) -> pl.DataFrame:
    """Run one episode again. Steps that do not end in the recorded digests are refused, never shown."""
    with planning(study) as plan:
        plan.seeds = evidence.seeds
        if not any(plan.batches_of([key])):
            raise InputError(
                f'that study has no arm "{key.arm}" under controller "{key.controller}". Give the one that ran.'
            )
        (again,) = rerun(plan, recorded_episode(evidence, key))
    if again.agrees:
        return again.steps
    before = evidence.manifest["controllers"][key.controller]["fingerprint"] | evidence.manifest["world"]["fingerprint"]
    now = plan.controller_fingerprints[key.controller] | plan.world_fingerprint
    changed = [name for name in before if now.get(name) != before[name]]
    cause = (
        f"{listing(changed)} has changed since"
        if changed
        else "its code, weights, libraries or platform differ, or it is not repeatable"
    )
    raise InputError(
        f"the episode did not come out as recorded when it was run again: {cause}. "
        'Restore what ran, or run the study again with record = "steps".'
    )
