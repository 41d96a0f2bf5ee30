"""Running a study into an evidence folder."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from situated.analysis.summary import Summary, summarise
from situated.core import invocation
from situated.core.errors import InputError
from situated.core.paths import format_path
from situated.core.writing import writing_evidence
from situated.engine.plan.chunks import cut_into_chunks
from situated.engine.plan.manifest import manifest_of
from situated.engine.plan.plan import Plan, planning
from situated.engine.plan.repeatability import find_strays, is_unrepeatable, probe_repeatability, select_rerunnable
from situated.engine.plan.warnings import warn_of_hopeless_requirements
from situated.evidence.beside import Question
from situated.evidence.clearing import answer_files, remove_paths
from situated.evidence.folders import hold_folder, holds_evidence
from situated.evidence.format import QUESTION, Block
from situated.evidence.manifest import Manifest
from situated.evidence.outputs import is_input
from situated.evidence.public import public_manifest
from situated.evidence.reader import Evidence
from situated.evidence.writer import Writer
from situated.executors.base import Executor, InProcess, Job, WorkerLost
from situated.runs.closing import spread_over
from situated.runs.finishing import close_run
from situated.runs.retrying import errors_in, with_retried
from situated.runs.reuse import REMEDY, blocks_of, blocks_up_to, check_kind
from situated.runs.stopping import Quotas, until_decided
from situated.scoring.outcomes import score
from situated.study.declaration import Declaration

_RECHECKED_EPISODES = 24
_TRIALS = 3

log = logging.getLogger("situated")


@dataclass(frozen=True)
class RunOptions:
    """How a study is run. None of it changes the records."""

    overwrite: bool
    watcher: Callable[..., None] | None = None
    """Told how many episodes are done, of how many, and perhaps in which words to say so."""
    executor: Callable[[Plan], Executor] = InProcess


@dataclass
class Ran:
    evidence: Evidence

    @cached_property
    def summary(self) -> Summary:
        """Most rounds of a search never ask for it."""
        return summarise(self.evidence)


def run_study(study: Declaration, folder: Path, options: RunOptions, *, retry_errors: bool = False) -> Ran:
    """Hold the folder, and run the study into it."""
    with hold_folder(folder):
        return run_held(study, Writer(folder, study.privacy), options, retry_errors=retry_errors)


def run_held(
    study: Declaration,
    writer: Writer,
    options: RunOptions,
    *,
    retry_errors: bool = False,
    goes_on: bool = False,
    closes: bool = True,
    question: Question | None = None,
    quotas: Quotas | None = None,
) -> Ran:
    """Run a study into a folder that the caller holds.

    An experiment that adds arms in rounds `goes_on` without checking its own evidence, and `closes` only once. Its
    `question` is noted before its episodes, so that an answer that goes missing is noticed. A study that stops
    early runs each arm until its requirements are decided, unless it is given other `quotas`.
    """
    quotas = quotas or (until_decided(study.requirements) if study.stop_early else Quotas({}))
    folder = writer.folder
    with ExitStack() as cleanup:
        stored = Evidence(folder) if holds_evidence(folder) and not options.overwrite else None
        if stored:
            check_kind(stored, question)
        plan = cleanup.enter_context(planning(study))
        plan.check_rule()
        executor = cleanup.enter_context(closing(options.executor(plan)))
        _try_out(executor, stored, is_known=goes_on and not closes)
        if not goes_on:
            for warning in warn_of_hopeless_requirements(plan):
                log.warning("%s", warning, extra={"at_once": True})
        is_restart = False
        while True:
            known = deepcopy(plan.repeatability)
            blocks = _lay_out(executor, writer, stored, quotas, checks=not goes_on, is_restart=is_restart)
            if question and not (stored and stored.unanswered_command):
                _note_question(writer, question, study)
            jobs = [*_missing(plan, blocks, stored), *(errors_in(plan, stored) if stored and retry_errors else ())]
            _run_jobs(executor, writer, jobs, stored, options, blocks)
            if study.stop_early:
                _run_until_content(executor, writer, quotas, options)
            evidence = Evidence(folder)
            if stored and stored.stored_answer and not (question or evidence.stored_answer):
                log.warning(
                    f"{format_path(folder)} held an answer of `situated {stored.stored_answer[0]}`, which does not "
                    "cover the episodes that were added. It stays in the ledger. Repeat that command for one that does."
                )
            writer.remove_uncounted(evidence.checksums)  # now too, so that a run that is closed has no stray episodes
            ran = Ran(evidence)
            if (
                evidence.is_closed
                or not closes
                or close_run(executor, writer, evidence, ran.summary, known, quotas.featured)
            ):
                ran.evidence = Evidence(folder, evidence, in_rounds=not closes)
                writer.remove_uncounted(ran.evidence.checksums)
                # A summary rests on what is known of the code, to which the last checks may have added.
                return ran if ran.evidence.repeatability == evidence.repeatability else Ran(ran.evidence)
            log.info("Whole episodes showed that the first run could not be trusted, so the study was run again.")
            stored = None
            is_restart = True


def _note_question(writer: Writer, question: Question, study: Declaration) -> None:
    """It outdates any earlier answer, whose files go unless the study needs them."""
    writer.commit(QUESTION, command=question.command, typed=invocation.format_resume_command(writer.privacy))
    outdated = answer_files(writer.folder, [question.command])
    with writing_evidence(writer.folder):
        remove_paths(file for file in outdated if not is_input(file, study.provenance.inputs))


def _try_out(executor: Executor, stored: Evidence | None, *, is_known: bool) -> None:
    """A trial that takes its process down is repeated on other seeds. Code that `is_known` has had its trial."""
    plan = executor.plan
    plan.remember(stored.repeatability if stored else {})
    if any(group.arms[0].runs_user_code if is_known else group.runs_user_code for group in plan.groups):
        for first in range(0, min(2 * _TRIALS, len(plan.seeds)), 2):
            with suppress(WorkerLost):
                executor.call(probe_repeatability, first)
                break
    plan.choose_seeds()


def _with_blocks(manifest: Manifest, blocks: list[Block]) -> Manifest:
    laid_out = {"all_steps": all(block.all_steps for block in blocks), "blocks": [block.declared() for block in blocks]}
    return manifest.model_copy(update=laid_out)


def _run_until_content(executor: Executor, writer: Writer, quotas: Quotas, options: RunOptions) -> None:
    plan = executor.plan
    while quotas.more:
        evidence = Evidence(writer.folder, in_rounds=True)
        blocks = blocks_up_to(plan, evidence.blocks, quotas.more(evidence, summarise(evidence)))
        if len(blocks) == len(evidence.blocks):
            return
        writer.extend(_with_blocks(manifest_of(plan), blocks))
        _run_jobs(executor, writer, list(_missing(plan, blocks, evidence)), None, options, blocks)


def _lay_out(
    executor: Executor, writer: Writer, stored: Evidence | None, quotas: Quotas, *, checks: bool, is_restart: bool
) -> list[Block]:
    """Begin the evidence, or extend it by what the study adds."""
    plan = executor.plan
    manifest = manifest_of(plan)
    blocks = blocks_of(plan, public_manifest(manifest, writer.privacy), stored, quotas.first)
    manifest = _with_blocks(manifest, blocks)
    if stored is None:
        writer.begin(manifest, [*plan.study.provenance.inputs, *plan.code.named_files.values()], keeps_sides=is_restart)
        return blocks
    if checks:
        _check_stored(executor, stored)
    if len(blocks) > len(stored.blocks) or stored.stopped_extending:
        writer.extend(manifest)
    return blocks


def _check_stored(executor: Executor, stored: Evidence) -> None:
    """Weights can change behind a fingerprint. An error may have been a passing one, so it is not held to."""
    sound = (
        select_rerunnable(executor.plan, block.filter(pl.col("reason").is_null())) for block in stored.stream_episodes()
    )
    sample = spread_over(pl.concat(spread_over(block, _RECHECKED_EPISODES) for block in sound), _RECHECKED_EPISODES)
    place = format_path(stored.folder)
    try:
        strays = executor.call(find_strays, stored.blocks, sample) if sample.height else []
        if strays and not stored.is_closed:  # the last checks have yet to say how far the code repeats
            stray = sample.filter(**strays[0]._asdict())
            if executor.call(is_unrepeatable, stored.blocks, stray):
                return
        is_same = not strays
    except WorkerLost:
        is_same = False
    if not is_same:
        raise InputError(
            f"{place} holds this study, but its episodes no longer come out as recorded. Weights, a library "
            f"or something unseeded has changed them. {REMEDY}"
        )
    if stored.recorded_episodes:
        why = f", since the {sample.height} that were run again came out the same"
        if not sample.height:
            why = ", though none could be run again to show that the controller is still the same"
        log.info(
            f"{place} already holds {stored.recorded_episodes:,} episodes of this study. They are kept{why}. "
            "--overwrite runs them all again."
        )


def _missing(plan: Plan, blocks: list[Block], stored: Evidence | None) -> Iterator[Job]:
    for block in blocks:
        parts = stored.parts.items() if stored else ()
        done = {name: part for name, part in parts if name.startswith(f"{block.number}-")}
        size = len(plan.study.controllers) * len(block.arms) * plan.spec.tasks * len(block.seeds)
        if sum(part["episodes"] for part in done.values()) < size:
            chunks = list(cut_into_chunks(plan, block))
            planned = {chunk.name: chunk.holds for chunk in chunks}
            if any(part["holds"] != planned.get(name) for name, part in done.items()):
                raise InputError(f"another release began this run, and cut it into other chunks. {REMEDY}")
            yield from (Job(chunk) for chunk in chunks if chunk.name not in done)


def _run_jobs(
    executor: Executor,
    writer: Writer,
    jobs: list[Job],
    stored: Evidence | None,
    options: RunOptions,
    blocks: list[Block],
) -> None:
    plan, watcher = executor.plan, options.watcher
    planned = len(plan.study.controllers) * plan.spec.tasks * sum(len(own.arms) * len(own.seeds) for own in blocks)
    before = planned - sum(job.size for job in jobs)
    for job, records in executor.run(jobs, (lambda done: watcher(before + done, planned)) if watcher else None):
        if stored and job.places is not None:
            records = with_retried(stored, job, records)
        episodes = score(records.episodes, plan.study.rule)
        writer.commit(job.chunk.name, episodes=episodes, steps=records.steps, holds=job.chunk.holds)
