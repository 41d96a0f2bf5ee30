"""`pid` and `lti`, against SciPy's filters and the rules that the manual states."""

import numpy as np
import pytest
from scipy import signal as systems
from support import plant, signal, tracker

import situated

WAVE = {"target": {"sine": {"amplitude": 1, "period": 1.7, "offset": 0.4}}, "start": 0.2}


def errors(result):
    return signal(result, "observed", 1) - signal(result, "observed", 0)


@pytest.mark.parametrize("derivative", ["error", "output"])
@pytest.mark.parametrize("filter_ms", [0, 80])
def test_a_pid_is_its_three_filters(derivative, filter_ms):
    gains = {"kind": "pid", "kp": 2, "ki": 1, "kd": 0.3, "derivative": derivative, "filter_ms": filter_ms}
    result, lag = plant(WAVE, controller=gains), filter_ms / 1000
    error = errors(result)
    differenced = error if derivative == "error" else 0.2 - signal(result, "observed")
    slope = systems.lfilter([1, -1], [lag + 0.05, -lag], differenced)
    assert signal(result, "command") == pytest.approx(2 * error + 0.05 * error.cumsum() + 0.3 * slope)


def test_off_a_plant_a_pid_keeps_the_bits_of_the_first_release():
    result = tracker(
        controller={"kind": "pid", "kp": 0.3, "ki": 0.07, "kd": 0.11, "dt": 0.3},
        stack={"sensor.noise.std": 0.1},
        seeds=1,
    )
    error = signal(result, "observed")
    terms = 0.3 * error + 0.07 * (0.3 * error).cumsum() + 0.11 * (np.diff(error, prepend=error[0]) / 0.3)
    assert signal(result, "command").tolist() == (-terms).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
def test_limits_stop_the_integral_winding_up(sign):
    """The target is out of reach for 5 s. A wound-up integral would then hold the command at its limit."""
    world = {"num": sign, "den": [1, 1], "target": {"times": [0, 5], "values": [10, 0.5]}}
    pi = {"kind": "pid", "kp": 2 * sign, "ki": 3 * sign}
    clamped = plant(world, controller=pi | {"limits": [-1, 1]})
    clipped = plant(world, controller=pi, stack={"actuator.limit": {"min": -1, "max": 1}})
    assert set(signal(clamped, "command")[:100]) == {sign}
    assert sign * signal(clamped, "command")[100] < 0
    assert set(signal(clipped, "applied")) == {sign}
    assert clamped.episodes["final_error"][0] < 0.01


def test_an_integral_that_would_pass_the_limit_in_one_step_still_reaches_it():
    result = plant({"target": 10}, controller={"kind": "pid", "ki": 100, "limits": [-1, 1]}, horizon=5)
    assert signal(result, "command").tolist() == [1] * 5


@pytest.mark.parametrize(
    ("num", "den"), [([3, 2], [1, 6]), ([1, 2, 2], [0.1, 1, 0]), ([0.7], [1]), ([0, 2], [1, 3, 2, 0])]
)
def test_a_continuous_compensator_follows_tustins_rule(num, den):
    result = plant(WAVE, controller={"kind": "lti", "num": num, "den": den})
    assert signal(result, "command") == pytest.approx(
        systems.lfilter(*systems.bilinear(num, den, 20), errors(result)), abs=1e-9
    )


def test_matrices_a_system_and_discrete_coefficients_are_the_same_compensator():
    lead = systems.lti([3, 2], [1, 6])
    matrices = {name: getattr(lead.to_ss(), name.upper()) for name in "abcd"}
    forms = [lead, {"kind": "lti", **matrices}, lead.to_discrete(0.05, "bilinear")]
    first, *others = (signal(plant(WAVE, controller=form), "command") for form in forms)
    for other in others:
        assert other == pytest.approx(first)


def test_a_compensator_that_runs_less_often_is_discretised_for_that_period():
    result = plant(WAVE, controller={"kind": "lti", "num": [3, 2], "den": [1, 6], "execute": "100 ms"})
    expected = systems.lfilter(*systems.bilinear([3, 2], [1, 6], 10), errors(result)[::2])
    assert signal(result, "command") == pytest.approx(expected.repeat(2))


@pytest.mark.parametrize("controller", [{"kind": "proportional", "gain": 2}, {"kind": "linear", "gains": [2]}])
def test_other_built_in_controllers_get_the_output_minus_the_goal(controller):
    result = plant(WAVE, controller=controller)
    assert signal(result, "command") == pytest.approx(2 * errors(result))


@pytest.mark.parametrize(
    ("controller", "words"),
    [
        ({"kind": "lti", "num": [1, 1], "den": [1]}, "improper"),
        ({"kind": "lti", "num": [1], "den": [1, -40]}, "Tustin's rule fails"),
        ({"kind": "lti", "num": [1], "den": [1, 0], "continuous": False, "dt": 0.1}, "designed for a period of 0.1 s"),
        ({"kind": "lti", "d": [[1, 2]]}, r"2 error\(s\)"),
        ({"kind": "pid", "kp": 1, "limits": [1, -1]}, "the lowest and the highest"),
    ],
)
def test_bad_input_names_its_cause(controller, words):
    with pytest.raises(situated.InputError, match=words):
        plant(controller=controller)
