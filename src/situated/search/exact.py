"""The search of a line on which nothing is random, where one look settles each level."""

from collections.abc import Sequence

from situated.analysis.scans.edges import Aim
from situated.analysis.scans.rate_tests import SequentialTest
from situated.search.inquiry import Inquiry, LineSearch, Tried

FIRST_SHARES = (1 / 256, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
"""The shares of the range that are tried first."""
_WIDEST_GAP = 0.01
"""The edge is narrowed to this share of the margin."""
_CHEAP_PIECES = 10
_DEAR_PIECES = 3
"""Into how many pieces each round cuts the gap at the edge."""


def bisect(search: LineSearch, seeds: Sequence[int], also: Sequence[float] = ()) -> Inquiry[bool]:
    """Find both edges, and look inside the margin for a band of failures.

    Args:
        search: The line's search. Any looks that it has must be exact.
        seeds: The seeds of every look. There must be two, since that they agree shows that nothing is random.
        also: Further values to try.

    Returns:
        Whether it succeeded. It gives up as soon as some level turns out to be random.
    """
    span = search.span
    criterion = search.standard.criterion
    test = SequentialTest(figure=criterion.figure, level=search.standard.level)
    first_values = {span.at(share * span.length) for share in FIRST_SHARES} | set(also)
    values = sorted(first_values - {span.first} - {tried.value for tried in search.probes}, key=span.distance)
    while True:
        if values:
            yield from search.look(values, seeds)
        outwards = sorted(search.probes, key=lambda tried: span.distance(tried.value))
        looks = [criterion.read(tried.trial) for tried in outwards]
        if not all(look.is_exact for look in looks):
            return False
        verdicts = [test.decide(look) for look in looks]
        passes = next((place for place, verdict in enumerate(verdicts) if verdict != "pass"), len(verdicts))
        values = _choose_next(search, outwards, passes)
        if not values:
            break

    edges: dict[Aim, Tried] = {}
    if passes:
        edges["pass"] = outwards[passes - 1]
    if "fail" in verdicts:
        edges["fail"] = outwards[verdicts.index("fail")]
    for aim, tried in edges.items():
        search.judge(aim, tried, test, is_fresh=False)
    search.is_exact = True
    return True


def _choose_next(search: LineSearch, outwards: Sequence[Tried], passes: int) -> list[float]:
    """Choose values in the gap after the first `passes` looks, or once that is narrow, inside the margin."""
    span = search.span
    effort = search.standard.effort
    margin = span.distance(outwards[passes - 1].value) if passes else 0
    if passes < len(outwards):
        gap = span.distance(outwards[passes].value) - margin
        if gap > max(_WIDEST_GAP * margin, span.finest):
            pieces = _CHEAP_PIECES if effort.is_cheap else _DEAR_PIECES
            between = {span.nearest(margin + gap * cut / pieces) for cut in range(1, pieces)}
            if unseen := between - {tried.value for tried in outwards}:
                return sorted(unseen, key=span.distance)
    return search.list_unseen(margin, effort.inside_pieces)
