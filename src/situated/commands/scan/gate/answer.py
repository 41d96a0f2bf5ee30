"""The answer of `scan --against`: whether a new controller keeps an old scan's margins."""

from collections.abc import Mapping
from typing import Self

import polars as pl

from situated.analysis.scans.edges import name_arm
from situated.analysis.scans.keeping import Standing
from situated.analysis.summary import Summary
from situated.commands.scan.gate.claims import list_gate_claims
from situated.commands.scan.gate.findings import GateFindings
from situated.commands.scan.gate.sentences import (
    PHRASE_OF_GROUNDS,
    describe_fitness,
    describe_margin,
    describe_rate,
    describe_scope,
    list_judged,
    state_gate,
)
from situated.commands.scan.margin_sentences import format_level
from situated.commands.scan.margins_answer import EXIT_CODES
from situated.core.text import format_count
from situated.evidence.beside import Question
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims, StoredAnswer
from situated.reporting.elements import (
    MOST_LEADING_FINDINGS,
    Element,
    EpisodeLink,
    Heading,
    Note,
    Paragraph,
    Spans,
    Table,
    Verdict,
)

_COLOURS: dict[Standing, str] = {"worse": "fail", "undecided": "inconclusive", "kept": "pass"}
"""The verdict whose colour each has. Tables are in this order."""


class ScanGate(StoredAnswer[GateFindings]):
    """What `scan` found against an old scan: a dict with the command's JSON, which prints as its report.

    `gate` has the `verdict`, and names the faults that are `worse` and those that are `undecided`. Its `reference`, its
    `service` and each of its `faults` have a `verdict` of "kept", "worse" or "undecided", and the `grounds` for that.
    Outside `gate`, `baseline`, `service` and `verdict` describe the new controller, as they do in a `Scan`.

    Attributes:
        table: A Polars frame with a row for each fault, those that are worse first.

    Example:
        >>> import situated
        >>> exact = {"sensor.noise.std": 0}
        >>> old = situated.scan("tracker-settle", "old", only=["sensor-delay"], set=exact)
        >>> situated.scan("tracker-settle", against=old, set=exact)["gate"]["verdict"]
        'pass'
    """

    findings_type = GateFindings
    question = Question("scan")
    title = "The gate"
    shows_outcomes = False
    _folder_name: str | None = None
    """What the report calls its folder, if it was read back and so lacks the key "folder"."""

    def attach_evidence(self, evidence: Evidence, sides: Mapping[str, Evidence]) -> Self:
        self._folder_name = evidence.folder.resolve().name
        return super().attach_evidence(evidence, sides)

    @property
    def table(self) -> pl.DataFrame:
        """A row for each fault, those that are worse first."""
        rows = []
        for name in self._rank_faults():
            fault = self.findings.gate.faults[name]
            trials = fault.trials
            levels = {
                "old_last_pass": trials.old.last_pass,
                "old_estimate": trials.old.estimate,
                "old_first_fail": trials.old.first_fail,
                "passes_at": trials.last_pass,
                "fails_at": trials.first_fail,
            }
            rows.append({"fault": name, **fault.ruling.to_json(), "unit": self.findings.faults[name].unit, **levels})
        return pl.DataFrame(rows, infer_schema_length=None)

    def _rank_faults(self) -> list[str]:
        faults = self.findings.gate.faults
        return sorted(faults, key=lambda name: list(_COLOURS).index(faults[name].ruling.verdict))

    def heading(self) -> str:
        return f"{self.findings.name}: gate"

    def describe_size(self) -> str:
        episodes = format_count(self.findings.episodes, "episode")
        return f"{episodes} on {format_count(len(self.findings.gate.faults), 'fault')}"

    def exit_code(self) -> int:
        return super().exit_code() or EXIT_CODES[self.findings.gate.verdict]

    def headline(self) -> list[Element]:
        findings = self.findings
        gate = findings.gate
        folder = self.get("folder", self._folder_name)
        opening = state_gate(findings, folder, has_errors=bool(self["undecided_episodes"]))
        names = [*list_judged(gate, "worse"), *list_judged(gate, "undecided")][:MOST_LEADING_FINDINGS]
        margins: list[Element] = [
            Spans([Heading(name), Paragraph(f": {describe_margin(findings, name)}")]) for name in names
        ]
        rates = [describe_rate(gate.reference, "With no fault added")]
        if findings.stopped_because:
            rates += [findings.stopped_because, *(findings.baseline.causes or ())]
        if gate.service:
            rates.append(describe_rate(gate.service, "In service"))
        if fitness := describe_fitness(findings):
            rates.append(fitness)
        return [Verdict(opening, gate.verdict), margins or None, Paragraph(" ".join(rates))]

    def elements(self, everything: bool = False) -> list[Element]:
        rows = [self._list_cells(name) for name in self._rank_faults()]
        headers = [header for header in rows[0] if any(row[header] != "-" for row in rows)]
        return [
            Table(headers, [[row[header] for header in headers] for row in rows], left=3),
            [Heading("What the gate covers"), *map(Paragraph, describe_scope(self.findings))],
            Note(f"It ran {format_count(self.findings.episodes, 'episode')}."),
        ]

    def _list_cells(self, name: str) -> dict[str, str | Element]:
        fault = self.findings.gate.faults[name]
        trials = fault.trials
        old = trials.old
        unit = self.findings.faults[name].unit
        cells: dict[str, str | Element] = {
            "fault": name,
            "verdict": Verdict(fault.ruling.verdict, _COLOURS[fault.ruling.verdict]),
            "grounds": PHRASE_OF_GROUNDS[fault.ruling.grounds],
            "passed": format_level(old.last_pass, unit) if old.has_effect else "no effect",
            "failed": format_level(old.first_fail, unit),
            "now passes": format_level(trials.last_pass, unit),
            "now fails": "-",
        }
        if trials.first_fail is not None:
            cells["now fails"] = EpisodeLink(format_level(trials.first_fail, unit), name_arm(name, trials.first_fail))
        return cells

    def featured_arms(self, reference: str) -> list[str]:
        gate = self.findings.gate
        arms = [reference, *gate.list_failing_arms()]
        if gate.service and self.findings.service:
            arms.append(self.findings.service.arm)
        return arms

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        return list_gate_claims(self.findings, evidence)
