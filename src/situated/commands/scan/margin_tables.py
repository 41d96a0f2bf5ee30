"""A scan's margins as tables. Proved and estimated ones are kept apart, so that no estimate can be read as a pass."""

from collections.abc import Iterator, Mapping

from situated.analysis.scans.edges import Value, name_arm
from situated.analysis.stats import terms
from situated.commands.scan.fault_findings import FaultMargin
from situated.commands.scan.margin_sentences import RELATIONS, format_level
from situated.commands.scan.ways import Ways
from situated.core.rounding import round_to_digits
from situated.core.text import format_count
from situated.reporting.elements import Element, EpisodeLink, Heading, Note, Paragraph, Table, Verdict
from situated.reporting.phrases import join_with_and

Faults = Mapping[str, FaultMargin]
"""Faults by name, in the order in which they are shown."""
Verdicts = Mapping[str, terms.Verdict | None]
"""By name, what is shown of each fault's expected level."""

_SUFFIXES = ("", "x", "share")
"""The units that are short enough to go with each number. Any other goes with the fault's name."""
_MOST_SHORT_HEADROOM = 0.99
"""The most that is printed for a headroom that falls short, so that it is never rounded up to 1."""


def is_estimated(fault: FaultMargin) -> bool:
    """Say whether a fault's margin is an estimate, for want of a last pass."""
    return fault.last_pass is None and fault.estimate is not None


def tabulate_margins(faults: Faults, verdicts: Verdicts) -> list[Element]:
    """Lay out a table of the proved margins, one of the estimated ones, and the key to both."""
    if not faults:
        return []
    proved = {name: fault for name, fault in faults.items() if not is_estimated(fault)}
    estimated = {name: fault for name, fault in faults.items() if is_estimated(fault)}
    report: list[Element] = []
    if proved:
        report.append([Heading("Proved margins"), _tabulate(proved, verdicts, "last pass")])
    if estimated:
        heading = Heading("Estimated margins, which are not shown to pass")
        report.append([heading, _tabulate(estimated, verdicts, "estimate")])
    report.append(Note(" ".join(_explain_columns(faults))))
    if words := " ".join(_describe_expected_levels(faults, verdicts)):
        report.append(Paragraph(words))
    return report


def _tabulate(faults: Faults, verdicts: Verdicts, reach_header: str) -> Table:
    headers = ["fault", "expected", reach_header, "first failure", "headroom"]
    return Table(headers, [_list_cells(name, fault, verdicts[name]) for name, fault in faults.items()])


def _list_cells(name: str, fault: FaultMargin, verdict: terms.Verdict | None) -> list[str | Element]:
    label = name if fault.unit in _SUFFIXES else f"{name} ({fault.unit})"
    expected = _format_cell(fault, fault.expected)
    if fault.expected is not None and fault.expected_because:
        expected += "*"
    failure: str | Element = _format_cell(fault, None)
    if fault.first_fail is not None:
        failure = EpisodeLink(_format_cell(fault, fault.first_fail), name_arm(name, fault.first_fail))
    headroom: str | Element = _format_headroom(fault)
    if fault.headroom is not None and verdict and not is_estimated(fault):
        headroom = Verdict(_format_headroom(fault), verdict)
    return [label, expected, _format_cell(fault, fault.reach), failure, headroom]


def _format_cell(fault: FaultMargin, value: Value | None) -> str:
    if value is None:
        return "none"
    return format_level(value, fault.unit if fault.unit in _SUFFIXES else "")


def _format_headroom(fault: FaultMargin) -> str:
    """Write a fault's headroom to two digits. It follows ">" if its margin is the end of its range."""
    if fault.headroom is None:
        return "-"
    rounded = round_to_digits(fault.headroom, 2)
    if round(fault.headroom, 9) < 1:  # A headroom of exactly 1 can come out a little lower.
        rounded = min(rounded, _MOST_SHORT_HEADROOM)
    return f">{rounded:g}" if fault.reach == fault.end else f"{rounded:g}"


def _explain_columns(faults: Faults) -> Iterator[str]:
    yield "A last pass and a first failure are exact, or were shown on fresh seeds. Nothing is claimed between them."
    yield "Headroom is how far the fault can go, as a multiple of how far it is expected to."
    if any(fault.expected is not None and fault.expected_because for fault in faults.values()):
        yield "A * marks a built-in rule of thumb."
    if any(fault.headroom is not None and fault.reach == fault.end for fault in faults.values()):
        yield "A > marks a margin at the end of the range that was scanned."
    if any(fault.unit == "x" for fault in faults.values()):
        yield "An x means times the nominal value."


def _describe_expected_levels(faults: Faults, verdicts: Verdicts) -> Iterator[str]:
    """Say what is shown of the expected levels. A terminal may have no colours to tell that."""
    subject = "With one fault at a time, the expected level"
    for verdict, relation in RELATIONS.items():
        if names := [name for name in faults if verdicts[name] == verdict]:
            yield f"{subject} is {relation} for {join_with_and(names)}."
            subject = "It"
    if untested := sum(fault.expected is not None and verdicts[name] is None for name, fault in faults.items()):
        yield f"{subject} was not tested for {format_count(untested, 'fault')}."


def describe_ways(faults: Faults, ways: Ways) -> Element:
    """Group the faults by how the episodes at their first failure most often failed."""
    names_by_words: dict[str, list[str]] = {}
    for name, fault in faults.items():
        if fault.fails_by:
            names_by_words.setdefault(ways.describe(fault.fails_by), []).append(name)
    if not names_by_words:
        return None
    report: list[Element] = [Heading("How it fails at the first failures")]
    for words, names in names_by_words.items():
        report.append(Paragraph(f"For {join_with_and(names)}, the failed episodes most often {words}."))
    return report


def tabulate_falls(faults: Faults) -> Element:
    """Lay out the estimated level at which half of a robot's episodes fall, for the faults that have one."""
    rows = [
        [name, format_level(fault.falls_at, fault.unit)] for name, fault in faults.items() if fault.falls_at is not None
    ]
    if not rows:
        return None
    return Table(["fault", "half of the episodes fall at about"], rows)


def tabulate_sources(faults: Faults) -> Element:
    """Lay out what each fault changes, and where its expected level comes from."""
    rows = []
    for name, fault in faults.items():
        if fault.expected is not None:
            source = f"a rule of thumb: {fault.expected_because}" if fault.expected_because else "the study"
            rows.append([name, fault.path, source])
    if not rows:
        return None
    return Table(["fault", "what it changes", "its expected level is from"], rows, left=3)
