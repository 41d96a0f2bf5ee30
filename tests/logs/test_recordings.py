"""Logs with topics, against a plain walk through their messages."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from recordings import WRITERS, header, nanoseconds, received, record, topic
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore
from support import channel, mentions

import situated

TIMES, GOAL_TIMES = np.arange(300) / 100, np.arange(21) / 7
MESSAGES = [*topic("/odom", TIMES, np.sin(TIMES)), *topic("/goal", GOAL_TIMES, GOAL_TIMES)]
FINAL = {"kind": "final", "tolerance": 5}


def scored(log, success=FINAL, more=(), **keys):
    layout = {"state": ["/odom.point.x"], "target": ["/goal.point.x"], "unattended": True} | keys
    return situated.score(log, {"log": layout, "success": success, **dict(more)})


def outcomes(result):
    assert situated.verify(result)["problems"] == []
    return result.episodes["outcome"].to_list()


def latest(at):
    return max(time for time in GOAL_TIMES if time <= at + 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_each_topic_gives_its_latest_message_by_stamp(name):
    result = scored(
        record(name, MESSAGES, {"/odom": 0.002, "/goal": 0.3}.get), more={"metrics": {"e": {"kind": "mean"}}}
    )
    assert channel(result.steps(), "next_state") == np.sin(TIMES[1:]).tolist()
    assert channel(result.steps(), "target") == list(map(latest, TIMES[1:]))
    assert result.episodes["metrics.e"].item() == pytest.approx(
        np.mean([abs(np.sin(at) - latest(at)) for at in TIMES[1:]])
    )
    assert (outcomes(result), result.warnings) == (["autonomous"], [])


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_inspect_gives_rates_and_a_table_that_runs(name, cli):
    found = situated.inspect(record(name, MESSAGES[:100] + MESSAGES[110:], lambda topic: 0.025))
    odom = next(own for own in found["topics"] if "odom" in own["name"])
    assert (odom["messages"], odom["rate_hz"], odom["gaps"], odom["longest_gap_s"]) == (290, 100, 1, 0.11)
    assert odom["latency_ms"] == (None if name.endswith("ulg") else 25)
    table = "[log]" + cli("inspect", name).out.partition("[log]")[2].replace("# max_gap", "max_gap").replace(
        "# unatt", "unatt"
    )
    assert outcomes(situated.score(name, tomllib.loads(table) | {"success": FINAL})) == ["autonomous"]


@pytest.mark.slow
def test_the_time_of_receipt_can_be_asked_for():
    result = scored(record("json.mcap", MESSAGES, {"/odom": 0, "/goal": 0.1}.get), clock="receipt")
    assert channel(result.steps(), "target") == [latest(at - 0.1) for at in TIMES[11:]]


@pytest.mark.slow
def test_a_stale_value_is_a_gap_unless_its_topic_is_latched():
    log = record("json.mcap", MESSAGES[:-10])
    stale = scored(log)
    assert outcomes(stale) == ["unscored"]
    assert mentions(stale, "/goal at 1.68 s", "log.latched")
    assert (
        outcomes(scored(log, latched="/goal"))
        == outcomes(scored(record("ros2.mcap", MESSAGES[:301])))
        == ["autonomous"]
    )


def test_a_target_that_begins_late_is_missing_and_is_not_taken_from_the_future():
    result = scored(record("json.mcap", MESSAGES[:300] + MESSAGES[307:]), more={"metrics": {"e": {"kind": "max"}}})
    assert outcomes(result) == ["unscored"]
    assert np.isnan(channel(result.steps(), "target")).sum() == 99


@pytest.mark.parametrize(
    ("messages", "latency", "keys", "words"),
    [
        (MESSAGES, 0, {"state": ["/odmo.point.x"]}, 'unknown topic "/odmo". Did you mean "/odom"'),
        (MESSAGES, 0, {"state": ["/odom.point.q"]}, "unknown field.*point.x, point.y"),
        (MESSAGES, 3600, {}, "different clocks"),
        ([*MESSAGES[:300], ("/goal", 9, 0.0)], 0, {}, "begins after"),
        ([*MESSAGES, ("/goal", 2.95, b"{")], 0, {}, "message 22 of /goal cannot be decoded"),
        (MESSAGES, 0, {"latched": "/gaol"}, "unknown topic"),
    ],
)
def test_what_cannot_be_aligned_is_refused(messages, latency, keys, words):
    with pytest.raises(situated.InputError, match=words):
        scored(record("json.mcap", messages, {"/odom": 0, "/goal": latency}.get), **keys)


def test_only_the_topics_that_are_used_are_decoded():
    assert outcomes(scored(record("json.mcap", [*MESSAGES, ("/camera", 1, b"no JSON")]))) == ["autonomous"]


@pytest.mark.parametrize("name", ["one.bag", "sqlite", "ros2.mcap", "json.mcap", "flight.ulg"])
@pytest.mark.parametrize("share", [0.001, 0.35, 0.6, 0.999])
def test_a_recording_that_was_cut_off_is_unscored_or_refused(name, share):
    path = Path(record(name, MESSAGES, **{"use_chunking": False} if name == "json.mcap" else {}))
    file = next(path.glob("*.db3")) if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    try:
        result = scored(name)
    except situated.InputError:
        assert share < 0.01 or name in ("one.bag", "sqlite")
        return
    states = channel(result.steps(), "next_state")
    assert states == np.sin(TIMES[1 : 1 + len(states)]).tolist()
    assert len(states) > 50
    assert outcomes(result) == ["unscored"] or len(states) == 299


@pytest.mark.slow
def test_entries_are_picked_by_name_where_their_order_changes():
    store, name = get_typestore(Stores.LATEST), "sensor_msgs/msg/JointState"
    with rosbag2.Writer("bag", version=9) as writer:
        joints = writer.add_connection("/joints", name, typestore=store)
        for tick in range(20):
            names, values = (["hip", "knee"], [1.0, tick]) if tick % 2 else (["gripper"], [9.0])
            message = store.types[name](
                header(store, nanoseconds(tick)), names, np.array(values), np.zeros(0), np.zeros(0)
            )
            writer.write(joints, nanoseconds(tick), store.serialize_cdr(message, name))
    assert channel(scored("bag", state=["/joints.position[knee]"], target=0).steps(), "next_state") == list(
        range(3, 20, 2)
    )
    with pytest.raises(situated.InputError, match="by its name"):
        scored("bag", state=["/joints.position[0]"], target=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("split", "steps"),
    [({"every": "1 s"}, [99] * 3), ({"on": "/mode.point.x"}, [49, 99, 99]), ({"while": "/mode.point.x"}, [49, 99])],
)
def test_a_recording_is_split_into_episodes(split, steps):
    log = record("json.mcap", [*MESSAGES, *topic("/mode", [0.5, 1, 2], [1, 0, 1])])
    assert scored(log, split=split).episodes["steps"].to_list() == steps


def followed(**keys):
    """A joint with 33 ms of delay and 50 ms of lag."""
    sent, commands = np.arange(100) * 0.0731, np.random.default_rng(0).normal(size=100)
    times = np.arange(700) / 100
    since = (times[:, None] - sent - 0.033).clip(0)
    states = (1 - np.exp(-since / 0.05)) @ np.diff(commands, prepend=0) + np.random.default_rng(1).normal(0, 0.003, 700)
    ahead = keys.pop("ahead", 0)
    log = record("one.bag", [*topic("/odom", times + ahead, states), *topic("/cmd", sent, commands)], **keys)
    return situated.identify(log, {"log": {"state": "/odom.point.x", "command": "/cmd.point.x"}})


@pytest.mark.slow
def test_a_clock_that_runs_ahead_widens_a_delays_interval():
    found = followed(ahead=0.03, latency={"/odom": -0.03, "/cmd": 0.0}.get)
    low, high = found["channels"][0]["intervals"]["delay_ms"]
    assert low < 33.3
    assert high > 62.7
    assert "different clocks" in found["warnings"][0]
    assert "30 ms before its stamps" in situated.inspect("one.bag")["warnings"][0]


@pytest.mark.slow
def test_a_command_keeps_its_own_times_when_a_delay_is_measured():
    (found,) = followed()["channels"]
    assert (found["delay_ms"], found["lag_ms"]) == pytest.approx((33, 50), abs=0.3)


def joints_bag(states, commands, folder="bag"):
    """Each joint's position is the length of its name."""
    store, kind = get_typestore(Stores.LATEST), "sensor_msgs/msg/JointState"
    with rosbag2.Writer(folder, version=9) as writer:
        for name, names in {"/states": states, "/commands": commands}.items():
            own, values = writer.add_connection(name, kind, typestore=store), np.float64(list(map(len, names)))
            for tick in range(20):
                message = store.types[kind](header(store, nanoseconds(tick)), names, values + tick, values, values)
                writer.write(own, nanoseconds(tick), store.serialize_cdr(message, kind))
    return {"state": ["/states.position"], "command": ["/commands.position"], "target": ["/commands.position"]}


