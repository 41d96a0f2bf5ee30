"""A robot's model as the study declares it: compiled, with its servos fitted and its joints found."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, spread
from situated.core.errors import InputError, unknown
from situated.core.text import brief
from situated.worlds.mujoco.parameters import driven_joint, first_link, is_position_servo
from situated.worlds.robot.doubts import doubts_about
from situated.worlds.robot.keys import RobotKeys, Servo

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


def _force_range(model: Any, actuator: int) -> Floats:
    """The least and the most torque that an actuator can put on its joint."""
    bounds = np.array([-np.inf, np.inf])
    is_motor = model.actuator_gaintype[actuator] == model.actuator_biastype[actuator] == 0
    if is_motor and model.actuator_ctrllimited[actuator]:
        bounds = np.sort(model.actuator_ctrlrange[actuator] * model.actuator_gainprm[actuator, 0])
    if model.actuator_forcelimited[actuator]:
        bounds = np.clip(bounds, *model.actuator_forcerange[actuator])
    gear = model.actuator_gear[actuator, 0]
    return np.sort(bounds * gear) if gear else np.zeros(2)


def drivers_of(model: Any, joint: int) -> list[int]:
    return [actuator for actuator in range(len(model.actuator_trntype)) if driven_joint(model, actuator) == joint]


def _driven_range(model: Any, joint: int) -> Floats:
    given = [_force_range(model, actuator) for actuator in drivers_of(model, joint)]
    return np.asarray(np.sum(given, axis=0) if given else [-np.inf, np.inf])


def torque_ranges(model: Any, joints: Sequence[int]) -> Floats:
    """A row for each joint, with the joint's own limit. One that no actuator drives has only that."""
    ranges = []
    for joint in joints:
        bounds = _driven_range(model, joint)
        ranges.append(np.clip(bounds, *model.jnt_actfrcrange[joint]) if model.jnt_actfrclimited[joint] else bounds)
    return np.reshape(ranges, (-1, 2))


