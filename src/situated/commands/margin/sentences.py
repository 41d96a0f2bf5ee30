"""What a margin's search found, in words."""

from collections.abc import Iterator

from situated.analysis.margins.records import Axis, Confirmation, Level, Way
from situated.analysis.scans.outcomes import TERMINATED
from situated.core.errors import format_list
from situated.core.records import OMITTED

_WAYS: dict[object, str] = {
    TERMINATED: "the world terminates episodes",
    "assisted": "episodes need help",
    "aborted": "episodes are aborted",
    "diverged": "the loop diverges",
    "truncated": "the world cuts episodes short",
}
"""The ways of failing that say more than that a limit or the success rule is not met."""


def format_levels(axis: Axis, *levels: Level) -> str:
    """Write one value or the two ends of a range, with the unit where that is known, as in "2 steps (40 ms)"."""
    ends = dict.fromkeys(levels)
    words = " to ".join(f"{end:.10g}" for end in ends)
    if axis.path.endswith(".ms"):
        words += " ms"
    elif axis.path.endswith(".steps"):
        words += " step" if levels == (1,) else " steps"
    if axis.ms_per_unit:
        in_ms = " to ".join(f"{axis.ms_per_unit * end:.10g}" for end in ends)
        words += f" ({in_ms} ms)"
    return words


def describe_way(way: Way) -> Iterator[str]:
    """Say, sentence by sentence, what a search along one path found."""
    if not way.passing and not way.failing:
        yield "No value could be judged."
        return
    yield _describe_passes(way)
    yield _describe_first_failure(way)
    if _is_estimate_news(way):
        assert isinstance(way.estimate, int | float)
        estimate = format_levels(way.axis, way.estimate)
        yield f"The edge seems to lie at about {estimate}, which is an estimate and is not shown to pass."
    if way.islands:
        islands = format_list(format_levels(way.axis, *island) for island in way.islands)
        yield f"Beyond the margin it passes again at {islands}."
    if way.confirmation:
        yield from _describe_confirmation(way, way.confirmation)
    if not way.axis.is_stepwise:
        yield "A failure between the values that were tried would not show."


def describe_map_confidence(way: Way) -> str:
    """Say how a map allows for the chance that some of its many cells are judged wrongly."""
    if way.confirmation is OMITTED:
        return "Each cell is judged alone, and is not confirmed on fresh seeds."
    if way.confirmation is None:
        return "The confidence holds for all cells together."
    return "Cells that chance could explain were judged again on fresh seeds."


def _is_estimate_news(way: Way) -> bool:
    return way.estimate not in (OMITTED, None, way.last_pass)


def _name_direction(axis: Axis) -> str:
    return "up" if axis.end >= axis.start else "down"


def _describe_passes(way: Way) -> str:
    axis = way.axis
    if way.last_pass is not None:
        return f"It passes from {axis.start:.10g} {_name_direction(axis)} to {format_levels(axis, way.last_pass)}."
    start = format_levels(axis, axis.start)
    if way.values[0].verdict == "inconclusive":
        return f"No margin is shown, since these seeds decide neither way at {start}."
    return f"There is no margin, since it does not pass at {start}."


def _describe_first_failure(way: Way) -> str:
    axis = way.axis
    if failure := way.find(way.first_fail):
        words = f"The first failure is at {format_levels(axis, failure.level)}"
        if way.fails_by in _WAYS:
            words += f", where {_WAYS[way.fails_by]}"
        elif failure.beyond_limits:
            words += f", where the limit on {format_list(failure.beyond_limits)} is not met"
        return f"{words}."
    end = format_levels(axis, axis.end)
    if way.inconclusive:
        return f"No failure is shown as far as {end}, but some values could not be judged."
    return f"No failure {_name_direction(axis)} to {end}; nothing is known beyond."


def _describe_confirmation(way: Way, confirmation: Confirmation) -> Iterator[str]:
    if confirmation.stepped_back_from is not None:
        last_pass = format_levels(way.axis, confirmation.stepped_back_from)
        yield f"The search's last pass, {last_pass}, was not confirmed on fresh seeds, so the margin stepped back."
    if confirmation.stepped_on_from is not None:
        failure = format_levels(way.axis, confirmation.stepped_on_from)
        yield f"The search's first failure, {failure}, was not confirmed on fresh seeds, and may be chance."

    proofs = {
        "last pass": confirmation.find_proof(way.last_pass, "pass"),
        "first failure": confirmation.find_proof(way.first_fail, "fail"),
    }
    counts = [(edge, confirmation.count_seeds(proof)) for edge, proof in proofs.items() if proof]
    if counts:
        (edge, count), *others = counts
        more = "".join(f", and the {edge} on {count:,}" for edge, count in others)
        yield f"The {edge} was confirmed on {count:,} fresh seeds{more}."
