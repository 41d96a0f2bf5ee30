"""`identify`, on logs of stacks that are known."""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rigs import DELAY, GAIN, LAG, NOISE, servo_log, spring_log, steps
from support import plant_study

import situated
from situated.commands.identify import identification
from situated.commands.identify.findings import MarginSource
from situated.commands.identify.stored_margins import StoredMargins
from situated.identification.against.edges import WayEdges
from situated.identification.against.margins import Margins, MarginSide, MarginStudy

LOG = {"log": {"time": "t", "command": "u", "state": "y"}}
SPRING = {"kind": "plant", "dt": 0.01, "parameters": {"m": 1.0, "k": 20}, "num": [1], "den": ["m", 2, "k"], "target": 1}
PATHS = ["body.set.m", "actuator.delay.ms"]
LOOPS = {
    "open": {},
    "open, coloured": {"colour": 0.9},
    "closed": {"feedback": 1},
    "closed, coloured and noisy": {"feedback": 1, "colour": 0.9, "noise": 0.04},
}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def channel(log, **keys):
    return situated.identify(log, LOG, **keys)["channels"][0]


@cache
def servo_channel(seed, loop):
    """The servo's figures, which several tests read and none may change."""
    return channel(servo_log(seed, **LOOPS[loop]))


def fitted(log, paths=PATHS, **parameters):
    return situated.identify(
        log, LOG | {"world": SPRING | {"parameters": SPRING["parameters"] | parameters}}, fit=paths
    )["fitted"]


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("repeats", [3, slow(25)])
def test_a_channels_intervals_cover_the_truth(loop, repeats):
    truth = {"delay_ms": 1000 * DELAY, "lag_ms": 1000 * LAG, "gain": GAIN, "noise_std": LOOPS[loop].get("noise", NOISE)}
    found = [servo_channel(seed, loop)["intervals"] for seed in range(repeats)]
    assert np.mean([own[key][0] <= value <= own[key][1] for own in found for key, value in truth.items()]) >= 0.9
    assert np.median([np.ptp(own["delay_ms"]) for own in found]) < 20  # the log's period


def test_a_pure_delay_is_known_only_to_a_period():
    found = channel(servo_log(0, lag=0))
    assert (found["delay_ms"], found["lag_ms"]) == pytest.approx((60, 0))
    assert found["intervals"]["delay_ms"] == pytest.approx([40, 60], abs=1)


@pytest.mark.parametrize(
    ("log", "untold", "why"),
    [
        (lambda: servo_log(0).with_columns(u=0.4), ["delay_ms", "gain"], "command never changes"),
        (
            lambda: servo_log(0).with_columns(y=servo_log(1)["y"].shuffle(0)),
            ["delay_ms", "gain"],
            "by more than chance",
        ),
        (
            lambda: servo_log(0, reference=lambda _, count: np.sin(np.arange(count) / 60), noise=0.05),
            ["delay_ms", "lag_ms"],
            "trade off",
        ),
        (lambda: servo_log(0, lag=1e4, noise=1e-6), ["lag_ms", "gain"], "never levels off"),
    ],
)
def test_what_the_log_cannot_tell_is_null(log, untold, why):
    found = channel(log())
    assert [found[key] for key in untold] == [None, None]
    assert why in found["cannot_tell"]


def test_lost_rows_blank_commands_and_several_episodes_do_no_harm():
    first, second = (servo_log(seed).with_columns(pl.col("y") + seed, trial=seed) for seed in (0, 1))
    holed = first.filter(~pl.col("t").is_between(5, 6)).with_columns(pl.when(~pl.col("t").is_between(9, 10)).then("u"))
    found = channel(pl.concat([holed, second]), set={"log.episode": "trial"})
    assert (found["delay_ms"], found["lag_ms"]) == pytest.approx((47, 80), abs=1.5)


def test_the_held_out_part_shows_a_robot_that_changed():
    log = servo_log(0).with_columns(y=pl.col("y") * pl.when(pl.col("t") > 13).then(2).otherwise(1))
    fits = [figures["fit"]["held_out"] for figures in (servo_channel(0, "open"), channel(log))]
    assert fits[0]["explained"] > 0.99 > 0.85 > fits[1]["explained"]
    assert fits[0]["time"][0] > 12.5


