"""The resampled and conformal intervals of `transfer`, `predict` and `identify`, against textbook widths."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy import stats

import situated
from situated.identification.channel.diagnostics import _measure_variance_inflation
from situated.populations.candidates import Candidate
from situated.populations.predictor import ConformalPredictor
from situated.populations.protocol import Judge
from situated.populations.splits import assign_folds

STACKS = 1000
FOLDS = assign_folds(STACKS)


def students_interval(values):
    return stats.t.interval(0.95, len(values) - 1, loc=np.mean(values), scale=stats.sem(values))


def assert_near_students_interval(estimate, values):
    """The bootstrap of a mean of some hundreds of values agrees with Student's t to a few percent of its width."""
    low, high = students_interval(values[FOLDS.test])
    assert estimate.interval == pytest.approx((low, high), abs=0.04 * (high - low))


def candidate_that_costs(predictor, charge, loss):
    """Each stack has one held-out episode, which succeeds, so a chance of 2 ** -loss loses that many bits."""
    return Candidate(predictor=predictor, probes=1, charge=charge, chances=2 ** -loss[:, None])


def judge(*candidates):
    return Judge(candidates, np.ones((STACKS, 1)), FOLDS)


def test_the_interval_of_each_cost_is_that_of_students_t():
    rng = np.random.default_rng(0)
    charge = rng.uniform(1, 9, STACKS)
    loss = rng.uniform(1, 4, STACKS)
    costs = judge(candidate_that_costs("learned", charge, loss)).measure_costs("learned")
    assert_near_students_interval(costs.charge, charge)
    assert_near_students_interval(costs.loss, loss)
    assert_near_students_interval(costs.net, charge + loss)


def test_the_interval_of_a_lead_is_that_of_a_paired_t_test():
    rng = np.random.default_rng(0)
    loss = rng.uniform(1, 30, STACKS)  # It varies far more than the lead, so an unpaired interval would be too wide.
    further_loss = rng.uniform(0.4, 1.6, STACKS)
    further_charge = rng.uniform(0, 2, STACKS)
    learned = candidate_that_costs("learned", np.zeros(STACKS), loss)
    rival = candidate_that_costs("full-trace", further_charge, loss + further_loss)
    on_net = judge(learned, rival).measure_lead("learned", "full-trace")
    on_loss = judge(learned, rival).measure_lead("learned", "full-trace", "loss")
    assert_near_students_interval(on_net.estimate, further_charge + further_loss)
    assert_near_students_interval(on_loss.estimate, further_loss)
    assert on_net.beats
    assert not on_loss.beats  # Its interval holds the margin of 1 bit.


@pytest.mark.slow
@pytest.mark.parametrize(("deviation", "confidence"), [(0.01, 0.9), (0.1, 0.7)], ids=["sure", "doubtful"])
def test_a_predicted_rates_interval_covers_as_stated_at_the_width_of_normal_noise(deviation, confidence):
    rng = np.random.default_rng(0)
    features = rng.integers(2, size=(4000, 1)).astype(float)
    rates = 0.4 + 0.2 * features[:, 0] + rng.normal(0, deviation, 4000)
    predictor = ConformalPredictor(features[:2000], features[:2000], rates[:2000], confidence)
    lows, highs = predictor.predict(features[2000:], features[2000:]).intervals.T
    is_covered = (lows <= rates[2000:]) & (rates[2000:] <= highs)
    normal_low, normal_high = stats.norm.interval(confidence, scale=deviation)
    assert is_covered.mean() == pytest.approx(confidence, abs=0.05)
    assert np.mean(highs - lows) == pytest.approx(normal_high - normal_low, rel=0.12)


@pytest.mark.slow
def test_a_fitted_value_that_differs_between_stretches_of_a_log_gets_the_jackknifes_interval():
    # For a mean of five equal stretches, the jackknife that leaves out each in turn gives Student's interval.
    gains = np.array([2.06, 1.92, 2.0, 2.08, 1.94])
    rng = np.random.default_rng(0)
    commands = rng.choice([-1.0, 1.0], 2000)
    responses = np.repeat(gains, 400) * commands + rng.normal(0, 0.1, 2000)
    log = pl.DataFrame({"t": np.arange(2000) / 50, "u": commands, "y": np.append(0, responses[:-1])})
    world = {"kind": "plant", "dt": 0.02, "parameters": {"g": 1.8}, "num": ["g"], "den": [0.002, 1], "target": 1}
    study = {"log": {"time": "t", "command": "u", "state": "y"}, "world": world}
    interval = situated.identify(log, study, fit=["body.set.g"])["fitted"]["body.set.g"]["interval"]
    low, high = students_interval(gains)
    assert interval == pytest.approx([low, high], abs=0.1 * (high - low))


def test_a_delays_variance_grows_as_whites_formula_says_where_the_noise_is_uneven():
    rng = np.random.default_rng(0)
    is_moving = np.arange(40_000) % 20 == 0
    sensitivity = is_moving * rng.choice([-1.0, 1.0], 40_000)
    variances = np.where(is_moving, 25.0, 1.0)
    errors = rng.normal(0, np.sqrt(variances))
    fit = SimpleNamespace(errors=errors, variance=errors.var())
    jacobian = np.stack([sensitivity, rng.normal(size=40_000)])
    whites_ratio = np.mean(sensitivity**2 * variances) / (np.mean(sensitivity**2) * np.mean(variances))
    assert _measure_variance_inflation(fit, jacobian) == pytest.approx(whites_ratio, rel=0.1)
