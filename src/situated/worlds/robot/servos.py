"""Fitting `world.servo` to a model, in place of its joints' own actuators."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, spread
from situated.core.errors import InputError, listing
from situated.worlds.mujoco.actuators import (
    GROUPS,
    actuators_of,
    driven_joint,
    drivers_of,
    integrates,
    is_disabled,
    is_plugin,
    is_position_servo,
)
from situated.worlds.mujoco.parameters import label
from situated.worlds.robot.keys import Servo
from situated.worlds.robot.motors import driven_range

_FILTERS = (int(mujoco.mjtDyn.mjDYN_FILTER), int(mujoco.mjtDyn.mjDYN_FILTEREXACT))
_ALWAYS_ON = GROUPS.stop
"""A group of actuators that cannot be switched off."""
_MOST_NAMED = 6


def _names(model: Any, actuators: Sequence[int]) -> str:
    return listing((label(model.actuator(actuator), f"actuator{actuator}") for actuator in actuators), _MOST_NAMED)


def _filters_its_target(model: Any, actuator: int) -> bool:
    return is_position_servo(model, actuator) and model.actuator_dyntype[actuator] in _FILTERS


def _has_dynamics_that_would_be_lost(model: Any, actuator: int) -> bool:
    """Such as a lag in its torque, or a limit on its slew. An integrator only makes its control a speed."""
    is_kept = _filters_its_target(model, actuator) or integrates(model, actuator)
    return bool(model.actuator_actnum[actuator]) and not is_kept


def _other_actuators(model: Any) -> list[int]:
    """Those that are switched on, and act through a tendon, a site or a body."""
    others = [actuator for actuator in actuators_of(model) if driven_joint(model, actuator) is None]
    return [actuator for actuator in others if not is_disabled(model, actuator)]


def _rivals(model: Any, joints: Sequence[int]) -> list[int]:
    """The other actuators that move any of those joints, and that pull even while their control is at rest."""
    data = mujoco.MjData(model)
    for compute in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_transmission):
        compute(model, data)
    rivals = []
    for actuator in _other_actuators(model):
        row = model.actuator_outadr[actuator]
        moved = data.moment_colind[data.moment_rowadr[row] :][: data.moment_rownnz[row]]
        if model.actuator_biastype[actuator] and np.isin(model.dof_jntid[moved], joints).any():
            rivals.append(actuator)
    return rivals


def check_servos(model: Any, servo: Servo, joints: Mapping[str, int], *, are_listed: bool) -> None:
    """Refuse servos that would make another robot of the model, unless the study says that it means them to.

    Args:
        model: The model as its file has it.
        servo: The study's servos.
        joints: The joints that get one, by name.
        are_listed: Whether the study picks those joints itself.
    """
    drivers = [driver for joint in joints.values() for driver in drivers_of(model, joint)]
    if plugins := [driver for driver in drivers if is_plugin(model, driver)]:
        raise InputError(
            f"a servo cannot replace the plugin that drives {_names(model, plugins)}. Leave servo out and command the "
            "model's own controls, or make those actuators plain motors."
        )
    if servo.ideal:
        return
    passive = [name for name, joint in joints.items() if not drivers_of(model, joint)]
    is_stated = are_listed or isinstance(servo.kp, tuple)
    if passive and not is_stated and any(driven_joint(model, actuator) is not None for actuator in actuators_of(model)):
        raise InputError(
            f"the model has no motor on {listing(passive, _MOST_NAMED)}, or only one in a disabled group, and servo "
            "would add one. List the joints that are to have servos in world.joints."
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
    rivals = _rivals(model, joints)
    if idle := [actuator for actuator in _other_actuators(model) if actuator not in rivals]:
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
    stiffness = spread("servo.kp", servo.kp, len(joints))
    damping = spread("servo.kd", servo.kd, len(joints))
    limits = None if servo.limit is None else spread("servo.limit", servo.limit, len(joints))
    servos = []
    for index, ((name, joint), element) in enumerate(zip(joints.items(), elements, strict=True)):
        element.name = name
        bounds = driven_range(model, joint)
        if limits is not None:
            bounds = np.array([-limits[index], limits[index]])
            element.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        if drivers := drivers_of(model, joint):
            actuator = actuators[drivers[0]]
            if servo.ideal or not _filters_its_target(model, drivers[0]):
                _drop_dynamics(actuator)
            if servo.ideal:
                actuator.delay = 0
        else:
            actuator = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT, group=_ALWAYS_ON)
            _drop_dynamics(actuator)
            actuator.delay = 0
        for other in drivers[1:]:
            _silence(actuators[other])
        _as_servo(actuator, stiffness[index], damping[index], bounds)
        servos.append(actuator)
    for rival in _rivals(model, list(joints.values())):
        _silence(actuators[rival])
    for frame in spec.keys:  # they have been read, and may no longer fit
        frame.ctrl = []
        frame.act = []
    return servos


def _drop_dynamics(actuator: Any) -> None:
    actuator.dyntype = mujoco.mjtDyn.mjDYN_NONE
    actuator.actdim = -1


def _silence(actuator: Any) -> None:
    _drop_dynamics(actuator)
    _as_servo(actuator, 0.0, 0.0, np.array([-1e-12, 1e-12]))


def _as_servo(actuator: Any, kp: float, kd: float, bounds: Floats) -> None:
    """What the gear made of the rotor's inertia and damping stays."""
    square = actuator.gear[0] ** 2
    actuator.armature = actuator.armature * square
    actuator.damping = np.array(actuator.damping) * square
    actuator.gear = [1, 0, 0, 0, 0, 0]
    actuator.gaintype = mujoco.mjtGain.mjGAIN_FIXED
    actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    actuator.gainprm = [kp, *[0] * 9]
    actuator.biasprm = [0, -kp, -kd, *[0] * 7]
    actuator.ctrlspec = 0
    actuator.ctrllimited = actuator.actlimited = mujoco.mjtLimited.mjLIMITED_FALSE
    actuator.inheritrange = 0
    is_limited = bool(np.isfinite(bounds).any())
    actuator.forcelimited = int(is_limited)
    actuator.forcerange = bounds if is_limited else [0, 0]
