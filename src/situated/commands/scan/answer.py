"""The answer of `scan`: a datasheet."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from situated.analysis.summary import Summary
from situated.commands.scan.arms import BUDGET_LINE, list_failing_arms, name_arm
from situated.commands.scan.budget_sentences import explain_budget, summarise_budget
from situated.commands.scan.chart import draw_margins
from situated.commands.scan.claims import list_claims
from situated.commands.scan.findings import ScanFindings
from situated.commands.scan.sentences import (
    describe_margin,
    explain_stop,
    format_headroom,
    format_level,
    list_blind_spots,
    state_verdict,
)
from situated.commands.scan.stored_tests import TESTS_KEY
from situated.core.errors import FAILED, INCONCLUSIVE
from situated.core.text import format_count
from situated.evidence.beside import Question, list_side_seals, seal_of
from situated.evidence.layout import BUDGET_FILE
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims, StoredAnswer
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
    explain_passing,
)

_MOST_LEADING = 8
"""The most faults that the headline describes, however many fall short of their expected level."""
_EXIT_CODES = {"pass": 0, "fail": FAILED, "inconclusive": INCONCLUSIVE}
"""The exit code for each verdict of the baseline.

A fault that falls short of its expected level does not change the exit code.
"""


class Scan(StoredAnswer[ScanFindings]):
    """What `scan` found: a dict with the command's JSON, which prints as its report.

    `baseline` is the verdict with no fault added, and nothing is scanned unless that passes. `faults` gives each fault
    its `last_pass`, its `first_fail`, its `expected` level and its `headroom`, which is the margin as a multiple of
    that level. `weakest` names the faults that have an effect, with the least headroom first. `budget` has the `share`
    of every margin that passes with all faults at once, and `file` is where that stack was written.

    Attributes:
        table: A Polars frame with a row for each fault, the weakest first.
        figures: The report's Plotly figures, by title.

    Example:
        >>> import situated
        >>> answer = situated.scan("tracker-settle", only=["sensor-delay"], set={"sensor.noise.std": 0})
        >>> answer["baseline"]["verdict"]
        'pass'
        >>> answer.table.select("fault", "last_pass", "first_fail").rows()
        [('sensor-delay', 1, 2)]
    """

    findings_type = ScanFindings
    question = Question("scan")
    title = "The margins"
    shows_outcomes = False

    def __init__(self, keys: Mapping[str, Any]) -> None:
        super().__init__(keys)
        self.pop(TESTS_KEY, None)  # Only the check of a stored scan needs those, and it reads them from the evidence.

    @property
    def table(self) -> pl.DataFrame:
        """A row for each fault, the weakest first and those without an effect last."""
        rows = []
        for name in dict.fromkeys([*self.findings.weakest, *self.findings.faults]):
            fault = self.findings.faults[name]
            rows.append(
                {
                    "fault": name,
                    "path": fault.path,
                    "unit": fault.unit,
                    "last_pass": fault.last_pass,
                    "first_fail": fault.first_fail,
                    "expected": fault.expected,
                    "headroom": fault.headroom,
                    "has_effect": fault.has_effect,
                }
            )
        return pl.DataFrame(rows, infer_schema_length=None)

    def describe_size(self) -> str:
        episodes = format_count(self.findings.episodes, "episode")
        return f"{episodes} on {format_count(len(self.findings.faults), 'fault')}"

    def exit_code(self) -> int:
        if code := super().exit_code():
            return code
        return _EXIT_CODES[self.findings.baseline.verdict]

    def heading(self) -> str:
        return f"{self.findings.name}: scan"

    def headline(self) -> list[Element]:
        findings = self.findings
        if findings.baseline.verdict != "pass":
            return explain_stop(findings.baseline, findings.requirement)
        if not findings.weakest:
            return [Lead("None of the faults has any effect on this world.")]
        headline = [state_verdict(findings), self._describe_weakest_links()]
        if findings.budget and findings.budget.is_informative:
            headline.append(Paragraph(summarise_budget(findings.budget, findings.faults)))
        return [*headline, explain_passing(self.findings.requirement, self.findings.confidence)]

    def elements(self, everything: bool = False) -> list[Element]:
        report = self._list_details()
        if everything:
            report.append(self._tabulate_reasons())
        elif self.findings.faults:
            report.append(Note("--all gives the reason for each expected level."))
        if self.findings.file:
            report.append(Paragraph(f"Those faults together are in {self.findings.file}, to test or train against."))
        return report

    def page_elements(self) -> list[Element]:
        page = self._list_details(links_to_viewer=True)
        if reasons := self._tabulate_reasons():
            page.append(Box("details", [reasons], Paragraph("The expected levels")))
        return page

    def featured_arms(self, reference: str) -> list[str]:
        return [reference, *list_failing_arms(self.findings.faults, self.findings.budget)]

    def charts(self) -> Iterator[Chart]:
        faults = self.findings.faults
        with_expected_level = {
            name: faults[name] for name in self.findings.weakest if faults[name].expected is not None
        }
        if with_expected_level:
            yield draw_margins(with_expected_level)

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        return list_claims(self.findings, evidence, summary, sides)

    def changed_files(self, evidence: Evidence) -> Iterator[str]:
        path = evidence.folder / BUDGET_FILE
        seal = list_side_seals(evidence).get(BUDGET_FILE)
        if seal and not (path.is_file() and seal_of(path) == seal):
            yield f"{BUDGET_FILE} is missing, or is not the budget that was found."

    def _describe_weakest_links(self) -> Element:
        """Give a paragraph on each of the weakest few faults, or on more if more fall short."""
        findings = self.findings
        short = {*findings.list_faults_judged("fail"), *findings.list_faults_judged("inconclusive")}
        # A fault that never failed and meets its expected level sorts last: it is no weak link, however short its
        # range.
        names = sorted(
            findings.weakest, key=lambda name: findings.faults[name].first_fail is None and name not in short
        )
        count = max(MOST_LEADING_FINDINGS, min(len(short), _MOST_LEADING))

        paragraphs: list[Element] = []
        for name in names[:count]:
            fault = findings.faults[name]
            failing_changes = ""
            if fault.first_fail is not None:
                failing_changes = self.changes(name_arm(name, fault.first_fail))
            paragraphs.append(Spans([Heading(name), Paragraph(f": {describe_margin(fault, failing_changes)}")]))
        lead = "These are its weakest links." if len(paragraphs) > 1 else "This is its weakest link."
        return [Lead(lead), *paragraphs]

    def _list_details(self, *, links_to_viewer: bool = False) -> list[Element]:
        """Give what both the terminal and the page have below the headline."""
        findings = self.findings
        if findings.baseline.verdict != "pass":
            return []
        details = [self._tabulate_margins()]
        budget = findings.budget
        if budget and budget.is_informative:
            details.append([Heading("All faults together"), Paragraph(" ".join(explain_budget(budget)))])
            if links_to_viewer and budget.first_fail is not None:
                arm = name_arm(BUDGET_LINE, budget.first_fail)
                details.append(Spans([EpisodeLink("Play an episode that fails just beyond the budget.", arm)]))
        details.append([Heading("What the scan could have missed"), *map(Paragraph, list_blind_spots(findings))])
        details.append(Note(f"It ran {format_count(findings.episodes, 'episode')}."))
        return details

    def _tabulate_margins(self) -> Element:
        rows: list[list[str | Element]] = []
        for name in self.findings.weakest:
            fault = self.findings.faults[name]
            headroom = Verdict(format_headroom(fault), fault.expected_verdict or "inconclusive")
            last_pass = format_level(fault.last_pass, fault.unit)
            first_fail = format_level(fault.first_fail, fault.unit)
            failure: str | Element = first_fail
            if fault.first_fail is not None:
                failure = EpisodeLink(first_fail, name_arm(name, fault.first_fail))
            rows.append([name, headroom, last_pass, failure, format_level(fault.expected, fault.unit)])
        if not rows:
            return None
        note = (
            "Each last pass and first failure is exact, or was confirmed on fresh seeds. Between the two, nothing is "
            "claimed. Headroom is how far the fault can go, as a multiple of how far it is expected to. An x "
            "means times the model's value."
        )
        return [Table(["fault", "headroom", "last pass", "first failure", "expected"], rows), Note(note)]

    def _tabulate_reasons(self) -> Element:
        """Say where each expected level comes from."""
        rows = [
            [name, fault.path, fault.expected_because or "the study says"]
            for name, fault in self.findings.faults.items()
            if fault.expected is not None
        ]
        if not rows:
            return None
        return Table(["fault", "what it changes", "why that level is expected"], rows, left=3)
