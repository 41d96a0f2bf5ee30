"""The first looks at a fault, on the reference's own seeds: whether it has any effect, and how it starts."""

from typing import NamedTuple

from situated.analysis.scans.outcomes import Outcomes
from situated.search.attempts import settle_value
from situated.search.exact import FIRST_SHARES
from situated.search.inquiry import Inquiry, LineSearch
from situated.search.locating import measure_excess

PAIRED_SEEDS = 2
"""The seeds of the first look. That two agree shows that nothing is random."""
_START_SHARE = 0.5
"""The share of a line's chance of error that a test of its start takes."""
_MOST_SEEDS_FOR_AN_EFFECT = 64
"""A fault that seems to do nothing is tried at its end on this many seeds, since it may act only on some."""


class Survey(NamedTuple):
    """What the first looks at a fault showed."""

    has_effect: bool
    starts_at_reference: bool
    """Whether its first episodes at its start are the reference's. `confirm_start` looks at the others."""


def survey(search: LineSearch, reference: Outcomes, *, is_built_in: bool) -> Inquiry[Survey]:
    """Look at a fault's end, and at its start unless it `is_built_in` and so starts from the reference's own stack."""
    span = search.span
    seeds = reference.seeds.tolist()
    first_seeds = seeds[:PAIRED_SEEDS]

    def has_effect() -> bool:
        return not all(tried.trial.outcomes.look.moves_as(reference.look) for tried in search.probes)

    start = span.at(0)
    trials = yield from search.look([span.end] if is_built_in else [span.end, start], first_seeds)
    starts_at_reference = is_built_in or trials[-1].outcomes.look.moves_as(reference.look)
    if not has_effect():
        values = {span.at(share * span.length) for share in FIRST_SHARES} - {start, span.end}
        yield from search.look(sorted(values), first_seeds)
    if not has_effect() and not reference.look.is_exact:
        yield from search.look([span.end], seeds[:_MOST_SEEDS_FOR_AN_EFFECT])
    surveyed = Survey(has_effect(), starts_at_reference)

    is_exact = all(tried.trial.outcomes.look.is_exact for tried in search.probes)  # Its search then judges the start.
    if not starts_at_reference and not is_exact:
        (at_start,) = yield from search.look([start], search.standard.effort.pass_batch)
        if measure_excess(search, at_start) > 0:
            yield from settle_value(search, start, share_of_level=_START_SHARE)
    return surveyed


def confirm_start(search: LineSearch, reference: Outcomes) -> Inquiry[bool]:
    """Say whether a fault's start goes just as the reference did on all of its seeds, so that it passes as that does.

    A start that draws at random may differ in few episodes, and an exact reference has too few seeds to show that.
    """
    (at_start,) = yield from search.look([search.span.at(0)], reference.seeds.tolist())
    look = at_start.outcomes.look
    return look.moves_as(reference.look) and (look.is_exact or not reference.look.is_exact)
