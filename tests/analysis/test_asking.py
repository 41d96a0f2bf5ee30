"""What a requirement asks, before there is any episode."""

import math

import pytest
from made_up import MadeUp

import situated
from situated.analysis.requirements import check_requirements, parse_requirements, warn_of_too_few_seeds
from situated.scoring.outcomes import read_rule


def asked(**keys):
    return parse_requirements({"arm": "reference"} | keys)[0]


@pytest.mark.parametrize(
    ("keys", "demand"),
    [
        ({"success_at_least": 0.9, "assisted": True}, "success of at least 90% on reference"),
        ({"success_at_least": 0.9, "task": "far"}, "autonomous success of at least 90% on reference, task far"),
        ({"metric": "lag", "at_most": 2}, "lag of at most 2 in 95% of episodes on reference"),
        ({"metric": "lag", "at_least": 2, "share": 0.5}, "lag of at least 2 in 50% of episodes on reference"),
        (
            {"metric": "lag", "at_least": 2, "at_most": 2},
            "lag of at least 2 and at most 2 in 95% of episodes on reference",
        ),
    ],
)
def test_a_requirement_is_restated_with_its_figures(keys, demand):
    assert asked(**keys).sentence() == demand


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"metric": "lag", "at_least": 3, "at_most": 2}, "no value lies between"),
        ({"return_at_least": 1, "return_range": [1, 1]}, "goes with return_range"),
    ],
)
def test_an_empty_range_is_refused_by_its_requirements_number(keys, words):
    with pytest.raises(situated.InputError, match=f"number 1.*{words}"):
        asked(**keys)


@pytest.mark.parametrize("task", [1, "far"])
def test_a_task_goes_by_its_number_or_its_name(task):
    assert asked(success_at_least=0.9, task=task).task_number(["near", "far"], 2) == 1


@pytest.mark.parametrize(("names", "choices"), [([], "0, 1"), (["near", "far"], "near, far")])
def test_an_unknown_task_is_refused_with_those_that_there_are(names, choices):
    with pytest.raises(situated.InputError, match=choices):
        asked(success_at_least=0.9, task=2).task_number(names, 2)


def test_a_return_with_no_ceiling_is_scored_so_that_its_figure_is_halfway():
    assert asked(return_at_least=30, return_range=[10, math.inf]).goal.score == 0.5


@pytest.mark.parametrize(
    ("keys", "fewest"),
    [
        ({"success_at_least": 0.95}, 20),
        ({"success_at_least": 0.95, "task": 0}, 59),
        ({"return_at_least": 30, "return_range": [10, math.inf]}, 1),
    ],
)
def test_seeds_are_too_few_only_below_the_fewest_that_could_pass(keys, fewest):
    """0.95 to the power of 59 is the first below 5%, and a seed has three tasks."""
    warned = [any(warn_of_too_few_seeds(asked(**keys), 3, seeds, stops_early=False)) for seeds in (fewest - 1, fewest)]
    assert warned == [True, False]


def test_alarms_cannot_be_asked_of_evidence_that_had_no_monitor():
    run = MadeUp("w")
    with pytest.raises(situated.InputError, match="no monitor"):
        check_requirements([asked(alarms_at_most=0.1)], run.manifest, read_rule(run))
