"""Actuator delays that are not a whole number of steps."""

import numpy as np
import pytest
from scipy import linalg, signal
from support import cartpole, tracker

import situated

A, B, C = [[0.0, 1.0], [-4.0, -0.4]], [[0.0, 0.5], [1.0, 0.2]], [[1.0, 0.0], [0.0, 1.0]]
GAINS = np.array([[1.0, 1.5], [0.3, -0.2]])


def springy(dt=0.1, **keys):
    world = {"kind": "linear", "a": A, "b": B, "c": C, "continuous": True, "dt": dt, "start": [1, 0]}
    return tracker(**{"world": world, "controller": {"kind": "linear", "gains": GAINS}, "horizon": 30} | keys)


@pytest.mark.parametrize("ms", [10, 70, 230, [30, 160], [100, 40]])
def test_it_agrees_with_a_simulation_at_a_ten_times_finer_step(ms):
    stack = {"actuator.delay.ms": ms, "actuator.limit.min": -0.8, "body.bias.offset": 0.1}
    a, b, *_ = signal.cont2discrete((np.array(A), np.array(B), np.array(C), np.zeros((2, 2))), 0.01)
    late, x, sent, states = np.broadcast_to(ms, 2) // 10, np.array([1.0, 0.0]), [], []
    for tick in range(300):
        sent.append(-GAINS @ x if tick % 10 == 0 else sent[-1])
        arrived = [sent[tick - late[each]][each] if tick >= late[each] else 0.0 for each in range(2)]
        x = a @ x + b @ (np.maximum(arrived, -0.8) + 0.1)
        states.append(x)
    result = springy(stack=stack)
    assert np.array(result.steps()["next_state"].to_list()) == pytest.approx(np.array(states[9::10]), abs=1e-12)


def test_fractions_share_a_batch_without_changing_one_another_and_meet_the_whole_steps():
    values = [1e-6, 35, 99.999999, 100, 140]
    stack = {"actuator.noise.std": 0.1, "actuator.lag.keep": 0.5}
    together = springy(stack=stack, sweep={"actuator.delay.ms": values}, seeds=2)
    states = {arm: np.array(together.steps(arm)["next_state"].to_list()) for arm in together.arms["arm"]}
    alone = springy(stack=stack | {"actuator.delay.ms": 35}, seeds=2)
    assert alone.steps()["next_state"].to_list() == states["actuator.delay.ms=35"].tolist()
    assert states["actuator.delay.ms=1e-06"] == pytest.approx(states["reference"], abs=1e-6)
    assert states["actuator.delay.ms=99.999999"] == pytest.approx(states["actuator.delay.ms=100"], abs=1e-6)
    assert together.to_dict()["arms"][-1]["realised"]["actuator.delay"] == pytest.approx({"steps": 1.4, "ms": 140})


def test_a_linear_world_keeps_the_order_of_operations_that_stored_evidence_has():
    block = np.block([[np.array(A), np.array(B)], [np.zeros((2, 4))]])
    whole_step = linalg.expm(0.1 * block)[:2]
    early_effect = whole_step[:, 2:] - linalg.expm(0.05 * block)[:2, 2:]
    earlier = np.zeros(2)
    for step in springy(stack={"actuator.delay.ms": 50}).steps().iter_rows(named=True):
        command = np.array(step["command"])
        expected = np.zeros(2)
        for column, value in zip(whole_step.T, [*step["state"], *command], strict=True):
            expected += column * value
        for column, difference in zip(early_effect.T, earlier - command, strict=True):
            expected += column * difference
        assert step["next_state"] == expected.tolist()
        earlier = command


def test_elsewhere_it_is_refused_with_the_two_nearest_whole_steps():
    with pytest.raises(situated.InputError, match="Use 100 or 200"):
        springy(stack={"sensor.delay.ms": 130})
    with pytest.raises(situated.InputError, match="Use 20 or 40"):
        cartpole(stack={"actuator.delay": {"ms": 25, "fill": 0}})
    with pytest.raises(situated.InputError, match="Add them up"):
        springy(stack={"actuator.delay.ms": 30, "actuator.bus": {"kind": "delay", "ms": 40}})


def test_a_scipy_system_is_a_world():
    world = {"kind": "linear", "system": signal.lti([1], [1, 1]), "dt": 0.5, "start": 0, "target": 1}
    result = tracker(world=world, controller={"kind": "proportional", "gain": 1}, horizon=1)
    assert result.steps()["next_state"].item().item() == pytest.approx(1 - np.exp(-0.5))
