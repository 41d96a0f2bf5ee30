"""A robot's model as the study declares it: compiled, with its servos fitted and its joints found."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, spread
from situated.core.errors import InputError, unknown
from situated.core.text import brief
from situated.worlds.mujoco.actuators import actuators_of, is_disabled, takes_position
from situated.worlds.mujoco.parameters import first_link
from situated.worlds.mujoco.solver import ITERATIONS, LINE_SEARCH_ITERATIONS, cap_warnings
from situated.worlds.robot.ground import Ground
from situated.worlds.robot.keys import RobotKeys
from situated.worlds.robot.memory import Memory, actuator_lengths, fit_delays
from situated.worlds.robot.servos import check_servos, fit_servos, idle_actuator_warnings

_SIMPLE_JOINTS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))
_ALL = 2**31 - 1
"""Every bit of a geom's contact masks."""


def read_model(path: Path) -> tuple[Any, Any]:
    """Its specification, and that compiled."""
    try:
        spec = mujoco.MjSpec.from_file(str(path))
        return spec, spec.compile()
    except ValueError as error:
        cause = brief(str(error).removeprefix("Error: "), 300)
    remedy = "Mend it until MuJoCo's own viewer opens it"
    if "opening file" in cause or "not found" in cause.lower():
        remedy = "Copy the model's meshes and included files along with it, or mend its meshdir"
    raise InputError(f"MuJoCo cannot load {path.name}: {cause.rstrip('.')}. {remedy}.")


def joint_names(model: Any) -> dict[str, int]:
    """Its hinges and slides."""
    simple = np.flatnonzero(np.isin(model.jnt_type, _SIMPLE_JOINTS)).tolist()
    return {model.joint(joint).name or f"joint{joint}": joint for joint in simple}


def free_joint(model: Any, joints: Iterable[int]) -> int | None:
    """That which carries the robot's joints. A loose object in the scene has one too."""
    is_free = (model.jnt_type == mujoco.mjtJoint.mjJNT_FREE) & (model.jnt_bodyid == first_link(model, list(joints)))
    return int(is_free.argmax()) if is_free.any() else None


def add_floor(spec: Any) -> None:
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 0.05], contype=_ALL, conaffinity=_ALL)


def _chosen_joints(keys: RobotKeys, model: Any) -> dict[str, int]:
    known = joint_names(model)
    for name in keys.joints or ():
        if name not in known:
            raise InputError(
                f"joints: {unknown('joint', name, known, most=64)} Use the model that the policy was trained on."
            )
    return {name: known[name] for name in keys.joints or known}


def _check_actuators(model: Any) -> None:
    if (model.actuator_ctrlnum != 1).any() or (model.actuator_outnum != 1).any():
        raise InputError("the model has an actuator with several controls, which this world cannot drive. Remove it.")
    if model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_ACTUATION:
        raise InputError('the model disables all its actuators. Remove actuation="disable" from its flags.')


def _keyframe(model: Any, name: str) -> Any:
    names = [model.key(index).name for index in range(model.nkey)]
    if name not in names:
        raise InputError(f"{unknown('keyframe', name, names)} Or give pose.")
    return model.key(name)


def _physics_steps(dt: float, timestep: float) -> int:
    """How many there are in one command."""
    steps = dt / timestep
    if abs(steps - round(steps)) > 1e-6 * steps:
        counts = sorted({max(1, math.floor(steps)), math.ceil(steps)})
        near = " or ".join(f"{count * timestep:.10g}" for count in counts)
        raise InputError(
            f"dt = {dt:g} is not a whole number of the model's timesteps of {timestep:g} s. "
            f"Use dt = {near}, or keep it and set timestep = {dt / math.ceil(steps):.10g}."
        )
    return round(steps)


def _set_options(spec: Any, keys: RobotKeys) -> None:
    options = spec.option
    if keys.timestep:
        options.timestep = keys.timestep
    if keys.integrator:
        options.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{keys.integrator.upper()}")
    if keys.iterations:
        if keys.iterations > options.iterations:
            options.ls_iterations = max(options.ls_iterations, LINE_SEARCH_ITERATIONS)
        options.iterations = keys.iterations
    # A batch keeps no sleeping state, and a blow-up is noticed by the mark that its reset leaves.
    options.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
    options.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
    options.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_SENSOR)  # under which they would all read zero


