"""What follows from a stack's keys alone: whether a stage acts, whether it draws, and when it disturbs."""

from math import inf
from types import SimpleNamespace

import pytest

from situated.analysis.stacks import Disturbance, acting_stages, disturbances_of, find_surely_random, grace_of, is_idle

ZERO_AT_ZERO = "backlash.width bias.offset blur.sigma corrupt.rate deadband.width delay.steps delay.ms drift.rate "
ZERO_AT_ZERO += "dropout.rate inference.steps inference.ms lag.keep lag.ms noise.std occlude.share push.size "
ZERO_AT_ZERO += "push.force push.torque quantise.size shift.pixels"
IDLE_AND_ACTING = [
    *((*path.split("."), 0, 1) for path in ZERO_AT_ZERO.split()),
    ("brightness", "factor", 1, 0),
    ("gain", "factor", [1, 1], [1, 2]),
    ("rate", "every", 1, 2),
    ("limit", "min", -inf, 0),
    ("limit", "max", inf, 0),
    ("slew", "per_second", inf, 0),
    ("scale", "mass", 1, 2),
    ("stuck", "duration", 1, 2),
    ("stuck", "stop", 6, 7),
    ("remap", "order", [0, 1], [1, 0]),
    ("remap", "matrix", [[1, 0], [0, 1]], [[1, 0], [1, 1]]),
    ("delay", "jitter", [0, 0], [0, 1]),
    ("delay", "jitter", {"values": [0, 3], "weights": [1, 0]}, {"values": [0, 3], "weights": [1, 1]}),
]


def surely_random(stacks, draws_keyed=False):
    evidence = SimpleNamespace(
        declared_arms={name: {"stack": stack} for name, stack in stacks.items()},
        repeatability={"policy": SimpleNamespace(draws_keyed=draws_keyed)},
    )
    return find_surely_random(evidence, "policy", list(stacks))


def test_a_stage_is_idle_at_its_neutral_value():
    assert [(kind, key) for kind, key, idle, _ in IDLE_AND_ACTING if not is_idle(kind, {key: idle, "start": 5})] == []


def test_a_stage_acts_at_any_other_value():
    assert [(kind, key) for kind, key, _, acting in IDLE_AND_ACTING if is_idle(kind, {key: acting, "start": 5})] == []


def test_only_the_stages_of_a_stack_that_may_act_are_listed():
    stack = {"world.kwargs": {"g": 9}, "monitor": {}, "sensor.gain": {"factor": 1}, "sensor.own": {"kind": "python"}}
    assert [stage.path for stage in acting_stages({"stack": stack})] == ["sensor.own"]


def test_an_arm_is_surely_random_only_if_chance_decides_what_a_stage_does():
    drawing = {
        "noise": {"sensor.noise": {"std": 1}},
        "drawn start": {"sensor.bias": {"offset": 1, "start": {"uniform": [2, 3]}}},
        "random push": {"body.push": {"force": 1, "direction": "random"}},
        "some lost": {"sensor.dropout": {"rate": [1, 0.5]}},
        "some corrupted": {"actuator.corrupt": {"rate": 0.5, "to": 0}},
        "jitter": {"sensor.delay": {"jitter": [1, 2]}},
    }
    fixed = {
        "no noise": {"sensor.noise": {"std": 0}},
        "one start": {"sensor.bias": {"offset": 1, "start": {"uniform": [2, 2]}}},
        "aimed push": {"body.push": {"force": 1, "direction": [0, 1, 0]}},
        "all lost": {"sensor.dropout": {"rate": [1, 0]}},
        "all corrupted": {"actuator.corrupt": {"rate": 1, "to": 0}},
        "one delay": {"sensor.delay": {"jitter": [2, 2]}},
    }
    assert surely_random(drawing | fixed) == list(drawing)


@pytest.mark.parametrize(("draws_keyed", "expected"), [(True, ["both"]), (False, [])])
def test_keyed_draws_are_sure_only_on_an_arm_that_has_all_of_the_code(draws_keyed, expected):
    stage = {"sensor.python": {"entry": "own.py:stage"}}
    operator = {"operator": {"controller": {"entry": "own.py:fallback"}}}
    no_code = {"world.kwargs": {"entry": "north"}, "sensor.gain": {"factor": 2}}
    stacks = {"stage": stage, "operator": operator, "both": stage | operator, "neither": no_code}
    assert surely_random(stacks, draws_keyed) == expected


def test_the_disturbances_are_the_pushes_and_the_stages_with_a_start():
    stack = {
        "sensor.noise": {"std": 1},
        "sensor.bias": {"offset": 1, "start": {"uniform": [3, 8]}, "duration": 4},
        "body.push": {"size": 1},
        "body.set": {"mass": 2, "start": 5, "stop": 9},
    }
    arm = {"stack": stack, "quantities": [["sensor.noise", "std"], ["sensor.bias", "start"]]}
    assert list(disturbances_of(arm)) == [
        Disturbance("sensor.bias", first=3, drawn=2, length=4, stop=None, is_sure=True),
        Disturbance("body.push", first=0, drawn=None, length=1, stop=None, is_sure=True),
        Disturbance("body.set", first=5, drawn=None, length=None, stop=9, is_sure=False),
    ]


@pytest.mark.parametrize(
    ("push", "length"),
    [
        ({"size": 1, "stop": 1}, 1),
        ({"force": 1}, 1),
        ({"force": 1, "duration": 3}, 3),
        ({"force": 1, "stop": 3}, None),
        ({"force": 1, "duration": 3, "every": 5}, None),
    ],
)
def test_a_push_lasts_one_step_unless_it_is_a_longer_force_or_comes_again(push, length):
    (disturbance,) = disturbances_of({"stack": {"body.push": push}, "quantities": []})
    assert disturbance.length == length


@pytest.mark.parametrize(
    ("monitor", "grace"),
    [({}, 2), ({"reads": "measured", "window": 5}, 5), ({"reads": "observed"}, 2 + 7), ({"sees": ["observed"]}, 2 + 7)],
)
def test_a_monitor_behind_the_sensors_delay_gets_that_much_more_grace(monitor, grace):
    assert grace_of({"stack": {"monitor": monitor}, "sensor_delay": 7}) == grace
