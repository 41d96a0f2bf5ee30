"""The steps of a scan, from its reference to its stored answer."""

from dataclasses import replace
from functools import partial

from situated.analysis.conditions import state_conditions
from situated.analysis.requirements import Requirement
from situated.analysis.scans.criterion import Criterion
from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.scans.rate_tests import SequentialTest
from situated.analysis.stats.terms import Verdict
from situated.analysis.untried import why_idle
from situated.commands.scan.baseline import explain_stopping, judge_baseline
from situated.commands.scan.choosing import ChosenFaults, choose_faults
from situated.commands.scan.command_map import explain_missed_commands, run_command_map
from situated.commands.scan.command_rows import CommandRow
from situated.commands.scan.fault_findings import rank_weakest_first
from situated.commands.scan.findings import ScanFindings, Service, decide_fitness
from situated.commands.scan.margins import FoundMargins, find_margins
from situated.commands.scan.margins_answer import list_failing_arms
from situated.commands.scan.progress import Progress
from situated.commands.scan.request import ScanRequest
from situated.commands.scan.seeds import choose_effort, choose_first_seed, choose_level
from situated.commands.scan.sentences import announce_fitness
from situated.commands.scan.serving import (
    add_causes,
    choose_ranges,
    convert_ranges,
    describe_ranges,
    describe_service,
    run_service,
)
from situated.commands.scan.stack_files import format_stack_file
from situated.commands.scan.training import TrainingRange
from situated.core.component import StackChanges
from situated.core.notices import send_note
from situated.core.records import Json
from situated.evidence.layout import BUDGET_FILE, SERVICE_FILE
from situated.runs.growing import GrowingRun, Wanted, run_growing
from situated.runs.rounds import Rounds
from situated.search.ranges import ServiceRanges
from situated.search.reference import run_reference
from situated.search.service import Served
from situated.search.standard import Standard
from situated.search.trials import Trials
from situated.study.declaration import Declaration

_OWN_STACK = "a part of [stack]"


def run_scan(study: Declaration, request: ScanRequest, rounds: Rounds) -> Json:
    """Scan a study into the folder of the `rounds`, store the answer there, and give its JSON."""
    progress = Progress(rounds.options.watcher)
    rounds.options = replace(rounds.options, watcher=progress.watch)

    def scan(run: GrowingRun) -> Json:
        chosen = choose_faults(run.plan, request.only)
        return Scanner(study, request, chosen, run, rounds, progress).scan()

    return run_growing(study, rounds, scan, assisted=request.assisted, first_seed=choose_first_seed(study.seeds))


