"""The answer of a scan that release 0.2 stored. It shows what it was stored with."""

from collections.abc import Mapping, Sequence

from situated.analysis.scans.edges import name_arm
from situated.analysis.stats.terms import Verdict
from situated.analysis.summary import Summary
from situated.commands.scan.earlier.budget_sentences import explain_budget, summarise_budget
from situated.commands.scan.earlier.claims import list_claims
from situated.commands.scan.earlier.findings import BUDGET_LINE, EarlierFindings, place_expected
from situated.commands.scan.fault_findings import FaultMargin
from situated.commands.scan.margin_sentences import describe_islands, list_blind_spots
from situated.commands.scan.margins_answer import MarginsAnswer
from situated.commands.scan.sentences import count_baseline, diagnose_baseline
from situated.core.text import format_count
from situated.evidence.reader import Evidence
from situated.reporting import elements
from situated.reporting.answer import Claims
from situated.reporting.elements import Element, Heading, Lead, Note, Paragraph, explain_passing, state_no_verdict
from situated.reporting.phrases import join_with_and

_MOST_LISTED = 4


class EarlierScan(MarginsAnswer[EarlierFindings]):
    """A stored scan that tried one fault at a time, and proved every margin."""

    findings_type = EarlierFindings

    def judge_expected(self, fault: FaultMargin) -> Verdict | None:
        return place_expected(fault)

    def headline(self) -> list[Element]:
        findings = self.findings
        if findings.baseline.verdict != "pass":
            how = "fails" if findings.baseline.verdict == "fail" else "is not shown to pass"
            why = f"The reference {how} with no fault added, so nothing was scanned."
            grounds = f"It needs {findings.requirement}, and {count_baseline(findings.baseline)} succeeded."
            opening: Element = [elements.Verdict(why, findings.baseline.verdict), Paragraph(grounds)]
            return [opening, *diagnose_baseline(findings.baseline)]
        if not findings.weakest:
            return [Lead("None of the scanned faults has any effect on this world.")]
        headline = [[_state_verdict(findings), _name_rules_of_thumb(findings)], self.describe_weakest_links()]
        if findings.budget and findings.budget.is_informative:
            headline.append(Paragraph(summarise_budget(findings.budget, findings.faults)))
        return [
            *headline,
            explain_passing(findings.requirement, findings.confidence),
            Note("An earlier release made this scan. To learn whether the controller is fit for service, scan again."),
        ]

    def list_details(self) -> list[Element]:
        findings = self.findings
        if findings.baseline.verdict != "pass":
            return []
        details = self.tabulate_margins()
        blind_spots = list(list_blind_spots(findings.faults))
        budget = findings.budget
        if budget and budget.is_informative:
            details.append([Heading("All faults together"), Paragraph(" ".join(explain_budget(budget)))])
        if budget and budget.edge.islands:
            blind_spots.append(describe_islands("of every fault together", budget.edge.islands, unit=""))
        blind_spots.append(
            "Inside each margin, values at most about a seventh of it apart were tried on 2 seeds or more. A narrower "
            "band of failures would not show, and nor would one where failures are rare."
        )
        details.append([Heading("What the scan could have missed"), *map(Paragraph, blind_spots)])
        details.append(Note(f"It ran {format_count(findings.episodes, 'episode')}."))
        return details

    def featured_arms(self, reference: str) -> list[str]:
        arms = super().featured_arms(reference)
        budget = self.findings.budget
        if budget and budget.first_fail is not None:
            arms.insert(2, name_arm(BUDGET_LINE, budget.first_fail))
        return arms

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        return list_claims(self.findings, evidence, summary, sides)


def _state_verdict(findings: EarlierFindings) -> Element:
    """Say whether the controller tolerates the expected levels, in a scan whose baseline passes."""
    verdict = findings.verdict
    if verdict is None:
        remedy = "To set one, give the fault an expected value in its [scan] table."
        return state_no_verdict("No expected level was set", remedy)
    if verdict == "pass":
        levels = _describe_expected_levels(findings.list_faults_judged(verdict))
        return elements.Verdict(f"With one fault at a time, it tolerates {levels} expected in service.", verdict)

    how = "does not" if verdict == "fail" else "may not"
    shortfall = _describe_expected_levels(findings.list_faults_judged(verdict))
    report: list[Element] = [elements.Verdict(f"It {how} tolerate {shortfall} expected in service.", verdict)]

    others = []
    undecided = findings.list_faults_judged("inconclusive")
    if verdict == "fail" and undecided:
        others.append(f"For {join_with_and(undecided, _MOST_LISTED)}, that is undecided.")
    if passed := findings.list_faults_judged("pass"):
        others.append(f"It tolerates the expected level of {format_count(len(passed), 'other fault')}, one at a time.")
    if others:
        report.append(Paragraph(" ".join(others)))
    return report


def _name_rules_of_thumb(findings: EarlierFindings) -> Element:
    """Say so if the verdict rests on built-in levels."""
    faults = [findings.faults[name] for name in findings.weakest if findings.faults[name].expected is not None]
    guessed = sum(fault.expected_because is not None for fault in faults)
    if not guessed:
        return None
    return Paragraph(f"For {format_count(guessed, 'fault')}, the expected level is a built-in rule of thumb.")


def _describe_expected_levels(names: Sequence[str]) -> str:
    """Give the words between "tolerate" and "expected", as in "as much jitter as is" or "gain as low as is"."""
    if len(names) > 1:
        return f"the levels of {join_with_and(names, _MOST_LISTED)} that are"
    quantity, _, side = names[0].rpartition("-")
    if quantity and side in ("low", "high"):
        return f"{quantity} as {side} as is"
    return f"as much {names[0]} as is"
