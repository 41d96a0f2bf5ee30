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
