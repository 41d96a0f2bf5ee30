"""The model by which a search chooses its levels: a grid of curves, weighted by how well each explains the episodes.

With x the share of a line's range, a curve says that the fault takes away this share of the reference's successes:

    floor + (ceiling - floor) Phi((ln x - middle) / spread)

One more shape takes the place of Phi: the chance that a normal error, whose size grows with x, breaks a tolerance. It
starts more abruptly and ends more slowly, and is how noise usually fails.

A floor above zero stands for a rare second way of failing, and a ceiling below one for a fault that only some episodes
meet. The weights are a posterior, but nothing is claimed from them.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from situated.analysis.scans.criterion import Criterion
from situated.analysis.scans.edges import Aim
from situated.analysis.scans.rate_tests import RateTest, StagedTest
from situated.analysis.stats import betting
from situated.core.arrays import Floats, Ints

# The prior. The spreads and the usual middles were tuned on simulated searches, and the rest are rules of thumb.
_SPREADS = {0.01: 0.12, 0.02: 0.2, 0.04: 0.2, 0.08: 0.17, 0.16: 0.14, 0.32: 0.11, 0.5: 0.06}
"""Each spread, with its weight."""
_NOISE_WEIGHT = 0.12
"""The weight of the curves of a normal error against a tolerance."""
_NOISE_SPREAD = 0.7
"""About the spread that such a curve has at its middle."""
_MEDIAN_DEVIATE = 0.6744897501960817
"""Half of all standard normal draws are larger than this in size."""
_USUAL_MIDDLES = (math.log(1 / 200), math.log(2))
"""Most middles lie between these two shares of the range. Every middle is the logarithm of such a share."""
_LEAST_MIDDLE = math.log(1e-6)
_UNUSUAL_WEIGHT = 0.03
"""The weight of a middle below the usual ones, against one among them."""
_HARMLESS_MIDDLE = 10.0
"""It lies so far beyond the range that its curve is flat within that."""
_HARMLESS_WEIGHT = 0.1
"""The weight of a curve that never rises within the range, against all the usual middles together."""
_FINEST_GAP = 0.008
_WIDEST_GAP = 0.03
_GAPS_IN_A_SPREAD = 3
"""Middles lie a spread over this apart, within those two limits."""
_FLOORS = {0.04: 0.97, 0.4: 0.03}
"""Each floor as a multiple of the tolerated loss, with its weight."""
_CEILINGS = {math.inf: 0.94, 8: 0.04, 3: 0.02}
"""Each ceiling as a multiple of the tolerated loss, with its weight. None is above 1."""
_COUPLINGS = {1.0: 0.4, 0.7: 0.3, 0.0: 0.3}
"""In pairs, the chance that a fault leaves a seed as lucky as it was on the reference, with its weight."""

_SURPRISE = 0.002
"""No success is held to be less likely than this, so that one lucky episode cannot rule out a curve."""
_LEAST_TOLERATED = 1e-4
"""Floors and ceilings are multiples of the tolerated loss, so that must not be zero."""
_NEGLIGIBLE = 1e-5
"""A curve with less than this share of the best one's weight is left out of predictions."""
_NEAR_THE_CEILING = 0.95
"""The share of a curve's rise at which to look for a loss that it never reaches."""


class _Curves(NamedTuple):
    """Some curves, with one element of each array for each."""

    middle: Floats
    spread: Floats
    floor: Floats
    ceiling: Floats
    coupling: Floats

    def take(self, places: Ints) -> "_Curves":
        return _Curves(*(values[places] for values in self))

    def predict_loss(self, share: float) -> Floats:
        """Give the share of the reference's successes that each loses at a share of the range."""
        from scipy.special import ndtr

        if not share:
            return self.floor
        beyond_middle = math.log(share) - self.middle
        is_noise = self.spread == _NOISE_SPREAD
        deviate = np.where(is_noise, -_MEDIAN_DEVIATE * np.exp(-beyond_middle), beyond_middle / self.spread)
        rise = (1 + is_noise) * ndtr(deviate)  # An error can break its tolerance on either side.
        return np.asarray(self.floor + (self.ceiling - self.floor) * rise)

    def find_log_share(self, loss: float) -> Floats:
        """Give the logarithm of the share of the range at which each has that loss, or nears its ceiling."""
        from scipy.special import ndtri

        rise = np.minimum((loss - self.floor) / (self.ceiling - self.floor), _NEAR_THE_CEILING)
        as_noise = np.log(-_MEDIAN_DEVIATE / ndtri(rise / 2))
        return np.asarray(self.middle + np.where(self.spread == _NOISE_SPREAD, as_noise, self.spread * ndtri(rise)))