@pytest.mark.slow
@pytest.mark.parametrize(("loop", "repeats"), [({}, 2), ({"feedback": 8, "colour": 0.9}, 10)], ids=["open", "closed"])
def test_fitted_intervals_cover_the_truth(loop, repeats):
    found = [fitted(spring_log(seed, **loop)) for seed in range(repeats)]
    intervals = np.array([[own[path]["interval"] for path in PATHS] for own in found])
    assert np.mean((intervals[..., 0] <= [1.3, 24]) & (intervals[..., 1] >= [1.3, 24])) >= 0.9
    assert np.median(np.ptp(intervals[:, 0], axis=1)) < 0.1
    # So slow a spring cannot tell a short lag from a delay, but it does bound the two together.
    assert np.median(intervals[:, 1, 1]) < 35


@pytest.mark.slow
def test_an_unstable_plant_is_fitted_under_its_controller():
    found = fitted(spring_log(0, stiffness=-20, feedback=35, count=1500), k=-20)
    assert [found[path]["value"] for path in PATHS] == pytest.approx([1.3, 24], rel=0.06)


@pytest.mark.slow
def test_parameters_that_trade_off_are_not_told():
    world = SPRING | {"parameters": {"m": 1.3, "g": 1.0}, "num": ["g"], "den": ["m", 2, 20]}
    found = situated.identify(
        spring_log(0), LOG | {"world": world}, fit=["body.set.g", "actuator.gain.factor", PATHS[1]]
    )
    assert [own["value"] is None for own in found["fitted"].values()] == [True, True, False]
    assert "trades off against actuator.gain.factor" in str(found).replace("\n", " ")


@pytest.mark.slow
def test_a_delay_in_whole_steps():
    found = fitted(spring_log(0, delay=0.03), ["sensor.delay.steps", "body.scale.m"])
    low, high = found["sensor.delay.steps"]["interval"]
    assert (found["sensor.delay.steps"]["value"], high) == (3, 3.5)
    assert 0.5 < low <= 2.5  # on so slow a spring, short lags could stand for a part of it


def test_the_measured_stack_can_be_used_in_a_study(cli, write):
    servo_log(0, noise=1e-4).write_csv("log.csv")
    write("s.toml", 'log = { time = "t", command = "u", state = "y" }')
    assert cli("identify", "log.csv", "--study", "s.toml", "-o", "out").code == 0
    stack = tomllib.loads(Path("out/stack.toml").read_text())["stack"]
    assert (stack["actuator"]["delay"]["ms"], stack["actuator"]["lag"]["ms"]) == pytest.approx((47, 80), abs=0.1)
    assert situated.run(plant_study(stack="out/stack.toml", seeds=2)).arms["error"].item() == 0


@pytest.mark.slow
def test_a_delay_is_set_against_a_margin_and_a_scan():
    study = plant_study(
        {"num": [8], "den": [1, 0], "dt": 0.02},
        controller={"kind": "pid", "kp": 1},
        scan={"actuator-delay": {"to": 400}},
    )
    margin = situated.margin(study, {"actuator.delay.ms": (0, 400)}, "margin")
    situated.scan(study, "scan", only=["actuator-delay", "sensor-delay"])
    edge = (margin["last_pass"] + margin["first_fail"]) / 2000
    verdicts = [
        situated.identify(servo_log(0, delay=delay), LOG, against=margin)["verdicts"] for delay in (0.047, edge, 0.3)
    ]
    assert [own["actuator.delay.ms"] for own in verdicts] == ["inside", "unclear", "outside"]
    scanned = situated.identify(servo_log(0, delay=0.3), LOG, against="scan")
    assert scanned["verdicts"] == dict.fromkeys(["actuator.delay.ms", "sensor.delay.ms"], "outside")


@pytest.mark.parametrize(
    ("study", "keys", "words"),
    [
        ({}, {}, "situated inspect"),
        (LOG, {"fit": PATHS}, r"needs a \[world\]"),
        (LOG | {"world": SPRING}, {"fit": ["body.set.mass"]}, "--fit body.set.mass.*unknown parameter"),
        (LOG | {"world": SPRING}, {"fit": ["sensor.noise.std"]}, "random cannot be replayed"),
        (LOG, {"set": {"log.state": ["y", "y"]}}, "Give each command"),
        (LOG | {"world": SPRING}, {"set": {"log.state": ["y", "t", "u"]}}, "it must be its output"),
    ],
)
def test_bad_input_is_refused(study, keys, words):
    with pytest.raises(situated.InputError, match=words):
        situated.identify(servo_log(0), study, **keys)


@pytest.fixture(scope="module")
def margin(tmp_path_factory):
    """It passes up to between 30 and 40 ms."""
    study = plant_study({"num": [35], "den": [1, 0], "dt": 0.01}, controller={"kind": "pid", "kp": 1})
    found = situated.margin(study, {"actuator.delay.ms": (0, 100)}, tmp_path_factory.mktemp("integrator") / "margin")
    assert 30 < found["last_pass"] < 40
    return found


