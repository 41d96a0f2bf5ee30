"""Scoring steps that are written out by hand. The target is 0, so a state is its own error."""

import math

import polars as pl
import pytest
from handmade import episodes_of, outcomes_of, rule_of, steps_along, world_of

from situated.scoring import reasons, rescoring
from situated.scoring.earlier_rule import EarlierScoring
from situated.scoring.error import ErrorMeasure, Needs
from situated.scoring.metrics.sources import Sources
from situated.scoring.outcomes import score
from situated.scoring.stored_steps import StepScoring, score_stored_steps

BLANK = math.nan
FINAL = EarlierScoring(rule=rule_of("final"), recorded_needs=Needs(), has_same_code=True, unstored_metrics=())


def scored(rule, path, facts=(), columns=(), settles_by_time=False, **keys):
    """Give the facts of the episode that took this path. Those of its end are as a run would have left them."""
    world = world_of()
    usual = {
        "user_functions": rescoring.UserFunctions(None, {}),
        "sources": Sources(world, ErrorMeasure(rule.needs(), world), settles_by_time=settles_by_time),
        "delays": {"a": 0},
        "is_log": False,
    }
    ending = {"steps": len(path) - 1, "final_state": [float(path[-1])], "target": [0.0]}
    steps = steps_along(path, **dict(columns))
    episodes, _ = score_stored_steps(episodes_of(ending | dict(facts)), steps, StepScoring(rule=rule, **usual | keys))
    return score(episodes, rule).row(0, named=True)


def arrive(path, **keys):
    return scored(rule_of("arrive", tolerance=1), path, **keys)


def settle(path, steps=2, **keys):
    return scored(rule_of("settle", tolerance=1, steps=steps), path, **keys)


@pytest.mark.parametrize("is_log", [False, True])
def test_an_episode_is_cut_back_to_its_first_arrival(is_log):
    episode = arrive([9, 3, 1, 5], is_log=is_log)
    expected = {"outcome": "autonomous", "end": "arrived", "steps": 2, "return": 2, "final_error": 1, "last_move": 2}
    assert {name: episode[name] for name in expected} == expected


def test_an_arrival_on_the_last_step_keeps_what_the_steps_cannot_give():
    assert arrive([9, 3, 1], facts={"disturbances": 4})["disturbances"] == 4


@pytest.mark.parametrize(
    ("facts", "keys"),
    [
        ({"truncated_early": True}, {}),
        ({"truncated_early": True}, {"truncation": "failure"}),
        ({"end": "diverged", "blow_up": "unstable"}, {}),
    ],
)
def test_what_ended_an_episode_after_its_arrival_does_not_count(facts, keys):
    assert scored(rule_of("arrive", tolerance=1, **keys), [9, 0, 5], facts, earlier=FINAL)["outcome"] == "autonomous"


@pytest.mark.parametrize(("other_channel", "end"), [(math.inf, "diverged"), (5, "arrived")])
def test_a_step_on_which_any_channel_diverges_is_no_arrival(other_channel, end):
    steps = steps_along([[9, 0], [0, other_channel]], error=[0])
    episodes = episodes_of({"end": "diverged", "steps": 1})
    episodes, _ = rescoring.stop_on_arrival(episodes, steps, 1, {"a": 0}, from_a_log=False)
    assert episodes["end"].item() == end


def test_an_arrival_counts_from_the_first_step_after_the_sensors_delay():
    assert arrive([9, 0, 0, 0], delays={"a": 1})["steps"] == 2


def test_an_arrival_with_help_does_not_count():
    assert arrive([9, 0, 0, 0], columns={"intervened": [True, False, False]})["steps"] == 2


def test_an_abort_in_a_log_is_not_undone_by_an_arrival():
    assert arrive([9, 0, 5], facts={"end": "aborted"}, is_log=True)["outcome"] == "aborted"


def test_an_episode_that_was_stopped_already_is_not_stopped_again():
    assert arrive([9, 0, 5], was_stopped_already=True)["steps"] == 2


def test_a_logged_arrival_says_nothing_of_staying():
    assert settle([9, 0, 0], facts={"end": "arrived"}, is_log=True)["undecided"] == reasons.STOPPED


@pytest.mark.parametrize(
    ("path", "outcome"), [([9, BLANK, 1], "autonomous"), ([9, BLANK, 5], "unscored"), ([9, 3, 5], "failure")]
)
def test_a_blank_may_hide_an_arrival(path, outcome):
    assert arrive(path)["outcome"] == outcome


def test_a_blank_last_error_is_named_as_what_is_missing():
    assert arrive([9, 3, BLANK])["undecided"] == reasons.MISSING


def test_the_steps_within_are_those_since_the_last_outside():
    assert settle([9, 0, 5, 1, 0, 1], earlier=FINAL)["steps_within"] == 3


