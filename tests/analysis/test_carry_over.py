"""Telling episodes that repeat or follow one another from independent draws."""

import numpy as np
import polars as pl
import pytest
from made_up import MadeUp
from scipy import stats

from situated.analysis.repeats import explain_repeats, follows_its_order, repeats_a_stretch

DEVIATE = stats.norm.isf(1e-5)
UNREPEATABLE = {"repeatable": False}
CYCLE = [2, 3, 4, 5] * 10


@pytest.mark.parametrize(("count", "follows"), [(19, False), (20, True)])
def test_a_steady_rise_is_a_drift_from_twenty_episodes(count, follows):
    """Spearman's correlation of 1 is sqrt(count - 1) deviations from 0, and 4.26 are needed."""
    assert follows_its_order(np.arange(count, dtype=float)) == follows


@pytest.mark.parametrize("ties", [26, 28])  # which lie on either side of the deviate
def test_a_drift_among_tied_values_is_found_where_spearmans_test_finds_it(ties):
    values = np.repeat([0.0, 1.0, 5.0], [4, ties, 4])
    drift = stats.spearmanr(values, np.arange(len(values))).statistic * np.sqrt(len(values) - 1)
    assert follows_its_order(values) == (drift > DEVIATE)


@pytest.mark.parametrize(
    ("values", "follows"),
    [
        ([0] * 6 + [1] * 12 + [0] * 6, False),  # (21 alike - 2 unlike) / sqrt(24) = 3.9
        ([0] * 7 + [1] * 14 + [0] * 7, True),  # (25 - 2) / sqrt(28) = 4.3
        ([0] * 50 + [1] * 2 + [0] * 50, False),
        ([1] * 50, False),
    ],
)
def test_neighbours_that_go_alike_follow_their_order_unless_most_values_are_equal(values, follows):
    assert follows_its_order(np.array(values, float)) == follows


@pytest.mark.parametrize(("length", "repeats"), [(4, False), (5, True)])
def test_a_stretch_is_a_repeat_once_it_is_too_long_for_chance(length, repeats):
    """Two episodes agree with a chance of 0.03, and there are 780 pairs. 780 * 0.03**5 is the first below 1e-4."""
    assert repeats_a_stretch(np.arange(40, dtype=np.uint64) % (40 - length)) == repeats


@pytest.mark.parametrize(("digests", "repeats"), [([1, 2] * 20, True), ([1, 2, 1], False), ([1] * 40, False)])
def test_two_episodes_in_turn_are_a_repeat_if_they_go_on_for_long(digests, repeats):
    assert repeats_a_stretch(np.array(digests, np.uint64)) == repeats


def reason(habit, basis="sampled", **facts):
    """Of a controller with that habit. If it has none, another has one, so that the run is looked into."""
    habits = {"own": habit, "other": habit or UNREPEATABLE}
    run = MadeUp({"own/reference": "w" * 40, "other/reference": ""}, habits=habits, **facts)
    return explain_repeats(run, pl.DataFrame({"controller": "own", "arm": "reference", "basis": basis})).item()


@pytest.mark.parametrize(
    ("habit", "keys", "words"),
    [
        ({"same_draws": True}, {}, "the same draws"),
        (UNREPEATABLE, {"physical_digest": CYCLE, "steps": [1] * 40}, "more than once"),
        (UNREPEATABLE, {"start_digest": CYCLE}, "more than once"),
        (UNREPEATABLE, {"returns": range(40)}, "follow the order"),
    ],
)
def test_repeats_are_explained_by_their_cause(habit, keys, words):
    assert words in reason(habit, **keys)


@pytest.mark.parametrize(
    ("habit", "keys"),
    [
        ({}, {"physical_digest": CYCLE}),
        ({"same_draws": True}, {"basis": "partial"}),
        (UNREPEATABLE, {"physical_digest": CYCLE, "steps": [0] * 40}),
        (UNREPEATABLE, {"start_digest": [*[None] * 20, *range(2, 22)]}),
    ],
    ids=["repeatable", "partial", "no steps", "no digests"],
)
def test_what_shows_no_shared_draws_is_no_repeat(habit, keys):
    assert reason(habit, **keys) is None


def test_an_earlier_releases_answer_is_not_checked_for_repeats(monkeypatch):
    monkeypatch.setattr(MadeUp, "keeps_its_old_answer", True)
    assert reason({"same_draws": True}) is None
