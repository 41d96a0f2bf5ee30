"""Whole scans: the margins of faults whose true edges are known."""

import random
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from known_scans import BIAS, GAIN, copy_scan, scan_once, scan_one_step
from support import plant_study, tracker_study

import situated
from situated.commands.arguments import resolve_study
from situated.commands.scan.choosing import choose_faults
from situated.engine.plan.plan import planning

LATE = {"path": "sensor.delay.steps", "from": 0, "to": 8, "expected": 1}


def without_expected(fault):
    """Such a fault has no service and no budget, which makes its scan short."""
    return {key: value for key, value in fault.items() if key != "expected"}


def is_stable(factor, delay, gain):
    """A plain loop."""
    past = [1.0] * (delay + 1)
    for _ in range(40):
        past.append(past[-1] - factor * gain * past[-1 - delay])
    return abs(past[-1]) <= 0.1


def loop(gain):
    return {
        "controller": {"kind": "proportional", "gain": gain},
        "success": {"kind": "final", "tolerance": 0.1},
        "horizon": 40,
    }


@pytest.fixture(scope="module")
def exact_scan(tmp_path_factory):
    """The faults are named as the scan's own arms are."""
    faults = {"service": LATE, "reference": GAIN | {"to": 10, "expected": 1.1}}
    return scan_once(tmp_path_factory, faults, **loop(0.3))


def test_exact_edges_are_those_of_a_plain_loop(exact_scan):
    late = exact_scan["faults"]["service"]
    strong = exact_scan["faults"]["reference"]
    assert [is_stable(1, delay, 0.3) for delay in range(late["first_fail"] + 1)] == [True] * (late["last_pass"] + 1) + [
        False
    ]
    assert [is_stable(strong[edge], 0, 0.3) for edge in ("last_pass", "first_fail")] == [True, False]
    assert strong["first_fail"] < 1.01 * strong["last_pass"]


def test_faults_are_ordered_by_their_headroom(exact_scan):
    strong = exact_scan["faults"]["reference"]
    assert strong["headroom"] == pytest.approx((strong["last_pass"] - 1) / 0.1)
    assert exact_scan["weakest"] == exact_scan.table["fault"].to_list() == ["service", "reference"]


@pytest.mark.slow
def test_comparing_two_scans_fails_a_controller_that_lost_margin(exact_scan, cli):
    copy_scan(exact_scan, "old")
    scan_one_step({"service": LATE, "reference": GAIN | {"to": 10, "expected": 1.1}}, folder="new", **loop(0.55))
    worse = cli("compare", "old", "new", "--fail-if", "worse", "--json")
    last_passes = [next(delay for delay in range(9) if not is_stable(1, delay, gain)) - 1 for gain in (0.3, 0.55)]
    assert (worse.code, worse.json["faults"]["service"]["last_pass"]) == (1, last_passes)
    assert [cli("compare", "new", other, "--fail-if", "worse").code for other in ("old", "new")] == [0, 0]


@pytest.mark.slow
def test_comparing_scans_that_share_no_margin_passes_nothing(exact_scan, cli):
    copy_scan(exact_scan, "good")
    scan_one_step({"other": without_expected(BIAS)}, folder="other", **loop(0.3))
    scan_one_step({"service": LATE}, folder="bad", **loop(3))
    pairs = (("good", "other"), ("bad", "bad"), ("good", "bad"), ("bad", "good"))
    assert [cli("compare", *pair, "--fail-if", "worse").code for pair in pairs] == [3, 3, 1, 0]


@pytest.mark.parametrize(("assisted", "last_pass"), [(False, 1.25), (True, 1.5)])
def test_a_success_with_help_counts_only_if_that_is_asked_for(assisted, last_pass):
    """The first step is 0.55 times the factor. Above the threshold it raises the alarm, and the episode goes on."""
    watched = {"monitor.threshold": 0.55 * 1.2501, "operator.kind": "neutral"}
    faults = {"strong": without_expected(GAIN) | {"to": 1.5}}
    strong = scan_one_step(faults, watched, options={"assisted": assisted}, **loop(0.55))["faults"]["strong"]
    assert strong["last_pass"] == pytest.approx(last_pass, abs=0.003)
    assert strong["fails_by"] == (None if assisted else "assisted")


@pytest.mark.slow
def test_an_end_with_more_digits_than_an_arms_name_can_be_the_expected_level():
    bias = scan_one_step({"bias": BIAS | {"to": 2 / 3, "expected": 2 / 3}})["faults"]["bias"]
    assert (bias["last_pass"], bias["at_expected"]) == (2 / 3, "pass")


def test_a_fault_that_fails_at_its_start_passes_nowhere():
    bias = scan_one_step({"bias": without_expected(BIAS) | {"from": 2, "to": 0}}, folder="out")["faults"]["bias"]
    assert (bias["last_pass"], bias["first_fail"]) == (None, 2)
    assert situated.verify("out")["ok"]


def test_a_built_in_fault_whose_other_keys_are_changed_is_not_taken_to_start_at_the_reference():
    study = integrator(scan={"sensor-delay": {"with": {"jitter": [0, 200]}}})
    with planning(resolve_study(study, None)) as plan:
        assert not choose_faults(plan, ["sensor-delay"]).lines["sensor-delay"].is_built_in


@pytest.mark.slow
def test_a_margin_under_a_drawn_stack_is_of_all_its_draws():
    """The tracker lands at bias + u, for a u that is uniform within 0.5. So a bias of 0.55 fails a twentieth."""
    stack = {"sensor.bias.offset": {"uniform": [-0.5, 0.5]}}
    bias = scan_one_step({"bias": BIAS}, stack, "out", is_dear=False)["faults"]["bias"]
    assert 0.45 < bias["last_pass"] <= 0.55 < bias["first_fail"] < 0.7
    assert situated.verify("out")["ok"]


