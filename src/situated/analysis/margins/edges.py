"""Reading a margin's edges off the verdicts of its values, which are in order from the start of the search."""

from collections.abc import Sequence
from itertools import groupby

from situated.analysis.margins.records import Level, TriedValue, Value, Way
from situated.analysis.stats.terms import Verdict


def list_values(values: Sequence[TriedValue], verdict: Verdict) -> list[Value]:
    """List the values whose verdict is `verdict`."""
    return [tried.value for tried in values if tried.verdict == verdict]


def count_leading_passes(values: Sequence[TriedValue]) -> int:
    """Count the values that pass, from the first up to one that does not."""
    for place, tried in enumerate(values):
        if tried.verdict != "pass":
            return place
    return len(values)


def find_last_pass(values: Sequence[TriedValue]) -> Level | None:
    """Find the last value up to which all pass, or None if the first does not."""
    passes = count_leading_passes(values)
    if not passes:
        return None
    return values[passes - 1].level


def find_first_failure(values: Sequence[TriedValue]) -> Level | None:
    return next((tried.level for tried in values if tried.verdict == "fail"), None)


def find_islands(values: Sequence[TriedValue]) -> list[list[Level]]:
    """Find the first and last value of each run of passes that lies beyond the margin."""
    beyond_margin = values[count_leading_passes(values) :]
    islands = []
    for verdict, run in groupby(beyond_margin, lambda tried: tried.verdict):
        if verdict == "pass":
            levels = [tried.level for tried in run]
            islands.append([levels[0], levels[-1]])
    return islands


def find_passing_range(way: Way, other_way: Way) -> list[Level] | None:
    """Give the last passes of two searches that start from one value, lowest first. None if either has none."""
    if way.last_pass is None or other_way.last_pass is None:
        return None
    return sorted([way.last_pass, other_way.last_pass])
