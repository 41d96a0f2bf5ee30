"""Isaac Lab's IO descriptors. Its joints go breadth first, unlike MuJoCo's, so everything is matched by name."""

import math
import re
from typing import Any

import numpy as np

from situated.core.errors import InputError, format_list
from situated.core.robot import BASE_LINEAR_VELOCITY, GOAL, JOINT_POSITIONS
from situated.exports.export import Config, ConfigReader, Export, Setting
from situated.exports.robot_model import RobotModel
from situated.exports.terms import PER_JOINT_SOURCES, Term, find_source
from situated.exports.values import OneOrEach, read_clip, read_gains, read_numbers, read_per_joint, value_or
from situated.worlds.mujoco.parameters import find_base

_TITLE = "Isaac Lab's IO descriptors"
_TOLERANCE = 1e-6
"""Two offsets, or two armatures, that differ by no more than this count as the same."""
_COMMAND_SIZE = 3
"""A velocity command is forward, sideways and turning."""
_DT_DECIMALS = 9


def _read(config: Config, robot: RobotModel) -> Export:
    action = _only_action(config["actions"])
    articulation = config["articulations"]["robot"]
    joints = articulation["joint_names"]
    driven = action["joint_names"]
    robot.check_joints([*joints, *driven])

    pose = read_per_joint("default_joint_pos", joints, articulation["default_joint_pos"])
    gains = read_gains(joints, articulation["default_joint_stiffness"], articulation["default_joint_damping"])
    terms = [_read_term(entry, driven, pose, robot) for entry in config["observations"]["policy"]]
    offsets = read_per_joint("offset", driven, value_or(action, "offset", 0))
    armature = read_per_joint("default_joint_armature", joints, value_or(articulation, "default_joint_armature", 0))

    world_settings = {}
    assumptions = []
    if any(armature.values()) and not robot.model.dof_armature.any():
        in_model_order = [armature[name] for name in robot.joints if name in armature]
        world_settings["armature"] = Setting(read_numbers(in_model_order), "the descriptors', since the model has none")
    elif _differs_from_model(armature, robot):
        assumptions.append("The joints have the model's armature, which is not that of the descriptors.")
    assumptions.append(
        "The policy was trained in another simulator. Contacts, joint friction and torque limits are the model's."
    )

    return Export(
        source=_TITLE,
        joints=driven,
        pose=pose,
        gains=gains,
        dt=round(float(config["scene"]["dt"]), _DT_DECIMALS),
        terms=terms,
        action_scale=read_numbers(action["scale"]),
        action_offset=_unless_default(list(offsets.values()), [pose[name] for name in driven]),
        action_clip=read_clip(action.get("clip")),
        world_settings=world_settings,
        assumptions=assumptions,
    )


def _function_name(entry: Config) -> str:
    """Name the function behind a term or an action. The entry's own name may be only its author's label."""
    path = entry.get("full_path")
    if not path:
        path = entry["name"]
    return str(path).replace(":", ".").rpartition(".")[2]


def _only_action(actions: list[Config]) -> Config:
    """Give the policy's one action, which must set joint positions."""
    action, *others = actions
    # The pattern takes JointPositionAction and joint_position_action alike.
    if others or not re.fullmatch("(?i)joint_?position_?action", _function_name(action)):
        raise InputError(
            f"its actions are {format_list(map(_function_name, actions))}. Only one JointPositionAction can be run."
        )
    return action


def _read_term(entry: Config, driven: list[str], pose: dict[str, float], robot: RobotModel) -> Term:
    source = find_source(_function_name(entry))
    if source == GOAL and math.prod(value_or(entry, "shape", [_COMMAND_SIZE])) != _COMMAND_SIZE:
        raise InputError(
            f'its term "{entry["name"]}" is not three speeds. Use a policy that follows a velocity command.'
        )
    if source in PER_JOINT_SOURCES:
        term = _read_joint_term(source, entry, driven, pose, robot)
    elif source == BASE_LINEAR_VELOCITY:
        # Isaac Lab gives the velocity of the base's centre of mass, and not that of its origin.
        term = Term(of=source, at=_centre_of_mass(robot))
    else:
        term = Term(of=source)
    overloads = value_or(entry, "overloads", {})
    return term.processed(
        scale=overloads.get("scale"),
        clip=overloads.get("clip"),
        history=overloads.get("history_length"),
    )


def _read_joint_term(source: str, entry: Config, driven: list[str], pose: dict[str, float], robot: RobotModel) -> Term:
    """Read a term of joint positions or velocities. Only a function that ends in `_rel` subtracts an offset."""
    joints = value_or(entry, "joint_names", driven)
    robot.check_joints(joints)
    zeros = [0.0] * len(joints)
    default_offsets = zeros
    if source == JOINT_POSITIONS:
        default_offsets = [pose[name] for name in joints]
    offsets = zeros
    if _function_name(entry).endswith("_rel"):
        offsets = entry.get(f"{source}_offsets", default_offsets)
    channels = None if joints == driven else joints
    return Term(of=source, channels=channels, offset=_unless_default(np.ravel(offsets), default_offsets))


def _unless_default(offsets: Any, default_offsets: list[float]) -> OneOrEach | None:
    """Give offsets as a study writes them, or None if they are what the wiring would use anyway."""
    if np.allclose(offsets, default_offsets, rtol=0, atol=_TOLERANCE):
        return None
    return read_numbers(offsets)


def _centre_of_mass(robot: RobotModel) -> list[float] | None:
    """Give the base's centre of mass in its own axes, in metres. None if that is its origin."""
    base = find_base(robot.model)
    if base is None:
        return None
    centre: list[float] = robot.model.body_ipos[base].tolist()
    return centre if any(centre) else None


def _differs_from_model(armature: dict[str, float], robot: RobotModel) -> bool:
    for name, trained_with in armature.items():
        in_model = robot.model.joint(robot.joints[name]).armature[0]
        if abs(in_model - trained_with) > _TOLERANCE:
            return True
    return False


READER = ConfigReader(title=_TITLE, marker_key="articulations", read=_read)
