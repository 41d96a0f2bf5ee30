"""`verify --rerun`: a share of the stored episodes, drawn at random, is simulated again and compared.

A side folder is a subfolder in which a command keeps further evidence, such as a confirmation on fresh seeds.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from situated.analysis.older.reusing import why_episodes_may_differ
from situated.analysis.problems import Problems
from situated.analysis.reproduction import Reproduction, compare_with_records
from situated.core.errors import InputError, format_list
from situated.core.notices import send_note
from situated.engine.plan.plan import Plan
from situated.evidence.format import LOST_WORKER_REASON, encode, holds_objects
from situated.evidence.origin import list_environment_differences
from situated.evidence.reader import Evidence
from situated.executors.base import Job, run_job
from situated.runs.declaring import declare_side_study, declare_stored_study
from situated.runs.rerun import list_changed_code, planning_again
from situated.runs.resuming import find_stored_chunks, is_stored_as_cut
from situated.scoring.outcomes import read_rule, score
from situated.study.declaration import Declaration


def reproduce(
    evidence: Evidence, sides: Mapping[str, Evidence], study: Declaration | None, share: float, problems: Problems
) -> Reproduction:
    """Simulate a share of a run's episodes again, and of those in each of its side folders.

    Args:
        evidence: The run.
        sides: The side folders on which its stored answer rests, by name.
        study: The study that the user has named. Without it, the one in the evidence is used.
        share: The share of each folder's episodes, up to 1.
        problems: Where to note whatever does not agree.
    """
    send_note("--rerun imports and runs the code that the evidence names.")
    study = declare_stored_study(evidence, study)
    reproduction = _reproduce_folder(evidence, study, share, problems)
    for name, side in sides.items():
        if holds_objects(side.study.stored()):
            send_note(f"{name}/ was not run again, since its study was given Python objects.")
            continue
        side_problems = Problems()
        reproduction = reproduction.plus(_reproduce_folder(side, declare_side_study(side, study), share, side_problems))
        problems.others += name_side_problems(name, side_problems)
    return reproduction


def name_side_problems(name: str, problems: Problems) -> list[str]:
    """Give the problems of a side folder as sentences that start with its name."""
    return [f"{name}/: {problem}" for problem in problems]


def _reproduce_folder(evidence: Evidence, study: Declaration, share: float, problems: Problems) -> Reproduction:
    """Simulate a share of one folder's episodes again, and note any that differ, with the likely cause."""
    platform_differences = list_environment_differences(dict(evidence.manifest))
    reproduction = Reproduction(platform_differences=platform_differences)
    rule = read_rule(evidence)
    with planning_again(evidence, study) as plan:
        plan.remember(evidence.repeatability)
        _check_repeatable(plan)
        problems.others += _find_edited_arms(plan, evidence)
        for job in _draw_jobs(plan, evidence, share):
            stored, job = _read_survivors(evidence, job)
            if not job.size:
                continue
            # Scoring says why an ending leaves an episode undecided, which is among the facts that are compared.
            stored = score(stored, rule)
            simulated = score(run_job(plan, job, None).episodes, rule)
            agreement = compare_with_records(evidence, stored, simulated, allows_rounding=bool(platform_differences))
            problems.note(stored, pl.Series(agreement.is_different), "running it again gave another record")
            reproduction = reproduction.plus(agreement.tally(platform_differences))
        if cause := _find_cause(plan, evidence, reproduction):
            problems.others.append(cause)
    return reproduction


def _check_repeatable(plan: Plan) -> None:
    """Refuse a plan whose episodes are not expected to repeat."""
    unrepeatable = [
        name
        for name, repeatability in plan.repeatability.items()
        if repeatability.remote or not repeatability.repeatable
    ]
    if unrepeatable:
        raise InputError(
            f"{format_list(unrepeatable)} is a server or is not repeatable, so running it again would show nothing. "
            "Leave --rerun out."
        )


def _find_edited_arms(plan: Plan, evidence: Evidence) -> Iterator[str]:
    """Give a sentence for each arm whose changes or stack in the manifest do not follow from the study."""
    for arm in plan.study.arms:
        stored_arm = evidence.declared_arms.get(arm.name)
        if not stored_arm:
            continue
        declared = plan.study.privacy.hide([arm.changes, arm.stack.parts])
        if encode([stored_arm["changes"], stored_arm["stack"]]) != encode(declared):
            yield f'The arm "{arm.name}" is not in the manifest as the study declares it.'


def _draw_jobs(plan: Plan, evidence: Evidence, share: float) -> list[Job]:
    """Draw a share of the stored episodes in a way that cannot be foreseen.

    If episodes depend on their batch, a chunk from which any is drawn is run whole.
    """
    chunks = list(find_stored_chunks(plan, evidence))
    if not all(is_stored_as_cut(chunk, evidence) for chunk in chunks):
        raise InputError(
            "this study or this release cuts the run into other chunks, so it cannot be run again as it was."
        )
    if not chunks:
        return []

    generator = np.random.default_rng()
    sizes = [len(chunk) for chunk in chunks]
    counts = generator.multivariate_hypergeometric(sizes, math.ceil(share * sum(sizes)))
    jobs = []
    for chunk, count in zip(chunks, counts.tolist(), strict=True):
        if not count:
            continue
        if plan.repeatability[chunk.group.controller].batch_dependent:
            jobs.append(Job(chunk))
        else:
            places = np.sort(generator.choice(len(chunk), count, replace=False))
            jobs.append(Job(chunk, places))
    return jobs


def _read_survivors(evidence: Evidence, job: Job) -> tuple[pl.DataFrame, Job]:
    """Give the stored rows of a job's episodes, and the job, both without any episode that crashed its process."""
    episodes = evidence.read_part(job.chunk.name, "episodes")
    places = np.arange(episodes.height) if job.places is None else job.places
    was_lost = episodes["reason"].fill_null("").str.starts_with(LOST_WORKER_REASON).to_numpy()
    places = places[~was_lost[places]]
    return episodes[places], Job(job.chunk, places)


def _find_cause(plan: Plan, evidence: Evidence, reproduction: Reproduction) -> str | None:
    """Say what may have made episodes differ, or give None. Changed code is reported even if no episode differs."""
    if changed := list_changed_code(evidence, plan):
        return f"The code is not what ran: {format_list(changed)} has changed."
    if not reproduction.different:
        return None
    if reason := why_episodes_may_differ(evidence):
        return reason
    if plan.study.privacy.secrets:
        return "The study's secrets were taken from its file, and may have changed since the run."
    return None
