"""Going on with a stored run: checking that its episodes still come out the same, and finding those that it lacks."""

from collections.abc import Iterator, Sequence

import polars as pl

from situated.core.errors import InputError
from situated.core.notices import send_note
from situated.core.paths import format_path
from situated.engine.plan.chunks import Chunk, cut_into_chunks
from situated.engine.plan.plan import Plan
from situated.engine.plan.repeatability import is_unrepeatable, select_rerunnable
from situated.engine.plan.rerun import rerun
from situated.evidence.format import Block
from situated.evidence.reader import Evidence
from situated.executors.base import Executor, Job, WorkerLost
from situated.runs.reuse import REMEDY
from situated.runs.sample import pick_rows_evenly

_RECHECKED_EPISODES = 24


def check_stored_episodes(executor: Executor, stored: Evidence) -> None:
    """Run a few of the stored episodes again, since weights can change behind a fingerprint.

    Raises:
        InputError: If they no longer come out as recorded.
    """
    sample = _sample_stored_episodes(executor.plan, stored)
    if not sample.height:
        _log_reuse(stored, ", though none could be run again to show that the controller is still the same")
        return

    try:
        strays = executor.call(rerun, sample, stored.blocks).strays
        if strays and not stored.is_closed:  # The last checks have yet to say how far the code repeats.
            first_stray = sample.filter(**strays[0]._asdict())
            if executor.call(is_unrepeatable, stored.blocks, first_stray):
                return
        is_as_recorded = not strays
    except WorkerLost:
        is_as_recorded = False
    if not is_as_recorded:
        raise InputError(
            f"{format_path(stored.folder)} holds this study, but its episodes no longer come out as recorded. Weights, "
            f"a library or something unseeded has changed them. {REMEDY}"
        )
    _log_reuse(stored, f", since the {sample.height} that were run again came out the same")


def _sample_stored_episodes(plan: Plan, stored: Evidence) -> pl.DataFrame:
    """Pick a few episodes to run again. An error may have been transient, so no episode with one is picked."""
    samples = []
    for episodes in stored.stream_episodes():
        candidates = select_rerunnable(plan, episodes.filter(pl.col("reason").is_null()))
        samples.append(pick_rows_evenly(candidates, _RECHECKED_EPISODES))
    return pick_rows_evenly(pl.concat(samples), _RECHECKED_EPISODES)


def _log_reuse(stored: Evidence, grounds: str) -> None:
    """Tell the user that the stored episodes are kept. `grounds` is a clause that starts with its comma."""
    if stored.recorded_episodes:
        send_note(
            f"{format_path(stored.folder)} already holds {stored.recorded_episodes:,} episodes of this study. They "
            f"are kept{grounds}. --overwrite runs them all again."
        )


def count_block_episodes(plan: Plan, block: Block) -> int:
    """Count the episodes that a block plans, over all controllers and tasks."""
    return len(plan.study.controllers) * plan.spec.tasks * block.count_runs()


def list_missing_jobs(plan: Plan, blocks: Sequence[Block], stored: Evidence | None) -> Iterator[Job]:
    """Give a job for each chunk of the `blocks` that is not stored.

    Raises:
        InputError: If a block is stored in part, and in other chunks than this release makes.
    """
    parts = stored.parts if stored else {}
    for block in blocks:
        stored_lines = {name: line for name, line in parts.items() if name.startswith(f"{block.number}-")}
        if sum(line["episodes"] for line in stored_lines.values()) >= count_block_episodes(plan, block):
            continue
        chunks = list(cut_into_chunks(plan, block))
        planned_holds = {chunk.name: chunk.holds for chunk in chunks}
        if any(line["holds"] != planned_holds.get(name) for name, line in stored_lines.items()):
            raise InputError(f"another release began this run, and cut it into other chunks. {REMEDY}")
        yield from (Job(chunk) for chunk in chunks if chunk.name not in stored_lines)


def find_stored_chunks(plan: Plan, stored: Evidence) -> Iterator[Chunk]:
    """Cut the stored blocks into chunks, and give those under whose names a part is stored."""
    for block in stored.blocks:
        for chunk in cut_into_chunks(plan, block):
            if chunk.name in stored.parts:
                yield chunk


def is_stored_as_cut(chunk: Chunk, stored: Evidence) -> bool:
    """Say whether the part of a chunk's name holds that chunk's episodes. Another release may have cut otherwise."""
    return bool(stored.parts[chunk.name]["holds"] == chunk.holds)
