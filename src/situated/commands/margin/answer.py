"""The answer of `margin`."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, TypedDict

import polars as pl

from situated.analysis.metrics import Spread
from situated.analysis.summary import Summary
from situated.commands.margin.claims import margin_claims
from situated.commands.margin.findings import MarginFindings
from situated.commands.margin.sentences import findings, map_caveat, said
from situated.commands.margin.tables import VERDICTS, map_table, ticks, values_table
from situated.evidence.beside import Question
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims, StoredAnswer
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import BLUE, RED, Chart
from situated.reporting.charts.metrics import metric_curve
from situated.reporting.elements import (
    Box,
    Element,
    Lead,
    Paragraph,
    Verdict,
    unjudged,
    what_passes,
)
from situated.reporting.numbers import percent


class MarginKeys(TypedDict, total=False):
    name: str
    controller: str
    requirement: str
    confidence: float
    axes: list[dict[str, Any]]
    passing: list[Any]
    inconclusive: list[Any]
    failing: list[Any]
    values: list[dict[str, Any]]
    last_pass: float | None
    first_fail: float | None
    last_pass_ms: float | None
    first_fail_ms: float | None
    limits: dict[str, Any]
    islands: list[list[float]]
    confirmation: dict[str, Any] | None
    other_way: dict[str, Any]
    passing_range: list[float] | None
    warnings: list[str]
    conditions: dict[str, str]
    does_not_establish: str


class Margin(StoredAnswer[MarginFindings]):
    findings_type = MarginFindings
    question, title = Question("margin"), "The margin"

    def _ways(self) -> list[Mapping[str, Any]]:
        return [{**self, **self["other_way"]}, self] if "other_way" in self else [self]

    def _tried(self) -> list[dict[str, Any]]:
        return [*self.get("other_way", {}).get("values", [])[:0:-1], *self["values"]]

    def _range(self) -> str:
        ends, axis = self["passing_range"], self["axes"][0]
        return (
            f"It passes from {said(axis, *ends)}."
            if ends
            else f"It is not shown to pass at {said(axis, axis['scanned'][0])}."
        )

    @property
    def table(self) -> pl.DataFrame:
        """A row for each value that was tried."""
        paths = [axis["path"] for axis in self["axes"]]
        rows = [
            dict(zip(paths, tried["value"] if len(paths) > 1 else [tried["value"]], strict=True))
            | {key: tried[key] for key in ("verdict", "rate", "bounds", "reason")}
            | {f"metrics.{name}": spread["mean"] for name, spread in tried.get("metrics", {}).items()}
            for tried in self._tried()
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def heading(self) -> str:
        return f"{self['name']}: the margin in {' and '.join(axis['path'] for axis in self['axes'])}"

    def _words(self, tried: Mapping[str, Any]) -> str:
        return self.changes(tried["arm"]) or f"{self['axes'][0]['path']} at {tried['value']}"

    def _finding(self, tried: Mapping[str, Any]) -> Element:
        verdict = {"pass": "passes", "fail": "fails", "inconclusive": "is undecided"}[tried["verdict"]]
        rate = "" if tried["rate"] is None else f": {percent(tried['rate'])} of the episodes succeeded"
        is_near = tried["verdict"] == "inconclusive" and tried["bounds"] and not tried["reason"]
        why = ", which is too near the requirement for so few" if is_near else ""
        return Paragraph(f"With {self._words(tried)}, it {verdict}{rate}{why}.")

    def _corners(self) -> Iterator[Element]:
        """Along each edge of a map that begins at its first cell, and then along its diagonal, the first failure."""
        cells, (down, across) = {tuple(tried["value"]): tried for tried in self["values"]}, self["axes"]
        rows, columns = down["scanned"], across["scanned"]
        lines = product(rows, columns[:1]), product(rows[:1], columns), zip(rows, columns, strict=False)
        found = (next((cell for cell in line if cells[cell]["verdict"] == "fail"), None) for line in lines)
        return (self._finding(cells[cell]) for cell in dict.fromkeys(found) if cell)

    def _verdict(self) -> Element:
        start = self["values"][0]
        if self["axes"][1:] or start["verdict"] == "pass":
            remedy = "To judge it, give the fault an expected level in a scan"
            remedy += "." if self["axes"][1:] else ", or measure the real robot with `situated identify --against`."
            return unjudged("No level was set that it must tolerate", remedy)
        how = "fails" if start["verdict"] == "fail" else "is not shown to pass"
        return Verdict(f"It {how} where the search began, with {self._words(start)}.", start["verdict"])

    def headline(self) -> list[Element]:
        if self["axes"][1:]:
            counts = [len(self[key]) for key in ("values", "passing", "failing", "inconclusive")]
            names = " and ".join(" ".join(axis["path"].split(".")[:2]) for axis in self["axes"])
            tally = Lead("Of {1} combinations of {0}, {2} pass, {3} fail and {4} are undecided.".format(names, *counts))
            return [self._verdict(), [tally, *self._corners()], what_passes(self)]
        parts: list[Element] = [Lead(self._range())] if "other_way" in self else []
        for way in self._ways():
            tried = {own["value"]: own for own in way["values"]}
            last, first = tried.get(way["last_pass"]), tried.get(way["first_fail"])
            reach = ", which is as far as it was taken" if way["last_pass"] == way["axes"][0]["scanned"][-1] else ""
            lead = Lead(f"It still passes with {self._words(last)}{reach}.") if last else None
            found = Paragraph(" ".join(findings(way)))
            beyond = way["values"][way["values"].index(last) + 1 :] if last else []
            doubtful = [
                own for own in beyond[:1] if own is not first and own["bounds"] and way["axes"][0]["is_stepwise"]
            ]
            told = map(self._finding, filter(None, [*doubtful, first]))
            parts.append([None if "other_way" in self else lead, *told, found])
        return [self._verdict(), *parts, what_passes(self)]

    def elements(self, everything: bool = False) -> list[Element]:
        return list(map_table(self)) if self["axes"][1:] else [values_table(way, everything) for way in self._ways()]

    def page_elements(self) -> list[Element]:
        return (
            [Box("details", self.elements(), Paragraph("The same as a table"))] if self["axes"][1:] else self.elements()
        )

    def charts(self) -> Iterator[Chart]:
        if len(self["axes"]) == 2:
            down, across = self["axes"]
            verdicts = {tuple(tried["value"]): tried["verdict"] for tried in self["values"]}
            rows = [[verdicts[row, column] for column in across["scanned"]] for row in down["scanned"]]
            shades = {"fail": 0.0, "inconclusive": 0.5, "pass": 1.0}
            named = [(axis["path"], ticks(axis)) for axis in (across, down)]
            drawn = drawing.cells(
                named[0], named[1], [[shades[verdict] for verdict in row] for row in rows],
                [[VERDICTS[verdict][2] for verdict in row] for row in rows], [RED, "#f4f4f2", BLUE],
            )  # fmt: skip
            yield Chart("Where it passes", drawn, f"+ passes, x fails, and ? is inconclusive. {map_caveat(self)}")
            return
        data = []
        for verdict, (colour, symbol, _) in VERDICTS.items():
            if own := [tried for tried in self._tried() if tried["verdict"] == verdict]:
                rates = [tried["rate"] for tried in own]
                bounds = drawing.whiskers(rates, [tried["bounds"] for tried in own], colour)
                marks = drawing.series(verdict, [tried["value"] for tried in own], rates, colour, symbol)
                data.append(marks | {"mode": "markers", "error_y": bounds, "showlegend": True})
        ends = [way["last_pass"] for way in self._ways() if way["last_pass"] is not None]
        shapes = [drawing.vertical_rule(end, "last pass") | {"showlegend": end == ends[0]} for end in ends]
        note = (
            f"Whiskers are the two one-sided {100 * self['confidence']:g}% bounds."
            if any(tried["bounds"] for tried in self["values"])
            else ""
        )
        yield Chart(
            "Each value that was tried",
            drawing.figure(
                data, drawing.axis(_axis_title(self["axes"][0])), drawing.share_axis("success"), shapes=shapes
            ),
            note,
        )
        measured = [tried for tried in self._tried() if "metrics" in tried]
        for name in next((tried["metrics"] for tried in measured), {}):
            points = {"": [Spread(**tried["metrics"][name]) for tried in measured]}
            path, x = self["axes"][0]["path"], [tried["value"] for tried in measured]
            yield metric_curve(name, path, x, drawing.axis(path), points, self.get("limits", {}).get(name, {}))

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        return margin_claims(self, evidence, summary, sides)


def _axis_title(axis: Mapping[str, Any]) -> str:
    return f"{axis['path']} ({axis['ms_per_unit']:g} ms each)" if axis["ms_per_unit"] else str(axis["path"])
