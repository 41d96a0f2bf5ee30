"""A wiring on a described robot with three joints, against values worked out by hand. It needs no simulator."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from situated.controllers.base import Plant, WrongInputSize
from situated.controllers.python import Python
from situated.controllers.wired import Wired
from situated.core.errors import InputError, prefix_errors
from situated.core.lanes import Lanes
from situated.core.robot import RobotSpec
from situated.core.signals import Signal, vector_signal
from situated.core.spec import WorldSpec
from situated.usercode.loading import UserCode

POSE = {"hip": 1.0, "knee": 2.0, "ankle": 3.0}
READING = {"joint_pos": [10, 20, 30], "joint_vel": [4, 5, 6], "base_lin_vel": [1, 2, 3], "base_ang_vel": [0, 0, 2]}
ROBOT = WorldSpec(
    state=vector_signal(1),
    reading=Signal({key: vector_signal(3).structure for key in READING}),
    command=replace(vector_signal(3, tuple(POSE)), at_rest=np.array(list(POSE.values()))),
    horizon=1,
    task_family="robot",
    robot=RobotSpec(joints=POSE, base=None, sensors=(), drawing=None),
    commands_positions=True,
)
POSITIONS = {"of": "joint_pos"}
ROTATED = ["ankle", "hip", "knee"]
"""An order that is not its own inverse, so that applying it backwards shows."""


def step_once(term, answer=(0, 0, 0), world=ROBOT, **wiring):
    """Give what the network is fed on `READING`, and the command that its `answer` becomes."""
    fed = []

    def network(inputs):
        fed.extend(inputs.tolist())
        return answer

    controller = Python(entry=network, wiring={"terms": [term], **wiring})
    lanes = Lanes(np.zeros(1, np.int64), np.zeros(1, np.int64))
    observed = np.array(list(READING.values()), np.float64).reshape(-1, 1)
    with UserCode(Path.cwd()) as code:
        policy = Wired(controller, controller.parsed_wiring(), world, Plant.of(world), code)
        command = policy.step(policy.start(lanes), observed, lanes)
    return fed, command.ravel().tolist()


def test_positions_and_commands_are_measured_from_the_worlds_pose():
    fed, command = step_once(POSITIONS, answer=[100, 200, 300])
    assert fed == [9, 18, 27]
    assert command == [101, 202, 303]


def test_joints_order_the_positions_and_the_actions():
    fed, command = step_once(POSITIONS, answer=[100, 200, 300], joints=ROTATED)
    assert fed == [27, 9, 18]
    assert command == [201, 302, 103]


def test_a_pose_is_in_the_order_of_the_wirings_joints():
    fed, command = step_once(POSITIONS, answer=[100, 200, 300], joints=ROTATED, pose=[0.5, 4, 8])
    assert fed == [29.5, 6, 12]
    assert command == [204, 308, 100.5]


def test_a_joint_that_is_not_driven_keeps_the_worlds_pose():
    every_joint = POSITIONS | {"channels": list(POSE)}
    fed, command = step_once(every_joint, answer=[100, 200], joints=["ankle", "hip"], pose=[0.5, 4])
    assert fed == [6, 18, 29.5]
    assert command == [204, 2, 100.5]


def test_velocities_follow_the_joints_and_not_the_pose():
    fed, _ = step_once({"of": "joint_vel"}, joints=ROTATED, pose=[0.5, 4, 8])
    assert fed == [6, 4, 5]


def test_an_offset_takes_the_place_of_the_pose():
    fed, _ = step_once(POSITIONS | {"offset": [0, 5, 0]}, joints=ROTATED, pose=[0.5, 4, 8])
    assert fed == [30, 5, 20]


def test_an_actions_scale_offset_and_clip_are_in_the_policys_order():
    keys = {"action_scale": [2, 3, 4], "action_offset": [10, 20, 30], "action_clip": [[0, 11], [0, 99], [50, 99]]}
    _, command = step_once(POSITIONS, answer=[1, 2, 3], joints=ROTATED, pose=[0.5, 4, 8], **keys)
    assert command == [26, 50, 11]


def test_a_pose_is_not_added_to_torques():
    motors = replace(ROBOT, command=vector_signal(3, tuple(POSE)), commands_positions=False)
    fed, command = step_once(POSITIONS, answer=[100, 200, 300], world=motors, pose=[0.5, 4, 8])
    assert fed == [9.5, 16, 22]
    assert command == [100, 200, 300]


def test_a_pose_applies_by_index_where_joints_have_no_names():
    unnamed = replace(ROBOT, command=vector_signal(3), robot=None, commands_positions=False)
    fed, command = step_once(POSITIONS | {"channels": [2, 0]}, world=unnamed, pose=[0.5, 4, 8])
    assert fed == [22, 9.5]
    assert command == [0.5, 4, 8]


def test_at_gives_the_velocity_of_that_point():
    # Turning at 2 rad/s about z moves the point (0.5, 2, 0) at (-4, 1, 0).
    fed, _ = step_once({"of": "base_lin_vel", "at": [0.5, 2, 0], "channels": [1, 0]})
    assert fed == [3, -3]


def test_a_joint_that_the_robot_lacks_is_refused():
    with pytest.raises(InputError, match='unknown joint "tail"'):
        step_once(POSITIONS, joints=["tail"])


def test_a_wrong_input_size_survives_being_located_and_pickled():
    error = WrongInputSize("v1. final.pt takes 4", "Export it again.")
    assert pickle.loads(pickle.dumps(error)).mismatch == "v1. final.pt takes 4"
    with pytest.raises(WrongInputSize) as caught, prefix_errors("controller"):
        raise error
    assert str(caught.value) == "controller: v1. final.pt takes 4. Export it again."


def test_an_offset_of_the_wrong_length_is_refused_by_its_own_name():
    with pytest.raises(InputError, match="action_offset"):
        step_once(POSITIONS, action_offset=[1, 2])
