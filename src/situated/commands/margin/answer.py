"""The answer of `margin`."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import polars as pl

from situated.analysis.margins.records import CRITERION, Point, TriedValue, Way
from situated.analysis.summary import Summary
from situated.commands.margin.charts import draw_margin
from situated.commands.margin.claims import list_claims
from situated.commands.margin.findings import MarginFindings
from situated.commands.margin.sentences import describe_way, format_levels
from situated.commands.margin.tables import tabulate_map, tabulate_values
from situated.evidence.beside import Question
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims, StoredAnswer
from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import Box, Element, Lead, Paragraph, Verdict, explain_passing, state_no_verdict
from situated.reporting.numbers import format_percent

_VERBS = {"pass": "passes", "fail": "fails", "inconclusive": "is undecided"}


class Margin(StoredAnswer[MarginFindings]):
    """How far a parameter of the stack can go and still pass. It is a dict with the JSON of `situated margin`.

    `last_pass` is the furthest value up to which every value that was tried passes, and `first_fail` is the nearest
    that fails. Each is None if there is none, and on a map. `fails_by` names the commonest way of failing there, and
    `estimate` is about where the requirement is just met, which is no claim. `values` has each value's rate, bounds and
    verdict, and `passing`, `inconclusive` and `failing` list the values by verdict. `islands` has the ranges beyond the
    margin that pass again, and `confirmation` says how the verdicts fared on fresh seeds. With `around`, `other_way`
    has the search towards the range's first end, and `passing_range` the last passes of both.

    Attributes:
        table: A Polars frame with a row for each value that was tried.
        figures: The report's Plotly figures, by title.

    Example:
        >>> import situated
        >>> delay = situated.margin("tracker-settle", {"sensor.delay.steps": (0, 4)}, set={"seeds": 100})
        >>> delay.table["verdict"].to_list()
        ['pass', 'pass', 'fail', 'fail', 'fail']
    """

    findings_type = MarginFindings
    question = Question("margin")
    title = "The margin"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.pop(CRITERION, None)  # It is stored for the check of the evidence, and is no part of users' JSON.

    @property
    def table(self) -> pl.DataFrame:
        """A row for each value that was tried: each path, `verdict`, `rate`, `bounds`, `reason` and metrics' means."""
        paths = [axis.path for axis in self.findings.way.axes]
        rows = []
        for tried in self.findings.all_values:
            row: dict[str, object] = dict(zip(paths, tried.point, strict=True))
            row.update(verdict=tried.verdict, rate=tried.rate, bounds=tried.bounds, reason=tried.reason)
            if tried.metrics:
                row.update({f"metrics.{name}": spread.mean for name, spread in tried.metrics.items()})
            rows.append(row)
        return pl.DataFrame(rows, infer_schema_length=None)

    def heading(self) -> str:
        paths = " and ".join(axis.path for axis in self.findings.way.axes)
        return f"{self.findings.name}: the margin in {paths}"

    def headline(self) -> list[Element]:
        findings = self.findings
        elements = [self._state_verdict()]
        if findings.is_map:
            elements.append(self._summarise_map())
        else:
            if findings.other_way:
                elements.append(Lead(self._describe_passing_range()))
            # Reversed, so that the two searches read from the range's first end to its second.
            elements += [self._summarise_way(way) for way in reversed(findings.ways)]
        return [*elements, explain_passing(self.findings.requirement, self.findings.confidence)]

    def elements(self, everything: bool = False) -> list[Element]:
        if self.findings.is_map:
            return tabulate_map(self.findings.way)
        return [tabulate_values(way, every_value=everything) for way in reversed(self.findings.ways)]

    def page_elements(self) -> list[Element]:
        if self.findings.is_map:
            return [Box("details", self.elements(), Paragraph("The same as a table"))]
        return self.elements()

    def charts(self) -> Iterator[Chart]:
        return draw_margin(self.findings)

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        return list_claims(self.findings, evidence, summary, sides)

    def _state_verdict(self) -> Element:
        findings = self.findings
        if findings.verdict == "none":
            remedy = "To judge it, give the fault an expected level in a scan"
            if not findings.is_map:
                remedy += ", or measure the real robot with `situated identify --against`"
            return state_no_verdict("No level was set that it must tolerate", f"{remedy}.")
        outcome = "fails" if findings.verdict == "fail" else "is not shown to pass"
        start = self._describe_change(findings.way.values[0])
        return Verdict(f"It {outcome} where the search began, with {start}.", findings.verdict)

    def _describe_passing_range(self) -> str:
        axis = self.findings.way.axis
        if ends := self.findings.passing_range:
            return f"It passes from {format_levels(axis, *ends)}."
        return f"It is not shown to pass at {format_levels(axis, axis.start)}."

    def _summarise_way(self, way: Way) -> Element:
        """Give the last pass of a search along one path, what follows it, and then the search's sentences."""
        last_pass = way.find(way.last_pass)
        first_failure = way.find(way.first_fail)
        elements: list[Element] = []
        if last_pass and not self.findings.other_way:
            words = f"It still passes with {self._describe_change(last_pass)}"
            if way.last_pass == way.axis.end:
                words += ", which is as far as it was taken"
            elements.append(Lead(f"{words}."))
        if last_pass and way.axis.is_stepwise and last_pass is not way.values[-1]:
            next_step = way.values[way.values.index(last_pass) + 1]
            if next_step is not first_failure and next_step.is_random:
                elements.append(self._describe_outcome(next_step))
        if first_failure:
            elements.append(self._describe_outcome(first_failure))
        return [*elements, Paragraph(" ".join(describe_way(way)))]

    def _summarise_map(self) -> Element:
        way = self.findings.way
        stages = " and ".join(" ".join(axis.path.split(".")[:2]) for axis in way.axes)
        counts = Lead(
            f"Of {len(way.values)} combinations of {stages}, {len(way.passing)} pass, {len(way.failing)} fail and "
            f"{len(way.inconclusive)} are undecided."
        )
        return [counts, *map(self._describe_outcome, _find_nearest_failures(way))]

    def _describe_change(self, tried: TriedValue) -> str:
        """Say what a value does to the stack, or give the bare value if its arm has no words."""
        if tried.arm is not None:
            description = self.changes(tried.arm)
            if description:
                return description
        return f"{self.findings.way.axis.path} at {tried.value}"

    def _describe_outcome(self, tried: TriedValue) -> Element:
        words = f"With {self._describe_change(tried)}, it {_VERBS[tried.verdict]}"
        if tried.rate is not None:
            words += f": {format_percent(tried.rate)} of the episodes succeeded"
        if tried.verdict == "inconclusive" and tried.is_random and not tried.reason:
            words += ", which is too near the requirement for so few"
        return Paragraph(f"{words}.")


def _find_nearest_failures(way: Way) -> list[TriedValue]:
    """Find the first failure down a map's first column, along its first row and along its diagonal, each once."""
    cells = {tried.point: tried for tried in way.values}
    down, across = way.axes
    first_column = product(down.scanned, [across.start])
    first_row = product([down.start], across.scanned)
    diagonal = zip(down.scanned, across.scanned, strict=False)
    failures: dict[Point, TriedValue] = {}
    for line in (first_column, first_row, diagonal):
        for point in line:
            if cells[point].verdict == "fail":
                failures[point] = cells[point]
                break
    return list(failures.values())
