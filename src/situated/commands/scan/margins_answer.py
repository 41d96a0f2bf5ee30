"""What the answer of a scan has in any release: its margins, as a table, in sentences and in a figure."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Self, TypeVar

import polars as pl

from situated.analysis.scans.edges import name_arm
from situated.analysis.scans.outcomes import TERMINATED
from situated.analysis.stats import terms
from situated.commands.scan.chart import draw_margins
from situated.commands.scan.findings import FaultMargin, Margins
from situated.commands.scan.margin_sentences import (
    describe_expected,
    describe_failure,
    describe_reach,
    describe_way,
    format_headroom,
    format_level,
)
from situated.core.errors import FAILED, INCONCLUSIVE
from situated.core.text import format_count
from situated.evidence.beside import Question, list_side_seals, seal_of
from situated.evidence.layout import ANSWER_FILES
from situated.evidence.reader import Evidence
from situated.reporting.answer import StoredAnswer
from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import (
    MOST_LEADING_FINDINGS,
    Box,
    Element,
    EpisodeLink,
    Heading,
    Lead,
    Note,
    Paragraph,
    Spans,
    Table,
    Verdict,
)

MarginsT = TypeVar("MarginsT", bound=Margins, covariant=True)

EXIT_CODES = {"pass": 0, "fail": FAILED, "inconclusive": INCONCLUSIVE, None: INCONCLUSIVE}
"""The exit code for each verdict."""
_MOST_LEADING = 8
"""The most faults that the headline describes, however many fall short of their expected level."""
_TABLE_COLUMNS = (
    "path",
    "unit",
    "last_pass",
    "first_fail",
    "expected",
    "headroom",
    "has_effect",
    "estimate",
    "at_expected",
    "fails_by",
    "falls_at",
)


def list_failing_arms(faults: Mapping[str, FaultMargin], weakest: Sequence[str]) -> list[str]:
    """Name the arm of each fault's first failure, the weakest first."""
    failures = ((name, faults[name].first_fail) for name in weakest)
    return [name_arm(name, value) for name, value in failures if value is not None]


