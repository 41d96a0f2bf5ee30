"""Shapley values and interactions, beside a loop over the orders and cases that can be worked out by hand."""

from itertools import combinations, permutations

import numpy as np
import pytest

from situated.analysis.stats.shapley import NOTHING, Design, Outcomes, keep_minimal

FIRST, SECOND, BOTH = frozenset([0]), frozenset([1]), frozenset([0, 1])


def outcomes_of(words, *, together=1, growth=None):
    """Each set has a mark for each episode: 1 won, 0 lost and ? open."""
    marks = {subset: np.array(list(word)) for subset, word in words.items()}
    won, is_open = ({subset: row == mark for subset, row in marks.items()} for mark in "1?")
    count = len(words[NOTHING])
    return Outcomes(won, is_open, np.arange(count) // together, np.array(growth or [1.0] * count))


def bounds_of_equal_values(value, count, tail, reach=1):
    """Values at the far end of the range go unseen with the chance `tail` if `count` episodes keep this share."""
    kept = tail ** (1 / count)
    return np.array([kept * value - (1 - kept) * reach, kept * value + (1 - kept) * reach])


def test_an_open_episode_leaves_its_loss_open_in_one_direction():
    losses = outcomes_of({NOTHING: "11??0", FIRST: "0?0?1"}).losses(NOTHING, FIRST)
    assert losses.tolist() == [[1, 0, 0, -1, -1], [1, 1, 0, 0, -1], [1, 1, 1, 1, -1]]


@pytest.mark.parametrize(("after", "is_shown"), [("100", True), ("110", False), ("1?0", False), ("101", False)])
def test_where_nothing_is_random_one_sure_net_loss_is_shown(after, is_shown):
    assert outcomes_of({NOTHING: "110", FIRST: after}).shows_loss(NOTHING, FIRST, None) == is_shown


@pytest.mark.parametrize(("tail", "is_shown"), [(11 / 1024 + 1e-9, True), (11 / 1024 - 1e-9, False)])
def test_a_loss_of_single_episodes_is_shown_at_the_sign_tests_tail(tail, is_shown):
    # Of ten pairs that differ, one or none is a gain in 1 + 10 of 1,024 cases.
    outcomes = outcomes_of({NOTHING: "1" * 9 + "0111", FIRST: "0" * 9 + "1111"})
    assert outcomes.shows_loss(NOTHING, FIRST, tail) == is_shown


@pytest.mark.parametrize(("tail", "is_shown"), [(0.018, True), (0.017, False)])
def test_seeds_that_each_lose_one_of_two_tasks_show_it_at_gaffkes_tail(tail, is_shown):
    # With no mean loss, two seeds in three lose a half and the third gains all. (2 / 3)^10 is 0.0173.
    outcomes = outcomes_of({NOTHING: "11" * 10, FIRST: "10" * 10}, together=2)
    assert outcomes.shows_loss(NOTHING, FIRST, tail) == is_shown


@pytest.mark.parametrize(("first_run", "is_shown"), [(6, True), (5, False)])
def test_a_few_added_seeds_keep_a_loss_that_the_first_run_showed_and_show_no_other(first_run, is_shown):
    growth = [count / first_run for count in range(8, first_run, -1)] + [1.0] * first_run
    outcomes = outcomes_of({NOTHING: "1" * 8, FIRST: "0" * 8}, growth=growth)
    assert outcomes.shows_loss(NOTHING, FIRST, 0.025) == is_shown  # 1 / 2^6 < 0.025 < 1 / 2^5


def test_every_set_of_eight_changes_is_run():
    assert len(Design(8, orders=4).subsets) == 2**8


def test_the_sampled_orders_of_stored_answers_come_from_seed_zero_each_with_its_reverse():
    generator = np.random.default_rng(0)
    drawn = [generator.permutation(9).tolist() for _ in range(3)]
    assert Design(9, orders=5).orders == [way for order in drawn for way in (order, list(reversed(order)))]


def test_nine_changes_run_singly_in_pairs_and_along_the_orders():
    design = Design(9, orders=4)
    small = {frozenset(subset) for size in (0, 1, 2) for subset in combinations(range(9), size)}
    assert set(design.subsets) == small | {frozenset(order[:size]) for order in design.orders for size in range(10)}


def mean_addition(change, orders, worth):
    additions = []
    for order in orders:
        before = frozenset(order[: order.index(change)])
        additions.append(worth[before | {change}] - worth[before])
    return np.mean(additions, axis=0)


def test_a_changes_part_is_what_it_loses_on_average_over_every_order():
    design = Design(4, orders=0)
    won = dict(zip(design.subsets, np.random.default_rng(0).integers(0, 11, 16), strict=True))
    outcomes = outcomes_of({subset: ("1" * count).ljust(10, "0") for subset, count in won.items()})
    lost = {subset: 1 - count / 10 for subset, count in won.items()}
    expected = [mean_addition(change, permutations(range(4)), lost) for change in range(4)]
    assert [design.shapley(change, outcomes, sampled=False).value for change in range(4)] == pytest.approx(expected)


@pytest.mark.parametrize("count", [4, 9])
def test_what_a_change_adds_to_a_metric_is_averaged_over_the_orders(count):
    design = Design(count, orders=6)
    values = dict(zip(design.subsets, np.random.default_rng(0).random((len(design.subsets), 2)), strict=True))
    expected = mean_addition(1, design.orders or permutations(range(count)), values)
    assert design.average_additions(1, values) == pytest.approx(expected)


def part_in_a_pair(count, orders, seeds, *, sampled):
    """Changes 0 and 1 together lose one task of each seed and leave the other open. Nothing else loses anything.

    Change 0 is the later one in half of the orders. So its part is 1/2 as counted and at most, and 1/4 at least.
    """
    design = Design(count, orders)
    words = {subset: ("0?" if subset >= BOTH else "11") * seeds for subset in design.subsets}
    return design.shapley(0, outcomes_of(words, together=2), sampled=sampled)


def margins(count, tail):
    low, high = bounds_of_equal_values(0.25, count, tail)[0], bounds_of_equal_values(0.5, count, tail)[1]
    return np.array([low - 0.25, high - 0.5])


@pytest.mark.parametrize("count", [3, 9])
def test_open_episodes_give_a_part_some_play(count):
    part = part_in_a_pair(count, 4, 1, sampled=False)
    assert (part.value, part.play) == pytest.approx((0.5, 0.25))


@pytest.mark.parametrize(
    ("count", "sampled", "expected"),
    [
        (3, False, np.zeros(2)),
        (3, True, margins(30, 0.025)),
        (9, False, margins(20, 0.025)),
        (9, True, margins(30, 0.0125) + margins(20, 0.0125)),
    ],
    ids=["neither", "seeds", "orders", "both"],
)
def test_a_parts_interval_allows_for_whichever_of_seeds_and_orders_are_sampled(count, sampled, expected):
    interval = part_in_a_pair(count, orders=40, seeds=30, sampled=sampled).interval
    assert np.subtract(interval, [0.25, 0.5]) == pytest.approx(expected, abs=0.003)


def test_a_part_lies_between_a_whole_gain_and_a_whole_loss():
    assert part_in_a_pair(9, orders=2, seeds=1, sampled=True).interval == [-1, 1]


def interaction(first, second, both, basis="exact"):
    outcomes = outcomes_of({NOTHING: "1" * len(both), FIRST: first, SECOND: second, BOTH: both})
    (found,) = Design(2, orders=0).interactions(outcomes, basis)
    return found


@pytest.mark.parametrize(
    ("lost", "excess", "kind"),
    [
        ((1, 2, 5), 0.2, "compound"),
        ((2, 3, 5), 0, None),
        ((4, 5, 5), -0.4, "overlap"),
        ((7, 3, 5), -0.5, "offset"),
        ((4, 5, 1), -0.8, "cancel"),
    ],
)
def test_an_interaction_is_named_by_the_loss_together_beside_the_losses_alone(lost, excess, kind):
    found = interaction(*(("0" * count).ljust(10, "1") for count in lost))
    assert (found.excess, found.kind) == (pytest.approx(excess), kind)


def test_open_episodes_leave_an_excess_open_by_as_many_as_they_are():
    # Together they lose 2 to 3. Alone they lose 0 to 1, and 0 to 2.
    found = interaction("?111", "1??1", "00?1")
    assert [found.excess, *found.interval] == [(3 - 1 - 2) / 4, (2 - 1 - 2) / 4, (3 - 0 - 0) / 4]


def test_repeated_episodes_name_no_interaction():
    assert interaction("11", "11", "00", "repeated").kind is None


def test_the_pairs_of_three_changes_share_the_chance_of_error():
    design = Design(3, orders=0)
    outcomes = outcomes_of({subset: ("0" if subset >= BOTH else "1") * 40 for subset in design.subsets})
    found = next(design.interactions(outcomes, "sampled"))
    assert found.interval == pytest.approx(bounds_of_equal_values(1, 40, 0.025 / 3, reach=2), abs=0.003)


@pytest.mark.parametrize(("alone", "both", "kind"), [("0" * 9 + "1", "1" * 9, "cancel"), ("", "1" * 6, "overlap")])
def test_beating_each_change_alone_takes_half_of_the_tail(alone, both, kind):
    # The sign test's tails are 11 / 1024 for nine to one and 1 / 64 for six to none, on either side of 0.0125.
    assert interaction(alone.ljust(40, "0"), alone.ljust(40, "0"), both.ljust(40, "0"), "sampled").kind == kind


def test_a_set_that_holds_a_smaller_one_is_not_minimal():
    assert keep_minimal([FIRST, BOTH, frozenset([1, 2])]) == [FIRST, frozenset([1, 2])]
