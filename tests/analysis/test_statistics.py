"""The intervals cover, and the tests hold their level."""

import itertools

import numpy as np
import pytest
from scipy import stats

from situated.analysis.stats import differences
from situated.analysis.stats.contrasts import Contrast, Sample
from situated.analysis.stats.intervals import bounded_mean, clopper_pearson, holm

PAIRS = 14


def test_the_paired_interval_covers_exactly_and_agrees_with_mcnemar():
    tables = [(lost, gained) for lost in range(PAIRS + 1) for gained in range(PAIRS + 1 - lost)]
    low, high = np.array([differences.paired_rates(*table, PAIRS, 0.025) for table in tables]).T
    counts = [(*table, PAIRS - sum(table)) for table in tables]
    for losing, gaining in itertools.product(np.linspace(0.001, 0.95, 25), repeat=2):
        if losing + gaining < 1:
            chances = stats.multinomial.pmf(counts, PAIRS, [losing, gaining, 1 - losing - gaining])
            assert chances @ (low > gaining - losing) <= 0.025 >= chances @ (high < gaining - losing)
    rejects = [sum(table) > 0 and stats.binomtest(table[0], sum(table)).pvalue < 0.05 for table in tables]
    assert ((low > 0) | (high < 0)).tolist() == rejects


def test_no_discordant_pair_leaves_the_clopper_pearson_doubt():
    assert differences.paired_rates(0, 0, 100, 0.025) == pytest.approx([-0.036217, 0.036217], abs=1e-6)


@pytest.mark.parametrize(("lost", "gained", "pairs"), [(4, 0, 200), (30, 55, 1000), (900, 1000, 10**6), (0, 50, 50)])
def test_the_paired_interval_is_the_melding_of_its_two_betas(lost, gained, pairs):
    draw, discordant = np.random.default_rng(0).beta, lost + gained
    lead = 2 * (draw(gained, lost + 1, 10**6) if gained else np.zeros(10**6)) - 1
    most = draw(discordant + 1, pairs - discordant, 10**6) if discordant < pairs else 1
    melded = lead * np.where(lead > 0, draw(discordant, pairs - discordant + 1, 10**6), most)
    assert differences.paired_rates(lost, gained, pairs, 0.025)[0] == pytest.approx(
        np.quantile(melded, 0.025), rel=0.03
    )


@pytest.mark.slow
def test_the_unpaired_interval_covers_exactly_and_agrees_with_fisher():
    tables = list(itertools.product(range(9), range(14)))
    low, high = np.array([differences.unpaired_rates((a, 8), (b, 13), 0.025) for a, b in tables]).T
    for first, second in itertools.product(np.linspace(0.01, 0.99, 15), repeat=2):
        chances = np.outer(stats.binom.pmf(range(9), 8, first), stats.binom.pmf(range(14), 13, second)).ravel()
        assert chances @ (low > second - first) <= 0.025 >= chances @ (high < second - first)
    for (a, b), excludes in zip(tables, (low > 0) | (high < 0), strict=True):
        tails = [stats.fisher_exact([[a, 8 - a], [b, 13 - b]], side).pvalue for side in ("less", "greater")]
        assert differences.fisher((a, 8), (b, 13)) == pytest.approx(min(1, 2 * min(tails)))
        assert excludes == (min(tails) < 0.025)


@pytest.mark.parametrize("is_paired", [True, False])
def test_the_t_intervals_are_scipys(is_paired):
    first, second = np.random.default_rng(0).normal([[0], [0.3]], [[1], [3]], (2, 30))
    first = first if is_paired else first[:9]
    test = stats.ttest_rel(second, first) if is_paired else stats.ttest_ind(second, first, equal_var=False)
    contrast = Contrast(
        Sample(np.zeros(len(first), int), np.arange(len(first))),
        Sample(np.zeros(30, int), np.arange(30) + (0 if is_paired else 100)),
    )
    _, interval, p_value = contrast.means(first, second, 0.025)
    assert [*interval, p_value] == pytest.approx([*test.confidence_interval(), test.pvalue])


def test_a_sample_without_spread_has_no_t_interval():
    assert differences.student(np.full(5, 0.1), 0.025).interval is None


@pytest.mark.parametrize(("ones", "count"), [(0, 5), (1, 1), (3, 10), (100, 100), (99, 100), (7, 50_000)])
def test_a_bounded_mean_of_zeros_and_ones_gets_clopper_pearsons_interval(ones, count):
    exact = clopper_pearson(ones, count)
    assert bounded_mean(1.0 * (np.arange(count) < ones), 0, 1) == pytest.approx(exact, abs=0.01 * np.ptp(exact))


@pytest.mark.parametrize(
    ("draw", "mean"),
    [
        (lambda rng: np.where(rng.random(30) < 0.05, 500, rng.normal(3000, 10, 30)), 2875),  # t covers 79% of these
        (lambda rng: 4000 * rng.beta(0.3, 3, 30), 4000 / 11),
        (lambda rng: rng.uniform(0, 4000, 30), 2000),
    ],
)
@pytest.mark.slow
def test_a_bounded_mean_covers_even_where_failures_are_rare(draw, mean):
    rng = np.random.default_rng(1)
    low, high = np.array([bounded_mean(draw(rng), 0, 4000, 0.05) for _ in range(300)]).T
    assert np.mean(low > mean) <= 0.05 >= np.mean(high < mean)
    assert np.median(high - low) < 1200


def test_holm_steps_down():
    assert holm([0.04, 0.001, 0.03, 0.5]) == pytest.approx([0.09, 0.004, 0.09, 0.5])
