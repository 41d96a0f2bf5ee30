"""A scan's verdict in words: whether the controller is fit for service, on what that rests, and why not."""

from collections.abc import Iterator

from situated.analysis.scans.causes import Cause
from situated.analysis.stats.terms import Verdict
from situated.commands.scan.findings import Baseline, ScanFindings, Service
from situated.commands.scan.margin_sentences import describe_range, format_share
from situated.commands.scan.ways import OPEN_WAYS, Ways
from situated.core.text import format_count
from situated.reporting import elements
from situated.reporting.elements import Element, Heading, Note, Paragraph, Spans, state_no_verdict
from situated.reporting.numbers import format_percent, format_rate_interval
from situated.reporting.phrases import join_with_and

_MOST_LISTED = 4
_MOST_NAMED = 2
"""A service of more faults than this is described by their number."""
_MOST_SUSPECTS = 3
_FITNESS: dict[Verdict, str] = {
    "pass": "The controller is fit for service",
    "fail": "The controller is not fit for service",
    "inconclusive": "The controller is not shown to be fit for service",
}


def announce_fitness(verdict: Verdict, successes: int, episodes: int, where: str) -> str:
    """Give the verdict as soon as it is known. The report's counts may be higher, and it says what was left out."""
    opening = _FITNESS[verdict]
    rest = "The report will say why, and give the margins."
    if verdict == "pass":
        opening += " under the faults that are drawn"
        rest = "The report will give the margins."
    return f"{opening}. So far, {successes:,} of {episodes:,} episodes have succeeded {where}. {rest}"


def list_drawn_faults(service: Service) -> list[str]:
    """Name the faults that are drawn in service."""
    return [name for drawn in service.ranges for name in drawn.faults]


def count_baseline(baseline: Baseline) -> str:
    """Count the reference's successes, as in "40 of 48 episodes"."""
    return f"{round((baseline.value or 0) * baseline.episodes):,} of {format_count(baseline.episodes, 'episode')}"


def _join_sentences(*sentences: str) -> Element:
    words = " ".join(filter(None, sentences))
    return Paragraph(words) if words else None


def _state_failing_baseline(findings: ScanFindings) -> Element:
    grounds = f"with no fault added, {count_baseline(findings.baseline)} succeeded"
    needed = format_share(findings.success_at_least)
    return elements.Verdict(f"{_FITNESS['fail']}: {grounds}, and at least {needed} must.", "fail")


def state_stop(findings: ScanFindings, ways: Ways) -> list[Element]:
    """Give the verdict of a scan that went no further than its reference, and say what may be wrong."""
    baseline = findings.baseline
    verdict = findings.verdict
    assert verdict
    assert findings.stopped_because
    if baseline.can_be_scanned and baseline.verdict != "fail":  # Only a robot's commands can then have stopped it.
        opening = elements.Verdict(f"{_FITNESS[verdict]}: the robot does not follow its commands.", verdict)
        return [[opening, Paragraph(findings.stopped_because)]]

    failures = ways.count(baseline.failed_by or {}, baseline.episodes)
    if baseline.verdict == "fail":
        report = [_state_failing_baseline(findings), _join_sentences(failures, findings.stopped_because)]
    else:
        needed = format_share(findings.success_at_least)
        grounds = f"even with no fault added, its episodes do not show whether {needed} succeed"
        report = [
            elements.Verdict(f"{_FITNESS[verdict]}: {grounds}.", verdict),
            _join_sentences(
                f"With no fault added, {count_baseline(baseline)} succeeded.", failures, findings.stopped_because
            ),
        ]
    return [report, *diagnose_baseline(baseline)]


def diagnose_baseline(baseline: Baseline) -> list[Element]:
    """Give the worst episode of a reference that does not pass, and what may be wrong with it."""
    report: list[Element] = []
    causes = baseline.causes or []
    if baseline.reason and not any(baseline.reason in cause for cause in causes):
        report.append(Paragraph(f"{baseline.reason[0].upper()}{baseline.reason[1:]}."))
    if worst := baseline.worst:
        report.append(Paragraph(f"Its worst episode is task {worst.task}, seed {worst.seed}: {worst.why}."))
    if causes:
        report.append([Heading("What to check"), *map(Paragraph, causes)])
    return report


