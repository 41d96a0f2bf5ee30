"""What each episode scores for a requirement, and the verdict that follows."""

import math

import pytest
from made_up import LATE_FAULT, SHARED_SEEDS, MadeUp

from situated.analysis.repeats import ONE_TRACE
from situated.analysis.requirements import Requirement
from situated.analysis.scores import Observed, Scorer
from situated.analysis.verdicts import find_rows, judge

LATE = {"reference": LATE_FAULT}
SUCCESS = {"success_at_least": 0.95}
RETURN = {"return_at_least": 2, "return_range": [0, 4]}


def about(run, asked):
    requirement = Requirement(arm="reference", **asked)
    return requirement, run, find_rows(requirement, run, run.summary)[0]


def scorer(run, **asked):
    return Scorer(*about(run, asked))


def judged(run, **asked):
    return judge(*about(run, asked))


def ranges(scores):
    return list(zip(scores.low, scores.high, strict=True))


def named_tasks(letters, **keys):
    return MadeUp(letters, study={"tasks": {f"task{number}": {} for number, _ in enumerate(letters.split())}}, **keys)


def test_an_unscored_episode_may_be_a_success_and_an_error_is_not():
    scores = scorer(MadeUp("l?we"), **SUCCESS).score()
    assert sorted(ranges(scores)) == [(0, 0), (0, 0), (0, 1), (1, 1)]
    assert scores.are_counts


def test_a_run_that_stops_early_is_scored_in_the_order_of_its_seeds():
    scores = scorer(MadeUp("l?w", study={"stop_early": True}), **SUCCESS).score()
    assert ranges(scores) == [(0, 0), (0, 1), (1, 1)]


def test_the_tasks_of_a_seed_share_one_score_that_is_no_count():
    scores = scorer(MadeUp("lww llw", world=SHARED_SEEDS), **SUCCESS).score()
    assert scores.low.tolist() == [0, 0.5, 1]
    assert not scores.are_counts


def test_added_seeds_are_told_from_the_first():
    assert scorer(MadeUp("wwww", first_seeds=2), **SUCCESS).score().is_first.tolist() == [True, True, False, False]


@pytest.mark.parametrize("letters", ["ww lw", "ww lw ww"])
def test_a_requirement_on_a_task_scores_that_tasks_episodes(letters):
    assert scorer(named_tasks(letters, first_seeds=1), **SUCCESS, task=1).score().low.tolist() == [0, 1]


def test_a_metric_is_open_if_it_was_cut_off_unless_it_broke_its_bound_before_a_fall():
    run = MadeUp("wwllaaau", effort=[1, 9, 1, 9, 1, 9, 9, 1], arms=LATE)
    metric = scorer(run, metric="effort", at_most=5)
    assert metric.observe() == Observed(2 / 8, open_episodes=4)
    assert ranges(metric.score()) == [(1, 1), (0, 0), (0, 1), (0, 0), (0, 1), (0, 1), (0, 1), (0, 1)]
    assert metric.score().are_counts


def test_an_episode_is_sure_to_be_quiet_only_if_it_was_whole_and_tried():
    nuisance = scorer(MadeUp("wwau", nuisance_alarms=[0, 3, 0, 0], arms=LATE), nuisance_at_most=0.1)
    assert nuisance.observe() == Observed(1 / 4, open_episodes=1)
    assert ranges(nuisance.score()) == [(1, 1), (0, 0), (0, 1), (0, 1)]


def test_a_return_is_scored_within_its_range_and_earns_nothing_sure_if_cut_off_or_untried():
    scores = scorer(MadeUp("wau", returns=[1, 2, 3], arms=LATE), **RETURN).score()
    assert ranges(scores) == [(1 / 4, 1 / 4), (0, 1), (0, 3 / 4)]
    assert not scores.are_counts


def test_returns_may_lie_at_the_ends_of_their_range():
    assert scorer(MadeUp("ww", returns=[0, 4]), **RETURN).observe() == Observed(2)


def test_an_infinite_return_gets_no_verdict():
    assert "not a finite number" in judged(MadeUp("ww", returns=[1, math.inf]), **RETURN).reason


