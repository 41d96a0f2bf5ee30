"""The model of `predict`: a stack's held-out success rate from its probes, with a split-conformal interval.

One forest predicts the rate, and another its *spread*: how far off that prediction is likely to be. An interval reaches
as many spreads to each side as were enough on stacks that neither forest was fitted on.
"""

from typing import NamedTuple

import numpy as np

from situated.analysis.stats import conformal
from situated.core.arrays import Floats, Mask
from situated.core.errors import InputError
from situated.populations.findings import IntervalCheck
from situated.populations.learner import ForestSetting, fit_forest
from situated.populations.splits import deal_at_random
from situated.populations.traces import MOST_MOMENTS, Traces

_RATE_SETTING = ForestSetting(least_leaf_size=3, feature_share=0.3)
_SPREAD_SETTING = ForestSetting(least_leaf_size=10, feature_share=0.3)
_TREES = 100
_STACKS_PER_CALIBRATING_ONE = 3
_LEAST_SPREAD = 0.01
_LARGEST_SURE_SPREAD = 0.03
"""Stacks with more spread are calibrated apart, or a fleet of sure ones would make their intervals far too narrow."""
_ROUNDING_ALLOWANCE = 1e-9
"""The share by which an interval is widened, so that it holds a rate that lies just on its end."""
_CHECKED_CONFIDENCE = 0.9

_UNUSUAL_SHARE = 0.05
"""The share of the population's own stacks that count as unusual."""
_NEIGHBOURS = 5
_DISTANCE_DECIMALS = 6
"""Distances are rounded to this many decimals, so that rounding errors do not part equal ones."""
_FEATURE_FLOOR = 1e-6
"""Added within the logarithm of a statistic that may be 0."""
_SIGNATURE_FLOOR = 1e-9
"""Added within the logarithm of a signature's statistic, and to the deviation by which a signature is divided."""


class RatePredictions(NamedTuple):
    """What is predicted for some stacks."""

    rates: Floats
    """Shape (stacks,)."""
    intervals: Floats
    """The lower and the upper end. Shape (stacks, 2)."""
    is_unusual: Mask
    """Whether a stack is unlike those that the predictor was fitted on. Shape (stacks,)."""


def _count_successes(traces: Traces) -> Floats:
    """Count each stack's successful probes. Shape (stacks, 1)."""
    counts: Floats = traces.succeeded.sum(axis=1, keepdims=True).astype(np.float64)
    return counts


def compute_features(traces: Traces, horizon: int) -> Floats:
    """Describe what each stack's probes show together. Shape (stacks, features).

    Short probes are also given whole, but the moments of a long one would only add noise.
    """
    summaries = traces.summaries
    parts = []
    if horizon <= MOST_MOMENTS:
        parts.append(traces.features().reshape(traces.stack_count, -1))
        parts.append(summaries.reshape(traces.stack_count, -1))
    parts += [
        np.log(np.abs(summaries) + _FEATURE_FLOOR).mean(axis=1),
        summaries.mean(axis=1),
        summaries.std(axis=1),
        summaries.max(axis=1),
        _count_successes(traces),
    ]
    return np.hstack(parts)


def compute_signatures(traces: Traces, horizon: int) -> Floats:
    """Give the vectors by which stacks are compared to tell the unusual ones. Shape (stacks, entries).

    A short trace is all its own summary, and a long one is noisy.
    """
    if horizon <= MOST_MOMENTS:
        return traces.features().reshape(traces.stack_count, -1)
    signatures: Floats = np.log(np.abs(traces.summaries) + _SIGNATURE_FLOOR).mean(axis=1)
    return signatures


class _NoveltyDetector:
    """Tells unusual stacks by the mean distance from their standardised signature to its nearest neighbours.

    Args:
        training: The signatures among which neighbours are sought. Shape (stacks, entries).
        calibration: The signatures of other stacks of the population, which set how far is unusual.
    """

    def __init__(self, training: Floats, calibration: Floats) -> None:
        from sklearn.neighbors import NearestNeighbors

        self._mean = training.mean(axis=0)
        self._deviation = training.std(axis=0) + _SIGNATURE_FLOOR
        self._neighbours = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(self._standardise(training))
        self._threshold = conformal.threshold(self._measure_distances(calibration), _UNUSUAL_SHARE)

    def _standardise(self, signatures: Floats) -> Floats:
        standardised: Floats = (signatures - self._mean) / self._deviation
        return standardised

    def _measure_distances(self, signatures: Floats) -> Floats:
        distances, _ = self._neighbours.kneighbors(self._standardise(signatures))
        means: Floats = distances.mean(axis=1).round(_DISTANCE_DECIMALS)
        return means

    def is_unusual(self, signatures: Floats) -> Mask:
        return self._measure_distances(signatures) > self._threshold


def _calibrate_reach(scores: Floats, miss_rate: float) -> float:
    """Find how many spreads an interval must reach to each side, from a group's errors in spreads.

    If the group is too small to tell, the reach is so long that the interval holds every rate.
    """
    if len(scores) < conformal.fewest_episodes(miss_rate):
        return 1 / _LEAST_SPREAD
    return conformal.threshold(scores, miss_rate)


