"""A scan's verdict in words: whether the controller is fit for service, why not, and what to do next."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from situated.analysis.scans.causes import Cause
from situated.analysis.scans.outcomes import TERMINATED
from situated.analysis.stats.terms import Verdict
from situated.commands.scan.findings import Baseline, Budget, ScanFindings, Service
from situated.commands.scan.margin_sentences import format_level
from situated.core.errors import format_list
from situated.core.text import format_count
from situated.evidence.layout import BUDGET_FILE, SERVICE_FILE
from situated.reporting import elements
from situated.reporting.elements import Element, Heading, Paragraph, Spans, state_no_verdict
from situated.reporting.numbers import format_percent, format_rate_interval
from situated.reporting.phrases import join_with_and

DescribeWay = Callable[[str], str]
"""Says what some episodes did that failed in one way, as in "fell"."""

_MOST_LISTED = 4
_MOST_SUSPECTS = 3
_NEARLY_ITS_SHARE = 0.9
"""A range that whole steps cut to less than this much of its share of the budget is named."""
_FITNESS: dict[Verdict, str] = {
    "pass": "It is fit for service",
    "fail": "It is not fit for service",
    "inconclusive": "It is not shown to be fit for service",
}


def _format_share(share: float) -> str:
    return f"{100 * share:g}%"


def announce_fitness(verdict: Verdict, successes: int, episodes: int, where: str) -> str:
    """Give the verdict as soon as it is known, with the count that decided it."""
    return f"{_FITNESS[verdict]}: {successes:,} of {episodes:,} episodes have succeeded {where}. The rest follows."


def explain_stop(why: str, verdict: Verdict, baseline: Baseline, requirement: str) -> list[Element]:
    """Say that nothing was scanned, and what may be wrong. `why` is the sentence that opens the report."""
    report: list[Element] = [elements.Verdict(why, verdict)]
    if baseline.verdict == "pass":
        return report
    grounds = f"It needs {requirement}, and {_count_baseline(baseline)} succeeded."
    if baseline.reason:
        grounds += f" {baseline.reason.capitalize()}."
    report.append(Paragraph(grounds))
    if worst := baseline.worst:
        report.append(Paragraph(f"Its worst episode is task {worst.task}, seed {worst.seed}: {worst.why}."))
    if baseline.causes:
        report.append([Heading("Likely causes"), *map(Paragraph, baseline.causes)])
    return report


def _count_baseline(baseline: Baseline) -> str:
    return f"{round((baseline.value or 0) * baseline.episodes):,} of {format_count(baseline.episodes, 'episode')}"


def state_fitness(findings: ScanFindings, service: Service, describe_way: DescribeWay, *, can_fall: bool) -> Element:
    """Say whether the controller is fit for service, and on what that rests."""
    report = [_state_verdict(findings, service)]
    baseline = findings.baseline
    if baseline.verdict != "pass":
        words = "" if baseline.verdict == "fail" else f"With no fault added, {_count_baseline(baseline)} succeeded. "
        words += _describe_failures(baseline.failed_by or {}, describe_way, can_fall=can_fall)
        report.append(Paragraph(words.strip()))
    if service.ranges:
        sentences = [*_describe_service(findings, service)]
        sentences.append(_describe_failures(service.counts.failed_by, describe_way, can_fall=can_fall))
        report.append(Paragraph(" ".join(sentences).strip()))
        report.append(Paragraph(" ".join(_describe_scope(findings, service))))
    return report


def _state_verdict(findings: ScanFindings, service: Service) -> Element:
    verdict = findings.verdict
    if verdict is None:
        remedy = "To set one, give the fault an expected value in its [scan] table."
        return state_no_verdict("No fault has an expected level", remedy)
    counts = service.counts
    needed = f"{_format_share(findings.success_at_least)} must"
    if findings.baseline.verdict == "fail":
        grounds = f"even with no fault added, only {_count_baseline(findings.baseline)} succeeded, and {needed}"
    elif verdict == "inconclusive" and service.verdict != verdict:
        grounds = f"{format_list([*service.left_out, *findings.unexamined], _MOST_LISTED)} could not be tried"
    else:
        grounds = f"{counts.successes:,} of {counts.episodes:,} episodes succeeded, and {needed}"
    return elements.Verdict(f"{_FITNESS[verdict]}: {grounds}.", verdict)


def _describe_service(findings: ScanFindings, service: Service) -> Iterator[str]:
    counts = service.counts
    assert counts.interval
    names = [name for drawn in service.ranges for name in drawn.faults]
    if len(names) == 1:
        yield f"In service, each episode draws {names[0]} from none up to its expected level."
    else:
        yield f"In service, each episode draws {len(names)} faults at once, from none up to their expected levels."
    yield (
        f"There {counts.successes:,} of {counts.episodes:,} succeeded, so the true rate is within "
        f"{format_rate_interval(counts.interval)}."
    )


def _describe_failures(failed_by: Mapping[str, int], describe_way: DescribeWay, *, can_fall: bool) -> str:
    """Say how the episodes failed. A robot's falls always come first, even if it had none."""
    if not failed_by:
        return ""
    counts = {TERMINATED: 0} if can_fall else {}
    clauses = [f"{count:,} {describe_way(way)}" for way, count in (counts | dict(failed_by)).items()]
    return f"Of the others, {join_with_and(clauses)}."


