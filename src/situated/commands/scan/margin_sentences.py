"""A scan's margins in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.analysis.scans.edges import Attempt, Value
from situated.analysis.stats.terms import Verdict
from situated.commands.scan.fault_findings import FaultMargin
from situated.reporting.phrases import join_with_and

_MOST_LISTED = 4
RELATIONS: dict[Verdict, str] = {"fail": "NOT met", "inconclusive": "undecided", "pass": "met"}
"""What each verdict says of an expected level, the worst first."""


def format_share(share: float) -> str:
    """Write a share that was chosen, and not measured, as a percentage."""
    return f"{100 * share:.10g}%"


def format_level(value: float | None, unit: str) -> str:
    """Write a fault's value with its unit, as in "20 ms", "1.5x" or "5%". No value is written as a dash."""
    if value is None:
        return "-"
    if unit == "share":
        return f"{100 * value:.6g}%"
    if unit in ("", "x"):
        return f"{value:.6g}{unit}"
    if unit in ("steps", "pixels") and abs(value) == 1:
        return f"{value:g} {unit.removesuffix('s')}"
    return f"{value:.6g} {unit}"


def adds_to_stack(fault: FaultMargin, stack: Mapping[str, Mapping[str, Any]]) -> bool:
    """Say whether a fault is a further stage beside one of its kind, so that its level is not the whole of that."""
    part = fault.path.rpartition(".")[0]
    slot, _, name = part.partition(".")
    kind = fault.others.get("kind", name)
    if part in stack:
        return False
    return any(
        other.startswith(f"{slot}.") and stage.get("kind", other.partition(".")[2]) == kind
        for other, stage in stack.items()
    )


def _name_direction(fault: FaultMargin) -> str:
    return "up" if fault.end > fault.start else "down"


def describe_range(fault: FaultMargin, value: Value | None) -> str:
    """Say how far a fault goes, as in "up to 20 ms" or "down to 0.8x"."""
    return f"{_name_direction(fault)} to {format_level(value, fault.unit)}"


def _count_successes(attempt: Attempt, tasks: int) -> str:
    """Count what succeeded in an attempt. If nothing is random, each task is one episode however many seeds ran."""
    total = attempt.seeds * tasks if attempt.is_fresh else tasks
    noun = "episodes" if attempt.is_fresh else "tasks"
    return f"{round(attempt.rate * total):,} of {total:,} {noun} succeeded"


def _describe_no_margin(fault: FaultMargin, tasks: int) -> str:
    """Say that nothing beyond the start is shown to pass, and how the nearest try at a pass went."""
    words = f"No level beyond {format_level(fault.start, fault.unit)} is shown to pass."
    failed = fault.first_fail
    tries = [attempt for attempt in fault.edge.confirmation.passes if attempt.value not in (fault.start, failed)]
    if not tries:
        return words
    nearest = min(tries, key=lambda attempt: fault.distance(attempt.value))
    return f"{words} At {format_level(nearest.value, fault.unit)}, {_count_successes(nearest, tasks)}."


def describe_reach(fault: FaultMargin, tasks: int) -> str:
    """Say how far a fault is shown to pass, or is estimated to. `tasks` is how many episodes each seed has."""
    if fault.reach is None:
        return "No level is shown to pass."
    reach = format_level(fault.reach, fault.unit)
    if fault.reach == fault.start:
        return _describe_no_margin(fault, tasks)
    if fault.last_pass is None:
        return f"Its margin is estimated at {reach}, and is not proved."
    if fault.last_pass == fault.end:
        return f"It passes {describe_range(fault, fault.reach)}, which is as far as it was taken."
    return f"It passes {describe_range(fault, fault.reach)}."


def describe_failure(fault: FaultMargin, changes: str, tasks: int, how: str | None) -> str:
    """Say where a fault's first failure is, and what happened there.

    Args:
        fault: A fault that has one.
        changes: What its arm changes, in words. If that is empty, the value is given.
        tasks: How many episodes each seed has.
        how: What the episodes that failed most often did, if that is known.
    """
    attempt = fault.edge.confirmation.find_shown("fail", fault.start)
    assert attempt
    words = f"The first failure is with {changes or format_level(fault.first_fail, fault.unit)}"
    if not attempt.is_fresh and tasks == 1:  # Nothing is random, so its episodes are all the same one.
        return f"{words}, where the episode {how}." if how else f"{words}."

    words += f", where {_count_successes(attempt, tasks)}."
    if how:
        words += f" The failed ones most often {how}."
    return words


def describe_expected(fault: FaultMargin, verdict: Verdict) -> str:
    """Say whether a fault's expected level is met, and whether that level is only a rule of thumb."""
    level = format_level(fault.expected, fault.unit)
    if fault.expected_because:
        level += ", a rule of thumb,"
    return f"The expected {level} is {RELATIONS[verdict]}."


def list_blind_spots(faults: Mapping[str, FaultMargin]) -> Iterator[str]:
    """Give a paragraph on the faults that had no effect, and one on each that passes again beyond a failure."""
    if idle := [name for name, fault in faults.items() if not fault.has_effect]:
        yield (
            f"There was no effect from {join_with_and(idle)}: the true states were the reference's in every episode "
            "that was tried. The world or the controller does not seem to feel that, which is no sign of robustness."
        )
    for name, fault in faults.items():
        if unproved := _describe_unproved_failure(name, fault):
            yield unproved
        if fault.edge.islands:
            yield describe_islands(name, fault.edge.islands, fault.unit)


def _describe_unproved_failure(name: str, fault: FaultMargin) -> str | None:
    """Say that a fault has no first failure although nothing succeeded at its end, as where episodes end in error."""
    at_end = [probe for probe in fault.edge.probes if probe.value == fault.end]
    if fault.first_fail is not None or not at_end or any(probe.rate for probe in at_end):
        return None
    return (
        f"No first failure is shown for {name}, but no episode succeeded at {format_level(fault.end, fault.unit)}. "
        "An episode that ends in error or cannot be scored shows neither a pass nor a failure."
    )


def describe_islands(name: str, islands: Sequence[Value], unit: str) -> str:
    """Say where a line seems to pass again beyond its first failure."""
    places = join_with_and([format_level(value, unit) for value in islands], _MOST_LISTED)
    return f"More {name} is not always worse: beyond its first failure, a few episodes succeeded at {places}."
