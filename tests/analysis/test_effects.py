"""Proof that each change acted."""

import itertools

import numpy as np
import pytest
from support import cartpole, channel, clock, line, mentions, tracker, tracker_study

import situated


def realised(result):
    return {arm["arm"]: arm["realised"] for arm in result.to_dict()["arms"]}


@pytest.mark.slow
def test_realised_losses_and_delays_are_those_that_the_steps_show():
    arms = {
        "lossy": {"sensor.dropout": {"rate": 0.3, "burst": 4, "start": 5, "stop": 150}},
        "jittery": {"sensor.delay": {"steps": 1, "jitter": [0, 4], "fill": -1}},
        "late": {"sensor.delay.steps": [1, 2, 6]},
        "never": {"sensor.delay.steps": 500},
    }
    result = clock(arms=arms, seeds=20, horizon=200)
    ages = {arm: np.arange(200) - np.reshape(channel(result.steps(arm), "observed"), (20, 200)) for arm in arms}
    lost = ages["lossy"][:, 5:150] > 0
    bursts = [len(list(run)) for row in lost for is_lost, run in itertools.groupby(row) if is_lost]
    found = realised(result)
    assert found["lossy"]["sensor.dropout"] == pytest.approx({"share": lost.mean(), "burst": np.mean(bursts)})
    arrived = ages["jittery"] <= np.arange(200)
    assert found["jittery"]["sensor.delay"]["steps"] == pytest.approx(ages["jittery"][arrived].mean())
    assert found["late"]["sensor.delay"]["steps"] == pytest.approx((199 + 2 * 198 + 6 * 194) / (199 + 198 + 194))
    assert (found["never"], found["reference"]) == ({"sensor.delay": {"steps": None}}, {})
    assert "sensor.dropout lost" in repr(result)


@pytest.mark.parametrize("compiled", [True, False])
def test_parameters_are_recorded_before_and_after(compiled):
    arms = {
        "both": {"body.set.masscart": 2.0, "environment.scale": {"masscart": 1.5, "start": 3, "stop": 6}},
        "brief": {"body.scale": {"length": 2, "start": 2, "stop": 4}, "body.set.gravity": 5},
        "too-late": {"body.set": {"length": 2, "start": 50}},
    }
    world = {"kind": "gymnasium", "id": "CartPole-v1", "compiled": compiled}
    found = realised(cartpole(world=world, arms=arms, horizon=5, seeds=2))
    assert found["both"]["parameters"] == {"masscart": {"before": 1, "after": 3}}
    assert found["brief"]["parameters"] == {
        "length": {"before": 0.5, "after": 1},
        "gravity": {"before": 9.8, "after": 5},
    }
    assert found["too-late"]["parameters"] == {"length": {"before": 0.5, "after": None}}


def test_symbol_errors_come_at_their_rate_and_pick_the_other_symbols_evenly():
    far = {"kind": "line", "cells": [0, 60], "targets": [60]}
    onward = {"kind": "table", "map": dict.fromkeys(["left", "at", "right"], "step-left")}
    result = line(world=far, controller=onward, stack={"sensor.corrupt.rate": 0.3}, seeds=20, horizon=10)
    seen = np.array(channel(result.steps(), "observed"))
    assert [np.mean(seen == symbol) for symbol in (-1, 0, 1)] == pytest.approx([0.15, 0.15, 0.7], abs=0.012)
    assert realised(result)["reference"]["sensor.corrupt"]["share"] == np.mean(seen != 1)
    with pytest.raises(situated.InputError, match="Use noise"):
        tracker(stack={"sensor.corrupt.rate": 0.1})


IDLE = {"wide": {"actuator.limit.max": 50}, "unity": {"sensor.gain.factor": 1}}


@pytest.mark.slow
@pytest.mark.parametrize("record", ["steps", "episodes"])
def test_arms_that_change_nothing_are_named(record):
    arms = IDLE | {"tight": {"actuator.limit.min": -0.1}, "watched": {"monitor.threshold": 99}, "same": {}}
    sweep = {"sensor.delay.steps": [0, 1]}
    result = tracker(stack={"sensor.noise.std": 0.1}, arms=arms, sweep=sweep, seeds=5, record=record)
    assert [warning.partition(" had no effect")[0] for warning in result.warnings] == ["What is changed on wide, unity"]


@pytest.mark.parametrize("stage", [{"offset": 1}, {"offset": 1, "start": 2, "stop": 3}])
@pytest.mark.parametrize("record", ["steps", "episodes"])
def test_a_change_that_the_controller_ignores_still_acted(stage, record):
    assert not mentions(clock(arms={"biased": {"sensor.bias": stage}}, record=record), "no effect")


@pytest.mark.slow
def test_check_finds_idle_arms_and_writes_nothing(cli, tmp_path):
    answer = situated.check(tracker_study(stack={"sensor.noise.std": 0.1}, arms=IDLE, seeds=50_000))
    assert [each["arm"] for each in answer["without_effect"]] == list(IDLE)
    assert (answer["ok"], answer["expected"]["episodes"], answer["tried"][0]["episodes"]) == (True, 150_000, 3)
    assert answer["expected"]["seconds"] > 0
    ran = cli("check", "cartpole")
    assert ran.code == 0
    assert "4 float32 (x, x_dot, theta, theta_dot)" in ran.out
    assert "independent of its batch" in ran.out
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("record", ["steps", "episodes"])
def test_check_foresees_the_size_of_the_evidence(record):
    study = tracker_study(stack={"sensor.noise.std": 0.1}, seeds=4000, record=record)
    result = situated.run(study)
    size = sum(file.stat().st_size for file in result.folder.rglob("*.parquet"))
    assert 0.5 < situated.check(study)["expected"]["bytes"] / size < 2.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "habit", "code"),
    [
        ("x - x.mean(axis=0) / 2", "batch_dependent", 0),
        ("x * np.random.default_rng().random()", "", 0),
        ("1 / 0", "repeatable", 4),
    ],
)
def test_check_reports_a_controllers_faults(cli, write, body, habit, code):
    write("own.py", f"import numpy as np\ndef act(x):\n    return {body}")
    ran = cli(
        "check",
        "tracker",
        "--json",
        "--set",
        f"controller={{kind='python',batched=true,entry='{write('e', '').with_name('own.py')}:act'}}",
    )
    assert ran.code == code
    found = ran.json["controllers"][0]
    assert found[habit] if habit else not found["repeatable"]
