"""Times with units give what the same counts of steps give."""

import gymnasium
import pytest
from support import Clock, cartpole, plant, plant_study, stored_facts, tracker

import situated


def timed_keys(time):
    return {
        "horizon": time(120),
        "success": {"kind": "settle", "tolerance": 0.2, "steps": time(10)},
        "controller": {"kind": "pid", "kp": 1.5, "ki": 1.2, "execute": time(2)},
        "metrics": {"late": {"kind": "rms", "start": time(20), "stop": time(60)}},
        "seeds": 3,
        "stack": {
            "sensor.delay.steps": time(1),
            "sensor.rate.every": [time(3)],
            "body.bias": {"offset": 0.5, "start": {"uniform": [time(7), time(30)]}, "duration": time(9)},
            "actuator.gain": {"factor": 0.5, "start": time(40), "stop": time(43)},
            "monitor": {"threshold": 0.1, "window": time(4)},
            "operator.delay": time(2),
        },
    }


@pytest.mark.slow
@pytest.mark.parametrize("time", [lambda n: f"{n * 50} ms", lambda n: f"{n / 20}s", lambda n: f"{n * 50_000} us"])
def test_every_key_that_counts_steps_takes_a_time(time):
    timed, counted = plant(**timed_keys(time)), plant(**timed_keys(int))
    assert stored_facts(timed).equals(stored_facts(counted))
    assert timed.to_dict()["arms"] == counted.to_dict()["arms"]
    assert situated.verify(timed, rerun=1, study=plant_study(**timed_keys(time)))


@pytest.mark.slow
def test_a_swept_time_keeps_its_spelling_and_lies_on_a_numeric_axis(tmp_path):
    result = plant(folder=tmp_path, sweep={"sensor.delay.steps": ["1 s", "50 ms"]})
    assert result.arms["arm"].to_list()[1:] == ["sensor.delay.steps=1 s", "sensor.delay.steps=50 ms"]
    assert result.arms["sensor.delay.steps"].to_list() == [None, 20, 1]
    assert sorted(value for share in ("all", "none") for value in result.to_dict()["sweeps"][0][share]) == [1, 20]
    assert situated.verify(tmp_path, rerun=1)


def test_a_measured_period_turns_times_into_steps():
    assert cartpole(horizon="12 s").episodes["steps"].to_list() == [600] * 3


class Paced(Clock):
    def __init__(self, dt=0.1):
        self.dt = dt


def test_each_arm_counts_in_its_own_worlds_steps():
    keys = {"world": Paced, "controller": lambda reading: 0.0, "success": "survive", "seeds": 1, "horizon": "1 s"}
    keys |= {"stack": {"sensor.delay.steps": "200 ms"}, "arms": {"fast": {"world.kwargs.dt": 0.05}}}
    result = situated.run(situated.Study(**keys))
    assert result.episodes["steps"].to_list() == [10, 20]
    assert result.episodes["last_observed"].list.first().to_list() == [9 - 2, 19 - 4]
    with pytest.raises(situated.InputError, match="differs between the arms"):
        situated.run(situated.Study(**keys, metrics={"m": {"kind": "max", "of": "state", "start": "0.5 s"}}))


def test_a_wrapped_stack_takes_times():
    env = situated.wrap(gymnasium.wrappers.TimeLimit(Paced(), 9), {"sensor.delay.steps": "0.2 s"})
    env.reset(seed=0)
    assert [env.step([0.0])[0][0] for _ in range(4)] == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"horizon": "1.02 s"}, r'horizon = "1.02 s".*Use "1 s" \(20 steps\) or "1.05 s" \(21 steps\)'),
        ({"stack": {"sensor.delay.steps": "70 ms"}}, r'sensor.delay.steps.*"50 ms" \(1 step\) or "100 ms"'),
        ({"horizon": "3 weeks"}, 'the unit "weeks" is not known'),
        ({"horizon": "0 s"}, "horizon"),
        ({"horizon": "-1 s"}, "or a time"),
        ({"horizon": "1e99 h"}, "the limit"),
        ({"stack": {"sensor.bias": {"offset": 1, "start": "2 s", "stop": "1 s"}}}, "must come after"),
    ],
)
def test_a_bad_time_names_its_cause(keys, words):
    with pytest.raises(situated.InputError, match=words):
        plant(**keys)


def test_a_world_without_a_period_refuses_times():
    with pytest.raises(situated.InputError, match="this world has none"):
        tracker(horizon="2 s")
