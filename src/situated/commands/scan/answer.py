"""The answer of `scan`: a verdict, its causes, and a datasheet of margins."""

from collections.abc import Iterator, Mapping

from situated.analysis.stats import terms
from situated.analysis.summary import Summary
from situated.commands.scan.advice import advise
from situated.commands.scan.claims import list_claims
from situated.commands.scan.command_rows import describe_commands, draw_commands
from situated.commands.scan.findings import ScanFindings, Service
from situated.commands.scan.margin_sentences import describe_islands, format_level, list_blind_spots
from situated.commands.scan.margin_tables import describe_ways, is_estimated, tabulate_falls
from situated.commands.scan.margins_answer import MarginsAnswer
from situated.commands.scan.sentences import explain_causes, explain_standard, state_fitness, state_stop
from situated.commands.scan.training import tabulate_settings, tabulate_training
from situated.core.text import format_count
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims
from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import Element, Heading, Note, Paragraph, Table
from situated.reporting.phrases import join_with_and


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

    def choose_exit_verdict(self) -> terms.Verdict | None:
        findings = self.findings
        if findings.fail_if or findings.stopped_because:
            return findings.verdict
        return findings.baseline.verdict

    def headline(self) -> list[Element]:
        findings = self.findings
        service = findings.service
        if service is None:
            return state_stop(findings, self.ways)
        headline = [
            state_fitness(findings, service, self.ways),
            explain_causes(findings, service),
            advise(findings, service, self.find_files()),
        ]
        if not findings.weakest:
            return [*headline, Paragraph("None of the scanned faults has any effect on this world.")]
        standard = explain_standard(findings)
        if findings.loss is not None:  # A pass then means less, which must be read first.
            return [*headline, Paragraph(standard), self.describe_weakest_links()]
        return [*headline, self.describe_weakest_links(), Note(standard)]

    def list_details(self) -> list[Element]:
        findings = self.findings
        if findings.service is None:
            return []
        return [
            *self.tabulate_margins(),
            describe_ways(self.rank_faults(), self.ways),
            self._describe_commands(),
            tabulate_training(findings.train or []),
            self._list_left_out(findings.service),
            [Heading("What the scan could have missed"), *map(Paragraph, self._list_blind_spots())],
            Note(f"The scan ran {format_count(findings.episodes, 'episode')}."),
        ]

    def list_small_print(self) -> dict[str, Element]:
        findings = self.findings
        small_print = super().list_small_print()
        if falls := tabulate_falls(self.rank_faults()):
            small_print["the levels at which the robot falls"] = falls
        if findings.train:
            small_print["the settings of mjlab and Isaac Lab"] = tabulate_settings(findings.train)
        elif findings.service and findings.service.ranges:
            rows = [
                [drawn.path, format_level(drawn.low, drawn.unit), format_level(drawn.high, drawn.unit)]
                for drawn in findings.service.ranges
            ]
            small_print["the service ranges"] = Table(["drawn in service", "from", "to"], rows)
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

    def _list_left_out(self, service: Service) -> Element:
        """Name each fault that the verdict does not cover, with its reason. Those with the same reason go together."""
        reasons = dict.fromkeys(service.without, "left out of the service, for want of an expected level")
        reasons |= {name: f"left out of the service, because {reason}" for name, reason in service.left_out.items()}
        reasons |= {name: f"not scanned, because {reason}" for name, reason in self.findings.untried.items()}
        names_by_reason: dict[str, list[str]] = {}
        for name, reason in reasons.items():
            names_by_reason.setdefault(reason, []).append(name)
        if not names_by_reason:
            return None
        report: list[Element] = [Heading("What was left out")]
        for reason, names in names_by_reason.items():
            report.append(Paragraph(f"{join_with_and(names)}: {reason.rstrip('.')}."))
        return report

    def _list_blind_spots(self) -> Iterator[str]:
        findings = self.findings
        yield from list_blind_spots(findings.faults)
        if findings.budget and findings.budget.edge.islands:
            yield describe_islands("of the whole service", findings.budget.edge.islands, unit="x")
        if estimated := sum(map(is_estimated, self.rank_faults().values())):
            yield (
                f"For {format_count(estimated, 'fault')}, the margin is only estimated, and the true one may be much "
                "smaller. --prove all puts each to the test."
            )
        yield (
            "A narrow band of failures inside a margin would not show, and nor would one where failures are rare. "
            "`situated margin` looks closely at one fault."
        )
