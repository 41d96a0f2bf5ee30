"""Getting an episode's steps: from the evidence, or by running it again and checking that it is the same episode."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.errors import InputError, listing, located
from situated.engine.plan import Plan, planning
from situated.engine.runner import run_episodes
from situated.engine.trial import signatures
from situated.evidence.format import KEY, STEPS, EpisodeKey, holds_objects
from situated.evidence.reader import Evidence
from situated.study.files import BUNDLED
from situated.study.model import Declaration


class Rerun(NamedTuple):
    steps: pl.DataFrame
    """Of the episodes that came out as recorded."""
    strays: list[EpisodeKey]
    """The episodes that did not."""


def rerun(plan: Plan, recorded: pl.DataFrame) -> Rerun:
    """Run the `recorded` episodes again. One that differs gets a second try, in the batch that it first ran in."""
    expected = dict(zip(map(EpisodeKey._make, recorded.select(*KEY).rows()), signatures(recorded), strict=True))
    steps, strays = [pl.DataFrame(schema=STEPS)], []
    for keys, batch in plan.batches_of(list(expected)):
        policy, habits = batch.rig.policy, plan.habits[batch.rig.controller]
        most_lanes = plan.most_lanes(batch.rig, keeps_steps=True)
        records = run_episodes(batch, habits, np.ones(len(batch), np.bool_), most_lanes=most_lanes)
        may_depend_on_batch = policy.batched and policy.runs_user_code and habits.repeatable
        for key, signature, own in zip(keys, signatures(records.episodes), records.steps_of_each(), strict=True):
            agrees = signature == expected[key]
            if not agrees and may_depend_on_batch:
                original, lane = plan.original_batch(key)
                episodes, own = run_episodes(original, habits, np.arange(len(original)) == lane)
                # If that does not help this episode, it will not help the others.
                agrees = may_depend_on_batch = signatures(episodes)[lane] == expected[key]
            if agrees:
                steps.append(own)
            else:
                strays.append(key)
    return Rerun(pl.concat(steps, rechunk=True), strays)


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
        again = rerun(plan, recorded_episode(evidence, key))
    if not again.strays:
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
