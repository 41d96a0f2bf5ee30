"""The betting test, on one side and on two, beside wealth that is multiplied out bet by bet."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import brentq

from situated.analysis.paired_betting import compare_rates_by_betting
from situated.analysis.sampling import Sampling
from situated.analysis.sides import Both
from situated.analysis.stats import betting

BETS = [(0.25, 0, 1), (0.25, 1, 6), (0.25, 1, 2.5), (0.15, 1, 1.5), (0.1, 1, 1.15)]
"""Each bet's first wealth, and what it pays for a 0 and for a 1."""
TAIL = 0.025


def factors(outcomes, figure, for_0, for_1):
    return [(for_0 * (1 - x) + for_1 * x) / (for_0 * (1 - figure) + for_1 * figure) for x in outcomes]


def wealth(outcomes, figure):
    return sum(first * math.prod(factors(outcomes, figure, *pays)) for first, *pays in BETS)


def first_to_reach(amount, outcomes, figure):
    return next(count for count in range(len(outcomes) + 1) if wealth(outcomes[:count], figure) >= amount)


def least_mean(outcomes, level):
    if wealth(outcomes, 1e-3) < 1 / level:
        return 0
    return brentq(lambda figure: math.log(wealth(outcomes, figure) * level), 1e-3, 1)


def most_mean(outcomes, level):
    return 1 - least_mean([1 - x for x in outcomes], level)


def test_a_pass_comes_when_the_wealth_first_reaches_one_over_the_level():
    outcomes = np.array([1, 0, 0.5] + [1] * 40)
    assert betting.decide(outcomes, outcomes, 0.7, 0.05) == ("pass", first_to_reach(20, outcomes, 0.7))


def test_a_failure_comes_when_bets_on_the_shortfalls_reach_it():
    outcomes = np.array([1, 0, 0.5] + [0] * 40)
    assert betting.decide(outcomes, outcomes, 0.7, 0.05) == ("fail", first_to_reach(20, 1 - outcomes, 0.3))


def test_outcomes_of_zero_win_nothing_even_at_a_figure_of_zero():
    # The quarter that staked everything is lost, and the other bets get their price back.
    assert np.exp(betting.log_wealth(np.zeros(2), 0.0)) == pytest.approx([0.75, 0.75])


def test_each_bound_takes_open_outcomes_at_their_worst_for_it():
    low, high = np.array([[1, 1], [0, 1], [0, 0], [0.6, 0.6]] * 8).T
    assert betting.bounds(low, high, 0.05) == pytest.approx([least_mean(low, 0.05), most_mean(high, 0.05)])


def test_counts_give_the_bounds_of_the_outcomes_that_they_count():
    won = np.array([[0, 7, 20], [12, 19, 10]])
    samples = [[1] * ones + [0] * (20 - ones) for ones in won.ravel()]
    expected = np.reshape([[least_mean(sample, TAIL), most_mean(sample, TAIL)] for sample in samples], (2, 3, 2))
    assert betting.bounds_of_counts(won, np.full((2, 3), 20), TAIL) == pytest.approx(expected)


@pytest.mark.parametrize("so_far", [[], [0, 1, 0.5], [1] * 10])
def test_the_fewest_to_pass_are_those_that_straight_successes_take(so_far):
    assert betting.fewest_to_pass(so_far, 0.7, 0.05) == first_to_reach(20, so_far + [1] * 40, 0.7)


def test_a_perfect_run_is_likely_to_pass_as_soon_as_it_can():
    assert betting.likely_to_pass(np.ones(3), 0.7, 0.05, 0.84) == first_to_reach(20, [1] * 40, 0.7)


@pytest.mark.parametrize("lost", [1, 3])
def test_a_pass_is_likely_once_a_bet_gets_there_despite_a_shortfall(lost):
    outcomes = 1.0 * (np.arange(20) >= lost)

    def needed(first, *pays):
        gains = np.log(factors(outcomes, 0.7, *pays))

        def log_wealth_after(more):
            return math.log(first) + (20 + more) * gains.mean() - 0.84 * math.sqrt(more * gains.var())

        return 20 + brentq(lambda more: log_wealth_after(more) - math.log(20), 0, 1e6)

    assert betting.likely_to_pass(outcomes, 0.7, 0.05, 0.84) == pytest.approx(min(needed(*bet) for bet in BETS[1:]))


def test_no_pass_is_likely_while_every_bet_loses():
    assert betting.likely_to_pass(np.array([1.0, 0.0] * 5), 0.7, 0.05, 0.84) == math.inf