@pytest.mark.parametrize(("scale", "verdict"), [([200, 500], "inside"), ([20, 50], "outside"), ([50, 200], "unclear")])
def test_a_noise_that_is_scaled_for_each_channel_gets_the_verdict_that_holds_on_all(scale, verdict, monkeypatch):
    """The margin ends at a hundredth of each scale, which is given in multiples of the log's noise."""
    edges = WayEdges(start=0, end=2, last_pass=0.01, first_fail=0.011)
    side = MarginSide("sensor.added-noise.std", {"kind": "noise", "scale": [NOISE * size for size in scale]}, edges)
    delay = MarginSide("sensor.delay.ms", {}, WayEdges(start=0, end=900, last_pass=900, first_fail=None))
    margins = Margins([side, delay], MarginStudy(world={}, stack={}, dt=0.02), is_path_chosen=False)
    stored = StoredMargins(margins, MarginSource(folder="scan", name="servo", requirement="success"))
    monkeypatch.setattr(identification, "read_margins", lambda _: stored)
    assert situated.identify(servo_log(0), LOG, against="scan")["verdicts"][side.path] == verdict


@pytest.mark.slow
def test_a_spring_is_not_taken_for_a_longer_delay(margin):
    found = situated.identify(spring_log(0, mass=0.08, count=2000), LOG, against=margin)
    (spring,) = found["channels"]
    assert spring["delay_ms"] == pytest.approx(24, abs=1)
    assert spring["lag_ms"] == pytest.approx(1000 * 2 / 20, rel=0.02)
    assert found["verdicts"] == {"actuator.delay.ms": "unclear"}


@pytest.mark.slow
def test_a_delay_that_changes_is_not_called_inside(margin):
    early, late = (servo_log(0, count=2000, delay=delay) for delay in (0.02, 0.09))
    found = situated.identify(pl.concat([early[:1600], late[1600:]]), LOG, against=margin)
    assert "does not stay the same" in found["channels"][0]["cannot_tell"]
    assert found["verdicts"] == {"actuator.delay.ms": "unclear"}


@pytest.mark.slow
def test_a_fit_that_misses_the_motion_gets_no_verdict(margin):
    found = situated.identify(servo_log(0, count=2000).rename({"u": "y", "y": "u"}), LOG, against=margin)
    assert found["verdicts"] == {"actuator.delay.ms": "unclear"}


@pytest.mark.parametrize("loop", LOOPS)
def test_a_true_model_keeps_its_verdict(loop, margin):
    found = situated.identify(servo_log(1, delay=0.07, **LOOPS[loop]), LOG, against=margin)
    assert found["verdicts"]["actuator.delay.ms"] == "outside"


@pytest.mark.slow
@pytest.mark.parametrize("offset", [0.05, -0.4])
def test_an_encoders_offset_does_not_move_a_fit(offset):
    world = SPRING | {"dt": 0.02, "parameters": {"tau": 0.05}, "num": [GAIN], "den": ["tau", 1]}
    log = servo_log(0, noise=0.001).with_columns(pl.col("y") + offset)
    found = situated.identify(log, LOG | {"world": world}, fit=["actuator.delay.ms", "body.set.tau"])
    assert [own["value"] for own in found["fitted"].values()] == pytest.approx([1000 * DELAY, LAG], rel=0.01)
    assert found["residuals"][0]["noise_std"] == pytest.approx(0.001, rel=0.1)
    assert "is offset from" in found["warnings"][0]


@pytest.mark.slow
@pytest.mark.parametrize(("mass", "delay"), [(1.3, pytest.approx(24, abs=5)), (1.15, None)])
def test_a_world_that_is_a_little_wrong_gives_no_figure(mass, delay):
    found = situated.identify(spring_log(0), LOG | {"world": SPRING | {"parameters": {"m": mass, "k": 20}}})
    assert found["fitted"]["actuator.delay.ms"]["value"] == delay
    assert found["stack"] == {"actuator.delay.ms": delay}


@pytest.mark.slow
def test_a_world_with_longer_steps_than_the_logs_still_holds_the_true_lag():
    world = SPRING | {"dt": 0.05, "parameters": {"tau": 0.05}, "num": [GAIN], "den": ["tau", 1]}
    found = situated.identify(servo_log(0, noise=0.002), LOG | {"world": world}, fit=[PATHS[1], "body.set.tau"])
    low, high = found["fitted"]["body.set.tau"]["interval"]
    assert 0.7 * LAG < low < LAG < high < 1.3 * LAG


def test_one_steady_sine_gives_no_figure():
    found = channel(servo_log(0, reference=lambda _, count: np.sin(np.arange(count) / 5).round(2)))
    assert [found[key] for key in ("delay_ms", "lag_ms", "gain")] == [None] * 3


