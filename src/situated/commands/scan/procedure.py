"""The steps of a scan, from its reference to its stored answer."""

from dataclasses import replace
from functools import partial

from situated.analysis.conditions import state_conditions
from situated.analysis.scans.criterion import Criterion
from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.stats.terms import Verdict
from situated.analysis.untried import why_idle
from situated.commands.scan.baseline import explain_stopping, run_baseline
from situated.commands.scan.choosing import ChosenFaults, choose_faults
from situated.commands.scan.command_map import explain_missed_commands, run_command_map
from situated.commands.scan.command_rows import CommandRow
from situated.commands.scan.fault_findings import rank_weakest_first
from situated.commands.scan.findings import Budget, ScanFindings, Service, decide_fitness
from situated.commands.scan.margins import FoundMargins, find_margins
from situated.commands.scan.margins_answer import list_failing_arms
from situated.commands.scan.progress import Progress
from situated.commands.scan.request import ScanRequest
from situated.commands.scan.seeds import choose_first_seed
from situated.commands.scan.sentences import announce_fitness
from situated.commands.scan.serving import (
    choose_ranges,
    convert_ranges,
    describe_ranges,
    run_service,
)
from situated.commands.scan.stack_files import format_stack_file
from situated.commands.scan.training import TrainingRange
from situated.core.component import StackChanges
from situated.core.notices import send_note
from situated.core.records import Json
from situated.evidence.layout import BUDGET_FILE, SERVICE_FILE
from situated.runs.growing import GrowingRun, run_growing
from situated.runs.rounds import Rounds
from situated.search.trials import Trials
from situated.study.declaration import Declaration

_OWN_STACK = "a part of [stack]"
"""The name under which an idle fault of the study's own is listed among the untried ones."""


def run_scan(study: Declaration, request: ScanRequest, rounds: Rounds) -> Json:
    """Scan a study into the folder of the `rounds`, store the answer there, and give its JSON."""
    progress = Progress(rounds.options.watcher)
    rounds.options = replace(rounds.options, watcher=progress.watch)

    def scan(run: GrowingRun) -> Json:
        chosen = choose_faults(run.plan, request.only)
        return _Scanner(study, request, chosen, run, rounds, progress).scan()

    return run_growing(study, rounds, scan, assisted=request.assisted, first_seed=choose_first_seed(study.seeds))


class _Scanner:
    """One scan while it runs. Making one runs the reference."""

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

        reference = run_baseline(study, request, run, rounds, self._first_seed)
        self._reference = reference.outcomes
        self._baseline = reference.baseline
        self._requirement = reference.requirement
        self._standard = reference.standard
        self._stopped_because = explain_stopping(self._baseline) or explain_missed_commands(study)
        if self._baseline.verdict != "pass" and not self._stopped_because:
            self._standard = replace(self._standard, criterion=Criterion(request.at_least, request.loss))

    def scan(self) -> Json:
        """Take the remaining steps, and store the answer."""
        if self._stopped_because:
            return self._keep(None, FoundMargins({}, None))
        if self._baseline.verdict == "fail":
            self._announce("fail", self._reference, "with no fault added")
        ranges = choose_ranges(self._run, self._chosen.lines)
        announce = partial(self._announce_service, describe_ranges(ranges))
        service, served = run_service(self._run, ranges, self._first_seed, self._standard, self._progress, announce)

        seeds_used = max(len(self._reference), len(served.outcomes) if served else 0)
        is_paired = self._standard.criterion.loss is not None
        proves_all = self._request.prove == "all" or bool(self._request.only)
        margins = find_margins(
            self._chosen.lines,
            ranges,
            served,
            self._reference,
            standard=self._standard,
            trials=Trials(self._run, self._first_seed + seeds_used, is_paired=is_paired),
            progress=self._progress,
            proves_all=proves_all,
            can_fall=self._run.plan.spec.free_base is not None,
        )
        commands = run_command_map(self._study, self._rounds)
        return self._keep(service, margins, commands, convert_ranges(self._run.plan, ranges))

    def _decide_fitness(self, service: Service | None) -> Verdict | None:
        return decide_fitness(self._baseline, service, has_gaps=bool(self._chosen.unexamined))

    def _announce_service(self, service: Service, verdict: Verdict, outcomes: Outcomes) -> None:
        if self._baseline.verdict != "fail":  # That has been announced, and decides it.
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

        files = self._write_stacks(service, margins.budget)

        rounds = self._rounds
        requirement = self._requirement
        loss = self._standard.criterion.loss
        findings = ScanFindings(
            name=self._study.name,
            controller=rounds.evidence.controllers[0],
            verdict=self._decide_fitness(service),
            requirement=requirement.demand(),
            success_at_least=requirement.figure,
            assisted=requirement.assisted,
            confidence=requirement.confidence,
            level=self._standard.level,
            most_seeds=self._standard.effort.cap,
            standard="rate" if loss is None else "loss",
            loss=loss,
            baseline=self._baseline,
            stopped_because=self._stopped_because,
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

    def _write_stacks(self, service: Service | None, budget: Budget | None) -> dict[str, str | None]:
        """Write the stacks of the service and the budget, and give their paths by their keys in the answer."""
        files: dict[str, str | None] = {"file": None, "service_file": None}
        if service and budget:
            files["service_file"] = self._write_stack(SERVICE_FILE, 1, service.changes)
            files["file"] = self._write_stack(BUDGET_FILE, budget.share, budget.changes)
        return files

    def _write_stack(self, name: str, multiple: float, changes: StackChanges) -> str | None:
        study = self._run.plan.study
        text = format_stack_file(multiple, changes, study.arms[0].parts, study.world, self._study.privacy)
        if text is None:
            return None
        return self._rounds.write_file(name, text)
