"""What a robot is asked to do. A new kind of goal is a `Goal` in a file of this package, and a line in `GOALS`."""

from situated.core.errors import InputError
from situated.worlds.robot.goals.goal import Goal
from situated.worlds.robot.goals.joint_positions import JointPositions
from situated.worlds.robot.goals.speeds import Speeds
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.keys import RobotKeys

GOALS: list[type[Goal]] = [
    Speeds,
    JointPositions,
]
"""A robot has the first of these that suits it."""


def choose_goal(hardware: Hardware, keys: RobotKeys) -> Goal:
    """Make the goal of this robot, as yet with no task."""
    for kind in GOALS:
        if kind.suits(hardware, keys):
            return kind(hardware, keys)
    raise InputError(
        "the model has no free base, hinge or slide, so there is nothing to give a target. Add a free joint, or "
        "replace each ball joint with hinges."
    )
