"""`identify`, on logs that mislead a fit of one model. The whole matrix is in benchmarks/intervals.py."""

import numpy as np
import polars as pl
import pytest
from known_delays import (
    COMMANDS,
    DELAY,
    LOG,
    PLANTS,
    SERVO,
    STARTS,
    WELL_EXCITED,
    Case,
    find_margin,
    judge,
    record,
    robot_of,
)
from rigs import GAIN, LAG, servo_log, spring_log
from support import plant_study

import situated

DIAGONAL = [
    Case(list(COMMANDS)[place % len(COMMANDS)], plant, STARTS[place // len(COMMANDS) % 2], seed=0)
    for place, plant in enumerate(PLANTS)
]
SLOW_PLANTS = ("second order", "dry friction", "torque limit")
"""Their cases of the diagonal take over a second each."""
FIT = [DELAY, "body.set.g", "body.set.tau"]


def channel(log):
    return situated.identify(log, LOG)["channels"][0]


@pytest.fixture(scope="module")
def margin(tmp_path_factory):
    return find_margin(tmp_path_factory.mktemp("margin"))


def marked(case):
    if case.plant in SLOW_PLANTS:
        return pytest.param(case, marks=pytest.mark.slow)
    return case


@pytest.mark.parametrize("case", [marked(case) for case in DIAGONAL], ids=lambda case: ", ".join(case[:3]))
def test_an_interval_holds_the_delay_and_inside_is_true(case, margin):
    result = judge(case, margin)
    assert result.interval or case.command not in WELL_EXCITED
    assert result.holds if result.interval else result.cannot_tell
    assert result.settles or result.verdict != "inside"


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [
        Case("one sine", "operating point", "in motion", 0),
        Case("square wave", "backlash", "at rest", 0),
        Case("one sine", "three lags", "at rest", 0),
        Case("steps", "wrapped angle", "in motion", 0),
        Case("teleoperation", "second order", "at rest", 0),
    ],
    ids=lambda case: ", ".join(case[:3]),
)
def test_a_worlds_interval_holds_the_delay(case, margin):
    result = judge(case, margin, fits=True)
    assert result.holds if result.interval else case.command not in WELL_EXCITED


@pytest.mark.parametrize("plant", ["first order", pytest.param("torque limit", marks=pytest.mark.slow)])
def test_a_later_repeat_of_the_command_is_not_taken_for_the_delay(plant):
    log, delay_ms = record(Case("square wave", plant, "in motion", 0))
    interval = channel(log)["intervals"]["delay_ms"]
    assert interval is None or interval[0] <= delay_ms <= interval[1]


def test_a_state_that_is_only_the_time_gets_no_figure():
    assert channel(servo_log(0).with_columns(y="t"))["delay_ms"] is None


@pytest.mark.slow
def test_a_springs_peak_is_that_of_theory_and_no_lag_stands_in_for_it():
    answer = situated.identify(spring_log(0, count=1500), LOG)
    damping = 2 / (2 * np.sqrt(20 * 1.3))
    assert answer["channels"][0]["peak"] == pytest.approx(1 / (2 * damping * np.sqrt(1 - damping**2)), rel=0.02)
    assert answer["stack"]["actuator.lag.ms"] is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plant", "path"),
    [("speed limit", "actuator.slew.per_second"), ("backlash", "actuator.backlash.width")],
)
def test_a_part_that_the_fit_needs_is_in_the_stack_and_stops_an_inside(plant, path, margin):
    case = Case("steps", plant, "at rest", 1)
    robot = robot_of(case)[0]
    truth = robot.between(3, 8) if plant == "speed limit" else 2 * robot.between(0.02, 0.1)
    answer = situated.identify(record(case).log, LOG, "out", against=margin)
    assert answer["stack"][path] == pytest.approx(truth, rel=0.05)
    assert answer["verdicts"] == {DELAY: "unclear"}
    assert situated.run(plant_study(stack="out/stack.toml", seeds=2)).arms["error"].item() == 0