class Scanner:
    """One scan while it runs. Making one runs the reference.

    Attributes:
        reference: The reference's outcomes.
        baseline: Its verdict.
        stopped_because: Why nothing more can be learnt, if that is so.
        standard: What a margin must achieve, given that verdict.
    """

    def __init__(
        self,
        study: Declaration,
        request: ScanRequest,
        chosen: ChosenFaults,
        run: GrowingRun,
        rounds: Rounds,
        progress: Progress,
    ) -> None:
        self._study = study
        self._request = request
        self._chosen = chosen
        self._run = run
        self._rounds = rounds
        self._progress = progress
        self._first_seed = choose_first_seed(study.seeds)
        self._requirement = Requirement(arm=run.reference, **request.requirement())

        effort = choose_effort(run.plan, self._requirement, study.seeds)
        level = choose_level(self._requirement, rounds.open_stored(), effort.cap)
        test = SequentialTest(figure=request.at_least, level=level, must_agree=True)
        self.reference = run_reference(self._run_reference, test, effort)
        self.baseline = judge_baseline(self.reference, test, self._requirement, run.evidence)
        self.stopped_because = explain_stopping(self.baseline) or explain_missed_commands(study)

        is_weak = self.baseline.verdict != "pass" and not self.stopped_because
        self.standard = Standard(
            criterion=Criterion(request.at_least, request.loss if is_weak else None),
            level=level,
            effort=effort,
            reference_rate=self.reference.look.rate,
            tasks=run.plan.spec.tasks,
        )

    def _run_reference(self, count: int) -> Outcomes:
        (outcomes,) = self._run.run(
            [Wanted(self._run.reference, {}, range(self._first_seed, self._first_seed + count))]
        )
        return outcomes

    def scan(self) -> Json:
        """Take the remaining steps, and store the answer."""
        if self.stopped_because:
            return self._keep(None, FoundMargins({}, None))
        if self.baseline.verdict == "fail":
            self._announce("fail", self.reference, "with no fault added")
        ranges = choose_ranges(self._run, self._chosen.lines)
        service, served = self._serve(ranges)

        seeds_used = max(len(self.reference), len(served.outcomes) if served else 0)
        is_paired = self.standard.criterion.loss is not None
        proves_all = self._request.prove == "all" or bool(self._request.only)
        margins = find_margins(
            self._chosen.lines,
            ranges,
            served,
            self.reference,
            standard=self.standard,
            trials=Trials(self._run, self._first_seed + seeds_used, is_paired=is_paired),
            progress=self._progress,
            proves_all=proves_all,
            can_fall=self._run.plan.spec.free_base is not None,
        )
        commands = run_command_map(self._study, self._rounds)
        return self._keep(service, margins, commands, convert_ranges(self._run.plan, ranges))

    def _serve(self, ranges: ServiceRanges) -> tuple[Service, Served | None]:
        """Run the service, if anything is drawn in it, and find the causes of its failures."""
        if not ranges.ranges:
            return describe_ranges(ranges), None
        self._progress.reach("service")
        announce = partial(self._announce_service, describe_ranges(ranges))
        served = run_service(self._run, ranges, self._first_seed, self.standard, announce)
        service = describe_service(ranges, served)
        if served.verdict != "pass":
            self._progress.reach("causes")
            service = add_causes(service, self._run, ranges, served, self.standard)
        return service, served

    def _decide_fitness(self, service: Service | None) -> Verdict | None:
        return decide_fitness(self.baseline, service, has_gaps=bool(self._chosen.unexamined))

    def _announce_service(self, service: Service, verdict: Verdict, outcomes: Outcomes) -> None:
        if self.baseline.verdict != "fail":  # That has been announced, and decides it.
            self._announce(self._decide_fitness(replace(service, verdict=verdict)) or verdict, outcomes, "in service")

    def _announce(self, verdict: Verdict, outcomes: Outcomes, where: str) -> None:
        send_note(announce_fitness(verdict, int(outcomes.won.sum()), outcomes.won.size, where), at_once=True)

    def _keep(
        self,
        service: Service | None,
        margins: FoundMargins,
        commands: list[CommandRow] | None = None,
        train: list[TrainingRange] | None = None,
    ) -> Json:
        """Make the last checks, write the stacks, and store the answer."""
        weakest = rank_weakest_first(margins.faults)
        featured = [self._run.reference, *list_failing_arms(margins.faults, weakest)]
        if service and service.ranges:
            featured.insert(1, service.arm)
        self._run.close(featured)
        self._note_idle_stack()

        files: dict[str, str | None] = {"file": None, "service_file": None}
        if service and margins.budget:
            files["service_file"] = self._write_stack(SERVICE_FILE, 1, service.changes)
            files["file"] = self._write_stack(BUDGET_FILE, margins.budget.share, margins.budget.changes)

        rounds = self._rounds
        requirement = self._requirement
        loss = self.standard.criterion.loss
        findings = ScanFindings(
            name=self._study.name,
            controller=rounds.evidence.controllers[0],
            verdict=self._decide_fitness(service),
            requirement=requirement.demand(),
            success_at_least=requirement.figure,
            assisted=requirement.assisted,
            confidence=requirement.confidence,
            level=self.standard.level,
            most_seeds=self.standard.effort.cap,
            standard="rate" if loss is None else "loss",
            loss=loss,
            baseline=self.baseline,
            stopped_because=self.stopped_because,
            service=service,
            faults=margins.faults,
            weakest=weakest,
            untried=self._chosen.untried,
            unexamined=self._chosen.unexamined,
            budget=margins.budget,
            commands=commands,
            train=train,
            episodes=sum(folder.recorded_episodes for folder in (rounds.evidence, *rounds.side_evidence().values())),
            warnings=[*self._chosen.warnings, *rounds.collect_warnings(effects=False)],
            stated=state_conditions(rounds.evidence),
            fail_if=self._request.fail_if,
        )
        return rounds.keep(findings) | files

    def _note_idle_stack(self) -> None:
        """Count a fault of the study's own stack as untried, if the last checks found that it never acted."""
        evidence = self._rounds.evidence
        if reason := why_idle(evidence, evidence.controllers[0], evidence.arms[0]):
            self._chosen.untried[_OWN_STACK] = reason
            self._chosen.unexamined.append(_OWN_STACK)

    def _write_stack(self, name: str, multiple: float, changes: StackChanges) -> str | None:
        study = self._run.plan.study
        text = format_stack_file(multiple, changes, study.arms[0].parts, study.world, self._study.privacy)
        if text is None:
            return None
        return self._rounds.write_file(name, text)
