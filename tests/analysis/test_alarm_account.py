"""What alarms caught and cost, and the steps on which one would have been a nuisance."""

from types import SimpleNamespace

import polars as pl
import pytest
from written_episodes import arm_of, declaring, facts_of

from situated.analysis import alarms
from situated.analysis.exposure import Exposure

QUIET = {"outcome": "autonomous", "twin_outcome": None, "end": "horizon", "steps": 10}
QUIET |= {"alarms": 0, "nuisance_alarms": 0, "interventions": 0}


def terms(name, *episodes):
    rows = [QUIET | episode for episode in episodes]
    outcomes = {key: pl.Series([row[key] for row in rows], dtype=pl.String) for key in ("outcome", "twin_outcome")}
    added = facts_of(rows).with_columns(**outcomes).select(alarms.TERMS[name].cast(pl.Int64))
    return added.to_series().fill_null(0).to_list()


@pytest.mark.parametrize(
    ("outcome", "twin", "kinds"),
    [
        ("assisted", "failure", ["rescued"]),
        ("assisted", "autonomous", ["needless"]),
        ("failure", "autonomous", ["harmed"]),
        ("failure", "failure", ["futile"]),
        ("assisted", None, []),
        ("failure", None, []),
    ],
)
def test_help_is_judged_by_the_episode_and_its_twin(outcome, twin, kinds):
    episode = {"outcome": outcome, "twin_outcome": twin}
    assert [kind for kind in alarms.TWINS if terms(kind, episode) == [1]] == kinds


WARNINGS = [
    {"outcome": "failure", "first_alarm": 3},
    {"outcome": "autonomous", "first_alarm": 3},
    {"outcome": "assisted", "first_alarm": 3, "twin_outcome": "failure", "twin_steps": 5},
    {"outcome": "assisted", "first_alarm": 5, "twin_outcome": "failure", "twin_steps": 5},
]


def test_a_failure_is_warned_of_by_an_alarm_before_its_end_or_its_twins():
    assert terms("failures_warned", *WARNINGS) == [1, 0, 1, 0]


def test_a_warning_lasts_from_the_first_alarm_to_the_failure():
    assert terms("warning_steps", *WARNINGS) == [10 - 3, 0, 5 - 3, 0]


@pytest.mark.parametrize(
    ("episode", "count"),
    [
        ({"outcome": "failure"}, 1),
        ({"outcome": "autonomous"}, 0),
        ({"outcome": "failure", "interventions": 1}, 0),
        ({"outcome": "assisted", "interventions": 1, "twin_outcome": "failure", "twin_steps": 4}, 1),
        ({"outcome": "assisted", "interventions": 1, "twin_outcome": "failure", "twin_steps": 3}, 0),
    ],
)
def test_a_nuisance_precedes_a_failure_only_if_that_comes_later_and_without_help(episode, count):
    assert terms("nuisance_before_failure", episode | {"first_nuisance": 3}) == [count]


@pytest.mark.parametrize(("term", "fact"), [("with_alarms", "alarms"), ("with_nuisance", "nuisance_alarms")])
def test_an_episode_counts_once_however_often_it_alarmed(term, fact):
    assert terms(term, {fact: 0}, {fact: 1}, {fact: 2}) == [0, 1, 1]


@pytest.mark.parametrize(
    ("term", "fact"), [("cut_without_alarms", "alarms"), ("cut_without_nuisance", "nuisance_alarms")]
)
def test_a_quiet_episode_might_have_alarmed_only_if_part_of_it_is_missing(term, fact):
    assert terms(term, {}, {"outcome": "error"}, {"outcome": "error", fact: 1}) == [0, 1, 0]


def test_an_alarm_of_unknown_cause_might_have_been_a_nuisance():
    assert terms("cut_without_nuisance", {"alarms": 1, "nuisance_alarms": None}) == [1]


def account(dt=0.5, log=None, **sums):
    totals = dict.fromkeys([*alarms.TERMS, "explained_alarms"], 0)
    totals |= {"arm": "a", "episodes": 4, "nuisance_alarms": 3, "exposed_steps": 3600} | sums
    evidence = declaring(arm_of("a", {"monitor": {}}), world={"dt": dt}, log=log)
    return alarms.add_alarm_account(pl.DataFrame([totals]), evidence).row(0, named=True)


