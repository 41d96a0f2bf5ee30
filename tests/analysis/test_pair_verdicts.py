"""From differences that are given, to verdicts and to a gate."""

from dataclasses import replace

import pytest

from situated.analysis import gate
from situated.analysis.gate import Gate, PossibleLoss, judge_rates
from situated.analysis.pair_findings import MeanDifference, PairComparison, RateDifference, SideCounts
from situated.analysis.pair_verdicts import add_verdicts

SIDE = SideCounts(folder="out", controller="new", arm="late", episodes=9, autonomous=9, assisted=0)


def rate(low=0.0, high=0.0, p_value=None, **keys):
    return RateDifference(difference=(low + high) / 2, interval=[low, high], p_value=p_value, **keys)


def pair(success, **keys):
    defaults = {"sides": [SIDE, SIDE], "basis": "sampled", "paired": True, "unpaired_because": None, "test": "exact"}
    defaults |= {"left_out": 0, "autonomous": success, "returns": None, "discordant": None}
    return PairComparison(success=success, **defaults | keys)


def judged(*pairs):
    return add_verdicts(pairs, level=0.05, margin=0.1)


@pytest.mark.parametrize(
    ("success", "verdict"),
    [
        (rate(-0.1, 0.1, 1.0), "equivalent"),
        (rate(-0.11, 0.1, 0.9), "undecided"),
        (rate(-0.1, 0.11, 0.9), "undecided"),
        (rate(0.0, 0.3, 0.05), "better"),
        (rate(-0.3, -0.01, 0.04), "worse"),
    ],
)
def test_a_sampled_rate_is_equivalent_only_if_its_whole_interval_is_within_the_margin(success, verdict):
    assert judged(pair(success))[0].success.verdict == verdict


@pytest.mark.parametrize(
    ("ends", "verdict"),
    [
        ((-0.1, 0.1), "equivalent"),
        ((0.11, 0.3), "better"),
        ((0.1, 0.3), "undecided"),
        ((-0.3, -0.1), "undecided"),
        ((-0.3, -0.11), "worse"),
    ],
)
def test_an_exact_rate_differs_only_if_all_that_is_left_open_is_past_the_margin(ends, verdict):
    assert judged(pair(rate(*ends), basis="exact"))[0].success.verdict == verdict


def test_a_difference_that_is_not_within_tasks_gets_no_verdict():
    success = rate(0.5, 0.5, reason="no task in common")
    assert judged(pair(success, basis="exact"))[0].success.verdict == "undecided"


def test_two_pairs_get_holms_correction():
    found = judged(pair(rate(0.1, 0.3, 0.03)), pair(rate(0.1, 0.3, 0.2)))
    assert [each.success.adjusted_p_value for each in found] == pytest.approx([2 * 0.03, 0.2])
    assert found[0].success.verdict == "undecided"


def test_a_single_pair_gets_no_correction():
    assert judged(pair(rate(0.1, 0.3, 0.03)))[0].success.adjusted_p_value is None


@pytest.mark.parametrize(("difference", "verdict"), [(2.0, "higher"), (-2.0, "lower"), (0.0, "equivalent")])
def test_a_metric_is_higher_or_lower_and_never_better(difference, verdict):
    metrics = {"effort": MeanDifference(difference=difference, interval=None, p_value=None)}
    assert judged(pair(rate(), basis="exact", metrics=metrics))[0].metrics["effort"].verdict == verdict


@pytest.mark.parametrize(
    ("verdict", "at_worst", "expected"),
    [
        ("worse", -0.06, "fail"),
        ("worse", -0.05, "pass"),
        ("worse", 0.95 - 1, "pass"),  # which rounds to a little more than five points
        ("undecided", -0.06, "inconclusive"),
        ("undecided", -0.05, "pass"),
    ],
)
@pytest.mark.parametrize("measure", ["success", "autonomous"])
def test_a_gate_holds_either_rate_against_five_points(verdict, at_worst, expected, measure):
    compared = replace(pair(rate(at_worst=0.0)), **{measure: rate(verdict=verdict, at_worst=at_worst)})
    assert judge_rates([compared], gate.DEFAULT_RATE_MARGIN).verdict == expected


def test_a_possible_loss_is_that_of_the_lower_bound():
    compared = pair(rate(at_worst=-0.1), autonomous=rate(at_worst=-0.2))
    loss = PossibleLoss(arm="late", at_worst=-0.2, is_sampled=True, stops_early=False)
    assert judge_rates([compared], 0.05) == Gate("inconclusive", [loss])
