"""The notes under a table of differences, which say how they were tested and what their verdicts mean."""

from collections.abc import Collection, Iterator, Sequence

from situated.analysis.pair_findings import PairComparison, RateTest
from situated.core.errors import format_list
from situated.reporting.numbers import format_points

_SENTENCE_OF_TEST: dict[RateTest, str] = {
    "exact": "Rates get McNemar's exact paired test.",
    "bounded": "Rates are compared within tasks, and the episodes of one seed count as one observation.",
    "betting": "Rates get a betting test, which reads the seeds in order until it is decided.",
    "topped up": "Seeds were added after the first run, so the tests are stricter, and keep their chance of error.",
}


def describe_methods(pairs: Sequence[PairComparison]) -> Iterator[str]:
    """Yield sentences on how the rates, returns and metrics were tested. A sampled pair speaks for the rest."""
    sampled = (pair for pair in pairs if pair.basis == "sampled")
    yield from _describe_tests(next(sampled, pairs[0]))
    yield from _explain_untested_returns(pairs)
    yield from _describe_metric_tests(pairs)


def explain_equivalence(margin: float | None, verdicts: Collection[str]) -> Iterator[str]:
    """Yield a sentence on what "equivalent" means, or on why no verdict can be that, if either is called for."""
    if margin is not None:
        yield f"Equivalent means within {format_points(margin)} points."
    elif "undecided" in verdicts:
        yield "Undecided is not equivalent: to show that, give a --margin."


def _describe_tests(pair: PairComparison) -> Iterator[str]:
    if pair.success.reason is not None:
        yield f"No test applies, because {pair.success.reason}."
    elif pair.basis == "repeated":
        yield "The episodes repeat one another, so no test applies."
    elif pair.basis == "exact":
        yield "Nothing is random, so no test is needed."
        if pair.success.interval:
            yield "The interval is what errors and unscored episodes leave open."
    else:
        yield _describe_rate_test(pair)
        if pair.returns and pair.returns.p_value is not None:
            yield "Returns get a t test, which misses a rare failure that was not sampled."


def _describe_rate_test(pair: PairComparison) -> str:
    assert pair.test is not None
    if pair.paired:
        return _SENTENCE_OF_TEST[pair.test]
    if pair.test == "exact":
        return "Not paired: rates get an exact test."
    return f"Not paired. {_SENTENCE_OF_TEST[pair.test]}"


def _explain_untested_returns(pairs: Sequence[PairComparison]) -> Iterator[str]:
    reasons = [pair.returns.reason for pair in pairs if pair.returns and pair.returns.reason is not None]
    if not reasons:
        return
    if len(pairs) == 1:
        yield f"Returns cannot be compared, because {reasons[0]}."
    else:
        yield "Returns cannot be compared where episodes ended in an abort or a blow-up, or could not be scored."


def _describe_metric_tests(pairs: Sequence[PairComparison]) -> Iterator[str]:
    measures = [entry for pair in pairs if pair.metrics for entry in pair.metrics.items()]
    if any(measure.interval for _, measure in measures):
        yield "Each metric gets a t test of its own."
    untested = dict.fromkeys(name for name, measure in measures if measure.reason is not None)
    if untested:
        yield f"The means of {format_list(untested)} cannot be compared where episodes had no value or were cut off."