def state_fitness(findings: ScanFindings, service: Service, ways: Ways) -> Element:
    """Say whether the controller is fit for service, how its episodes failed, and what the service is."""
    baseline = findings.baseline
    baseline_failures = ways.count(baseline.failed_by or {}, baseline.episodes)
    if baseline.verdict == "fail":
        report = [_state_failing_baseline(findings), _join_sentences(baseline_failures)]
    else:
        report = [_state_verdict(findings, service)]

    description = list(_describe_service(findings, service))
    if service.ranges:
        counts = service.counts
        outcomes = [
            ways.count(counts.failed_by, counts.episodes),
            _state_interval(service, findings.success_at_least),
        ]
        if _is_decided_by_counts(findings, service):
            report.append(_join_sentences(*outcomes))
        else:
            description += [f"There, {_count_service(service)}.", *outcomes]
    if findings.verdict:
        description += _list_gaps(findings, service)
    report.append(_join_sentences(*description))

    if baseline.verdict == "inconclusive":
        undecided = f"which does not show whether {format_share(findings.success_at_least)} do"
        words = f"With no fault added, {count_baseline(baseline)} succeeded, {undecided}."
        report.append(_join_sentences(words, baseline_failures))
    return report


def _state_interval(service: Service, at_least: float) -> str:
    counts = service.counts
    assert counts.interval
    low, high = counts.interval
    words = f"The true rate of success is within {format_rate_interval(counts.interval)}"
    if any(way in counts.failed_by for way in OPEN_WAYS):
        words += ", however those that ended in error or could not be scored would have gone"
    if service.verdict in ("pass", "fail") and low < at_least < high:
        words += f". That still holds {format_share(at_least)}, since its test is more cautious than the verdict's"
    return f"{words}."


def _is_decided_by_counts(findings: ScanFindings, service: Service) -> bool:
    """Say whether the verdict is what the service's own episodes show."""
    return findings.baseline.verdict != "fail" and findings.verdict == service.verdict


def _count_service(service: Service) -> str:
    counts = service.counts
    return f"{counts.successes:,} of {counts.episodes:,} episodes succeeded ({format_percent(counts.rate)})"


def _state_verdict(findings: ScanFindings, service: Service) -> Element:
    """Give the first sentence of a scan whose reference does not fail."""
    verdict = findings.verdict
    if verdict is None:
        remedy = "To set one, give the fault an expected value in its [scan] table."
        return state_no_verdict("No scanned fault has an expected level", remedy)

    opening = _FITNESS[verdict]
    needed = format_share(findings.success_at_least)
    if not _is_decided_by_counts(findings, service):
        gaps = join_with_and([*service.left_out, *findings.unexamined], _MOST_LISTED)
        return elements.Verdict(f"{opening}: it could not be tried with {gaps}, which may matter.", verdict)
    if verdict == "inconclusive":
        return elements.Verdict(
            f"{opening}: {_count_service(service)}, which does not show whether {needed} do.", verdict
        )
    if verdict == "pass":
        opening += _qualify_pass(findings, service)
    return elements.Verdict(f"{opening}: {_count_service(service)}, and at least {needed} must.", verdict)


def _qualify_pass(findings: ScanFindings, service: Service) -> str:
    """Give the words that keep a pass from speaking for faults that it did not meet."""
    names = list_drawn_faults(service)
    if not any(findings.faults[name].has_effect for name in names):
        return ", but no fault in it had any effect"
    if not findings.untried and not service.without:
        return ""
    if len(names) <= _MOST_NAMED:
        return f" under {join_with_and(names)} alone"
    return f" under the {len(names)} faults that were drawn"