class ConformalPredictor:
    """Predicts success rates with intervals. Two thirds of the stacks fit it, and the rest calibrate it.

    The stacks must be natural draws from the population, equivalent ones included, to be exchangeable with a new one.

    Args:
        features: What the rates are predicted from. Shape (stacks, features).
        signatures: What unusual stacks are told by. Shape (stacks, entries).
        rates: Each stack's success rate in its held-out episodes. Shape (stacks,).
        confidence: The share of new stacks whose rate is to lie in its interval.

    Raises:
        InputError: If there are too few stacks for that confidence.
    """

    def __init__(self, features: Floats, signatures: Floats, rates: Floats, confidence: float) -> None:
        miss_rate = round(1 - confidence, 12)  # Or 1 - 0.9 would be a little under 0.1.
        fewest_calibrating = max(conformal.fewest_episodes(miss_rate), conformal.fewest_episodes(_UNUSUAL_SHARE))
        fewest_stacks = _STACKS_PER_CALIBRATING_ONE * fewest_calibrating
        if len(rates) < fewest_stacks:
            raise InputError(
                f"{len(rates):,} stacks cannot calibrate a {100 * confidence:g}% interval. That takes at least "
                f"{fewest_stacks:,}."
            )
        is_calibrating = deal_at_random(len(rates), _STACKS_PER_CALIBRATING_ONE) == 0
        is_training = ~is_calibrating

        training_rates = rates[is_training, None]
        self._rate_forest = fit_forest(features[is_training], training_rates, _RATE_SETTING, _TREES)
        training_errors = np.abs(training_rates - self._rate_forest.out_of_bag)
        self._spread_forest = fit_forest(features[is_training], training_errors, _SPREAD_SETTING, _TREES)

        predicted_rates, spreads = self._predict_rates_and_spreads(features[is_calibrating])
        scores = np.abs(rates[is_calibrating] - predicted_rates) / spreads
        is_doubtful = spreads > _LARGEST_SURE_SPREAD
        self._sure_reach = _calibrate_reach(scores[~is_doubtful], miss_rate)
        self._doubtful_reach = _calibrate_reach(scores[is_doubtful], miss_rate)
        self._novelty = _NoveltyDetector(signatures[is_training], signatures[is_calibrating])

    def _predict_rates_and_spreads(self, features: Floats) -> tuple[Floats, Floats]:
        rates = self._rate_forest.model.predict(features)
        spreads = self._spread_forest.model.predict(features) + _LEAST_SPREAD
        return rates, spreads

    def predict(self, features: Floats, signatures: Floats) -> RatePredictions:
        """Predict the rates of new stacks, whose features and signatures are made as those that fitted it were."""
        rates, spreads = self._predict_rates_and_spreads(features)
        reaches = np.where(spreads > _LARGEST_SURE_SPREAD, self._doubtful_reach, self._sure_reach)
        half_widths = reaches * (1 + _ROUNDING_ALLOWANCE) * spreads
        intervals = np.clip(np.column_stack([rates - half_widths, rates + half_widths]), 0, 1)
        return RatePredictions(rates, intervals, self._novelty.is_unusual(signatures))


def _measure_coverage(intervals: Floats, rates: Floats) -> float:
    lows, highs = intervals.T
    return float(((lows <= rates) & (rates <= highs)).mean())


def _measure_mean_width(intervals: Floats) -> float:
    return float(np.ptp(intervals, axis=1).mean())


def check_intervals(traces: Traces, horizon: int, rates: Floats, is_new: Mask) -> IntervalCheck:
    """Try the predictor on stacks that it has not seen, beside the same predictor on the probes' success count alone.

    Args:
        traces: The probes of all stacks.
        horizon: The most steps that a probe has.
        rates: Each stack's success rate in its held-out episodes. Shape (stacks,).
        is_new: Which stacks to try it on. It is fitted on the others. Shape (stacks,).
    """
    signatures = compute_signatures(traces, horizon)

    def predict_new_stacks(features: Floats) -> RatePredictions:
        predictor = ConformalPredictor(features[~is_new], signatures[~is_new], rates[~is_new], _CHECKED_CONFIDENCE)
        return predictor.predict(features[is_new], signatures[is_new])

    from_traces = predict_new_stacks(compute_features(traces, horizon))
    from_aggregate = predict_new_stacks(_count_successes(traces))
    return IntervalCheck(
        stacks=int(is_new.sum()),
        confidence=_CHECKED_CONFIDENCE,
        coverage=_measure_coverage(from_traces.intervals, rates[is_new]),
        width=_measure_mean_width(from_traces.intervals),
        aggregate_coverage=_measure_coverage(from_aggregate.intervals, rates[is_new]),
        aggregate_width=_measure_mean_width(from_aggregate.intervals),
        unusual_share=float(from_traces.is_unusual.mean()),
    )
