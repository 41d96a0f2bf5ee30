"""The steps of a gate, from the new reference to the stored answer."""

from dataclasses import replace

from situated.analysis.conditions import state_conditions
from situated.analysis.scans.keeping import MarginTrials, Terms, decide_gate
from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.scans.pairs import RateChange, compare_rates
from situated.commands.scan.baseline import explain_stopping, run_baseline
from situated.commands.scan.command_map import explain_missed_commands
from situated.commands.scan.findings import Service, decide_fitness
from situated.commands.scan.gate.findings import Gate, GatedMargin, GatedRate, GateFindings, OldScanName, list_faults
from situated.commands.scan.gate.old_scan import OldScan
from situated.commands.scan.gate.rulings import Judge, is_enough_to_keep
from situated.commands.scan.progress import Progress
from situated.commands.scan.request import ScanRequest
from situated.commands.scan.serving import run_service
from situated.core.component import StackChanges
from situated.core.errors import InputError
from situated.core.paths import format_path
from situated.core.records import Json
from situated.engine.plan.manifest import manifest_of
from situated.engine.plan.values import explain_refusal
from situated.evidence.public import public_manifest
from situated.evidence.reader import Evidence
from situated.runs.growing import GrowingRun, Wanted, run_growing
from situated.runs.reuse import REMEDY
from situated.runs.rounds import Rounds
from situated.search.holding import Holding
from situated.search.inquiry import LineSearch
from situated.search.ranges import gather_ranges
from situated.search.trials import Trials
from situated.study.declaration import Declaration


def run_gate(study: Declaration, old: OldScan, request: ScanRequest, rounds: Rounds) -> Json:
    """Hold a study's controller to an old scan, store the answer in the folder of the `rounds`, and give its JSON."""
    stored = rounds.open_stored()
    if stored and _holds_a_scan(stored):
        raise InputError(f"{format_path(rounds.folder)} holds a scan, whose margins would be lost. {REMEDY}")
    progress = Progress(rounds.options.watcher)
    rounds.options = replace(rounds.options, watcher=progress.watch)

    def gate(run: GrowingRun) -> Json:
        return _Gatekeeper(study, old, request, run, rounds, progress).decide()

    return run_growing(study, rounds, gate, assisted=request.assisted, first_seed=old.evidence.seeds[0])


def _holds_a_scan(evidence: Evidence) -> bool:
    """Say whether some evidence has the answer of a scan that is no gate."""
    command, keys = evidence.stored_answer or (None, {})
    return command == "scan" and "gate" not in keys