@pytest.mark.slow
def test_joints_are_paired_by_name_whatever_their_order():
    steps = scored("bag", **joints_bag(["hip", "knee", "ankle"], ["ankle", "hip", "knee"])).steps()
    assert steps["command"].to_list() == steps["state"].to_list()
    assert steps["error"].max() == 0


def test_lists_of_partly_the_same_joints_are_refused():
    with pytest.raises(situated.InputError, match=r"Pick each entry by its name, as in /commands.position\[knee\]"):
        scored("bag", **joints_bag(["hip", "knee"], ["knee", "toe"]))


@pytest.mark.slow
def test_every_bag_takes_the_first_ones_order():
    keys = joints_bag(["hip", "knee"], ["hip", "knee"], "first")
    joints_bag(["knee", "hip"], ["knee", "hip"], "second")
    assert scored(["first", "second"], **keys).steps().filter(step=0)["state"].to_list() == [[3, 4]] * 2


@pytest.mark.slow
def test_joints_that_are_picked_by_name_are_paired_with_a_whole_list():
    keys = joints_bag(["hip", "knee"], ["hip", "knee"])
    picks = ["/states.position[knee]", "/states.position[hip]"]
    assert scored("bag", **keys | {"state": picks}).steps()["error"].max() == 0
    with pytest.raises(situated.InputError, match="target picks knee, hip"):
        scored("bag", **keys | {"target": picks})


