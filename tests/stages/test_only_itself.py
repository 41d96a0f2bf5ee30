"""A fault measures only itself: it begins where the loop is, and reaches only what it is a fault of."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from crafts import Mass, plain_states, run, states_of, study_of
from gymnasium.spaces import Box
from support import channel, mentions

import situated

HOVERING = partial(Mass, thrust=(0, 20), gravity=9.81, start=0.02, arena=0.1)


def hover(reading):
    return np.array([9.81 - 4 * reading[0] - 3 * reading[1]])


@pytest.mark.parametrize(
    ("thrust", "fill"), [((0, 20), None), ((1, np.inf), None), ((-20, 20), 0), ((-np.inf, np.inf), 0)]
)
def test_a_delay_begins_from_zero_only_where_the_range_is_centred_on_it(thrust, fill):
    make = partial(HOVERING, thrust=thrust)
    result = run(make, hover, stack={"actuator.delay.steps": 4}, horizon=30)
    assert np.array_equal(states_of(result), plain_states(make(), hover, 30, late=4, fill=fill))


@pytest.mark.parametrize("stage", [{"slew.per_second": 5}, {"backlash.width": 1}, {"inference.steps": 2}])
def test_no_stage_with_a_memory_begins_with_the_motors_off(stage):
    applied = channel(run(HOVERING, hover, stack={"actuator": stage}, horizon=3).steps(), "applied")
    assert applied[0] == hover([0.02, 0])[0]


def test_a_fill_of_zero_can_still_be_asked_for():
    result = run(HOVERING, hover, stack={"actuator.delay": {"steps": 4, "fill": "zero"}}, horizon=30)
    assert np.array_equal(states_of(result), plain_states(HOVERING(), hover, 30, late=4, fill=0))


@pytest.mark.slow
@pytest.mark.parametrize("thrust", [(0, 20), (-20, 20)])
def test_a_scan_finds_one_delay_margin_at_the_sensor_and_the_actuator_of_a_hovering_craft(thrust):
    make = partial(HOVERING, thrust=thrust)
    edge = next(late for late in range(50) if len(plain_states(make(), hover, 200, late=late)) < 200)
    faults = situated.scan(study_of(make, hover), only=["sensor-delay", "actuator-delay"])["faults"]
    assert [fault["first_fail"] for fault in faults.values()] == [20 * edge] * 2


@pytest.mark.slow
def test_a_scan_keeps_zero_where_the_world_rests_under_it():
    assert situated.scan(study_of(Mass), only="actuator-delay")["faults"]["actuator-delay"]["with"] == {}


def test_an_operators_zero_outside_the_range_is_refused():
    with pytest.raises(situated.InputError, match=r"operator\.command is missing"):
        run(partial(HOVERING, thrust=(5, 20)), hover, stack={"monitor.threshold": 1})


def test_an_operators_last_command_on_the_first_step_is_no_zero_outside_the_range():
    monitor = {"kind": "python", "entry": lambda x, batch: np.ones(batch.size), "threshold": 0}
    stack = {"monitor": monitor, "operator.command": "last"}
    result = run(partial(HOVERING, thrust=(5, 20)), hover, stack=stack, horizon=2)
    assert channel(result.steps(), "sent") == [hover([0.02, 0])[0]] * 2


class Remembering(gymnasium.Wrapper):
    """Adds its last two actions to the reading, each times `scale`."""

    def __init__(self, scale=1.0):
        super().__init__(Mass())
        self.observation_space = Box(-np.inf, np.inf, (4,), np.float64)
        self._scale = scale

    def reset(self, **arguments):
        self._actions = [0.0, 0.0]
        return np.r_[self.env.reset(**arguments)[0], self._actions], {}

    def step(self, action):
        reading, *rest = self.env.step(action)
        self._actions = [self._scale * action[0], self._actions[0]]
        return np.r_[reading, self._actions], *rest


def smoothed(reading):
    return np.array([0.5 * reading[2] + 0.1 * reading[3] - 5 * reading[0] - 2 * reading[1]])


def late_by_three(channels):
    def sense(readings):
        observed = readings[-1].copy()
        observed[channels] = readings[max(0, len(readings) - 4)][channels]
        return observed

    return sense


@pytest.mark.parametrize(
    ("world", "keys", "delayed"),
    [
        ({}, {}, [0, 1]),
        ({"not_sensors": []}, {}, [0, 1, 2, 3]),
        ({}, {"channels": [0, 2]}, [0, 2]),
        ({}, {"steps": [3, 3, 3, 3]}, [0, 1, 2, 3]),
    ],
)
def test_a_sensor_stage_skips_last_actions_unless_it_is_told_otherwise(world, keys, delayed):
    result = run(Remembering, smoothed, world, stack={"sensor.delay": {"steps": 3} | keys}, horizon=40)
    assert np.array_equal(states_of(result), plain_states(Remembering(), smoothed, 40, sense=late_by_three(delayed)))
    assert mentions(result, "[2,3]", "last action") == (delayed == [0, 1])


def test_wrap_skips_last_actions_too():
    wrapped = situated.wrap(Remembering(), {"sensor.delay.steps": 3})
    expected = plain_states(Remembering(), smoothed, 40, sense=late_by_three([0, 1]))
    assert np.array_equal(plain_states(wrapped, smoothed, 40), expected)


def test_a_multiple_of_the_last_action_may_be_a_sensor_and_is_refused():
    make, stack = partial(Remembering, 0.25), {"sensor.delay.steps": 3}
    with pytest.raises(situated.InputError, match=r"\[2,3\].*world\.not_sensors"):
        run(make, smoothed, stack=stack)
    with pytest.raises(situated.InputError, match=r"world\.not_sensors"):
        situated.scan(study_of(make, smoothed), only="sensor-delay")
    result = run(make, smoothed, {"not_sensors": [2, 3]}, stack=stack, horizon=40)
    assert np.array_equal(states_of(result), plain_states(make(), smoothed, 40, sense=late_by_three([0, 1])))


def test_a_one_hot_code_of_the_last_action_is_skipped():
    class Coded(gymnasium.Wrapper):
        observation_space = Box(-np.inf, np.inf, (5,), np.float32)

        def reset(self, **arguments):
            return np.r_[self.env.reset(**arguments)[0], 0, 0, 0].astype(np.float32), {}

        def step(self, action):
            reading, *rest = self.env.step(action)
            return np.r_[reading, np.eye(3)[action]].astype(np.float32), *rest

    result = run(lambda: Coded(gymnasium.make("MountainCar-v0")), lambda _: 2, stack={"sensor.noise.std": 1}, seeds=1)
    assert result.steps()["observed"][1].to_list()[2:] == [0, 0, 1]


INTEGRATOR = {"a": [[0]], "b": [[1]], "c": [[1]], "dt": 0.1, "start": [0], "target": 10}


def integrator(stack, **world):
    keys = {"controller": {"kind": "proportional", "gain": 1}, "success": "final", "horizon": 300, "seeds": 2}
    return situated.run(situated.Study(world=INTEGRATOR | world, stack=stack, **keys))


@pytest.mark.parametrize(
    "stack",
    [
        {"sensor.gain.factor": 1.25},
        {"sensor.limit.max": 9.5},
        {"sensor.quantise.size": 3},
        {"sensor.dropout": {"rate": 0.3, "fill": "zero"}},
        {"sensor.delay.steps": 4, "goal.bias": {"offset": 1, "start": 20}},
    ],
)
def test_a_linear_worlds_sensor_measures_the_output_as_a_plants_does(stack):
    linear, plant = integrator(stack, kind="linear", continuous=True), integrator(stack, kind="plant")
    assert np.allclose(states_of(linear), states_of(plant), rtol=1e-9)


@pytest.mark.parametrize(("senses", "final"), [({}, 8), ({"senses": "error"}, 10)])
def test_a_sensor_that_reads_a_quarter_high_stops_the_output_at_four_fifths(senses, final):
    result = integrator({"sensor.gain.factor": 1.25}, kind="linear", continuous=True, **senses)
    assert states_of(result)[-1, 0] == pytest.approx(final)
