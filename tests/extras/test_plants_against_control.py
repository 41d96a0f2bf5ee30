"""Random plants and compensators, against python-control on the same sampled loop."""

import control
import numpy as np
import pytest
from support import plant, plant_study, signal

import situated

DT = 0.02
METRICS = {
    "Overshoot": {"kind": "overshoot"},
    "RiseTime": {"kind": "rise_time"},
    "SettlingTime": {"kind": "settling_time", "tolerance": 0.02},
    "Peak": {"kind": "max", "of": "output"},
}


def random_loop(seed):
    """A stable plant of order 2 to 4, and a PI with a lead whose gain is 15% to 45% of the most that is stable."""
    draw, s = np.random.default_rng(seed), control.tf("s")
    pace, damping = draw.uniform(2, 6), draw.uniform(0.5, 1.2)
    system = pace**2 / (s**2 + 2 * damping * pace * s + pace**2)
    for pole in draw.uniform(2, 20, draw.integers(0, 3)):
        system *= pole / (s + pole)
    if draw.random() < 0.4:
        system *= 1 + s / (draw.choice([-1, 1]) * draw.uniform(15, 30))
    shape = (1 + draw.uniform(0.8, 2) / s) * (1 + s / 8) / (1 + s / draw.uniform(8, 30))
    gain = draw.uniform(0.15, 0.45) * gain_margin(sampled(system, shape))
    while np.abs(control.feedback(sampled(system, gain * shape)).poles()).max() >= 1:  # the grid missed a crossover
        gain /= 4
    return system, gain * shape


def sampled(system, compensator):
    return control.c2d(control.ss(system), DT, "zoh") * control.c2d(control.ss(compensator), DT, "tustin")


def response(loop):
    return loop.frequency_response(np.geomspace(0.01, 0.999 * np.pi / DT, 3000))


def gain_margin(loop):
    gains = control.stability_margins(response(loop), returnall=True)[0]
    return gains.min(initial=1000)


@pytest.mark.parametrize("seed", range(8))
def test_step_metrics_equal_step_info(seed):
    system, compensator = random_loop(seed)
    result = plant({"system": system, "dt": DT}, controller=compensator, metrics=METRICS, horizon=1500)
    times, outputs = control.step_response(control.feedback(sampled(system, compensator)), DT * np.arange(1501))
    truth = control.step_info(outputs, times, final_output=1.0)
    truth["Overshoot"] /= 100
    found = {name: result.episodes[f"metrics.{name}"][0] for name in METRICS}
    assert found == pytest.approx({name: truth[name] for name in METRICS}, abs=1e-8)


@pytest.mark.parametrize(("seed", "path"), [(0, "actuator.gain.factor"), (1, "actuator.delay.ms")])
def test_margin_approaches_the_gain_and_delay_margins_as_the_horizon_grows(seed, path):
    system, compensator = random_loop(seed)
    loop = sampled(system, compensator)
    _, phases, _, _, crossovers, _ = control.stability_margins(response(loop), returnall=True)
    truth = gain_margin(loop) if "gain" in path else 1000 * (np.radians(phases % 360) / crossovers).min()
    gaps = []
    for seconds in (10, 160):
        success = {"kind": "settle", "tolerance": 0.02, "steps": "3 s"}
        study = plant_study(
            {"system": system, "dt": DT},
            controller=compensator,
            success=success,
            horizon=f"{seconds} s",
            record="episodes",
        )
        found = situated.margin(study, {path: (0.5 * truth, 1.3 * truth)})
        gaps.append(1 - (found["last_pass"] or 0.5 * truth) / truth)
    assert 0 < gaps[1] < min(0.1, gaps[0] / 4)


def test_a_nonlinear_system_equals_its_own_response():
    def update(time, x, u, params):
        return [x[1], u[0] - params["g"] * np.sin(x[0]) - x[1] + np.cos(time)]

    pendulum = control.nlsys(
        update, lambda time, x, u, params: 2 * x[0], states=2, inputs=1, outputs=1, params={"g": 9.8}
    )
    steady = {"kind": "python", "entry": lambda reading: 3.0}
    result = plant({"system": pendulum}, controller=steady, stack={"body.set.g": 5}, horizon=40)
    accuracy = {"rtol": 1e-11, "atol": 1e-13}
    truth = control.input_output_response(
        pendulum, 0.05 * np.arange(40), 3.0, params={"g": 5}, solve_ivp_kwargs=accuracy
    )
    assert signal(result, "measured") == pytest.approx(truth.outputs, abs=1e-7)


def test_a_matrix_of_transfer_functions_is_the_sum_of_its_entries():
    system = control.tf([[[2], [1, 0]], [[0], [3]]], [[[1, 1], [1, 3, 2]], [[1], [2, 1]]])
    result = plant({"system": system}, controller=lambda reading: [1.0, -2.0], horizon=30)
    for row in range(2):
        steps = [control.step_response(system[row, column], 0.05 * np.arange(30)).outputs for column in range(2)]
        assert signal(result, "measured", row) == pytest.approx(steps[0] - 2 * steps[1], abs=1e-10)
