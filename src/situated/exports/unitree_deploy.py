"""Unitree's two kinds of YAML: `deploy.yaml`, and unitree_rl_gym's for MuJoCo. Neither names a joint."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.core.errors import InputError, listing
from situated.core.text import spell
from situated.exports.export import Export, Robot, by_joint, clip_of, gains_of, one_or_each, term, term_for

_QUADRUPED = [f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")]
_FLAGS = ("scale_first", "use_gym_history")


def _motors(robot: Robot) -> tuple[list[str], str]:
    """The joints in the order of the robot's motors, and what says so."""
    if set(_QUADRUPED) == robot.joints.keys():
        return _QUADRUPED, "as on Unitree's quadrupeds: FR, FL, RR, RL"
    if len(robot.driven) == len(robot.joints):
        return robot.driven, "as the model's actuators are"
    return list(robot.joints), "as the model's joints are"


def _picked(joints: list[str], ids: Any) -> list[str]:
    return joints[ids] if isinstance(ids, slice) else joints if ids is None else [joints[index] for index in ids]


def _term(
    name: str, keys: Mapping[str, Any], joints: list[str], driven: list[str], dt: float, *, scale_first: bool
) -> dict[str, Any]:
    params, scale, clip = keys.get("params") or {}, keys.get("scale"), keys.get("clip")
    if scale_first and clip is not None and scale is not None:  # which is the same as clipping first, to other bounds
        with np.errstate(divide="ignore"):
            clip = np.sort(np.reshape(clip, (-1, 2)) / np.reshape(scale, (-1, 1)), axis=1)
    more: dict[str, Any] = {}
    if name == "gait_phase":  # the robot's runtime has advanced it twice by the first input
        of, more = "clock", {"period": float(params["period"]), "phase": round(2 * dt / params["period"] % 1, 12)}
    elif (of := term_for(name)) in ("joint_pos", "joint_vel"):
        own = _picked(joints, (params.get("asset_cfg") or {}).get("joint_ids"))
        more = {"channels": own if own != driven else None, "offset": 0.0 if name == "joint_pos" else None}
    return term(of, scale, clip, keys.get("history_length"), **more)


def read_deploy(keys: Mapping[str, Any], robot: Robot) -> Export:
    (motors, order), ids, dt = _motors(robot), keys["joint_ids_map"], float(keys["step_dt"])
    if max(ids) >= len(motors) or (len(ids) != len(motors) and len(keys["stiffness"]) != len(motors)):
        raise InputError(
            f"it is for {len(ids)} joints on motors numbered up to {max(ids)}, and the model has {len(motors)}. Use "
            "the model that has all of the robot's motors, in their order."
        )
    joints = [motors[index] for index in ids]
    pose = by_joint("default_joint_pos", joints, keys["default_joint_pos"])
    (kind, action), *others = keys["actions"].items()
    if others or not re.fullmatch("(?i)joint_?pos(ition)?(_?action)?", kind):
        raise InputError(f"its actions are {listing(keys['actions'])}. Only one JointPositionAction can be run.")
    driven, observations = _picked(joints, action.get("joint_ids")), keys["observations"]
    is_grouped = not any(
        "history_length" in table or "params" in table for table in observations.values() if isinstance(table, dict)
    )
    groups = (
        {name: table for name, table in observations.items() if name not in _FLAGS}
        if is_grouped
        else {"": observations}
    )
    flags = {flag: any(table.get(flag) for table in (observations, *groups.values())) for flag in _FLAGS}
    terms = [
        _term(name, table, joints, driven, dt, scale_first=flags["scale_first"])
        | ({"input": group} if len(groups) > 1 else {})
        for group, tables in groups.items()
        for name, table in tables.items()
        if name not in _FLAGS
    ]
    gains = gains_of(motors, keys["stiffness"][: len(motors)], keys["damping"][: len(motors)])
    scale = 1.0 if action.get("scale") is None else one_or_each(action["scale"])
    export = Export("Unitree's deploy.yaml", driven, pose, gains, terms, scale, dt)
    offset = list(by_joint("offset", driven, action.get("offset") or 0).values())
    export.wiring = {
        "history_order": "frame" if flags["use_gym_history"] else None,
        "action_offset": None if offset == [pose[name] for name in driven] else one_or_each(offset),
        "action_clip": clip_of(action.get("clip")),
    }
    ranges = next(iter((keys.get("commands") or {}).values()), dict[str, Any]()).get("ranges") or {}
    export.command[0] = float(np.clip(0.5, *(ranges.get("lin_vel_x") or (0, 0.5))))
    export.assumptions.append(f"The file names no joint, so its motors are taken to be numbered {order}.")
    if trained := [f"{name} {spell(ends)}" for name, ends in ranges.items() if ends and name != "heading"]:
        export.assumptions.append(f"Commands should stay within the file's ranges: {', '.join(trained)}.")
    return export


def read_rl_gym(keys: Mapping[str, Any], robot: Robot) -> Export:
    joints, timestep = list(robot.joints), float(keys["simulation_dt"])
    pose = by_joint("default_angles", joints, keys["default_angles"])
    terms = [
        term("base_ang_vel", keys["ang_vel_scale"]),
        term("gravity"),
        term("goal", keys["cmd_scale"]),
        term("joint_pos", keys["dof_pos_scale"]),
        term("joint_vel", keys["dof_vel_scale"]),
        term("last_action"),
        term("clock", period=0.8),
    ]
    if (size := 11 + 3 * len(joints)) != keys.get("num_obs", size):
        raise InputError(
            f"its num_obs is {keys['num_obs']}, and unitree_rl_gym's layout has {size} numbers for {len(joints)} "
            "joints. Its script must differ, so write the wiring from that."
        )
    gains, dt = gains_of(joints, keys["kps"], keys["kds"]), round(timestep * keys["control_decimation"], 12)
    export = Export(
        "unitree_rl_gym's YAML", joints, pose, gains, terms, one_or_each(keys["action_scale"]), dt, {"warm_up": 1}
    )
    if timestep != robot.model.opt.timestep:
        export.world["timestep"] = timestep, "the file's simulation_dt"
    if any(keys.get("cmd_init") or ()):
        export.command = list(map(float, keys["cmd_init"]))
    export.assumptions += [
        "The terms, their order and the clock of 0.8 s are those of unitree_rl_gym's script. The file does not say.",
        "As in that script, the joints are in the model's order, and the pose is held for the first step.",
    ]
    return export
