"""The verdict of `--fail-if worse`, and its doubts, in words."""

from situated.analysis.gate import (
    Doubt,
    Gate,
    NoEffect,
    NoMargins,
    PossibleLoss,
    RepeatedEpisodes,
    UndecidedFaults,
    UnlikeFaults,
    UnmatchedArms,
    UntestedArm,
)
from situated.core.errors import format_list
from situated.reporting.elements import MOST_LEADING_FINDINGS, Element, Paragraph, Verdict, state_no_verdict
from situated.reporting.numbers import format_points

MOST_UNMATCHED_LISTED = 8
"""The most arms that a message names, of the arms that only one run has."""
_SENTENCE_OF_VERDICT = {
    "pass": "PASS: the second is shown to lose no more than {}.",
    "fail": "FAIL: the second is worse.",
    "inconclusive": "INCONCLUSIVE: the second may lose more than {}.",
}


def describe_rate_gate(gate: Gate | None, margin: float | None) -> Element:
    """Give the verdict of a gate on success rates, or say that there is no gate."""
    return _describe_gate(gate, margin, " points of success")


def describe_scan_gate(gate: Gate | None, margin: float | None) -> Element:
    """Give the verdict of a gate on two scans, or say that there is no gate."""
    return _describe_gate(gate, margin, "% of any margin")


def _describe_gate(gate: Gate | None, margin: float | None, unit: str) -> Element:
    if gate is None:
        return state_no_verdict("No requirement was set", "To set one, add --fail-if worse.")
    assert margin is not None
    sentence = _SENTENCE_OF_VERDICT[gate.verdict].format(f"{100 * margin:g}{unit}")
    doubts = [Paragraph(describe_doubt(doubt)) for doubt in gate.doubts[:MOST_LEADING_FINDINGS]]
    return [Verdict(sentence, gate.verdict), *doubts]


def describe_doubt(doubt: Doubt) -> str:
    """Say what keeps a gate from passing, and what to do about it."""
    match doubt:
        case UntestedArm(arm, reason):
            return f'On "{arm}", {reason}.'
        case RepeatedEpisodes(arm):
            return (
                f'On "{arm}", the episodes repeat one another, so they are no sample. The runs\' own reports say why.'
            )
        case PossibleLoss():
            loss = format_points(-doubt.at_worst)
            return f'On "{doubt.arm}", success may be as much as {loss} points lower. {_suggest_remedy(doubt)}'
        case UnmatchedArms(arms):
            return f"Only one of the runs has {format_list(arms, MOST_UNMATCHED_LISTED)}. Run both on the same arms."
        case UnlikeFaults(faults):
            return f"The two scans do not have {format_list(faults)} alike. To try the same ones, use scan --against."
        case UndecidedFaults(faults):
            return (
                f"The edges that were found leave open how much of {format_list(faults)} is lost. To decide it, run "
                "`situated scan` on the second controller, with --against the first scan."
            )
        case NoMargins():
            return "No margins were compared. To hold a controller to any that the first scan has, use scan --against."
        case NoEffect():
            return "No fault had any effect in either scan."


def _suggest_remedy(loss: PossibleLoss) -> str:
    if not loss.is_sampled:
        return "Mend the episodes that ended in error or were not scored."
    if loss.stops_early:
        return "Run both on more seeds, and without stop_early."
    return "Run both on more seeds."
