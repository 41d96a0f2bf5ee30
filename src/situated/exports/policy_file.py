"""What a policy's file shows of itself, and the stock wiring for one that shows nothing."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from situated.core.errors import InputError, needs_extra
from situated.exports.export import STOCK_TERMS, Export, Robot, motion_tracking, term
from situated.worlds.mujoco.actuators import actuators_of, takes_position


class PolicyFile(NamedTuple):
    keys: dict[str, Any]
    """The controller's, apart from its path and its wiring."""
    metadata: dict[str, str]
    inputs: int | None
    """How many numbers it is fed, where it says."""


def _size(port: Any) -> int:
    return math.prod(size if isinstance(size, int) else 1 for size in port.shape)


def read_policy(path: Path) -> PolicyFile:
    if path.suffix.lower() != ".onnx":
        return PolicyFile({"kind": "torchscript"}, {}, None)
    with needs_extra("onnx", "onnx", "onnxruntime"):
        from situated.controllers.onnx_graph import open_session
    session = open_session(path)
    inputs, outputs = {port.name: port for port in session.get_inputs()}, [port.name for port in session.get_outputs()]
    if "time_step" in inputs:
        raise motion_tracking('its input "time_step"')
    guesses = {name: (re.sub("_in$", "_out", name), f"{name}_out", f"next_{name}") for name in inputs}
    state = {name: output for name, own in guesses.items() for output in own if output in outputs and output != name}
    free = [name for name in outputs if name not in state.values()]
    keys = {"kind": "onnx", "state": state or None}
    if len(free) > 1:
        keys["output"] = next((name for name in free if name in ("actions", "action", "continuous_actions")), None)
    size = sum(_size(port) for name, port in inputs.items() if name not in state)
    return PolicyFile(keys, dict(session.get_modelmeta().custom_metadata_map), size)


def _within_range(model: Any, joint: int, qpos: Any) -> float:
    position = float(qpos[model.jnt_qposadr[joint]])
    low, high = model.jnt_range[joint].tolist() if model.jnt_limited[joint] else (-math.inf, math.inf)
    return float(min(max(position, low), high))


def guess(policy: PolicyFile, robot: Robot) -> Export:
    model, joints = robot.model, [name for name in robot.joints if name in robot.driven] or list(robot.joints)
    size = 12 + 3 * len(joints)
    if policy.inputs not in (None, size, size - 3):
        raise InputError(
            f"it has no wiring, and takes {policy.inputs} numbers where the stock layout has {size} for {len(joints)} "
            f"joints, or {size - 3} without the base's linear velocity. Name the YAML that came with it, with --config."
        )
    names = STOCK_TERMS[1:] if policy.inputs == size - 3 else STOCK_TERMS
    qpos = model.key_qpos[0] if model.nkey else model.qpos0
    pose = {name: _within_range(model, robot.joints[name], qpos) for name in joints}
    has_servos = model.nu and all(takes_position(model, actuator) for actuator in actuators_of(model))
    gains = None if has_servos else dict.fromkeys(joints, (40.0, 1.0))
    export = Export("a GUESS, since the policy has no wiring in it", joints, pose, gains, list(map(term, names)), 0.5)
    export.is_guess = True
    export.assumptions += [
        "GUESS: the terms and their order are the stock ones, with no scales. Only their total size has been checked.",
        "GUESS: the joints are in the model's order, the action's scale is 0.5, and the policy is asked every 20 ms.",
        f"GUESS: the pose is the model's {'first keyframe' if model.nkey else 'own'}"
        + (
            ", and its own servos drive it."
            if has_servos
            else ". The servos' gains are placeholders: put in those of training."
        ),
    ]
    return export
