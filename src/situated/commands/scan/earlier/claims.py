"""Checking a scan of release 0.2 against its episodes, by the tests that it used."""

from collections.abc import Mapping
from dataclasses import dataclass

from situated.analysis.older.scan_blame import measure_gains
from situated.analysis.older.scan_looks import read_looks
from situated.analysis.older.scans import blames_by_sign, infer_blame_level, infer_rate_test
from situated.analysis.requirements import Requirement
from situated.analysis.scans.edges import AIMS, Attempt, Edge, Value, is_set_to, name_arm
from situated.analysis.scans.rate_tests import is_within_level
from situated.analysis.summary import Summary
from situated.analysis.verdicts import judge
from situated.commands.scan.earlier.findings import BUDGET_LINE, Budget, BudgetBlame, EarlierFindings
from situated.commands.scan.fault_findings import FaultMargin, measure_headroom, rank_weakest_first
from situated.core.component import StackChanges
from situated.core.records import as_json
from situated.evidence.layout import BUDGET_FOLDER, CONFIRMATION
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claim, Claims


def list_claims(
    findings: EarlierFindings, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]
) -> Claims:
    """Set each figure of a stored scan beside what its episodes say.

    Args:
        findings: What the scan says.
        evidence: The scan's own folder, which has the baseline and the search.
        summary: The summary of that evidence.
        sides: Its side folders by name, which have the fresh seeds.

    Raises:
        LookupError: If it names an arm or a folder that is not there.
    """
    yield from _list_baseline_claims(findings, evidence, summary)
    yield Claim("episodes", findings.episodes, sum(folder.recorded_episodes for folder in (evidence, *sides.values())))
    yield Claim("weakest", findings.weakest, rank_weakest_first(findings.faults))

    for name, fault in findings.faults.items():
        line = _StoredLine(key="faults", name=name, scan=findings, searched=evidence, fresh=sides.get(CONFIRMATION))
        yield from _list_fault_claims(fault, line)

    budget = findings.budget
    if budget is None:
        return
    line = _StoredLine(key="budget", name=BUDGET_LINE, scan=findings, searched=evidence, fresh=sides.get(BUDGET_FOLDER))
    yield from _list_budget_claims(budget, line)
    if budget.blame:
        yield from _list_blame_claims(
            budget.blame, line, sides[CONFIRMATION], infer_blame_level(findings.level, findings.confidence)
        )


def _list_baseline_claims(findings: EarlierFindings, evidence: Evidence, summary: Summary) -> Claims:
    requirement = Requirement(
        arm=evidence.arms[0],
        success_at_least=findings.success_at_least,
        assisted=findings.assisted,
        confidence=findings.confidence,
    )
    judgement = judge(requirement, evidence, summary.rows[findings.controller, requirement.arm], errors_fail=False)
    yield Claim("requirement", findings.requirement, requirement.demand())
    for key in ("verdict", "value", "bounds", "episodes", "decided_at", "reason"):
        yield Claim("baseline", getattr(findings.baseline, key), getattr(judgement, key))


@dataclass(frozen=True, kw_only=True)
class _StoredLine:
    """One line of a stored scan, and the folders that hold its episodes."""

    key: str
    """The key of the answer under which it stands."""
    name: str
    scan: EarlierFindings
    searched: Evidence
    fresh: Evidence | None
    """None if nothing needed fresh seeds."""

    def read_changes(self, attempt: Attempt) -> StackChanges:
        """Read what an attempt's arm really changed."""
        arm = name_arm(self.name, attempt.value)
        return self._find_folder(attempt).declared_arms[arm]["changes"]

    def list_claims(self, edge: Edge, *, start: Value, last_pass: Value | None) -> Claims:
        """Check every rate and verdict along the line, and that its last pass and first failure follow from those."""
        seeds = {name_arm(self.name, probe.value): probe.seeds for probe in edge.probes}
        looks = read_looks(self.searched, seeds, assisted=self.scan.assisted)
        yield Claim(self.key, [probe.rate for probe in edge.probes], [look.rate for look in looks.values()])

        for aim in AIMS:
            attempts = edge.confirmation.attempts_at(aim)
            spent = sum(attempt.level for attempt in attempts)
            yield Claim(self.key, is_within_level(spent, 1 - self.scan.confidence), True)
            for number, attempt in enumerate(attempts):
                yield from self._list_attempt_claims(attempt, is_first_at_pass=aim == "pass" and number == 0)

        failure = edge.confirmation.find_shown("fail", start)
        yield Claim(self.key, edge.first_fail, failure.value if failure else None)
        confirmed_pass = edge.confirmation.find_shown("pass", start)
        if confirmed_pass is None:
            yield Claim(self.key, last_pass in (None, start), True)
        else:
            yield Claim(self.key, last_pass, confirmed_pass.value)

    def _list_attempt_claims(self, attempt: Attempt, *, is_first_at_pass: bool) -> Claims:
        figure = self.scan.success_at_least
        test = infer_rate_test(self.searched, figure=figure, level=attempt.level, is_first_at_pass=is_first_at_pass)
        yield Claim(self.key, test.keeps_its_level, True)

        arm = name_arm(self.name, attempt.value)
        look = read_looks(self._find_folder(attempt), {arm: attempt.seeds}, assisted=self.scan.assisted)[arm]
        yield Claim(self.key, attempt.verdict, test.decide(look))
        yield Claim(self.key, attempt.rate, look.rate)
        yield Claim(self.key, attempt.is_fresh or look.is_exact, True)

    def _find_folder(self, attempt: Attempt) -> Evidence:
        if not attempt.is_fresh:
            return self.searched
        if self.fresh is None:
            raise LookupError(name_arm(self.name, attempt.value))
        return self.fresh


def _list_fault_claims(fault: FaultMargin, line: _StoredLine) -> Claims:
    yield Claim(line.key, fault.headroom, measure_headroom(fault.start, fault.expected, fault.last_pass))
    yield from line.list_claims(fault.edge, start=fault.start, last_pass=fault.last_pass)
    for aim in AIMS:
        for attempt in fault.edge.confirmation.attempts_at(aim):
            setting = line.read_changes(attempt)[fault.path]
            yield Claim(line.key, is_set_to(setting, attempt.value), True)


def _list_budget_claims(budget: Budget, line: _StoredLine) -> Claims:
    yield from line.list_claims(budget.edge, start=0, last_pass=budget.share)
    for attempt in budget.edge.confirmation.passes:
        if attempt.verdict == "pass":
            yield Claim(line.key, budget.changes, line.read_changes(attempt))


def _list_blame_claims(blame: BudgetBlame, line: _StoredLine, folder: Evidence, level: float) -> Claims:
    """Check the gain from leaving out each fault. The `folder` has those arms."""
    whole_arm = name_arm(line.name, blame.share)
    arms_without = {row.fault: f"{whole_arm} without {row.fault}" for row in blame.faults}
    seeds = dict.fromkeys([whole_arm, *arms_without.values()], blame.seeds)
    looks = read_looks(folder, seeds, assisted=line.scan.assisted)
    without = {fault: looks[arm] for fault, arm in arms_without.items()}
    gains = measure_gains(looks[whole_arm], without, level, by_sign=blames_by_sign(line.searched))
    yield Claim(line.key, is_within_level(level, 1 - line.scan.confidence), True)
    yield Claim(line.key, as_json(blame.faults), as_json(gains))
