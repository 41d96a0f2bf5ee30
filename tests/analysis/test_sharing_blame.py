"""Shares of a loss, of a metric's movement, and the sets that fail, from outcomes that are written out."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from written_episodes import WON, arm_of, declaring, holding, row_of

from situated.analysis.blame import ChangeSets, loss_beyond_pairs, shapley_from_rates, share_loss
from situated.analysis.blame_failures import find_smallest_failing, judge_sets
from situated.analysis.blame_metrics import share_metrics
from situated.analysis.requirements import Requirement
from situated.analysis.stats.shapley import Design, Outcomes

SETS = ChangeSets(["a", "b"], 0, "reference")
"""Its sets come in the order: neither, a, b, both."""


def outcomes_of(wins, episodes, open_with_both=0):
    places = np.arange(episodes)
    won = {subset: places < count for subset, count in zip(SETS.arms, wins, strict=True)}
    is_open = {subset: places >= episodes - open_with_both * (len(subset) == 2) for subset in SETS.arms}
    return Outcomes(won, is_open, units=places, growth=np.ones(episodes))


def shares_of(outcomes, basis):
    return [change.share for change in share_loss(SETS, {"a": {}, "b": {}}, outcomes, basis)]


def test_a_share_is_a_changes_mean_addition_over_the_whole_loss():
    """Of the 40 that are lost, a takes 20 if it comes first and 40 if it comes second."""
    assert shares_of(outcomes_of([100, 80, 100, 60], 100), "exact") == pytest.approx([30 / 40, 10 / 40])


@pytest.mark.parametrize(("basis", "shares"), [("exact", [1, 0]), ("sampled", [None] * 2), ("repeated", [None] * 2)])
def test_one_lost_episode_is_shared_out_only_if_nothing_is_random(basis, shares):
    assert shares_of(outcomes_of([4, 3, 4, 3], 4), basis) == shares


@pytest.mark.parametrize(("open_episodes", "is_shared"), [(4, True), (5, False)])
def test_no_shares_are_given_if_open_episodes_could_move_one_by_over_a_twentieth(open_episodes, is_shared):
    """Each could move a part by half an episode, and a twentieth of the 40 that are lost is 2."""
    shares = shares_of(outcomes_of([128, 108, 128, 88], 128, open_episodes), "exact")
    assert (None not in shares) == is_shared


def beyond_pairs(loss, alone, interaction):
    return loss_beyond_pairs(loss, [SimpleNamespace(alone=alone)], [SimpleNamespace(interaction=interaction)])


def test_the_loss_beyond_pairs_is_what_singles_and_interactions_leave():
    assert beyond_pairs(0.9, alone=0.5, interaction=0.1) == 0.3


def test_rounding_leaves_no_loss_beyond_pairs_and_no_minus_sign():
    assert str(beyond_pairs(0.3, alone=0.1, interaction=0.2)) == "0.0"


@pytest.mark.parametrize("count", [4, 9])
def test_a_shapley_value_from_rates_is_the_mean_fall_over_the_orders(count):
    def rate_of(changes):
        return 1 / math.sqrt(1 + sum(change + 1 for change in changes))

    design = Design(count, orders=6)
    orders = design.orders or itertools.permutations(range(count))
    earlier = [order[: order.index(2)] for order in orders]
    falls = [rate_of(changes) - rate_of([*changes, 2]) for changes in earlier]
    assert shapley_from_rates(design, 2, rate_of) == pytest.approx(np.mean(falls))


def verdicts_on(wins, errors=0):
    """Of a, b and both, on 100 episodes each, where 90% must succeed."""
    rows = {}
    for arm, count in zip(SETS.arms.values(), [100, *wins], strict=True):
        counts = {"episodes": 100, "autonomous": count, "error": min(errors, 100 - count), "unscored": 0, "untried": 0}
        rows["c", arm] = row_of(controller="c", arm=arm, basis="sampled", **counts)
    requirement = Requirement(arm="reference", success_at_least=0.9)
    verdicts = judge_sets(SETS, requirement, declaring(arm_of("reference")), SimpleNamespace(rows=rows))
    return list(verdicts.values())[1:]


@pytest.mark.parametrize(
    ("wins", "verdicts"),
    [
        ([82, 83, 84], ["fail", "fail", "fail"]),
        ([82, 84, 100], ["fail", "inconclusive", "pass"]),
        ([83, 84, 100], ["inconclusive", "inconclusive", "pass"]),
    ],
)
def test_a_set_fails_only_if_holms_correction_upholds_it(wins, verdicts):
    """The chances of at most 82, 83 and 84 are 0.010, 0.021 and 0.040. The steps are 0.05 over 3, 2 and 1."""
    assert verdicts_on(wins) == verdicts


def test_errors_do_not_make_a_set_fail():
    assert verdicts_on([50, 50, 50], errors=50) == ["inconclusive"] * 3


@pytest.mark.parametrize(("of_b", "smaller_pass"), [("pass", True), ("inconclusive", False)])
def test_a_smallest_failing_set_says_whether_all_within_it_pass(of_b, smaller_pass):
    verdicts = dict(zip(SETS.arms, ["pass", "pass", of_b, "fail"], strict=True))
    (failing,) = find_smallest_failing(SETS, verdicts, outcomes_of([4, 4, 3, 1], 4))
    assert (failing.changes, failing.rate, failing.smaller_pass) == (["a", "b"], 0.25, smaller_pass)


def metric_shares(added, basis="sampled", last=(), **keys):
    """The metric is 1, to which the change "a" adds a value for each task and seed."""
    before = [WON | {"metric_values": [1.0]}] * np.size(added)
    after = [WON | {"metric_values": [1.0 + value]} for value in np.ravel(added).tolist()]
    after[-1] |= last
    study = {"metrics": {"m": {"kind": "mean", "of": "command"}}}
    evidence = holding({"reference": before, "a": after}, tasks=len(added), study=study, **keys)
    return share_metrics(ChangeSets(["a"], 0, "reference"), evidence, basis)["m"]


def students_interval(values):
    return list(stats.ttest_1samp(values, 0).confidence_interval())


def test_a_metrics_part_has_students_interval_over_the_seeds():
    part = metric_shares([[1, 2, 6], [3, 8, 0]]).changes["a"]
    assert part.interval == pytest.approx(students_interval([2, 5, 3]))


def test_seeds_that_were_added_cannot_narrow_a_metrics_interval_before_a_checkpoint():
    blocks = [SimpleNamespace(seeds=seeds, places={"reference": 0}) for seeds in (range(5), [5])]
    part = metric_shares([[1, 2, 3, 4, 5, 3]], blocks=blocks, was_topped_up=lambda arm: True).changes["a"]
    assert part.interval == pytest.approx(students_interval([1, 2, 3, 4, 5]))


@pytest.mark.parametrize("last", [{"metric_values": [None]}, {"end": "aborted"}])
def test_a_metric_is_not_shared_out_if_an_episode_lacks_a_whole_value(last):
    assert metric_shares([[1, 2, 3]], last=last).reason.startswith("1 episode had no value")
