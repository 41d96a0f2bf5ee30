"""Running a study into an evidence folder.

A run is closed once its last checks are committed (see `finishing.py`). A look is an interim analysis of a study that
stops early.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import closing, suppress
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from situated.analysis.summary import Summary, summarise
from situated.core import invocation
from situated.core.notices import send_note, send_warning
from situated.core.paths import format_path
from situated.core.writing import writing_evidence
from situated.engine.plan.manifest import manifest_of
from situated.engine.plan.plan import Plan, planning
from situated.engine.plan.repeatability import probe_repeatability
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
from situated.executors.base import Executor, InProcess, Job, Progress, WorkerLost
from situated.runs.finishing import close_run
from situated.runs.resuming import check_stored_episodes, count_block_episodes, list_missing_jobs
from situated.runs.retrying import list_retry_jobs, merge_retried
from situated.runs.reuse import check_reusable, extend_blocks_to_quotas, lay_out_blocks
from situated.runs.stopping import Quotas, make_quotas_until_decided
from situated.scoring.outcomes import score
from situated.study.declaration import Declaration

RESTART_NOTE = "Whole episodes showed that the first run could not be trusted, so the study was run again."

_MOST_TRIALS = 3
"""How often the user's code is tried before a run, if that trial crashes its process."""
_SEEDS_PER_TRIAL = 2


@dataclass(frozen=True)
class RunOptions:
    """How a study is run. None of it changes the records."""

    overwrite: bool
    """Whether to replace what the folder holds, instead of adding to it."""
    watcher: Callable[..., None] | None = None
    """Told how many episodes are done, of how many, and perhaps in which words to say so."""
    executor: Callable[[Plan], Executor] = InProcess
    """Makes what runs the plan's episodes."""


@dataclass
class RunOutput:
    """The evidence that a run left, with its summary."""

    evidence: Evidence

    @cached_property
    def summary(self) -> Summary:
        """The summary, which is made on first use, since most rounds of a search never ask for it."""
        return summarise(self.evidence)

    def reopen(self, evidence: Evidence) -> "RunOutput":
        """Give the output with a later reading of the same episodes."""
        if evidence.repeatability != self.evidence.repeatability:
            # The summary is dropped: it rests on what is known of the code, to which the last checks have added.
            return RunOutput(evidence)
        reopened = copy(self)
        reopened.evidence = evidence
        return reopened


def open_kept_evidence(folder: Path, options: RunOptions) -> Evidence | None:
    """Open the evidence that a folder holds, unless it has none or is to be overwritten."""
    if holds_evidence(folder) and not options.overwrite:
        return Evidence(folder)
    return None


def run_study(study: Declaration, folder: Path, options: RunOptions, *, retry_errors: bool = False) -> RunOutput:
    """Hold the folder, and run the study into it. With `retry_errors`, stored episodes with errors are run again."""
    with hold_folder(folder):
        return run_in_held_folder(study, Writer(folder, study.privacy), options, retry_errors=retry_errors)


def run_in_held_folder(
    study: Declaration,
    writer: Writer,
    options: RunOptions,
    *,
    retry_errors: bool = False,
    is_later_round: bool = False,
    closes: bool = True,
    question: Question | None = None,
    quotas: Quotas | None = None,
) -> RunOutput:
    """Run a study into a folder that the caller holds. Episodes of it that the folder has already are kept.

    Args:
        study: The study.
        writer: The folder's writer.
        options: How to run it.
        retry_errors: Whether stored episodes that ended in error are run again.
        is_later_round: Whether the same experiment has just written the stored evidence, which then needs no check.
        closes: Whether to make the last checks. An experiment that adds arms in rounds does so only once.
        question: The experiment's question. It is noted before the episodes, so that a missing answer is noticed.
        quotas: The seeds for each arm of a study that stops early. By default each runs until it is decided.
    """
    if quotas is None:
        quotas = make_quotas_until_decided(study.requirements) if study.stop_early else Quotas({})
    stored = open_kept_evidence(writer.folder, options)
    if stored:
        check_reusable(stored, question)

    with planning(study) as plan:
        plan.check_rule()
        with closing(options.executor(plan)) as executor:
            probe_user_code(executor, stored, only_stages=is_later_round and not closes)
            if not is_later_round:
                for warning in warn_of_hopeless_requirements(plan):
                    send_warning(warning, at_once=True)
            run = _Run(
                executor=executor,
                writer=writer,
                options=options,
                question=question,
                quotas=quotas,
                retry_errors=retry_errors,
                is_later_round=is_later_round,
                closes=closes,
            )
            ran = run.attempt(stored, is_restart=False)
            while ran is None:
                send_note(RESTART_NOTE)
                ran = run.attempt(None, is_restart=True)
            return ran


def probe_user_code(executor: Executor, stored: Evidence | None, *, only_stages: bool) -> None:
    """Test how repeatable the user's code is, and then choose the plan's seeds.

    A trial that crashes its process is repeated on other seeds. With `only_stages`, the controller and the world
    have had their trial, so there is another only if an arm runs code of its own.
    """
    plan = executor.plan
    if stored:
        plan.remember(stored.repeatability)
    if only_stages:
        needs_trial = any(group.arms[0].runs_user_code for group in plan.groups)
    else:
        needs_trial = any(group.runs_user_code for group in plan.groups)
    if needs_trial:
        for first_seed in range(0, min(_SEEDS_PER_TRIAL * _MOST_TRIALS, len(plan.seeds)), _SEEDS_PER_TRIAL):
            with suppress(WorkerLost):
                executor.call(probe_repeatability, first_seed)
                break
    plan.choose_seeds()


