"""The TOML document of a robot's study, with the comments that explain it."""

import os
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from tomlkit.items import Table

from situated.commands.init.toml_layout import add_key, add_paragraph, add_rows
from situated.exports.export import Export
from situated.exports.fitting import Fit
from situated.exports.policy_file import PolicyFile
from situated.scoring.metrics.tracking import SETTLE_SECONDS, SHARE, choose_floor

_SEEDS = 60
"""Enough for the requirement to pass, which takes 59 successes in a row."""
_HOLD_SECONDS = 5
_REST = 0.1
"""How long a command holds, and the share of holds that are stops. mjlab trains on 3 to 8 s, and on this share."""
_HOLDS = 2
"""How many commands an episode has, so that it includes a change from one to another."""
_START_SPREAD = 0.05
"""How far from its pose each joint may start, in radians."""
_FALL_TILT = 70
"""The tilt from the vertical at which the robot has fallen, in degrees."""

_JUDGING = """
[metrics]                                       # the worst mean error of a speed in any hold; 1 is what is allowed
miss = {{ kind = "tracking", settle = "{settle}", floor = {floor:g}, share = {share:g} }}

[success]                                       # a robot that stands still does not fall, so judge tracking too
kind = "survive"
limits.miss.max = 1

[[require]]
arm = "reference"
success_at_least = 0.95
"""

_SUGGESTED_ARMS = """
# [arms]
# late.actuator.delay.ms = 20
# noisy-gyro.sensor.noise = { std = 0.2, channels = ["base_ang_vel"] }
# loaded.body.set.payload = 3
# weak.body.scale.strength = 0.7
# slippery.environment.scale.friction = 0.4
# uphill.environment.set.slope = 8
# shoved.environment.push = { force = 100, direction = "random", start = "3 s", duration = "100 ms", every = "2 s" }
"""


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
    for sentence in (*export.assumptions, *sources.fit.doubts, _describe_commands(export)):
        add_paragraph(document, f"- {sentence}")

    document["name"] = folder.resolve().name or "robot"
    document["horizon"] = _format_whole_steps(_HOLD_SECONDS, export.dt, times=_HOLDS)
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
    ranges = sources.export.command_ranges
    every = _format_whole_steps(_HOLD_SECONDS, sources.export.dt)
    add_key(table, "target", {"uniform": [ranges.lows, ranges.highs], "every": every, "rest": _REST})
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
    """Build the metrics, the success rule and the requirement, with suggested arms as comments."""
    ranges = export.command_ranges
    fastest = max(map(abs, ranges.lows + ranges.highs))
    settle = _format_whole_steps(SETTLE_SECONDS, export.dt)
    return tomlkit.parse(_JUDGING.format(settle=settle, floor=choose_floor(fastest), share=SHARE) + _SUGGESTED_ARMS)


def _describe_commands(export: Export) -> str:
    return (
        "Commands are drawn between the lowest and highest speeds in world.target: forward and sideways in m/s, and "
        f"turning in rad/s. {export.command_ranges.grounds}"
    )


def _format_whole_steps(seconds: float, dt: float, *, times: int = 1) -> str:
    """Write the time nearest to `seconds` that is a whole number of steps, or a multiple of it."""
    return f"{times * round(seconds / dt) * dt:.10g} s"


def _relative_path(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