@pytest.mark.parametrize("log", [None, SimpleNamespace(has_one_rate=True)])
def test_three_nuisances_in_half_an_hour_are_six_an_hour(log):
    assert account(log=log)["nuisance_per_hour"] == pytest.approx(6)


@pytest.mark.parametrize("lack", [{"dt": None}, {"exposure_unknown": 1}, {"log": SimpleNamespace(has_one_rate=False)}])
def test_there_is_no_hourly_rate_where_the_time_is_not_known(lack):
    assert account(**lack)["nuisance_per_hour"] is None


def test_the_disturbances_that_were_not_caught_were_missed():
    assert account(disturbances=5, caught=2)["missed"] == 3


def exposed(stack, *episodes, quantities=()):
    """Of episodes of 20 steps, under a monitor for which a disturbance explains alarms for 2 steps after its last."""
    arm = arm_of("a", stack | {"monitor": {"window": 2}}, quantities=list(quantities))
    rows = facts_of([{"arm": "a", "steps": 20, "realised": []} | episode for episode in episodes])
    return Exposure(declaring(arm_of("unwatched"), arm)).count_steps(rows).to_list()


BIAS = {"sensor.bias": {"offset": 1, "start": 5, "duration": 4}}
"""It explains alarms on the 6 steps from 5 to 10."""


def test_a_disturbance_covers_its_steps_and_the_grace_up_to_the_episodes_end():
    episodes = [{"disturbances": 1}, {"disturbances": 1, "steps": 7}, {"disturbances": 0, "steps": 3}]
    assert exposed(BIAS, *episodes, {"arm": "unwatched"}) == [20 - 6, 7 - 2, 3, 20]


def test_a_step_that_two_disturbances_cover_counts_once():
    later = {"sensor.gain": {"factor": 2, "start": 8, "stop": 13}}
    assert exposed(BIAS | later, {"disturbances": 2}) == [20 - len(range(5, 15))]


def test_a_drawn_start_is_read_from_the_episode_and_without_it_the_exposure_is_unknown():
    stack = {"sensor.bias": {"offset": 1, "start": {"uniform": [0, 19]}}}
    episodes = [{"disturbances": 1, "realised": [12.0, 1.0]}, {"disturbances": 0}, {"disturbances": 0, "steps": 0}]
    assert exposed(stack, *episodes, quantities=[["sensor.bias", "start"]]) == [12, None, 0]


def test_the_count_of_disturbances_tells_whether_a_setting_changed_anything():
    stack = BIAS | {"body.set": {"mass": 1, "start": 0, "duration": 1}}
    assert exposed(stack, {"disturbances": 2}, {"disturbances": 1}, {"disturbances": None}) == [
        20 - 6 - 3,
        20 - 6,
        None,
    ]


def test_the_exposure_is_unknown_if_one_of_two_settings_changed_something():
    stack = {"body.set": {"mass": 1, "start": 2}, "environment.set": {"gravity": 1, "start": 9}}
    episodes = [{"disturbances": 1}, {"disturbances": 1, "steps": 9}]  # The second ends before step 9 begins.
    assert exposed(stack, *episodes) == [None, 2]


def exposed_in_a_log(log, *episodes):
    rows = facts_of([{"steps": 20, "explained_alarms": 0, "realised": []} | episode for episode in episodes])
    return Exposure(declaring(study={"log": log})).count_steps(rows).to_list()


def test_a_logs_tally_of_covered_steps_counts_only_if_it_is_of_all_the_steps():
    disturbed = [{"disturbances": 1, "realised": tally} for tally in ([6.0, 20.0], [6.0, 30.0], [])]
    assert exposed_in_a_log({"disturbed": "shoved"}, {"disturbances": 0}, *disturbed) == [20, 20 - 6, None, None]


def test_a_log_without_flags_is_exposed_throughout_unless_an_alarm_may_be_explained():
    assert exposed_in_a_log({}, {}, {"explained_alarms": 1}, {"explained_alarms": None}) == [20, None, None]
