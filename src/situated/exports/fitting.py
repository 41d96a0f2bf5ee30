"""Fitting an export to a robot's model: the world in which its policy can run, and what that world may lack."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from situated.core.errors import format_list
from situated.exports.export import Export, Setting
from situated.exports.robot_model import RobotModel
from situated.exports.values import Gains, OneOrEach, read_numbers
from situated.worlds.mujoco.parameters import label_element
from situated.worlds.robot.ground import Ground
from situated.worlds.robot.hardware import add_floor
from situated.worlds.robot.motors import torque_ranges
from situated.worlds.robot.starts import MOST_SUNK

_MOST_ALOFT = 0.3
"""How far above the ground, in metres, a robot may start before its height is set."""
_CLEARANCE = 0.005
"""How far above the ground, in metres, a robot starts once its height is set."""
_HEIGHT_DECIMALS = 3
_MOST_YAW = 1
"""How far from the x axis, in degrees, a robot may face before its heading is set."""
_HEADING_DECIMALS = 6
_STEPS_TOLERANCE = 1e-6
"""The relative error within which a timestep counts as dividing the policy's period."""
_FREE_JOINT_SIZE = 7
"""A position and a quaternion."""
_NO_SERVO = Gains(kp=0.0, kd=0.0)


class Servos(NamedTuple):
    """The gains of a world's servos, in the order of its joints."""

    kp: OneOrEach
    kd: OneOrEach


@dataclass(frozen=True, kw_only=True)
class Fit:
    """What a study must say for an export to run on a model. Lists go in the order of the world's joints."""

    settings: dict[str, Setting]
    """The keys of the world that need a reason, the export's own included."""
    world_joints: list[str] | None
    """The joints that the world drives. None if its default gives the same."""
    pose: list[float]
    servos: Servos | None
    """None keeps the model's own actuators."""
    wiring_joints: list[str] | None
    """The policy's order of joints. None if that is the world's."""
    doubts: list[str]
    """Sentences on what the model lacks, for the top of the study."""


def fit_export(export: Export, robot: RobotModel) -> Fit:
    """Work out the world for an export, on a robot that has a free base."""
    servoed = export.gains or {}
    joints = [name for name in robot.joints if name in export.pose or name in servoed]
    adds_motors = bool(servoed and robot.actuated) and not set(joints) <= set(robot.actuated)
    has_default_joints = joints == list(robot.all_joints) and not adds_motors
    world_joints = None if has_default_joints else joints

    settings = export.world_settings | _stand_on_ground(export.pose, robot)
    settings |= _divide_period(export, robot)
    settings |= _drop_unread_sensors(export, robot)
    return Fit(
        settings=settings,
        world_joints=world_joints,
        pose=[export.pose.get(name, 0.0) for name in joints],
        servos=_order_servos(servoed, joints),
        wiring_joints=_wiring_joints(export, robot),
        doubts=_list_doubts(export, robot),
    )


def _drop_unread_sensors(export: Export, robot: RobotModel) -> dict[str, Setting]:
    """Leave the model's own sensors out of the reading, if it has some and the policy reads none."""
    names = {label_element(robot.model.sensor(number), "") for number in range(robot.model.nsensor)} - {""}
    keys = names | {f"sensor_{name}" for name in names}
    if not names or any(term.of == key or term.of.startswith(f"{key}.") for term in export.terms for key in keys):
        return {}
    return {"model_sensors": Setting(False, "the policy reads none of them, and they take time")}


def _order_servos(gains: dict[str, Gains], joints: list[str]) -> Servos | None:
    if not gains:
        return None
    in_order = [gains.get(name, _NO_SERVO) for name in joints]
    return Servos(
        kp=read_numbers([servo.kp for servo in in_order]),
        kd=read_numbers([servo.kd for servo in in_order]),
    )


def _wiring_joints(export: Export, robot: RobotModel) -> list[str] | None:
    """Give the policy's order of joints, unless both the reading and the command are in that order."""
    if export.joints != list(robot.joints):
        return export.joints
    # A model's own actuators take the command in their order.
    if export.gains is None and export.joints != robot.actuated:
        return export.joints
    return None


def _stand_on_ground(pose: dict[str, float], robot: RobotModel) -> dict[str, Setting]:
    """Give the floor, heading and height that stand the robot on the ground, where its model does not."""
    model = robot.model
    assert robot.free_joint is not None
    qpos = model.qpos0.copy()
    for name, position in pose.items():
        qpos[model.jnt_qposadr[robot.joints[name]]] = position
    settings = {}

    ground = Ground(model, robot.free_joint, qpos, {})
    if not ground:
        settings["floor"] = Setting(True, "the model has none")
        with_floor = robot.spec.copy()
        add_floor(with_floor)
        ground = Ground(with_floor.compile(), robot.free_joint, qpos, {})

    base_address = model.jnt_qposadr[robot.free_joint]
    _, _, height, *quaternion = qpos[base_address : base_address + _FREE_JOINT_SIZE].tolist()
    yaw = _yaw_degrees(*quaternion)
    if abs(yaw) > _MOST_YAW:
        heading = round(-yaw, _HEADING_DECIMALS)
        settings["heading"] = Setting(heading, "so that it faces the x axis, along which a slope rises")

    clearance = ground.clearance(qpos)
    if clearance < -MOST_SUNK or clearance > _MOST_ALOFT:
        standing_height = height - clearance - ground.level_at_start(qpos)
        start_height = round(standing_height + _CLEARANCE, _HEIGHT_DECIMALS)
        settings["height"] = Setting(start_height, "above the ground, so that its feet start on it")
    return settings


def _yaw_degrees(w: float, x: float, y: float, z: float) -> float:
    """Give a quaternion's turn about the vertical."""
    return math.degrees(math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)))


def _divide_period(export: Export, robot: RobotModel) -> dict[str, Setting]:
    """Give a shorter timestep that divides the policy's period, if the one that would be used does not."""
    timestep = robot.model.opt.timestep
    if "timestep" in export.world_settings:
        timestep = export.world_settings["timestep"].value
    steps = export.dt / timestep
    if abs(steps - round(steps)) > _STEPS_TOLERANCE * steps:
        return {"timestep": Setting(export.dt / math.ceil(steps), f"the model's {timestep:g} s does not divide dt")}
    return {}


def _list_doubts(export: Export, robot: RobotModel) -> list[str]:
    model = robot.model
    doubts = []
    driven = [robot.joints[name] for name in export.joints]
    if not np.isfinite(torque_ranges(model, driven)).all():
        doubts.append("Some motors have no torque limit, since the model gives none. Set servo.limit to the robot's.")
    if not model.dof_armature.any() and "armature" not in export.world_settings:
        doubts.append(
            "The joints have no armature, since the model gives none. Set world.armature to that of training."
        )
    servoed = list(export.gains) if export.gains else export.joints
    loose = [name for name in robot.joints if name not in servoed]
    if loose:
        doubts.append(f"No servo holds {format_list(loose, 6)}.")
    return doubts
