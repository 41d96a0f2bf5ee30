"""Which episodes of two sides are set against each other, and what their comparison then says."""

import numpy as np
import pytest
from made_up import LATE_FAULT, SHARED_SEEDS, MadeUp
from scipy import stats

from situated.analysis.comparison import Question, check_comparable, compare_pairs
from situated.analysis.sides import Matched, Side, Unpaired, why_not_twins

NO_SEEDS = {"trials": {"tasks": [0, 0], "seeds": []}}


def bare_side(letters="ww", arm="reference", **keys):
    """A side for what needs no summary."""
    return Side(MadeUp({arm: letters}, **keys), None, "controller", arm)


def compare(first, second, margin=None, **question):
    return compare_pairs([(first, second)], Question(0.95, margin, **question))[0]


def two_arms(first, second, **keys):
    run = MadeUp({"reference": first, "changed": second}, **keys)
    return run.side(), run.side("changed")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, []),
        ({"study": {"world": {"mass": 2}}}, ["world or horizon"]),
        ({"world": {"fingerprint": {"world.py": "edited"}}}, ["world or horizon"]),
        ({"world": {"horizon": 20}}, ["world or horizon"]),
        ({"arms": {"reference": LATE_FAULT}}, ["another stack"]),
        ({"arm": "late", "arms": {"late": LATE_FAULT}}, []),
    ],
)
def test_whatever_else_differs_between_two_runs_is_a_warning(keys, words):
    warnings = check_comparable(bare_side(), bare_side(**keys))
    assert all(word in warning for word, warning in zip(words, warnings, strict=True))


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ({}, {}, None),
        ({}, {"seeds": [0, 1]}, None),
        ({}, {"seeds": [0, 2]}, Unpaired.SEEDS),
        ({}, {"letters": "www"}, Unpaired.SEEDS),
        ({}, {"world": {"task_family": "others"}}, Unpaired.TASKS),
        ({}, {"log": {}}, Unpaired.LOG),
        ({"log": {}}, {"log": {}}, None),
    ],
)
def test_twins_have_the_same_tasks_and_seeds(first, second, reason):
    assert why_not_twins(bare_side(**first), bare_side(**second)) == reason


def test_a_log_without_seeds_has_no_pairs():
    side = bare_side(log=NO_SEEDS)
    assert Matched(side, side).why_unpaired == Unpaired.LOG


def places(first, second):
    return [side.tolist() for side in Matched(first, second).pairs]


def test_pairs_are_the_episodes_of_equal_task_and_seed_in_that_order():
    side = MadeUp("ww ww ww ww").side()
    assert places(side, side) == [list(range(8))] * 2


def test_a_seed_that_a_log_repeats_is_paired_with_the_same_repeat():
    trials = {"tasks": [0] * 7, "seeds": [7, 7, 8, 8, 7, 8, 8]}
    assert places(*two_arms("wwww", "www", log={"trials": trials})) == [[0, 2, 3], [0, 1, 2]]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"seeds": [1, 2]}, [[1], [0]]),
        ({"exact": True}, [[0, 1], [0, 1]]),
        ({"exact": True, "seeds": [1, 2]}, [[], []]),
        ({"habits": {"controller": {"unseeded": True}}}, [[], []]),
    ],
)
def test_seeds_make_pairs_only_where_they_decide_the_episodes(keys, expected):
    assert places(MadeUp("ww").side(), MadeUp("ww", **keys).side()) == expected


def test_tasks_that_only_one_run_names_are_matched_by_number():
    named = bare_side("w w", study={"tasks": {"near": {}, "far": {}}})
    assert Matched(named, bare_side("w w")).obstacle is None


def test_a_logs_further_task_is_left_out_against_a_run():
    assert Matched(bare_side("ww ww"), bare_side("ww ww ww", log={})).left_out == 2


def test_a_log_that_names_no_tasks_is_not_compared_with_several():
    log = MadeUp("ww", log={}, study={"log": {"seed": "seed"}})
    assert "Declare log.task" in compare(MadeUp("ww ll").side(), log.side()).success.reason


