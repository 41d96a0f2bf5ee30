"""`--retry-errors`: the episodes that ended in error are run again, and their rows say that they were."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from situated.core.errors import InputError
from situated.engine.plan.plan import Plan
from situated.engine.runner import Records
from situated.evidence.format import KEY_COLUMNS
from situated.evidence.reader import Evidence
from situated.executors.base import Job
from situated.runs.resuming import find_stored_chunks, is_stored_as_cut
from situated.runs.reuse import REMEDY


def list_retry_jobs(plan: Plan, stored: Evidence) -> Iterator[Job]:
    """Give a job for the episodes of each stored chunk that ended in error."""
    for chunk in find_stored_chunks(plan, stored):
        if not is_stored_as_cut(chunk, stored):
            raise InputError(f"another release made this run, and cut it into other chunks. {REMEDY}")
        # A chunk's rows are stored in the order of its batch, so their numbers are the episodes' places.
        reasons = stored.read_part(chunk.name, "episodes")["reason"]
        places = np.flatnonzero(reasons.is_not_null())
        if len(places):
            yield Job(chunk, places)


def merge_retried(stored: Evidence, job: Job, retried: Records) -> Records:
    """Give the stored chunk's records, with the job's episodes replaced by the `retried` ones."""
    assert job.places is not None
    episodes = stored.read_part(job.chunk.name, "episodes")
    steps = stored.read_part(job.chunk.name, "steps")
    failed = episodes[job.places]
    replacements = retried.episodes.with_columns(
        retries=failed["retries"] + 1, first_reason=failed["first_reason"].fill_null(failed["reason"])
    )

    # The replacements are put after the stored rows, and each place then picks its own from the two.
    picks = np.arange(episodes.height)
    picks[job.places] = episodes.height + np.arange(replacements.height)
    other_steps = steps.join(failed, on=list(KEY_COLUMNS), how="anti", maintain_order="left")
    return Records(pl.concat([episodes, replacements])[picks], pl.concat([other_steps, retried.steps]))