def _describe_service(findings: ScanFindings, service: Service) -> Iterator[str]:
    """Say what is drawn in service, and whose the levels are."""
    names = list_drawn_faults(service)
    if not names:
        return
    guessed = sum(findings.faults[name].expected_because is not None for name in names)
    if len(names) == 1:
        (name,) = names
        fault = findings.faults[name]
        source = "a built-in rule of thumb" if guessed else "the study's own"
        yield f"In service, each episode draws {name} at random, {describe_range(fault, fault.expected)}."
        yield f"That level is {source}."
        return
    yield f"In service, each episode draws {len(names)} faults together, from none up to their expected levels."
    if guessed == len(names):
        yield "Those levels are built-in rules of thumb."
    elif guessed:
        yield f"For {guessed} of them, that level is a built-in rule of thumb."
    else:
        yield "Those levels are the study's own."


def _list_gaps(findings: ScanFindings, service: Service) -> Iterator[str]:
    """Say which faults the verdict does not cover. The report gives each one's reason further down."""
    unset = [name for name in service.without if name not in service.left_out]
    if unset and service.ranges:
        yield f"The service leaves out {join_with_and(unset, _MOST_LISTED)}, for want of an expected level."
    if others := len(findings.untried) + len(service.left_out):
        yield f"The verdict does not cover {format_count(others, 'other fault')}, listed below."


def explain_causes(findings: ScanFindings, service: Service) -> Element:
    """Say which faults cause the failures in service, if it does not pass."""
    if service.verdict in ("pass", None) or service.counts.successes == service.counts.episodes:
        return None
    report: list[Element] = [Heading("Why episodes fail in service")]
    for name in dict.fromkeys(cause.fault for cause in (*service.causes, *service.fall_causes)):
        fault = findings.faults[name]
        words = f", {describe_range(fault, fault.expected)}: without that fault, {_describe_rescues(name, service)}."
        report.append(Spans([Heading(name), Paragraph(words)]))
    if not service.causes:
        report.append(Paragraph(" ".join(_describe_suspects(service, findings.baseline))))
    if tested := [*service.causes, *service.suspects]:
        report.append(Note(_explain_reruns(tested[0], service)))
    return report


def _describe_rescues(name: str, service: Service) -> str:
    clauses = []
    for cause in service.causes:
        if cause.fault == name:
            clauses.append(f"{cause.rescued:,} of {cause.of:,} failed episodes succeed")
    for cause in service.fall_causes:
        if cause.fault == name:
            clauses.append(f"{cause.rescued:,} of {cause.of:,} falls do not happen")
    return ", and ".join(clauses)


def _explain_reruns(cause: Cause, service: Service) -> str:
    """Say which episodes the counts of the causes are of, since those may be only a part of the failures."""
    failures = service.counts.episodes - service.counts.successes
    if cause.of == failures:
        return "The failed episodes were run again on their own seeds, without one fault at a time."
    return f"Of the {failures:,} failed episodes, {cause.of:,} were run again without one fault at a time."


def _describe_suspects(service: Service, baseline: Baseline) -> Iterator[str]:
    yield "No one fault is shown to cause the failures as a whole."
    if service.suspects:
        suspects = service.suspects[:_MOST_SUSPECTS]
        counts = [f"{cause.fault} ({cause.rescued:,} of {cause.of:,})" for cause in suspects]
        yield f"Some succeed without {join_with_and(counts)}, but that may be chance."
    if baseline.failed_by:
        yield "Episodes also fail with no fault added."


def explain_standard(findings: ScanFindings) -> str:
    """Say what it takes for a level of a fault to pass."""
    confidence = f"with {format_share(findings.confidence)} confidence"
    if findings.loss is None:
        return f"To pass is to have {findings.requirement}, {confidence}."
    return (
        f"With no fault added, the controller is not shown to have {findings.requirement}. So for a level of a fault, "
        f"to pass is only to lose at most {format_share(findings.loss)} of the successes that it has without the "
        f"fault, {confidence}."
    )