def test_a_seed_is_one_observation_if_it_ties_the_tasks_of_either_side():
    gains = np.array([1.0, 4.0, 2.0, 7.0])
    matched = Matched(MadeUp("wwww wwww").side(), MadeUp("wwww wwww", world=SHARED_SEEDS).side())
    found = matched.means(np.zeros(8), np.tile(gains, 2), tail=0.025)
    assert found.p_value == pytest.approx(stats.ttest_1samp(gains, 0).pvalue)


@pytest.mark.parametrize(
    ("first", "second", "interval"),
    [("w ? l l", "w w w l", [1 / 4, 2 / 4]), ("w w w l", "w e ? l", [-2 / 4, 0])],
)
def test_open_episodes_leave_an_exact_difference_a_range(first, second, interval):
    assert compare(*two_arms(first, second, exact=True)).success.interval == interval


@pytest.mark.parametrize(
    ("first", "second", "p_value"),
    [
        ("lllllll?w", "wwwwwwwww", 2 / 2**7),
        ("wwwwwwwww", "lllllll?w", 2 / 2**7),
        ("l???????w", "?wwwwwwwl", 1),
    ],
)
def test_open_episodes_count_against_whichever_side_leads(first, second, p_value):
    assert compare(*two_arms(first, second)).success.p_value == pytest.approx(p_value)


def test_an_interval_reaches_as_far_as_the_open_episodes_could_take_it():
    run = MadeUp(
        {"reference": "llw?w", "open": "ww?ww", "won": "llwww", "lost": "wwlww", "low": "llwlw", "all": "w" * 5}
    )
    worst, best, found = (
        compare(run.side(first), run.side(second)).success.interval
        for first, second in (("won", "lost"), ("low", "all"), ("reference", "open"))
    )
    assert found == [worst[0], best[1]]


def test_discordant_pairs_leave_the_open_ones_out():
    found = compare(*two_arms("wllww?", "lwwwew")).discordant
    assert (found.only_first, found.only_second) == (1, 2)


def test_the_intervals_of_two_pairs_share_the_chance_of_error():
    returns = [1.0, 2.0, 4.0, 3.0, 7.0, 5.0]
    sides = two_arms("www", "www", returns=returns)
    found = compare_pairs([sides, sides], Question(0.95, None))[0].returns
    assert found.interval == pytest.approx(stats.ttest_rel(returns[3:], returns[:3]).confidence_interval(0.975))


def test_a_gate_on_equal_sides_allows_for_the_loss_that_they_could_have_missed():
    found = compare(*two_arms("w" * 20, "w" * 20), is_gate=True)
    assert found.test == "exact"
    assert (1 + found.success.at_worst) ** 20 == pytest.approx(0.025, rel=1e-3)


def test_a_gate_spends_its_other_tail_on_the_seeds_that_were_added():
    """64 seeds have grown by a quarter three times. The third such look gets 5 / (7 * 8) of the tail."""
    found = compare(*two_arms("w" * 125, "w" * 125, first_seeds=64), is_gate=True)
    assert found.test == "topped up"
    assert (1 + found.success.at_worst) ** 125 == pytest.approx(0.025 * 5 / 56, rel=1e-3)


@pytest.mark.parametrize(("margin", "is_tested"), [(0, False), (0.24, False), (0.25, True)])
def test_a_gate_tolerates_as_many_untried_episodes_as_its_margin(margin, is_tested):
    sides = two_arms("w w w w", "w w w u", exact=True, arms={"changed": LATE_FAULT})
    assert (compare(*sides, margin, is_gate=True).untested is None) == is_tested


def test_a_metric_is_not_compared_if_episodes_of_either_side_lack_its_whole_value():
    found = compare(*two_arms("www", "waw", effort=[1, None, 2, 3, 4, 5])).metrics["effort"]
    assert found.reason.startswith("2 episodes had no value")


@pytest.mark.parametrize(
    ("keys", "difference"),
    [
        ({}, 4 - 1.5),
        ({"world": {"dt": 0.2}}, None),
        ({"study": {"stop_early": True}}, None),
        ({"study": {"metrics": {"effort": {"kind": "rms", "of": "state"}}}}, None),
    ],
)
def test_a_metric_is_compared_only_where_it_means_the_same(keys, difference):
    first, second = MadeUp("ww", effort=[1, 2]), MadeUp("ww", effort=[3, 5], **keys)
    metrics = compare(first.side(), second.side()).metrics
    assert (metrics and metrics["effort"].difference) == difference
