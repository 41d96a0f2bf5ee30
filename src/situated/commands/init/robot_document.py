"""The TOML document of a robot's study, with the comments that explain it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Table

from situated.commands.init.toml_layout import add_key, add_paragraph, add_rows
from situated.exports.export import Export
from situated.exports.fitting import Fit
from situated.exports.policy_file import PolicyFile

_SEEDS = 60
"""Enough for the requirement to pass, which takes 59 successes in a row."""
_HORIZON_SECONDS = 10
_SETTLING_SECONDS = 2
"""How long the robot has to reach its speed before the metrics start."""
_START_SPREAD = 0.05
"""How far from its pose each joint may start, in radians."""
_FALL_TILT = 70
"""The tilt from the vertical at which the robot has fallen, in degrees."""
_MOST_DRIFT = 0.1
"""The largest mean error of a speed that passes, in m/s or rad/s."""

_JUDGING = """
[metrics]
speed = { kind = "mean", of = "output", channels = ["forward"], start = "" }
drift = { kind = "offset", start = "" }      # the largest mean error of the three speeds, in m/s or rad/s

[success]                                       # a robot that stands still does not fall, so judge tracking too
kind = "survive"
limits.drift.max = 0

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
"""
"""The end of every robot's study. The metrics' starts and the limit on drift are filled in."""


@dataclass(frozen=True, kw_only=True)
class RobotSources:
    """All that a robot's study is written from."""

    model_path: Path
    policy_path: Path
    policy: PolicyFile
    export: Export
    fit: Fit


def build_document(sources: RobotSources, folder: Path, *, mark_as_guess: bool) -> tomlkit.TOMLDocument:
    """Build a robot's study.

    Args:
        sources: The files, and what has been read from them.
        folder: Where the study will be. It gives the study its name, and paths are relative to it.
        mark_as_guess: Whether to add `wiring.guessed`, which keeps the study from running.
    """
    export = sources.export
    document = tomlkit.document()
    add_paragraph(document, f"The wiring is from {export.source}. Check it first, with: situated check study.toml")
    for sentence in (*export.assumptions, *sources.fit.doubts):
        add_paragraph(document, f"- {sentence}")

    document["name"] = folder.resolve().name or "robot"
    document["horizon"] = _format_whole_steps(_HORIZON_SECONDS, export.dt)
    document["seeds"] = _SEEDS
    document["world"] = _world_table(sources, folder)
    controller = _controller_table(sources, folder)
    controller["wiring"] = _wiring_table(sources, mark_as_guess=mark_as_guess)
    document["controller"] = controller
    for key, item in _judging_document(export).body:
        document.append(key, item)
    return document


def _world_table(sources: RobotSources, folder: Path) -> Table:
    fit = sources.fit
    table = tomlkit.table()
    add_key(table, "kind", "mujoco")
    add_key(table, "model", _relative_path(sources.model_path, folder))
    add_key(table, "dt", sources.export.dt)
    for key, setting in fit.settings.items():
        add_key(table, key, setting.value, setting.reason)
    add_key(table, "joints", fit.world_joints)
    add_key(table, "pose", fit.pose)
    if fit.servos:
        add_key(table, "servo.kp", fit.servos.kp)
        add_key(table, "servo.kd", fit.servos.kd)
    add_key(table, "spread", _START_SPREAD, "assumed: each joint starts this near its pose, in radians")
    add_key(table, "fall.tilt", _FALL_TILT, "assumed: degrees from the vertical at which it has fallen")
    add_key(table, "target", list(sources.export.command), "assumed: forward and sideways in m/s, and turning in rad/s")
    return table


def _controller_table(sources: RobotSources, folder: Path) -> Table:
    policy = sources.policy
    table = tomlkit.table()
    add_key(table, "kind", policy.kind)
    add_key(table, "path", _relative_path(sources.policy_path, folder))
    if policy.state:
        add_key(table, "state", policy.state)
    add_key(table, "output", policy.output)
    return table


def _wiring_table(sources: RobotSources, *, mark_as_guess: bool) -> Table:
    export = sources.export
    table = tomlkit.table()
    add_key(table, "joints", sources.fit.wiring_joints)
    add_key(table, "action_scale", export.action_scale)
    if mark_as_guess:
        add_key(table, "guessed", True, "remove this once the wiring is right")
    add_key(table, "history_order", export.history_order)
    add_key(table, "action_offset", export.action_offset)
    add_key(table, "action_clip", export.action_clip)
    add_key(table, "warm_up", export.warm_up)
    add_rows(table, "terms", [term.to_json() for term in export.terms])
    return table


def _judging_document(export: Export) -> tomlkit.TOMLDocument:
    """Build the metrics, the success rule and the requirement, with suggested tasks and arms as comments."""
    document = tomlkit.parse(_JUDGING)
    tables: Any = document  # tomlkit's types do not let an item be indexed.
    for metric in tables["metrics"].values():
        metric["start"] = _format_whole_steps(_SETTLING_SECONDS, export.dt)
    tables["success"]["limits"]["drift"]["max"] = tomlkit.value(f"{_drift_limit(export.command):g}")
    return document


def _drift_limit(command: tuple[float, ...]) -> float:
    """Choose a limit on drift that a robot cannot meet by standing still, however slow its command."""
    half_speed = max(map(abs, command)) / 2
    if 0 < half_speed < _MOST_DRIFT:
        return half_speed
    return _MOST_DRIFT


def _format_whole_steps(seconds: float, dt: float) -> str:
    """Write the time nearest to `seconds` that is a whole number of steps."""
    return f"{round(seconds / dt) * dt:.10g} s"


def _relative_path(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
