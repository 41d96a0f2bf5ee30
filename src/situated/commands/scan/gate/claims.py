"""Checking a stored gate against its episodes and the old outcomes that it stored. It knows nothing of the search."""

import math
from collections.abc import Sequence

from situated.analysis.requirements import Requirement
from situated.analysis.scans.edges import AIMS, Value, from_stretches, is_set_to, name_arm
from situated.analysis.scans.keeping import PAIRS_SHARE, MarginTrials, Terms, decide_gate
from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.scans.pairs import Leader, PairedLook, PairTest, RateChange, compare_rates, weigh_pairs
from situated.analysis.scans.rate_tests import is_within_level
from situated.analysis.scans.reading import OutcomeBook
from situated.commands.scan.claims import ScanCheck
from situated.commands.scan.findings import decide_fitness
from situated.commands.scan.gate.findings import GateFindings, list_faults
from situated.commands.scan.gate.rulings import Judge
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claim, Claims

_KEY = "gate"


def list_gate_claims(findings: GateFindings, evidence: Evidence) -> Claims:
    """Set each figure of a stored gate beside what its episodes say.

    Raises:
        LookupError: If it names an episode that is not there.
    """
    check = ScanCheck(findings, evidence, OutcomeBook(evidence, assisted=findings.assisted))
    requirement = Requirement(arm="", success_at_least=findings.success_at_least, assisted=findings.assisted)
    yield Claim("requirement", findings.requirement, requirement.demand())
    yield Claim("level", is_within_level(findings.level, 1 - findings.confidence), True)
    yield Claim("standard", findings.standard == "loss", findings.loss is not None)
    yield Claim("episodes", findings.episodes, evidence.recorded_episodes)
    verdict = decide_fitness(findings.baseline, findings.service, has_gaps=bool(findings.unexamined))
    yield Claim("verdict", findings.verdict, verdict)
    yield Claim("service", findings.service is None, findings.stopped_because is not None)
    yield from check.list_baseline_claims()
    if findings.service:
        yield from check.list_service_claims(findings.service)
    yield from _GateCheck(findings, check).list_claims()


class _GateCheck:
    """The part of the check that a scan does not have."""

    def __init__(self, findings: GateFindings, check: ScanCheck) -> None:
        self._findings = findings
        self._check = check
        gate = findings.gate
        self._terms = Terms(margin=gate.margin, level=findings.level, faults=len(gate.faults))
        self._reference = check.evidence.arms[0]

    def list_claims(self) -> Claims:
        findings = self._findings
        gate = findings.gate
        judge = Judge(
            terms=self._terms,
            baseline=findings.baseline.verdict,
            is_weak=findings.loss is not None,
            is_stopped=findings.stopped_because is not None,
            misses_commands=gate.reference.ruling.grounds == "commands",  # Those episodes are not kept.
        )
        yield Claim(_KEY, sorted([*gate.faults, *gate.left_out]), sorted(findings.faults))
        yield Claim(_KEY, gate.worse, list_faults(gate.faults, "worse"))
        yield Claim(_KEY, gate.undecided, list_faults(gate.faults, "undecided"))
        parts = (gate.reference, gate.service, *gate.faults.values())
        yield Claim(_KEY, gate.verdict, decide_gate(part.ruling for part in parts if part))

        yield from self._list_rate_claims(gate.reference.change, self._reference)
        reference = judge.rule_on_reference(gate.reference.change, has_service=gate.service is not None)
        yield Claim(_KEY, gate.reference.ruling, reference)
        yield Claim(_KEY, gate.service is not None, bool(findings.service and findings.service.ranges))
        if gate.service:
            yield from self._list_rate_claims(gate.service.change, self._check.service.arm)
            yield Claim(_KEY, gate.service.ruling, judge.rule_on_service(gate.service.change, self._check.service))
        for name, fault in gate.faults.items():
            yield from self._list_margin_claims(name, fault.trials)
            yield Claim(_KEY, fault.ruling, judge.rule_on_margin(fault.trials, reference))

    def _list_rate_claims(self, change: RateChange, arm: str) -> Claims:
        lower_level, upper_level = change.levels
        yield Claim(_KEY, is_within_level(lower_level, self._terms.level), True)
        yield Claim(_KEY, is_within_level(upper_level, self._terms.worse_level), True)
        recomputed = compare_rates(change.old, self._check.read(arm, change.old.on), change.levels)
        yield Claim(_KEY, change.to_json(), recomputed.to_json())

    def _list_margin_claims(self, name: str, trials: MarginTrials) -> Claims:
        fault = self._findings.faults[name]
        old = trials.old
        yield Claim(_KEY, [old.start, old.end, old.step], [fault.start, fault.end, fault.step])
        for look in trials.repeated or ():
            (outcomes,) = self._read_looks(name, [look])
            yield Claim(_KEY, [look.value, look.old.is_repeated_by(outcomes)], [look.old_value, True])

        for probe in trials.probes:
            outcomes = self._check.read(self._name_arm(name, probe.value), probe.on)
            yield Claim(_KEY, [probe.seeds, probe.rate], [len(outcomes), outcomes.look.rate])
            if trials.is_idle:
                yield Claim(_KEY, outcomes.look.moves_as(self._check.read(self._reference, probe.on).look), True)
        if trials.is_idle:
            yield Claim(_KEY, [old.has_effect, old.end in (probe.value for probe in trials.probes)], [False, True])

        if trials.nearer:
            yield from self._list_pair_claims(name, trials.nearer, "new")
            for look in trials.nearer.looks:
                distance = self._terms.bring_nearer(old.distance(look.old_value), old.step)
                yield Claim(_KEY, look.value, old.start + math.copysign(distance, old.end - old.start))
        if trials.alike:
            yield from self._list_pair_claims(name, trials.alike, "old")
            yield Claim(_KEY, all(look.value == look.old_value for look in trials.alike.looks), True)
        yield from self._list_attempt_claims(name, trials)

    def _list_pair_claims(self, name: str, test: PairTest, leader: Leader) -> Claims:
        yield Claim(_KEY, test.to_json(), weigh_pairs(test.looks, self._read_looks(name, test.looks), leader).to_json())

    def _list_attempt_claims(self, name: str, trials: MarginTrials) -> Claims:
        confirmation = trials.confirmation
        passes = [attempt.verdict == "pass" for attempt in confirmation.passes]
        yield Claim(_KEY, all(passes[:-1]), True)  # Only then may each have the whole chance of error.
        yield Claim(_KEY, all(is_within_level(one.level, self._terms.level) for one in confirmation.passes), True)
        spent = sum(attempt.level for attempt in confirmation.failures)
        yield Claim(_KEY, is_within_level(spent, (1 - PAIRS_SHARE) * self._terms.worse_level), True)

        used = {seed for probe in trials.probes for seed in from_stretches(probe.on or [])}
        for aim in AIMS:
            for attempt in confirmation.attempts_at(aim):
                yield from self._check.list_attempt_claims(_KEY, attempt, self._name_arm(name, attempt.value), used)
                yield Claim(_KEY, from_stretches(attempt.on or [])[0] > self._findings.gate.against.last_seed, True)

    def _read_looks(self, name: str, looks: Sequence[PairedLook]) -> list[Outcomes]:
        return [self._check.read(self._name_arm(name, look.value), look.old.on) for look in looks]

    def _name_arm(self, name: str, value: Value) -> str:
        """Name a fault's arm at a value, which it must really have."""
        arm = name_arm(name, value)
        setting = self._check.evidence.declared_arms[arm]["changes"][self._findings.faults[name].path]
        if not is_set_to(setting, value):
            raise LookupError(arm)
        return arm
