"""Checking a stored margin against the episodes that it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from situated.analysis.older import margins as older_margins
from situated.analysis.requirements import Requirement
from situated.analysis.summary import Summary, summarise
from situated.analysis.verdicts import judge
from situated.commands.margin.edges import (
    count_leading_passes,
    find_first_failure,
    find_islands,
    find_last_pass,
    find_passing_range,
    list_values,
)
from situated.commands.margin.findings import CRITERION, Criterion, MarginFindings, TriedValue, Way
from situated.core.records import as_json, from_json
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
        yield Claim("passing", way.passing, list_values(way.values, "pass"))
        yield Claim("inconclusive", way.inconclusive, list_values(way.values, "inconclusive"))
        yield Claim("failing", way.failing, list_values(way.values, "fail"))
        if way.is_map:
            yield Claim("last_pass", [way.last_pass, way.first_fail], [None, None])
            return
        yield from self._check_edges()
        yield from self._check_confirmation(sides)

    def _check_values(self, key: str, values: Sequence[TriedValue], evidence: Evidence, summary: Summary) -> Claims:
        """Check values against their arms in `evidence`, which may be a side folder. `key` names them in an error."""
        for tried in values:
            if tried.arm is None:
                yield Claim(key, tried.verdict, "inconclusive")
                continue
            row = summary.rows[self.controller, tried.arm]
            changes = evidence.declared_arms[tried.arm]["changes"]
            yield Claim(key, list(tried.point), [changes[axis.path] for axis in self.way.axes])
            yield Claim(key, tried.rate, row.count_successes(assisted=self.requirement.assisted) / row.episodes)
            if tried.metrics is not None:
                yield Claim(key, as_json(tried.metrics), as_json(row.metrics))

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

    def _check_confirmation(self, sides: Mapping[str, Evidence]) -> Claims:
        """Check that a last pass which may be chance passed again, and that the fresh seeds' episodes bear that out."""
        confirmation = self.way.confirmation
        retried = confirmation.values if confirmation else []
        passes = count_leading_passes(self.way.values)
        if passes:
            last_pass = self.way.values[passes - 1]
            if last_pass.is_random:
                yield Claim("confirmation", last_pass.value in list_values(retried, "pass"), True)
        if confirmation and retried:
            side = sides[CONFIRMATION]
            yield Claim("confirmation", confirmation.seeds, encode_seeds(side.seeds))
            yield from self._check_values("confirmation", retried, side, summarise(side))
