"""The stock wiring (a policy's input terms and action scale), which is guessed for a policy that came with none."""

from typing import Any

from situated.core.errors import InputError
from situated.core.robot import (
    BASE_ANGULAR_VELOCITY,
    BASE_LINEAR_VELOCITY,
    GOAL,
    GRAVITY,
    JOINT_POSITIONS,
    JOINT_SPEEDS,
)
from situated.exports.export import Export
from situated.exports.policy_file import PolicyFile
from situated.exports.robot_model import RobotModel
from situated.exports.terms import Term
from situated.exports.values import Gains
from situated.worlds.mujoco.actuators import list_actuators, takes_position

_STOCK_TERMS = (
    BASE_LINEAR_VELOCITY,
    BASE_ANGULAR_VELOCITY,
    GRAVITY,
    JOINT_POSITIONS,
    JOINT_SPEEDS,
    "last_action",
    GOAL,
)
_VECTOR_SIZE = 3
"""How many numbers there are in each stock term that is not per joint."""
_VECTOR_TERMS = 4
_PER_JOINT_TERMS = 3

_ACTION_SCALE = 0.5
_PLACEHOLDER_GAINS = Gains(kp=40.0, kd=1.0)


def guess_export(policy: PolicyFile, robot: RobotModel) -> Export:
    """Guess a policy's wiring. Only its total size can be checked, so the result is marked as a guess."""
    model = robot.model
    joints = [name for name in robot.joints if name in robot.actuated]
    if not joints:
        joints = list(robot.joints)
    terms = _guess_terms(policy.input_size, len(joints))

    if model.nkey:
        qpos = model.key_qpos[0]
        on_pose = "GUESS: the pose is the model's first keyframe"
    else:
        qpos = model.qpos0
        on_pose = "GUESS: the pose is the model's own"

    if _has_servos(model):
        gains = None
        on_pose += ", and its own servos drive it."
    else:
        gains = dict.fromkeys(joints, _PLACEHOLDER_GAINS)
        on_pose += ". The servos' gains are placeholders: put in those of training."

    return Export(
        source="a GUESS, since the policy has no wiring in it",
        joints=joints,
        pose={name: _position_within_range(model, robot.joints[name], qpos) for name in joints},
        gains=gains,
        terms=terms,
        action_scale=_ACTION_SCALE,
        assumptions=[
            "GUESS: the terms and their order are the stock ones, with no scales. Only their total size has been "
            "checked.",
            "GUESS: the joints are in the model's order, the action's scale is 0.5, and the policy is asked every "
            "20 ms.",
            on_pose,
        ],
        is_guess=True,
    )


def _guess_terms(input_size: int | None, joint_count: int) -> list[Term]:
    """Give the stock terms, without the base's linear velocity if the policy's input size calls for that."""
    full_size = _VECTOR_TERMS * _VECTOR_SIZE + _PER_JOINT_TERMS * joint_count
    reduced_size = full_size - _VECTOR_SIZE
    if input_size in (None, full_size):
        return [Term(of=source) for source in _STOCK_TERMS]
    if input_size == reduced_size:
        return [Term(of=source) for source in _STOCK_TERMS if source != BASE_LINEAR_VELOCITY]
    raise InputError(
        f"it has no wiring, and takes {input_size} numbers where the stock layout has {full_size} for {joint_count} "
        f"joints, or {reduced_size} without the base's linear velocity. Name the YAML that came with it, with --config."
    )


def _has_servos(model: Any) -> bool:
    """Whether the model has actuators, and all of them take positions."""
    return model.nu > 0 and all(takes_position(model, actuator) for actuator in list_actuators(model))


def _position_within_range(model: Any, joint: int, qpos: Any) -> float:
    position = float(qpos[model.jnt_qposadr[joint]])
    if not model.jnt_limited[joint]:
        return position
    low, high = model.jnt_range[joint].tolist()
    return float(min(max(position, low), high))
