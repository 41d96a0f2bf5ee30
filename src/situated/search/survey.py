"""The first looks at a fault, on the reference's own seeds: whether it has any effect, and how it starts."""

from typing import NamedTuple

from situated.analysis.scans.outcomes import Outcomes
from situated.search.exact import FIRST_SHARES
from situated.search.inquiry import Inquiry, LineSearch
from situated.search.locating import measure_excess
from situated.search.proving import settle_value

PAIRED_SEEDS = 2
"""The seeds of the first look. That two agree shows that nothing is random."""
_MOST_SEEDS_FOR_AN_EFFECT = 64
"""A fault that seems to do nothing is tried at its end on this many seeds, since it may act only on some."""


class Survey(NamedTuple):
    """What the first looks at a fault showed."""

    has_effect: bool
    starts_at_reference: bool
    """Whether its episodes at its start are the reference's."""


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

    if not starts_at_reference and not trials[-1].outcomes.look.is_exact:
        (at_start,) = yield from search.look([start], search.standard.effort.pass_batch)
        if measure_excess(search, at_start) > 0:
            yield from settle_value(search, start, share_of_level=0.5)
    return surveyed
