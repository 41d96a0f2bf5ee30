"""Goals, the sizes that would decide them, and how looks and thresholds spend a chance of error."""

import math

import numpy as np
import pytest
from scipy import stats

from situated.analysis.stats import conformal
from situated.analysis.stats.differences import Estimate
from situated.analysis.stats.goals import Goal, Scores
from situated.analysis.stats.mean_tests import BettingTest, FixedTest
from situated.analysis.stats.repeated_looks import estimate_after_topping_up, later_share, spare_level
from situated.analysis.stats.shares import Tally

LEVEL = 0.05
TAIL = 0.025
UNBOUNDED = Goal(0.5, is_unbounded=True)


def scores(values, goal, *, first_count=math.inf):
    low = np.array(values, np.float64)
    high = np.ones(len(low)) if goal.is_unbounded else low
    are_counts = set(values) <= {0, 1} and not goal.is_unbounded
    return Scores(low, high, np.ones(len(low)), np.arange(len(low)) < first_count, goal, are_counts)


def test_a_measure_is_scored_from_its_worst_to_its_best():
    assert Goal(3, worst=2, best=6).to_scores(np.array([2, 3, 6])).tolist() == [0, 0.25, 1]


def test_a_figure_past_the_best_asks_for_a_perfect_score():
    assert Goal(8, worst=2, best=6).score == 1


@pytest.mark.parametrize(
    ("bounds", "verdict"), [((0, 0.1), "pass"), ((0.1, 0.2), "inconclusive"), ((0.11, 0.2), "fail")]
)
def test_a_rate_right_at_the_figure_meets_a_goal_of_at_most_that(bounds, verdict):
    assert Goal(0.1, worst=1, best=0).judge_bounds(*bounds) == verdict


def test_scores_that_are_all_known_are_not_open():
    assert not scores([0, 1], Goal(0.5)).is_open


@pytest.mark.parametrize(("share", "per_seed", "seeds"), [(0, 1, 1), (0.95, 1, 59), (0.95, 6, 10), (1, 1, math.inf)])
def test_the_fewest_seeds_give_enough_straight_successes(share, per_seed, seeds):
    assert FixedTest(LEVEL).fewest_to_pass(share, per_seed) == seeds  # 0.95^59 < 0.05 < 0.95^58


@pytest.mark.parametrize(("won", "figure"), [(14, 0.8), (6, 0.2)], ids=["to fail", "to pass"])
def test_the_size_for_a_rate_is_the_textbooks_for_a_power_of_four_in_five(won, figure):
    # ((1.645 sqrt(0.8 * 0.2) + 0.842 sqrt(0.7 * 0.3)) / 0.1)^2 = 108.9, and 1 / 0.1 more since counts are whole.
    needed = FixedTest(LEVEL).observations_needed(scores([1] * won + [0] * (20 - won), Goal(figure)))
    assert needed.afresh == pytest.approx(118.9, abs=0.05)


def test_the_size_for_a_mean_also_allows_for_an_unseen_worst_episode():
    # ((1.645 + 0.842) 0.2 / 0.1)^2 = 24.7. To rule out zeros in 0.1 / 0.6 of the episodes takes ln(20) * 6 = 18.0 more.
    needed = FixedTest(LEVEL).observations_needed(scores([0.4, 0.8] * 5, Goal(0.5)))
    assert needed.afresh == pytest.approx(42.7, abs=0.05)


def test_an_undecided_run_is_told_to_grow_by_one_at_least():
    assert FixedTest(LEVEL).observations_needed(scores([1] * 70, Goal(0.95), first_count=20)).afresh == 71


def test_topping_up_cannot_show_a_mean_that_rests_on_scores_above_one():
    assert FixedTest(LEVEL).observations_needed(scores([2, 0, 0] * 4, UNBOUNDED)).by_topping_up == math.inf


def test_a_later_look_earns_nothing_for_a_score_above_one():
    def low_end(later):
        return FixedTest(LEVEL).decide(scores([0] * 5 + [later] * 60, UNBOUNDED, first_count=5)).bounds[0]

    assert low_end(3) == low_end(1) > 0


@pytest.mark.parametrize(("goal", "fewest"), [(Goal(0.5), 6), (UNBOUNDED, 12)])
def test_a_small_first_run_leaves_its_whole_level_only_if_no_score_could_have_passed_it(goal, fewest):
    # Straight successes against a half bring the wealth past 20 at the sixth, and past 50 * 20 at the twelfth.
    verdicts = [FixedTest(LEVEL).decide(scores([1] * n, goal, first_count=4)).verdict for n in (fewest - 1, fewest)]
    assert verdicts == ["inconclusive", "pass"]


def test_a_bet_earns_nothing_for_a_score_above_one():
    # Five straight successes against a half bring the wealth to 13.7, and six to 25.1.
    assert BettingTest(LEVEL).decide(scores([3] * 10, UNBOUNDED)).decided_at == 6


