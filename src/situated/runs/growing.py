"""A run that grows round by round in one folder, with one plan and one executor. Each arm has any seeds of its own.

An experiment that drives it must be deterministic. It is then resumed by being played again: each round finds the
episodes that it wants in the folder, until one does not.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from typing import NamedTuple, TypeVar

from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.scans.reading import OutcomeTable, read_outcome_table
from situated.core.component import StackChanges, Table
from situated.core.errors import InputError
from situated.core.limits import MOST_EPISODES
from situated.core.notices import send_note
from situated.core.paths import format_path
from situated.engine.plan.growth import add_arms
from situated.engine.plan.plan import planning
from situated.engine.plan.repeatability import groups_to_try
from situated.evidence.format import Block
from situated.evidence.public import public_manifest
from situated.evidence.reader import Evidence
from situated.evidence.repeatability import Repeatability
from situated.evidence.table_cache import TableCache
from situated.executors.base import Executor
from situated.runs.declaring import declare_trial_seeds
from situated.runs.featuring import choose_featured
from situated.runs.finishing import close_run
from situated.runs.growing_manifest import GrowingManifest
from situated.runs.resuming import check_stored_episodes, list_missing_jobs
from situated.runs.reuse import REMEDY, check_reusable, check_same_grown_study
from situated.runs.rounds import Rounds
from situated.runs.running import RESTART_NOTE, RunOutput, make_progress, note_question, probe_user_code
from situated.scoring.outcomes import score
from situated.study.changes import flatten_changes
from situated.study.declaration import Declaration
from situated.study.values import to_plain

R = TypeVar("R")

_SeedsByArm = dict[str, set[int]]


class Wanted(NamedTuple):
    """An arm on some seeds."""

    arm: str
    """Its name. It may be the reference's, with no changes."""
    changes: StackChanges
    """How it differs from the reference, by dotted path. A value may be a distribution."""
    seeds: Sequence[int]
    """In rising order, and none before the run's first."""


class _RecordsUndermined(Exception):
    """The last checks have shown that the run would have gone otherwise, had it known what they found."""


def run_growing(
    study: Declaration, rounds: Rounds, experiment: Callable[["GrowingRun"], R], *, assisted: bool, first_seed: int
) -> R:
    """Let an experiment grow a run in the folder of the `rounds`, and give what it returns.

    If the last checks undermine the records, the experiment is started again from nothing, with what they found.

    Args:
        study: A study of one controller. Its own arms, seeds and requirements are left out.
        rounds: The folder, which the caller holds. Nothing in it is touched before the first round.
        experiment: Runs its rounds, and then closes the run.
        assisted: Whether a success after an intervention counts in the outcomes.
        first_seed: The lowest seed that the experiment may use.

    Raises:
        InputError: If the study cannot be run, or the folder holds evidence that it cannot add to.
    """
    study = study.variant(None, seeds=declare_trial_seeds(first_seed), stop_early=True, separate_draws=False)
    stored = rounds.open_stored()
    if stored:
        check_reusable(stored, rounds.question, grows=True)
    learnt: Mapping[str, Repeatability] = {}
    while True:
        with planning(study) as plan, closing(rounds.options.executor(plan)) as executor:
            plan.check_rule()
            plan.remember(learnt)
            with suppress(_RecordsUndermined):
                return experiment(GrowingRun(executor, rounds, stored, assisted=assisted, is_restart=bool(learnt)))
            learnt = plan.repeatability
        stored = None
        send_note(RESTART_NOTE)


