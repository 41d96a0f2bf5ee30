"""`--retry-errors`: the episodes that ended in error are run again, and their rows say that they were."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from situated.core.errors import InputError
from situated.engine.plan.chunks import cut_into_chunks
from situated.engine.plan.plan import Plan
from situated.engine.runner import Records
from situated.evidence.format import KEY_COLUMNS
from situated.evidence.reader import Evidence
from situated.executors.base import Job
from situated.runs.reuse import REMEDY


def errors_in(plan: Plan, stored: Evidence) -> Iterator[Job]:
    """A chunk's rows are stored in the order of its batch."""
    for chunk in (
        chunk for block in stored.blocks for chunk in cut_into_chunks(plan, block) if chunk.name in stored.parts
    ):
        if stored.parts[chunk.name]["holds"] != chunk.holds:
            raise InputError(f"another release made this run, and cut it into other chunks. {REMEDY}")
        if len(places := np.flatnonzero(stored.read_part(chunk.name, "episodes")["reason"].is_not_null())):
            yield Job(chunk, places)


def with_retried(stored: Evidence, job: Job, again: Records) -> Records:
    """The stored chunk, with the job's episodes replaced."""
    assert job.places is not None
    episodes, steps = (stored.read_part(job.chunk.name, table) for table in ("episodes", "steps"))
    old = episodes[job.places]
    new = again.episodes.with_columns(
        retries=old["retries"] + 1, first_reason=old["first_reason"].fill_null(old["reason"])
    )
    rows = np.arange(episodes.height)
    rows[job.places] = episodes.height + np.arange(new.height)
    kept_steps = steps.join(old, on=list(KEY_COLUMNS), how="anti", maintain_order="left")
    return Records(pl.concat([episodes, new])[rows], pl.concat([kept_steps, again.steps]))