@pytest.mark.slow
def test_a_trajectorys_points_go_by_its_joint_names():
    def said(name, /, **fields):
        return [(name, tick / 10, json.dumps(fields).encode()) for tick in range(20)]

    states = said("/states", name=["hip", "knee"], position=[3, 4])
    log = record("json.mcap", states + said("/plan", joint_names=["knee", "hip"], points=[{"positions": [4, 3]}]))
    for target in (["/plan.points[0].positions"], [f"/plan.points[0].positions[{name}]" for name in ("hip", "knee")]):
        assert scored(log, state=["/states.position"], target=target).steps()["error"].max() == 0


def with_help(flags, rows=TIMES, **keys):
    times = np.arange(len(flags)) / 1000
    log = record("json.mcap", [*topic("/odom", rows, 0), *topic("/help", times, flags)])
    return scored(log, target=0, unattended=False, intervened="/help.point.x", **keys)


@pytest.mark.slow
@pytest.mark.parametrize(("first", "stop", "helped"), [(1003, 1006, 1), (1003, 1016, 1), (1003, 1026, 2), (0, 0, 0)])
def test_a_takeover_between_two_rows_is_not_lost(first, stop, helped):
    ticks = np.arange(3000)
    assert with_help((first <= ticks) & (ticks < stop)).episodes["helped_steps"].item() == helped


@pytest.mark.slow
def test_states_that_stop_before_the_other_topics_leave_the_end_unknown():
    result = with_help(np.zeros(6000))
    assert outcomes(result) == ["unscored"]
    assert mentions(result, "/odom stops 3.01 s")


@pytest.mark.slow
@pytest.mark.parametrize(("first", "outcome"), [(9000, "autonomous"), (4000, "unscored")])
def test_a_takeover_after_the_states_have_stopped_leaves_no_success(first, outcome):
    assert outcomes(with_help(np.arange(6000) > first, complete=True)) == [outcome]


