"""What a built-in controller is told of its target and its period."""

import numpy as np
import pytest
from crafts import Mass, plain_states, run, states_of

import situated

GAINS = {"kind": "linear", "gains": [[25, 7]]}
AT_A_HALF = {"kind": "settle", "channels": [0], "target": 0.5, "tolerance": 0.01, "steps": 20}


def aimed_at(place):
    return lambda reading: np.array([-25 * (reading[0] - place) - 7 * reading[1]])


@pytest.mark.parametrize(
    ("controller", "stack", "place"),
    [
        ({}, {}, 0.5),
        ({"setpoint": 0}, {}, 0),
        ({"setpoint": [0.3, 0]}, {}, 0.3),
        ({}, {"sensor.bias.offset": [-0.5, 0]}, 0.5),
        ({}, {"sensor.bias.offset": [0.1, 0]}, 0.4),
    ],
)
def test_a_regulator_holds_the_rules_target(controller, stack, place):
    result = run(Mass, GAINS | controller, success=AT_A_HALF, stack=stack)
    assert np.allclose(states_of(result), plain_states(Mass(), aimed_at(place), 200))


def test_a_reading_that_is_already_an_error_is_left_as_it_is():
    class Compared(Mass):
        def reset(self, **arguments):
            return super().reset(**arguments)[0] - [0.5, 0], {}

        def step(self, action):
            reading, *rest = super().step(action)
            return reading - [0.5, 0], *rest

    assert np.allclose(states_of(run(Compared, GAINS, success=AT_A_HALF)), plain_states(Mass(), aimed_at(0.5), 200))


@pytest.mark.slow
def test_a_level_that_is_read_through_noise_is_held_at_the_target():
    class Tank:
        commands, dt, horizon = 1, 0.1, 300

        def start(self, batch):
            return np.full((batch.size, 1), 0.2)

        def read(self, level, batch):
            return level + 0.02 * batch.normal(1)

        def step(self, level, inflow, batch):
            return level + self.dt * (inflow - 0.5 * level)

    success = {"kind": "settle", "target": 1.0, "tolerance": 0.05, "steps": 50}
    result = situated.run(
        situated.Study(world=Tank, controller={"kind": "pid", "kp": 2, "ki": 1}, success=success, seeds=5)
    )
    assert result.arms["autonomous"].item() == 5
    assert "[1.0]" in result.to_dict()["conditions"]["setpoint"]


@pytest.mark.slow
def test_a_reading_in_other_units_than_the_target_needs_its_setpoint():
    class InCentimetres:
        commands, dt, horizon = 1, 0.1, 300

        def start(self, batch):
            return np.full((batch.size, 1), 0.2)

        def read(self, level, batch):
            return 100 * level

        def step(self, level, inflow, batch):
            return level + self.dt * (inflow - 0.5 * level)

    def successes(**keys):
        controller = {"kind": "pid", "kp": 0.02, "ki": 0.01} | keys
        success = {"kind": "final", "target": 1.0, "tolerance": 0.05}
        result = situated.run(situated.Study(world=InCentimetres, controller=controller, success=success, seeds=1))
        return result.arms["autonomous"].item()

    with pytest.raises(situated.InputError, match="setpoint is missing"):
        successes()
    assert successes(setpoint=100) == 1


def test_a_stage_of_your_own_may_subtract_the_target_so_it_must_be_stated():
    with pytest.raises(situated.InputError, match="setpoint is missing"):
        run(Mass, GAINS, success=AT_A_HALF, stack={"sensor.own": {"kind": "python", "entry": lambda x: x}})


def commands_of(**keys):
    world = {"kind": "linear", "a": [[0]], "b": [[0]], "c": [[1]], "continuous": True, "dt": 0.1, "start": 1}
    study = situated.Study(world=world, controller={"kind": "pid", "ki": 1} | keys, success="final", horizon=4)
    return situated.run(study).steps()["command"].list.first().to_list()


def test_a_pid_whose_period_is_not_that_of_its_calls_is_refused():
    with pytest.raises(situated.InputError, match=r"execute.*assumed_dt"):
        commands_of(dt=0.2)


def test_a_pid_may_run_at_its_own_rate():
    assert commands_of(dt=0.2, execute=2) == pytest.approx([-0.2, -0.2, -0.4, -0.4])


def test_a_pid_may_be_declared_to_assume_the_wrong_period():
    assert commands_of(assumed_dt=0.2) == pytest.approx([-0.2, -0.4, -0.6, -0.8])
