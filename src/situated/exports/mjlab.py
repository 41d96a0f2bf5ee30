"""mjlab's export, which keeps its wiring as text in the ONNX file's metadata."""

from collections.abc import Sequence

import mujoco

from situated.core.errors import InputError
from situated.core.robot import BASE_ANGULAR_VELOCITY, BASE_LINEAR_VELOCITY
from situated.exports.export import CommandRanges, Export, Metadata, MetadataReader, Setting
from situated.exports.robot_model import RobotModel
from situated.exports.terms import PER_JOINT_SOURCES, Term, find_source, motion_tracking_error
from situated.exports.values import read_gains, read_numbers, read_per_joint

_IMU_SENSORS = {BASE_LINEAR_VELOCITY: "imu_lin_vel", BASE_ANGULAR_VELOCITY: "imu_ang_vel"}
"""The model's sensors from which mjlab reads the base's velocities."""
_UNTURNED = 1 - 1e-12
"""A quaternion whose |w| is larger than this is the identity rotation."""

_MUJOCO_TIMESTEP = 0.002
"""MuJoCo's default timestep, in seconds."""
_MJLAB_TIMESTEP = 0.005
"""The timestep of mjlab's stock tasks, in seconds."""
_STOCK_RANGES = CommandRanges(
    lows=[-1.0, -1.0, -0.5],
    highs=[1.0, 1.0, 0.5],
    grounds="The metadata has no ranges, so they are those with which mjlab's stock task begins. Put in your own.",
)
"""From mjlab's velocity_env_cfg.py, whose curriculum widens them later."""


def _read(metadata: Metadata, robot: RobotModel) -> Export:
    if "anchor_body_name" in metadata or "motion" in _split(metadata.get("command_names", "")):
        raise motion_tracking_error("its metadata")
    joints = _split(metadata["joint_names"])
    stiffness = _split(metadata["joint_stiffness"])
    robot.check_joints(joints)
    driven = _find_driven(joints, len(stiffness), robot)

    assumptions = [
        "The policy is asked every 20 ms, as in mjlab's stock tasks. The metadata does not say.",
        "Its terms mean what mjlab's stock ones of those names do, and its actions are not clipped.",
    ]
    if "observation_terms_scale" not in metadata:
        assumptions.append("No term is scaled, clipped or kept as a history. This older export could not say.")

    return Export(
        source="mjlab's metadata in the policy",
        joints=driven,
        pose=read_per_joint("default_joint_pos", joints, _split(metadata["default_joint_pos"])),
        gains=read_gains(driven, stiffness, _split(metadata["joint_damping"])),
        terms=_read_terms(metadata, joints, driven, robot),
        action_scale=read_numbers(_split(metadata["action_scale"])),
        world_settings=_stock_physics(robot),
        command_ranges=_STOCK_RANGES,
        assumptions=assumptions,
    )


def _split(text: str) -> list[str]:
    """Split a list that the metadata joins with commas."""
    return [item.strip() for item in text.split(",") if item.strip()]


def _find_driven(joints: list[str], gain_count: int, robot: RobotModel) -> list[str]:
    """Find the joints that the policy drives. The metadata names every joint, but has gains only for those."""
    if gain_count == len(joints):
        return joints
    driven = [name for name in joints if name in robot.actuated]
    if len(driven) != gain_count:
        raise InputError(
            f"it has gains for {gain_count} of its {len(joints)} joints, and does not say which. Give the model an "
            "actuator on each of those."
        )
    return driven


def _read_terms(metadata: Metadata, joints: list[str], driven: list[str], robot: RobotModel) -> list[Term]:
    names = _split(metadata["observation_names"])
    scales = _split_per_term(metadata, "observation_terms_scale", len(names))
    clips = _split_per_term(metadata, "observation_terms_clip", len(names))
    histories = _split_per_term(metadata, "observation_terms_history_length", len(names))
    terms = []
    for name, scale, clip, history in zip(names, scales, clips, histories, strict=True):
        source = find_source(name)
        if source in PER_JOINT_SOURCES and joints != driven:
            term = Term(of=source, channels=joints)
        else:
            term = Term(of=_prefer_imu(source, robot))
        frames = history[0] if history else None
        terms.append(term.processed(scale=scale, clip=clip, history=frames))
    return terms


def _split_per_term(metadata: Metadata, key: str, term_count: int) -> Sequence[list[str] | None]:
    """Give each term's values, which the metadata joins with semicolons. An older export gives None for each."""
    if key not in metadata:
        return [None] * term_count
    return [item.split(";") for item in _split(metadata[key])]


def _prefer_imu(source: str, robot: RobotModel) -> str:
    """Name the model's IMU sensor in place of one of the base's velocities, if the two would differ."""
    if source not in _IMU_SENSORS:
        return source
    model = robot.model
    sensor = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SENSOR, _IMU_SENSORS[source])
    if sensor < 0:
        return source
    site = model.site(model.sensor_objid[sensor])
    is_on_base = model.body_parentid[site.bodyid[0]] == 0
    is_unturned = abs(site.quat[0]) > _UNTURNED
    # Every point of a body has the same angular velocity.
    has_same_velocity = source == BASE_ANGULAR_VELOCITY or not site.pos.any()
    if is_on_base and is_unturned and has_same_velocity:
        return source
    return _IMU_SENSORS[source]


def _stock_physics(robot: RobotModel) -> dict[str, Setting]:
    """Give the timestep and integrator of mjlab's stock tasks, if the model still has MuJoCo's defaults."""
    options = robot.model.opt
    has_defaults = options.timestep == _MUJOCO_TIMESTEP and options.integrator == mujoco.mjtIntegrator.mjINT_EULER
    if not has_defaults:
        return {}
    reason = "mjlab's stock physics, since the model sets none"
    return {"timestep": Setting(_MJLAB_TIMESTEP, reason), "integrator": Setting("implicitfast", reason)}


READER = MetadataReader(marker_keys=frozenset({"joint_names", "observation_names"}), read=_read)
