"""mjlab's export, which keeps its wiring as text in the ONNX file's metadata."""

from collections.abc import Iterator, Mapping
from typing import Any

import mujoco

from situated.core.errors import InputError
from situated.exports.export import (
    Export,
    Robot,
    by_joint,
    gains_of,
    motion_tracking,
    one_or_each,
    term,
    term_for,
)

_IMU = {"base_lin_vel": "imu_lin_vel", "base_ang_vel": "imu_ang_vel"}


def is_mjlab(metadata: Mapping[str, str]) -> bool:
    return {"joint_names", "observation_names"} <= metadata.keys()


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _source_of(of: str, robot: Robot) -> str:
    """mjlab reads the base's velocities from its IMU. That is the base's own unless the IMU sits elsewhere."""
    model = robot.model
    if of not in _IMU or (sensor := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SENSOR, _IMU[of])) < 0:
        return of
    site = model.site(model.sensor_objid[sensor])
    is_aligned = model.body_parentid[site.bodyid[0]] == 0 and abs(site.quat[0]) > 1 - 1e-12
    return of if is_aligned and (of == "base_ang_vel" or not site.pos.any()) else _IMU[of]


def _terms(metadata: Mapping[str, str], robot: Robot, joints: list[str], driven: list[str]) -> Iterator[dict[str, Any]]:
    names = _items(metadata["observation_names"])
    columns = [
        [item.split(";") for item in _items(metadata[key])] if key in metadata else [None] * len(names)
        for key in (f"observation_terms_{what}" for what in ("scale", "clip", "history_length"))
    ]
    for name, scale, clip, history in zip(names, *columns, strict=True):
        of = term_for(name)
        channels = joints if of in ("joint_pos", "joint_vel") and joints != driven else None
        yield term(_source_of(of, robot), scale, clip, history and history[0], channels=channels)


def read_mjlab(metadata: Mapping[str, str], robot: Robot) -> Export:
    if "anchor_body_name" in metadata or "motion" in _items(metadata.get("command_names", "")):
        raise motion_tracking("its metadata")
    joints, stiffness = _items(metadata["joint_names"]), _items(metadata["joint_stiffness"])
    robot.check(joints)
    driven = joints if len(stiffness) == len(joints) else [name for name in joints if name in robot.driven]
    if len(driven) != len(stiffness):
        raise InputError(
            f"it has gains for {len(stiffness)} of its {len(joints)} joints, and does not say which. Give the model an "
            "actuator on each of those."
        )
    export = Export(
        "mjlab's metadata in the policy",
        driven,
        by_joint("default_joint_pos", joints, _items(metadata["default_joint_pos"])),
        gains_of(driven, stiffness, _items(metadata["joint_damping"])),
        list(_terms(metadata, robot, joints, driven)),
        one_or_each(_items(metadata["action_scale"])),
    )
    export.assumptions += [
        "The policy is asked every 20 ms, as in mjlab's stock tasks. The metadata does not say.",
        "Its terms mean what mjlab's stock ones of those names do, and its actions are not clipped.",
    ]
    if "observation_terms_scale" not in metadata:
        export.assumptions.append("No term is scaled, clipped or kept as a history. This older export could not say.")
    options = robot.model.opt
    if (options.timestep, options.integrator) == (0.002, mujoco.mjtIntegrator.mjINT_EULER):
        stock = "mjlab's stock physics, since the model sets none"
        export.world |= {"timestep": (0.005, stock), "integrator": ("implicitfast", stock)}
    return export
