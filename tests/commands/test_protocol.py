"""The protocol on populations whose truth is known."""

import itertools

import numpy as np
import pytest

from situated.populations import codes
from situated.populations.candidates import fit_candidates
from situated.populations.classes import pick_representatives
from situated.populations.learner import ForestSetting
from situated.populations.predictor import ConformalPredictor, check_intervals
from situated.populations.protocol import run_protocol
from situated.populations.splits import assign_folds
from situated.populations.traces import Traces

pytestmark = pytest.mark.slow

STACKS = 500


def traces_of(states, succeeded):
    states = states[..., None].astype(float)
    running = np.ones((*succeeded.shape, states.shape[2] - 1), bool)
    return Traces(states, np.sign(np.diff(states, axis=2)), running, 0 * states[:, :, 0], states[:, :, -1], succeeded)


def one_ability(rng, count=STACKS):
    """Success is a logistic of a stack's ability minus a task's difficulty, so the aggregate is sufficient."""
    won = rng.random((count, 34)) < 1 / (1 + np.exp(rng.normal(size=34) - 2 * rng.normal(size=(count, 1))))
    states = np.stack([np.ones((count, 2)), rng.integers(3, size=(count, 2)), ~won[:, :2]], axis=-1)
    return traces_of(states, won[:, :2]), 1.0 * won[:, 2:]


def planted(rng, count=STACKS, wins=(16, 16, 16, 16)):
    """Each of four kinds of stack wins its own tasks. A probe's path shows the kind, and its success does not."""
    kind = rng.integers(4, size=count)
    states = np.dstack([np.zeros((count, 2)), np.tile(kind, (2, 1)).T, rng.integers(8, size=(count, 2, 3))])
    chances = np.where([rng.permutation(32) < each for each in wins], 0.95, 0.05)
    return traces_of(states, rng.random((count, 2)) < 0.5), 1.0 * (rng.random((count, 32)) < chances[kind])


def tuned():
    setting = ForestSetting(least_leaf_size=4, feature_share=1.0)
    return {(kind, probes): setting for kind in ("aggregate", "trace", "profile") for probes in (1, 2)}


def test_the_negative_control_is_not_supported():
    found = run_protocol(*one_ability(np.random.default_rng(0)), assign_folds(STACKS), tuned())
    assert found.is_supported == {"H1": False, "H2": False, "H3": False}
    assert not found.is_void
    assert found.leads[0].beats  # it does learn, only nothing that the aggregate lacks


def test_a_planted_structure_is_supported_at_the_cost_that_theory_gives():
    found = run_protocol(*planted(np.random.default_rng(0)), assign_folds(STACKS), tuned())
    learned = next(row for row in found.predictors if row.predictor == "learned")
    entropy = -(0.95 * np.log2(0.95) + 0.05 * np.log2(0.05))
    assert found.is_supported == {"H1": True, "H2": True, "H3": False}
    assert (learned.charge.mean, learned.loss.mean) == pytest.approx((2, 32 * entropy), rel=0.12)


def test_changing_the_test_labels_changes_no_prediction():
    traces, outcomes = planted(np.random.default_rng(1), 60)
    folds = assign_folds(60)
    flipped = np.where(folds.test[:, None], 1 - outcomes, outcomes)
    ours, theirs = (fit_candidates(traces[:, :1], each, folds, {}) for each in (outcomes, flipped))
    for one, other in zip(ours, theirs, strict=True):
        assert np.array_equal(one.chances, other.chances)
        assert np.array_equal(one.charge, other.charge)


@pytest.mark.parametrize("seed", range(5))
def test_no_class_lies_in_two_folds(seed):
    rng = np.random.default_rng(seed)
    classes, kind = np.unique(rng.integers(60, size=300), return_inverse=True)[1], rng.random(300) < 0.05
    for shift in (None, kind):
        stacks = pick_representatives(classes, None, shift)
        folds = assign_folds(len(stacks), None if shift is None else shift[stacks])
        members = [set(classes[stacks[fold]]) for fold in folds]
        assert sorted(itertools.chain(*members)) == sorted(set(classes))
    assert members[2] == set(classes[kind])  # so no twin of a shifted stack is learned from


def test_every_code_meets_krafts_inequality():
    rng = np.random.default_rng(0)
    assert (2 ** -codes.fit_code_lengths(rng.integers(5, size=40), 16)).sum() == pytest.approx(1)
    # Every message of two probes with one step each, after some training stacks that repeat themselves.
    every = np.array(list(itertools.product((0, 1), repeat=10))).reshape(-1, 2, 5)
    rows = np.concatenate([np.tile(rng.integers(2, size=(30, 1, 5)), (1, 2, 1)), every])
    states, commands = 1.0 * rows[..., :2, None], 1.0 * rows[..., 2:3, None]
    traces = Traces(states, commands, rows[..., 3:4] > 0, 0 * states[:, :, 0], states[:, :, 0], rows[..., 4] > 0)
    bits = codes.encode_traces(traces, np.arange(len(rows)) < 30).bits[30:]
    assert 0.5 < (2 ** -bits.sum(axis=1)).sum() <= 1 + 1e-9
    assert (2 ** -bits[::32, 0]).sum() <= 1 + 1e-9


def test_a_predictor_sees_only_what_its_code_paid_for():
    rng = np.random.default_rng(0)
    traces = traces_of(rng.normal(size=(200, 1, 4)), rng.random((200, 1)) < 0.5)
    assert len(np.unique(codes.encode_traces(traces, np.arange(200) < 100).received.states)) <= 17


def test_intervals_cover_as_stated_and_are_narrower_where_the_trace_tells():
    traces, outcomes = planted(np.random.default_rng(2), 2400, wins=(4, 12, 20, 28))
    found = check_intervals(traces, 4, outcomes.mean(axis=1), np.arange(2400) < 1200)
    assert 0.87 <= found.coverage <= 0.93
    assert found.width < 0.5 * found.aggregate_width


def test_a_fleet_of_sure_stacks_does_not_narrow_the_intervals_of_the_doubtful():
    rng = np.random.default_rng(0)
    features = rng.random((4000, 1))
    doubtful = features[:, 0] > 0.88
    rates = np.where(doubtful, rng.random(4000), 1.0)
    predictor = ConformalPredictor(features[:3000], features[:3000], rates[:3000], 0.9)
    _, intervals, unusual = predictor.predict(features[3000:], features[3000:] + 5)
    covered = (intervals[:, 0] <= rates[3000:]) & (rates[3000:] <= intervals[:, 1])
    assert covered[doubtful[3000:]].mean() > 0.8
    assert unusual.all()
