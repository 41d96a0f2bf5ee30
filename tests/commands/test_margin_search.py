"""The grid's search on outcomes that are drawn from known rates."""

import numpy as np
import pytest
from simulated_grids import find_margin
from simulated_lines import gaussian_noise, outcomes_of

from situated.analysis.margins.records import TriedValue
from situated.analysis.scans.outcomes import unfold_tasks
from situated.analysis.scans.rate_tests import SequentialTest
from situated.search.grid.allowance import Allowance


def search(rate, **keys):
    return find_margin(rate, np.random.default_rng(0), **keys)


def test_a_cliff_is_narrowed_to_a_two_thousandth_of_the_range():
    found = search(lambda load: float(load <= 0.3333))
    assert 0.3328 <= found.last_pass <= 0.3333 < found.first_fail <= 0.3338


def test_the_margin_ends_at_a_band_and_the_passes_beyond_it_stand():
    found = search(lambda load: float(not 0.32 < load < 0.42))
    assert 0.319 <= found.last_pass <= 0.32 < found.first_fail < 0.321
    assert {tried.verdict for tried in found.values if tried.level > 0.42} == {"pass"}


def test_a_pass_is_not_carried_through_a_value_that_stays_undecided():
    found = search(lambda load: 0.945 if load == 3 else 1.0, scanned=list(range(8)), is_stepwise=True)
    assert found.last_pass == 2


def test_a_value_that_only_lacks_seeds_is_proved_on_fresh_ones():
    """No run of 60 seeds with a failure can pass, and at 98.5% most have one."""
    edges = [
        find_margin(
            lambda load: 1.0 if not load else 0.985 if load == 1 else 0.0,
            np.random.default_rng(seed),
            seeds=60,
            scanned=[0, 1, 2],
            is_stepwise=True,
        ).values[1]
        for seed in range(4)
    ]
    assert any(tried.verdict == "pass" and tried.on for tried in edges)


@pytest.mark.slow
def test_more_seeds_give_tighter_edges():
    few, many = (search(gaussian_noise(0.3), seeds=seeds) for seeds in (60, 2000))
    assert few.last_pass < many.last_pass < 0.3 < many.first_fail < few.first_fail


def uphold(rates, chances, repeats):
    """Give the places that stand and each retest's levels. `repeats` lists, round by round, the places that repeat."""
    values = [TriedValue(value=place, rate=rate, verdict="pass", bounds=[0, 1]) for place, rate in enumerate(rates)]
    rounds = iter(repeats)
    levels = []

    def retest(doubtful, aim, level):
        levels.append([level] * len(doubtful))
        repeating = next(rounds)
        return [tried.value in repeating for tried in doubtful]

    allowance = Allowance(values, [len(values)], 0.05, lambda tried, aim: chances[tried.value], retest)
    return sorted(place for (place,) in allowance.uphold("pass")), levels


def test_only_a_value_that_is_clear_among_them_all_needs_no_fresh_seeds():
    assert uphold([1, 1], chances=[0.002, 0.003], repeats=[[], []])[0] == [0]


def test_doubtful_values_stand_from_the_strongest_to_the_first_that_does_not_repeat():
    assert uphold([0.97, 1, 0.98, 0.99], chances=[1] * 4, repeats=[[0, 1, 3], []])[0] == [1, 3]


def test_values_after_a_break_share_what_is_left_of_the_level():
    standing, (first, second) = uphold([1, 0.99, 0.98], chances=[1] * 3, repeats=[[1, 2], [2]])
    assert standing == [2]
    assert first[0] + sum(second) == pytest.approx(0.045)


def test_unfolded_tasks_are_judged_only_after_whole_seeds():
    """The first 94 of 100 tasks always succeed, which would pass at 95% before the others were read."""
    won = np.repeat([[True]] * 94 + [[False]] * 6, 3, axis=1)
    test = SequentialTest(figure=0.95, level=0.05)
    assert test.decide(unfold_tasks(outcomes_of(won)).look) == "inconclusive"
    assert test.decide(unfold_tasks(outcomes_of(won[:94, :1])).look) == "pass"
