"""The answer of `scan`: a datasheet."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from situated.analysis.summary import Summary
from situated.commands.scan.claims import failing_arm, failing_arms, scan_claims
from situated.commands.scan.findings import ScanFindings
from situated.commands.scan.sentences import (
    blind_spots,
    budget_lead,
    budget_sentences,
    overall,
    said,
    sentence,
    standing,
    times,
)
from situated.core.errors import FAILED, INCONCLUSIVE
from situated.core.text import format_count
from situated.evidence.beside import Question, list_side_seals, seal_of
from situated.evidence.layout import BUDGET_FILE
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims, StoredAnswer
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import BLUE, GREY, RED, Chart
from situated.reporting.elements import (
    LEADING,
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
    what_passes,
)
from situated.reporting.numbers import percent

_LEAST, _MOST = 0.1, 100
"""The multiples of the expected level that the picture has room for."""
_COLUMNS = ("path", "unit", "last_pass", "first_fail", "expected", "headroom", "has_effect")


class Scan(StoredAnswer[ScanFindings]):
    findings_type = ScanFindings
    question, title, shows_outcomes = Question("scan"), "The margins", False

    @property
    def table(self) -> pl.DataFrame:
        """A row for each fault, the weakest first."""
        names = dict.fromkeys([*self["weakest"], *self["faults"]])
        rows = [{"fault": name} | {key: self["faults"][name][key] for key in _COLUMNS} for name in names]
        return pl.DataFrame(rows, infer_schema_length=None)

    def size(self) -> str:
        return f"{format_count(self['episodes'], 'episode')} on {format_count(len(self['faults']), 'fault')}"

    def exit_code(self) -> int:
        return super().exit_code() or {"pass": 0, "fail": FAILED}.get(self["baseline"]["verdict"], INCONCLUSIVE)

    def _stopped(self) -> list[Element]:
        baseline = self["baseline"]
        how = "fails" if baseline["verdict"] == "fail" else "is not shown to pass"
        had = f"{percent(baseline['value'])} in {format_count(baseline['episodes'], 'episode')}"
        words = f"It needs {self['requirement']}, and had {had}."
        worst = baseline["worst"]
        return [
            Verdict(f"The reference {how} with no fault added, so nothing was scanned.", baseline["verdict"]),
            Paragraph(f"{words} {baseline['reason'].capitalize()}." if baseline["reason"] else words),
            worst and Paragraph(f"Its worst episode is task {worst['task']}, seed {worst['seed']}: {worst['why']}."),
            [Heading("Likely causes"), *map(Paragraph, baseline["causes"])] if baseline["causes"] else None,
        ]

    def headline(self) -> list[Element]:
        if self["baseline"]["verdict"] != "pass":
            return self._stopped()
        faults, weakest = self["faults"], self["weakest"]
        if not weakest:
            return [Lead("None of the faults has any effect on this world.")]
        short = [name for name in weakest if faults[name]["expected"] is not None and standing(faults[name]) != "pass"]
        # One that never failed, and is met, is no weak link however short its range.
        leading = sorted(weakest, key=lambda name: faults[name]["first_fail"] is None and name not in short)
        sentences: list[Element] = [
            Spans(
                [
                    Heading(name),
                    Paragraph(f": {sentence(faults[name], self.changes(failing_arm(name, faults[name]) or ''))}"),
                ]
            )
            for name in leading[: max(LEADING, min(len(short), 8))]
        ]
        return [
            overall({name: faults[name] for name in weakest}),
            [Lead("These are its weakest links." if sentences[1:] else "This is its weakest link."), *sentences],
            Paragraph(budget_lead(self["budget"], faults)) if self._is_joint() else None,
            what_passes(self),
        ]

    def _is_joint(self) -> bool:
        """The budget of a single fault only repeats its margin, unless it found a failure inside that."""
        budget = self["budget"]
        return bool(budget and (len(budget["values"]) > 1 or budget["first_fail"] is not None))

    def heading(self) -> str:
        return f"{self['name']}: scan"

    def _margins(self) -> Element:
        rows: list[list[str | Element]] = []
        for name in self["weakest"]:
            own = self["faults"][name]
            last, first, expected = (said(own, own[key]) for key in ("last_pass", "first_fail", "expected"))
            arm = failing_arm(name, own)
            rows.append(
                [name, Verdict(times(own), standing(own)), last, EpisodeLink(first, arm) if arm else first, expected]
            )
        note = (
            "Each last pass and first failure is exact, or was confirmed on fresh seeds. Between the two, nothing is "
            "claimed. Headroom is how far the fault can go, as a multiple of how far it is expected to. An x "
            "means times the model's value."
        )
        return (
            [Table(["fault", "headroom", "last pass", "first failure", "expected"], rows), Note(note)] if rows else None
        )

    def _reasons(self) -> Element:
        rows = [
            [name, own["path"], own["expected_because"] or "the study says"]
            for name, own in self["faults"].items()
            if own["expected"] is not None
        ]
        return Table(["fault", "what it changes", "why that level is expected"], rows, left=3) if rows else None

    def details(self) -> list[Element]:
        if self["baseline"]["verdict"] != "pass":
            return []
        budget, parts = self["budget"], [self._margins()]
        if self._is_joint():
            parts.append(
                [
                    Heading("All faults together"),
                    Paragraph(" ".join(budget_sentences(budget))),
                ]
            )
        return [
            *parts,
            [Heading("What the scan could have missed"), *map(Paragraph, blind_spots(self))],
            Note(f"It ran {format_count(self['episodes'], 'episode')}."),
        ]

    def page_elements(self) -> list[Element]:
        arm, reasons = failing_arm("budget", self["budget"]), self._reasons()
        link = Spans([EpisodeLink("Play an episode that fails just beyond the budget.", arm)]) if arm else None
        details = self.details()
        return [
            *details[:2],
            link,
            *details[2:],
            reasons and Box("details", [reasons], Paragraph("The expected levels")),
        ]

    def elements(self, everything: bool = False) -> list[Element]:
        return [
            *self.details(),
            self._reasons()
            if everything
            else Note("--all gives the reason for each expected level.")
            if self["faults"]
            else None,
            Paragraph(f"Those faults together are in {self['file']}, to test or train against.")
            if self.get("file")
            else None,
        ]

    def featured_arms(self, reference: str) -> list[str]:
        return [reference, *failing_arms(self["faults"], self["budget"])]

    def charts(self) -> Iterator[Chart]:
        faults = {name: own for name in self["weakest"] if (own := self["faults"][name])["expected"] is not None}
        if not faults:
            return

        def placed(own: Mapping[str, Any], key: str) -> float | None:
            if own[key] is None:
                return None
            return float(min(_MOST, max(_LEAST, abs((own[key] - own["from"]) / (own["expected"] - own["from"])))))

        passes, failures = ([placed(own, key) for own in faults.values()] for key in ("last_pass", "first_fail"))
        colours = [{"pass": BLUE, "fail": RED}.get(standing(own), GREY) for own in faults.values()]
        data = [
            drawing.bar("passes", passes, {"color": colours}, hoverinfo="skip", showlegend=False),
            drawing.series("first failure", failures, range(len(faults)), RED, "x")
            | {"mode": "markers", "showlegend": True, "hoverinfo": "skip"},
        ]
        ticks = {
            "tickvals": [0.1, 1, 10, 100],
            "ticktext": ["0.1 or less", "1", "10", "100 or more"],
            "ticklabeloverflow": "allow",
        }
        across = drawing.axis("times the expected level", type="log", range=[-1.15, 2.25], side="top", **ticks)
        figure = drawing.rows_of_bars(
            list(faults), data, across, [drawing.label(said(own, own["last_pass"])) for own in faults.values()]
        )
        figure["layout"]["shapes"] = [drawing.vertical_rule(1, "expected")]
        figure["layout"]["legend"] |= {"y": 0, "yanchor": "top"}
        yield Chart(
            "Each margin against its expected level",
            figure,
            "A bar ends at the last pass, whose value is on the right. It is blue if that reaches the expected level, "
            "red if the controller fails there, and grey if neither is shown.",
        )

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        return scan_claims(self, evidence, summary, sides)

    def changed_files(self, evidence: Evidence) -> Iterator[str]:
        path, seal = evidence.folder / BUDGET_FILE, list_side_seals(evidence).get(BUDGET_FILE)
        if seal and not (path.is_file() and seal_of(path) == seal):
            yield f"{BUDGET_FILE} is missing, or is not the budget that was found."
