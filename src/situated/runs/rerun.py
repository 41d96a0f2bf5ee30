"""Getting an episode's steps: from the evidence, or by running it again and checking that it is the same episode."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.errors import InputError, format_list
from situated.engine.loop.batch import NO_HOOKS, Hooks
from situated.engine.plan.chunks import find_original_batch
from situated.engine.plan.plan import Plan, planning
from situated.engine.plan.repeatability import compute_signatures
from situated.engine.runner import run_episodes
from situated.evidence.derived import split_steps
from situated.evidence.format import KEY_COLUMNS, STEPS, Block, EpisodeKey
from situated.evidence.public import public_fingerprint
from situated.evidence.reader import Evidence
from situated.runs.declaring import declaration_in
from situated.study.declaration import Declaration
from situated.worlds.abilities import Renderable

_MOST_STEPS_RERUN = 1_000_000


class Rerun(NamedTuple):
    steps: pl.DataFrame
    """Of the episodes that came out as recorded."""
    strays: list[EpisodeKey]
    """The episodes that did not."""


def rerun(plan: Plan, blocks: Sequence[Block], recorded: pl.DataFrame, *, alone: bool = False) -> Rerun:
    """Run the `recorded` episodes again. Unless `alone`, one that differs is tried in its original batch too."""
    expected = dict(
        zip(map(EpisodeKey._make, recorded.select(*KEY_COLUMNS).rows()), compute_signatures(recorded), strict=True)
    )
    steps, strays = [pl.DataFrame(schema=STEPS)], []
    for keys, batch in plan.gather_batches(list(expected)):
        policy, repeatability = batch.group.policy, plan.repeatability[batch.group.controller]
        most_lanes = plan.most_lanes(batch.group, keeps_steps=True)
        records = run_episodes(batch, repeatability, np.ones(len(batch), np.bool_), most_lanes=most_lanes)
        may_depend_on_batch = policy.batched and policy.runs_user_code and repeatability.repeatable and not alone
        for key, signature, own in zip(keys, compute_signatures(records.episodes), split_steps(*records), strict=True):
            agrees = signature == expected[key]
            if not agrees and may_depend_on_batch:
                original, lane = find_original_batch(plan, blocks, key)
                episodes, own = run_episodes(original, repeatability, np.arange(len(original)) == lane)
                # If that does not help this episode, it will not help the others.
                agrees = may_depend_on_batch = compute_signatures(episodes)[lane] == expected[key]
                repeatability.batch_dependent |= agrees
            if agrees:
                steps.append(own)
            else:
                strays.append(key)
    return Rerun(pl.concat(steps, rechunk=True), strays)


class Selection(NamedTuple):
    """Some episodes of the evidence. None matches everything."""

    controller: str | None
    arm: str | None
    task: int | None
    seed: int | None

    def rows(self, evidence: Evidence, table: str) -> pl.DataFrame:
        given = {name: value for name, value in self._asdict().items() if value is not None}
        key = evidence.resolve_episode(self.controller or evidence.controllers[0], self.arm, self.task, self.seed)
        if len(given) == len(self):
            return evidence.read_rows(table, evidence.span_of(key))
        is_one = self.controller is not None or len(evidence.controllers) == 1
        span = evidence.span(key.controller, self.arm) if is_one else None
        return pl.concat(page.filter(**given) if given else page for page in evidence.read_pages(table, span))


def steps_of(
    evidence: Evidence, selection: Selection, study: Declaration | None, *, may_import: bool
) -> tuple[pl.DataFrame, pl.DataFrame, bool]:
    """The selected episodes, their steps, and whether any had to be run again to get them."""
    episodes, steps = selection.rows(evidence, "episodes"), selection.rows(evidence, "steps")
    if not episodes.height:
        raise InputError(f"{evidence.folder} is a partial run, and has not reached that episode. Finish the run first.")
    if episodes.height > 1 and (count := _unstored(episodes, steps)["steps"].sum()) > _MOST_STEPS_RERUN:
        raise InputError(
            f"that is {count:,} steps that are not stored, and at most {_MOST_STEPS_RERUN:,} are run "
            'again at once. Pick an arm or a seed, or run the study with record = "steps".'
        )
    whole = completed(evidence, episodes, steps, study, may_import=may_import)
    return episodes, whole, whole.height > steps.height


def _unstored(episodes: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    return episodes.filter(pl.col("steps") > 0).join(steps.select(*KEY_COLUMNS), on=list(KEY_COLUMNS), how="anti")


def completed(
    evidence: Evidence, episodes: pl.DataFrame, steps: pl.DataFrame, study: Declaration | None, *, may_import: bool
) -> pl.DataFrame:
    """`steps`, with those of the `episodes` that it lacks run again."""
    if not (missing := _unstored(episodes, steps)).height:
        return steps
    if study is None:
        study = declaration_in(evidence)
        if study.names_code() and not may_import:
            raise InputError(
                "the steps are not stored, and running the episode again would import the code that the evidence "
                "names. If you trust that code, use replay, or compare with --replay. Otherwise run the study with "
                'record = "steps".'
            )
    return pl.concat([steps, replayed(evidence, missing, study)]).sort(evidence.position(), "step")


@contextmanager
def planning_again(evidence: Evidence, study: Declaration, hooks: Hooks = NO_HOOKS) -> Iterator[Plan]:
    if strangers := set(evidence.controllers) - set(study.controllers) or set(evidence.arms) - {
        arm.name for arm in study.arms
    }:
        raise InputError(f"that study has no {format_list(sorted(strangers))}. Give the study that was run.")
    with ExitStack() as cleanup:
        try:
            plan = cleanup.enter_context(planning(study, hooks))
        except InputError as error:
            raise InputError(
                f"episodes cannot be run again: {error} If the study has moved, name it with --study."
            ) from error
        yield plan


def changed_code(evidence: Evidence, plan: Plan) -> list[str]:
    """The files whose fingerprints are no longer those of the evidence."""
    stored, now = evidence.manifest, {"world": plan.world_fingerprint, "stack": plan.stack_fingerprint}
    pairs = [(record.fingerprint, plan.controller_fingerprints[name]) for name, record in stored.controllers.items()]
    pairs += [(stored.fingerprints()[owner], now[owner]) for owner in now]
    pairs = [(before, public_fingerprint(now)) for before, now in pairs]
    return list(
        dict.fromkeys(
            name for before, now in pairs for name in before if name != "object" and now.get(name) != before[name]
        )
    )


def replayed(evidence: Evidence, episodes: pl.DataFrame, study: Declaration, hooks: Hooks = NO_HOOKS) -> pl.DataFrame:
    """Steps that do not end in the recorded digests are refused, never shown."""
    with planning_again(evidence, study, hooks) as plan:
        if hooks.camera and not isinstance(plan.worlds[0], Renderable):
            raise InputError(
                "only a robot or a Gymnasium environment can be drawn. Leave --video out to see the steps."
            )
        again = rerun(plan, evidence.blocks, episodes, alone=hooks.camera is not None)
    if not again.strays:
        return again.steps
    changed = format_list(changed_code(evidence, plan))
    cause = (
        f"{changed} has changed"
        if changed
        else "it is not repeatable, or its weights, secrets, libraries or platform differ"
    )
    raise InputError(
        f"the episode did not come out as recorded when it was run again: {cause}. "
        'Restore what ran, or run the study again with record = "steps".'
    )