def test_a_servo_that_saturates_gives_no_figure():
    log = servo_log(0, reference=lambda draw, count: steps(draw, count).clip(-0.15, 0.15))
    found = channel(log.with_columns(u=steps(np.random.default_rng(0), 800)))
    assert [found[key] for key in ("delay_ms", "lag_ms", "gain", "noise_std")] == [None] * 4
    assert "no plain noise" in found["cannot_tell"]


def car_log(mass=1000, late=0):
    """It starts from rest, and its speed is read so many steps late."""
    forces, speeds = 500 + 1000 * steps(np.random.default_rng(0), 900, 50), [0.0] * (late + 1)
    for force in forces[:-1]:
        speeds.append(force / 50 + (speeds[-1] - force / 50) * np.exp(-0.1 * 50 / mass))
    noise = np.random.default_rng(1).normal(0, 0.005, 900)
    return pl.DataFrame({"t": np.arange(900) / 10, "u": forces, "y": speeds[:900] + noise})


CAR = {"kind": "plant", "dt": 0.1, "parameters": {"m": 1000, "b": 50}, "num": [1], "den": ["m", "b"], "target": 10}


def car_margin(path, ends, folder="margin", **stack):
    study = plant_study(CAR, controller={"kind": "pid", "kp": 800, "ki": 40}, horizon=600, stack=stack)
    return situated.margin(study, {path: ends}, folder)


@pytest.fixture(scope="module")
def mass_margin(tmp_path_factory):
    return car_margin("body.scale.m", (1, 4), tmp_path_factory.mktemp("car") / "margin", **{"body.set.m": 600})


@pytest.mark.parametrize("late", [slow(0), 10, slow(45)])
def test_a_sensors_delay_is_found_from_a_start_of_none(late):
    found = situated.identify(car_log(late=late), LOG | {"world": CAR}, fit=["sensor.delay.ms"])
    assert found["fitted"]["sensor.delay.ms"]["value"] == 100 * late


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "stack"),
    [("body.set.m", {"body.scale.m": 2}), ("body.scale.m", {}), ("body.scale.m", {"body.set.m": 600})],
)
def test_a_mass_is_given_as_a_multiple_of_the_margins_own(path, stack, mass_margin):
    found = situated.identify(car_log(1500), LOG | {"world": CAR, "stack": stack}, fit=[path], against=mass_margin)
    assert found["margins"]["body.scale.m"]["value"] == pytest.approx(2.5, rel=0.01)
    assert found["warnings"] == []


@pytest.mark.slow
def test_a_delay_that_only_the_fit_declares_is_kept_and_stops_the_verdict():
    study = LOG | {"world": CAR, "stack": {"actuator.bus": {"kind": "delay", "ms": 500}}}
    found = situated.identify(car_log(late=10), study, "out", against=car_margin("actuator.delay.ms", (0, 3000)))
    assert found["verdicts"] == {"actuator.delay.ms": "unclear"}
    assert "different delays" in str(found)
    stack = tomllib.loads(Path("out/stack.toml").read_text())["stack"]["actuator"]
    assert stack == {"bus": {"kind": "delay", "ms": 500}, "delay": {"ms": pytest.approx(500, abs=10)}}


@pytest.mark.slow
def test_one_output_that_is_not_explained_stops_a_worlds_verdict(margin):
    world = {"kind": "plant", "dt": 0.02, "a": [[-1 / LAG]], "b": [[GAIN / LAG]], "c": [[1], [1]], "start": [0]}
    log = servo_log(0, delay=0.02).with_columns(z=-0.2 * pl.col("y"))
    found = situated.identify(log, LOG | {"world": world}, set={"log.state": ["y", "z"]}, against=margin)
    assert found["verdicts"] == {"actuator.delay.ms": "unclear"}


def test_a_stack_with_an_unknown_number_cannot_be_run():
    log = servo_log(0).with_columns(still=0.0)
    found = situated.identify(log, LOG, "out", set={"log.state": ["y", "still"], "log.command": ["u", "u"]})
    assert found["stack"]["actuator.delay.ms"] == [pytest.approx(47, abs=2), None]
    with pytest.raises(situated.InputError, match="unknown"):
        situated.run(plant_study(stack="out/stack.toml"))


def test_a_sensor_cannot_be_fitted_to_the_true_state():
    with pytest.raises(situated.InputError, match="which no sensor changes"):
        situated.identify(
            spring_log(0), LOG | {"world": SPRING}, fit=["sensor.delay.ms"], set={"log.state": ["y", "t"]}
        )
