"""A robot's model as the study declares it: compiled, with its servos fitted and its joints found."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, Ints, broadcast_to_channels
from situated.core.errors import InputError, unknown_name_error
from situated.core.robot import FreeBase
from situated.core.text import truncate
from situated.worlds.mujoco.actuators import is_disabled, list_actuators, takes_position
from situated.worlds.mujoco.parameters import find_first_link
from situated.worlds.mujoco.solver import (
    CONVERGING_ITERATIONS,
    CONVERGING_LINE_SEARCH_ITERATIONS,
    warn_of_iteration_cap,
)
from situated.worlds.robot.ground import Ground
from situated.worlds.robot.keys import RobotKeys
from situated.worlds.robot.memory import Memory, actuator_lengths, fit_delays
from situated.worlds.robot.servos import check_servos, fit_servos, idle_actuator_warnings

_SIMPLE_JOINTS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))
_EVERY_CONTACT_BIT = 2**31 - 1
_FLOOR_SIZE = [0, 0, 0.05]
"""The floor's half-lengths, of which 0 means infinite, and the spacing of the grid that MuJoCo would draw on it."""
_RELATIVE_ROUNDING = 1e-6
_LONGEST_CAUSE = 300
_MOST_JOINTS_LISTED = 64


def read_model(path: Path) -> tuple[Any, Any]:
    """Load an MJCF file, and give its `MjSpec` and the `MjModel` that is compiled from that."""
    try:
        spec = mujoco.MjSpec.from_file(str(path))
        return spec, spec.compile()
    except ValueError as error:
        cause = truncate(str(error).removeprefix("Error: "), _LONGEST_CAUSE)
    remedy = "Mend it until MuJoCo's own viewer opens it"
    if "opening file" in cause or "not found" in cause.lower():
        remedy = "Copy the model's meshes and included files along with it, or mend its meshdir"
    raise InputError(f"MuJoCo cannot load {path.name}: {cause.rstrip('.')}. {remedy}.")


def joint_names(model: Any) -> dict[str, int]:
    """Give the id of each of a model's hinges and slides, by its name. One without a name is called `jointN`."""
    simple_joints = np.flatnonzero(np.isin(model.jnt_type, _SIMPLE_JOINTS)).tolist()
    return {model.joint(joint).name or f"joint{joint}": joint for joint in simple_joints}


def free_joint(model: Any, joints: Iterable[int]) -> int | None:
    """Find the free joint that carries a robot's `joints`, and not a loose object's. Give None for a fixed base."""
    is_free = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE
    is_on_first_link = model.jnt_bodyid == find_first_link(model, list(joints))
    matches = np.flatnonzero(is_free & is_on_first_link)
    return int(matches[0]) if len(matches) else None


def add_floor(spec: Any) -> None:
    """Add a level plane to an `MjSpec`, with which every geom that can collide does."""
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE, size=_FLOOR_SIZE, contype=_EVERY_CONTACT_BIT, conaffinity=_EVERY_CONTACT_BIT
    )


def _chosen_joints(keys: RobotKeys, model: Any) -> dict[str, int]:
    """Give the id of each of the study's joints, by its name, in the study's order."""
    all_joints = joint_names(model)
    if not keys.joints:
        return all_joints
    for name in keys.joints:
        if name not in all_joints:
            problem = unknown_name_error("joint", name, all_joints, most=_MOST_JOINTS_LISTED)
            raise InputError(f"joints: {problem} Use the model that the policy was trained on.")
    return {name: all_joints[name] for name in keys.joints}


def _check_actuators(model: Any) -> None:
    if (model.actuator_ctrlnum != 1).any() or (model.actuator_outnum != 1).any():
        raise InputError("the model has an actuator with several controls, which this world cannot drive. Remove it.")
    if model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_ACTUATION:
        raise InputError('the model disables all its actuators. Remove actuation="disable" from its flags.')


def _keyframe(model: Any, name: str) -> Any:
    names = [model.key(index).name for index in range(model.nkey)]
    if name not in names:
        raise InputError(f"{unknown_name_error('keyframe', name, names)} Or give pose.")
    return model.key(name)