@pytest.mark.parametrize(
    ("lost", "unscored"), [((80, 100), [0]), ((100, 120), [1]), ((90, 210), [0, 1]), ((0, 0), []), ((280, 300), [2])]
)
def test_a_gap_at_a_cut_leaves_the_episodes_that_it_is_in_unscored(lost, unscored):
    result = scored(record("json.mcap", MESSAGES[: lost[0]] + MESSAGES[lost[1] :]), split={"every": "1 s"})
    assert [place for place, own in enumerate(outcomes(result)) if own == "unscored"] == unscored


def in_parts(name, pause=0.0):
    """The goal is published once, in the first part. The state leaves it in the last."""
    parts = []
    for place in range(3):
        times = TIMES + (3 + pause) * place
        goal = topic("/goal", times[:1], 0) if pause > 1 or not place else []
        WRITERS[name](Path(f"{9 + place}-{name}"), received([*goal, *topic("/odom", times, times * (place == 2))]))
        parts.append(f"{9 + place}-{name}")
    return sorted(parts)


@pytest.mark.parametrize("name", ["one.bag", "sqlite", "mcap", "json.mcap"])
def test_the_parts_of_one_recording_are_one_trial(name):
    result = scored(in_parts(name))
    assert outcomes(result) == ["failure"]
    assert result.episodes["steps"].item() == 899


def test_messages_that_were_lost_between_two_parts_are_a_gap():
    assert outcomes(scored(in_parts("one.bag", pause=0.2))) == ["unscored"]


def test_recordings_with_a_pause_between_them_are_trials():
    assert outcomes(scored(in_parts("one.bag", pause=5))) == ["autonomous", "autonomous", "failure"]


@pytest.mark.parametrize(("pause", "joined", "count"), [(0, False, 3), (5, True, 1)])
def test_a_study_can_say_whether_files_are_one_recording(pause, joined, count):
    assert scored(in_parts("one.bag", pause), target=0, joined=joined).episodes.height == count


def test_a_copy_of_a_recording_is_counted_once():
    shutil.copytree(record("sqlite", MESSAGES), "sqlite copy")
    assert scored(["sqlite copy", "sqlite"]).episodes["episode"].to_list() == ["sqlite"]


@pytest.mark.parametrize("name", ["one.bag", "sqlite", "ros2.mcap"])
def test_a_recording_without_messages_is_an_unscored_trial(name):
    result = scored([record("json.mcap", MESSAGES), record(name, [])])
    assert sorted(outcomes(result)) == ["autonomous", "unscored"]


def test_an_arm_that_is_published_late_is_that_of_the_whole_recording():
    log = record("json.mcap", [*MESSAGES, *topic("/arm", [2.0], 7)])
    assert scored(log, arm="/arm.point.x").episodes["steps"].item() == 299


def test_states_that_stop_while_the_robot_is_armed_leave_the_trial_unscored():
    log = record("json.mcap", [*MESSAGES, *topic("/armed", [0, 10], [1, 0])])
    assert outcomes(scored(log, split={"while": "/armed.point.x"})) == ["unscored"]


def with_a_second_publisher(value):
    def said(at, x, **more):
        return "/joints", at, json.dumps({"name": ["steer"], "position": [x], **more}).encode()

    real = [said(at, 1 + at / 100, velocity=[0.01]) for at in TIMES]
    return record("json.mcap", real + [said(at + 0.004, value(at + 0.004)) for at in TIMES[::10]])


def test_a_second_publisher_of_the_state_is_refused():
    with pytest.raises(situated.InputError, match="second publisher: 30 of its 330"):
        scored(with_a_second_publisher(lambda at: 0), state="/joints.position", target=0)


def test_the_busiest_publisher_can_be_read_alone():
    result = scored(with_a_second_publisher(lambda at: 0), state="/joints.position", target=0, publisher="busiest")
    assert channel(result.steps(), "next_state") == (1 + TIMES[1:] / 100).tolist()


def beside_zeros(every):
    """A second node's messages have the same shape, and the bag does not say who sent them."""
    return record("sqlite", [*topic("/odom", TIMES, 1 + TIMES), *topic("/odom", TIMES[:-1:every] + 0.003, 0)])


@pytest.mark.parametrize("every", [1, 2, 10])
def test_a_second_publisher_is_told_by_its_schedule(every):
    with pytest.raises(situated.InputError, match="second publisher"):
        scored(beside_zeros(every), target=0)


