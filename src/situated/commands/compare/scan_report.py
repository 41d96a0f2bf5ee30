"""The report on two scans."""

from situated.analysis.margin_comparison import BaselineChange, ScanChange
from situated.commands.compare.findings import TwoScansFindings
from situated.commands.compare.verdicts import SENTENCE_OF_VERDICT, rank_verdict, tally_verdicts
from situated.commands.scan.margin_sentences import format_level
from situated.reporting.elements import MOST_LEADING_FINDINGS, Element, Heading, Note, Paragraph, Table


def summarise_scans(findings: TwoScansFindings) -> Element:
    """Tally the faults' verdicts, and describe the worst few."""
    faults = findings.faults
    tally = tally_verdicts([change.verdict for change in faults.values()], "margin")
    worst_first = sorted(faults, key=lambda name: rank_verdict(faults[name].verdict))
    return [tally, *(Paragraph(_describe_change(name, faults[name])) for name in worst_first[:MOST_LEADING_FINDINGS])]


def lay_out_scans(findings: TwoScansFindings) -> Element:
    """Tabulate each fault's edge in both scans, with the faults that are worse first."""
    rows = []
    for name, change in sorted(findings.faults.items(), key=lambda entry: entry[1].verdict != "worse"):
        old_pass, new_pass = (_format_pass(change, side) for side in (0, 1))
        old_fail, new_fail = (format_level(level, change.unit) for level in change.first_fail)
        rows.append([name, change.verdict, old_pass, old_fail, new_pass, new_fail])
    note = "Worse means that it now fails at a level up to which it passed before."
    if margin := findings.allowance.margin:
        note += f" Equivalent means that it is shown to keep {100 * (1 - margin):g}% of the margin."
    if any(_is_estimated(change, side) for change in findings.faults.values() for side in (0, 1)):
        note += " A ~ marks an estimate, which is no pass."
    if any(change.verdict == "undecided" for change in findings.faults.values()):
        note += " `situated scan --against` runs both on the same seeds, and decides more."
    old_folder, new_folder = findings.folders
    return [
        Heading(f"The margins of {new_folder}, against those of {old_folder}"),
        Table(["fault", "verdict", "passed", "failed", "now passes", "now fails"], rows, left=2),
        Note(note),
    ]


def _is_estimated(change: ScanChange, side: int) -> bool:
    return change.last_pass[side] is None and change.estimate[side] is not None


def _format_pass(change: ScanChange, side: int) -> str:
    if _is_estimated(change, side):
        return f"~{format_level(change.estimate[side], change.unit)}"
    return format_level(change.last_pass[side], change.unit)


def _describe_change(name: str, change: ScanChange) -> str:
    if isinstance(change, BaselineChange):
        return _describe_baselines(change)
    if not change.is_compared:
        return f"The two scans do not have {name} alike, so it was not compared."
    words = f"For {name}, the first {_describe_reach(change, 0, 'passed')}. "
    words += f"The second {_describe_reach(change, 1, 'passes')}"
    _, new_fail = change.first_fail
    if new_fail is not None:
        words += f", and fails at {format_level(new_fail, change.unit)}"
    return f"{words}. {SENTENCE_OF_VERDICT[change.verdict]}."


def _describe_reach(change: ScanChange, side: int, verb: str) -> str:
    if _is_estimated(change, side):
        return f"has only an estimate, of {format_level(change.estimate[side], change.unit)}"
    if change.last_pass[side] is None:
        return f"{verb} nowhere"
    return f"{verb} as far as {format_level(change.last_pass[side], change.unit)}"


def _describe_baselines(change: BaselineChange) -> str:
    first_passes, second_passes = change.passes
    if first_passes:
        shortfall = "the second is not shown to"
    elif second_passes:
        shortfall = "the first is not shown to"
    else:
        shortfall = "neither is shown to"
    return f"With no fault added, {shortfall} pass, so no margins were compared."