def compare(first, second, *, stops_early=False, is_first_exact=False, shares_seeds=False):
    """Each side has a word for each task, and in it a mark for each seed: 1 won, 0 lost, ? open and - not run."""
    episodes = [
        {(task, seed): mark for task, word in enumerate(side.split()) for seed, mark in enumerate(word) if mark != "-"}
        for side in (first, second)
    ]
    shared = sorted(episodes[0].keys() & episodes[1].keys())
    run = SimpleNamespace(stops_early=stops_early)
    matched = SimpleNamespace(
        sides=[SimpleNamespace(evidence=run, is_exact=is_exact) for is_exact in (is_first_exact, False)],
        samplings=[Sampling(*np.transpose(list(side)), np.ones(len(side)), shares_seeds) for side in episodes],
        pairs=Both(*(np.array([list(side).index(key) for key in shared], int) for side in episodes)),
    )
    won, is_open = (Both(*(np.array(list(side.values())) == mark for side in episodes)) for mark in "1?")
    return compare_rates_by_betting(matched, won, is_open, TAIL)


BEHIND = "01?1" + "0" * 20
AHEAD = "1?10" + "1" * 20
# A pair scores 1 if only the second side won, 0 if only the first did, and a half if they tie.
AT_LEAST = [1, 0, 0.5, 0] + [1] * 20
AT_MOST = [1, 0.5, 1, 0] + [1] * 20
READ = first_to_reach(1 / TAIL, AT_LEAST, 0.5)


@pytest.mark.parametrize("sides", [(BEHIND, AHEAD), (AHEAD, BEHIND)])
def test_pairs_decide_once_a_lead_holds_however_the_open_episodes_went(sides):
    assert compare(*sides).decided_at == READ


def test_the_estimate_is_from_the_pairs_that_it_took_to_decide():
    difference, interval, p_value = compare(BEHIND, AHEAD).estimate
    assert difference == pytest.approx((READ - 4) / READ)  # Of the first four pairs, each side won two.
    assert interval == pytest.approx(
        [2 * least_mean(AT_LEAST[:READ], TAIL) - 1, 2 * most_mean(AT_MOST[:READ], TAIL) - 1]
    )
    assert p_value == pytest.approx(2 / wealth(AT_LEAST[:READ], 0.5))


def test_the_interval_of_sides_that_trade_wins_is_bounded_at_both_ends():
    least, most = [1, 0, 0.5] * 10, [1, 0, 1] * 10
    interval = compare("01?" * 10, "101" * 10).estimate.interval
    assert interval == pytest.approx([2 * least_mean(least, TAIL) - 1, 2 * most_mean(most, TAIL) - 1])


def test_the_worst_case_is_from_every_pair():
    assert compare(BEHIND, AHEAD).at_worst == pytest.approx(2 * least_mean(AT_LEAST, TAIL) - 1)


@pytest.mark.parametrize("stops_early", [False, True])
def test_sides_that_always_tie_are_not_told_apart(stops_early):
    found = compare("1101" * 5, "1101" * 5, stops_early=stops_early)
    assert (found.estimate.p_value, found.decided_at) == (1, None)


def test_a_round_of_two_tasks_is_one_bet_and_two_episodes():
    found = compare(f"{'0' * 20} {'1' * 20}", f"{'1' * 20} {'1' * 20}")
    assert found.decided_at == 2 * first_to_reach(1 / TAIL, [0.75] * 20, 0.5)


def test_only_seeds_that_both_sides_ran_are_read():
    assert compare("1100", "--1000").estimate.difference == 1 / 2


def test_tasks_that_share_seeds_are_read_only_on_the_seeds_that_all_have():
    assert compare("000 -00", "110 -00", shares_seeds=True).estimate.difference == 1 / 4


def test_the_pairs_of_sides_that_stopped_early_get_half_of_the_tail():
    assert compare("0" * 20, "1" * 20, stops_early=True).decided_at == first_to_reach(2 / TAIL, [1] * 20, 0.5)


STOPPED = [0, 0, 0, 0, 1, 0, 0, 0]
WENT_ON = [1] * 30 + [0] + [1] * 29


def compare_after_stopping(first, second):
    return compare("".join(map(str, first)), "".join(map(str, second)), stops_early=True)


@pytest.mark.parametrize("sides", [(STOPPED, WENT_ON), (WENT_ON, STOPPED)])
def test_further_seeds_of_one_side_decide_what_few_pairs_cannot(sides):
    assert compare_after_stopping(*sides).decided_at == 60


def test_each_sides_own_bound_gets_a_quarter_of_the_tail():
    difference, (low, _), _ = compare_after_stopping(STOPPED, WENT_ON).estimate
    assert difference == pytest.approx(59 / 60 - 1 / 8)
    assert low == pytest.approx(least_mean(WENT_ON, TAIL / 4) - most_mean(STOPPED, TAIL / 4))


def test_the_sides_own_bounds_meet_at_an_eighth_of_the_p_value():
    level = compare_after_stopping(WENT_ON, STOPPED).estimate.p_value / 8
    assert least_mean(WENT_ON, level) == pytest.approx(most_mean(STOPPED, level), abs=1e-4)


def test_successes_are_no_chance_beside_a_side_that_is_known_to_fail():
    assert compare("0", "1" * 40, stops_early=True, is_first_exact=True).estimate.p_value == 0
