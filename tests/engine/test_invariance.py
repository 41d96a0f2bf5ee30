"""What must not change an episode's record."""

import itertools
import random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import balance, batched, cartpole, channel, line, stored_facts, tracker


def random_arms(rng, count):
    """Arms of one structure, so that they share batches, with every value different."""
    return {
        f"arm-{number}": {
            "sensor.noise.std": rng.uniform(0, 0.05),
            "sensor.delay": {
                "steps": [rng.randrange(7) for _ in range(4)],
                "fill": rng.choice(["first", "zero", 0.01]),
            },
            "sensor.dropout": {"rate": rng.uniform(0, 0.3), "burst": rng.uniform(1, 3)},
            "sensor.link": {"kind": "delay", "jitter": [low := rng.randrange(2), low + 1]},
            "body.scale": {"masspole": rng.uniform(1, 5), "start": rng.randrange(9)},
            "sensor.lag.keep": rng.uniform(0, 0.3),
            "sensor.rate.every": rng.randrange(1, 3),
            "sensor.bias": {"offset": rng.uniform(-0.1, 0.1), "start": rng.randrange(20)},
            "actuator.delay": {"steps": rng.randrange(2), "fill": rng.randrange(2)},
            "environment.push": {"start": rng.randrange(30), "size": rng.uniform(-1, 1), "channels": [3]},
            "monitor": {"threshold": rng.uniform(0.3, 0.6), "window": rng.randrange(4)},
            "operator.command": rng.choice([0, 1, "last"]),
        }
        for number in range(count)
    }


@pytest.mark.slow
@pytest.mark.parametrize("compiled", [True, False])
def test_a_record_is_the_same_alone_in_any_batch_and_in_any_order(compiled):
    rng = random.Random(1)
    arms = random_arms(rng, 6)
    keys = {"world": {"kind": "gymnasium", "id": "CartPole-v1", "compiled": compiled}, "horizon": 40, "record": "steps"}
    together = cartpole(arms=arms, seeds=4, **keys)
    facts, steps = stored_facts(together), together.steps().sort("arm", "seed", "step")
    assert facts["steps"].n_unique() > 5  # lanes end at different times, so batches are compacted
    for lanes in (1, 5, None):
        shuffled = dict(rng.sample(list(arms.items()), len(arms)))
        again = cartpole(arms=shuffled, seeds=[3, 0, 2, 1], lanes=lanes, **keys)
        assert_frame_equal(stored_facts(again), facts, check_exact=True)
        assert_frame_equal(again.steps().sort("arm", "seed", "step"), steps, check_exact=True)
    alone = cartpole(arms={"arm-4": arms["arm-4"]}, seeds=[2], **keys)
    assert_frame_equal(stored_facts(alone).filter(arm="arm-4"), facts.filter(arm="arm-4", seed=2), check_exact=True)


@pytest.mark.slow
def test_a_record_is_the_same_in_wide_batches_and_across_chunks():
    keys = {"stack": {"sensor.noise.std": 0.05}, "success": {"kind": "arrive", "tolerance": 0.05}, "record": "episodes"}
    keys |= {"seeds": 700, "sweep": {"sensor.delay.steps": range(11)}}
    assert_frame_equal(stored_facts(tracker(**keys)), stored_facts(tracker(lanes=333, **keys)), check_exact=True)


@pytest.mark.slow
def test_a_record_does_not_depend_on_whether_steps_are_kept_or_the_controller_is_batched():
    keys = {"arms": random_arms(random.Random(2), 3), "horizon": 40}
    facts = stored_facts(cartpole(record="steps", **keys))
    assert_frame_equal(stored_facts(cartpole(record="episodes", **keys)), facts, check_exact=True)
    assert_frame_equal(stored_facts(cartpole(controller=balance, **keys)), facts, check_exact=True)


ZERO_STRENGTH = {
    "gain": {"factor": 1},
    "bias": {"offset": 0},
    "noise": {"std": 0},
    "limit": {"min": -np.inf, "max": np.inf},
    "delay": {"steps": 0},
    "remap": {"matrix": [[1]]},
    "drift": {"rate": 0},
    "deadband": {"width": 0},
    "lag": {"keep": 0},
    "quantise": {"size": 0},
    "rate": {"every": 1},
    "dropout": {"rate": 0, "burst": 3},
}


def assert_every_arm_equals_the_reference(result, ignoring=()):
    for frame in (
        stored_facts(result).drop("realised", "peak_score", "disturbances", "caught", "detection_steps"),
        result.steps().drop(ignoring),
    ):
        reference = frame.filter(arm="reference").drop("arm")
        for _, arm in frame.group_by("arm"):
            assert_frame_equal(arm.drop("arm"), reference, check_exact=True)


@pytest.mark.slow
def test_a_stage_at_zero_strength_changes_nothing():
    """The windows take turns, so that each kind and each slot meets all three."""
    windows = itertools.cycle([{}, {"start": 0}, {"start": 2, "stop": 5}])
    arms = {
        f"{slot}-{kind}": {f"{slot}.extra": {"kind": kind, **values, **next(windows)}}
        for kind, values in ZERO_STRENGTH.items()
        for slot in ("goal", "sensor", "actuator", "body")
    }
    arms["push"] = {"environment.push": {"size": 0, "start": 1}}
    stack = {"sensor.noise.std": 0.05, "sensor.delay.steps": 1, "monitor.threshold": 0.1}
    result = tracker(stack=stack, arms=arms, seeds=5, success={"kind": "arrive", "tolerance": 0.05})
    assert result.arms["nuisance_alarms"][0] > 0
    assert_every_arm_equals_the_reference(result)


