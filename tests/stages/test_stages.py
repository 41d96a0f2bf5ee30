"""Stages on a signal that encodes its own step and channel."""

import pytest
from support import cartpole, channel, clock, line, mentions, tracker

import situated


def observed(stack, index=0):
    return channel(clock(stack=stack).steps(), "observed", index)


@pytest.mark.parametrize(
    ("stack", "index", "expected"),
    [
        ({"sensor.delay.steps": 2}, 1, [100, 100, 100, 101, 102, 103]),
        ({"sensor.delay": {"steps": 2, "fill": "zero"}}, 1, [0, 0, 100, 101, 102, 103]),
        ({"sensor.delay": {"steps": [0, 1, 3], "fill": [7, 8, 9]}}, 2, [9, 9, 9, 200, 201, 202]),
        ({"sensor.delay": {"steps": [3, 1], "channels": [2, 0]}}, 0, [0, 0, 1, 2, 3, 4]),
        ({"sensor.delay": {"steps": 3, "channels": [2]}}, 1, [100, 101, 102, 103, 104, 105]),
        ({"sensor.delay": {"steps": 2, "start": 3, "stop": 5}}, 0, [0, 1, 2, 1, 2, 5]),
        ({"sensor.delay.steps": 10**6}, 1, [100] * 6),
        ({"sensor.delay.steps": 1, "sensor.link": {"kind": "delay", "steps": 2}}, 0, [0, 0, 0, 0, 1, 2]),
        ({"sensor.remap.order": [1, 2, 0]}, 0, [100, 101, 102, 103, 104, 105]),
        ({"sensor.remap": {"order": [1, 0], "channels": [2, 0]}}, 0, [200, 201, 202, 203, 204, 205]),
        ({"sensor.remap.matrix": [[1, 0, 0], [2, 0, -1], [0, 5, 0]]}, 1, [-200, -199, -198, -197, -196, -195]),
        ({"sensor.drift": {"rate": 0.5, "start": 2, "stop": 5}}, 0, [0, 1, 2, 3.5, 5, 5]),
        ({"sensor.deadband.width": 3}, 0, [0, 0, 0, 3, 4, 5]),
        ({"sensor.lag.keep": 0.5}, 1, [100, 100.5, 101.25, 102.125, 103.0625, 104.03125]),
        ({"sensor.lag": {"keep": 0.5, "start": 3}}, 0, [0, 1, 2, 2.125, 3.0625, 4.03125]),
        ({"sensor.quantise.size": [2, 0, 1]}, 0, [0, 0, 2, 4, 4, 4]),
        ({"sensor.rate.every": [1, 4, 1]}, 1, [100, 100, 100, 100, 104, 104]),
        ({"sensor.stuck": {"start": 2, "stop": 5}}, 0, [0, 1, 2, 2, 2, 5]),
        ({"sensor.dropout": {"rate": 1, "start": 3, "stop": 5}}, 0, [0, 1, 2, 2, 2, 5]),
        ({"sensor.dropout": {"rate": 1, "fill": "zero"}}, 1, [100, 0, 0, 0, 0, 0]),
        ({"sensor.delay.steps": 1, "sensor.rate.every": 2}, 0, [0, 0, 0, 2, 2, 4]),
        ({"sensor.gain": {"factor": [2, -1, 3]}}, 1, [-100, -101, -102, -103, -104, -105]),
        ({"sensor.limit": {"min": [2, 0, 0], "max": [4, 1, 1]}}, 0, [2, 2, 2, 3, 4, 4]),
        ({"sensor.limit.max": 7, "sensor.bias.offset": 1, "sensor.gain.factor": 2}, 0, [1, 3, 5, 7, 7, 7]),
        ({"sensor.z": {"kind": "limit", "min": 4}, "sensor.a": {"kind": "limit", "max": 1}}, 0, [4] * 6),
        ({"sensor.delay": {"steps": 1, "fill": "zero"}, "sensor.bias.offset": 10}, 0, [0, 10, 11, 12, 13, 14]),
    ],
)
def test_sensor_stages(stack, index, expected):
    assert observed(stack, index) == expected


def test_the_actuator_delays_before_it_conditions_and_the_body_comes_last():
    stack = {"body.limit.max": 4, "actuator.bias.offset": 0.5, "actuator.delay.steps": 1}
    assert channel(clock(stack=stack).steps(), "applied") == [0.5, 1.5, 2.5, 3.5, 4, 4]


def test_recode_swaps_all_at_once_and_passes_unlisted_symbols():
    steps = line(stack={"sensor.recode.map": {"left": "right", "1": -1}}).steps()
    for state, target, seen in zip(*(channel(steps, name) for name in ("state", "target", "observed")), strict=True):
        assert seen == (state > target) - (state < target)


