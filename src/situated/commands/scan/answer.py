"""The answer of `scan`: a verdict, its causes, and a datasheet of margins."""

from collections.abc import Iterator, Mapping

from situated.analysis.stats import terms
from situated.analysis.summary import Summary
from situated.commands.scan.claims import list_claims
from situated.commands.scan.command_rows import describe_commands, draw_commands
from situated.commands.scan.findings import ScanFindings
from situated.commands.scan.margin_sentences import describe_islands, format_level, list_blind_spots
from situated.commands.scan.margins_answer import MarginsAnswer
from situated.commands.scan.sentences import (
    advise,
    describe_budget,
    explain_causes,
    explain_standard,
    explain_stop,
    state_fitness,
)
from situated.commands.scan.training import tabulate_training
from situated.core.text import format_count
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims
from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import Element, Heading, Lead, Note, Paragraph, Table


class Scan(MarginsAnswer[ScanFindings]):
    """What `scan` found: a dict with the command's JSON, which prints as its report.

    `verdict` says whether the controller is fit for service, and `service` has the counts and the `causes` behind
    that. `budget` has the `share`, which is the largest multiple of the service ranges that passes. `faults` gives each
    fault its `estimate`, its `first_fail` and, if that was proved, its `last_pass`. Its `headroom` is its margin as a
    multiple of its `expected` level, and `weakest` orders the faults by that.

    Attributes:
        table: A Polars frame with a row for each fault, the weakest first.
        figures: The report's Plotly figures, by title.

    Example:
        >>> import situated
        >>> answer = situated.scan("tracker-settle", only=["sensor-delay"], set={"sensor.noise.std": 0})
        >>> answer["verdict"]
        'pass'
        >>> answer.table.select("fault", "last_pass", "first_fail").rows()
        [('sensor-delay', 1, 2)]
    """

    findings_type = ScanFindings
    title = "Fitness for service"

    def choose_exit_verdict(self) -> terms.Verdict | None:
        findings = self.findings
        if findings.fail_if or findings.stopped_because:
            return findings.verdict
        return findings.baseline.verdict

    def headline(self) -> list[Element]:
        findings = self.findings
        service = findings.service
        if service is None:
            assert findings.stopped_because
            assert findings.verdict
            return explain_stop(findings.stopped_because, findings.verdict, findings.baseline, findings.requirement)
        headline = [state_fitness(findings, service, self.describe_way, can_fall=self.can_fall)]
        headline.append(explain_causes(findings, service))
        if findings.budget:
            advice = f"{describe_budget(findings, findings.budget)} {advise(findings, service)}"
            headline.append([Heading("What next"), Paragraph(advice)])
        if findings.weakest:
            headline.append(self.describe_weakest_links())
        else:
            headline.append(Lead("None of the faults has any effect on this world."))
        return [*headline, Note(explain_standard(findings))]

    def list_details(self) -> list[Element]:
        findings = self.findings
        if findings.service is None:
            return []
        return [
            self.tabulate_margins(),
            self._describe_commands(),
            [Heading("What the scan could have missed"), *map(Paragraph, self._list_blind_spots())],
            Note(f"It ran {format_count(findings.episodes, 'episode')}."),
        ]

    def list_small_print(self) -> list[Element]:
        findings = self.findings
        small_print = super().list_small_print()
        if findings.train:
            small_print.append([Heading("The ranges to train against"), tabulate_training(findings.train)])
        elif findings.service and findings.service.ranges:
            rows = [
                [drawn.path, format_level(drawn.low, drawn.unit), format_level(drawn.high, drawn.unit)]
                for drawn in findings.service.ranges
            ]
            small_print.append(Table(["drawn in service", "from", "to"], rows))
        if findings.untried:
            small_print.append(Table(["not tried", "why"], list(findings.untried.items()), left=2))
        return small_print

    def featured_arms(self, reference: str) -> list[str]:
        arms = super().featured_arms(reference)
        if self.findings.service and self.findings.service.ranges:
            arms.insert(1, self.findings.service.arm)
        return arms

    def charts(self) -> Iterator[Chart]:
        yield from super().charts()
        if self.findings.commands:
            yield draw_commands(self.findings.commands)

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        return list_claims(self.findings, evidence, sides)

    def _describe_commands(self) -> Element:
        words = describe_commands(self.findings.commands or [])
        if words is None:
            return None
        return [Heading("Its commands"), Paragraph(words)]

    def _list_blind_spots(self) -> Iterator[str]:
        findings = self.findings
        yield from list_blind_spots(findings.faults)
        if findings.budget and findings.budget.edge.islands:
            yield describe_islands("of every fault together", findings.budget.edge.islands, unit="x")
        faults = [findings.faults[name] for name in findings.weakest]
        if estimated := sum(fault.last_pass is None and fault.estimate is not None for fault in faults):
            yield f"For {format_count(estimated, 'fault')}, the margin is only estimated. --prove all proves every one."
        yield (
            "A narrow band of failures inside a margin would not show, and nor would one where failures are rare. "
            "`situated margin` looks closely at one fault."
        )
