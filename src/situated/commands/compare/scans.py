"""The steps by which two stored scans are compared. The method is in `analysis/margin_comparison.py`."""

from typing import NamedTuple

from situated.analysis.gate import DEFAULT_SCAN_MARGIN
from situated.analysis.margin_comparison import (
    ScannedFault,
    ScannedMargins,
    Trial,
    compare_margins,
    differ_in_setup,
    list_unlike_faults,
    list_unlike_scales,
)
from situated.analysis.summary import Summary
from situated.commands.compare.findings import Allowance, TwoScansFindings
from situated.commands.compare.request import Options
from situated.commands.scan.fault_findings import FaultMargin
from situated.commands.scan.findings import Margins, ScanFindings
from situated.commands.scan.margins_answer import MarginsAnswer
from situated.commands.stored import open_stored_answer
from situated.core.errors import InputError, format_list
from situated.core.paths import format_path
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import rule_keys


class StoredScan(NamedTuple):
    """What a scan found, and the evidence that holds it."""

    evidence: Evidence
    findings: Margins


def is_scan(evidence: Evidence) -> bool:
    """Say whether some evidence holds the answer of a scan.

    Raises:
        InputError: If it is of a scan that has not finished.
    """
    if evidence.unanswered_command == "scan":
        raise InputError(f"the scan in {format_path(evidence.folder)} has not finished. Repeat its command first.")
    if evidence.stored_answer is None:
        return False
    command, _ = evidence.stored_answer
    return command == "scan"


def open_scan(evidence: Evidence, summary: Summary) -> StoredScan:
    """Read the answer from a scan's evidence, and check it against the episodes.

    Raises:
        InputError: If it is a gate's.
    """
    scan, _ = open_stored_answer(evidence, summary)
    if not isinstance(scan, MarginsAnswer):
        place = format_path(evidence.folder)
        raise InputError(
            f"{place} holds a gate, which has no margins of its own. `situated show {place}` gives its verdict, and a "
            "scan without --against finds margins."
        )
    return StoredScan(evidence, scan.findings)


def compare_scans(old: StoredScan, new: StoredScan, options: Options) -> TwoScansFindings:
    """Compare two scans fault by fault.

    Raises:
        InputError: If a pass does not mean the same in both.
    """
    if rule_keys(old.evidence) != rule_keys(new.evidence) or old.findings.requirement != new.findings.requirement:
        raise InputError("the two scans have different success rules or requirements. Scan both by the same.")
    margin = options.choose_margin(DEFAULT_SCAN_MARGIN)
    old_margins = _extract_margins(old.findings)
    new_margins = _extract_margins(new.findings)
    changes = compare_margins(old_margins, new_margins, margin or 0)
    warnings = []
    if unlike := list_unlike_faults(changes):
        warnings.append(f"The two scans do not have {format_list(unlike)} alike, so that is undecided.")
    if rescaled := list_unlike_scales(old_margins, new_margins):
        warnings.append(
            f"Each scan sized {format_list(rescaled)} by its own controller's readings, and the channels' shares "
            "differ. To try both on one scale, use scan --against."
        )
    if old_margins.loss is not None and old_margins.loss == new_margins.loss:
        warnings.append(
            "Each scan's margins are losses from its own reference's rate. Where the second's is lower, none counts as "
            "kept."
        )
    if differ_in_setup(old.evidence, new.evidence):
        warnings.append("The two scans differ in their world or their stack, so a difference may be due to that.")
    return TwoScansFindings(
        folders=[format_path(old.evidence.folder), format_path(new.evidence.folder)],
        faults=changes,
        allowance=Allowance(margin=margin, fail_if=options.fail_if),
        warnings=warnings,
        stated=new.findings.stated,
    )


def _extract_margins(scan: Margins) -> ScannedMargins:
    return ScannedMargins(
        baseline=scan.baseline.verdict,
        reference_rate=scan.baseline.value or 0,
        loss=scan.loss if isinstance(scan, ScanFindings) else None,
        faults={name: _extract_fault(fault) for name, fault in scan.faults.items()},
    )


def _extract_fault(fault: FaultMargin) -> ScannedFault:
    rates = {Trial("search", probe.value, probe.seeds): probe.rate for probe in fault.edge.probes}
    for claim in ("pass", "fail"):
        for attempt in fault.edge.confirmation.attempts_at(claim):
            rates[Trial(claim, attempt.value, attempt.seeds)] = attempt.rate
    # A fault without an effect counts as passing over its whole range.
    last_pass = fault.last_pass if fault.has_effect else fault.end
    return ScannedFault(
        path=fault.path,
        others=fault.others,
        unit=fault.unit,
        start=fault.start,
        end=fault.end,
        step=fault.step,
        has_effect=fault.has_effect,
        last_pass=last_pass,
        estimate=fault.estimate,
        first_fail=fault.first_fail,
        rates=rates,
    )
