"""Other people's logs, against what their formats' own readers give. They are not in this repository."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from known_delays import LOG
from scipy.optimize import least_squares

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


def heater():
    return pl.read_csv(LOGS / "data_step_test.csv", has_header=False, new_columns=["t", "u", "y"])


def least_squares_fit(log):
    """Gain, lag and delay by SciPy, from the sum of the responses to each step."""
    times, commands, states = log.select("t", "u", "y").to_numpy().T
    steps = np.diff(commands, prepend=commands[0])

    def errors(values):
        gain, lag, delay, offset = values
        since = (times[:, None] - times[steps != 0] - delay).clip(0)
        return offset - gain * np.expm1(-since / lag) @ steps[steps != 0] - states

    return least_squares(errors, [0.3, 100, 10, states[0]]).x[:3]


def test_a_heater_agrees_with_scipy():
    (channel,) = situated.identify(heater(), LOG)["channels"]
    measured = [channel["gain"], channel["lag_ms"] / 1000, channel["delay_ms"] / 1000]
    assert measured == pytest.approx(least_squares_fit(heater()), rel=0.01)


@pytest.mark.slow
def test_a_world_that_is_fitted_to_a_heater_agrees_with_scipy():
    world = {"kind": "plant", "dt": 1, "parameters": {"K": 0.5, "tau": 100}, "num": ["K"], "den": ["tau", 1]}
    paths = ["body.set.K", "body.set.tau", "actuator.delay.ms"]
    fitted = situated.identify(heater(), LOG | {"world": world}, fit=paths)["fitted"]
    expected = least_squares_fit(heater()) * [1, 1, 1000]
    assert [fitted[path]["value"] for path in paths] == pytest.approx(expected, rel=0.05)


def test_a_servos_time_shift_is_not_given_as_its_delay():
    """The shift falls from 141 ms to 45 ms as the servo's gain rises, so it is no transport delay."""
    layout = {"time": "timestamp", "state": "position", "command": "goal_position"}
    (channel,) = situated.identify(min((LOGS / "xl330").iterdir()), {"log": layout})["channels"]
    assert channel["delay_ms"] is None or channel["intervals"]["delay_ms"][0] < 45
