"""The MuJoCo model that an export is read against."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from situated.core.errors import InputError, format_list
from situated.worlds.mujoco.actuators import list_drivers
from situated.worlds.mujoco.parameters import find_first_link
from situated.worlds.robot.hardware import free_joint, joint_names, read_model


class RobotModel:
    """A robot's MJCF file, compiled, with its joints told from those of the scenery."""

    def __init__(self, path: Path) -> None:
        spec, model = read_model(path)
        self.spec = spec
        """The `MjSpec`, of which a copy can be edited."""
        self.model = model
        """The compiled `MjModel`."""
        self.all_joints = joint_names(model)
        """The index of each hinge and slide by its name, including those of the scenery."""
        self.joints = _without_scenery(model, self.all_joints)
        """The index of each of the robot's own joints by its name."""
        self.actuated = _in_actuator_order(model, self.joints)
        """The names of the joints that have actuators, in the order of those actuators."""
        self.free_joint = free_joint(model, self.joints.values())
        """The index of the joint that carries the base. None if the base is fixed."""

    def check_joints(self, names: Iterable[str]) -> None:
        """Refuse an export that names a joint which the robot lacks."""
        missing = [name for name in dict.fromkeys(names) if name not in self.joints]
        if missing:
            raise InputError(
                f"it names the joint(s) {format_list(missing, 6)}, which the model lacks. The model has "
                f"{format_list(self.joints, 40)}. Use the model that the policy was trained on, or rename its joints."
            )


def _without_scenery(model: Any, joints: dict[str, int]) -> dict[str, int]:
    """Keep the joints that are in the robot's kinematic tree."""
    base = find_first_link(model)
    tree_of_joint = model.body_treeid[model.jnt_bodyid]
    return {name: joint for name, joint in joints.items() if tree_of_joint[joint] == model.body_treeid[base]}


def _in_actuator_order(model: Any, joints: dict[str, int]) -> list[str]:
    """Name the joints that have actuators, each at the place of its first."""
    first_actuator = {}
    for name, joint in joints.items():
        if actuators := list_drivers(model, joint):
            first_actuator[name] = min(actuators)
    return sorted(first_actuator, key=first_actuator.__getitem__)
