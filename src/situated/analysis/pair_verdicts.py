"""The verdict on each difference between two sides, with Holm's correction where there are several pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from situated.analysis.pair_findings import DifferenceVerdict, MeanDifference, PairComparison, RateDifference
from situated.analysis.stats.differences import Estimate
from situated.analysis.stats.intervals import holm
from situated.analysis.stats.terms import Basis

Difference = TypeVar("Difference", RateDifference, MeanDifference)


def add_verdicts(comparisons: Sequence[PairComparison], level: float, margin: float | None) -> list[PairComparison]:
    """Judge every difference. Each measure is corrected by itself, over the pairs that have it.

    Args:
        comparisons: The pairs, which all have the same metrics.
        level: The chance of any false finding in one measure.
        margin: The largest difference in a rate that still counts as equivalent.
    """
    pairs = dict(enumerate(comparisons))
    family = _Family([pair.basis for pair in comparisons], level)
    success = family.judge({place: pair.success for place, pair in pairs.items()}, margin)
    autonomous = family.judge({place: pair.autonomous for place, pair in pairs.items()}, margin)
    returns = family.judge({place: pair.returns for place, pair in pairs.items() if pair.returns}, None)
    metrics = {}
    for name in comparisons[0].metrics or ():
        differences = {place: pair.metrics[name] for place, pair in pairs.items() if pair.metrics}
        metrics[name] = family.judge(differences, None)

    judged = []
    for place, pair in pairs.items():
        pair = replace(pair, success=success[place], autonomous=autonomous[place], returns=returns.get(place))
        if metrics:
            pair = replace(pair, metrics={name: _without_preference(metrics[name][place]) for name in metrics})
        judged.append(pair)
    return judged


@dataclass(frozen=True)
class _Family:
    """The pairs among which the chance of a false finding is shared."""

    bases: Sequence[Basis]
    level: float

    def judge(self, differences: Mapping[int, Difference], margin: float | None) -> dict[int, Difference]:
        """Give one measure its verdict in each pair that has it. The keys are the places of those pairs."""
        adjusted: dict[int, float] = {}
        if len(self.bases) > 1:
            p_values = {place: measure.p_value for place, measure in differences.items() if measure.p_value is not None}
            adjusted = dict(zip(p_values, holm(list(p_values.values())).tolist(), strict=True))
        judged = {}
        for place, measure in differences.items():
            if measure.difference is None or measure.reason:
                verdict: DifferenceVerdict = "undecided"
            else:
                estimate = Estimate(measure.difference, measure.interval, adjusted.get(place, measure.p_value))
                verdict = self._decide(estimate, self.bases[place], margin)
            judged[place] = replace(measure, adjusted_p_value=adjusted.get(place), verdict=verdict)
        return judged

    def _decide(self, estimate: Estimate, basis: Basis, margin: float | None) -> DifferenceVerdict:
        if basis == "exact":
            return _decide_exactly(estimate, margin or 0)
        if estimate.interval and margin:
            low, high = estimate.interval
            if -margin <= low and high <= margin:
                return "equivalent"
        if estimate.p_value is not None and estimate.p_value <= self.level:
            return "better" if estimate.difference > 0 else "worse"
        return "undecided"


def _decide_exactly(estimate: Estimate, margin: float) -> DifferenceVerdict:
    """Judge a difference in which nothing is random, though open episodes may leave it a range."""
    low, high = estimate.ends
    if -margin <= low and high <= margin:
        return "equivalent"
    if low > margin:
        return "better"
    if high < -margin:
        return "worse"
    return "undecided"


def _without_preference(metric: MeanDifference) -> MeanDifference:
    """Reword a metric's verdict, since whether more is better is for the reader to say."""
    if metric.verdict == "better":
        return replace(metric, verdict="higher")
    if metric.verdict == "worse":
        return replace(metric, verdict="lower")
    return metric
