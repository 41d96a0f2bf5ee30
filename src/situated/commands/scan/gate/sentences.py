"""A gate's verdict in words: what was kept, what was lost, and what would settle the rest."""

from collections.abc import Iterator

from situated.analysis.scans.keeping import RATE_MARGIN, Grounds, MarginTrials
from situated.analysis.scans.rate_tests import SequentialTest
from situated.analysis.stats.terms import Verdict
from situated.commands.scan.gate.findings import Gate, GatedRate, GateFindings
from situated.commands.scan.margin_sentences import format_level
from situated.core.errors import format_list
from situated.core.text import format_count
from situated.evidence.layout import SERVICE_FILE
from situated.reporting.numbers import format_percent, format_points
from situated.reporting.phrases import join_with_and

_MOST_LISTED = 4
PHRASE_OF_GROUNDS: dict[Grounds, str] = {
    "repeats": "the same episodes",
    "passes": "a proved pass",
    "pairs": "paired seeds",
    "no-margin": "nothing to lose",
    "no-effect": "no effect",
    "service": "the rate in service",
    "fails": "a proved failure",
    "commands": "missed commands",
    "reference": "the reference",
    "not-shown": "no pass shown",
    "old-edge": "a loose old edge",
}
_FITNESS: dict[Verdict, str] = {"pass": "is", "fail": "is not", "inconclusive": "is not shown to be"}
_MORE_SEEDS = "give the study more seeds"


def _format_share(share: float) -> str:
    return f"{100 * share:g}%"


def state_gate(findings: GateFindings, folder: str | None, *, has_errors: bool) -> str:
    """Give the sentence that opens the report. `folder` is the gate's own, if it kept one."""
    gate = findings.gate
    new = f"the controller in {folder}" if folder else "the new controller"
    old = f"the one in {gate.against.folder}"
    if gate.verdict == "pass":
        return f"PASS: against {old}, {new} {_describe_kept(gate)}."
    if gate.verdict == "fail":
        return f"FAIL: {new} is worse than {old} {_list_places(gate, 'worse')}."
    remedies = ["mend the episodes that ended in error or could not be scored"] if has_errors else []
    remedies += _list_remedies(findings)
    return (
        f"INCONCLUSIVE: {new} may have lost too much against {old} {_list_places(gate, 'undecided')}, and to settle "
        f"that, {', and '.join(dict.fromkeys(remedies))}."
    )


def _describe_kept(gate: Gate) -> str:
    margins = f"each of {len(gate.faults)} margins"
    if len(gate.faults) == 1:
        margins = f"the margin of {format_list(gate.faults)}"
    words = f"keeps at least {_format_share(1 - gate.margin)} of {margins}"
    if gate.left_out:
        words += f" (--only leaves out {format_count(len(gate.left_out), 'other')})"
    if gate.service:
        words += f", and loses at most {format_points(RATE_MARGIN)} points of success in service"
    return words


def _list_places(gate: Gate, verdict: str) -> str:
    """Say where a verdict holds, as in "in service and under load"."""
    places = []
    if gate.reference.ruling.verdict == verdict:
        places.append("with no fault added")
    if gate.service and gate.service.ruling.verdict == verdict:
        places.append("in service")
    if names := list_judged(gate, verdict):
        places.append(f"under {format_list(names, _MOST_LISTED)}")
    return join_with_and(places)


def list_judged(gate: Gate, verdict: str) -> list[str]:
    """Name the faults that have a verdict on grounds of their own."""
    rulings = {name: fault.ruling for name, fault in gate.faults.items()}
    return [name for name, ruling in rulings.items() if ruling.verdict == verdict and ruling.grounds != "reference"]


def _list_remedies(findings: GateFindings) -> Iterator[str]:
    gate = findings.gate
    if gate.reference.ruling.verdict == "undecided":
        if findings.stopped_because:
            yield "mend what keeps its reference from passing"
        elif findings.loss is None:
            yield _MORE_SEEDS
        else:
            yield "compare runs of both controllers on more seeds"
    if gate.service and gate.service.ruling.verdict == "undecided":
        yield f"compare runs of both controllers on more seeds of the old scan's {SERVICE_FILE}"
    for name in list_judged(gate, "undecided"):
        yield _suggest_remedy(findings, gate.faults[name].trials)


