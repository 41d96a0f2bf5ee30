"""What kind each of a model's actuators is, and what it drives."""

from functools import cache
from typing import Any

import mujoco

_ON_JOINTS = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
_SCALABLE = tuple(int(getattr(mujoco.mjtGain, f"mjGAIN_{kind}")) for kind in ("FIXED", "AFFINE", "MUSCLE"))
GROUPS = range(31)
"""The groups of actuators that a model can switch off."""
_WITH_THE_PID_PLUGIN = """
<mujoco>
  <extension><plugin plugin="mujoco.pid"/></extension>
  <worldbody><body><joint name="joint"/><geom size="1"/></body></worldbody>
  <actuator><plugin joint="joint" plugin="mujoco.pid"/></actuator>
</mujoco>"""


def actuators_of(model: Any) -> range:
    """`nu` counts controls, of which an actuator may have several."""
    return range(len(model.actuator_trntype))


def driven_joint(model: Any, actuator: int) -> int | None:
    if int(model.actuator_trntype[actuator]) not in _ON_JOINTS:
        return None
    return int(model.actuator_trnid[actuator, 0])


def is_group_disabled(model: Any, group: int) -> bool:
    return group in GROUPS and bool(model.opt.disableactuator >> group & 1)


def is_disabled(model: Any, actuator: int) -> bool:
    return is_group_disabled(model, int(model.actuator_group[actuator]))


def drivers_of(model: Any, joint: int) -> list[int]:
    """The actuators on a joint that are switched on."""
    on_joint = [actuator for actuator in actuators_of(model) if driven_joint(model, actuator) == joint]
    return [actuator for actuator in on_joint if not is_disabled(model, actuator)]


def gain_kind(model: Any, actuator: int) -> str:
    """Such as FIXED or PID. By name, since an environment may run on a MuJoCo that lacks the later kinds."""
    name: str = mujoco.mjtGain(model.actuator_gaintype[actuator]).name
    return name.removeprefix("mjGAIN_")


def has_input(model: Any, actuator: int, name: str) -> bool:
    """Whether it is a pid or a dcmotor, and takes that input: POS, VEL or FF."""
    if gain_kind(model, actuator) not in ("PID", "DCMOTOR"):
        return False
    return bool(model.actuator_ctrlspec[actuator] & int(getattr(mujoco.mjtCtrlInput, f"mjINPUT_{name}")))


@cache
def _slot_of_the_pid_plugin() -> int:
    """A model knows a plugin only by that number."""
    return int(mujoco.MjModel.from_xml_string(_WITH_THE_PID_PLUGIN).plugin[0])


def is_plugin(model: Any, actuator: int) -> bool:
    """Whether a plugin works out its force, in place of its gain and bias."""
    return bool(model.actuator_plugin[actuator] >= 0)


def has_own_controller(model: Any, actuator: int) -> bool:
    """Whether a controller inside it follows a position: a pid, a dcmotor with that input, or MuJoCo's PID plugin."""
    if is_plugin(model, actuator):
        return bool(model.plugin[model.actuator_plugin[actuator]] == _slot_of_the_pid_plugin())
    return has_input(model, actuator, "POS")


def is_position_servo(model: Any, actuator: int) -> bool:
    """Whether it pulls towards a set point, with a kp and a kd that stand in its bias."""
    if is_plugin(model, actuator) or model.actuator_biastype[actuator] != mujoco.mjtBias.mjBIAS_AFFINE:
        return False
    if gain_kind(model, actuator) == "FIXED":
        return bool(model.actuator_gainprm[actuator, 0] == -model.actuator_biasprm[actuator, 1] != 0)
    return has_input(model, actuator, "POS")


def integrates(model: Any, actuator: int) -> bool:
    return bool(model.actuator_dyntype[actuator] == mujoco.mjtDyn.mjDYN_INTEGRATOR)


def takes_position(model: Any, actuator: int) -> bool:
    """Whether its control is a position. That of a servo with an integrator is a speed."""
    has_set_point = has_own_controller(model, actuator) or is_position_servo(model, actuator)
    return has_set_point and not integrates(model, actuator)


def can_be_weakened(model: Any, actuator: int) -> bool:
    """Whether its whole force is in proportion to its gain and bias. A pid's feed-forward input has no gain."""
    if gain_kind(model, actuator) == "PID":
        return not has_input(model, actuator, "FF")
    return int(model.actuator_gaintype[actuator]) in _SCALABLE and not is_plugin(model, actuator)