@pytest.mark.parametrize("every", [2, 10])
def test_the_busiest_publisher_is_told_by_its_schedule(every):
    result = scored(beside_zeros(every), target=0, publisher="busiest")
    assert channel(result.steps(), "next_state") == (1 + TIMES[1:]).tolist()


def test_a_sensors_glitches_are_no_second_publisher():
    values = np.where(np.arange(300) % 10 == 5, 0, 1 + TIMES)
    result = scored(record("sqlite", topic("/odom", TIMES, values)), target=0)
    assert channel(result.steps(), "next_state") == values[1:].tolist()


def test_two_publishers_that_agree_are_both_read():
    result = scored(with_a_second_publisher(lambda at: 1 + at / 100), state="/joints.position", target=0)
    assert result.episodes["steps"].item() == 329


def simulated_at_twice_real_time(*, has_clock):
    """A joint with 30 ms of delay, whose states have simulated stamps and whose commands have none."""
    sent, commands = np.arange(100) * 0.0731, np.random.default_rng(0).normal(size=100)
    times = np.arange(700) / 100
    states = (1 - np.exp(-(times[:, None] - sent - 0.03).clip(0) / 0.05)) @ np.diff(commands, prepend=0)
    states += np.random.default_rng(1).normal(0, 0.003, 700)
    messages = [("/odom", round(1e9 * (at + 5)), nanoseconds(at / 2), x) for at, x in zip(times, states, strict=True)]
    bare = [("/cmd", at, {"data": value}) for at, value in zip(sent, commands, strict=True)]
    for at in times if has_clock else ():
        bare.append(("/clock", at, {"clock": {"sec": 5 + int(at), "nanosec": round(at % 1 * 1e9)}}))
    messages += [(name, 0, nanoseconds(at / 2), json.dumps(fields).encode()) for name, at, fields in bare]
    WRITERS["json.mcap"](Path("sim.mcap"), sorted(messages, key=lambda message: message[2]))
    return {"state": "/odom.point.x", "command": "/cmd.data"}


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "delay"), [({}, 30), ({"clock": "receipt"}, 30), ({"clock": "wall"}, 15)])
def test_a_simulators_clock_times_the_messages_that_have_no_stamp(keys, delay):
    layout = simulated_at_twice_real_time(has_clock=True) | keys
    assert situated.identify("sim.mcap", {"log": layout})["channels"][0]["delay_ms"] == pytest.approx(delay, abs=1)


@pytest.mark.parametrize("keys", [{}, {"clock": "receipt"}])
def test_clocks_of_different_rates_are_not_mixed(keys):
    layout = simulated_at_twice_real_time(has_clock=False) | keys
    with pytest.raises(situated.InputError, match="2 times as fast"):
        situated.identify("sim.mcap", {"log": layout})


def test_inspect_tells_of_a_clock_that_was_reset():
    messages = [*topic("/odom", TIMES, 0), *topic("/odom", TIMES + 1.005, 1)]
    stamped = [(name, nanoseconds(at), nanoseconds(place / 100), x) for place, (name, at, x) in enumerate(messages)]
    WRITERS["json.mcap"](Path("reset.mcap"), stamped)
    assert "as if a clock was reset" in situated.inspect("reset.mcap")["warnings"][0]


@pytest.mark.slow
def test_one_command_may_serve_two_states():
    followed()
    layout = {"state": ["/odom.point.x", "/odom.point.y"], "command": ["/cmd.point.x"] * 2}
    gains = [own["gain"] for own in situated.identify("one.bag", {"log": layout})["channels"]]
    assert gains == pytest.approx([1, 2], rel=0.01)


def test_a_bag_that_lacks_a_file_is_refused_if_whole_trials_could_lie_in_it():
    layout = joints_bag(["hip"], ["hip"])
    metadata = Path("bag", "metadata.yaml")
    metadata.write_text(metadata.read_text().replace("  - bag.db3\n", "  - bag.db3\n  - bag_1.db3\n"))
    with pytest.raises(situated.InputError, match=r"lacks bag_1\.db3.*log\.complete"):
        scored("bag", **layout, split={"every": "0.1 s"})
