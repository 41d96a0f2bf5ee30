"""Fitting `world.servo` to a model, in place of its joints' own actuators."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, broadcast_to_channels
from situated.core.errors import InputError, format_list
from situated.worlds.mujoco.actuators import (
    SWITCHABLE_GROUPS,
    find_driven_joint,
    integrates,
    is_disabled,
    is_plugin,
    is_position_servo,
    list_actuators,
    list_drivers,
)
from situated.worlds.mujoco.parameters import label_element
from situated.worlds.robot.keys import Servo
from situated.worlds.robot.memory import compute_transmissions
from situated.worlds.robot.motors import driven_range

_FILTERS = (int(mujoco.mjtDyn.mjDYN_FILTER), int(mujoco.mjtDyn.mjDYN_FILTEREXACT))
_ALWAYS_ON = SWITCHABLE_GROUPS.stop
"""A group of actuators that cannot be switched off."""
_MOST_NAMED = 6
_PARAMETER_COUNT = 10
"""The length of an actuator's `gainprm` and `biasprm`."""
_NO_FORCE = np.array([-1e-12, 1e-12])
"""A range must not be empty, so this stands for zero."""


def _names(model: Any, actuators: Sequence[int]) -> str:
    names = [label_element(model.actuator(actuator), f"actuator{actuator}") for actuator in actuators]
    return format_list(names, _MOST_NAMED)


def _filters_its_target(model: Any, actuator: int) -> bool:
    return is_position_servo(model, actuator) and model.actuator_dyntype[actuator] in _FILTERS


def _has_dynamics_that_would_be_lost(model: Any, actuator: int) -> bool:
    """Say whether an actuator has dynamics that a servo cannot keep, such as a torque lag or a slew limit.

    An integrator does not count, since it only makes the control a speed.
    """
    is_kept = _filters_its_target(model, actuator) or integrates(model, actuator)
    return bool(model.actuator_actnum[actuator]) and not is_kept


def _indirect_actuators(model: Any) -> list[int]:
    """List the actuators that are switched on, and that act through a tendon, a site or a body."""
    indirect = [actuator for actuator in list_actuators(model) if find_driven_joint(model, actuator) is None]
    return [actuator for actuator in indirect if not is_disabled(model, actuator)]


def _rivals(model: Any, joints: Sequence[int]) -> list[int]:
    """List the indirect actuators that move any of those joints, and that pull even while their control is at rest."""
    data = mujoco.MjData(model)
    compute_transmissions(model, data)
    rivals = []
    for actuator in _indirect_actuators(model):
        # The moment arms are a sparse matrix, with a row for each actuator and a column for each degree of freedom.
        row = model.actuator_outadr[actuator]
        first = data.moment_rowadr[row]
        freedoms = data.moment_colind[first : first + data.moment_rownnz[row]]
        pulls_at_rest = model.actuator_biastype[actuator] != mujoco.mjtBias.mjBIAS_NONE
        if pulls_at_rest and np.isin(model.dof_jntid[freedoms], joints).any():
            rivals.append(actuator)
    return rivals


def check_servos(model: Any, servo: Servo, joints: Mapping[str, int], *, are_listed: bool) -> None:
    """Refuse servos that would change how the robot behaves, unless the study says that this is meant.

    Args:
        model: The model as its file has it.
        servo: The study's servos.
        joints: The joints that get one, by name.
        are_listed: Whether the study picks those joints itself.
    """
    drivers = [driver for joint in joints.values() for driver in list_drivers(model, joint)]
    if plugins := [driver for driver in drivers if is_plugin(model, driver)]:
        raise InputError(
            f"a servo cannot replace the plugin that drives {_names(model, plugins)}. Leave servo out and command the "
            "model's own controls, or make those actuators plain motors."
        )
    if servo.ideal:
        return
    passive = [name for name, joint in joints.items() if not list_drivers(model, joint)]
    # A gain for each joint shows, as a list of joints does, that every one of them is meant to have a servo.
    is_stated = are_listed or isinstance(servo.kp, tuple)
    has_joint_motors = any(find_driven_joint(model, actuator) is not None for actuator in list_actuators(model))
    if passive and has_joint_motors and not is_stated:
        raise InputError(
            f"the model has no motor on {format_list(passive, _MOST_NAMED)}, or only one in a disabled group, and "
            "servo would add one. List the joints that are to have servos in world.joints."
        )
    if rivals := _rivals(model, list(joints.values())):
        raise InputError(
            f"the servos do not replace the actuator {_names(model, rivals)}, which would pull against them. Leave the "
            "joints that it moves out of world.joints, or switch it off with servo.ideal = true."
        )
    if lagging := [driver for driver in drivers if _has_dynamics_that_would_be_lost(model, driver)]:
        raise InputError(
            f"a servo cannot keep the filter or other dynamics of the actuator {_names(model, lagging)}. Leave servo "
            "out and command the model's own controls, or do without those dynamics with servo.ideal = true."
        )


