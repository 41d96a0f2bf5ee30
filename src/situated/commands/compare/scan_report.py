"""The report on two scans."""

from situated.analysis.margin_comparison import BaselineChange, Level, ScanChange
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
        old_pass, new_pass = change.last_pass
        old_fail, new_fail = change.first_fail
        levels = [format_level(level, change.unit) for level in (old_pass, old_fail, new_pass, new_fail)]
        rows.append([name, change.verdict, *levels])
    note = "Worse means that it now fails at a level up to which it passed before."
    if margin := findings.allowance.margin:
        note += f" Equivalent means that it is shown to keep {100 * (1 - margin):g}% of the margin."
    old_folder, new_folder = findings.folders
    return [
        Heading(f"The margins of {new_folder}, against those of {old_folder}"),
        Table(["fault", "verdict", "passed", "failed", "now passes", "now fails"], rows, left=2),
        Note(note),
    ]


def _describe_change(name: str, change: ScanChange) -> str:
    if isinstance(change, BaselineChange):
        return _describe_baselines(change)
    if not change.is_compared:
        return f"The two scans do not have {name} alike, so it was not compared."
    old_reach, new_reach = (_describe_reach(level, change.unit) for level in change.last_pass)
    words = f"For {name}, the first passed {old_reach}. The second passes {new_reach}"
    _, new_fail = change.first_fail
    if new_fail is not None:
        words += f", and fails at {format_level(new_fail, change.unit)}"
    return f"{words}. {SENTENCE_OF_VERDICT[change.verdict]}."


def _describe_reach(last_pass: Level | None, unit: str) -> str:
    if last_pass is None:
        return "nowhere"
    return f"as far as {format_level(last_pass, unit)}"


def _describe_baselines(change: BaselineChange) -> str:
    first_passes, second_passes = change.passes
    if first_passes:
        shortfall = "the second is not shown to"
    elif second_passes:
        shortfall = "the first is not shown to"
    else:
        shortfall = "neither is shown to"
    return f"With no fault added, {shortfall} pass, so no margins were compared."