@dataclass(frozen=True, kw_only=True)
class _Run:
    """The steps of a run whose study is planned. The fields are as in `run_in_held_folder`."""

    executor: Executor
    writer: Writer
    options: RunOptions
    question: Question | None
    quotas: Quotas
    retry_errors: bool
    is_later_round: bool
    closes: bool

    @property
    def plan(self) -> Plan:
        return self.executor.plan

    def attempt(self, stored: Evidence | None, *, is_restart: bool) -> RunOutput | None:
        """Run what the `stored` evidence lacks, and close the run. Give None if it must be run again from the start."""
        known_at_start = deepcopy(self.plan.repeatability)
        self._run_episodes(stored, is_restart=is_restart)
        evidence = Evidence(self.writer.folder)
        if stored and not self.question:
            _warn_of_outdated_answer(stored, evidence)
        self.writer.remove_uncounted(evidence.checksums)  # Now too, so that a run that is closed has no stray files.

        ran = RunOutput(evidence)
        if self.closes and not evidence.is_closed:
            stands = close_run(self.executor, self.writer, evidence, ran.summary, known_at_start, featured=())
            if not stands:
                return None
        ran = ran.reopen(Evidence(self.writer.folder, evidence, in_rounds=not self.closes))
        self.writer.remove_uncounted(ran.evidence.checksums)
        return ran

    def _run_episodes(self, stored: Evidence | None, *, is_restart: bool) -> None:
        """Write the manifest, and run and commit every episode that is due."""
        blocks = self._write_manifest(stored, is_restart=is_restart)
        note_question(self.writer, self.question, stored, self.plan.study.provenance.inputs)
        jobs = list(list_missing_jobs(self.plan, blocks, stored))
        if stored and self.retry_errors:
            jobs += list_retry_jobs(self.plan, stored)
        self._run_jobs(jobs, blocks, stored)
        if self.plan.study.stop_early:
            self._run_further_looks()

    def _write_manifest(self, stored: Evidence | None, *, is_restart: bool) -> list[Block]:
        """Begin the evidence, or extend it by what the study adds, and give all of its blocks."""
        plan = self.plan
        manifest = manifest_of(plan)
        blocks = lay_out_blocks(plan, public_manifest(manifest, self.writer.privacy), stored, self.quotas.first)
        manifest = _with_blocks(manifest, blocks)
        if stored is None:
            inputs = [*plan.study.provenance.inputs, *plan.code.named_files.values()]
            self.writer.begin(manifest, inputs, keeps_sides=is_restart)
            return blocks
        if not self.is_later_round:
            check_stored_episodes(self.executor, stored)
        if len(blocks) > len(stored.blocks) or stored.stopped_extending:
            self.writer.extend(manifest)
        return blocks

    def _run_further_looks(self) -> None:
        """Add seeds to the arms of a study that stops early, for as long as the quotas ask for more."""
        if self.quotas.more is None:
            return
        while True:
            evidence = Evidence(self.writer.folder, in_rounds=True)
            blocks = extend_blocks_to_quotas(
                self.plan, evidence.blocks, self.quotas.more(evidence, summarise(evidence))
            )
            if len(blocks) == len(evidence.blocks):
                return
            self.writer.extend(_with_blocks(manifest_of(self.plan), blocks))
            self._run_jobs(list(list_missing_jobs(self.plan, blocks, evidence)), blocks, stored=None)

    def _run_jobs(self, jobs: list[Job], blocks: Sequence[Block], stored: Evidence | None) -> None:
        """Run the jobs, and score and commit each one's chunk. A job with places retries part of a `stored` chunk."""
        planned = sum(count_block_episodes(self.plan, block) for block in blocks)
        for job, records in self.executor.run(jobs, make_progress(self.options, jobs, planned)):
            if stored and job.places is not None:
                records = merge_retried(stored, job, records)
            episodes = score(records.episodes, self.plan.study.rule)
            self.writer.commit(job.chunk.name, episodes=episodes, steps=records.steps, holds=job.chunk.holds)


def note_question(writer: Writer, question: Question | None, stored: Evidence | None, inputs: Collection[Path]) -> None:
    """Commit any question, unless the `stored` evidence has it open.

    It outdates any earlier answer, whose files go unless they are among the study's `inputs`.
    """
    if question is None or (stored and stored.unanswered_command):
        return
    writer.commit(QUESTION, command=question.command, typed=invocation.format_resume_command(writer.privacy))
    outdated = answer_files(writer.folder, [question.command])
    with writing_evidence(writer.folder):
        remove_paths(file for file in outdated if not is_input(file, inputs))


def make_progress(options: RunOptions, jobs: Sequence[Job], planned: int) -> Progress | None:
    """Make the function that tells any watcher of the jobs' progress, counted among all the `planned` episodes."""
    watcher = options.watcher
    if watcher is None:
        return None
    done_before = planned - sum(job.size for job in jobs)
    return lambda done: watcher(done_before + done, planned)


def _with_blocks(manifest: Manifest, blocks: Sequence[Block]) -> Manifest:
    layout = {"all_steps": all(block.all_steps for block in blocks), "blocks": [block.declared() for block in blocks]}
    return manifest.model_copy(update=layout)


def _warn_of_outdated_answer(before: Evidence, after: Evidence) -> None:
    """Warn if a plain run has added episodes to evidence that held an experiment's answer."""
    if before.stored_answer and not after.stored_answer:
        command, _ = before.stored_answer
        send_warning(
            f"{format_path(after.folder)} held an answer of `situated {command}`, which does not cover the episodes "
            "that were added. It stays in the ledger. Repeat that command for one that does."
        )
