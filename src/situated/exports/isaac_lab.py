"""Isaac Lab's IO descriptors. Its joints go breadth first, so all is matched by name."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.core.errors import InputError, listing
from situated.exports.export import Export, Robot, by_joint, clip_of, gains_of, one_or_each, term, term_for
from situated.worlds.mujoco.parameters import base_of


def _function_of(entry: Mapping[str, Any]) -> str:
    """An entry's name may be its author's label."""
    return str(entry.get("full_path") or entry["name"]).replace(":", ".").rpartition(".")[2]


def _term(entry: Mapping[str, Any], export: Export, robot: Robot) -> dict[str, Any]:
    name, overloads = _function_of(entry), entry.get("overloads") or {}
    of, more = term_for(name), dict[str, Any]()
    if of == "goal" and math.prod(entry.get("shape") or [3]) != 3:
        raise InputError(
            f'its term "{entry["name"]}" is not three speeds. Use a policy that follows a velocity command.'
        )
    if of in ("joint_pos", "joint_vel"):
        robot.check(joints := entry.get("joint_names") or export.joints)
        usual = [export.pose[joint] if of == "joint_pos" else 0.0 for joint in joints]
        offset = np.ravel(entry.get(f"{of}_offsets", usual)) if name.endswith("_rel") else np.zeros(len(joints))
        more = {"channels": None if joints == export.joints else joints}
        more["offset"] = None if np.allclose(offset, usual, rtol=0, atol=1e-6) else one_or_each(offset)
    if of == "base_lin_vel":  # which is that of the base's centre of mass there
        centre = robot.model.body_ipos[base_of(robot.model) or 0]
        more = {"at": centre.tolist() if centre.any() else None}
    return term(of, overloads.get("scale"), overloads.get("clip"), overloads.get("history_length"), **more)


def read_descriptors(keys: Mapping[str, Any], robot: Robot) -> Export:
    (action, *others), body = keys["actions"], keys["articulations"]["robot"]
    if others or not re.fullmatch("(?i)joint_?position_?action", _function_of(action)):
        raise InputError(
            f"its actions are {listing(map(_function_of, keys['actions']))}. Only one JointPositionAction can be run."
        )
    joints, driven = body["joint_names"], action["joint_names"]
    robot.check([*joints, *driven])
    export = Export(
        "Isaac Lab's IO descriptors",
        driven,
        pose := by_joint("default_joint_pos", joints, body["default_joint_pos"]),
        gains_of(joints, body["default_joint_stiffness"], body["default_joint_damping"]),
        [],
        one_or_each(action["scale"]),
        round(float(keys["scene"]["dt"]), 9),
    )
    export.terms = [_term(entry, export, robot) for entry in keys["observations"]["policy"]]
    offset = list(by_joint("offset", driven, action.get("offset") or 0).values())
    is_pose = np.allclose(offset, [pose[name] for name in driven], rtol=0, atol=1e-6)
    export.wiring = {
        "action_offset": None if is_pose else one_or_each(offset),
        "action_clip": clip_of(action.get("clip")),
    }
    armature = by_joint("default_joint_armature", joints, body.get("default_joint_armature") or 0)
    if any(armature.values()) and not robot.model.dof_armature.any():
        values = one_or_each([armature[name] for name in robot.joints if name in armature])
        export.world["armature"] = values, "the descriptors', since the model has none"
    elif any(abs(robot.model.joint(robot.joints[name]).armature[0] - own) > 1e-6 for name, own in armature.items()):
        export.assumptions.append("The joints have the model's armature, which is not that of the descriptors.")
    export.assumptions.append(
        "The policy was trained in another simulator. Contacts, joint friction and torque limits are the model's."
    )
    return export