def _lay_out_middles(spread: float) -> tuple[Floats, Floats]:
    """Give the middles of the curves with one spread, and their weights."""
    least_usual, most_usual = _USUAL_MIDDLES
    gap = min(_WIDEST_GAP, max(_FINEST_GAP, spread / _GAPS_IN_A_SPREAD))
    middles = np.arange(most_usual, _LEAST_MIDDLE, -gap)
    weights = np.where(middles < least_usual, _UNUSUAL_WEIGHT, 1) * gap / (most_usual - least_usual)
    return np.append(middles, _HARMLESS_MIDDLE), np.append(weights, _HARMLESS_WEIGHT)


@lru_cache(4)
def _lay_out_curves(tolerated: float, is_paired: bool) -> tuple[_Curves, Floats]:
    """Give every curve, and the logarithm of its weight before any episode."""
    couplings = _COUPLINGS if is_paired else {0.0: 1.0}
    rows = []
    for spread, spread_weight in {**_SPREADS, _NOISE_SPREAD: _NOISE_WEIGHT}.items():
        middles, middle_weights = _lay_out_middles(spread)
        for floor, floor_weight in _FLOORS.items():
            for ceiling, ceiling_weight in _CEILINGS.items():
                for coupling, coupling_weight in couplings.items():
                    weights = middle_weights * spread_weight * floor_weight * ceiling_weight * coupling_weight
                    values = (middles, spread, floor * tolerated, min(1, ceiling * tolerated), coupling, weights)
                    rows.append(np.array(np.broadcast_arrays(*values)))
    *columns, all_weights = np.hstack(rows)
    return _Curves(*columns), np.log(all_weights)


def _find_quantile(values: Floats, weights: Floats, share: float) -> float:
    order = np.argsort(values, kind="stable")
    place = np.searchsorted(weights[order].cumsum(), share * weights.sum())
    return float(values[order[min(place, len(order) - 1)]])