def _count_physics_steps(dt: float, timestep: float) -> int:
    """Give the number of the model's timesteps in one command, which must be whole."""
    steps = dt / timestep
    if abs(steps - round(steps)) > _RELATIVE_ROUNDING * steps:
        counts = sorted({max(1, math.floor(steps)), math.ceil(steps)})
        near = " or ".join(f"{count * timestep:.10g}" for count in counts)
        raise InputError(
            f"dt = {dt:g} is not a whole number of the model's timesteps of {timestep:g} s. "
            f"Use dt = {near}, or keep it and set timestep = {dt / math.ceil(steps):.10g}."
        )
    return round(steps)


def _set_options(spec: Any, keys: RobotKeys) -> None:
    """Apply the study's settings of the physics, and switch off what a batch cannot work with."""
    options = spec.option
    if keys.timestep:
        options.timestep = keys.timestep
    if keys.integrator:
        options.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{keys.integrator.upper()}")
    if keys.iterations:
        if keys.iterations > options.iterations:
            options.ls_iterations = max(options.ls_iterations, CONVERGING_LINE_SEARCH_ITERATIONS)
        options.iterations = keys.iterations
    # A batch keeps no sleeping state, and a blow-up is noticed by the mark that its reset leaves.
    options.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
    options.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
    options.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_SENSOR)  # under which they would all read zero


