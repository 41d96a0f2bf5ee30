"""Getting an episode's steps: from the evidence, or by running it again and checking that it is the same episode."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import polars as pl

from situated.core.errors import InputError, format_list
from situated.engine.loop.batch import NO_HOOKS, Hooks
from situated.engine.plan.plan import Plan, planning
from situated.engine.plan.rerun import rerun
from situated.evidence.format import KEY_COLUMNS
from situated.evidence.public import public_fingerprint
from situated.evidence.reader import Evidence
from situated.runs.declaring import declare_stored_study
from situated.study.declaration import Declaration
from situated.worlds.abilities import Renderable

_MOST_STEPS_RERUN = 1_000_000
"""The most steps that are run again for a selection of several episodes."""
_MOST_SEEDS_LISTED = 8


class Selection(NamedTuple):
    """Some episodes of the evidence. None matches everything."""

    controller: str | None
    arm: str | None
    task: int | None
    seed: int | None

    def read_rows(self, evidence: Evidence, table: str) -> pl.DataFrame:
        """Read the selected episodes' rows of "episodes" or "steps", in the order of results.

        Raises:
            InputError: If the evidence has no such controller, arm, task or seed.
        """
        controller = self.controller
        if not controller:
            controller = evidence.controllers[0]
        first_key = evidence.resolve_episode(controller, self.arm, self.task, self.seed)
        constraints = {name: value for name, value in self._asdict().items() if value is not None}
        if len(constraints) == len(self):
            return evidence.read_rows(table, evidence.span_of(first_key))

        span = None
        if self.controller is not None or len(evidence.controllers) == 1:
            span = evidence.span(first_key.controller, self.arm)
        if not constraints:
            return evidence.read_rows(table, span)
        return pl.concat(page.filter(**constraints) for page in evidence.read_pages(table, span))


class EpisodesWithSteps(NamedTuple):
    """Some episodes' rows, and all of their steps."""

    episodes: pl.DataFrame
    steps: pl.DataFrame
    were_rerun: bool
    """Whether any had to be run again for its steps."""


def read_episodes_with_steps(
    evidence: Evidence, selection: Selection, study: Declaration | None, *, may_import: bool
) -> EpisodesWithSteps:
    """Read the selected episodes with their steps. Steps that are not stored are run again, as by `complete_steps`."""
    episodes = selection.read_rows(evidence, "episodes")
    stored_steps = selection.read_rows(evidence, "steps")
    if not episodes.height:
        raise _missing_episode_error(evidence, selection)
    if episodes.height > 1:
        count = _select_without_steps(episodes, stored_steps)["steps"].sum()
        if count > _MOST_STEPS_RERUN:
            raise InputError(
                f"that is {count:,} steps that are not stored, and at most {_MOST_STEPS_RERUN:,} are run "
                'again at once. Pick an arm or a seed, or run the study with record = "steps".'
            )
    steps = complete_steps(evidence, episodes, stored_steps, study, may_import=may_import)
    return EpisodesWithSteps(episodes, steps, were_rerun=steps.height > stored_steps.height)


def _missing_episode_error(evidence: Evidence, selection: Selection) -> InputError:
    """Say why the evidence has none of the selected episodes."""
    if not evidence.stops_early or selection.seed is None:
        return InputError(
            f"{evidence.folder} is a partial run, and has not reached that episode. Finish the run first."
        )
    arms = evidence.arms if selection.arm is None else [selection.arm]
    seeds = sorted({seed for arm in arms for seed in evidence.seeds_of(arm).tolist()})
    if selection.seed in seeds:
        return _missing_episode_error(evidence, selection._replace(seed=None))
    where = "" if selection.arm is None else f' on the arm "{selection.arm}"'
    return InputError(
        f"seed {selection.seed} was not run{where}. Pick one that was: {format_list(seeds, _MOST_SEEDS_LISTED)}."
    )


