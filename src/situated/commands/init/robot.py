"""A complete study from a robot's model and its exported policy."""

import math
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Template
from textwrap import wrap
from typing import Any, NamedTuple

import numpy as np
import tomlkit

from situated.core.errors import InputError, listing, located
from situated.core.paths import shown
from situated.core.text import printable
from situated.engine.plan.plan import planning
from situated.exports.export import Export, Robot, one_or_each
from situated.exports.policy_file import PolicyFile, read_policy
from situated.exports.readers import read_export
from situated.study.declaration import Declaration
from situated.worlds.mujoco.messages import quiet_mujoco
from situated.worlds.robot.ground import Ground
from situated.worlds.robot.hardware import add_floor, free_joint, read_model
from situated.worlds.robot.motors import torque_ranges
from situated.worlds.robot.starts import MOST_SUNK

_MOST_ALOFT = 0.3
"""How far above the ground, in metres, a robot may start before its height is set."""
_CLEARANCE = 0.005
"""That of a robot whose height is set."""
_STUDY = Template("""
[metrics]
speed = { kind = "mean", of = "output", channels = ["forward"], start = "$settled" }
drift = { kind = "offset", start = "$settled" }      # the largest mean error of the three speeds, in m/s or rad/s

[success]                                       # a robot that stands still does not fall, so judge tracking too
kind = "survive"
limits.drift.max = $drift

[[require]]
arm = "reference"
success_at_least = 0.95

# [tasks.forward]
# [tasks.turn]
# target = [0.3, 0, 0.2]

# [arms]
# late.actuator.delay.ms = 20
# noisy-gyro.sensor.noise = { std = 0.2, channels = ["base_ang_vel"] }
# loaded.body.set.payload = 3
# weak.body.scale.strength = 0.7
# slippery.environment.scale.friction = 0.4
# uphill.environment.set.slope = 8
# shoved.environment.push = { force = 100, direction = "random", start = "3 s", duration = "100 ms", every = "2 s" }
""")


class RobotStudy(NamedTuple):
    text: str
    is_guess: bool
    """Whether its wiring is, in which case it cannot run until that has been corrected."""


def _footing(export: Export, robot: Robot) -> Iterator[tuple[str, tuple[Any, str]]]:
    """The keys that stand the robot on the ground, where its model does not."""
    model = robot.model
    joint = free_joint(model, robot.joints.values())
    assert joint is not None
    qpos = model.qpos0.copy()
    for name, position in export.pose.items():
        qpos[model.jnt_qposadr[robot.joints[name]]] = position
    ground = Ground(model, joint, qpos, {})
    if not ground:
        yield "floor", (True, "the model has none")
        add_floor(with_floor := robot.spec.copy())
        ground = Ground(with_floor.compile(), joint, qpos, {})
    _, _, height, w, x, y, z = qpos[model.jnt_qposadr[joint] :][:7].tolist()
    yaw = math.degrees(math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)))
    if abs(yaw) > 1:
        yield "heading", (round(-yaw, 6), "so that it faces the x axis, along which a slope rises")
    clearance = ground.clearance(qpos)
    if clearance < -MOST_SUNK or clearance > _MOST_ALOFT:
        standing = height - clearance - ground.level_at_start(qpos)
        yield "height", (round(standing + _CLEARANCE, 3), "above the ground, so that its feet start on it")


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{ " + ", ".join(f"{tomlkit.key(key).as_string()} = {_value(item)}" for key, item in value.items()) + " }"
        )
    return f"[{', '.join(map(_value, value))}]" if isinstance(value, list) else str(tomlkit.item(value).as_string())


def _lines(keys: Mapping[str, Any], reasons: Mapping[str, str]) -> Iterator[str]:
    for key, value in keys.items():
        if value is None:
            continue
        line = f"{key} = {_value(value)}"
        if key == "terms":
            line = "\n".join([f"{key} = [", *(f"    {_value(item)}," for item in value), "]"])
        elif isinstance(value, list) and len(line) > 116:
            rows = wrap(
                ", ".join(_value(item).replace(" ", "\0") for item in value),
                112,
                break_long_words=False,
                break_on_hyphens=False,
            )
            line = "\n".join([f"{key} = [", *("    " + row.replace("\0", " ") for row in rows), "]"])
        yield f"{line:<47} # {reasons[key]}" if key in reasons else line


