"""The search of a line on which nothing is random, where one look settles each level."""

from collections.abc import Sequence

from situated.analysis.scans.edges import Aim
from situated.analysis.scans.rate_tests import SequentialTest
from situated.search.inquiry import Inquiry, LineSearch, Tried

FIRST_SHARES = (1 / 256, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
"""The shares of the range that are tried first."""
_CHEAP_PIECES = 10
_DEAR_PIECES = 3
"""Into how many pieces each round cuts the gap at the edge."""


def bisect(search: LineSearch, seeds: Sequence[int], expected: float | None = None) -> Inquiry[bool]:
    """Find both edges, and look inside the margin for a band of failures.

    Args:
        search: The line's search. Any looks that it has must be exact.
        seeds: The seeds of every look. There must be two, since that they agree shows that nothing is random.
        expected: The expected level, if there is one, which is tried too.

    Returns:
        Whether it succeeded. It gives up as soon as some level turns out to be random.
    """
    span = search.span
    first_values = {span.at(share * span.length) for share in FIRST_SHARES}
    if expected is not None:
        first_values.add(expected)
    values = sorted(first_values - {span.first} - {tried.value for tried in search.probes}, key=span.distance)
    yield from search.look(values, seeds)
    return (yield from narrow_exactly(search, seeds))


def narrow_exactly(search: LineSearch, seeds: Sequence[int]) -> Inquiry[bool]:
    """Do as `bisect` does, from the looks that a search has already."""
    criterion = search.standard.criterion
    test = SequentialTest(figure=criterion.figure, level=search.standard.level)
    while True:
        outwards = search.list_probes_outwards()
        looks = [criterion.read(tried.trial) for tried in outwards]
        if not all(look.is_exact for look in looks):
            return False
        verdicts = [test.decide(look) for look in looks]
        passes = next((place for place, verdict in enumerate(verdicts) if verdict != "pass"), len(verdicts))
        first_failure = verdicts.index("fail") if "fail" in verdicts else len(verdicts)
        values = _choose_next(search, outwards, passes, first_failure)
        if not values:
            break
        yield from search.look(values, seeds)

    edges: dict[Aim, Tried] = {}
    if passes:
        edges["pass"] = outwards[passes - 1]
    if first_failure < len(outwards):
        edges["fail"] = outwards[first_failure]
    for aim, tried in edges.items():
        search.judge(aim, tried, test, is_fresh=False)
    search.is_exact = True
    return True


def _choose_next(search: LineSearch, outwards: Sequence[Tried], passes: int, first_failure: int) -> list[float]:
    """Choose values in the gaps where the passes end and the failures begin, or once those are narrow, in the margin.

    Args:
        search: The line's search.
        outwards: Its looks, from the start outwards.
        passes: How many of the first ones pass.
        first_failure: The place of the first one that fails, or their number if none does.
    """
    span = search.span
    distances = [0, *(span.distance(tried.value) for tried in outwards)]
    values = []
    for place in sorted({passes, first_failure} - {len(outwards)}):
        values += cut_gap(search, distances[place], distances[place + 1])
    return values or search.list_unseen(distances[passes], search.standard.effort.inside_pieces)


def cut_gap(search: LineSearch, near: float, far: float) -> list[float]:
    """List new values that cut the gap between two distances into even pieces. A gap that is narrow enough has none."""
    span = search.span
    gap = far - near
    if gap <= span.resolve(near):
        return []
    pieces = _CHEAP_PIECES if search.standard.effort.is_cheap else _DEAR_PIECES
    between = {span.nearest(near + gap * cut / pieces) for cut in range(1, pieces)}
    return sorted(between - {tried.value for tried in search.probes}, key=span.distance)
