"""What episodes add up to on each arm: counts, rates, bases and the spread of a metric."""

import math
from dataclasses import replace

import numpy as np
import pytest
from made_up import HORIZON, SHARED_SEEDS, MadeUp
from scipy import stats

from situated.analysis.effects import find_arms_without_effect
from situated.analysis.metrics import Spread, find_broken_limits
from situated.analysis.stats import betting
from situated.scoring.outcomes import read_rule
from situated.scoring.reasons import UNSAID

TASKS = {"tasks": {"near": {}, "far": {}}}


def one_arm_each(letters, **keys):
    return MadeUp({str(place): letter for place, letter in enumerate(letters)}, **keys).summary.arms


def student(values):
    return pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), rel=1e-9, abs=0)


def binomial(won, count):
    return pytest.approx(list(stats.binomtest(won, count).proportion_ci()))


def test_each_kind_of_ending_is_counted():
    summary = MadeUp("wwwwwbb?e", retries=[0, 1, 2, 0, 0, 0, 0, 0, 0]).summary
    assert summary.arms.select("diverged", "blown_up", "retried").row(0) == (2, 2, 2)
    assert summary.undecided_episodes == 2


def test_an_arm_has_rates_from_its_first_episode_and_a_basis_from_its_last():
    arms = MadeUp({"whole": "wh", "begun": "w", "waiting": ""}).summary.arms
    assert arms.select("episodes", "success_rate", "autonomous_rate", "mean_return", "basis").rows() == [
        (2, 1, 0.5, 1, "sampled"),
        (1, 1, 1, 1, "partial"),
        (0, None, None, None, "partial"),
    ]


def test_a_run_has_a_mean_return_unless_an_episode_was_broken_off():
    assert one_arm_each("wl?aetb")["mean_return"].to_list() == [1, 1, 1, None, None, None, None]


def test_a_log_has_a_mean_return_unless_rows_may_be_missing():
    undecided = [None, None, UNSAID, "rows are missing", None]
    arms = one_arm_each("ww??e", log={}, undecided=undecided, effort=[1, math.nan, 1, 1, 1])
    assert arms["mean_return"].to_list() == [1, 1, 1, None, None]


def test_one_trace_is_a_repeat_unless_something_besides_the_world_draws():
    run = MadeUp(
        dict.fromkeys(["plain/calm", "plain/noisy", "drawing/calm", "drawing/noisy"], "ww"),
        world=SHARED_SEEDS,
        arms={"noisy": {"stack": {"sensor.noise": {"std": 1}}}},
        habits={"drawing": {"draws_keyed": True}},
        physical_digest=[1] * 8,
    )
    assert run.summary.arms["basis"].to_list() == ["repeated", "sampled", "sampled", "sampled"]


def test_a_claim_is_disputed_unless_the_outcome_is_of_its_kind():
    claimed = ["success", "success", "failure", "failure", "assisted", "autonomous", None]
    assert MadeUp("hlawhhw", log={}, claimed=claimed).summary.disputed["seed"].to_list() == [1, 3, 5]


def test_the_first_episode_is_that_of_the_first_task_and_seed():
    assert MadeUp("ww ww", seeds=[4, 5]).summary.firsts.select("task", "seed").rows() == [(0, 4)]


def test_the_commonest_error_comes_first():
    reasons = MadeUp("eee", reason=["rare", "common", "common"]).summary.reasons
    assert reasons.select("reason", "count").rows() == [("common", 2), ("rare", 1)]


def test_reasons_for_being_unscored_keep_their_order():
    reasons = list("qwertyuiop")
    assert MadeUp("?" * 10, undecided=reasons).summary.undecided["reason"].to_list() == reasons


def test_a_metric_that_the_records_leave_unknown_is_named():
    assert MadeUp("ww", effort=[1, math.nan]).summary.unknown_metrics == ["effort"]


def test_an_arms_interval_counts_seeds_and_a_tasks_counts_its_own_episodes():
    run = MadeUp({"alike": "wwwl wwwl", "apart": "wwww wlll"}, world=SHARED_SEEDS, study=TASKS)
    assert run.row("alike").interval == binomial(3, 4)
    assert run.summary.task_rows[1]["controller", "apart"].interval == binomial(1, 4)


def test_the_only_task_of_a_log_counts_its_repeated_seeds_once():
    trials = {"tasks": [0] * 6, "seeds": [1, 1, 2, 2, 3, 3]}
    run = MadeUp("wwwwll", log={"trials": trials}, study={"require": [{"task": 0}]})
    assert run.summary.task_rows[0]["controller", "reference"].interval == binomial(2, 3)