def test_a_score_above_one_does_not_shorten_the_way_to_a_pass():
    assert BettingTest(LEVEL).fewest_to_pass_after(scores([3, 3], UNBOUNDED)) == 6


@pytest.mark.parametrize(("verdict", "won", "way"), [("pass", 12, "greater"), ("fail", 15, "less")])
def test_open_episodes_count_against_either_verdict_of_a_tally(verdict, won, way):
    assert Tally(12, 5, 20).p_value(verdict, 0.7) == pytest.approx(stats.binomtest(won, 20, 0.7, way).pvalue)


SPENT = [(58, 0), (59, 0.95**59), (100, 0.95**100 + 100 * 0.05 * 0.95**99)]
"""The chance that so many episodes pass at a rate of 95%. They need none to fail, or from 93 on one at most."""


@pytest.mark.parametrize(("count", "spent"), SPENT)
def test_later_looks_at_a_count_get_what_the_first_left_unspent(count, spent):
    assert spare_level(LEVEL, count, 0.95, is_binomial=True) == pytest.approx(LEVEL - spent)


def test_a_first_look_that_errs_right_at_its_level_leaves_nothing():
    assert spare_level(0.25, 2, 0.5, is_binomial=True) == pytest.approx(0, abs=1e-9)


def test_later_looks_at_a_mean_get_a_fiftieth_of_the_level():
    assert spare_level(LEVEL, 100, 0.95, is_binomial=False) == pytest.approx(LEVEL / 50)


@pytest.mark.parametrize(("looks", "spent"), [(5, 0.5), (10_000, 1)])
def test_later_looks_spend_half_of_the_spare_chance_in_five_and_all_of_it_in_the_end(looks, spent):
    assert sum(map(later_share, range(1, looks + 1))) == pytest.approx(spent, abs=1e-3)


@pytest.mark.parametrize(
    ("growth", "looks"),
    [
        (1, {}),
        (1.24, {1: TAIL}),
        (1.25, {1: TAIL, 1.25: TAIL / 50 / 6}),
        (2, {1: TAIL, 125 / 64: TAIL / 50 * 5 / 56}),
    ],
)
def test_a_grown_sample_is_also_tested_at_its_first_size_and_at_the_last_step_of_a_quarter(growth, looks):
    tails = {}

    def estimate_at(size, tail):
        tails[size] = tail
        return Estimate(0.0, None, None)

    estimate_after_topping_up(estimate_at, growth, TAIL)
    assert tails == pytest.approx({math.inf: TAIL} | looks)


def topped_up(whole, first, later):
    """Join three estimates of a sample that grew by a quarter. The later look has 1 / 300 of the chance of error."""
    estimates = {math.inf: whole, 1: first, 1.25: later}
    return estimate_after_topping_up(lambda size, _: Estimate(*estimates[size]), 1.25, TAIL)


@pytest.mark.parametrize(
    ("whole", "first", "later", "interval"),
    [
        ([2, 4], [0, 5], [1, 6], [1, 5]),
        ([2, 4], [3, 7], [1, 3.5], [2, 4]),
        ([2, 4], None, [1, 6], [1, 6]),
        ([2, 4], None, None, None),
        (None, [0, 5], [1, 6], None),
    ],
)
def test_the_interval_widens_to_all_that_no_look_rules_out(whole, first, later, interval):
    assert topped_up((3, whole, None), (3, first, None), (3, later, None)).interval == interval


@pytest.mark.parametrize(
    ("whole", "first", "later", "p_value"),
    [
        ((0.2, 0.001), (0.3, 0.04), (0.2, 0.001), 0.04),
        ((0.2, 0.001), (0.3, 0.5), (0.2, 0.0001), 0.03),
        ((0.2, 0.2), (0.3, 0.04), (0.2, 0.1), 0.2),
        ((0.2, 0.001), (-0.3, 0.04), (0.2, None), 1),
        ((0.0, 0.9), (0.3, 0.04), (0.2, 0.1), 1),
    ],
    ids=["first", "later", "whole", "other way", "no way"],
)
def test_the_p_value_rises_to_that_of_the_strongest_look_that_points_the_same_way(whole, first, later, p_value):
    found = topped_up(*((difference, None, chance) for difference, chance in (whole, first, later)))
    assert found.p_value == pytest.approx(p_value)


def test_the_threshold_is_the_peak_of_its_rank():
    assert conformal.threshold(np.arange(49.0, 0, -1), 0.1) == 45  # (49 + 1) * 0.9


def test_the_expected_rate_is_the_share_of_places_above_the_threshold():
    # With a new group of 3 there are 33 places, and the threshold takes the 30th, as 33 * 0.9 is 29.7.
    assert conformal.expected_rate(30, 0.1, together=3) == pytest.approx(3 / 33)
