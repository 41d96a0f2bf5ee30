"""Unitree's `deploy.yaml`. It names no joint, and numbers the robot's motors instead."""

import re
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from situated.core.errors import InputError, format_list
from situated.exports.export import ASSUMED_RANGES, CommandRanges, Config, ConfigReader, Export
from situated.exports.robot_model import RobotModel
from situated.exports.terms import PER_JOINT_SOURCES, Term, find_source
from situated.exports.values import OneOrEach, read_clip, read_gains, read_numbers, read_per_joint, value_or

_TITLE = "Unitree's deploy.yaml"
_QUADRUPED_MOTORS = [f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")]
_FLAGS = ("scale_first", "use_gym_history")
"""The keys among the observations that are neither terms nor groups of terms."""
_CLOCK_HEAD_START = 2
"""How many times the robot's runtime has advanced the gait's clock by the policy's first input."""
_PHASE_DECIMALS = 12
_SPEEDS = ("lin_vel_x", "lin_vel_y", "ang_vel_z")


class _Motors(NamedTuple):
    """The robot's joints in the order of its motors."""

    joints: list[str]
    grounds: str
    """What gave that order, worded to follow "numbered"."""


class _Observations:
    """The file's `observations`, which hold either terms, or a group of terms for each input of the network."""

    def __init__(self, table: Config) -> None:
        self._table = table
        self.groups: Config
        """The terms of each input of the network, by the input's name."""
        if any(_is_term(entry) for entry in table.values()):
            self.groups = {"": table}
        else:
            self.groups = _without_flags(table)

    def has_flag(self, flag: str) -> bool:
        """Whether a flag is set, at the top or in any group."""
        return any(table.get(flag) for table in (self._table, *self.groups.values()))


def _is_term(entry: Any) -> bool:
    return isinstance(entry, dict) and ("history_length" in entry or "params" in entry)


def _without_flags(table: Config) -> Config:
    return {name: entry for name, entry in table.items() if name not in _FLAGS}


def _read(config: Config, robot: RobotModel) -> Export:
    motors = _order_motors(robot)
    joints = _policy_joints(config, motors.joints)
    dt = float(config["step_dt"])
    pose = read_per_joint("default_joint_pos", joints, config["default_joint_pos"])
    action = _only_action(config["actions"])
    driven = _pick_joints(joints, action.get("joint_ids"))

    observations = _Observations(config["observations"])
    history_order: Literal["frame"] | None = None
    if observations.has_flag("use_gym_history"):
        history_order = "frame"
    terms = _read_terms(observations, joints, driven, dt)

    # Unlike the pose, the gains are in the order of the motors.
    motor_count = len(motors.joints)
    gains = read_gains(motors.joints, config["stiffness"][:motor_count], config["damping"][:motor_count])

    return Export(
        source=_TITLE,
        joints=driven,
        pose=pose,
        gains=gains,
        dt=dt,
        terms=terms,
        history_order=history_order,
        action_scale=_read_action_scale(action),
        action_offset=_read_action_offset(action, driven, pose),
        action_clip=read_clip(action.get("clip")),
        command_ranges=_read_command_ranges(config),
        assumptions=[f"The file names no joint, so its motors are taken to be numbered {motors.grounds}."],
    )


def _order_motors(robot: RobotModel) -> _Motors:
    if set(_QUADRUPED_MOTORS) == robot.joints.keys():
        return _Motors(_QUADRUPED_MOTORS, "as on Unitree's quadrupeds: FR, FL, RR, RL")
    if len(robot.actuated) == len(robot.joints):
        return _Motors(robot.actuated, "as the model's actuators are")
    return _Motors(list(robot.joints), "as the model's joints are")


def _policy_joints(config: Config, motors: list[str]) -> list[str]:
    """Name the joints in the policy's order. The file may leave motors out only if it has gains for them all."""
    ids = config["joint_ids_map"]
    if max(ids) >= len(motors) or (len(ids) != len(motors) and len(config["stiffness"]) != len(motors)):
        raise InputError(
            f"it is for {len(ids)} joints on motors numbered up to {max(ids)}, and the model has {len(motors)}. Use "
            "the model that has all of the robot's motors, in their order."
        )
    return [motors[index] for index in ids]


def _pick_joints(joints: list[str], ids: slice | list[int] | None) -> list[str]:
    """Apply a `joint_ids`, for which null means all."""
    if ids is None:
        return joints
    if isinstance(ids, slice):
        return joints[ids]
    return [joints[index] for index in ids]


def _only_action(actions: dict[str, Config]) -> Config:
    """Give the policy's one action, which must set joint positions."""
    (kind, action), *others = actions.items()
    # The pattern takes spellings from joint_pos to JointPositionAction.
    if others or not re.fullmatch("(?i)joint_?pos(ition)?(_?action)?", kind):
        raise InputError(f"its actions are {format_list(actions)}. Only one JointPositionAction can be run.")
    return action


def _read_action_scale(action: Config) -> OneOrEach:
    if action.get("scale") is None:
        return 1.0
    return read_numbers(action["scale"])


def _read_action_offset(action: Config, driven: list[str], pose: dict[str, float]) -> OneOrEach | None:
    """Read what is added to the scaled action. None if that is the pose, which the wiring adds by default."""
    offsets = list(read_per_joint("offset", driven, value_or(action, "offset", 0)).values())
    if offsets == [pose[name] for name in driven]:
        return None
    return read_numbers(offsets)


def _read_terms(observations: _Observations, joints: list[str], driven: list[str], dt: float) -> list[Term]:
    scales_first = observations.has_flag("scale_first")
    terms = []
    for group, entries in observations.groups.items():
        for name, entry in _without_flags(entries).items():
            term = _read_source(name, value_or(entry, "params", {}), joints, driven, dt)
            if len(observations.groups) > 1:
                term = replace(term, input=group)
            scale = entry.get("scale")
            clip = entry.get("clip")
            if scales_first and clip is not None and scale is not None:
                clip = _clip_before_scaling(clip, scale)
            terms.append(term.processed(scale=scale, clip=clip, history=entry.get("history_length")))
    return terms


def _read_source(name: str, params: Config, joints: list[str], driven: list[str], dt: float) -> Term:
    """Read what a term is of, without its scale, clip and history."""
    if name == "gait_phase":
        period = float(params["period"])
        phase = _CLOCK_HEAD_START * dt / params["period"] % 1
        return Term(of="clock", period=period, phase=round(phase, _PHASE_DECIMALS))
    source = find_source(name)
    if source not in PER_JOINT_SOURCES:
        return Term(of=source)
    observed_joints = _pick_joints(joints, value_or(params, "asset_cfg", {}).get("joint_ids"))
    channels = None if observed_joints == driven else observed_joints
    if name == "joint_pos":  # Unlike joint_pos_rel, it is not measured from the pose.
        return Term(of=source, channels=channels, offset=0.0)
    return Term(of=source, channels=channels)


def _clip_before_scaling(clip: Any, scale: Any) -> Any:
    """Give the bounds that do before scaling what `clip` does after it, since a wiring always clips first."""
    with np.errstate(divide="ignore"):
        bounds = np.reshape(clip, (-1, 2)) / np.reshape(scale, (-1, 1))
    return np.sort(bounds, axis=1)  # A negative scale swaps the ends.


def _read_command_ranges(config: Config) -> CommandRanges:
    """Read the ranges of the file's first command, if it has any. A speed that it leaves out is never commanded."""
    commands = value_or(config, "commands", {})
    first_command: Config = next(iter(commands.values()), {})
    ranges: Config = value_or(first_command, "ranges", {})
    if not any(ranges.get(speed) for speed in _SPEEDS):
        return ASSUMED_RANGES
    lows = []
    highs = []
    for speed in _SPEEDS:
        low, high = value_or(ranges, speed, (0, 0))
        lows.append(float(low))
        highs.append(float(high))
    return CommandRanges(lows, highs, "They are the file's ranges.")


READER = ConfigReader(title=_TITLE, marker_key="joint_ids_map", read=_read)