@pytest.mark.parametrize(
    ("path", "outcome"),
    [
        ([9, BLANK, 1, 1], "autonomous"),
        ([9, BLANK, 1], "unscored"),
        ([9, BLANK, 5], "failure"),
        ([9, BLANK], "failure"),
    ],
)
def test_a_blank_leaves_settling_open_only_if_it_could_have_decided_it(path, outcome):
    assert settle(path, earlier=FINAL)["outcome"] == outcome


def test_the_blanks_of_a_diverged_episode_leave_nothing_open():
    assert settle([9, 1, BLANK], facts={"end": "diverged"})["outcome"] == "failure"


@pytest.mark.parametrize(
    ("path", "periods", "outcome"),
    [
        ([9, 5, BLANK, 1, 1], 3, "autonomous"),
        ([9, 5, BLANK, 1, 1], 4, "unscored"),
        ([9, 5, BLANK, 1, 1], 5, "failure"),
        ([9, 1, 1, 1, 1], 5, "autonomous"),
    ],
)
def test_settling_by_time_counts_periods_and_not_rows(path, periods, outcome):
    # The log ends 3 periods after its second step, 4 after its first and 5 after its start.
    episode = settle(path, periods, columns={"time": [0.5, 1, 2, 2.5]}, settles_by_time=True, is_log=True)
    assert episode["outcome"] == outcome


def test_periods_are_counted_in_the_order_of_the_episodes():
    steps = steps_along(*[[0, 0]] * 40, time=range(40), error=[0] * 40)
    assert rescoring.count_periods_within(steps, tolerance=1, dt=1)["steps_within"].to_list() == list(range(40))


def test_a_logged_trial_of_one_row_has_not_settled():
    assert settle([0], steps=1, is_log=True)["outcome"] == "failure"


def test_a_logged_trial_of_one_row_is_not_said_to_lack_its_steps():
    assert arrive([5], is_log=True, earlier=FINAL)["outcome"] == "failure"


def test_a_log_has_no_count_of_steps_within_under_a_rule_that_keeps_none():
    assert scored(rule_of("final"), [9, 0], is_log=True)["steps_within"] is None


@pytest.mark.parametrize("facts", [{"final_state": [math.inf]}, {"target": None}])
def test_a_last_error_that_cannot_be_measured_has_no_value(facts):
    assert scored(rule_of("final"), [9, 0], facts)["final_error"] is None


def test_a_flag_is_read_from_steps_that_hold_no_states():
    columns = {"state": [None], "next_state": [None], "info": [True]}
    assert scored(rule_of("info", key="won"), [0, 0], columns=columns)["outcome"] == "autonomous"


PEAK = rule_of("final", {"peak": {"kind": "max"}}, tolerance=1)


def test_a_metric_without_stored_steps_is_unknown_unless_no_step_was_taken():
    world = world_of()
    sources = Sources(world, ErrorMeasure(PEAK.needs(), world))
    episodes = rescoring.with_metrics(episodes_of({"steps": 0}, {"steps": 1}), steps_along(), PEAK, sources)
    assert episodes.select(PEAK.has_unknown_metric()).to_series().to_list() == [False, True]


def test_a_short_trial_that_just_stops_may_fail_but_not_succeed():
    usual = {"episode": "short", "end": "logged", "final_error": 0.0, "metric_values": [7.0]}
    rows = [{}, {"final_error": 5.0}, {"end": "terminated"}, {"episode": "long"}]
    episodes = episodes_of(*(usual | row for row in rows))
    episodes = rescoring.without_short_successes(episodes, PEAK, [("c", "a", "short")])
    assert outcomes_of(episodes, PEAK) == ["unscored", "failure", "autonomous", "autonomous"]
    assert episodes["metric_values"].list.first().fill_nan(None).to_list() == [None, 7, 7, 7]


def test_help_that_is_left_blank_withholds_only_an_autonomous_success():
    rule = rule_of("survive")
    steps = steps_along(*[[0, 0]] * 3, intervened=[None, None, False])
    episodes = rescoring.with_open_help(episodes_of({}, {"end": "terminated"}, {}), steps, rule, reasons.BLANK_HELP)
    assert outcomes_of(episodes, rule) == ["unscored", "failure", "autonomous"]


def test_a_function_is_given_its_episodes_in_the_order_of_their_steps():
    def ask(episodes, steps):
        return episodes.with_columns(rule_answer=pl.col("seed") == steps["seed"])

    episodes = episodes_of(*({"seed": seed} for seed in range(40)))
    steps = steps_along(*[[0, 0]] * 40, seed=range(40))
    assert rescoring.UserFunctions(ask, {}).answer(episodes, steps)["rule_answer"].to_list() == [True] * 40
