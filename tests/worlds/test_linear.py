import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from support import cartpole, channel, clock, tracker

import situated

A, B, C = [[0, 1, 0], [0, 0, 1], [-10, -10, -10]], [[0, 1], [0, 0], [1, 0]], [[25, 0, 0], [0, 1, 1]]
PLANT = {
    "kind": "linear",
    "a": A,
    "b": B,
    "c": C,
    "dt": 0.05,
    "continuous": True,
    "start": [0.04, 0, 1],
    "target": [1, 0],
}
GAINS = [[0.5, 0.2], [0, -0.3]]


def test_a_continuous_system_agrees_with_an_ode_solver_under_held_commands():
    result = tracker(world=PLANT, controller={"kind": "linear", "gains": GAINS}, horizon=30)
    x, states = np.array(PLANT["start"]), []
    for _ in range(30):
        u = -np.array(GAINS) @ (C @ x - PLANT["target"])
        x = solve_ivp(lambda t, x, u=u: A @ x + B @ u, (0, 0.05), x, rtol=1e-11, atol=1e-13).y[:, -1]
        states.append(x)
    np.testing.assert_allclose(result.steps()["next_state"].to_list(), states, atol=1e-9)
    assert result.episodes["final_error"].item() == pytest.approx(np.abs(C @ x - PLANT["target"]).max())


@pytest.mark.slow
@pytest.mark.parametrize("gain", [0.2, 0.3, 0.5, 0.8])
def test_a_delayed_integrator_settles_exactly_where_theory_says_it_is_stable(gain):
    world = {"kind": "linear", "a": 1, "b": 1, "c": 1, "continuous": False, "start": 1}
    rule = {"kind": "settle", "tolerance": 0.01, "steps": 100}
    keys = {"stack": {"sensor.delay.steps": 0}, "sweep": {"sensor.delay.steps": range(1, 10)}, "horizon": 3000}
    result = tracker(
        world=world, controller={"kind": "proportional", "gain": gain}, success=rule, record="episodes", **keys
    )
    assert result.arms["autonomous"].to_list() == [
        gain < 2 * math.sin(math.pi / (4 * delay + 2)) for delay in range(10)
    ]


def test_an_unstable_system_diverges_and_is_no_software_error():
    world = PLANT | {"a": [[0, 9, 0], [-9, 0, 1], [5, 0, 7]], "continuous": False}
    result = tracker(world=world, controller={"kind": "linear", "gains": [[9, -9], [9, 9]]}, horizon=2000)
    assert result.episodes.select("outcome", "end").row(0) == ("failure", "diverged")


def test_pid_equals_a_plain_loop_and_removes_a_steady_bias():
    world = {"kind": "linear", "a": 1, "b": 0.1, "c": 1, "dt": 0.1, "continuous": False, "start": 1}
    keys = {
        "world": world,
        "stack": {"body.bias.offset": 2},
        "horizon": 200,
        "success": {"kind": "final", "tolerance": 1e-3},
    }
    result = tracker(
        controllers={"pid": {"kind": "pid", "kp": 3, "ki": 2, "kd": 0.2}, "p": {"kind": "pid", "kp": 3}}, **keys
    )
    x, previous, integral, commands = 1.0, 1.0, 0.0, []
    for _ in range(200):
        integral += 0.1 * x
        commands.append(-(3 * x + 2 * integral + 0.2 * (x - previous) / 0.1))
        previous, x = x, x + 0.1 * (commands[-1] + 2)
    assert channel(result.steps(controller="pid"), "command") == pytest.approx(commands)
    assert result.episodes.select("outcome", "final_error").rows()[1] == ("failure", pytest.approx(2 / 3))
    assert result.episodes["outcome"][0] == "autonomous"


@pytest.mark.parametrize(
    ("run", "keys", "words"),
    [
        (tracker, {"world": PLANT}, "horizon = N"),
        (tracker, {"world": PLANT | {"b": [0, 0, 1]}, "horizon": 5}, "b must have n rows"),
        (tracker, {"world": PLANT | {"dt": None}, "horizon": 5}, "dt is missing"),
        (tracker, {"world": PLANT | {"start": [1, 2]}, "horizon": 5}, "2 values for 3"),
        (tracker, {"world": PLANT | {"a": (1e6 * np.eye(3)).tolist()}, "horizon": 5}, "overflows"),
        (tracker, {"controller": {"kind": "linear", "gains": [1, 2]}}, "1 row"),
        (tracker, {"controller": {"kind": "pid"}}, "no gain"),
        (cartpole, {"controller": {"kind": "linear", "gains": [1, 2, 3, 4]}}, "discrete action"),
        (clock, {"world": "FrozenLake-v1", "controller": {"kind": "pid", "ki": 1}}, "dt is missing"),
    ],
)
def test_what_does_not_fit_is_refused(run, keys, words):
    with pytest.raises(situated.InputError, match=words):
        run(**keys)
