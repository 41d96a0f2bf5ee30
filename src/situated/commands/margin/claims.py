"""Checking a stored margin against the episodes that it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from situated.analysis.margins.edges import (
    find_first_failure,
    find_islands,
    find_last_pass,
    find_passing_range,
    list_values,
)
from situated.analysis.margins.fresh import adopt_proof, judge_fresh, to_observations
from situated.analysis.margins.records import CRITERION, Criterion, TriedValue, Way
from situated.analysis.older import margins as older_margins
from situated.analysis.requirements import Requirement
from situated.analysis.scans.edges import from_stretches
from situated.analysis.scans.outcomes import find_way_of_failing
from situated.analysis.scans.rate_tests import is_within_level
from situated.analysis.scans.reading import OutcomeBook
from situated.analysis.summary import Summary, summarise
from situated.analysis.verdicts import judge
from situated.commands.margin.findings import MarginFindings
from situated.core.records import OMITTED, as_json, from_json
from situated.evidence.format import ANSWER, encode_seeds
from situated.evidence.layout import CONFIRMATION
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claim, Claims


def list_claims(
    findings: MarginFindings, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]
) -> Claims:
    """Set each claim of a stored margin beside what its episodes say. `sides` has the side folders by name."""
    requirement = _read_requirement(findings, evidence)
    yield Claim("requirement", findings.requirement, requirement.demand())
    if other_way := findings.other_way:
        yield from _WayCheck(other_way, findings.controller, requirement, evidence).list_claims(summary, sides)
        yield Claim("passing_range", findings.passing_range, find_passing_range(findings.way, other_way))
    yield from _WayCheck(findings.way, findings.controller, requirement, evidence).list_claims(summary, sides)


def _read_requirement(findings: MarginFindings, evidence: Evidence) -> Requirement:
    """Read what the values were judged by, as a requirement on the reference."""
    reference = evidence.arms[0]
    stored_keys = evidence.parts[ANSWER]["answer"]
    if CRITERION not in stored_keys:
        return older_margins.read_requirement(findings.requirement, reference, findings.confidence)
    criterion = from_json(Criterion, stored_keys[CRITERION])
    return Requirement(
        arm=reference,
        success_at_least=criterion.success_at_least,
        assisted=criterion.assisted,
        confidence=findings.confidence,
    )


@dataclass(frozen=True)
class _WayCheck:
    """The check of one of a margin's searches."""

    way: Way
    controller: str
    requirement: Requirement
    evidence: Evidence
    """The evidence that holds the answer."""

    def list_claims(self, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        way = self.way
        yield from self._check_values("values", way.values, self.evidence, summary)
        yield from self._check_fresh_values(sides)
        yield Claim("passing", way.passing, list_values(way.values, "pass"))
        yield Claim("inconclusive", way.inconclusive, list_values(way.values, "inconclusive"))
        yield Claim("failing", way.failing, list_values(way.values, "fail"))
        if way.is_map:
            yield Claim("last_pass", [way.last_pass, way.first_fail], [None, None])
            return
        yield from self._check_edges()
        yield from self._check_confirmation(sides)
        if way.fails_by is not OMITTED:
            yield Claim("fails_by", way.fails_by, self._find_way_of_failing(sides))

    def _check_values(self, key: str, values: Sequence[TriedValue], evidence: Evidence, summary: Summary) -> Claims:
        """Check values against their arms in `evidence`, which may be a side folder. `key` names them in an error."""
        for tried in values:
            if tried.arm is None:
                yield Claim(key, tried.verdict, "inconclusive")
                continue
            row = summary.rows[self.controller, tried.arm]
            changes = evidence.declared_arms[tried.arm]["changes"]
            yield Claim(key, list(tried.point), [changes[axis.path] for axis in self.way.axes])
            if tried.metrics is not None:
                yield Claim(key, as_json(tried.metrics), as_json(row.metrics))
            if tried.on is not None:  # Its figures are those of an attempt, which is checked by itself.
                proof = self.way.confirmation and self.way.confirmation.find_proof(tried.level, tried.verdict)
                yield Claim(key, proof and adopt_proof(tried, proof) == tried, True)
                continue
            yield Claim(key, tried.rate, row.count_successes(assisted=self.requirement.assisted) / row.episodes)

            requirement = self.requirement.model_copy(update={"arm": row.arm})
            if older_margins.was_judged_on_counts(evidence):
                pairs = older_margins.recheck_on_counts(
                    older_margins.StoredVerdict(tried.verdict, tried.bounds, tried.reason),
                    row,
                    requirement,
                    self.evidence,
                    was_confirmed=bool(self.way.confirmation),
                )
                for stored, expected in pairs:
                    yield Claim(key, stored, expected)
            else:
                # A search may withdraw a verdict that its episodes give, but may never claim another.
                verdict = judge(requirement, evidence, row, errors_fail=False).verdict
                yield Claim(key, tried.verdict in (verdict, "inconclusive"), True)

    def _check_edges(self) -> Claims:
        """Check that a line's values cover its axis in order, and that its edges follow from their verdicts."""
        way = self.way
        axis = way.axis
        levels = [tried.level for tried in way.values]
        yield Claim("values", set(axis.scanned) <= set(levels), True)
        yield Claim("values", levels in (sorted(levels), sorted(levels, reverse=True)), True)

        last_pass = find_last_pass(way.values)
        yield Claim("last_pass", way.last_pass, last_pass)
        yield Claim("last_pass_ms", way.last_pass_ms, axis.to_ms(last_pass))
        first_fail = find_first_failure(way.values)
        yield Claim("first_fail", way.first_fail, first_fail)
        yield Claim("first_fail_ms", way.first_fail_ms, axis.to_ms(first_fail))
        dt = self.evidence.world.dt
        if axis.ms_per_unit and dt:
            yield Claim("axes", axis.ms_per_unit, 1000.0 * dt)
        yield Claim("islands", way.islands, find_islands(way.values))
        if isinstance(way.estimate, int | float):
            low, high = sorted([axis.start if last_pass is None else last_pass, first_fail or 0])
            yield Claim("estimate", first_fail is not None and low <= way.estimate <= high, True)

    def _check_confirmation(self, sides: Mapping[str, Evidence]) -> Claims:
        """Check that each edge which may be chance was shown on fresh seeds."""
        way = self.way
        confirmation = way.confirmation
        last_pass = way.find(way.last_pass)
        if last_pass and last_pass.is_random:
            yield Claim("confirmation", bool(confirmation and confirmation.find_proof(way.last_pass, "pass")), True)
        first_failure = way.find(way.first_fail)
        if first_failure and first_failure.is_random and way.fails_by is not OMITTED:  # Release 0.1 did not confirm it.
            yield Claim("confirmation", bool(confirmation and confirmation.find_proof(way.first_fail, "fail")), True)
        if confirmation and confirmation.values and not sides[CONFIRMATION].is_grown:
            side = sides[CONFIRMATION]  # Releases 0.1 and 0.2 ran each value on all of its seeds.
            yield Claim("confirmation", confirmation.seeds, encode_seeds(side.seeds))
            yield from self._check_values("confirmation", confirmation.values, side, summarise(side))

    def _check_fresh_values(self, sides: Mapping[str, Evidence]) -> Claims:
        """Check each verdict on fresh seeds by the test that is stored with it."""
        confirmation = self.way.confirmation
        if not confirmation or not sides[CONFIRMATION].is_grown:
            return
        side = sides[CONFIRMATION]
        yield Claim("confirmation", confirmation.seeds, encode_seeds(side.seeds))
        book = OutcomeBook(side, assisted=self.requirement.assisted)
        used = set(self.evidence.seeds)
        for tried in (*confirmation.values, *(confirmation.others or [])):
            if tried.arm is None or tried.on is None or tried.test is None:
                raise LookupError(tried.value)
            seeds = from_stretches(tried.on)
            changes = side.declared_arms[tried.arm]["changes"]
            outcomes = to_observations(book.read(tried.arm, seeds), self.evidence)
            rejudged = judge_fresh(tried.value, tried.arm, outcomes, tried.test)
            yield Claim("confirmation", tried.to_json(), rejudged.to_json())
            yield Claim("confirmation", list(tried.point), [changes[axis.path] for axis in self.way.axes])
            yield Claim("confirmation", tried.test.figure, self.requirement.figure)
            yield Claim("confirmation", used.isdisjoint(seeds), True)
            yield Claim("confirmation", is_within_level(tried.test.level, self._level), True)

        spent = 0.0
        for attempt in confirmation.values:
            assert attempt.test
            yield Claim("confirmation", is_within_level(spent + attempt.test.level, self._level), True)
            if attempt.verdict != "pass":
                spent += attempt.test.level

    @property
    def _level(self) -> float:
        return 1 - self.requirement.confidence

    def _find_way_of_failing(self, sides: Mapping[str, Evidence]) -> str | None:
        """Find how the first failure's episodes failed: on the fresh seeds that showed it, or else on the study's."""
        way = self.way
        failure = way.find(way.first_fail)
        if failure is None or failure.arm is None:
            return None
        evidence = self.evidence
        arm = failure.arm
        seeds = evidence.seeds_of(arm).tolist()
        proof = way.confirmation and way.confirmation.find_proof(way.first_fail, "fail")
        if proof and proof.arm and proof.on:
            evidence = sides[CONFIRMATION]
            arm = proof.arm
            seeds = from_stretches(proof.on)
        return find_way_of_failing(OutcomeBook(evidence, assisted=self.requirement.assisted).read(arm, seeds))
