"""Checking a stored scan against its episodes, by the tests that it stored. It knows nothing of the search."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from situated.analysis.requirements import Requirement
from situated.analysis.scans.causes import (
    Cause,
    Harm,
    list_seeds_with,
    measure_removal,
    measure_strength,
    name_arm_without,
)
from situated.analysis.scans.criterion import Criterion, Trial
from situated.analysis.scans.edges import (
    AIMS,
    Attempt,
    Edge,
    Stretches,
    Value,
    from_stretches,
    is_set_to,
    measure_spent,
    name_arm,
)
from situated.analysis.scans.outcomes import Outcomes, count_ways, find_way_of_failing
from situated.analysis.scans.rate_tests import SequentialTest, is_within_level
from situated.analysis.scans.reading import OutcomeBook
from situated.analysis.scans.service import count_outcomes, find_drawn, name_budget_arm
from situated.commands.scan.command_rows import list_command_claims
from situated.commands.scan.fault_findings import (
    FaultMargin,
    FaultRange,
    judge_expected,
    measure_headroom,
    rank_weakest_first,
)
from situated.commands.scan.findings import Baseline, Budget, ScanFindings, Service, decide_fitness
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claim, Claims


def list_claims(findings: ScanFindings, evidence: Evidence, sides: Mapping[str, Evidence]) -> Claims:
    """Set each figure of a stored scan beside what its episodes say. `sides` has its side folders by name.

    Raises:
        LookupError: If it names an episode that is not there.
    """
    check = ScanCheck(findings, evidence, OutcomeBook(evidence, assisted=findings.assisted))
    requirement = Requirement(arm="", success_at_least=findings.success_at_least, assisted=findings.assisted)
    yield Claim("requirement", findings.requirement, requirement.demand())
    yield Claim("level", is_within_level(check.level, 1 - findings.confidence), True)
    yield Claim("standard", [findings.standard == "loss", findings.loss is not None], [check.is_weak] * 2)
    yield Claim("episodes", findings.episodes, sum(folder.recorded_episodes for folder in (evidence, *sides.values())))
    yield Claim("weakest", findings.weakest, rank_weakest_first(findings.faults))
    verdict = decide_fitness(findings.baseline, findings.service, has_gaps=bool(findings.unexamined))
    yield Claim("verdict", findings.verdict, verdict)

    yield from check.list_baseline_claims()
    yield from list_command_claims(findings.commands, sides)
    if findings.service:
        yield from check.list_service_claims(findings.service)
    for name, fault in findings.faults.items():
        yield from check.list_fault_claims(name, fault)
    if findings.budget:
        yield from check.list_budget_claims(findings.budget)


class Scanned(Protocol):
    """What the findings of a scan and of a gate both have."""

    @property
    def success_at_least(self) -> float: ...
    @property
    def criterion(self) -> Criterion: ...
    @property
    def level(self) -> float | None: ...
    @property
    def baseline(self) -> Baseline: ...
    @property
    def service(self) -> Service | None: ...
    @property
    def faults(self) -> Mapping[str, FaultRange]: ...


@dataclass(frozen=True)
class ScanCheck:
    """A stored scan, and its episodes."""

    scan: Scanned
    evidence: Evidence
    book: OutcomeBook

    @property
    def level(self) -> float:
        """The chance of error that each claim may have."""
        assert self.scan.level is not None
        return self.scan.level

    @property
    def service(self) -> Service:
        """The scan's service, which it has if it has any margin."""
        if self.scan.service is None:
            raise LookupError("service")
        return self.scan.service

    @property
    def is_weak(self) -> bool:
        """Whether the scan went on from a reference that does not pass."""
        return self.scan.service is not None and self.scan.baseline.verdict != "pass"

    def read(self, arm: str, on: Stretches | None) -> Outcomes:
        """Read an arm on some seeds that the answer names."""
        seeds = from_stretches(on or [])
        if not seeds or seeds != sorted(set(seeds)):  # No episode may count twice, or out of its turn.
            raise LookupError(arm)
        return self.book.read(arm, seeds)

    def _read_first(self, arm: str, on: Stretches | None) -> Outcomes:
        """Read an arm that was run on the scan's first seeds, of which none may be left out."""
        outcomes = self.read(arm, on)
        if outcomes.seeds[-1] != self.evidence.seeds[0] + len(outcomes) - 1:
            raise LookupError(arm)
        return outcomes

    def list_baseline_claims(self) -> Claims:
        baseline = self.scan.baseline
        outcomes = self._read_first(self.evidence.arms[0], baseline.on)
        yield Claim("baseline", [baseline.value, baseline.episodes], [outcomes.look.rate, outcomes.won.size])
        yield Claim("baseline", baseline.failed_by, count_ways(outcomes))
        test = SequentialTest(figure=self.scan.success_at_least, level=self.level, must_agree=True)
        verdict = test.decide(outcomes.look)
        yield Claim("baseline", baseline.is_withheld or baseline.verdict == verdict, True)

    def list_service_claims(self, service: Service) -> Claims:
        faults = self.scan.faults
        not_drawn = faults.keys() - {name for drawn in service.ranges for name in drawn.faults}
        left_out = [name for name in not_drawn if faults[name].expected is not None]
        yield Claim("service", sorted(service.without), sorted(not_drawn))
        yield Claim("service", sorted(service.left_out), sorted(left_out))
        for drawn in service.ranges:
            uniform = {"uniform": [drawn.low, drawn.high]}
            yield Claim("service", service.changes[drawn.path] in (uniform, [0, uniform]), True)
        if not service.ranges:
            yield Claim("service", [service.verdict, service.counts.episodes], [None, 0])
            return
        if service.test is None or service.interval_level is None:
            raise LookupError(service.arm)
        outcomes = self._read_first(service.arm, service.on)
        yield Claim("service", service.changes, self.evidence.declared_arms[service.arm]["changes"])
        yield Claim("service", service.counts.to_json(), count_outcomes(outcomes, service.interval_level).to_json())
        yield Claim("service", service.test.figure, self.scan.success_at_least)
        yield Claim("service", is_within_level(max(service.test.level, service.interval_level), self.level), True)
        yield Claim("service", service.verdict, service.test.decide(outcomes.look))

        spent = sum(cause.level for cause in (*service.causes, *service.fall_causes))
        yield Claim("causes", is_within_level(spent, self.level), True)
        for cause in service.causes:
            yield from self._list_cause_claims(cause, outcomes, "failures")
        for cause in service.fall_causes:
            yield from self._list_cause_claims(cause, outcomes, "falls")

    def _list_cause_claims(self, cause: Cause, service: Outcomes, harm: Harm) -> Claims:
        fault = self.scan.faults[cause.fault]
        is_drawn = measure_strength(find_drawn(service, fault.path), fault.start, fault.end) > 0
        without = self.book.read(
            name_arm_without(self.service.arm, cause.fault), list_seeds_with(service, is_drawn, cause.seeds)
        )
        removal = measure_removal(service, without, is_drawn, harm, cause.seeds)
        counts = [int(mask.sum()) for mask in (removal.is_rescued, removal.is_harmed, removal.is_spoilt)]
        yield Claim("causes", [cause.rescued, cause.of, cause.spoilt], counts)
        yield Claim("causes", removal.p_value <= cause.level, True)

    def list_fault_claims(self, name: str, fault: FaultMargin) -> Claims:
        confirmation = fault.edge.confirmation
        yield from self._list_edge_claims("faults", fault.edge, fault.start, partial(name_arm, name))
        passed = confirmation.find_shown("pass", fault.start)
        yield Claim("faults", fault.last_pass in (None, passed.value if passed else fault.start), True)
        yield Claim("faults", passed is None and fault.last_pass == fault.first_fail == fault.start, False)
        yield Claim("faults", fault.headroom, measure_headroom(fault.start, fault.expected, fault.reach))
        yield Claim("faults", fault.at_expected, judge_expected(fault.start, fault.expected, confirmation))
        for attempt in (*confirmation.passes, *confirmation.failures):
            setting = self.evidence.declared_arms[name_arm(name, attempt.value)]["changes"][fault.path]
            yield Claim("faults", is_set_to(setting, attempt.value), True)

        fails_by = None
        if failed := confirmation.find_shown("fail", fault.start):
            fails_by = find_way_of_failing(self.read(name_arm(name, failed.value), failed.on))
        yield Claim("faults", fault.fails_by, fails_by)

    def list_budget_claims(self, budget: Budget) -> Claims:
        name_multiple = partial(name_budget_arm, self.service.arm)
        yield from self._list_edge_claims("budget", budget.edge, 0, name_multiple)
        passed = budget.edge.confirmation.find_shown("pass", 0)
        yield Claim("budget", budget.share in (0, passed.value if passed else 0), True)
        if passed and budget.share:
            yield Claim("budget", budget.changes, self.evidence.declared_arms[name_multiple(passed.value)]["changes"])

    def _list_edge_claims(self, key: str, edge: Edge, start: Value, name_line_arm: Callable[[Value], str]) -> Claims:
        """Check every rate and verdict along a line, and that its first failure follows from those."""
        for probe in edge.probes:
            outcomes = self.read(name_line_arm(probe.value), probe.on)
            yield Claim(key, [probe.seeds, probe.rate], [len(outcomes), outcomes.look.rate])

        for aim in AIMS:
            attempts = edge.confirmation.attempts_at(aim)
            used = {seed for probe in edge.probes for seed in from_stretches(probe.on or [])}
            for number, attempt in enumerate(attempts):
                spent = measure_spent(aim, attempts[:number]) + attempt.level
                yield Claim(key, is_within_level(spent, self.level), True)
                yield from self.list_attempt_claims(key, attempt, name_line_arm(attempt.value), used)
                used.update(from_stretches(attempt.on or []))
        failed = edge.confirmation.find_shown("fail", start)
        yield Claim(key, edge.first_fail, failed.value if failed else None)

    def list_attempt_claims(self, key: str, attempt: Attempt, arm: str, used: set[int]) -> Claims:
        """Check one attempt. `used` has the seeds that it must not rest on."""
        criterion = self.scan.criterion
        test = attempt.test
        if test is None:
            raise LookupError(arm)
        # The stored test could be forged too, so it must be a sound test of what the answer says that it tested.
        yield Claim(key, [test.figure, test.level, test.keeps_its_level], [criterion.figure, attempt.level, True])

        outcomes = self.read(arm, attempt.on)
        reference = None if criterion.loss is None else self.read(self.evidence.arms[0], attempt.on)
        look = criterion.read(Trial(outcomes, reference))
        yield Claim(key, [attempt.verdict, attempt.seeds, attempt.rate], [test.decide(look), len(look), look.rate])
        is_service = (arm, attempt.on) == (self.service.arm, self.service.on)
        yield Claim(key, look.is_exact or is_service or used.isdisjoint(outcomes.seeds.tolist()), True)
