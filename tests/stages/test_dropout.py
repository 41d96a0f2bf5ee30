import numpy as np
import pytest
from support import channel, clock, tracker


def ages(dropout, seeds, horizon):
    """How old each reading is, by seed and step, on a tracker that moves by 1 a step."""
    keys = {"world": {"kind": "tracker", "start": 0}, "controller": {"kind": "proportional", "gain": 0}}
    stack = {"body.bias.offset": 1, "sensor.dropout": dropout}
    steps = tracker(stack=stack, seeds=seeds, horizon=horizon, record="steps", **keys).steps()
    return (np.array(channel(steps, "state")) - channel(steps, "observed")).reshape(seeds, horizon)


@pytest.mark.parametrize(("rate", "burst", "mean_length"), [(0.2, None, 1.25), (0.2, 5, 5), (0.5, 1, 1), (0.7, 3, 3)])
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
    assert len(set(first)) < 30 and channel(steps, "observed", 2) == [200 + value for value in first]