class Hardware:
    def __init__(self, keys: RobotKeys, path: Path) -> None:
        spec, original = read_model(path)
        if original.nu != len(original.actuator_trntype):
            raise InputError(
                "the model has an actuator with several controls, which this world cannot drive. Remove it."
            )
        known = joint_names(original)
        for name in keys.joints or ():
            if name not in known:
                raise InputError(
                    f"joints: {unknown('joint', name, known, most=64)} Use the model that the policy was trained on."
                )
        self.names = list(keys.joints or known)
        self.joints = [known[name] for name in self.names]
        self.base = free_joint(original, self.joints)
        self.first_link = first_link(original, self.joints)
        self.keyed: dict[str, Floats] = {}
        """What else the keyframe sets, by the name of its field in `MjData`."""
        self.start, self.at_rest = self._start(keys, original)
        self.pose = self.start[original.jnt_qposadr[self.joints]]
        self.warnings = list(
            doubts_about(original, keys, dict(zip(self.names, self.joints, strict=True)), self.start, self.base)
        )
        self._set_up(spec, keys)
        servos = self._fit_servos(spec, original, servo) if (servo := keys.servos()) else None
        self.model = model = spec.compile()
        self.actuators = list(range(model.nu)) if servos is None else [servo.id for servo in servos]
        """Those that the command drives."""
        self.at_rest = np.pad(self.at_rest, (0, model.nu - len(self.at_rest)))
        if servos is not None:
            self.at_rest[self.actuators] = self.pose
        if not self.actuators:
            raise InputError("the model has no actuators. Give its joints servos, as in servo = { kp = 40, kd = 1 }.")
        steps = keys.dt / model.opt.timestep
        if abs(steps - round(steps)) > 1e-6 * steps:
            near = " or ".join(
                f"{count * model.opt.timestep:.10g}" for count in {max(1, math.floor(steps)): 0, math.ceil(steps): 0}
            )
            raise InputError(
                f"dt = {keys.dt:g} is not a whole number of the model's timesteps of {model.opt.timestep:g} s. "
                f"Use dt = {near}, or keep it and set timestep = {keys.dt / math.ceil(steps):.10g}."
            )
        self.substeps = round(steps)

    def _start(self, keys: RobotKeys, model: Any) -> tuple[Floats, Floats]:
        """qpos and qvel, and the controls that hold the model there."""
        qpos, qvel, controls = model.qpos0.copy(), np.zeros(model.nv), np.zeros(model.nu)
        if keys.keyframe is not None:
            frames = [model.key(index).name for index in range(model.nkey)]
            if keys.keyframe not in frames:
                raise InputError(f"{unknown('keyframe', keys.keyframe, frames)} Or give pose.")
            frame = model.key(keys.keyframe)
            qpos, qvel, controls = frame.qpos.copy(), frame.qvel.copy(), frame.ctrl.copy()
            self.keyed = {"mocap_pos": frame.mpos.reshape(-1, 3), "mocap_quat": frame.mquat.reshape(-1, 4)}
            self.keyed |= {} if keys.servo else {"act": frame.act}
        if keys.pose is not None:
            qpos[model.jnt_qposadr[self.joints]] = spread("pose", keys.pose, len(self.joints))
        if self.base is None and (keys.height is not None or keys.heading or keys.fall):
            raise InputError(
                "this robot's base has no free joint, so it has no heading, height or fall. Leave those out."
            )
        if keys.height is not None:
            qpos[model.jnt_qposadr[self.base] + 2] = keys.height
        data = mujoco.MjData(model)
        data.qpos[:] = qpos
        mujoco.mj_fwdPosition(model, data)
        for actuator in range(model.nu):
            if is_position_servo(model, actuator) and not controls[actuator]:
                controls[actuator] = data.actuator_length[actuator]
        return np.concatenate([qpos, qvel]), controls

    def _set_up(self, spec: Any, keys: RobotKeys) -> None:
        by_id = {joint.id: joint for joint in spec.joints}  # before a floor is added, which clears the ids
        self._elements = [by_id[joint] for joint in self.joints]
        if keys.floor:
            spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 0.05], contype=_ALL, conaffinity=_ALL)
        if keys.timestep:
            spec.option.timestep = keys.timestep
        if keys.integrator:
            spec.option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{keys.integrator.upper()}")
        if keys.armature is not None:
            for joint, armature in zip(
                self._elements, spread("armature", keys.armature, len(self.joints)), strict=True
            ):
                joint.armature = armature
        # A batch keeps no sleeping state, and a blow-up is noticed by the mark that its reset leaves.
        spec.option.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
        spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)

    def _fit_servos(self, spec: Any, model: Any, servo: Servo) -> list[Any]:
        """A joint's first actuator becomes its servo, so that sensors which name it work. Any other is silenced."""
        count, actuators, servos = len(self.joints), list(spec.actuators), []
        gains = zip(spread("servo.kp", servo.kp, count), spread("servo.kd", servo.kd, count), strict=True)
        limits = None if servo.limit is None else spread("servo.limit", servo.limit, count)
        for index, (joint, element, (kp, kd)) in enumerate(zip(self.joints, self._elements, gains, strict=True)):
            element.name, drivers = self.names[index], drivers_of(model, joint)
            bounds = _driven_range(model, joint)
            if limits is not None:
                bounds, element.actfrclimited = limits[index] * np.array([-1, 1]), mujoco.mjtLimited.mjLIMITED_FALSE
            own = (
                actuators[drivers[0]]
                if drivers
                else spec.add_actuator(target=element.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            )
            for other in drivers[1:]:
                _as_servo(actuators[other], 0.0, 0.0, np.array([-1e-12, 1e-12]))
            _as_servo(own, kp, kd, bounds)
            servos.append(own)
        for frame in spec.keys:  # they have been read, and may no longer fit
            frame.ctrl, frame.act = [], []
        return servos


def _as_servo(actuator: Any, kp: float, kd: float, bounds: Floats) -> None:
    """What the gear made of the rotor's inertia and damping stays."""
    square = actuator.gear[0] ** 2
    actuator.armature, actuator.damping = actuator.armature * square, np.array(actuator.damping) * square
    actuator.gear, actuator.dyntype, actuator.actdim = [1, 0, 0, 0, 0, 0], mujoco.mjtDyn.mjDYN_NONE, -1
    actuator.gaintype, actuator.biastype = mujoco.mjtGain.mjGAIN_FIXED, mujoco.mjtBias.mjBIAS_AFFINE
    actuator.gainprm, actuator.biasprm = [kp, *[0] * 9], [0, -kp, -kd, *[0] * 7]
    actuator.ctrllimited = actuator.actlimited = mujoco.mjtLimited.mjLIMITED_FALSE
    actuator.inheritrange = actuator.delay = actuator.nsample = 0
    is_limited = bool(np.isfinite(bounds).any())
    actuator.forcelimited, actuator.forcerange = int(is_limited), bounds if is_limited else [0, 0]
