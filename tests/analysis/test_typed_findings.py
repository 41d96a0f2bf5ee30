"""The analysis's records can be read back from their JSON, and its two tests answer through one interface."""

import inspect
import json
import math

import numpy as np
import pytest
from support import tracker, tracker_study

import situated
from situated.analysis.overview import RunOverview
from situated.analysis.pair_findings import PairComparison
from situated.analysis.stats.goals import Goal, Scores
from situated.analysis.stats.mean_tests import choose_test
from situated.analysis.step_lenses import LensFinding
from situated.core.records import Record, from_json

STUDY = {
    "seeds": 12,
    "stack": {"sensor.noise.std": 0.01},
    "arms": {"lossy": {"sensor.dropout.rate": 0.3, "sensor.delay.steps": 4}},
    "metrics": {"effort": {"kind": "rms", "of": "command"}},
    "require": [{"arm": "lossy", "success_at_least": 0.99}],
}


@pytest.mark.parametrize("stop_early", [False, True])
def test_an_overview_is_read_back_from_its_json(stop_early):
    overview = tracker(**STUDY, stop_early=stop_early)._overview()
    assert overview.failures
    assert from_json(RunOverview, overview.to_json()) == overview


def test_an_arm_copied_at_once_has_the_json_of_any_record():
    for arm in tracker(**STUDY)._overview().arms:
        assert json.dumps(arm.to_json()) == json.dumps(Record.to_json(arm))


@pytest.mark.parametrize("options", [{}, {"stop_early": True, "fail_if": "worse"}])
def test_a_comparison_read_back_from_its_json_keeps_its_nulls_and_its_order(options):
    answer = tracker(**STUDY).compare("reference", "lossy", **options)
    pair = from_json(PairComparison, answer).to_json()
    assert list(pair.items()) == [(key, value) for key, value in answer.items() if key in pair]
    assert ("decided_at" in pair) == bool(options)
    assert ("untested" in pair) == bool(options)
    for lens in answer["lenses"].values():
        assert from_json(LensFinding, lens).to_json() == lens


@pytest.mark.parametrize(
    ("arms", "options"),
    [([], {}), (["reference"], {"fail_if": "worse"}), (["reference", "lossy"], {"fail_if": "worse", "tolerance": 0.1})],
)
def test_each_kind_of_comparison_is_read_back_from_its_json(arms, options):
    """Its page is made from findings that are read back."""
    answer = tracker(**STUDY).compare(*arms, **options)
    assert isinstance(answer, situated.Comparison)
    assert from_json(answer.findings_type, answer) == answer.findings


def test_a_check_is_read_back_from_its_json():
    answer = situated.check(tracker_study(**STUDY))
    assert from_json(answer.findings_type, answer) == answer.findings


def test_compare_takes_the_arguments_of_a_results_method():
    function, method = (inspect.signature(form).parameters for form in (situated.compare, situated.Result.compare))
    defaults = [[(name, taken[name].default) for name in taken] for taken in (function, method)]
    assert defaults[0][1:] == defaults[1][1:]


@pytest.mark.parametrize("goal", [Goal(0.95), Goal(0.05, worst=1.0, best=0.0), Goal(90.0, worst=-100.0, best=100.0)])
@pytest.mark.parametrize(("stops_early", "fewest"), [(False, 59), (True, 74)])
def test_each_test_passes_a_perfect_run_of_the_fewest_seeds_and_no_shorter_one(goal, stops_early, fewest):
    test = choose_test(0.05, stops_early=stops_early)

    def verdict(count):
        ones = np.ones(count)
        return test.decide(Scores(ones, ones, ones, ones == 1, goal, are_counts=True)).verdict

    assert test.fewest_to_pass(goal.score) == fewest
    assert verdict(fewest) == "pass"
    assert verdict(fewest - 1) == "inconclusive"
    assert test.fewest_to_pass(1.0) == math.inf
