"""Whether a new controller keeps an old margin, on lines whose true rates are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.stats import binomtest
from simulated_gates import Controller, OldScan
from simulated_lines import outcomes_of, probit

from situated.analysis.scans.keeping import Terms, judge_rate
from situated.analysis.scans.pairs import OldOutcomes, PairedLook, compare_rates, weigh_pairs
from situated.search.standard import CHEAP, DEAR

EDGE = 0.1
SPREAD = 0.2
TERMS = Terms(margin=0.2, level=0.05, faults=2)


@cache
def scan_old(effort, number=0):
    return OldScan(Controller.trained(probit(EDGE, SPREAD), np.random.default_rng(number)), effort)


def share_with_verdict(effort, rate, verdict):
    """Hold five controllers, each with luck of its own, to each of four old scans."""
    draws = np.random.default_rng(100)
    gates = [scan_old(effort, number).hold(Controller.trained(rate, draws)) for number in range(4) for _ in range(5)]
    return np.mean([gated.ruling.verdict == verdict for gated in gates])


@pytest.mark.slow
@pytest.mark.parametrize("effort", [CHEAP, DEAR], ids=["cheap", "dear"])
class TestRates:
    def test_a_retrained_controller_keeps_its_margin(self, effort):
        assert share_with_verdict(effort, probit(EDGE, SPREAD), "kept") >= 0.8

    def test_a_loss_of_35_percent_is_worse(self, effort):
        assert share_with_verdict(effort, probit(0.65 * EDGE, SPREAD), "worse") >= 0.9

    def test_a_loss_just_beyond_the_share_is_seldom_kept(self, effort):
        assert share_with_verdict(effort, probit(0.79 * EDGE, SPREAD), "kept") <= 0.05


def test_a_steeper_curve_with_the_same_edge_is_not_worse():
    """It fails far more often at the old curve's middle."""
    assert share_with_verdict(DEAR, probit(EDGE, 0.02), "worse") <= 0.05


def test_the_same_code_is_kept_for_a_fraction_of_the_episodes():
    old = scan_old(DEAR)
    gated = old.hold(old.controller, kinship="same")
    assert gated.ruling.grounds == "repeats"
    assert gated.episodes < old.runner.episodes / 5


def test_a_rare_new_way_of_failing_is_not_kept():
    """One seed in eight fails from half of the edge. All other episodes are the old ones."""
    old = scan_old(DEAR)

    class Flawed(Controller):
        def run(self, value, seeds):
            outcomes = super().run(value, seeds)
            return replace(outcomes, won=outcomes.won & ((outcomes.seeds % 8 != 7) | (value < EDGE / 2)))

    assert old.hold(Flawed(old.controller.rate, old.controller.luck)).ruling.verdict != "kept"


def test_a_band_of_failures_inside_the_margin_is_worse():
    curve = probit(EDGE, SPREAD)
    banded = Controller.trained(lambda value: 0.0 if 0.03 < value < 0.045 else curve(value), np.random.default_rng(1))
    assert scan_old(CHEAP).hold(banded).ruling.verdict == "worse"


@pytest.mark.parametrize(("steps", "nearer"), [(1, 0), (2, 1), (5, 4), (10, 8)])
def test_a_level_in_whole_steps_is_paired_with_one_at_least_a_step_nearer(steps, nearer):
    assert TERMS.bring_nearer(20 * steps, 20) == 20 * nearer


def recall(won):
    return OldOutcomes.of(outcomes_of(won), keeps_traces=True)


def pair(won):
    return PairedLook(value=1, old_value=1, old=recall(won))


def test_pairs_get_the_exact_sign_test():
    test = weigh_pairs([pair([0] * 9 + [1] * 5)], [outcomes_of([1] * 12 + [0] * 2)], "new")
    assert test.p_value == pytest.approx(binomtest(9, 11, alternative="greater").pvalue)


def test_a_seed_that_two_looks_share_counts_once():
    assert weigh_pairs([pair([0] * 3)] * 2, [outcomes_of([1] * 3)] * 2, "new").p_value == pytest.approx(1 / 8)


def test_many_small_gains_do_not_outweigh_a_few_whole_losses():
    """Of ten tasks, one is gained on each of 40 seeds, and nine are lost on each of 10."""
    old = np.ones((10, 50), bool)
    old[0] = False
    new = np.ones((10, 50), bool)
    new[:, 40:] = False
    assert weigh_pairs([pair(old)], [outcomes_of(new)], "new").p_value > 0.5


def judge(old, new):
    changed = replace(new, traces=new.traces + 1)
    return judge_rate(compare_rates(recall(old), changed, [TERMS.level, TERMS.worse_level]), TERMS).verdict


@pytest.mark.parametrize(("seeds", "verdict"), [(58, "undecided"), (59, "kept")])
def test_a_rate_is_kept_once_its_seeds_rule_out_a_loss_of_five_points(seeds, verdict):
    """0.95 to the power of 59 is the first below 5%."""
    assert judge([1] * seeds, outcomes_of([1] * seeds)) == verdict


@pytest.mark.parametrize(("is_open", "verdict"), [(False, "worse"), (True, "undecided")])
def test_episodes_that_could_not_be_scored_decide_nothing(is_open, verdict):
    new = outcomes_of([0] * 20 + [1] * 80)
    assert judge([1] * 100, replace(new, is_open=~new.won & is_open)) == verdict