@pytest.mark.slow
def test_episodes_that_end_in_error_are_neither_passes_nor_failures():
    def act(reading):
        if reading[0] > 1.5:
            raise RuntimeError("out of range")
        return -reading

    faults = {"bias": BIAS | {"path": "sensor.bias.offset", "expected": 1}}
    answer = scan_one_step(faults, folder="out", controller=act, options={"at_least": 0.8})
    bias = answer["faults"]["bias"]
    assert (answer["verdict"], bias["last_pass"], bias["first_fail"]) == ("inconclusive", 0.5, None)
    assert situated.verify("out")["ok"]


@pytest.mark.slow
def test_code_that_does_not_repeat_is_sampled():
    """Its own error is uniform within a half, so a bias of 0.7 fails a fifth of the episodes."""
    draws = random.Random(0)
    faults = {"bias": without_expected(BIAS)}
    options = {"at_least": 0.8, "confidence": 0.999}
    answer = scan_one_step(faults, folder="out", controller=lambda x: draws.random() - 0.5 - x, options=options)
    assert 0 < answer["faults"]["bias"]["last_pass"] <= 0.7 < answer["faults"]["bias"]["first_fail"]
    assert situated.verify("out")["ok"]


def integrator(dt=0.1, **keys):
    """Its loop gain is a fifth a step, so it is stable with up to 7 steps of delay."""
    world = {"num": [0.2 / dt], "den": [1, 0], "dt": dt}
    settles = {"kind": "settle", "tolerance": 0.9, "steps": 100}
    defaults = {"controller": {"kind": "pid", "kp": 1}, "success": settles, "horizon": 400, "lanes": 1000}
    return plant_study(world, **defaults | keys)


def scan_delay(study, **keys):
    return situated.scan(study, only=["sensor-delay"], workers=0, **keys)["faults"]["sensor-delay"]


@pytest.mark.slow
@pytest.mark.parametrize("dt", [1 / 30_000, 900])
def test_a_delay_in_whole_steps_is_found_whatever_their_length(dt):
    margin = situated.margin(integrator(dt), {"sensor.delay.ms": (0, 12_000 * dt)}, workers=0)
    assert [scan_delay(integrator(dt))["last_pass"], margin["last_pass"]] == pytest.approx([7000 * dt] * 2)


@pytest.mark.slow
@pytest.mark.parametrize(("delay", "steps"), [({"steps": 2, "stop": 20}, 7), ({"steps": [2]}, 5)])
def test_a_delay_is_added_to_one_that_is_no_plain_number(delay, steps):
    assert scan_delay(integrator(stack={"sensor.delay": delay}))["last_pass"] == 100 * steps


def test_a_built_in_fault_can_be_changed_key_by_key():
    delay = scan_delay(integrator(), set={"scan.sensor-delay.from": 300})
    assert [delay[key] for key in ("from", "last_pass", "expected")] == [300, 700, None]


@pytest.mark.slow
def test_a_band_of_failures_inside_the_margin_is_found():
    def notch(x, level):
        return x * (not 2.2 < level < 2.8 and level < 3.9)

    stack = {"actuator.notch": {"kind": "python", "entry": notch, "level": 0}, "sensor.noise.std": 0.001}
    faults = {"notch": {"path": "actuator.notch.level", "from": 0, "to": 8}}
    study = tracker_study(stack=stack, scan=faults, horizon=5)
    found = situated.scan(study, only=["notch"], workers=0)["faults"]["notch"]
    assert 1.8 < found["last_pass"] <= 2.2 < found["first_fail"] < 2.8


class Reach(gymnasium.Env):
    """A point that is to follow its goal. The goal leaves 0 only on every fifth seed, unless it is `always` away."""

    dt = 0.01
    action_space = gymnasium.spaces.Box(-9, 9, (1,), np.float64)
    observation_space = gymnasium.spaces.Dict(dict.fromkeys(("at", "desired_goal", "other"), action_space))

    def __init__(self, always=True):
        self._is_always_away = always

    def _read(self):
        return {"at": np.array([self.x]), "desired_goal": np.array([self._goal]), "other": np.zeros(1)}

    def reset(self, *, seed=None, options=None):
        self._goal = float(self._is_always_away or seed % 5 == 4)
        self.x = 1e-9 * self._goal * np.random.default_rng(seed).random()
        return self._read(), {}

    def step(self, action):
        self.x += action[0]
        return self._read(), 0.0, False, False, {"near": abs(self.x - self._goal) < 0.03}


def reaching(always=True, **world):
    return situated.Study(
        world={"kind": "gymnasium", "entry": Reach, "kwargs": {"always": always}} | world,
        controller=lambda reading: reading["desired_goal"] - reading["at"],
        success={"kind": "info", "key": "near"},
        horizon=2,
    )


@pytest.mark.slow
def test_a_fault_that_shows_only_on_some_seeds_has_an_effect():
    """Two steps leave the square of what the gain lacks."""
    gain = situated.scan(reaching(always=False), only=["gain-low"], workers=0)["faults"]["gain-low"]
    assert gain["first_fail"] < 1 - 0.03**0.5 < gain["last_pass"] < 1


@pytest.mark.slow
def test_a_bias_leaves_the_goal_alone_and_the_stack_files_say_how_to_wrap():
    answer = situated.scan(reaching(dt=0.04, not_sensors=["other"]), "out", only=["sensor-bias-high"], workers=0)
    bias = answer["faults"]["sensor-bias-high"]
    assert 0.025 < bias["last_pass"] < 0.03 <= bias["first_fail"]
    text = Path("out/budget.toml").read_text()
    assert "dt=0.04" in text
    assert "not_sensors=['other']" in text
