"""A scan's margins in words."""

from collections.abc import Iterator, Mapping, Sequence

from situated.analysis.scans.edges import Attempt, Value
from situated.analysis.scans.outcomes import TERMINATED
from situated.analysis.stats.terms import Verdict
from situated.commands.scan.findings import FaultMargin
from situated.core.errors import format_list
from situated.reporting.numbers import format_percent

_MOST_LISTED = 4
_MOST_IDLE_LISTED = 64
_MOST_SHORT_HEADROOM = 0.99
"""The most that is printed for a headroom that falls short, so that it is never rounded up to 1."""
_RELATIONS: dict[Verdict, str] = {"pass": "is met", "fail": "is NOT met", "inconclusive": "is undecided"}
_WAYS = {
    "assisted": "needed help",
    "aborted": "were aborted",
    "diverged": "diverged",
    "error": "ended in error",
    "unscored": "could not be scored",
}
"""The ways of not succeeding that are neither the world's doing nor a limit's."""


def format_level(value: float | None, unit: str) -> str:
    """Write a fault's value with its unit, as in "20 ms", "1.5x" or "5%". No value is written as a dash."""
    if value is None:
        return "-"
    if unit == "share":
        return f"{100 * value:.6g}%"
    if unit in ("", "x"):
        return f"{value:.6g}{unit}"
    if unit == "steps" and value == 1:
        return "1 step"
    return f"{value:.6g} {unit}"


def format_headroom(fault: FaultMargin) -> str:
    """Write a fault's headroom to two digits. It follows "~" if it is an estimate, and ">" at the end of the range."""
    if fault.headroom is None:
        return "-"
    rounded = float(format(fault.headroom, ".2g"))
    if fault.headroom < 1:
        rounded = min(rounded, _MOST_SHORT_HEADROOM)
    estimated = "~" if fault.last_pass is None else ""
    at_least = ">" if fault.reach == fault.end else ""
    return f"{at_least}{estimated}{rounded:g}"


def describe_way(way: str, limits: Sequence[str], *, is_robot: bool) -> str:
    """Say what some episodes did that failed in one way, as in "fell". `limits` names the metrics that have one."""
    if way == TERMINATED:
        return "fell" if is_robot else "were terminated"
    if way in limits:
        return f"broke the limit on {way}"
    return _WAYS.get(way, "missed the success rule")


def describe_failure(fault: FaultMargin, changes: str, tasks: int, how: str | None = None) -> str:
    """Say what happened at a fault's first failure.

    Args:
        fault: A fault that has one.
        changes: What its arm changes, in words. If that is empty, the value is given.
        tasks: How many episodes each seed has.
        how: What most of the episodes that failed did, if that is known.
    """
    attempt = fault.edge.confirmation.find_shown("fail", fault.start)
    assert attempt
    words = f"With {changes or format_level(fault.first_fail, fault.unit)}, "
    if attempt.is_fresh:
        words += f"{_count_successes(attempt, tasks)} succeeded."
    elif attempt.rate:
        words += f"{format_percent(attempt.rate)} of the tasks succeed."
    else:
        words += "it fails."
    if how and attempt.is_fresh:
        words += f" Most that failed {how}."
    return words


def _count_successes(attempt: Attempt, tasks: int) -> str:
    episodes = attempt.seeds * tasks
    return f"{round(attempt.rate * episodes):,} of {episodes:,} episodes"


def describe_reach(fault: FaultMargin) -> str:
    """Say how far a fault is shown to pass, or is estimated to."""
    direction = "up" if fault.end > fault.start else "down"
    reach = format_level(fault.reach, fault.unit)
    if fault.reach is None:
        return "It is not shown to pass anywhere."
    if fault.last_pass is None and fault.reach == fault.start:
        return f"It seems to pass at no level beyond {reach}."
    if fault.last_pass is None:
        return f"It seems to pass {direction} to about {reach}, which is an estimate."
    if fault.last_pass == fault.start:
        return f"No level beyond {reach} is shown to pass."
    if fault.last_pass == fault.end:
        return f"It passes {direction} to {reach}, which is as far as it was taken."
    return f"It passes {direction} to {reach}."


def describe_expected(fault: FaultMargin, verdict: Verdict) -> str:
    """Say whether a fault's expected level is met, and whether that level is only a rule of thumb."""
    level = format_level(fault.expected, fault.unit)
    if fault.expected_because:
        level += ", a rule of thumb,"
    return f"The expected {level} {_RELATIONS[verdict]}."


def list_blind_spots(faults: Mapping[str, FaultMargin]) -> Iterator[str]:
    """Give a paragraph on the faults that had no effect, and one on each that passes again beyond a failure."""
    if idle := [name for name, fault in faults.items() if not fault.has_effect]:
        yield (
            f"These had no effect: {format_list(idle, _MOST_IDLE_LISTED)}. The true states were the reference's in "
            "every episode that was tried, so this world or this controller does not seem to feel that. It is no sign "
            "of robustness."
        )
    for name, fault in faults.items():
        if fault.edge.islands:
            yield describe_islands(name, fault.edge.islands, fault.unit)


def describe_islands(name: str, islands: Sequence[Value], unit: str) -> str:
    """Say where a line seems to pass again beyond its first failure."""
    places = format_list((format_level(value, unit) for value in islands), _MOST_LISTED)
    return f"More {name} is not always worse: beyond its first failure, a few episodes succeeded at {places}."