class Hardware:
    """A robot's compiled model, with all that follows from the study's keys and is the same in every episode.

    Attributes:
        model: The `MjModel`, with the study's servos, floor and options.
        substeps: The number of physics steps in one command.
        joints: The model's id for each of the study's joints, in the order of the channels.
        joint_names: The names of the study's joints.
        position_rows: Where the state, which is qpos and then qvel, has those joints' positions.
        speed_rows: Where the state has those joints' speeds.
        actuators: The model's id for the actuator that each channel of the command drives.
        first_link: The robot's first body that moves.
        base: Where the state has the free base. It is None if the robot is bolted down, as are the next two.
        base_body: The body that has the free joint.
        ground: What the robot can stand on.
        mocap: Where the keyframe puts the mocap bodies, by the fields of `MjData`.
        start: The state from which episodes begin, before a task, the heading or the spread changes it.
        pose: The joints' positions in that state.
        controls_at_rest: The value of each of the model's controls that holds it there.
        memory: Fills the filters and delay buffers of actuators and sensors at a start.
        reads_model_sensors: Whether the reading has the sensors that the model's file declares.
        warnings: What the study should be told about the model.
    """

    def __init__(self, keys: RobotKeys, path: Path) -> None:
        spec, original = read_model(path)
        _check_actuators(original)
        joints = _chosen_joints(keys, original)
        self.joint_names = list(joints)
        self.joints = list(joints.values())
        self.position_rows: Ints = original.jnt_qposadr[self.joints]
        self.speed_rows: Ints = original.nq + original.jnt_dofadr[self.joints]
        self.first_link = find_first_link(original, self.joints)
        base_joint = free_joint(original, self.joints)
        if base_joint is None and (keys.height is not None or keys.heading or keys.fall):
            raise InputError(
                "this robot's base has no free joint, so it has no heading, height or fall. Leave those out."
            )
        keyframe = None if keys.keyframe is None else _keyframe(original, keys.keyframe)

        self.reads_model_sensors = keys.model_sensors
        self.warnings: list[str] = []
        self.model, self.actuators = self._build(spec, original, keys)
        self.substeps = _count_physics_steps(keys.dt, self.model.opt.timestep)
        if keys.iterations is None:
            self.warnings += warn_of_iteration_cap(self.model, f"set world.iterations = {CONVERGING_ITERATIONS}")

        self.mocap: dict[str, Floats] = {}
        if keyframe is not None and original.nmocap:
            self.mocap = {"mocap_pos": keyframe.mpos.reshape(-1, 3), "mocap_quat": keyframe.mquat.reshape(-1, 4)}
        qpos, qvel = self._declared_start(original, keys, keyframe)
        self.base: FreeBase | None = None
        self.base_body: int | None = None
        self.ground: Ground | None = None
        if base_joint is not None:
            first_speed = original.nq + int(original.jnt_dofadr[base_joint])
            self.base = FreeBase(int(original.jnt_qposadr[base_joint]), first_speed)
            self.base_body = int(original.jnt_bodyid[base_joint])
            self.ground = Ground(self.model, base_joint, qpos, self.mocap)
            if keys.height is not None:
                qpos[self.base.height] = self.ground.level_at_start(qpos) + keys.height
        self.start = np.concatenate([qpos, qvel])
        self.pose = qpos[self.position_rows]

        self.controls_at_rest = self._find_controls_at_rest(keys, keyframe, qpos)
        activations = np.zeros(self.model.na)
        if keyframe is not None and keys.servo is None:  # servos replace the actuators that the keyframe speaks of
            activations = keyframe.act
        self.memory = Memory(self.model, qpos, self.controls_at_rest, activations)

    @property
    def live_actuators(self) -> list[int]:
        """The command's actuators that are not in a disabled group."""
        return [actuator for actuator in self.actuators if not is_disabled(self.model, actuator)]

    def _build(self, spec: Any, original: Any, keys: RobotKeys) -> tuple[Any, list[int]]:
        """Make the study's changes in `spec`. Give the compiled model, and the actuators that the command drives."""
        elements_by_id = {joint.id: joint for joint in spec.joints}  # before a floor is added, which clears the ids
        joint_elements = [elements_by_id[joint] for joint in self.joints]
        if keys.floor:
            add_floor(spec)
        _set_options(spec, keys)
        if keys.armature is not None:
            armatures = broadcast_to_channels("armature", keys.armature, len(joint_elements))
            for element, armature in zip(joint_elements, armatures, strict=True):
                element.armature = armature
        servo_elements = None
        if servo := keys.parsed_servo():
            joints = dict(zip(self.joint_names, self.joints, strict=True))
            check_servos(original, servo, joints, are_listed=keys.joints is not None)
            self.warnings += idle_actuator_warnings(original, self.joints)
            servo_elements = fit_servos(spec, original, servo, joints, joint_elements)
        fit_delays(spec, is_timestep_replaced=spec.option.timestep != original.opt.timestep)

        model = spec.compile()
        actuators = list(list_actuators(model))
        if servo_elements is not None:
            actuators = [element.id for element in servo_elements]
        if all(is_disabled(model, actuator) for actuator in actuators):
            lack = "only actuators in disabled groups" if actuators else "no actuators"
            raise InputError(f"the model has {lack}. Give its joints servos, as in servo = {{ kp = 40, kd = 1 }}.")
        return model, actuators

    def _declared_start(self, original: Any, keys: RobotKeys, keyframe: Any) -> tuple[Floats, Floats]:
        """Give the qpos and the qvel of the keyframe, or else the model's own with the joints in the study's pose."""
        if keyframe is not None:
            return keyframe.qpos.copy(), keyframe.qvel
        qpos = original.qpos0.copy()
        if keys.pose is not None:
            qpos[self.position_rows] = broadcast_to_channels("pose", keys.pose, len(self.joints))
        return qpos, np.zeros(original.nv)

    def _find_controls_at_rest(self, keys: RobotKeys, keyframe: Any, qpos: Floats) -> Floats:
        """Give the controls that hold the model at its start: the keyframe's, or else each position servo's length."""
        model = self.model
        controls = np.zeros(model.nu)
        if keyframe is not None:
            controls[: len(keyframe.ctrl)] = keyframe.ctrl
        lengths = actuator_lengths(model, mujoco.MjData(model), qpos)
        for actuator in list_actuators(model):
            if takes_position(model, actuator) and controls[actuator] == 0:
                controls[actuator] = lengths[actuator]
        if keys.servo is not None:
            controls[self.actuators] = self.pose
        return controls
