"""What to do after a scan, in words: the next step, and the budget, which is what the controller stands today."""

from collections.abc import Collection, Iterator

from situated.commands.scan.findings import Budget, ScanFindings, Service
from situated.commands.scan.margin_sentences import describe_range, format_share
from situated.commands.scan.sentences import list_drawn_faults
from situated.commands.scan.ways import OPEN_WAYS
from situated.evidence.layout import BUDGET_FILE, SERVICE_FILE
from situated.reporting.elements import Element, Heading, Paragraph
from situated.reporting.phrases import join_with_and

_MOST_LISTED = 4
_MOST_SPELT_OUT = 2
"""A budget of up to so many faults gives the level of each. A larger one gives those of the causes."""
_NEARLY_ITS_SHARE = 0.9
"""A range that gets less than this much of its share of the budget is named."""
_MORE_SEEDS = 4
"""So many times the seeds halve an interval."""


def advise(findings: ScanFindings, service: Service, files: Collection[str]) -> Element:
    """Say what to do next, and how much the controller stands as it is. `files` names those that the scan wrote."""
    if findings.verdict is None:
        return None
    target = f"the scan's {SERVICE_FILE}" if SERVICE_FILE in files else "the service ranges"
    sentences = list(_list_next_steps(findings, service, target))
    if any(findings.faults[name].expected_because for name in list_drawn_faults(service)):
        sentences.append("Wherever you know a real level, give it under [scan] in place of the rule of thumb.")
    report: list[Element] = [Heading("What next"), Paragraph(" ".join(sentences))]
    if findings.budget and findings.weakest:
        report.append(Paragraph(" ".join(_describe_budget(findings, service, findings.budget, files))))
    return report


def _list_next_steps(findings: ScanFindings, service: Service, target: str) -> Iterator[str]:
    if findings.baseline.verdict == "fail":
        yield "First make the controller succeed with no fault added."
        yield from findings.baseline.causes or []
        if service.ranges:
            yield f"Then train or tune it against {target}."
    elif not findings.weakest:
        yield "Find out why no fault had an effect. The controller may not be using its readings."
    elif findings.verdict == "pass":
        yield "Keep this scan, and hold later controllers to it with `situated scan --against`."
    elif findings.verdict == "fail":
        yield f"Train or tune the controller against {target}, and scan it again."
    else:
        yield from _list_ways_to_decide(findings, service, target)


def _list_ways_to_decide(findings: ScanFindings, service: Service, target: str) -> Iterator[str]:
    if service.left_out or findings.unexamined:
        yield "Remove what keeps a fault from being tried, which is given below."
        yield "If a fault does not matter to you, drop it with NAME = false under [scan]."
    if service.verdict != "inconclusive":
        return
    if any(way in service.counts.failed_by for way in OPEN_WAYS):
        yield "Mend the episodes that ended in error or could not be scored. The warnings say why they did."
    elif findings.success_at_least == 1:
        yield "No number of random episodes can show 100%, so ask for less with --at-least."
    else:
        assert findings.most_seeds
        more_seeds = _MORE_SEEDS * findings.most_seeds
        yield f"More episodes may decide it: scan into a new folder with --set seeds={more_seeds}."
        yield f"Or train or tune the controller against {target}."


def _describe_budget(findings: ScanFindings, service: Service, budget: Budget, files: Collection[str]) -> Iterator[str]:
    """Say how far all the service ranges can be stretched, or must be shrunk, for the controller to pass."""
    passes = "pass"
    if findings.loss is not None:
        passes = f"keep {format_share(1 - findings.loss)} of the successes that it has with no fault added"
    ranges = "the service range" if len(service.ranges) == 1 else "the service ranges"
    absent = [name for name, value in budget.values.items() if value == findings.faults[name].start]
    if len(absent) == len(budget.values):
        yield f"In no part of {ranges} is the controller shown to {passes}."
        return

    if absent:  # They are often the main causes, so the share would mislead without them.
        cuts = f"Without {join_with_and(absent, _MOST_LISTED)}, and with the rest cut to {format_share(budget.share)}"
        yield f"{cuts} of {ranges}, the controller is shown to {passes}."
    elif budget.share < 1:
        yield f"With {ranges} cut to {format_share(budget.share)}, the controller is shown to {passes}."
    elif budget.share == 1:
        yield f"With {ranges}, but with nothing wider, the controller is shown to {passes}."
    else:
        yield f"With {ranges} made {budget.share:g} times as wide, the controller is shown to {passes}."
    if budget.share >= 1 and findings.loss is None and service.verdict == "inconclusive":
        yield "That is from a later test on other seeds, which the verdict does not use."
    if levels := list(_list_notable_levels(findings, service, budget)):
        yield f"That takes {join_with_and(levels, _MOST_LISTED)}."
    if absent:
        yield "Ranges are rounded down to whole steps, which is why some faults are left out."
    if BUDGET_FILE in files:
        yield f"That budget is in {BUDGET_FILE}."


def _list_notable_levels(findings: ScanFindings, service: Service, budget: Budget) -> Iterator[str]:
    """Give the budget's level of each main cause, and of each fault that a step or its end keeps from its share."""
    names = list(budget.values)
    if len(names) > _MOST_SPELT_OUT:
        names = [cause.fault for cause in service.causes[:_MOST_SPELT_OUT]]
    short = [name for name in budget.values if _is_cut_short(findings, name, budget)]
    for name in dict.fromkeys([*names, *short]):
        fault = findings.faults[name]
        if budget.values[name] != fault.start:
            only = "only " if name in short else ""
            yield f"{name} {only}{describe_range(fault, budget.values[name])}"


def _is_cut_short(findings: ScanFindings, name: str, budget: Budget) -> bool:
    fault = findings.faults[name]
    assert fault.expected is not None
    return fault.distance(budget.values[name]) < _NEARLY_ITS_SHARE * budget.share * fault.distance(fault.expected)