def _suggest_remedy(findings: GateFindings, trials: MarginTrials) -> str:
    if trials.old.last_pass is None and trials.old.first_fail is not None:
        return "scan the old controller with --prove all"
    last_attempt = trials.confirmation.passes[-1]
    must_keep = findings.success_at_least
    if findings.loss is not None:
        must_keep = (1 - findings.loss) * (findings.baseline.value or 0)
    can_grow = last_attempt.is_fresh and isinstance(last_attempt.test, SequentialTest)
    if can_grow and last_attempt.rate > must_keep:
        return _MORE_SEEDS
    return "allow more with --margin or put a requirement on the level that matters"


def describe_margin(findings: GateFindings, name: str) -> str:
    """Say why a margin that was run is worse or undecided."""
    fault = findings.gate.faults[name]
    trials = fault.trials
    old = trials.old
    unit = findings.faults[name].unit
    if fault.ruling.grounds == "fails":
        before = f"the old one passed as far as {format_level(old.last_pass, unit)}"
        if not old.has_effect:
            before = "the fault had no effect on the old one"
        return f"It fails at {format_level(trials.first_fail, unit)}, and {before}."
    if fault.ruling.grounds == "pairs":
        assert trials.alike
        return (
            f"At the old scan's levels, it did worse on {format_count(trials.alike.ahead, 'seed')}, and better on "
            f"{trials.alike.behind:,}."
        )
    attempt = trials.confirmation.passes[-1]
    shortfall = (
        f"not shown to pass at {format_level(attempt.value, unit)}, where {format_percent(attempt.rate)} succeeded"
    )
    if fault.ruling.grounds == "old-edge":
        furthest = format_level(old.end if old.first_fail is None else old.first_fail, unit)
        passed = format_level(trials.last_pass, unit)
        return f"It passes at {passed}, but the old margin may reach as far as {furthest}. It is {shortfall}."
    return f"It is {shortfall}. Nor is it shown to be worse."


def describe_rate(rate: GatedRate, where: str) -> str:
    """Say how a rate has changed. `where` opens the sentence."""
    change = rate.change
    now = format_percent(change.rate)
    if change.repeats:
        return f"{where}, its episodes went as the old controller's did, and {now} succeeded."
    words = (
        f"{where}, {now} of its episodes succeeded on the old scan's seeds, against {format_percent(change.old.rate)}."
    )
    at_worst, _ = change.interval
    if rate.ruling.verdict == "worse" and rate.ruling.grounds != "commands":
        return f"{words} That is worse."
    if rate.ruling.verdict == "undecided" and at_worst < 0:
        return f"{words} The true rate may be as much as {format_points(-at_worst)} points lower."
    return words


def describe_fitness(findings: GateFindings) -> str | None:
    """Say whether the new controller is fit for service, and name any causes of its failures there."""
    if findings.verdict is None:
        return None
    words = f"Apart from the gate, it {_FITNESS[findings.verdict]} fit for service, which takes {findings.requirement}."
    if findings.service and findings.service.causes:
        causes = format_list((cause.fault for cause in findings.service.causes), _MOST_LISTED)
        words += f" Its failures in service are caused by {causes}."
    return words


def describe_scope(findings: GateFindings) -> Iterator[str]:
    """Say what the gate does not cover, and what it assumes."""
    gate = findings.gate
    if gate.left_out:
        words = f"--only leaves out the old scan's {format_list(gate.left_out, _MOST_LISTED)}."
        yield f"{words} The service is still the whole of the old one." if gate.service else words
    yield "The faults, their levels and the service are the old scan's. A fault that it lacks is not tried."
    if any((fault.ruling.verdict, fault.ruling.grounds) == ("kept", "pairs") for fault in gate.faults.values()):
        yield "A margin that is kept by paired seeds rests on the old scan's estimate of its edge."
    if findings.loss is not None:
        yield f"As in the old scan, a pass may lose {_format_share(findings.loss)} of a controller's own rate."