def test_a_run_that_stops_early_bets_once_on_each_seed():
    run = MadeUp("wwwwwl wwwwwl", study=TASKS | {"stop_early": True})
    outcomes = np.array([1.0, 1, 1, 1, 1, 0])
    expected = pytest.approx(betting.bounds(outcomes, outcomes, 0.025))
    assert run.row().interval == expected
    assert run.summary.task_rows[0]["controller", "reference"].interval == expected


def test_each_arms_spread_is_numpys_and_scipys_at_any_scale():
    values = {"large": [13.0, 11, 14, 12, 19, 25], "tiny": [2e-9, 7e-9, 1e-9, 8e-9, 3e-9, 5e-9]}
    run = MadeUp(dict.fromkeys(values, "wwwwww"), effort=[*values["large"], *values["tiny"]])
    for arm, own in values.items():
        spread = run.row(arm).metrics["effort"]
        quantiles = [spread.min, spread.quartiles[0], spread.median, spread.quartiles[1], spread.max]
        assert quantiles == pytest.approx(np.quantile(own, [0, 0.25, 0.5, 0.75, 1]), abs=0, rel=1e-9)
        assert spread.interval == student(own)


def test_values_that_differ_only_by_rounding_get_no_interval():
    run = MadeUp({"zero": "www", "tenth": "www"}, effort=[0, 0, 0, 0.1, 0.1, 0.1])
    assert [run.row(arm).metrics["effort"].interval for arm in run.arms] == [None, None]


def test_an_arm_with_missing_values_keeps_only_the_extremes_of_the_others():
    run = MadeUp({"one": "ww", "none": "ww", "both": "ww"}, effort=[None, 3, None, None, 4, 6])
    spreads = [run.row(arm).metrics["effort"] for arm in run.arms]
    assert [(each.missing, each.min, each.max, each.mean) for each in spreads] == [
        (1, 3, 3, None),
        (2, None, None, None),
        (0, 4, 6, 5),
    ]


@pytest.mark.parametrize(
    ("keys", "observations"),
    [({}, [3, 5, 10]), ({"log": {}, "study": {"log": {"independent": True}}}, [1, 2, 4, 5, 8, 16])],
)
def test_a_metrics_interval_counts_seeds_unless_a_log_says_that_they_share_nothing(keys, observations):
    run = MadeUp("www www", effort=[1, 2, 4, 5, 8, 16], **keys)
    assert run.row().metrics["effort"].interval == student(observations)


def cut_off(letters, **keys):
    arms = one_arm_each(letters, effort=[1] * len(letters), **keys)
    return [metrics["effort"]["cut_off"] for metrics in arms["metrics"]]


def test_a_sum_is_cut_off_by_an_abort_a_truncation_or_a_fall_before_the_last_step():
    assert cut_off("atllw", steps=[3, 3, HORIZON - 1, HORIZON, 3]) == [1, 1, 1, 0, 0]


def test_a_termination_that_is_the_goal_cuts_nothing_off():
    assert cut_off("l", study={"success": {"kind": "terminate"}}) == [0]


@pytest.mark.parametrize(("keys", "broken"), [({}, []), ({"max": 6}, ["effort"]), ({"missing": 1}, ["effort"])])
def test_a_limit_is_broken_by_any_value_beyond_it_or_missing(keys, broken):
    run = MadeUp("w", effort=[1], study={"success": {"kind": "limits", "limits": {"effort": {"max": 5}}}})
    spread = Spread(mean=None, median=None, min=1, max=5, interval=None, quartiles=None, missing=0)
    assert find_broken_limits({"effort": replace(spread, **keys)}, read_rule(run)) == broken


def test_an_arm_has_no_effect_if_it_should_differ_and_no_record_does():
    changed = {"changes": {"sensor.gain.factor": 1}}
    arms = {
        "reference": {},
        "idle": changed,
        "unity": changed | {"repeats_reference": True},
        "swept": changed | {"section": "sweep"},
        "swept through the reference": changed | {"section": "sweep", "repeats_reference": True},
        "unchanged": {},
        "watched": changed | {"stack": {"monitor": {}}},
        "seen otherwise": changed,
    }
    run = MadeUp(dict.fromkeys(arms, "w"), arms=arms, last_observed=[[0.0]] * 7 + [[1.0]])
    assert find_arms_without_effect(run, run.summary)["arm"].to_list() == ["idle", "unity", "swept"]


def test_arms_that_only_crashed_are_not_said_to_have_no_effect():
    run = MadeUp({"reference": "e", "late": "e"}, arms={"late": {"changes": {"sensor.delay.steps": 1}}})
    assert find_arms_without_effect(run, run.summary).is_empty()
