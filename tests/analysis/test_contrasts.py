"""Bounds on one sample and tests between two, beside SciPy and closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

from situated.analysis.stats import differences
from situated.analysis.stats.contrasts import Contrast, Sample
from situated.analysis.stats.intervals import bounded_mean, chance_at_most, clopper_pearson, holm, lower_bound

TAIL = 0.025


def exact_interval(won, count, tail=TAIL):
    return np.array(stats.binomtest(won, count).proportion_ci(1 - 2 * tail))


def wins(won, count):
    return np.arange(count) < won


@pytest.mark.parametrize("won", [0, 1, 9, 10])
def test_the_interval_of_a_rate_is_scipys(won):
    assert clopper_pearson(won, 10) == pytest.approx(exact_interval(won, 10))


def test_zeros_and_ones_get_the_exact_lower_bound():
    assert lower_bound(1.0 * wins(7, 10), TAIL) == pytest.approx(exact_interval(7, 10)[0])


def test_values_at_or_past_the_ends_of_a_range_get_a_rates_interval_on_that_scale():
    values = np.array([2] * 6 + [6] * 13 + [9])
    assert bounded_mean(values, 2, 6) == pytest.approx(2 + 4 * exact_interval(14, 20), abs=0.01)


def test_equal_values_inside_a_range_allow_for_unseen_ones_at_its_ends():
    unseen = 1 - TAIL ** (1 / 20)
    assert bounded_mean(np.full(20, 3.0), 2, 6) == pytest.approx([3 - unseen, 3 + 3 * unseen], abs=0.005)


def test_equal_values_above_one_are_bounded_as_straight_successes_are():
    assert lower_bound(np.full(10, 50.0), TAIL) == pytest.approx(50 * TAIL ** (1 / 10), rel=0.005)


def test_many_equal_values_rule_out_a_mean_just_below_them():
    # If one episode in 5,000 gave nothing, 10,000 would show none of those with a chance of exp(-2).
    assert chance_at_most(np.full(10_000, 0.5), 0.5 * (1 - 1 / 5000)) == pytest.approx(math.exp(-2), rel=0.02)


def test_a_mean_above_the_samples_is_not_ruled_out_at_all():
    assert chance_at_most(np.array([0.2, 0.4]), 0.5) == 1


def test_a_large_sample_gets_the_normal_interval():
    half_width = 1.96 * math.sqrt(1 / 12 / 20_000)
    assert bounded_mean(np.linspace(0, 1, 20_000), 0, 1) == pytest.approx(
        [0.5 - half_width, 0.5 + half_width], abs=1e-4
    )


def test_an_adjusted_p_value_is_one_at_most():
    assert holm([0.6, 0.7]).tolist() == [1, 1]


@pytest.mark.parametrize(("lost", "gained"), [(0, 2), (5, 3), (3, 4), (4, 4)])
def test_mcnemars_test_is_the_sign_test_of_the_pairs_that_differ(lost, gained):
    assert differences.mcnemar(lost, gained) == pytest.approx(stats.binomtest(lost, lost + gained).pvalue)


def beta_quantiles(a, b):
    """Stand in for a beta distribution by equally likely values. A parameter of zero puts them all at that end."""
    if not a or not b:
        return np.full(1000, float(a > 0))
    return stats.beta.ppf((np.arange(1000) + 0.5) / 1000, a, b)


@pytest.mark.parametrize(("lost", "gained", "pairs"), [(2, 12, 30), (5, 6, 20), (4, 0, 20), (3, 5, 8)])
def test_the_paired_bound_leaves_its_tail_of_the_melded_betas_below_it(lost, gained, pairs):
    differing = lost + gained
    lead = 2 * beta_quantiles(gained, lost + 1)[:, None] - 1
    fewest, most = beta_quantiles(differing, pairs - differing + 1), beta_quantiles(differing + 1, pairs - differing)
    low, _ = differences.paired_rates(lost, gained, pairs, TAIL)
    assert np.mean(lead * np.where(lead > 0, fewest, most) < low) == pytest.approx(TAIL, abs=1e-3)


@pytest.mark.parametrize(("first", "second"), [((3, 8), (9, 13)), ((8, 8), (5, 6)), ((2, 8), (0, 13))])
def test_the_unpaired_bound_leaves_its_tail_of_the_melded_betas_below_it(first, second):
    first_at_most = beta_quantiles(first[0] + 1, first[1] - first[0])
    second_at_least = beta_quantiles(second[0], second[1] - second[0] + 1)
    low, _ = differences.unpaired_rates(first, second, TAIL)
    assert np.mean(second_at_least[:, None] - first_at_most < low) == pytest.approx(TAIL, abs=1e-3)


def test_swapping_unpaired_sides_mirrors_the_interval():
    low, high = differences.unpaired_rates((3, 8), (9, 13), TAIL)
    assert differences.unpaired_rates((9, 13), (3, 8), TAIL) == pytest.approx([-high, -low])


def test_a_fall_from_all_to_none_may_be_a_whole_one_and_no_more():
    assert differences.unpaired_rates((8, 8), (0, 6), TAIL)[0] == -1


def side(*task_sizes, first_unit=0, is_known=False):
    """Make a side on which each episode is a unit."""
    tasks = np.repeat(np.arange(len(task_sizes)), task_sizes)
    return Sample(tasks, first_unit + np.arange(len(tasks)), is_known)


def twice(seeds, first_unit=0):
    """Make a side on which two tasks share each seed."""
    return Sample(np.repeat([0, 1], seeds), first_unit + np.tile(np.arange(seeds), 2))


def test_pairs_get_mcnemars_test():
    first, second = np.array([(True, False)] + [(False, True)] * 7 + [(True, True)] * 4).T
    assert Contrast(side(12), side(12)).rates(first, second, TAIL).p_value == pytest.approx(
        stats.binomtest(1, 8).pvalue
    )


@pytest.mark.parametrize("won", [1, 6, 12])
def test_sides_without_pairs_get_fishers_test(won):
    tails = [stats.fisher_exact([[4, 4], [won, 13 - won]], way).pvalue for way in ("less", "greater")]
    found = Contrast(side(8), side(13, first_unit=100)).rates(wins(4, 8), wins(won, 13), TAIL)
    assert found.p_value == pytest.approx(min(1, 2 * min(tails)))


@pytest.mark.parametrize("is_known_first", [True, False])
@pytest.mark.parametrize(("known_wins", "won"), [(1, 7), (3, 4), (1, 3), (0, 0)])
def test_a_known_side_leaves_the_binomial_test_of_the_other(known_wins, won, is_known_first):
    rate = known_wins / 4
    known, sampled = side(4, is_known=True), side(12, first_unit=100)
    if is_known_first:
        _, interval, p_value = Contrast(known, sampled).rates(wins(known_wins, 4), wins(won, 12), TAIL)
        assert interval == pytest.approx(exact_interval(won, 12) - rate)
    else:
        _, interval, p_value = Contrast(sampled, known).rates(wins(won, 12), wins(known_wins, 4), TAIL)
        assert interval == pytest.approx(rate - exact_interval(won, 12)[::-1])
    tails = [stats.binomtest(won, 12, rate, way).pvalue for way in ("less", "greater")]
    assert p_value == pytest.approx(min(1, 2 * min(tails)))


@pytest.mark.parametrize(
    ("first", "second"),
    [(twice(4), twice(4)), (side(2, 2), side(1, 3, first_unit=100)), (side(3), side(4)), (side(4), side(3))],
    ids=["shared seeds", "uneven tasks", "more on the second", "more on the first"],
)
def test_no_classical_test_fits_shared_seeds_uneven_tasks_or_only_some_pairs(first, second):
    assert not Contrast(first, second).is_classical


def test_tasks_weigh_alike_though_only_one_side_has_more_of_one():
    found = Contrast(side(2, 2), side(1, 3)).rates(wins(1, 4), wins(2, 4), None)
    assert found.difference == pytest.approx((1 + 1 / 3) / 2 - (1 / 2 + 0) / 2)


def test_equal_rates_differ_by_a_plain_zero_however_their_weights_round():
    found = set()
    for size in range(2, 30):
        contrast, lone = Contrast(side(1, size), side(1, size)), wins(1, 1 + size)
        found |= {str(contrast.rates(won, ~won, None).difference) for won in (lone, ~lone)}
    assert found == {"0.0"}


@pytest.mark.parametrize(("lost", "gained"), [(1, 8), (8, 1), (3, 4), (3, 3)])
def test_pairs_of_tasks_that_go_alike_get_the_sign_test_of_their_seeds(lost, gained):
    first, second = np.tile(np.array([(True, False)] * lost + [(False, True)] * gained + [(True, True)] * 3).T, 2)
    sample = twice(lost + gained + 3)
    p_value = Contrast(sample, sample).rates(first, second, TAIL).p_value
    assert p_value == pytest.approx(stats.binomtest(lost, lost + gained).pvalue, rel=0.02)


def test_a_success_on_shared_seeds_is_no_chance_beside_a_side_that_is_known_to_fail():
    contrast = Contrast(side(1, 1, is_known=True), twice(4, first_unit=100))
    assert contrast.rates(wins(0, 2), np.tile(wins(1, 4), 2), TAIL).p_value == 0


def p_value_on_other_seeds(first_won, second_won, seeds):
    contrast = Contrast(twice(seeds), twice(seeds, first_unit=seeds))
    return contrast.rates(np.tile(wins(first_won, seeds), 2), np.tile(wins(second_won, seeds), 2), TAIL).p_value


def test_newcombes_interval_just_reaches_zero_at_half_of_the_p_value():
    tail = p_value_on_other_seeds(6, 15, 20) / 2
    above_first = exact_interval(6, 20, tail)[1] - 6 / 20
    below_second = 15 / 20 - exact_interval(15, 20, tail)[0]
    assert math.hypot(above_first, below_second) == pytest.approx(9 / 20, abs=1e-4)


def test_a_lead_that_no_interval_shows_has_a_p_value_of_one():
    contrast = Contrast(twice(10), twice(11, first_unit=100))
    assert contrast.rates(np.tile(wins(5, 10), 2), np.tile(wins(6, 11), 2), TAIL).p_value == 1


def test_an_overwhelming_lead_has_a_p_value_of_next_to_nothing():
    assert 0 < p_value_on_other_seeds(0, 200, 200) < 1e-14


VALUES = np.array([1.0, 4.0, 2.0, 8.0, 5.0, 9.0])
OTHERS = np.array([3.0, 5.0, 7.0, 6.0, 11.0, 12.0])


def figures(estimate):
    return [*estimate.interval, estimate.p_value]


def scipys(test):
    return pytest.approx([*test.confidence_interval(), test.pvalue], rel=1e-6, abs=0)


def by_t(mean, variance, freedom):
    error = math.sqrt(variance)
    return pytest.approx([*stats.t.interval(0.95, freedom, mean, error), 2 * stats.t.sf(mean / error, freedom)])


@pytest.mark.parametrize("scale", [1, 1e-12])
def test_one_sample_gets_students_test_in_any_unit(scale):
    assert figures(differences.student(scale * VALUES, TAIL)) == scipys(stats.ttest_1samp(scale * VALUES, 0))


def test_a_sample_of_zeros_is_not_tested():
    assert differences.student(np.zeros(4), TAIL) == (0, None, None)


@pytest.mark.parametrize(("tasks", "scale"), [(2, 1), (6, 1), (6, 1e-12)])
def test_tasks_with_one_pair_each_get_the_paired_t_test(tasks, scale):
    first, second, sample = scale * VALUES[:tasks], scale * OTHERS[:tasks], side(*[1] * tasks)
    assert figures(Contrast(sample, sample).means(first, second, TAIL)) == scipys(stats.ttest_rel(second, first))


def test_two_episodes_a_side_are_enough_for_welchs_test():
    found = Contrast(side(2), side(2, first_unit=100)).means(VALUES[:2], OTHERS[:2], TAIL)
    assert figures(found) == scipys(stats.ttest_ind(OTHERS[:2], VALUES[:2], equal_var=False))


# The pairs differ by 2 and 1 in one task, and by 5, -2, 6 and 3 in the other. The tasks' means are 1.5 and 3, and those
# have the variances 0.5 / 2 and (38 / 3) / 4. For equal spreads, Satterthwaite's degrees of freedom are
# (1/2 + 1/4)^2 / ((1/2)^2 / 1 + (1/4)^2 / 3) = 27 / 13.
SUM_OF_MEANS, ITS_VARIANCE, ITS_FREEDOM = 4.5, 0.25 + 38 / 12, 27 / 13


def test_uneven_tasks_get_a_stratified_t_test():
    found = Contrast(side(2, 4), side(2, 4)).means(VALUES, OTHERS, TAIL)
    assert figures(found) == by_t(SUM_OF_MEANS / 2, ITS_VARIANCE / 4, ITS_FREEDOM)


def test_a_constant_task_without_pairs_leaves_the_pairs_their_degrees_of_freedom():
    first = side(2, 2, 4)
    second = Sample(first.tasks, np.append([100, 101], first.units[2:]))
    found = Contrast(first, second).means(np.append([0, 0], VALUES), np.append([0, 0], OTHERS), TAIL)
    assert figures(found) == by_t(SUM_OF_MEANS / 3, ITS_VARIANCE / 9, ITS_FREEDOM)


def test_a_task_of_one_pair_makes_all_pairs_one_weighted_sample():
    # The weights are 1/2, 1/6, 1/6 and 1/6, so the mean is 2.5, and the pairs lie 1.5, -2.5, -1.5 and -0.5 from it.
    found = Contrast(side(1, 3), side(1, 3)).means(np.zeros(4), np.array([4.0, 0, 1, 2]), TAIL)
    assert figures(found) == by_t(2.5, (2.25 / 4 + 8.75 / 36) * 4 / 3, 3)


def test_one_episode_without_a_partner_does_not_keep_pairs_from_being_tested():
    assert Contrast(side(5), side(6)).means(VALUES[:5], OTHERS, TAIL).interval is not None


@pytest.mark.parametrize(("count", "first_unit"), [(1, 0), (6, 100)], ids=["one pair", "no pair"])
def test_a_side_of_one_episode_is_not_tested(count, first_unit):
    found = Contrast(side(1), side(count, first_unit=first_unit)).means(VALUES[:1], OTHERS[:count], TAIL)
    assert (found.interval, found.p_value) == (None, None)


@pytest.mark.parametrize(("shift", "p_value"), [(0.1, 2 / 2**6), (0, 1)])
def test_pairs_that_all_differ_alike_get_only_the_sign_test(shift, p_value):
    found = Contrast(side(6), side(6)).means(VALUES, VALUES + shift, TAIL)
    assert (found.interval, found.p_value) == (None, pytest.approx(p_value))


def test_two_constant_sides_without_pairs_are_not_tested():
    assert Contrast(side(6), side(6, first_unit=100)).means(np.zeros(6), np.ones(6), TAIL) == (1, None, None)
