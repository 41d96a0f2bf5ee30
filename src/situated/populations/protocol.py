"""The protocol of the transfer experiment: predictors are chosen on the tuning fold, and compared on the test fold.

A predictor's charge is the bits that it is told about a stack, its loss is its log loss, and its net is their sum. A
form of it has a certain number of probes and size of codebook.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Mask
from situated.populations.candidates import Candidate, Tuning, fit_candidates
from situated.populations.findings import (
    BASELINES,
    CONTROLS,
    HYPOTHESES,
    PREDICTORS,
    Costs,
    Estimate,
    FoldSizes,
    Lead,
    Measure,
    Nets,
    NetsAtPrice,
    NetsAtProbes,
    PredictorName,
    SplitResult,
    select_leads,
)
from situated.populations.learner import log_loss
from situated.populations.population import Population
from situated.populations.predictor import check_intervals
from situated.populations.splits import Folds, Split
from situated.populations.traces import Traces

_FULL_PRICE = 1.0
"""A price is what a bit of charge costs, in bits of loss."""
_PRICE_BY_MEASURE: dict[Measure, float] = {"net": _FULL_PRICE, "loss": 0.0}
_PRICES = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
"""The prices at which the nets are also reported."""
_MARGIN_BITS = 1.0
"""One predictor beats another if the whole interval of its lead lies above this."""
_RESAMPLES = 4000
_PERCENTILES_95 = (2.5, 97.5)
_FEWEST_TO_FIT_INTERVALS = 100
_FEWEST_TO_CHECK_INTERVALS = 25


class _Scored(NamedTuple):
    """A candidate with its log loss on each stack, of shape (stacks,)."""

    candidate: Candidate
    loss: Floats

    def net(self, price: float, fold: Mask) -> Floats:
        """Give the priced charge plus the loss, for each stack of a fold."""
        net: Floats = price * self.candidate.charge + self.loss
        return net[fold]


class Judge:
    """Chooses each predictor's best form on the tuning fold, and measures it on the test fold.

    Intervals are those of a percentile bootstrap over the test stacks. They all use the same resamples.

    Args:
        candidates: Every form of each predictor.
        outcomes: Shape (stacks, held-out episodes).
        folds: Over the same stacks.
    """

    def __init__(self, candidates: Iterable[Candidate], outcomes: Floats, folds: Folds) -> None:
        self._scored = [_Scored(candidate, log_loss(candidate.chances, outcomes)) for candidate in candidates]
        self._folds = folds
        test_count = int(folds.test.sum())
        draws = np.random.default_rng(0).multinomial(test_count, np.full(test_count, 1 / test_count), _RESAMPLES)
        self._resample_weights = draws / test_count  # Shape (resamples, test stacks).

    @property
    def probe_counts(self) -> list[int]:
        """The numbers of probes with which the predictors that use any were fitted."""
        return sorted({scored.candidate.probes for scored in self._scored} - {0})

    def _choose(self, predictor: PredictorName, price: float, probes: int | None = None) -> _Scored:
        """Choose a predictor's form with the least mean net on the tuning fold, perhaps among those with `probes`."""
        forms = [scored for scored in self._scored if scored.candidate.predictor == predictor]
        if probes is not None:  # A predictor that uses no probes takes part at every number of them.
            forms = [scored for scored in forms if scored.candidate.probes in (0, probes)]
        return min(forms, key=lambda scored: float(scored.net(price, self._folds.tune).mean()))

    def _estimate_mean(self, values: Floats) -> Estimate:
        """Estimate the mean of values of shape (test stacks,)."""
        resampled_means = self._resample_weights @ values
        low, high = np.percentile(resampled_means, _PERCENTILES_95).tolist()
        return Estimate(mean=float(values.mean()), interval=(low, high))

    def measure_costs(self, predictor: PredictorName, chosen_on: Measure = "net") -> Costs:
        """Measure a predictor's charge, loss and net, in the form that is best on one measure."""
        scored = self._choose(predictor, _PRICE_BY_MEASURE[chosen_on])
        is_test = self._folds.test
        return Costs(
            predictor=predictor,
            probes=scored.candidate.probes,
            codebook_size=scored.candidate.codebook_size,
            charge=self._estimate_mean(scored.candidate.charge[is_test]),
            loss=self._estimate_mean(scored.net(_PRICE_BY_MEASURE["loss"], is_test)),
            net=self._estimate_mean(scored.net(_FULL_PRICE, is_test)),
        )

    def measure_lead(self, contender: PredictorName, rival: PredictorName, measure: Measure = "net") -> Lead:
        """Measure a lead, paired by stack.

        The rival's form is chosen for the very contest that it is in, and the contender's is always chosen on net.
        """
        price = _PRICE_BY_MEASURE[measure]
        rival_costs = self._choose(rival, price).net(price, self._folds.test)
        contender_costs = self._choose(contender, _FULL_PRICE).net(price, self._folds.test)
        estimate = self._estimate_mean(rival_costs - contender_costs)
        beats = estimate.interval[0] > _MARGIN_BITS
        return Lead(contender=contender, rival=rival, measure=measure, estimate=estimate, beats=beats)

    def measure_nets(self, *, price: float = _FULL_PRICE, probes: int | None = None) -> Nets:
        """Measure each predictor's mean net, in its best form for that price and perhaps that number of probes."""
        nets: Nets = {}
        for predictor in PREDICTORS:
            scored = self._choose(predictor, price, probes)
            nets[predictor] = float(scored.net(price, self._folds.test).mean())
        return nets


def run_protocol(traces: Traces, outcomes: Floats, folds: Folds, tuning: Tuning) -> SplitResult:
    """Fit the predictors, compare them, and judge the hypotheses. The arguments are those of `fit_candidates`."""
    judge = Judge(fit_candidates(traces, outcomes, folds, tuning), outcomes, folds)
    leads = [judge.measure_lead("learned", rival) for rival in (*BASELINES, *CONTROLS)]
    leads.append(judge.measure_lead("learned", "full-trace", "loss"))
    negative_control = judge.measure_lead("shuffled", "controller-only")
    is_void = negative_control.beats

    is_supported = {}
    for hypothesis in HYPOTHESES:
        beats_all = all(lead.beats for lead in select_leads(leads, hypothesis))
        is_supported[hypothesis] = beats_all and not is_void

    return SplitResult(
        folds=FoldSizes(train=int(folds.train.sum()), tune=int(folds.tune.sum()), test=int(folds.test.sum())),
        is_supported=is_supported,
        is_void=is_void,
        predictors=[judge.measure_costs(predictor) for predictor in PREDICTORS],
        fullest_trace=judge.measure_costs("full-trace", chosen_on="loss"),
        leads=[*leads, negative_control],
        by_probes=[NetsAtProbes(probes=count, net=judge.measure_nets(probes=count)) for count in judge.probe_counts],
        by_price=[NetsAtPrice(price=price, net=judge.measure_nets(price=price)) for price in _PRICES],
    )


def evaluate_split(population: Population, split: Split, tuning: Tuning) -> SplitResult:
    """Run the protocol on a split, and check the intervals of `predict` on it if there are enough stacks."""
    stacks = split.representatives
    result = run_protocol(population.traces[stacks], population.outcomes[stacks], split.folds, tuning)
    if (~split.is_new).sum() < _FEWEST_TO_FIT_INTERVALS or split.is_new.sum() < _FEWEST_TO_CHECK_INTERVALS:
        return result
    intervals = check_intervals(population.traces, population.horizon, population.success_rates, split.is_new)
    return replace(result, intervals=intervals)
