"""Tables with one topic a row, against a bag of the same messages and against a plain loop."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from recordings import record, topic
from support import channel

import situated
from situated.logs.finding import find_logs
from situated.logs.layout import Layout
from situated.logs.segments import read_signals

STATE_TIMES, GOAL_TIMES = 0.003 + np.arange(300) / 100, np.arange(61) / 20
STATES, GOALS = topic("/odom", STATE_TIMES, np.sin(STATE_TIMES)), topic("/goal", GOAL_TIMES, GOAL_TIMES)
FINAL = {"kind": "final", "tolerance": 5}


def export(messages, name="export.csv"):
    """As PlotJuggler does, with the messages of one time on one row."""
    rows = {}
    for source, time, value in sorted(messages, key=lambda message: message[1]):
        rows.setdefault(round(time, 6), {})[f"{source}.point.x"] = value
    pl.DataFrame([{"__time": time} | cells for time, cells in rows.items()], infer_schema_length=None).write_csv(name)
    return name


def scored(log, **keys):
    layout = {"time": "__time", "state": ["/odom.point.x"], "target": ["/goal.point.x"], "unattended": True} | keys
    return situated.score(
        log, {"log": {key: value for key, value in layout.items() if value is not None}, "success": FINAL}
    )


def outcomes(result):
    return result.episodes["outcome"].to_list()


def latest(messages, time):
    return [value for _, at, value in messages if at <= time + 1e-9][-1]


@pytest.mark.parametrize("goal_times", [GOAL_TIMES, STATE_TIMES[::4], np.arange(1500) / 500])
def test_the_rows_are_the_states_with_each_topics_latest_value(goal_times):
    goals = topic("/goal", goal_times, goal_times)
    result = scored(export([*STATES, *goals]))
    assert channel(result.steps(), "next_state") == np.sin(STATE_TIMES[1:]).tolist()
    assert channel(result.steps(), "target") == [latest(goals, time) for time in STATE_TIMES[1:]]
    assert outcomes(result) == ["autonomous"]


def test_a_message_of_the_same_time_counts_from_a_later_line():
    goals = topic("/goal", STATE_TIMES[::4], STATE_TIMES[::4])
    messages = sorted([*STATES, *goals], key=lambda message: message[1])
    lines = [json.dumps({"__time": time, f"{source}.point.x": value}) for source, time, value in messages]
    Path("log.jsonl").write_text("\n".join(lines))
    assert channel(scored("log.jsonl").steps(), "target") == [latest(goals, time) for time in STATE_TIMES[1:]]


def test_the_rows_of_topics_that_are_not_used_are_no_gaps():
    assert outcomes(scored(export([*STATES, *GOALS]), target=0)) == ["autonomous"]


@pytest.mark.parametrize(
    "messages",
    [[*STATES[:100], *STATES[103:], *GOALS], [*STATES, *GOALS[:20], *GOALS[30:]], [*STATES[:150], *GOALS]],
    ids=["lost states", "a stale target", "states that stop"],
)
def test_what_a_topic_has_lost_leaves_the_trial_unscored(messages):
    assert outcomes(scored(export(messages))) == ["unscored"]


def test_a_latched_topic_is_never_stale():
    assert outcomes(scored(export([*STATES, *GOALS[:20], *GOALS[30:]]), latched="/goal")) == ["autonomous"]


def test_a_target_that_is_published_once_holds():
    assert outcomes(scored(export([*STATES, GOALS[0]]))) == ["autonomous"]


@pytest.mark.parametrize("lost", [slice(5, None, 7), slice(-4, None)])
def test_values_that_an_ordinary_table_has_lost_stay_lost(lost):
    states = np.sin(STATE_TIMES)
    states[lost] = states[-1] = np.nan
    rows = pl.DataFrame({"__time": STATE_TIMES, "/odom.point.x": states, "/goal.point.x": 0.0})
    assert outcomes(scored(rows)) == ["unscored"]


def test_a_target_on_each_trials_last_row_is_no_topic():
    goals = [0.0 if row % 20 == 19 else None for row in range(300)]
    rows = pl.DataFrame({"__time": STATE_TIMES, "/odom.point.x": np.sin(STATE_TIMES), "/goal.point.x": goals})
    result = scored(rows.with_columns(trial=np.arange(300) // 20), episode="trial")
    assert result.episodes["steps"].to_list() == [19] * 15


def test_a_takeover_between_two_states_is_not_lost():
    times = np.arange(1500) / 500
    log = export([*STATES, *GOALS, *topic("/help", times, np.arange(1500) == 503)])
    assert outcomes(scored(log, unattended=None, intervened="/help.point.x")) == ["assisted"]


def test_a_topic_may_name_the_trials():
    log = export([*STATES, *GOALS, *topic("/trial", np.array([0, 1.5]), np.array([1, 2]))])
    assert scored(log, episode="/trial.point.x").episodes["steps"].to_list() == [149, 149]


def test_inspect_gives_the_states_rate():
    answer = situated.inspect(export([*GOALS, *STATES]))
    assert (answer["log"]["time"], answer["rate_hz"], answer["gaps"]) == ("__time", 100, 0)


def segments(log, **keys):
    layout = Layout.model_validate({"state": ["/odom.point.x"], "command": ["/goal.point.x"]} | keys)
    return read_signals(find_logs([Path(log)]), layout).segments


@pytest.mark.parametrize("field", ["times", "states", "command_times", "commands"])
def test_commands_keep_their_own_times_as_in_a_bag(field):
    messages = [*STATES[:100], *STATES[102:], *GOALS]
    (from_the_table,) = segments(export(messages), time="__time")
    (from_the_bag,) = segments(record("json.mcap", messages))
    assert getattr(from_the_table, field) == pytest.approx(getattr(from_the_bag, field), abs=1e-8)


@pytest.mark.parametrize("is_a_bag", [False, True])
def test_a_state_on_a_second_topic_is_not_made_to_seem_late(is_a_bag):
    ramp_times = np.arange(151) / 50
    messages = [*STATES, *GOALS, *topic("/ramp", ramp_times, ramp_times)]
    log, keys = (record("json.mcap", messages), {}) if is_a_bag else (export(messages), {"time": "__time"})
    (segment,) = segments(log, state=["/odom.point.x", "/ramp.point.x"], **keys)
    assert segment.states[:, 1] == pytest.approx(STATE_TIMES)