def _describe_scope(findings: ScanFindings, service: Service) -> Iterator[str]:
    """Say whose the levels are, and which faults the verdict does not cover."""
    names = [name for drawn in service.ranges for name in drawn.faults]
    guessed = sum(findings.faults[name].expected_because is not None for name in names)
    if not guessed:
        yield "The expected levels are the study's own."
    elif guessed == len(names):
        yield "The expected levels are built-in rules of thumb, so give your own under [scan]."
    else:
        yield f"For {guessed} of the faults, the expected level is a built-in rule of thumb."
    if unset := [name for name in service.without if name not in service.left_out]:
        yield f"The verdict leaves out {format_list(unset, _MOST_LISTED)}, for want of an expected level."
    for name, reason in service.left_out.items():
        yield f"It leaves out {name}, because {reason}."
    for name in findings.unexamined:
        yield f"It leaves out {name}: {findings.untried[name].rstrip('.')}."
    if others := len(findings.untried) - len(findings.unexamined):
        yield f"The scan did not try {format_count(others, 'other built-in fault')}."


def explain_causes(findings: ScanFindings, service: Service) -> Element:
    """Say which faults cause the failures in service, if it does not pass."""
    if service.verdict in ("pass", None) or service.counts.successes == service.counts.episodes:
        return None
    report: list[Element] = [Heading("Why episodes fail in service")]
    report += [_describe_cause(cause, "failed episodes succeed") for cause in service.causes]
    report += [_describe_cause(cause, "falls do not happen") for cause in service.fall_causes]
    if not service.causes:
        report.append(Paragraph(" ".join(_describe_suspects(service.suspects, findings.baseline))))
    return report


def _describe_cause(cause: Cause, what: str) -> Element:
    words = f": {cause.rescued:,} of {cause.of:,} {what} when run again without it."
    return Spans([Heading(cause.fault), Paragraph(words)])


def _describe_suspects(suspects: Sequence[Cause], baseline: Baseline) -> Iterator[str]:
    yield "No one fault is shown to cause the failures."
    if suspects:
        counts = (f"{cause.fault} ({cause.rescued} of {cause.of})" for cause in suspects[:_MOST_SUSPECTS])
        yield f"Most were rescued by leaving out {format_list(counts)}, but that may be chance."
    if baseline.verdict != "pass":
        yield "Episodes also fail with no fault added."


def describe_budget(findings: ScanFindings, budget: Budget) -> str:
    """Say how far all the service ranges can be stretched, or must be shrunk, for the controller to pass."""
    if not budget.share:
        return "No share of the service ranges is shown to pass."
    if budget.share < 1:
        words = f"It passes if every service range is cut to {_format_share(round(budget.share, 6))} of its size."
    elif budget.share == 1:
        words = "It passes with the service ranges as they are, and no wider ones are shown to pass."
    else:
        words = f"It still passes if every service range is {budget.share:g} times as wide."
    if short := list(_list_cut_short(findings, budget)):
        words += f" Ranges take whole steps and stay within what was scanned, so {format_list(short, _MOST_LISTED)}."
    return words


def _list_cut_short(findings: ScanFindings, budget: Budget) -> Iterator[str]:
    for name, value in budget.values.items():
        fault = findings.faults[name]
        assert fault.expected is not None
        if fault.distance(value) < _NEARLY_ITS_SHARE * budget.share * fault.distance(fault.expected):
            yield f"{name} goes only to {format_level(value, fault.unit)}"


def advise(findings: ScanFindings, service: Service) -> str:
    """Say what to do next."""
    service_file = findings.service_file or f"the scan's {SERVICE_FILE}"
    budget_file = findings.file or f"its {BUDGET_FILE}"
    if findings.verdict == "pass":
        return f"Keep this scan, and hold later controllers to it with --against. The stack is in {service_file}."
    if findings.baseline.verdict == "fail":
        return f"Improve the controller with no fault added first. Then train it against {service_file}."
    if service.verdict == "pass":
        return "Scan what was left out by giving it a [scan] table, or drop it there with false."
    if service.verdict == "inconclusive":
        return f"Scan again with more seeds to decide it, or train the controller against {service_file}."
    advice = f"Train the controller against {service_file}"
    if service.causes:
        advice += (
            f", or reduce {format_list((cause.fault for cause in service.causes), _MOST_LISTED)} in the real system"
        )
    if findings.budget and findings.budget.share:
        return f"{advice}. The ranges that it stands today are in {budget_file}."
    return f"{advice}."


def explain_standard(findings: ScanFindings) -> str:
    """Say what it takes to pass."""
    confidence = f"with {_format_share(findings.confidence)} confidence"
    if findings.loss is None:
        return f"To pass is to have {findings.requirement}, {confidence}."
    rate = format_percent(findings.baseline.value)
    return (
        f"The reference itself is not shown to have {findings.requirement}. So for a margin or the budget, to pass is "
        f"to lose at most {_format_share(findings.loss)} of the reference's own {rate}, {confidence}."
    )
