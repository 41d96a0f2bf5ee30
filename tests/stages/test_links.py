import numpy as np
import pytest
from support import cartpole, channel, clock, tracker

import situated


def ages(link, seeds, horizon, kind="dropout"):
    """How old each reading is, by seed and step, on a tracker that moves by 1 a step."""
    keys = {"world": {"kind": "tracker", "start": 0}, "controller": {"kind": "proportional", "gain": 0}}
    stack = {"body.bias.offset": 1, f"sensor.{kind}": link}
    steps = tracker(stack=stack, seeds=seeds, horizon=horizon, record="steps", **keys).steps()
    return (np.array(channel(steps, "state")) - channel(steps, "observed")).reshape(seeds, horizon)


@pytest.mark.parametrize(("rate", "burst", "mean_length"), [(0.2, None, 1.25), (0.2, 5, 5), (0.5, 1, 1), (0.7, 3, 3)])
@pytest.mark.slow
def test_the_share_lost_and_the_mean_burst_are_as_declared(rate, burst, mean_length):
    age = ages({"rate": rate} | ({"burst": burst} if burst else {}), 200, 1000)
    assert (age > 0).mean() == pytest.approx(rate, abs=0.008)
    assert (age > 0).sum() / (age == 1).sum() == pytest.approx(mean_length, rel=0.04)
    assert (np.diff(np.arange(1000) - age, axis=1) >= 0).all()  # a reading never goes back in time


def test_step_0_arrives_and_the_first_steps_after_it_lose_the_long_run_share():
    lost = (ages({"rate": 0.3, "burst": 20}, 20_000, 3) > 0).mean(axis=0)
    assert lost.tolist() == pytest.approx([0, 0.3, 0.3], abs=0.012)


def test_channels_are_lost_together():
    steps = clock(stack={"sensor.dropout.rate": 0.5}, horizon=40).steps()
    first = channel(steps, "observed", 0)
    assert len(set(first)) < 30
    assert channel(steps, "observed", 2) == [200 + value for value in first]


WIFI = {"values": [1, 2, 3, 4, 5, 6], "weights": [0.3082, 0.5927, 0.0829, 0.0075, 0.0031, 0.0056]}


@pytest.mark.parametrize(
    ("delay", "chances"),
    [({"jitter": WIFI}, [0, *WIFI["weights"]]), ({"steps": 2, "jitter": [0, 3]}, [0, 0, 0.25, 0.25, 0.25, 0.25])],
)
def test_under_jitter_the_newest_sample_wins_and_delays_follow_the_histogram(delay, chances):
    age = ages(delay | {"fill": -1}, 300, 300, "delay")
    assert (np.diff(np.arange(300) - age, axis=1) >= 0).all()
    assert (age[:, 0] == 1).all()  # nothing has arrived, so it reads the fill
    # A reading is older than k only if none of the k + 1 latest samples has arrived.
    older = np.cumprod(1 - np.cumsum(chances))
    assert [(age[:, 10:] > k).mean() for k in range(len(chances))] == pytest.approx(older, abs=0.008)


def test_milliseconds_are_steps_and_replace_them_in_an_arm():
    arms = {
        "ms": {"sensor.delay.ms": 60},
        "fixed": {"sensor.delay": {"ms": 20, "jitter": [40, 40]}},
        "none": {"sensor.delay.ms": 0},
    }
    result = cartpole(stack={"sensor.delay.steps": 3}, arms=arms, horizon=30)
    assert result.compare()["classes"]["physical"] == [["reference", "ms", "fixed"], ["none"]]


@pytest.mark.parametrize(
    ("run", "delay", "words"),
    [
        (cartpole, {"ms": 50}, "Use 40 or 60"),
        (cartpole, {"ms": 20, "jitter": [0, 5]}, "Use 0 or 20"),
        (cartpole, {"ms": 20, "steps": 1}, "not both"),
        (cartpole, {"ms": 1e12}, "the limit"),
        (tracker, {"ms": 20}, "not known"),
        (tracker, {"fill": 0}, "either steps or ms"),
        (tracker, {"jitter": [3, 1]}, "a range"),
        (tracker, {"jitter": {"values": [1, 2], "weights": [1]}}, "a histogram"),
    ],
)
def test_a_delay_that_cannot_be_given_as_declared_is_refused(run, delay, words):
    with pytest.raises(situated.InputError, match=words):
        run(stack={"sensor.delay": delay})
