"""What kind each of a model's actuators is, and what it drives. Actuators and joints are given by their ids."""

from functools import cache
from typing import Any

import mujoco

SWITCHABLE_GROUPS = range(31)
"""The groups of actuators that a model can switch off."""

_JOINT_TRANSMISSIONS = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
_SCALABLE_GAINS = (
    int(mujoco.mjtGain.mjGAIN_FIXED),
    int(mujoco.mjtGain.mjGAIN_AFFINE),
    int(mujoco.mjtGain.mjGAIN_MUSCLE),
)
_MODEL_WITH_PID_PLUGIN = """
<mujoco>
  <extension><plugin plugin="mujoco.pid"/></extension>
  <worldbody><body><joint name="joint"/><geom size="1"/></body></worldbody>
  <actuator><plugin joint="joint" plugin="mujoco.pid"/></actuator>
</mujoco>"""


def list_actuators(model: Any) -> range:
    """Give the ids of a model's actuators. `model.nu` counts controls, of which an actuator may have several."""
    return range(len(model.actuator_trntype))


def find_driven_joint(model: Any, actuator: int) -> int | None:
    """Give the joint that an actuator drives, or None if it drives something else, such as a tendon."""
    if int(model.actuator_trntype[actuator]) not in _JOINT_TRANSMISSIONS:
        return None
    return int(model.actuator_trnid[actuator, 0])


def is_group_disabled(model: Any, group: int) -> bool:
    """Whether the model has switched off a group of actuators."""
    return group in SWITCHABLE_GROUPS and bool((model.opt.disableactuator >> group) & 1)


def is_disabled(model: Any, actuator: int) -> bool:
    """Whether an actuator is in a group that the model has switched off."""
    return is_group_disabled(model, int(model.actuator_group[actuator]))


def list_drivers(model: Any, joint: int) -> list[int]:
    """List the actuators on a joint that are switched on."""
    on_joint = [actuator for actuator in list_actuators(model) if find_driven_joint(model, actuator) == joint]
    return [actuator for actuator in on_joint if not is_disabled(model, actuator)]


def name_gain_kind(model: Any, actuator: int) -> str:
    """Name an actuator's kind of gain, such as "FIXED" or "PID".

    Kinds are compared by name, since an environment may run on a MuJoCo that lacks the later ones.
    """
    name: str = mujoco.mjtGain(model.actuator_gaintype[actuator]).name
    return name.removeprefix("mjGAIN_")


def has_input(model: Any, actuator: int, name: str) -> bool:
    """Whether an actuator is a pid or a dcmotor that takes the named input: "POS", "VEL" or "FF"."""
    if name_gain_kind(model, actuator) not in ("PID", "DCMOTOR"):
        return False
    input_bit = int(getattr(mujoco.mjtCtrlInput, f"mjINPUT_{name}"))
    return bool(model.actuator_ctrlspec[actuator] & input_bit)


@cache
def _find_pid_plugin_slot() -> int:
    """Find the slot of MuJoCo's PID plugin. A model knows a plugin only by that number."""
    model = mujoco.MjModel.from_xml_string(_MODEL_WITH_PID_PLUGIN)
    return int(model.plugin[0])


def is_plugin(model: Any, actuator: int) -> bool:
    """Whether a plugin works out an actuator's force, in place of its gain and bias."""
    return bool(model.actuator_plugin[actuator] >= 0)


def has_own_controller(model: Any, actuator: int) -> bool:
    """Whether a controller inside an actuator follows a position.

    That holds for MuJoCo's PID plugin, and for a pid or a dcmotor that has a position input.
    """
    if is_plugin(model, actuator):
        slot = model.plugin[model.actuator_plugin[actuator]]
        return bool(slot == _find_pid_plugin_slot())
    return has_input(model, actuator, "POS")


def is_position_servo(model: Any, actuator: int) -> bool:
    """Whether an actuator pulls towards a set point, with a kp and a kd that stand in its bias."""
    if is_plugin(model, actuator) or model.actuator_biastype[actuator] != mujoco.mjtBias.mjBIAS_AFFINE:
        return False
    if name_gain_kind(model, actuator) == "FIXED":
        gain = model.actuator_gainprm[actuator, 0]
        kp = -model.actuator_biasprm[actuator, 1]
        return bool(gain == kp and kp != 0)
    return has_input(model, actuator, "POS")


def integrates(model: Any, actuator: int) -> bool:
    """Whether an actuator acts on the integral of its control."""
    return bool(model.actuator_dyntype[actuator] == mujoco.mjtDyn.mjDYN_INTEGRATOR)


def takes_position(model: Any, actuator: int) -> bool:
    """Whether an actuator's control is a position. A servo with an integrator takes a speed instead."""
    has_set_point = has_own_controller(model, actuator) or is_position_servo(model, actuator)
    return has_set_point and not integrates(model, actuator)


def can_be_weakened(model: Any, actuator: int) -> bool:
    """Whether an actuator's whole force is in proportion to its gain and bias."""
    if name_gain_kind(model, actuator) == "PID":
        return not has_input(model, actuator, "FF")  # A feed-forward input has no gain.
    return int(model.actuator_gaintype[actuator]) in _SCALABLE_GAINS and not is_plugin(model, actuator)
