"""What the answer of a scan has in any release: its margins, as a table, in sentences and in a figure."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, TypeVar

import polars as pl

from situated.analysis.scans.edges import name_arm
from situated.analysis.stats import terms
from situated.commands.scan.chart import draw_margins
from situated.commands.scan.fault_findings import FaultMargin
from situated.commands.scan.findings import Margins
from situated.commands.scan.margin_sentences import adds_to_stack, describe_expected, describe_failure, describe_reach
from situated.commands.scan.margin_tables import Faults, Verdicts, tabulate_margins, tabulate_sources
from situated.commands.scan.ways import Ways
from situated.core.errors import FAILED, INCONCLUSIVE
from situated.core.paths import format_path
from situated.core.text import format_count
from situated.evidence.beside import Question, list_side_seals, seal_of
from situated.evidence.layout import ANSWER_FILES, BUDGET_FILE, SERVICE_FILE
from situated.evidence.reader import Evidence
from situated.reporting.answer import StoredAnswer
from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import MOST_LEADING_FINDINGS, Box, Element, Heading, Note, Paragraph, Spans
from situated.reporting.phrases import join_with_and

MarginsT = TypeVar("MarginsT", bound=Margins, covariant=True)

EXIT_CODES = {"pass": 0, "fail": FAILED, "inconclusive": INCONCLUSIVE, None: INCONCLUSIVE}
"""The exit code for each verdict."""
_MOST_LEADING = 8
"""The most faults that the headline describes, however many fall short of their expected level."""
_FILE_LABELS = {SERVICE_FILE: "Service", BUDGET_FILE: "Budget"}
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
    ways = Ways()
    _paths: Mapping[str, str]
    _own_stack: Mapping[str, Mapping[str, Any]]

    def attach_evidence(self, evidence: Evidence, sides: Mapping[str, Evidence]) -> Self:
        self.tasks = evidence.tasks
        self.ways = Ways.of(evidence)
        self._own_stack = evidence.reference["stack"]
        paths = (evidence.folder / name for name in _FILE_LABELS)
        self._paths = {path.name: format_path(path) for path in paths if path.is_file()}
        return super().attach_evidence(evidence, sides)

    def find_files(self) -> Mapping[str, str]:
        """Give the path of each stack that the scan wrote, by its name. A page must hold only the names."""
        is_temporary = "folder" in self and self.folder is None
        if is_temporary or not self["budget"]:
            return {}
        return self._paths

    def rank_faults(self) -> Faults:
        """Give the faults that have an effect, the weakest first."""
        return {name: self.findings.faults[name] for name in self.findings.weakest}

    def _judge_faults(self) -> Verdicts:
        return {name: self.judge_expected(fault) for name, fault in self.findings.faults.items()}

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
            report += self.list_small_print().values()
        elif topics := list(self.list_small_print()):
            report.append(Note(f"--all also gives {join_with_and(topics)}."))
        if files := self.find_files():
            report.append([Paragraph(f"{_FILE_LABELS[name]}: {path}") for name, path in files.items()])
        return report

    def page_elements(self) -> list[Element]:
        page = self.list_details()
        for topic, content in self.list_small_print().items():
            page.append(Box("details", [content], Paragraph(f"{topic[0].upper()}{topic[1:]}")))
        return page

    def list_small_print(self) -> dict[str, Element]:
        """Give what a page folds away, and a terminal shows only on request, by a phrase that names it."""
        if sources := tabulate_sources(self.findings.faults):
            return {"where the expected levels come from": sources}
        return {}

    def featured_arms(self, reference: str) -> list[str]:
        return [reference, *list_failing_arms(self.findings.faults, self.findings.weakest)]

    def charts(self) -> Iterator[Chart]:
        if any(fault.expected is not None for fault in self.rank_faults().values()):
            yield draw_margins(self.rank_faults(), self._judge_faults())

    def changed_files(self, evidence: Evidence) -> Iterator[str]:
        seals = list_side_seals(evidence)
        for name in ANSWER_FILES["scan"]:
            path = evidence.folder / name
            if seals.get(name) and not (path.is_file() and seal_of(path) == seals[name]):
                yield f"{name} is missing, or is not the stack that was found."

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
        links = "links" if len(paragraphs) > 1 else "link"
        return [Heading(f"Its weakest {links}, with one fault at a time"), *paragraphs]

    def _describe_margin(self, name: str) -> str:
        fault = self.findings.faults[name]
        sentences = [describe_reach(fault, self.tasks)]
        if fault.first_fail is not None:
            how = self.ways.describe(fault.fails_by) if fault.fails_by else None
            sentences.append(describe_failure(fault, self.changes(name_arm(name, fault.first_fail)), self.tasks, how))
        if verdict := self.judge_expected(fault):
            sentences.append(describe_expected(fault, verdict))
        return " ".join(sentences)

    def tabulate_margins(self) -> list[Element]:
        """Lay out a row for each fault that has an effect."""
        tables = tabulate_margins(self.rank_faults(), self._judge_faults())
        if further := [name for name, fault in self.rank_faults().items() if adds_to_stack(fault, self._own_stack)]:
            tables.append(Note(f"The levels of {join_with_and(further)} come on top of what [stack] has already."))
        return tables
