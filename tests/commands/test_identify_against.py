"""`identify --against`, on loops whose stability is known from theory."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from known_scans import scan_one_step
from rigs import servo_log, steps
from scipy.optimize import brentq
from support import plant_study

import situated
from situated.commands.identify.stored_margins import read_margins

LOG = {"log": {"time": "t", "command": "u", "state": "y"}}
KI = 15
SERVO = {
    "kind": "plant",
    "dt": 0.005,
    "parameters": {"g": 1.0, "tau": 0.01},
    "num": ["g"],
    "den": ["tau", 1],
    "target": 1,
}
DELAY = "actuator.delay.ms"
STEP_MS = 5
"""The margins are found only to one step of the world, which spares the rounds that would narrow them."""


def study(stack=None, **parameters):
    return plant_study(
        SERVO | {"parameters": SERVO["parameters"] | parameters},
        controller={"kind": "pid", "ki": KI},
        success={"kind": "settle", "tolerance": 0.02, "steps": "1 s"},
        horizon="6 s",
        stack=stack or {},
    )


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def delay_margin(tmp_path_factory):
    """Gives the servo's margin in delay. Each is found once, and no test may change it."""

    @cache
    def find(stack, parameters):
        folder = tmp_path_factory.mktemp("servo") / "margin"
        return situated.margin(study(dict(stack), **dict(parameters)), {DELAY: (0, 200)}, folder, step=STEP_MS)

    def look_up(stack=(), **parameters):
        return find(tuple(dict(stack).items()), tuple((SERVO["parameters"] | parameters).items()))

    return look_up


def joint_log(delay_ms, lag_ms, gain=1.0):
    draw, keep, late = np.random.default_rng(0), np.exp(-5 / lag_ms), delay_ms // 5
    commands, states = steps(draw, 1500, 60), [0.0]
    for row in range(len(commands) - 1):
        states.append(keep * states[-1] + (1 - keep) * gain * (commands[row - late] if row >= late else 0))
    return pl.DataFrame({"t": np.arange(1500) / 200, "u": commands, "y": states + draw.normal(0, 0.001, 1500)})


def is_stable(delay_ms, lag_ms, gain=1.0):
    """By the phase of gain KI exp(-delay s) / (s (lag s + 1)) where its size is 1."""
    lag = lag_ms / 1000
    crossover = brentq(lambda rate: gain * KI - rate * np.hypot(1, lag * rate), 0, 1e3)
    return crossover * delay_ms / 1000 + np.arctan(lag * crossover) < np.pi / 2


@pytest.mark.parametrize(("delay_ms", "code"), [(40, 0), (150, 1)])
def test_the_exit_code_follows_the_verdict(cli, write, delay_ms, code, delay_margin):
    joint_log(delay_ms, 10).write_csv("log.csv")
    write("s.toml", 'log = { time = "t", command = "u", state = "y" }')
    assert cli("identify", "log.csv", "--study", "s.toml", "--against", delay_margin()["folder"]).code == code


@pytest.mark.parametrize("robot", [(75, 300, 1.0), (60, 10, 2.0), slow((20, 10, -1.0))])
def test_a_robot_that_is_unstable_by_its_lag_or_its_gain_is_not_inside(robot, delay_margin):
    found = situated.identify(joint_log(*robot), LOG, against=delay_margin())
    assert robot[2] < 0 or not is_stable(*robot)
    assert found["verdicts"] == {DELAY: "unclear"}
    assert found.exit_code() == 3


def test_a_lag_that_the_margin_has_room_for_is_inside(delay_margin):
    assert situated.identify(joint_log(30, 40), LOG, against=delay_margin())["verdicts"] == {DELAY: "inside"}


@pytest.mark.parametrize("simulated", [{"tau": 0.1, "g": 0.4}, slow({"stack": {"actuator.lag.ms": 90}, "g": 0.4})])
def test_a_lag_and_a_gain_that_the_simulation_has_do_not_count_twice(simulated, delay_margin):
    found = situated.identify(joint_log(80, 100, 0.4), LOG, against=delay_margin(**simulated))
    assert found["verdicts"] == {DELAY: "inside"}


@pytest.mark.slow
def test_a_slow_plant_does_not_hide_the_lag_of_its_actuator():
    plant = plant_study({"num": [150], "den": [10, 1], "dt": 0.005}, controller={"kind": "pid", "kp": 1}, horizon="6 s")
    margin = situated.margin(plant, {DELAY: (0, 200)}, "margin", step=STEP_MS)
    assert margin["last_pass"] > 75
    assert situated.identify(joint_log(75, 300), LOG, against=margin)["verdicts"] == {DELAY: "unclear"}


@pytest.mark.slow
def test_a_delay_that_the_simulation_has_elsewhere_does_not_count_twice(delay_margin):
    margin = delay_margin({"sensor.delay.ms": 50})
    assert margin["first_fail"] < 60
    assert situated.identify(joint_log(60, 10), LOG, against=margin)["verdicts"] == {DELAY: "inside"}


@pytest.mark.slow
def test_a_margin_in_noise_says_nothing_of_a_robot_with_a_delay():
    margin = situated.margin(study(), {"sensor.noise.std": (0, 0.1)}, "margin", step=0.01)
    assert margin["last_pass"] > 0.002
    assert situated.identify(joint_log(150, 10), LOG, against=margin)["verdicts"] == {"sensor.noise.std": "unclear"}


@pytest.mark.slow
def test_a_margin_in_nothing_that_was_measured_is_unclear():
    margin = situated.margin(study(), {"body.scale.tau": (1, 100)}, "margin", step=33)
    assert situated.identify(servo_log(0), LOG, against=margin).exit_code() == 3


@pytest.mark.slow
@pytest.mark.parametrize(("tau", "verdict"), [(0.01, "unclear"), (0.05, "inside")])
def test_a_fit_is_inside_only_the_margin_of_the_plant_that_it_found(tau, verdict, delay_margin):
    found = situated.identify(
        joint_log(30, 50), LOG | {"world": SERVO}, fit=[DELAY, "body.set.tau"], against=delay_margin(tau=tau)
    )
    assert found["verdicts"] == {DELAY: verdict}


@pytest.mark.parametrize("delay_ms", [30, slow(150)])
def test_a_margin_of_another_world_gives_no_verdict(delay_ms, delay_margin):
    found = situated.identify(joint_log(delay_ms, 10), LOG | {"world": SERVO}, against=delay_margin(g=0.9))
    assert found["verdicts"] == {DELAY: "unclear"}
    assert "another [world]" in found["margins"][DELAY]["doubt"]


@pytest.mark.parametrize(("commands", "verdict"), [(["u"], "inside"), (["u", "unfollowed"], "unclear")])
def test_a_command_without_a_state_is_not_called_inside(commands, verdict, delay_margin):
    log = joint_log(40, 10).with_columns(unfollowed=steps(np.random.default_rng(1), 1500, 45))
    answer = situated.identify(log, LOG, set={"log.command": commands}, against=delay_margin())
    assert answer["verdicts"] == {DELAY: verdict}


@pytest.mark.slow
def test_margins_beside_a_weak_reference_are_not_said_to_meet_the_requirement():
    """Noise of 0.78 leaves four episodes in five within the tolerance."""
    noise = {"path": "sensor.noise.std", "from": 0.78, "to": 4}
    scanned = scan_one_step({"noise": noise}, {"sensor.noise.std": 0.78}, "weak", is_dear=False)
    assert read_margins(scanned).source.requirement.startswith("a loss of at most 10% of the controller's successes")
