"""Checking a stored blame against the episodes that it came from."""

from collections.abc import Callable
from itertools import combinations

from situated.analysis.blame import ChangeSets, shapley_from_rates
from situated.analysis.blame_metrics import share_metrics
from situated.analysis.stats.shapley import NOTHING, Subset
from situated.analysis.summary import Summary
from situated.commands.blame.findings import BlameFindings
from situated.core.records import as_json
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claim, Claims

_RateOf = Callable[[Subset], float]
"""Gives the success rate of a set of the changes."""


def list_claims(findings: BlameFindings, evidence: Evidence, summary: Summary) -> Claims:
    """Set each claim of a stored blame beside what its episodes say."""
    names = [change.change for change in findings.changes]
    orders = 0 if findings.orders is None else findings.orders
    sets = ChangeSets(names, orders, evidence.arms[0])

    def rate_of(subset: Subset) -> float:
        row = summary.rows[findings.controller, sets.name_arm(subset)]
        return row.count_successes(assisted=findings.assisted) / row.episodes

    yield Claim("changes", len(sets.arms), len(evidence.arms))
    yield from _check_shares(findings, sets, rate_of)
    yield from _check_interactions(findings, names, rate_of)
    for failing in findings.smallest_failing:
        subset = frozenset(map(names.index, failing.changes))
        yield Claim("smallest_failing", failing.rate, rate_of(subset))
    if findings.metrics is not None:
        yield Claim("metrics", as_json(findings.metrics), as_json(share_metrics(sets, evidence, findings.basis)))


def _check_shares(findings: BlameFindings, sets: ChangeSets, rate_of: _RateOf) -> Claims:
    reference_rate = rate_of(NOTHING)
    arm_rate = rate_of(sets.design.everything)
    loss = reference_rate - arm_rate
    yield Claim("rates", findings.rates, [reference_rate, arm_rate])
    yield Claim("loss", findings.loss, loss)
    for number, change in enumerate(findings.changes):
        shapley = shapley_from_rates(sets.design, number, rate_of)
        yield Claim("changes", change.alone, reference_rate - rate_of(frozenset([number])))
        yield Claim("changes", change.shapley, shapley)
        if change.share is not None:
            yield Claim("changes", change.share, shapley / loss)


def _check_interactions(findings: BlameFindings, names: list[str], rate_of: _RateOf) -> Claims:
    reference_rate = rate_of(NOTHING)
    pairs = {tuple(map(names.index, pair.changes)): pair for pair in findings.interactions}
    yield Claim("interactions", sorted(pairs), list(combinations(range(len(names)), 2)))
    for (first, second), pair in pairs.items():
        rate_of_both = rate_of(frozenset([first, second]))
        excess = rate_of(frozenset([first])) + rate_of(frozenset([second])) - rate_of_both - reference_rate
        yield Claim("interactions", pair.together, reference_rate - rate_of_both)
        yield Claim("interactions", pair.interaction, excess)