class FailureModel:
    """What one line's episodes say of where it fails. Every level is a share of the line's range.

    Args:
        criterion: What a level must achieve.
        reference_rate: The share of the reference's episodes that succeed.
        tolerated: The share of those that a level may lose and still pass.
    """

    def __init__(self, criterion: Criterion, reference_rate: float, tolerated: float) -> None:
        self._criterion = criterion
        self._reference_rate = reference_rate
        self._tolerated = max(tolerated, _LEAST_TOLERATED)
        self._all_curves, log_prior = _lay_out_curves(self._tolerated, criterion.loss is not None)
        self._log_weights = log_prior.copy()
        self._likely: tuple[_Curves, Floats] | None = None

    def observe(self, share: float, success: Floats, reference_success: Floats | None = None) -> None:
        """Take in the success of some seeds at one level, and in pairs the reference's on the same seeds."""
        survival = 1 - self._all_curves.predict_loss(share)
        # Seeds are grouped by their success on the reference, and each counts by how much it belongs to a group.
        groups = [(self._reference_rate, np.ones_like(success))]
        if reference_success is not None:
            groups = [(1.0, reference_success), (0.0, 1 - reference_success)]
        for on_reference, counts in groups:
            chance = self._predict_success(self._all_curves, survival, on_reference)
            if won := counts @ success:
                self._log_weights += won * np.log(chance)
            if lost := counts @ (1 - success):
                self._log_weights += lost * np.log1p(-chance)
        self._likely = None

    def _predict_success(self, curves: _Curves, survival: Floats, on_reference: float) -> Floats:
        """Give the chance of success on a seed whose success on the reference is `on_reference`."""
        without_fault = self._reference_rate + curves.coupling * (on_reference - self._reference_rate)
        return np.maximum(_SURPRISE, survival * without_fault)

    def _weigh(self) -> tuple[_Curves, Floats]:
        """Give the curves that are still likely, with weights that add up to 1."""
        if self._likely is None:
            relative = self._log_weights - self._log_weights.max()
            places = np.flatnonzero(relative > math.log(_NEGLIGIBLE))
            weights = np.exp(relative[places])
            self._likely = self._all_curves.take(places), weights / weights.sum()
        return self._likely

    def find_middle(self, quantile: float) -> float:
        """Give a level that the curve's middle lies below with that chance."""
        curves, weights = self._weigh()
        return math.exp(_find_quantile(curves.middle, weights, quantile))

    @property
    def spread(self) -> float:
        """The median of the curve's spread, in the logarithm of the level."""
        curves, weights = self._weigh()
        return _find_quantile(curves.spread, weights, 0.5)

    def find_level(self, excess: float = 0) -> float:
        """Estimate the level that loses what is tolerated, and the share `excess` of the rest.

        With no excess that is the edge. The level may lie beyond the range.
        """
        curves, weights = self._weigh()
        loss = self._tolerated + excess * (1 - self._tolerated)
        return math.exp(_find_quantile(curves.find_log_share(loss), weights, 0.5))

    def predict_showing(self, aim: Aim, share: float, test: RateTest, seeds: int) -> float:
        """Estimate the chance that a test shows its `aim` at a level within so many seeds, or by its last stage."""
        from scipy.special import bdtr

        curves, weights = self._weigh()
        scores, chances = self._predict_scores(curves, share)
        if isinstance(test, StagedTest):
            failure = chances[:, scores < 1].sum(axis=1)
            return float(weights @ bdtr(len(test.stages) - 1, test.stages[-1], failure))
        figure = test.figure
        if aim == "fail":
            scores = 1 - scores
            figure = 1 - figure
        gains, needed = betting.describe_bets(scores, figure, test.level)
        by_bet = [_predict_winning(chances, gains[:, bet], needed[bet], seeds) for bet in range(len(needed))]
        return float(weights @ np.max(by_bet, axis=0))

    def _predict_scores(self, curves: _Curves, share: float) -> tuple[Floats, Floats]:
        """Give the scores that a seed can have, and their chances, of shape (curves, scores)."""
        survival = 1 - curves.predict_loss(share)
        rate = self._reference_rate
        if self._criterion.loss is None:
            success = self._predict_success(curves, survival, rate)
            return np.array([1.0, 0.0]), np.column_stack([success, 1 - success])
        if_won = self._predict_success(curves, survival, 1)
        if_lost = self._predict_success(curves, survival, 0)
        scores = self._criterion.score(success=np.array([1.0, 0, 1, 0]), reference_success=np.array([1.0, 1, 0, 0]))
        chances = [rate * if_won, rate * (1 - if_won), (1 - rate) * if_lost, (1 - rate) * (1 - if_lost)]
        return scores, np.column_stack(chances)


@np.errstate(all="ignore")
def _predict_winning(chances: Floats, gains: Floats, needed: float, seeds: int) -> Floats:
    """Approximate, for each curve, the chance that one bet gains what is `needed` within so many seeds.

    Args:
        chances: The chance of each score, of shape (curves, scores).
        gains: What each score adds to the bet's log wealth.
        needed: The log wealth that passes the test.
        seeds: How many seeds it may read.
    """
    from scipy.special import ndtr

    is_safe = np.isfinite(gains)
    safety = chances[:, is_safe].sum(axis=1)
    mean = chances[:, is_safe] @ gains[is_safe] / safety
    if not is_safe.all():  # It wins if no score ruins it for long enough.
        length = np.ceil(needed / mean)
        return np.where((mean > 0) & (length <= seeds), safety**length, 0)
    variance = chances @ gains**2 - mean**2
    chance: Floats = ndtr((seeds * mean - needed) / np.sqrt(seeds * np.maximum(variance, 0)))
    return np.nan_to_num(chance)
