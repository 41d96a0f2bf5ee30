"""The practical predictor: a stack's held-out success rate from its probes, with a split-conformal interval."""

from typing import Any, NamedTuple

import numpy as np

from situated.analysis.stats import conformal
from situated.core.arrays import Floats, Mask
from situated.core.errors import InputError
from situated.populations.learner import forest
from situated.populations.traces import MOST_MOMENTS, Traces

UNUSUAL = 0.05
"""The share of the population's own stacks that get the warning."""
_RATE, _SPREAD = (3, 0.3), (10, 0.3)
_TREES = 100
_NEIGHBOURS = 5
_LEAST_SPREAD = 0.01
_IN_DOUBT = 0.03
"""Stacks with more spread are calibrated apart, or a fleet of sure ones would make their intervals far too narrow."""


class Prediction(NamedTuple):
    rates: Floats
    intervals: Floats
    unusual: Mask


def described(traces: Traces, horizon: int) -> Floats:
    """What the probes show together. Short ones are added whole, but the moments of a long one would only add noise."""
    count, each = len(traces.succeeded), traces.summaries
    pooled = [np.log(np.abs(each) + 1e-6).mean(axis=1), each.mean(axis=1), each.std(axis=1), each.max(axis=1)]
    whole = [traces.features().reshape(count, -1), each.reshape(count, -1)] if horizon <= MOST_MOMENTS else []
    return np.hstack([*whole, *pooled, traces.succeeded.sum(axis=1, keepdims=True)])


def signature(traces: Traces, horizon: int) -> Floats:
    """What stacks are compared by for the warning. A short trace is all its own summary, and a long one is noisy."""
    count, is_short = len(traces.succeeded), horizon <= MOST_MOMENTS
    return traces.features().reshape(count, -1) if is_short else np.log(np.abs(traces.summaries) + 1e-9).mean(axis=1)


class Predictor:
    """Two thirds of the stacks fit it, and the rest calibrate it. They must be natural draws, twins and all."""

    def __init__(self, features: Floats, signatures: Floats, rates: Floats, confidence: float) -> None:
        calibrates, miss = np.random.default_rng(0).permutation(len(rates)) % 3 == 0, round(1 - confidence, 12)
        fewest = 3 * max(conformal.fewest_episodes(miss), conformal.fewest_episodes(UNUSUAL))
        if len(rates) < fewest:
            raise InputError(
                f"{len(rates):,} stacks cannot calibrate a {100 * confidence:g}% interval. That takes at least "
                f"{fewest:,}."
            )
        self._rate, out_of_bag = forest(features[~calibrates], rates[~calibrates, None], _RATE, _TREES)
        self._spread, _ = forest(features[~calibrates], np.abs(rates[~calibrates, None] - out_of_bag), _SPREAD, _TREES)
        centres, spreads = self._estimates(features[calibrates])
        misses = np.abs(rates[calibrates] - centres) / spreads
        self._reaches = np.array(
            [
                conformal.threshold(own, miss) if len(own) >= conformal.fewest_episodes(miss) else 1 / _LEAST_SPREAD
                for own in (misses[spreads <= _IN_DOUBT], misses[spreads > _IN_DOUBT])
            ]
        )
        known = signatures[~calibrates]
        self._centre, self._scale = known.mean(axis=0), known.std(axis=0) + 1e-9
        self._known = (known - self._centre) / self._scale
        self._far = conformal.threshold(self._distances(signatures[calibrates]), UNUSUAL)

    def _estimates(self, features: Floats) -> tuple[Floats, Floats]:
        return self._rate.predict(features), self._spread.predict(features) + _LEAST_SPREAD

    def _distances(self, signatures: Floats) -> Floats:
        from sklearn.neighbors import NearestNeighbors

        nearest = (
            NearestNeighbors(n_neighbors=_NEIGHBOURS)
            .fit(self._known)
            .kneighbors((signatures - self._centre) / self._scale)
        )
        distances: Floats = nearest[0].mean(axis=1).round(6)
        return distances

    def __call__(self, features: Floats, signatures: Floats) -> Prediction:
        centres, spreads = self._estimates(features)
        reach = self._reaches[(spreads > _IN_DOUBT).astype(int)] * (1 + 1e-9) * spreads
        intervals = np.clip(centres[:, None] + reach[:, None] * [-1, 1], 0, 1)
        return Prediction(centres, intervals, self._distances(signatures) > self._far)


def evaluated(traces: Traces, horizon: int, rates: Floats, is_new: Mask, confidence: float = 0.9) -> dict[str, Any]:
    """How it does on stacks that it has not seen, beside the same predictor on the probes' success count alone."""
    signatures, found = signature(traces, horizon), dict[str, Any](stacks=int(is_new.sum()), confidence=confidence)
    for prefix, features in (
        ("", described(traces, horizon)),
        ("aggregate_", 1.0 * traces.succeeded.sum(axis=1, keepdims=True)),
    ):
        predictor = Predictor(features[~is_new], signatures[~is_new], rates[~is_new], confidence)
        _, intervals, unusual = predictor(features[is_new], signatures[is_new])
        covered = (intervals[:, 0] <= rates[is_new]) & (rates[is_new] <= intervals[:, 1])
        found |= {f"{prefix}coverage": float(covered.mean()), f"{prefix}width": float(np.ptp(intervals, axis=1).mean())}
    return found | {"warned": float(unusual.mean())}