class GrowingRun:
    """An open run, to which an experiment adds arms and seeds. `run_growing` makes one.

    Attributes:
        plan: The plan, which has each arm that has been run. It may also be used for trials.
        reference: The name of the reference arm.
    """

    def __init__(
        self, executor: Executor, rounds: Rounds, stored: Evidence | None, *, assisted: bool, is_restart: bool
    ) -> None:
        self.plan = executor.plan
        self.reference = self.plan.study.arms[0].name
        self._executor = executor
        self._rounds = rounds
        self._stored = stored
        self._assisted = assisted
        self._is_restart = is_restart
        (self._controller,) = self.plan.study.controllers
        self._tables = TableCache()
        self._writer = rounds.make_writer(self.plan.study, self._tables)
        self._outcomes = OutcomeTable(self.plan.study.rule, self.plan.spec.tasks, assisted=assisted)
        self._planned: _SeedsByArm = {}
        """The episodes that the folder's blocks have."""
        self._asked: _SeedsByArm = {}
        """Those that the experiment has asked for, which are fewer while it is being played again."""
        self._has_started = False
        self._is_closed = False
        self._output: RunOutput | None = None
        self._last_opened: Evidence | None = None

    def run(self, wanted: Sequence[Wanted]) -> list[Outcomes]:
        """Run whichever of some episodes the folder lacks, and give the outcomes of all. An arm may come twice.

        Raises:
            InputError: If an arm cannot be run, or its name has stood for other changes.
        """
        wanted = [self._make_plain(request) for request in wanted]
        if requests := [request for request in wanted if len(request.seeds)]:
            self._run_round(requests)
        may_replay = not self.plan.repeatability[self._controller].repeatable
        return [self._outcomes.read(arm, seeds, may_replay=may_replay) for arm, _, seeds in wanted]

    @property
    def evidence(self) -> Evidence:
        """The evidence as it stands, once a round has been run.

        Until the run is closed, it has only the episodes that have been asked for, so that an experiment which is
        played again sees what it saw the first time.
        """
        return self._read_output().evidence

    def close(self, featured: Sequence[str]) -> None:
        """Make the last checks. Steps are sampled of the reference, and of as many of the `featured` arms as fit."""
        arms, partner_seeds = choose_featured(self.plan, self._open(), list(map(self._make_public, featured)))
        self.run([Wanted(self.reference, {}, partner_seeds)])
        output = RunOutput(self._open())
        self._writer.remove_uncounted(output.evidence.checksums)
        if not output.evidence.is_closed:
            stands = close_run(
                self._executor, self._writer, output.evidence, output.summary, self._known_at_start, arms
            )
            if not stands:
                raise _RecordsUndermined
        self._is_closed = True
        self._output = output.reopen(self._open())
        self._writer.remove_uncounted(self._output.evidence.checksums)

    def _make_public(self, arm: str) -> str:
        """Give an arm's name as the evidence has it."""
        privacy = self.plan.study.privacy
        public_name: str = privacy.hide(arm) if privacy.originals else arm
        return public_name

    def _make_plain(self, request: Wanted) -> Wanted:
        if len(request.seeds) and min(request.seeds) < self.plan.seeds[0]:
            raise ValueError(f'the arm "{request.arm}" is wanted on a seed before the first')
        return Wanted(self._make_public(request.arm), to_plain(request.changes), request.seeds)

    # A round.

    def _run_round(self, wanted: Sequence[Wanted]) -> None:
        is_first_round = not self._has_started
        if is_first_round:
            self._prepare()
        self._add_arms({arm: changes for arm, changes, _ in wanted})
        for request in wanted:
            self._check_changes(request)
        block = self._plan_block(wanted)
        if is_first_round:
            self._start()
        elif block:
            self._writer.extend(self._manifest.build())

        self._output = None
        if is_first_round:
            self._run_blocks(self._manifest.blocks, self._stored)
        elif block:
            self._run_blocks([block], stored=None)

    def _add_arms(self, changes_by_name: Mapping[str, Table]) -> None:
        """Add the arms that are new, and give a trial to any code of the user's that they are the first to run."""
        plan = self.plan
        new_changes = {name: changes for name, changes in changes_by_name.items() if name not in self._manifest.arms}
        if not new_changes:
            return
        combinations_of_code = len(groups_to_try(plan, self._controller))
        self._manifest.add_arms(add_arms(plan, new_changes))
        if len(groups_to_try(plan, self._controller)) > combinations_of_code:
            probe_user_code(self._executor, stored=None, only_stages=False)

    def _check_changes(self, request: Wanted) -> None:
        """Refuse a name that stands for other changes, since its episodes would be taken for this arm's."""
        changes = self._manifest.arms[request.arm]["changes"]
        if request.changes != changes and dict(flatten_changes(request.changes)) != changes:
            raise InputError(
                f"{format_path(self._rounds.folder)} holds evidence of another study: it differs in the arm "
                f'"{request.arm}". {REMEDY}'
            )

    def _plan_block(self, wanted: Sequence[Wanted]) -> Block | None:
        """Plan a block of the episodes that no earlier one has, if there are any."""
        missing: _SeedsByArm = {}
        for arm, _, seeds in wanted:
            self._asked.setdefault(arm, set()).update(seeds)
            if new_seeds := set(map(int, seeds)) - self._planned.get(arm, set()):
                missing.setdefault(arm, set()).update(new_seeds)
        if not missing:
            return None
        episodes = self.plan.spec.tasks * sum(map(len, [*self._planned.values(), *missing.values()]))
        if episodes > MOST_EPISODES:
            raise InputError(f"that takes {episodes:,} episodes, and the limit is {MOST_EPISODES:,}. Use fewer seeds.")
        block = Block.of_own_seeds(len(self._manifest.blocks), missing, all_steps=self._manifest.keeps_all_steps)
        self._take_in_block(block)
        self._is_closed = False
        return block

    def _take_in_block(self, block: Block) -> None:
        self._manifest.add_block(block)
        for arm in block.arms:
            self._planned.setdefault(arm, set()).update(block.seeds_of(arm))

    def _run_blocks(self, blocks: Sequence[Block], stored: Evidence | None) -> None:
        """Run, score and commit each chunk of some blocks that is not `stored`."""
        jobs = list(list_missing_jobs(self.plan, blocks, stored))
        planned = self.plan.spec.tasks * sum(map(len, self._planned.values()))
        for job, records in self._executor.run(jobs, make_progress(self._rounds.options, jobs, planned)):
            chunk = job.chunk
            episodes = score(records.episodes, self.plan.study.rule)
            self._writer.commit(chunk.name, episodes=episodes, steps=records.steps, holds=chunk.holds)
            self._outcomes.add(episodes, [self._manifest.arms[name] for name in chunk.arm_names])

    # The first round.

    def _prepare(self) -> None:
        """Try the user's code, and take in what the folder holds. Nothing is written yet."""
        probe_user_code(self._executor, self._stored, only_stages=False)
        self._known_at_start = deepcopy(self.plan.repeatability)
        self._manifest = GrowingManifest(self.plan)
        if self._stored:
            self._take_in_stored(self._stored)

    def _take_in_stored(self, stored: Evidence) -> None:
        """Add the stored arms and blocks round by round, as they first came, and check that they are this study's."""
        privacy = self.plan.study.privacy
        with suppress(InputError):  # An arm that does not fit is among the differences that are named next.
            for block in stored.blocks:
                self._add_arms({name: privacy.restore(stored.declared_arms[name]["changes"]) for name in block.arms})
                self._take_in_block(block)
        check_same_grown_study(self.plan, public_manifest(self._manifest.build(), privacy), stored)
        check_stored_episodes(self._executor, stored)
        self._outcomes = read_outcome_table(stored, assisted=self._assisted)

    def _start(self) -> None:
        """Begin the evidence or go on with it, and note the question."""
        study = self.plan.study
        stored = self._stored
        if stored is None:
            inputs = [*study.provenance.inputs, *self.plan.code.named_files.values()]
            self._writer.begin(self._manifest.build(), inputs, keeps_sides=self._is_restart)
        elif len(self._manifest.blocks) > len(stored.blocks) or stored.stopped_extending:
            self._writer.extend(self._manifest.build())
        note_question(self._writer, self._rounds.question, stored, study.provenance.inputs)
        self._rounds.take_over(self._writer, study, self._read_output)
        self._has_started = True

    # Reading.

    def _open(self) -> Evidence:
        """Open all of the evidence."""
        assert self._has_started, "no round has been run"
        earlier = self._last_opened or self._stored
        self._last_opened = Evidence(self._writer.folder, earlier, in_rounds=not self._is_closed, tables=self._tables)
        return self._last_opened

    def _read_output(self) -> RunOutput:
        if self._output is None:
            evidence = self._open()
            if not self._is_closed and self._asked != self._planned:
                evidence = evidence.narrow_to(self._asked)
            self._output = RunOutput(evidence)
        return self._output
