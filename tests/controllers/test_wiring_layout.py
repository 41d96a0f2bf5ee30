"""What a wiring accepts, and how it describes its input and its action. It needs no simulator."""

from pathlib import Path

import numpy as np
import pytest
from handmade import world_of

from situated.controllers.base import Plant
from situated.controllers.python import Python
from situated.controllers.wired import Wired
from situated.controllers.wiring import parse_wiring
from situated.controllers.wiring_action import fit_action
from situated.controllers.wiring_terms import FittedTerm, Moment, TermContext
from situated.core.errors import InputError
from situated.core.robot import RobotSpec
from situated.core.signals import Signal, vector_signal
from situated.usercode.loading import UserCode

READING = {"of": "reading"}
JOINTS = {"hip": 0.0, "knee": 0.0, "ankle": 0.0}
ROBOT = world_of(
    3, command=vector_signal(3, tuple(JOINTS)), robot=RobotSpec(joints=JOINTS, base=None, sensors=(), drawing=None)
)


def wiring_of(*terms, **keys):
    return parse_wiring({"terms": list(terms), **keys})


def wire(*terms, **keys):
    controller = Python(entry=lambda inputs: inputs, batched=True)
    with UserCode(Path.cwd()) as code:
        return Wired(controller, wiring_of(*terms, **keys), ROBOT, Plant.of(ROBOT), code)


def two_keys(*keys):
    return Signal({key: vector_signal(1).structure for key in keys})


@pytest.mark.parametrize(
    ("order", "expected"), [("term", [[[0, 5]], [[6, 7]]]), ("frame", [[[0, 2], [4, 6]], [[3, 3], [7, 7]]])]
)
def test_the_layout_gives_each_terms_runs_of_positions(order, expected):
    policy = wire(READING | {"history": 2}, READING | {"history": 2, "channels": [0]}, history_order=order)
    assert [term["positions"] for term in policy.layout()] == expected


def test_each_input_counts_its_own_positions():
    policy = wire(*(READING | {"input": name} for name in "aba"))
    assert [term["positions"] for term in policy.layout()] == [[[0, 2]], [[0, 2]], [[3, 5]]]


def test_each_driven_joint_names_its_output_and_its_scale():
    assert wire(READING, joints=["ankle", "hip"], action_scale=[2, 3]).actions() == {2: (0, 2), 0: (1, 3)}


def test_a_wide_input_limits_a_batch_to_a_whole_number_of_lanes():
    assert isinstance(wire(READING | {"history": 1000}).most_lanes, int)


@pytest.mark.parametrize(
    ("world", "keys", "bound"),
    [
        (world_of(), {}, np.inf),
        (world_of(), {"action_scale": 2}, 1),
        (world_of(), {"action_offset": 2}, 1),
        (ROBOT, {}, 1),
    ],
)
def test_a_network_answers_in_the_commands_range_only_if_its_output_is_the_command(world, keys, bound):
    signal = fit_action(wiring_of(READING, **keys), world, 1).signal
    assert (signal.low[0], signal.high[0]) == (-bound, bound)


@pytest.mark.parametrize(("command", "chunk"), [(vector_signal(2), 2), (two_keys("arm", "hand"), 1)])
def test_a_command_may_come_in_chunks_or_in_parts(command, chunk):
    assert fit_action(wiring_of(READING), world_of(command=command), chunk).width == 2


def test_chunks_of_a_command_in_parts_are_refused():
    with pytest.raises(InputError, match="chunks of one array"):
        fit_action(wiring_of(READING), world_of(command=two_keys("arm", "hand")), 2)


@pytest.mark.parametrize(
    ("term", "keys", "expected"),
    [
        ({"of": "joint_pos"}, {}, 10),
        ({"of": "joint_vel"}, {"pose": 3}, 4),
        ({"of": "joint_vel", "scale": 2}, {}, 8),
        ({"of": "joint_vel", "clip": [1, 1]}, {}, 1),
    ],
)
def test_a_key_is_changed_only_by_what_is_declared_for_it(term, keys, expected):
    wiring = wiring_of(term, **keys)
    context = TermContext(wiring, world_of(reading=two_keys("joint_pos", "joint_vel")), action_width=1, dt=None)
    moment = Moment(np.array([[10.0], [4.0]]), last_action=np.zeros((1, 1)), periods=0)
    assert FittedTerm(wiring.terms[0], context).frame(moment).item() == expected


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ([], "at least one term"),
        ([READING | {"input": "a"}, READING], "all or none"),
        ([READING | {"clip": [2, 1]}], r"\[low, high\]"),
        ([READING | {"period": 1}], "no other term takes period"),
        ([READING | {"at": [0, 0, 1]}], "at goes with base_lin_vel"),
    ],
)
def test_terms_that_make_no_sense_are_refused_without_a_world(terms, words):
    with pytest.raises(InputError, match=words):
        wiring_of(*terms)
