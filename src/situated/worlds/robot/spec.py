"""Describing a robot to the rest of the product: its signals, channel by channel, and its `RobotSpec`."""

from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np

from situated.core.errors import format_list
from situated.core.robot import GOAL, RobotSpec, Sensor
from situated.core.signals import Signal, vector_signal
from situated.core.spec import WorldSpec
from situated.core.structure import Leaf
from situated.core.text import format_count
from situated.worlds.base import Setting
from situated.worlds.drawn_targets import DrawnTarget
from situated.worlds.mujoco.actuators import find_driven_joint, is_disabled, takes_position
from situated.worlds.mujoco.model import name_state_channels
from situated.worlds.mujoco.parameters import label_element
from situated.worlds.mujoco.substeps import clip_controls
from situated.worlds.robot.drawing import drawing_of
from situated.worlds.robot.efforts import EFFORTS, POWER
from situated.worlds.robot.falls import POSTURES
from situated.worlds.robot.goals.goal import Goal
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.keys import Fall, RobotKeys
from situated.worlds.robot.starts import Starts

_MOST_LANES = 256


def describe_world(
    *,
    hardware: Hardware,
    keys: RobotKeys,
    sensors: Sequence[Sensor],
    goal: Goal,
    starts: Starts,
    setting: Setting,
    horizon: int,
) -> WorldSpec:
    """Give the spec of a robot whose parts have been made, and whose tasks have been added."""
    model = hardware.model
    state_parts = {"qpos": vector_signal(model.nq).structure, "qvel": vector_signal(model.nv).structure}
    reading = _reading_signal(sensors, goal.signal)
    robot = RobotSpec(
        joints=dict(zip(hardware.joint_names, hardware.pose.tolist(), strict=True)),
        base=hardware.base,
        sensors=tuple(sensors),
        drawing=drawing_of(model, hardware.base_body, hardware.first_link),
    )
    return WorldSpec(
        state=Signal(state_parts, name_state_channels(model)),
        reading=reading,
        command=_command_signal(hardware),
        horizon=horizon,
        task_family=_describe_tasks(hardware, keys, goal, setting),
        tasks=starts.tasks,
        dt=keys.dt,
        goal=goal.signal,
        has_target=True,
        output_map=goal.output,
        tracks=_output_and_goal_in(reading, goal),
        robot=robot,
        commands_positions=_commands_positions(hardware, keys),
        own_signals=_signals_for_metrics(hardware),
        not_sensors=reading.select_channels([GOAL]),
        deterministic=not (starts.are_random or goal.drawn_targets),
        never_terminates=keys.parsed_fall() == Fall(),
        most_lanes=_MOST_LANES,
        implementation=f"MuJoCo {mujoco.__version__}",
        warnings=tuple(dict.fromkeys([*hardware.warnings, *starts.warnings])),
    )


def _reading_signal(sensors: Sequence[Sensor], goal: Signal) -> Signal:
    """Lay out the reading, with a key for each sensor and then the goal."""
    channels_by_key = {sensor.key: sensor.channels for sensor in sensors}
    channels_by_key[GOAL] = goal.names
    structure = {}
    names = []
    for key, channels in channels_by_key.items():
        structure[key] = vector_signal(len(channels)).structure
        names += [f"{key}.{channel}" for channel in channels]
    return Signal(structure, tuple(names))


def _output_and_goal_in(reading: Signal, goal: Goal) -> tuple[slice, slice] | None:
    """Find the channels of the reading whose difference is the error, if a sensor measures the output."""
    if goal.MEASURED_BY is None:
        return None
    spans = {path[0]: span for path, _, span in reading.parts}
    return spans[goal.MEASURED_BY], spans[GOAL]


def _command_signal(hardware: Hardware) -> Signal:
    """Lay out the command, with a channel for each actuator that it drives."""
    names = _command_names(hardware)
    limits = clip_controls(hardware.model, np.array([[-np.inf], [np.inf]]))
    low, high = limits[:, hardware.actuators]
    leaf = Leaf((len(names),), np.dtype(np.float64), low, high)
    at_rest = hardware.controls_at_rest[hardware.actuators]
    if not at_rest.any():
        return Signal(leaf, names)
    return Signal(leaf, names, at_rest=at_rest)


def _command_names(hardware: Hardware) -> tuple[str, ...]:
    """Name each channel for the joint that it alone drives, or else for its actuator."""
    model = hardware.model
    joint_names = dict(zip(hardware.joints, hardware.joint_names, strict=True))
    driven_joints = {actuator: find_driven_joint(model, actuator) for actuator in hardware.live_actuators}
    names = []
    for actuator in hardware.actuators:
        joint = driven_joints.get(actuator)
        numbered = f"actuator{actuator}"
        name = label_element(model.actuator(actuator), numbered)
        if joint in joint_names and list(driven_joints.values()).count(joint) == 1:
            name = joint_names[joint]
        elif is_disabled(model, actuator) and name in hardware.joint_names:
            name = numbered  # the joint's name is for the actuator that is on
        names.append(name)
    return tuple(names)


def _commands_positions(hardware: Hardware, keys: RobotKeys) -> bool:
    if keys.servo is not None:
        return True
    return any(takes_position(hardware.model, actuator) for actuator in hardware.live_actuators)


def _signals_for_metrics(hardware: Hardware) -> tuple[str, ...]:
    signals = EFFORTS if hardware.joints else (POWER,)
    if hardware.base is None:
        return signals
    return (*signals, *POSTURES)


def _describe_tasks(hardware: Hardware, keys: RobotKeys, goal: Goal, setting: Setting) -> str:
    base = "fixed" if hardware.base is None else "free"
    joints = format_count(len(hardware.joints), "joint")
    words = f"{Path(keys.model).name}: {setting.describe_tasks()}, on a {base} base with {joints}"
    task_names = list(setting.tasks)
    tasks_by_target: dict[DrawnTarget, list[int]] = {}
    for task, drawn in goal.drawn_targets.items():
        tasks_by_target.setdefault(drawn, []).append(task)
    for drawn, tasks in tasks_by_target.items():
        whose = "its commands"
        if len(tasks) < len(task_names):
            whose = f"the commands of {format_list(task_names[task] for task in tasks)}"
        words += f"; {whose} are {drawn.describe(keys.dt)}"
    return words