class Hardware:
    def __init__(self, keys: RobotKeys, path: Path) -> None:
        spec, original = read_model(path)
        _check_actuators(original)
        joints = _chosen_joints(keys, original)
        self.names = list(joints)
        self.joints = list(joints.values())
        self.base = free_joint(original, self.joints)
        self.first_link = first_link(original, self.joints)
        self.warnings: list[str] = []
        if self.base is None and (keys.height is not None or keys.heading or keys.fall):
            raise InputError(
                "this robot's base has no free joint, so it has no heading, height or fall. Leave those out."
            )

        frame = None if keys.keyframe is None else _keyframe(original, keys.keyframe)
        self.model, self.actuators = self._built(spec, original, keys)
        """The actuators are those that the command drives."""
        self.substeps = _physics_steps(keys.dt, self.model.opt.timestep)
        if keys.iterations is None:
            self.warnings += cap_warnings(self.model, f"set world.iterations = {ITERATIONS}")

        self.mocap: dict[str, Floats] = {}
        """Where the keyframe puts the mocap bodies, by the fields of `MjData`."""
        if frame is not None and original.nmocap:
            self.mocap = {"mocap_pos": frame.mpos.reshape(-1, 3), "mocap_quat": frame.mquat.reshape(-1, 4)}
        qpos = (original.qpos0 if frame is None else frame.qpos).copy()
        if keys.pose is not None:
            qpos[original.jnt_qposadr[self.joints]] = spread("pose", keys.pose, len(self.joints))
        self.ground = None if self.base is None else Ground(self.model, self.base, qpos, self.mocap)
        if self.ground is not None and keys.height is not None:
            qpos[original.jnt_qposadr[self.base] + 2] = self.ground.level_at_start(qpos) + keys.height
        self.start = np.concatenate([qpos, np.zeros(original.nv) if frame is None else frame.qvel])
        """qpos and then qvel."""
        self.pose = qpos[original.jnt_qposadr[self.joints]]

        self.at_rest = self._controls_at_rest(keys, frame, qpos)
        keeps_activations = frame is not None and keys.servo is None
        activations = frame.act if frame is not None and keeps_activations else np.zeros(self.model.na)
        self.memory = Memory(self.model, qpos, self.at_rest, activations)

    def _built(self, spec: Any, original: Any, keys: RobotKeys) -> tuple[Any, list[int]]:
        """The model with the study's changes, and the actuators that the command drives."""
        by_id = {joint.id: joint for joint in spec.joints}  # before a floor is added, which clears the ids
        elements = [by_id[joint] for joint in self.joints]
        if keys.floor:
            add_floor(spec)
        _set_options(spec, keys)
        if keys.armature is not None:
            for element, armature in zip(elements, spread("armature", keys.armature, len(elements)), strict=True):
                element.armature = armature
        servos = None
        if servo := keys.servos():
            joints = dict(zip(self.names, self.joints, strict=True))
            check_servos(original, servo, joints, are_listed=keys.joints is not None)
            self.warnings += idle_actuator_warnings(original, self.joints)
            servos = fit_servos(spec, original, servo, joints, elements)
        fit_delays(spec, is_timestep_replaced=spec.option.timestep != original.opt.timestep)
        model = spec.compile()
        actuators = list(actuators_of(model)) if servos is None else [servo.id for servo in servos]
        if all(is_disabled(model, actuator) for actuator in actuators):
            lack = "only actuators in disabled groups" if actuators else "no actuators"
            raise InputError(f"the model has {lack}. Give its joints servos, as in servo = {{ kp = 40, kd = 1 }}.")
        return model, actuators

    def _controls_at_rest(self, keys: RobotKeys, frame: Any, qpos: Floats) -> Floats:
        """The controls that hold the model at its start: the keyframe's, or else each position servo's length."""
        model = self.model
        controls = np.zeros(model.nu)
        if frame is not None:
            controls[: len(frame.ctrl)] = frame.ctrl
        lengths = actuator_lengths(model, mujoco.MjData(model), qpos)
        for actuator in actuators_of(model):
            if takes_position(model, actuator) and not controls[actuator]:
                controls[actuator] = lengths[actuator]
        if keys.servo is not None:
            controls[self.actuators] = self.pose
        return controls