@pytest.mark.slow
def test_every_lag_that_the_fit_needs_is_in_the_stack():
    case = Case("chirp", "three lags", "at rest", 0)
    robot = robot_of(case)[0]
    log, delay_ms = record(case)
    stack = situated.identify(log, LOG, "out")["stack"]
    lags = [value for path, value in stack.items() if path.endswith("lag.ms")]
    assert len(lags) > 1
    assert sum(lags) + stack[DELAY] == pytest.approx(
        1000 * (1.5 * robot.lag + robot.between(0.01, 0.02)) + delay_ms, rel=0.02
    )
    assert situated.run(plant_study(stack="out/stack.toml", seeds=2)).arms["error"].item() == 0


def step_test(seconds_at_rest, lags, ambient):
    """A heater with a gain of 0.7, in closed form."""
    times = np.arange(0.0, 600, 4)
    since = (times - seconds_at_rest).clip(0)
    slow, quick = lags
    rise = 1 - (slow * np.exp(-since / slow) - quick * np.exp(-since / quick)) / (slow - quick)
    noise = np.random.default_rng(0).normal(0, 0.1, len(times))
    return pl.DataFrame({"t": times, "u": 50.0 * (times >= seconds_at_rest), "y": ambient + 35 * rise + noise})


HEATER = SERVO | {"dt": 4, "parameters": {"g": 0.5, "tau": 100}}


@pytest.mark.slow
def test_an_ambient_level_is_not_taken_for_gain():
    fitted = situated.identify(step_test(60, (140, 1e-3), 21), LOG | {"world": HEATER}, fit=FIT[1:])["fitted"]
    assert [fitted[path]["value"] for path in FIT[1:]] == pytest.approx([0.7, 140], rel=0.02)


@pytest.mark.slow
def test_a_dead_time_that_stands_for_a_second_lag_is_kept_and_its_interval_holds_none():
    answer = situated.identify(step_test(4, (141, 20), 0), LOG | {"world": HEATER}, fit=FIT)
    assert 14_000 < answer["stack"][DELAY] < 20_000
    assert answer["fitted"][DELAY]["interval"][0] == 0


@pytest.mark.slow
def test_nothing_is_written_that_rests_on_a_delay_that_is_not_told():
    log = record(Case("one sine", "first order", "in motion", 0), rows=400).log
    assert situated.identify(log, LOG | {"world": SERVO}, fit=FIT)["stack"] == {DELAY: None}


def joints(names, commands):
    """Each has its own motion and its own delay. `commands` names the columns that hold them, joint by joint."""
    logs = [servo_log(place, count=500, delay=0.03 + 0.02 * place, noise=0.003) for place in range(len(names))]
    columns = {name: log["y"] for name, log in zip(names, logs, strict=True)}
    columns |= {name: log["u"] for name, log in zip(commands, logs, strict=True)}
    return pl.DataFrame({"t": logs[0]["t"], **columns})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("states", "commands", "basis"),
    [
        (["hip_pos", "knee_pos", "toe_pos"], ["cmd_hip", "cmd_knee", "cmd_toe"], "name"),
        (["q0", "q1", "q2"], ["u2", "u0", "u1"], "fit"),
    ],
)
def test_commands_in_another_order_are_paired_and_the_stack_keeps_their_order(states, commands, basis):
    listed = [commands[1], commands[2], commands[0]]
    answer = situated.identify(joints(states, commands), {"log": {"time": "t", "state": states, "command": listed}})
    assert answer["paired_by"] == basis
    assert [channel["command"] for channel in answer["channels"]] == commands
    assert answer["stack"][DELAY] == pytest.approx([50, 70, 30], abs=1.5)
    assert answer["stack"]["actuator.gain.factor"] == pytest.approx([GAIN] * 3, rel=0.01)
    assert [channel["lag_ms"] for channel in answer["channels"]] == pytest.approx([1000 * LAG] * 3, rel=0.03)


def test_commands_that_differ_only_by_a_shift_in_time_are_told_apart():
    log = servo_log(0, delay=0.03)
    later = log.select(pl.col("u", "y").shift(5, fill_value=0.0).name.suffix("2"))
    layout = {"time": "t", "state": ["y", "y2"], "command": ["u2", "u"]}
    answer = situated.identify(log.hstack(later), {"log": layout})
    assert [channel["delay_ms"] for channel in answer["channels"]] == pytest.approx([30, 30], abs=3)