class _Gatekeeper:
    """One gate while it runs. Making one checks that the old scan suits the study, and runs the new reference."""

    def __init__(
        self,
        study: Declaration,
        old: OldScan,
        request: ScanRequest,
        run: GrowingRun,
        rounds: Rounds,
        progress: Progress,
    ) -> None:
        self._study = study
        self._old = old
        self._request = request
        self._run = run
        self._rounds = rounds
        self._progress = progress
        self._first_seed = old.evidence.seeds[0]
        self._first_unused = old.evidence.seeds[-1] + 1

        manifest = public_manifest(manifest_of(run.plan), run.plan.study.privacy)
        old.check_same_setting(manifest)
        self._kinship = old.find_kinship(manifest)
        lines = old.restore_lines(study)
        self._lines = {name: line for name, line in lines.items() if name in request.only or not request.only}
        self._ranges = gather_ranges(lines, old.service.left_out)._replace(arm=old.service.arm)
        self._check_runnable()

        self._old_reference = old.recall(old.evidence.arms[0], old.findings.baseline.on, self._kinship)
        reference = run_baseline(study, request, run, rounds, self._first_seed, len(self._old_reference.seeds))
        self._note_used(reference.outcomes)
        self._reference = reference.outcomes
        self._baseline = reference.baseline
        self._requirement = reference.requirement
        self._standard = replace(reference.standard, criterion=old.findings.criterion)

        collapse = explain_stopping(self._baseline)
        self._stopped_because = collapse or explain_missed_commands(study)
        self._judge = Judge(
            terms=Terms(margin=request.margin, level=self._standard.level, faults=len(self._lines)),
            baseline=self._baseline.verdict,
            is_weak=old.findings.loss is not None,
            is_stopped=self._stopped_because is not None,
            misses_commands=self._stopped_because is not None and collapse is None,
        )

    def _check_runnable(self) -> None:
        """Refuse an old fault that this controller cannot be given, such as noise on a sensor that it does not read."""
        plan = self._run.plan
        place = self._old.place
        if plan.study.privacy.hide(self._ranges.changes()) != self._old.service.changes:
            raise InputError(f"the service of {place} cannot be drawn as it was. Scan the old controller again.")
        if self._ranges.ranges and (cause := explain_refusal(plan, self._ranges.changes())):
            raise InputError(
                f"the service of {place} cannot be run with this controller: {cause}. Scan the old controller again "
                "without that fault."
            )
        for name, line in self._lines.items():
            if cause := explain_refusal(plan, line.changes(line.end)):
                raise InputError(
                    f"the fault {name} of {place} cannot be run with this controller: {cause}. Name the others with "
                    "--only."
                )

    def _run_first(self, arm: str, changes: StackChanges, count: int) -> Outcomes:
        """Run an arm on the old scan's first seeds."""
        (outcomes,) = self._run.run([Wanted(arm, changes, range(self._first_seed, self._first_seed + count))])
        self._note_used(outcomes)
        return outcomes

    def _note_used(self, outcomes: Outcomes) -> None:
        """Keep the margins' fresh seeds beyond those of an arm that was run on the first ones."""
        self._first_unused = max(self._first_unused, self._first_seed + len(outcomes))

    def decide(self) -> Json:
        """Take the remaining steps, and store the answer."""
        judge = self._judge
        terms = judge.terms
        paired = self._run_first(self._run.reference, {}, len(self._old_reference.seeds))
        change = compare_rates(self._old_reference, paired, [terms.level, terms.worse_level])
        service, gated_service = self._serve()
        reference = GatedRate(ruling=judge.rule_on_reference(change, has_service=bool(gated_service)), change=change)
        faults = {
            name: GatedMargin(ruling=judge.rule_on_margin(trials, reference.ruling), trials=trials)
            for name, trials in self._hold_margins(change).items()
        }
        rulings = [part.ruling for part in (reference, gated_service, *faults.values()) if part]
        gate = Gate(
            verdict=decide_gate(rulings),
            worse=list_faults(faults, "worse"),
            undecided=list_faults(faults, "undecided"),
            left_out=[name for name in self._old.findings.faults if name not in faults],
            margin=terms.margin,
            against=self._name_old_scan(),
            reference=reference,
            service=gated_service,
            faults=faults,
        )
        return self._keep(gate, service)

    def _name_old_scan(self) -> OldScanName:
        old = self._old
        return OldScanName(
            folder=self._study.privacy.hide_in_text(old.place),
            name=old.findings.name,
            controller=old.findings.controller,
            seal=old.evidence.seal,
            last_seed=old.evidence.seeds[-1],
        )

    def _serve(self) -> tuple[Service | None, GatedRate | None]:
        """Run the old scan's service as any scan would, and compare it on the old seeds."""
        ranges = self._ranges
        if self._stopped_because:
            return None, None
        service, served = run_service(self._run, ranges, self._first_seed, self._standard, self._progress)
        if served is None:
            return service, None
        self._note_used(served.outcomes)

        terms = self._judge.terms
        level = terms.level
        if self._old.service.verdict == "pass" and is_enough_to_keep(served.test.figure):
            level -= served.test.level  # An equal controller is then more likely to show it by its own verdict.
        old = self._old.recall(ranges.arm, self._old.service.on, self._kinship)
        paired = self._run_first(ranges.arm, ranges.changes(), len(old.seeds))
        change = compare_rates(old, paired, [level, terms.worse_level])
        return service, GatedRate(ruling=self._judge.rule_on_service(change, service), change=change)

    def _hold_margins(self, reference_change: RateChange) -> dict[str, MarginTrials]:
        standard = self._standard
        holdings = {
            name: Holding(
                LineSearch(line, standard),
                self._old.recall_fault(name, self._kinship, standard.effort),
                self._judge.terms,
            )
            for name, line in self._lines.items()
        }
        if not self._judge.runs_margins:
            return {name: holding.describe() for name, holding in holdings.items()}
        inquiries = {
            name: (self._lines[name], holding.hold(self._reference, may_repeat=reference_change.repeats))
            for name, holding in holdings.items()
        }
        trials = Trials(self._run, self._first_unused, is_paired=self._judge.is_weak)
        return trials.pursue(inquiries, lambda finished: self._progress.reach("proving", finished / len(inquiries)))

    def _keep(self, gate: Gate, service: Service | None) -> Json:
        """Make the last checks, and store the answer."""
        self._run.close([self._run.reference, *gate.list_failing_arms(), self._ranges.arm])
        rounds = self._rounds
        self._old.check_same_setting(rounds.evidence.manifest)  # It now has the code of the faults' own stages too.

        old = self._old.findings
        requirement = self._requirement
        findings = GateFindings(
            name=self._study.name,
            controller=rounds.evidence.controllers[0],
            gate=gate,
            verdict=decide_fitness(self._baseline, service, has_gaps=bool(old.unexamined)),
            requirement=requirement.demand(),
            success_at_least=requirement.figure,
            assisted=requirement.assisted,
            confidence=requirement.confidence,
            level=self._standard.level,
            most_seeds=self._standard.effort.cap,
            standard=old.standard,
            loss=old.loss,
            baseline=self._baseline,
            stopped_because=self._stopped_because,
            service=service,
            faults=self._old.list_ranges(),
            unexamined=old.unexamined,
            episodes=rounds.evidence.recorded_episodes,
            warnings=rounds.collect_warnings(effects=False),
            stated=state_conditions(rounds.evidence),
        )
        return rounds.keep(findings)