def test_a_recode_of_each_symbol_to_itself_changes_nothing():
    result = line(
        arms={"same": {"sensor.recode.map": {"left": "left"}, "actuator.recode.map": {}, "body.noise.std": 0}}
    )
    assert_every_arm_equals_the_reference(result)


def test_a_monitor_that_never_fires_changes_nothing():
    arms = {
        f"{kind}-{reads}": {"monitor": {"threshold": 1e6, "reads": reads}, "operator.kind": kind}
        for kind in ("neutral", "none", "watch")
        for reads in ("measured", "observed")
    }
    result = tracker(stack={"sensor.noise.std": 0.05, "sensor.delay.steps": 2}, arms=arms, seeds=5)
    assert_every_arm_equals_the_reference(result, ignoring=["score"])


def sensor_draws(result, **selection):
    steps = result.steps(**selection)
    return np.array(channel(steps, "measured")) - np.array(channel(steps, "state"))


def test_adding_a_stage_leaves_the_draws_of_the_others_alone():
    arms = {
        "motor": {"actuator.noise.std": 0.3},
        "late": {"sensor.delay.steps": 2, "body.noise.std": 0.1},
        "second": {"sensor.hiss": {"kind": "noise", "std": 0.2}},
        "only-second": {"sensor.noise": False, "sensor.hiss": {"kind": "noise", "std": 0.2}},
        "louder": {"sensor.noise.std": 0.3},
    }
    result = tracker(stack={"sensor.noise.std": 0.1}, arms=arms, seeds=4, horizon=10)
    draws = {arm: sensor_draws(result, arm=arm) for arm in result.arms["arm"]}
    assert np.std(draws["reference"]) > 0.05
    for arm in ("motor", "late"):
        np.testing.assert_allclose(draws[arm], draws["reference"], atol=1e-12)
    np.testing.assert_allclose(draws["second"], draws["reference"] + draws["only-second"], atol=1e-12)
    np.testing.assert_allclose(draws["louder"], 3 * draws["reference"], atol=1e-12)
    assert abs(np.corrcoef(draws["reference"], draws["only-second"])[0, 1]) < 0.5


def test_controllers_meet_the_same_noise():
    controllers = {"slow": {"kind": "proportional", "gain": 0.1}, "own": batched(lambda readings: -0.9 * readings)}
    result = tracker(controllers=controllers, stack={"sensor.noise.std": 0.1}, seeds=3)
    np.testing.assert_allclose(
        sensor_draws(result, controller="slow"), sensor_draws(result, controller="own"), atol=1e-12
    )


def test_a_channels_noise_does_not_depend_on_which_others_are_noisy():
    result = cartpole(stack={"sensor.noise.std": 0.01}, arms={"one": {"sensor.noise.channels": ["theta"]}}, horizon=1)
    assert channel(result.steps(arm="one"), "measured", 2) == channel(result.steps(arm="reference"), "measured", 2)
    assert channel(result.steps(arm="one"), "measured", 1) != channel(result.steps(arm="reference"), "measured", 1)


def test_recorded_noise_has_the_declared_spread():
    result = tracker(stack={"sensor.noise.std": 0.25}, seeds=500)
    draws = sensor_draws(result)
    assert abs(draws.mean()) < 4 * 0.25 / np.sqrt(len(draws))
    assert draws.std() == pytest.approx(0.25, rel=0.02)


@pytest.mark.slow
def test_arms_that_differ_only_in_values_share_one_batch():
    sizes = []

    def spy(readings):
        sizes.append(len(readings))
        return -0.1 * readings

    tracker(
        controller=batched(spy), stack={"sensor.delay.steps": 0}, sweep={"sensor.delay.steps": range(1, 8)}, seeds=100
    )
    assert max(sizes) == 800
    sizes.clear()
    tracker(controller=batched(spy), seeds=100, lanes=7)
    assert max(sizes) == 7


def test_digests_are_the_documented_fold_of_the_stored_steps():
    def digest(numbers):
        value = 0
        for number in numbers:
            x = int(np.float64(number + 0.0).view(np.uint64)) ^ (value + 0x9E3779B97F4A7C15) % 2**64
            value = (x ^ x >> 32) * 0xFF51AFD7ED558CCD % 2**64
        return value

    arms = {"alone": {"monitor.threshold": 0.3, "operator.kind": "none"}, "pushed": {"environment.push.size": 0.01}}
    result = cartpole(arms=arms, horizon=12, seeds=2)
    for episode in stored_facts(result).to_dicts():
        steps = result.steps(arm=episode["arm"], seed=episode["seed"])
        states = [steps["state"][0], *steps.filter(pl.col("stepped"))["next_state"]]
        assert episode["physical_digest"] == digest(number for state in states for number in state)
        assert episode["token_digest"] == digest(channel(steps, "command"))