class MarginsAnswer(StoredAnswer[MarginsT]):
    """A stored answer with a margin for each of some faults. A subclass says what comes before and after those."""

    question = Question("scan")
    title = "The margins"
    shows_outcomes = False
    tasks = 1
    """How many episodes each seed has."""
    limits: Sequence[str] = ()
    """The metrics on which the success rule has a limit."""
    can_fall = False
    """Whether the world is a robot, so that an episode which it terminates is a fall."""

    def attach_evidence(self, evidence: Evidence, sides: Mapping[str, Evidence]) -> Self:
        self.tasks = evidence.tasks
        self.limits = list(evidence.study.success.get("limits", ()))
        self.can_fall = evidence.world.is_robot
        return super().attach_evidence(evidence, sides)

    def judge_expected(self, fault: FaultMargin) -> terms.Verdict | None:
        """Say what is shown of a fault's expected level."""
        return fault.at_expected

    def list_details(self) -> list[Element]:
        """Give what both the terminal and the page have below the headline."""
        raise NotImplementedError

    @property
    def table(self) -> pl.DataFrame:
        """A row for each fault, the weakest first and those without an effect last."""
        rows = []
        for name in dict.fromkeys([*self.findings.weakest, *self.findings.faults]):
            fault = self.findings.faults[name]
            rows.append({"fault": name} | {column: getattr(fault, column) for column in _TABLE_COLUMNS})
        return pl.DataFrame(rows, infer_schema_length=None)

    def describe_size(self) -> str:
        episodes = format_count(self.findings.episodes, "episode")
        return f"{episodes} on {format_count(len(self.findings.faults), 'fault')}"

    def exit_code(self) -> int:
        return super().exit_code() or EXIT_CODES[self.choose_exit_verdict()]

    def choose_exit_verdict(self) -> terms.Verdict | None:
        """Give the verdict that the exit code follows. A small margin is a result, and no error."""
        return self.findings.baseline.verdict

    def heading(self) -> str:
        return f"{self.findings.name}: scan"

    def elements(self, everything: bool = False) -> list[Element]:
        report = self.list_details()
        if everything:
            report += self.list_small_print()
        elif any(self.list_small_print()):
            report.append(
                Note("--all also gives the ranges, where each expected level comes from, and what was left out.")
            )
        return report

    def page_elements(self) -> list[Element]:
        page = self.list_details()
        if any(small_print := self.list_small_print()):
            page.append(Box("details", small_print, Paragraph("The levels that were assumed, and what was left out")))
        return page

    def list_small_print(self) -> list[Element]:
        """Give what a page folds away, and a terminal shows only on request."""
        rows = []
        for name, fault in self.findings.faults.items():
            if fault.expected is not None:
                source = f"a rule of thumb: {fault.expected_because}" if fault.expected_because else "the study"
                rows.append([name, fault.path, source])
        if not rows:
            return []
        return [Table(["fault", "what it changes", "where its expected level comes from"], rows, left=3)]

    def featured_arms(self, reference: str) -> list[str]:
        return [reference, *list_failing_arms(self.findings.faults, self.findings.weakest)]

    def charts(self) -> Iterator[Chart]:
        faults = self.findings.faults
        drawn = {name: faults[name] for name in self.findings.weakest if faults[name].expected is not None}
        if drawn:
            yield draw_margins(drawn, [self.judge_expected(fault) for fault in drawn.values()])

    def changed_files(self, evidence: Evidence) -> Iterator[str]:
        seals = list_side_seals(evidence)
        for name in ANSWER_FILES["scan"]:
            path = evidence.folder / name
            if seals.get(name) and not (path.is_file() and seal_of(path) == seals[name]):
                yield f"{name} is missing, or is not the stack that was found."

    def describe_way(self, way: str) -> str:
        """Say what some episodes did that failed in one way, as in "fell"."""
        return describe_way(way, self.limits, is_robot=self.can_fall)

    def describe_weakest_links(self) -> Element:
        """Give a paragraph on each of the weakest few faults, or on more if more fail at their expected level."""
        faults = self.findings.faults
        short = {name for name in self.findings.weakest if self.judge_expected(faults[name]) == "fail"}
        # A fault that never failed is no weak link, however short its range.
        names = sorted(self.findings.weakest, key=lambda name: (name not in short, faults[name].first_fail is None))
        count = max(MOST_LEADING_FINDINGS, min(len(short), _MOST_LEADING))
        paragraphs: list[Element] = [
            Spans([Heading(name), Paragraph(f": {self._describe_margin(name)}")]) for name in names[:count]
        ]
        lead = "these are its weakest links" if len(paragraphs) > 1 else "this is its weakest link"
        return [Lead(f"With one fault at a time, {lead}."), *paragraphs]

    def _describe_margin(self, name: str) -> str:
        fault = self.findings.faults[name]
        sentences = [describe_reach(fault)]
        if fault.first_fail is not None:
            how = self.describe_way(fault.fails_by) if fault.fails_by else None
            sentences.append(describe_failure(fault, self.changes(name_arm(name, fault.first_fail)), self.tasks, how))
        if verdict := self.judge_expected(fault):
            sentences.append(describe_expected(fault, verdict))
        return " ".join(sentences)

    def tabulate_margins(self) -> Element:
        """Lay out a row for each fault that has an effect. A column that no fault has a value for is left out."""
        rows = [self._list_cells(name) for name in self.findings.weakest]
        if not rows:
            return None
        headers = [header for header in rows[0] if any(row[header] != "-" for row in rows)]
        notes = [
            "A last pass and a first failure are exact, or were shown on fresh seeds. Between the two, nothing is "
            "claimed. Headroom is how far the fault can go, as a multiple of how far it is expected to."
        ]
        if "estimate" in headers:
            notes.append("A ~ marks an estimate, which is no pass.")
        if any(self.findings.faults[name].expected_because for name in self.findings.weakest):
            notes.append("A * marks a rule of thumb.")
        if any(self.findings.faults[name].unit == "x" for name in self.findings.weakest):
            notes.append("An x means times the model's value.")
        return [Table(headers, [[row[header] for header in headers] for row in rows]), Note(" ".join(notes))]

    def _list_cells(self, name: str) -> dict[str, str | Element]:
        fault = self.findings.faults[name]
        cells: dict[str, str | Element] = {
            "fault": name,
            "expected": format_level(fault.expected, fault.unit),
            "headroom": "-",
            "last pass": format_level(fault.last_pass, fault.unit),
            "estimate": _format_estimate(fault.estimate, fault.unit),
            "first failure": "-",
            "by": fault.fails_by or "-",
            "half fall at": _format_estimate(fault.falls_at, fault.unit),
        }
        if fault.expected is not None and fault.expected_because:
            cells["expected"] = f"{cells['expected']}*"
        if fault.headroom is not None:
            cells["headroom"] = Verdict(format_headroom(fault), self.judge_expected(fault) or "none")
        if fault.first_fail is not None:
            level = format_level(fault.first_fail, fault.unit)
            cells["first failure"] = EpisodeLink(level, name_arm(name, fault.first_fail))
        if self.can_fall and fault.fails_by == TERMINATED:
            cells["by"] = "falling"
        return cells


def _format_estimate(value: float | None, unit: str) -> str:
    return "-" if value is None else f"~{format_level(value, unit)}"