def idle_actuator_warnings(model: Any, joints: Sequence[int]) -> Iterator[str]:
    """Warn of the actuators that no command will reach once those joints have servos."""
    rivals = _rivals(model, joints)
    if idle := [actuator for actuator in _indirect_actuators(model) if actuator not in rivals]:
        yield (
            f"The servos do not replace {_names(model, idle)}. An actuator that is on no joint is held at rest. To "
            "command them, leave world.servo out."
        )


def fit_servos(spec: Any, model: Any, servo: Servo, joints: Mapping[str, int], elements: Sequence[Any]) -> list[Any]:
    """Turn each joint's first live actuator into its servo, so that sensors which name it work. Silence any other.

    Args:
        spec: The specification to edit.
        model: That specification as it was compiled before any edit.
        servo: The study's servos.
        joints: The joints that get one, by name.
        elements: Those joints in `spec`.

    Returns:
        The servos in `spec`, in the joints' order.
    """
    actuators = list(spec.actuators)
    stiffness = broadcast_to_channels("servo.kp", servo.kp, len(joints))
    damping = broadcast_to_channels("servo.kd", servo.kd, len(joints))
    limits = None if servo.limit is None else broadcast_to_channels("servo.limit", servo.limit, len(joints))
    servos = []
    for index, (name, joint) in enumerate(joints.items()):
        element = elements[index]
        element.name = name  # a new actuator can refer to its joint only by a name
        if limits is None:
            bounds = driven_range(model, joint)
        else:
            bounds = np.array([-limits[index], limits[index]])
            element.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE

        drivers = list_drivers(model, joint)
        if drivers:
            actuator = actuators[drivers[0]]
        else:
            actuator = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT, group=_ALWAYS_ON)
        if servo.ideal or not drivers:
            _drop_dynamics(actuator)
            actuator.delay = 0
        elif not _filters_its_target(model, drivers[0]):
            _drop_dynamics(actuator)
        _make_servo(actuator, stiffness[index], damping[index], bounds)
        servos.append(actuator)
        for spare in drivers[1:]:
            _silence(actuators[spare])

    for rival in _rivals(model, list(joints.values())):
        _silence(actuators[rival])
    for keyframe in spec.keys:  # they have been read, and may no longer fit
        keyframe.ctrl = []
        keyframe.act = []
    return servos


def _drop_dynamics(actuator: Any) -> None:
    actuator.dyntype = mujoco.mjtDyn.mjDYN_NONE
    actuator.actdim = -1  # which leaves the number of states to MuJoCo


def _silence(actuator: Any) -> None:
    _drop_dynamics(actuator)
    _make_servo(actuator, kp=0.0, kd=0.0, bounds=_NO_FORCE)


def _padded(parameters: list[float]) -> list[float]:
    return parameters + [0.0] * (_PARAMETER_COUNT - len(parameters))


def _make_servo(actuator: Any, kp: float, kd: float, bounds: Floats) -> None:
    """Turn an actuator of an `MjSpec` into an ungeared position servo, whose torque stays within `bounds`."""
    # The joint is still to feel the rotor's inertia and damping as it did through the gear.
    gear_squared = actuator.gear[0] ** 2
    actuator.armature = actuator.armature * gear_squared
    actuator.damping = np.array(actuator.damping) * gear_squared
    actuator.gear = [1, 0, 0, 0, 0, 0]

    # MuJoCo's force is then kp control + 0 - kp position - kd speed.
    actuator.gaintype = mujoco.mjtGain.mjGAIN_FIXED
    actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    actuator.gainprm = _padded([kp])
    actuator.biasprm = _padded([0, -kp, -kd])

    # The target is one number, and nothing limits it.
    actuator.ctrlspec = 0
    actuator.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE
    actuator.actlimited = mujoco.mjtLimited.mjLIMITED_FALSE
    actuator.inheritrange = 0

    is_limited = bool(np.isfinite(bounds).any())
    actuator.forcelimited = int(is_limited)
    actuator.forcerange = bounds if is_limited else [0, 0]
