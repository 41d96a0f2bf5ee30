"""What an export says of its policy, in the terms of a study, and what the readers of the formats share."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from situated.core.errors import InputError, listing
from situated.core.text import brief
from situated.worlds.mujoco.actuators import drivers_of
from situated.worlds.mujoco.parameters import first_link
from situated.worlds.robot.hardware import joint_names

_TERMS = {
    **dict.fromkeys(("base_lin_vel", "lin_vel"), "base_lin_vel"),
    **dict.fromkeys(("base_ang_vel", "ang_vel"), "base_ang_vel"),
    "projected_gravity": "gravity",
    **dict.fromkeys(("joint_pos", "joint_pos_rel"), "joint_pos"),
    **dict.fromkeys(("joint_vel", "joint_vel_rel"), "joint_vel"),
    **dict.fromkeys(("actions", "last_action"), "last_action"),
    **dict.fromkeys(
        ("command", "commands", "twist", "velocity_commands", "keyboard_velocity_commands", "generated_commands"),
        "goal",
    ),
}
STOCK_TERMS = ("base_lin_vel", "base_ang_vel", "gravity", "joint_pos", "joint_vel", "last_action", "goal")


@dataclass
class Export:
    """Whatever it has for each joint is by the joint's name."""

    source: str
    joints: list[str]
    """Those that the policy drives, in its order."""
    pose: dict[str, float]
    gains: dict[str, tuple[float, float]] | None
    """None to keep the model's own actuators."""
    terms: list[dict[str, Any]]
    action_scale: Any
    dt: float = 0.02
    wiring: dict[str, Any] = field(default_factory=dict)
    """Its other keys."""
    world: dict[str, tuple[Any, str]] = field(default_factory=dict)
    """Other keys of the world, each with its reason."""
    command: list[float] = field(default_factory=lambda: [0.5, 0.0, 0.0])
    assumptions: list[str] = field(default_factory=list)
    is_guess: bool = False


class Robot:
    """The model that an export is read against."""

    def __init__(self, spec: Any, model: Any) -> None:
        self.spec = spec
        self.model, self.all_joints, first = model, joint_names(model), first_link(model)
        trees = model.body_treeid[model.jnt_bodyid]
        self.joints = {name: own for name, own in self.all_joints.items() if trees[own] == model.body_treeid[first]}
        """Without those of the scenery."""
        first_drivers = {name: min(own) for name, joint in self.joints.items() if (own := drivers_of(model, joint))}
        self.driven = sorted(first_drivers, key=first_drivers.__getitem__)
        """The joints that have actuators, in the order of those."""

    def check(self, names: Iterable[str]) -> None:
        if strangers := [name for name in dict.fromkeys(names) if name not in self.joints]:
            raise InputError(
                f"it names the joint(s) {listing(strangers, 6)}, which the model lacks. The model has "
                f"{listing(self.joints, 40)}. Use the model that the policy was trained on, or rename its joints."
            )


def term_for(name: str) -> str:
    if name in _TERMS:
        return _TERMS[name]
    if re.search("height_scan|ray|depth|lidar", name):
        raise InputError(
            f'its term "{name}" is a height scan, which this world cannot give. Use a policy for flat ground.'
        )
    if re.search("motion|anchor", name):
        raise motion_tracking(f'its term "{name}"')
    raise InputError(
        f'its term "{name}" is not known. To wire it yourself, see "The wiring" in the manual\'s page on robots.'
    )


def motion_tracking(sign: str) -> InputError:
    return InputError(
        f"it is a motion-tracking policy, by {sign}, and this world gives no reference motion. Use a policy that "
        "follows a velocity command."
    )


def _numbers(values: Any) -> Any:
    if isinstance(values, dict):
        raise InputError(
            f"it has a scale, a clip or a gain as a table of patterns: {brief(str(values))}. Write that as a list, "
            "with an entry for each joint in the policy's order."
        )
    return np.asarray(values, np.float64)


def one_or_each(values: Any) -> Any:
    """One number where all are alike."""
    numbers = _numbers(values).ravel().tolist()
    return numbers[0] if len(set(numbers)) == 1 else numbers


def clip_of(clip: Any) -> Any:
    """One pair where all are alike, and None where nothing is clipped."""
    pairs = np.reshape(_numbers([-np.inf, np.inf] if clip is None else clip), (-1, 2)).tolist()
    return None if np.isinf(pairs).all() else pairs[0] if all(pair == pairs[0] for pair in pairs) else pairs


def term(of: str, scale: Any = None, clip: Any = None, history: Any = None, **more: Any) -> dict[str, Any]:
    """Without the keys that change nothing."""
    keys = {"of": of, **more, "clip": clip_of(clip), "scale": None if scale is None else one_or_each(scale)}
    keys["history"] = max(1, int(float(history or 1)))
    return {
        key: value
        for key, value in keys.items()
        if value is not None and not (key in ("scale", "history") and value == 1)
    }


def by_joint(key: str, joints: Sequence[str], values: Any) -> dict[str, float]:
    numbers = _numbers(values).ravel().tolist()
    if len(numbers) not in (1, len(joints)):
        raise InputError(
            f"its {key} has {len(numbers)} numbers for {len(joints)} joints. Use the model that the policy was trained "
            "on."
        )
    return dict(zip(joints, numbers * (len(joints) // len(numbers)), strict=True))


def gains_of(joints: Sequence[str], stiffness: Any, damping: Any) -> dict[str, tuple[float, float]]:
    kp, kd = by_joint("stiffness", joints, stiffness), by_joint("damping", joints, damping)
    return {name: (kp[name], kd[name]) for name in joints}
