"""Other people's logs, against what their formats' own readers give. They are not in this repository."""

from pathlib import Path

import pytest

import situated

LOGS = Path(__file__).parents[3] / "shared" / "data" / "logs"
pytestmark = pytest.mark.skipif(not LOGS.is_dir(), reason="the public logs are not here")


@pytest.mark.parametrize(
    ("log", "state", "rows", "last"),
    [
        ("sample_log_small.ulg", "vehicle_angular_velocity.xyz[0]", 1812, -0.0017500315),
        ("sample_log_small.ulg", "vehicle_rates_setpoint.roll", 319, -0.11417414),
        ("example-lz4.bag", "/turtle2/pose.y", 1344, 1.0194169),
        ("test2.bag", "/jackal_velocity_controller/odom.pose.pose.position.x", 3060, -9.1265270),
        ("data_step_test.csv", "C", 571, 339.81),
        ("data_step_test.xlsx", "C", 571, 339.81),
    ],
)
def test_rows_and_last_values(log, state, rows, last):
    layout = {"state": state, "target": 0} | ({"time": "A"} if state == "C" else {})
    episode = situated.score(LOGS / log, {"log": layout, "success": "final"}).episodes.row(0, named=True)
    assert (episode["steps"] + 1, episode["final_error"]) == (rows, pytest.approx(abs(last), abs=1e-7))


@pytest.mark.parametrize("log", ["talker_mcap", "talker_db3", "talker_db3/talker.db3"])
def test_both_stores_of_ros_2(log):
    assert [topic["messages"] for topic in situated.inspect(LOGS / log)["topics"]] == [0, 10, 10]


def test_a_servos_errors_by_gain():
    layout = {"time": "timestamp", "state": "position", "target": "goal_position", "arm": "kp"}
    result = situated.score(LOGS / "xl330", {"log": layout, "success": "final", "metrics": {"error": {"kind": "rms"}}})
    assert result.episodes["metrics.error"].to_list() == pytest.approx([0.5874, 0.5105, 0.4013, 0.2706], abs=0.002)


def test_an_arm_that_never_moves():
    log, layout = LOGS / "lerobot_so101_still", {"state": "observation.state", "command": "action"}
    episodes = situated.score(log, {"log": layout | {"target": "action"}, "success": "final"}).episodes
    assert (episodes["steps"] + 1).to_list() == [383, 386, 379, 382, 90, 162]
    assert episodes["final_error"].to_list() == pytest.approx([0.1528857] * 6)
    assert [own["delay_ms"] for own in situated.identify(log, {"log": layout})["channels"]] == [None] * 6