def test_a_barrier_cancels_a_long_move_both_ways_and_only_while_it_stands():
    stack = {"environment.barrier": {"between": [0, -1], "stop": 2}, "actuator.gain.factor": 2}
    result = line(stack=stack)
    assert channel(result.steps(task=4), "next_state") == [-2, -2, 0, 0]  # from -2 to 0
    assert channel(result.steps(task=2), "next_state") == [1, 1, -1, -1]  # from 1 to -1


def test_a_push_shows_in_the_same_steps_reading_and_stops_at_the_end_of_the_line():
    steps = line(stack={"environment.push": {"start": 1, "size": 9}}).steps(task=4)
    assert channel(steps, "state") == [-2, 2, 1, 0]
    assert channel(steps, "observed") == [1, -1, -1, 0]


def test_success_is_judged_against_the_external_target_not_the_supplied_goal():
    episode = tracker(stack={"goal.bias.offset": 0.5}).episodes.row(0, named=True)
    assert episode["last_observed"] == pytest.approx([0], abs=1e-9)
    assert (episode["outcome"], episode["final_error"]) == ("failure", pytest.approx(0.5))


def test_arrival_waits_for_the_largest_total_delay_of_any_one_channel():
    stack = {"sensor.delay.steps": [1, 2, 0], "sensor.link": {"kind": "delay", "steps": 2, "channels": [0]}}
    result = clock(stack=stack, success={"kind": "arrive", "tolerance": 1000, "target": 0})
    assert result.episodes.select("end", "steps").row(0) == ("arrived", 4)


def test_an_operators_zero_does_not_halt_the_line_but_the_controllers_stay_does():
    result = line(stack={"monitor": {"threshold": 0.5, "initial": 0}})
    steps = result.steps(task=0)
    assert (channel(steps, "sent"), steps["stepped"].to_list()) == ([0, 1, 0], [True, True, False])
    assert result.episodes.select("outcome", "end").row(0) == ("assisted", "halted")


@pytest.mark.parametrize(
    ("run", "stack", "words"),
    [
        (cartpole, {"actuator.delay.steps": 1}, "fill is missing"),
        (cartpole, {"actuator.delay": {"steps": 1, "fill": 2}}, "0 to 1"),
        (cartpole, {"sensor.delay": {"steps": 1, "fill": "frist"}}, 'Did you mean "first"'),
        (cartpole, {"monitor.threshold": 1}, "operator.command is missing"),
        (cartpole, {"sensor.noise.std": [1, 2]}, "2 values for 4"),
        (cartpole, {"sensor.noise": {"std": 1, "channels": [4]}}, "no channel 4"),
        (cartpole, {"sensor.noise": {"std": 1, "channels": ["thta"]}}, 'Did you mean "theta"'),
        (cartpole, {"sensor.noise": {"std": 1, "channels": [2, "theta"]}}, "twice"),
        (cartpole, {"goal.gain.factor": -1}, "no goal"),
        (cartpole, {"sensor.recode.map": {"0": 1}}, "continuous"),
        (tracker, {"environment.barrier.between": [0, 1]}, "has none"),
        (tracker, {"sensor.limit": {"min": 1, "max": 0}}, "no number lies between"),
        (cartpole, {"sensor.remap.order": [0, 1, 2, 4]}, "from 0 to 3"),
        (cartpole, {"sensor.remap.matrix": [[1, 0], [0, 1]]}, "4 rows of 4"),
        (cartpole, {"sensor.remap.matrix": [[1, 0], [0]]}, "all of one length"),
        (tracker, {"sensor.stuck.stop": 3}, "start is missing"),
        (tracker, {"sensor.dropout": {"rate": 0.9, "burst": 2}}, "cannot lose a share"),
        (tracker, {"sensor.limit": {}}, "min, max or both"),
        (line, {"environment.barrier.between": [-1, 1]}, "neighbouring"),
        (line, {"environment.barrier.between": [2, 3]}, "neighbouring"),
        (line, {"environment.push.size": 0.5}, "whole number"),
        (line, {"sensor.recode.map": {"left": "step-left"}}, 'unknown symbol "step-left"'),
        (tracker, {"environment.push": {"size": 1, "start": 1, "stop": 9}}, "once"),
    ],
)
def test_a_stage_that_does_not_fit_its_world_is_refused(run, stack, words):
    with pytest.raises(situated.InputError, match=words):
        run(stack=stack)


@pytest.mark.parametrize(
    ("stack", "words"),
    [
        ({"sensor.bias": {"offset": 1, "start": 40}}, "never acts"),
        ({"operator.kind": "none"}, "no monitor"),
        ({"actuator.noise": {"std": 0.1, "generator": "mulberry32"}}, "not independent"),
    ],
)
def test_what_is_declared_and_cannot_act_as_meant_is_a_warning(stack, words):
    assert mentions(tracker(stack=stack, seeds=1), words)