def _world(export: Export, robot: Robot, path: str) -> Iterator[str]:
    model, gains = robot.model, export.gains
    joints = [name for name in robot.joints if name in export.pose or name in (gains or ())]
    adds_motors = gains and robot.driven and not set(joints) <= set(robot.driven)
    others = export.world | dict(_footing(export, robot))
    timestep = others.get("timestep", [model.opt.timestep])[0]
    if abs((steps := export.dt / timestep) - round(steps)) > 1e-6 * steps:
        others["timestep"] = export.dt / math.ceil(steps), f"the model's {timestep:g} s does not divide dt"
    keys = {"kind": "mujoco", "model": path, "dt": export.dt, **{key: value for key, (value, _) in others.items()}}
    keys |= {
        "joints": None if joints == list(robot.all_joints) and not adds_motors else joints,
        "pose": [export.pose.get(name, 0.0) for name in joints],
    }
    if gains:
        kp, kd = zip(*(gains.get(name, (0.0, 0.0)) for name in joints), strict=True)
        keys |= {"servo.kp": one_or_each(kp), "servo.kd": one_or_each(kd)}
    keys |= {"spread": 0.05, "fall.tilt": 70, "target": export.command}
    reasons = {
        "spread": "assumed: each joint starts this near its pose, in radians",
        "fall.tilt": "assumed: degrees from the vertical at which it has fallen",
        "target": "assumed: forward and sideways in m/s, and turning in rad/s",
    }
    return _lines(keys, reasons | {key: reason for key, (_, reason) in others.items()})


def _doubts(export: Export, robot: Robot) -> Iterator[str]:
    model, joints = robot.model, [robot.joints[name] for name in export.joints]
    if not np.isfinite(torque_ranges(model, joints)).all():
        yield "Some motors have no torque limit, since the model gives none. Set servo.limit to the robot's."
    if not model.dof_armature.any() and "armature" not in export.world:
        yield "The joints have no armature, since the model gives none. Set world.armature to that of training."
    if loose := [name for name in robot.joints if name not in (export.gains or export.joints)]:
        yield f"No servo holds {listing(loose, 6)}."


def _text(folder: Path, model: Path, policy: Path, found: PolicyFile, export: Export, robot: Robot) -> str:
    paths = [Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix() for path in (model, policy)]
    is_reordered = export.joints != list(robot.joints) or (export.gains is None and export.joints != robot.driven)
    wiring = {"joints": export.joints if is_reordered else None, "action_scale": export.action_scale}
    comments = [
        f"The wiring is from {export.source}. Check it first, with: situated check study.toml",
        *(f"- {words}" for words in (*export.assumptions, *_doubts(export, robot))),
    ]
    speed = max(map(abs, export.command))
    lines = [
        *(f"# {line}" for comment in comments for line in wrap(printable(comment), 116, subsequent_indent="  ")),
        *_lines(
            {
                "name": folder.resolve().name or "robot",
                "horizon": f"{round(10 / export.dt) * export.dt:.10g} s",
                "seeds": 60,
            },
            {},
        ),
        "\n[world]",
        *_world(export, robot, paths[0]),
        "\n[controller]",
        *_lines({"kind": found.keys["kind"], "path": paths[1]} | found.keys, {}),
        "\n[controller.wiring]",
        *_lines(wiring | export.wiring | {"terms": export.terms}, {"guessed": "remove this once the wiring is right"}),
        _STUDY.substitute(
            settled=f"{round(2 / export.dt) * export.dt:.10g} s", drift=f"{min(0.1, speed / 2) or 0.1:g}"
        ),
    ]
    return "\n".join(lines)


@quiet_mujoco()
def robot_study(folder: Path, model: Path, policy: Path, config: Path | None) -> RobotStudy:
    """A study for that folder. It has been tried as far as opening its world and its controller."""
    for path in filter(None, (model, policy, config)):
        if not path.is_file():
            raise InputError(f"there is no file {shown(path)}. Check its path.")
    with located(shown(policy)):
        found = read_policy(policy)
    robot = Robot(*read_model(model))
    if free_joint(robot.model, robot.joints.values()) is None:
        raise InputError(
            f"{shown(model)} has a fixed base, and init writes studies of robots that walk. For an arm, write the "
            "world and the wiring as the manual's page on robots shows."
        )
    with located(shown(config or policy)):
        export = read_export(found, config, robot)
    here = Path.cwd()
    with planning(Declaration(tomllib.loads(_text(here, model, policy, found, export, robot)), None, here)):
        pass
    if export.is_guess:
        export.wiring = {"guessed": True} | export.wiring
    return RobotStudy(_text(folder, model, policy, found, export, robot), export.is_guess)
