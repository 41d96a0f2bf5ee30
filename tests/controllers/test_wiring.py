"""A wiring on a world that is no robot, whose reading (t, 100 + t, 200 + t) tells which step it came from."""

import numpy as np
import pytest
from support import Clock, channel, clock

import situated


def wired(*terms, controller=(), wiring=(), **keys):
    """Also returns what the network was fed. It answers with its own count of calls."""
    fed = []

    def network(inputs):
        fed.append(inputs.tolist())
        count = inputs[0] + 1
        return [[count], [count + 0.5]] if "chunk" in controller else [count]

    table = {"kind": "python", "entry": network, "wiring": {"terms": list(terms)} | dict(wiring)} | dict(controller)
    return clock(controller=table, **keys), fed


def test_a_term_goes_through_offset_clip_scale_and_history():
    term = {"of": "reading", "channels": [0, 2], "offset": [0, 200], "clip": [[0, 9], [1, 2]], "scale": [1, 10]}
    _, fed = wired(term | {"history": 2}, horizon=4)
    assert fed[-4:] == [[0, 10, 0, 10], [0, 10, 1, 10], [1, 10, 2, 20], [2, 20, 3, 20]]


def test_a_sensor_delay_reaches_neither_the_last_action_nor_the_clock():
    result, fed = wired(
        {"of": "reading", "channels": [0]},
        {"of": "last_action"},
        {"of": "clock", "period": 2},
        wiring={"action_scale": 10, "action_offset": 1, "action_clip": [0, 25]},
        world={"kind": "gymnasium", "entry": Clock, "dt": 0.5},
        stack={"sensor.delay.steps": 2},
        horizon=5,
    )
    expected = [[0, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, -1], [1, 1, -1, 0], [2, 2, 0, 1]]
    assert np.array(fed[-5:]) == pytest.approx(np.array(expected))
    assert channel(result.steps(), "command") == [11, 11, 11, 21, 25]


def test_with_chunks_the_last_action_is_the_last_that_was_executed():
    result, fed = wired({"of": "reading", "channels": [0]}, {"of": "last_action"}, controller={"chunk": 2})
    assert fed[-3:] == [[0, 0], [2, 1.5], [4, 3.5]]
    assert channel(result.steps(), "command") == [1, 1.5, 3, 3.5, 5, 5.5]


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ({"of": "joint_pos"}, "joint_pos.*last_action"),
        ({"of": "clock"}, "needs period"),
        ({"of": "clock", "period": 1}, "step period"),
        ({"of": "reading", "scale": [1, 2]}, "scale"),
        ({"of": "reading", "history": 10**6}, "history"),
    ],
)
def test_a_bad_term_is_refused(term, words):
    with pytest.raises(situated.InputError, match=words):
        wired(term)


STEP = {"of": "reading", "channels": [0]}
TIMED = {"kind": "gymnasium", "entry": Clock, "dt": 0.5}


def test_channels_are_fed_in_the_order_that_they_are_named():
    _, fed = wired({"of": "reading", "channels": [2, 0]}, horizon=2)
    assert fed[-2:] == [[200, 0], [201, 1]]


def test_a_clip_of_one_number_bounds_both_ways():
    _, fed = wired(STEP | {"offset": 2, "clip": 1.5}, horizon=5)
    assert fed[-5:] == [[-1.5], [-1], [0], [1], [1.5]]


def test_a_history_of_zero_is_the_present_frame():
    _, fed = wired(STEP | {"history": 0}, horizon=2)
    assert fed[-2:] == [[0], [1]]


@pytest.mark.parametrize(
    ("order", "expected"), [("term", [0, 1, 2, 100, 101, 102]), ("frame", [0, 100, 1, 101, 2, 102])]
)
def test_histories_are_laid_out_by_term_or_by_frame(order, expected):
    terms = [{"of": "reading", "channels": [index], "history": 3} for index in (0, 1)]
    _, fed = wired(*terms, wiring={"history_order": order}, horizon=3)
    assert fed[-1] == expected


def test_frames_cannot_be_laid_out_from_histories_of_two_lengths():
    with pytest.raises(situated.InputError, match="same history for every term"):
        wired(STEP | {"history": 2}, STEP, wiring={"history_order": "frame"})


def test_a_slow_controllers_history_may_be_declared_to_hold_steps():
    _, fed = wired(STEP | {"history": 3}, controller={"execute": 4}, wiring={"history_of": "steps"}, horizon=9)
    assert fed[-3:] == [[0, 0, 0], [2, 3, 4], [6, 7, 8]]


def test_a_clock_starts_at_its_phase():
    _, fed = wired({"of": "clock", "period": 2, "phase": 0.25}, world=TIMED, horizon=3)
    assert np.array(fed[-3:]) == pytest.approx(np.array([[1, 0], [0, -1], [-1, 0]]))


def test_a_clock_keeps_time_under_a_slow_controller():
    cosine = {"of": "clock", "period": "4 s", "channels": [1]}
    _, fed = wired(cosine, controller={"execute": 2}, world=TIMED, horizon=6)
    assert np.ravel(fed[-3:]) == pytest.approx([1, 0, -1])


def test_a_warm_up_holds_the_offset_and_starts_no_history():
    terms = [STEP | {"history": 2}, {"of": "last_action"}]
    result, fed = wired(*terms, wiring={"warm_up": 2, "action_offset": 7}, horizon=4)
    assert fed[-2:] == [[2, 2, 0], [2, 3, 3]]
    assert channel(result.steps(), "command") == [7, 7, 10, 10]


def test_each_term_goes_to_the_input_that_it_names():
    fed = []

    def network(inputs):
        fed.append({name: values.tolist() for name, values in inputs.items()})
        return [0.0]

    terms = [{"of": "reading", "channels": [index], "input": name} for index, name in enumerate("aba")]
    clock(controller={"kind": "python", "entry": network, "wiring": {"terms": terms}}, horizon=2)
    assert fed[-1] == {"a": [1, 201], "b": [101]}