def test_an_exact_arm_needs_a_true_range_once_an_episode_is_cut_off():
    assert "outside return_range" in judged(MadeUp("w a", exact=True, returns=[5, 1]), **RETURN).reason


def test_an_exact_return_can_fail_although_it_has_no_ceiling():
    assert judged(MadeUp("w", exact=True), return_at_least=2, return_range=[0, math.inf]).verdict == "fail"


def test_an_exact_rate_is_decided_only_outside_what_unscored_episodes_leave_open():
    run = MadeUp("w w ? l", exact=True, study={"stop_early": True})
    found = [judged(run, success_at_least=figure) for figure in (0.5, 0.75, 0.76)]
    assert [(each.verdict, each.decided_at) for each in found] == [("pass", 4), ("inconclusive", None), ("fail", 4)]


@pytest.mark.parametrize(
    ("keys", "is_extended"), [({}, False), ({"first_seeds": 1}, True), ({"first_seeds": 1, "exact": True}, False)]
)
def test_only_a_sample_is_extended_by_added_seeds(keys, is_extended):
    assert judged(MadeUp("ww", **keys), **SUCCESS).extended == is_extended


def test_one_trace_on_every_seed_is_given_as_the_reason():
    assert judged(MadeUp("ww", world=SHARED_SEEDS, physical_digest=[1, 1]), **SUCCESS).reason == ONE_TRACE


@pytest.mark.parametrize("world", [{"never_ends": True}, {"never_terminates": True}])
def test_surviving_a_world_that_cannot_end_shows_nothing_but_its_return_does(world):
    run = MadeUp("w", exact=True, world=world, returns=[3])
    assert [judged(run, **asked).verdict for asked in (SUCCESS, RETURN)] == ["inconclusive", "pass"]


def test_a_limit_lets_an_episode_fail_in_a_world_that_cannot_end():
    success = {"kind": "survive", "limits": {"effort": {"max": 5}}}
    run = MadeUp("w", exact=True, world={"never_ends": True}, study={"success": success}, effort=[1])
    assert judged(run, **SUCCESS).verdict == "pass"


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        ({"success_at_least": 1}, "no sample can show perfection"),
        ({"return_at_least": 1, "return_range": [0, 1]}, "the mean lies right at the figure"),
        ({"return_at_least": 2, "return_range": [0, math.inf]}, "with no highest return, it cannot fail"),
        ({"return_at_least": 1.5, "return_range": [0, 4]}, None),
    ],
)
def test_it_is_said_when_no_number_of_seeds_would_decide(asked, reason):
    assert judged(MadeUp("www"), **asked).reason == reason


def test_the_seeds_that_are_needed_count_every_task_that_the_requirement_is_about():
    """0.95 to the power of 59 is the first below 5%."""
    run = named_tasks("ww ww ww")
    assert [judged(run, **SUCCESS, task=task).seeds_needed for task in (None, 0)] == [20, 59]


def test_the_seeds_to_top_up_to_are_just_enough_over_several_tasks():
    advised = judged(MadeUp("ww ww ww"), **SUCCESS).seeds_to_top_up
    runs = [MadeUp(" ".join(["w" * seeds] * 3), first_seeds=2) for seeds in (advised - 1, advised)]
    assert [judged(run, **SUCCESS).verdict for run in runs] == ["inconclusive", "pass"]


def test_a_log_is_not_told_to_top_up():
    assert judged(MadeUp("ww", log={}), **SUCCESS).seeds_to_top_up is None


@pytest.mark.parametrize("log", [{"trials": {"tasks": [0] + [1] * 19, "seeds": []}}, {"paired": False}])
def test_a_task_of_a_log_is_not_passed_on_the_other_tasks_episodes(log):
    """Task 0 has the one failure. The second log is an earlier release's, which did not keep its tasks."""
    run = MadeUp("l" + "w" * 19, log=log, study={"require": [{"task": 0}]})
    found = judged(run, success_at_least=0.5, task=0)
    assert (found.verdict, found.value) == ("inconclusive", None)