def complete_steps(
    evidence: Evidence, episodes: pl.DataFrame, steps: pl.DataFrame, study: Declaration | None, *, may_import: bool
) -> pl.DataFrame:
    """Give all the steps of some episodes, by running again those whose steps are not stored.

    Args:
        evidence: The evidence.
        episodes: Some of its episodes.
        steps: The steps of those episodes, as far as they are stored.
        study: The study that was run. Without it, the one in the evidence is used.
        may_import: Whether the study in the evidence may be used even if it names code.
    """
    missing = _select_without_steps(episodes, steps)
    if not missing.height:
        return steps
    if study is None:
        study = declare_stored_study(evidence)
        if study.names_code() and not may_import:
            raise InputError(
                "the steps are not stored, and running the episode again would import the code that the evidence "
                "names. If you trust that code, use replay, or compare with --replay. Otherwise run the study with "
                'record = "steps".'
            )
    missing_steps = replay_episodes(evidence, missing, study)
    return pl.concat([steps, missing_steps]).sort(evidence.position(), "step")


def _select_without_steps(episodes: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """Keep the episodes that took steps, and have none among `steps`."""
    took_steps = episodes.filter(pl.col("steps") > 0)
    return took_steps.join(steps.select(*KEY_COLUMNS), on=list(KEY_COLUMNS), how="anti")


def replay_episodes(
    evidence: Evidence, episodes: pl.DataFrame, study: Declaration, hooks: Hooks = NO_HOOKS
) -> pl.DataFrame:
    """Plan the study again, run some of the evidence's episodes, and give their steps.

    Raises:
        InputError: If an episode does not come out as recorded. Its steps are never shown.
    """
    with planning_again(evidence, study, hooks) as plan:
        blocks = evidence.blocks
        if hooks.camera:
            if not isinstance(plan.worlds[0], Renderable):
                raise InputError(
                    "only a robot or a Gymnasium environment can be drawn. Leave --video out to see the steps."
                )
            blocks = []  # A camera follows a lone episode, so that cannot be tried in its original batch.
        steps, strays = rerun(plan, episodes, blocks, keeps_steps=True)
    if not strays:
        return steps

    cause = "it is not repeatable, or its weights, secrets, libraries or platform differ"
    if changed := list_changed_code(evidence, plan):
        cause = f"{format_list(changed)} has changed"
    raise InputError(
        f"the episode did not come out as recorded when it was run again: {cause}. "
        'Restore what ran, or run the study again with record = "steps".'
    )


@contextmanager
def planning_again(evidence: Evidence, study: Declaration, hooks: Hooks = NO_HOOKS) -> Iterator[Plan]:
    """Make the plan with which to run the evidence's episodes again, and keep it open for the length of the block.

    Raises:
        InputError: If the study lacks one of the evidence's controllers or arms, or cannot be planned.
    """
    unknown_names = set(evidence.controllers) - set(study.controllers)
    if not unknown_names:
        unknown_names = set(evidence.arms) - {arm.name for arm in study.arms}
    if unknown_names:
        raise InputError(f"that study has no {format_list(sorted(unknown_names))}. Give the study that was run.")
    with ExitStack() as cleanup:
        try:
            plan = cleanup.enter_context(planning(study, hooks))
        except InputError as error:
            raise InputError(
                f"episodes cannot be run again: {error} If the study has moved, name it with --study."
            ) from error
        yield plan


def list_changed_code(evidence: Evidence, plan: Plan) -> list[str]:
    """Name the files of the controllers, the world and the stack whose fingerprints are not those of the evidence.

    An object that was given from Python is no file, and is left out.
    """
    manifest = evidence.manifest
    stored_fingerprints = manifest.fingerprints()
    pairs = [(record.fingerprint, plan.controller_fingerprints[name]) for name, record in manifest.controllers.items()]
    pairs.append((stored_fingerprints["world"], plan.world_fingerprint))
    pairs.append((stored_fingerprints["stack"], plan.stack_fingerprint))

    changed = []
    for stored, planned in pairs:
        current = public_fingerprint(planned)
        changed += [name for name, digest in stored.items() if name != "object" and current.get(name) != digest]
    return list(dict.fromkeys(changed))
