"""Which arms, controllers and runs a comparison is between, and so which kind of comparison it is."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from situated.analysis.older.corrections import list_corrections
from situated.analysis.sides import Side
from situated.analysis.summary import Summary
from situated.commands.compare.answer import Comparison, make_comparison
from situated.commands.compare.comparer import Comparer
from situated.commands.compare.findings import ComparisonFindings, ManyPairsFindings
from situated.commands.compare.gate_report import MOST_UNMATCHED_LISTED
from situated.commands.compare.request import Request
from situated.commands.compare.scans import compare_scans, is_scan, open_scan
from situated.core.errors import InputError, format_list
from situated.core.paths import resolve_user_path
from situated.evidence.folders import holds_evidence
from situated.evidence.reader import Evidence
from situated.reporting.changes import Changes
from situated.study.declaration import Declaration
from situated.usercode.lenses import name_lenses
from situated.usercode.loading import UserCode


class Source(NamedTuple):
    """A run from which sides are taken."""

    evidence: Evidence
    summary: Summary
    study: Declaration | None
    """None if the evidence was loaded, and not run in this process."""


class _Contender(NamedTuple):
    """One controller in one run, which gives a side on each of that run's arms."""

    source: Source
    controller: str

    @property
    def evidence(self) -> Evidence:
        return self.source.evidence

    def side_on(self, arm: str) -> Side:
        return Side(self.evidence, self.source.summary, self.controller, self.evidence.resolve_arm(arm))


def names_other_evidence(name: str | None, evidence: Evidence) -> bool:
    """Say whether what was given as an arm is no arm of this evidence, but a folder that holds evidence."""
    if name is None or name in evidence.declared_arms:
        return False
    return holds_evidence(resolve_user_path(name))


def compare_sources(source: Source, against: Source | None, request: Request) -> Comparison:
    """Make the comparison that a request asks for, within one run or `against` another."""
    other = source if against is None else against
    findings = _compare(source, other, request, is_against_other=against is not None)
    warnings = [
        *list_corrections(source.evidence, source.summary),
        *list_corrections(other.evidence, other.summary),
        *findings.warnings,
    ]
    findings = replace(findings, warnings=list(dict.fromkeys(warnings)))
    return make_comparison(findings, Changes.of(source.evidence), Changes.of(other.evidence))


def _compare(source: Source, other: Source, request: Request, *, is_against_other: bool) -> ComparisonFindings:
    """Choose the kind of comparison by what the request names, and make it."""
    first = _Contender(source, source.evidence.resolve_controller(request.controller))
    second = _Contender(other, _choose_second_controller(other.evidence, first.controller, request.versus))
    if request.first is None and request.second is not None:
        raise InputError("name the first arm as well as the second.")
    options = request.parse_options()

    if is_against_other and request.first is None and is_scan(source.evidence) and is_scan(other.evidence):
        old_scan = open_scan(source.evidence, source.summary)
        new_scan = open_scan(other.evidence, other.summary)
        return compare_scans(old_scan, new_scan, options)

    has_two_contenders = is_against_other or request.versus is not None
    with UserCode(Path.cwd()) as code:
        lenses = {name: code.load(entry) for name, entry in name_lenses(request.lenses).items()}
        comparer = Comparer(options, {source.evidence: source.study, other.evidence: other.study}, lenses)
        if request.first is None:
            if has_two_contenders:
                return _compare_each_arm_with_itself(comparer, first, second)
            return comparer.sort_into_classes([first.side_on(arm) for arm in first.evidence.arms])
        if request.second is None and not has_two_contenders:
            return _compare_others_with(comparer, first.side_on(request.first), second)
        second_arm = request.second or request.first
        return comparer.compare_pair(first.side_on(request.first), second.side_on(second_arm))


def _choose_second_controller(evidence: Evidence, first_controller: str, versus: str | None) -> str:
    """Give the controller that is named, or else the first side's if this run has it, or else the run's only one."""
    if versus:
        return evidence.resolve_controller(versus)
    if first_controller in evidence.controllers:
        return first_controller
    return evidence.resolve_controller(None)


def _compare_others_with(comparer: Comparer, first: Side, contender: _Contender) -> ManyPairsFindings:
    other_arms = [arm for arm in contender.evidence.arms if arm != first.arm]
    return comparer.compare_many([(first, contender.side_on(arm)) for arm in other_arms])


def _compare_each_arm_with_itself(comparer: Comparer, first: _Contender, second: _Contender) -> ManyPairsFindings:
    """Compare the arms that both runs have, and warn of those that one lacks."""
    shared = [arm for arm in first.evidence.arms if arm in second.evidence.declared_arms]
    lost = [arm for arm in first.evidence.arms if arm not in second.evidence.declared_arms]
    added = [arm for arm in second.evidence.arms if arm not in first.evidence.declared_arms]
    findings = comparer.compare_many([(first.side_on(arm), second.side_on(arm)) for arm in shared])
    warnings = list(findings.warnings)
    for run, lacking in (("second", lost), ("first", added)):
        if lacking:
            arms = format_list(lacking, MOST_UNMATCHED_LISTED)
            warnings.append(f"The {run} run lacks {arms}, so that was not compared.")
    return replace(findings, warnings=warnings, not_compared=[*lost, *added])
