"""A scan's verdict and its margins, in words."""

from collections.abc import Iterator, Sequence

from situated.analysis.stats.terms import Verdict
from situated.commands.scan.findings import Baseline, FaultMargin, ScanFindings, Value
from situated.core.errors import format_list
from situated.core.text import format_count
from situated.reporting import elements
from situated.reporting.elements import Element, Heading, Paragraph, state_no_verdict
from situated.reporting.numbers import format_percent

_MOST_LISTED = 4
_MOST_IDLE_LISTED = 64
_MOST_SHORT_HEADROOM = 0.99
"""The most that is printed for a headroom that falls short, so that it is never rounded up to 1."""
_RELATIONS: dict[Verdict, str] = {"pass": "is met", "fail": "is NOT met", "inconclusive": "is undecided"}


def format_level(value: float | None, unit: str) -> str:
    """Write a fault's value with its unit, as in "20 ms", "1.5x" or "5%". No value is written as a dash."""
    if value is None:
        return "-"
    if unit == "share":
        return f"{100 * value:.6g}%"
    if unit in ("", "x"):
        return f"{value:.6g}{unit}"
    if unit == "steps" and value == 1:
        return "1 step"
    return f"{value:.6g} {unit}"


def format_headroom(fault: FaultMargin) -> str:
    """Write a fault's headroom to two digits. It follows ">" if the fault passes as far as it was taken."""
    if fault.headroom is None:
        return "-"
    rounded = float(format(fault.headroom, ".2g"))
    if fault.expected_verdict != "pass":
        rounded = min(rounded, _MOST_SHORT_HEADROOM)
    if fault.last_pass == fault.end:
        return f">{rounded:g}"
    return f"{rounded:g}"


def explain_stop(baseline: Baseline, requirement: str) -> list[Element]:
    """Say that nothing was scanned because the reference does not pass, and what may be wrong."""
    how = "fails" if baseline.verdict == "fail" else "is not shown to pass"
    grounds = (
        f"It needs {requirement}, and had {format_percent(baseline.value)} in "
        f"{format_count(baseline.episodes, 'episode')}."
    )
    if baseline.reason:
        grounds += f" {baseline.reason.capitalize()}."
    report: list[Element] = [
        elements.Verdict(f"The reference {how} with no fault added, so nothing was scanned.", baseline.verdict),
        Paragraph(grounds),
    ]
    if worst := baseline.worst:
        report.append(Paragraph(f"Its worst episode is task {worst.task}, seed {worst.seed}: {worst.why}."))
    if baseline.causes:
        report.append([Heading("Likely causes"), *map(Paragraph, baseline.causes)])
    return report


def state_verdict(findings: ScanFindings) -> Element:
    """Say whether the controller tolerates the expected levels, in a scan whose baseline passes."""
    verdict = findings.verdict
    if verdict is None:
        remedy = "To set one, give the fault an expected value in its [scan] table."
        return state_no_verdict("No expected level was set", remedy)
    if verdict == "pass":
        return elements.Verdict("It tolerates as much of each fault as is expected in service, one at a time.", verdict)

    how = "does not" if verdict == "fail" else "may not"
    shortfall = _describe_expected_levels(findings.list_faults_judged(verdict))
    report: list[Element] = [elements.Verdict(f"It {how} tolerate {shortfall} expected in service.", verdict)]

    others = []
    undecided = findings.list_faults_judged("inconclusive")
    if verdict == "fail" and undecided:
        others.append(f"For {format_list(undecided, _MOST_LISTED)}, that is undecided.")
    if passed := findings.list_faults_judged("pass"):
        others.append(f"It tolerates the expected level of {format_count(len(passed), 'other fault')}, one at a time.")
    if others:
        report.append(Paragraph(" ".join(others)))
    return report


def _describe_expected_levels(names: Sequence[str]) -> str:
    """Give the words between "tolerate" and "expected", as in "as much jitter as is" or "gain as low as is"."""
    if len(names) > 1:
        return f"the levels of {format_list(names, _MOST_LISTED)} that are"
    quantity, _, side = names[0].rpartition("-")
    if quantity and side in ("low", "high"):
        return f"{quantity} as {side} as is"
    return f"as much {names[0]} as is"


def describe_margin(fault: FaultMargin, failing_changes: str) -> str:
    """Say where a fault fails, how far it passes and whether that is enough.

    `failing_changes` is what the arm of its first failure changes, in words. If that is empty, the value is given.
    """
    sentences = []
    if fault.first_fail is not None:
        sentences.append(_describe_failure(fault, failing_changes))
    sentences.append(_describe_pass(fault))
    if verdict := fault.expected_verdict:
        sentences.append(f"The expected {format_level(fault.expected, fault.unit)} {_RELATIONS[verdict]}.")
    return " ".join(sentences)


def _describe_failure(fault: FaultMargin, changes: str) -> str:
    if not changes:
        changes = format_level(fault.first_fail, fault.unit)
    rate = fault.edge.confirmation.failures[-1].rate
    if not rate:
        return f"With {changes}, no episode succeeded."
    return f"With {changes}, {format_percent(round(1 - rate, 12))} of the episodes did not succeed."


def _describe_pass(fault: FaultMargin) -> str:
    if fault.last_pass is None:
        return "It is not shown to pass anywhere."

    attempts = fault.edge.confirmation.passes
    if fault.last_pass == fault.start and attempts:
        words = f"No level beyond {format_level(fault.start, fault.unit)} is shown to pass"
        nearest = attempts[-1]
        if nearest.value != fault.start:
            words += f", although {format_percent(nearest.rate)} succeeded at {format_level(nearest.value, fault.unit)}"
        return f"{words}."

    direction = "up" if fault.end > fault.start else "down"
    words = f"It passes {direction} to {format_level(fault.last_pass, fault.unit)}"
    if fault.last_pass == fault.end:
        words += ", which is as far as it was taken"
    return f"{words}."


def list_blind_spots(findings: ScanFindings) -> Iterator[str]:
    """Give a paragraph for each thing that the scan could have missed."""
    if idle := [name for name, fault in findings.faults.items() if not fault.has_effect]:
        yield (
            f"These had no effect: {format_list(idle, _MOST_IDLE_LISTED)}. The true states were the reference's in "
            "every episode that was tried, so this world or this controller does not seem to feel that. It is no sign "
            "of robustness."
        )
    for name, fault in findings.faults.items():
        if fault.edge.islands:
            yield _describe_islands(name, fault.edge.islands, fault.unit)
    if findings.budget and findings.budget.edge.islands:
        yield _describe_islands("of every fault together", findings.budget.edge.islands, unit="")
    # Stored scans are shown with these figures too, so a search that looks less closely must store its own.
    yield (
        "Inside each margin, values at most about a seventh of it apart were tried on 2 seeds or more. A narrower band "
        "of failures would not show, and nor would one where failures are rare. `situated margin` looks closely at one "
        "fault."
    )


def _describe_islands(name: str, islands: Sequence[Value], unit: str) -> str:
    places = format_list((format_level(value, unit) for value in islands), _MOST_LISTED)
    return f"More {name} is not always worse: beyond its first failure, a few episodes succeeded at {places}."
