"""The terms of a policy's input: what exports call them, and how a study's wiring declares them."""

import re
from dataclasses import dataclass, replace
from typing import Any

from situated.core.errors import InputError
from situated.core.records import Record, optional
from situated.core.robot import (
    BASE_ANGULAR_VELOCITY,
    BASE_LINEAR_VELOCITY,
    GOAL,
    GRAVITY,
    JOINT_POSITIONS,
    JOINT_SPEEDS,
)
from situated.exports.values import Clip, OneOrEach, read_clip, read_numbers

TERM_SOURCES = {
    "base_lin_vel": BASE_LINEAR_VELOCITY,
    "lin_vel": BASE_LINEAR_VELOCITY,
    "base_ang_vel": BASE_ANGULAR_VELOCITY,
    "ang_vel": BASE_ANGULAR_VELOCITY,
    "projected_gravity": GRAVITY,
    "joint_pos": JOINT_POSITIONS,
    "joint_pos_rel": JOINT_POSITIONS,
    "joint_vel": JOINT_SPEEDS,
    "joint_vel_rel": JOINT_SPEEDS,
    "actions": "last_action",
    "last_action": "last_action",
    "command": GOAL,
    "commands": GOAL,
    "twist": GOAL,
    "velocity_commands": GOAL,
    "keyboard_velocity_commands": GOAL,
    "generated_commands": GOAL,
}
"""For each name that an export gives a term, the wiring's `of`: a key of a robot's reading, or "last_action"."""

PER_JOINT_SOURCES = (JOINT_POSITIONS, JOINT_SPEEDS)
"""The sources that have a channel for each joint."""


@dataclass(frozen=True, kw_only=True)
class Term(Record):
    """One entry of `wiring.terms`. Its keys are those of `InputTerm`, in the order in which a study shows them.

    None leaves a key out, so that it takes the wiring's default.
    """

    of: str
    channels: list[str] | None = optional()
    offset: OneOrEach | None = optional()
    at: list[float] | None = optional()
    period: float | None = optional()
    phase: float | None = optional()
    clip: Clip | None = optional()
    scale: OneOrEach | None = optional()
    history: int | None = optional()
    input: str | None = optional()

    def processed(self, *, scale: Any = None, clip: Any = None, history: Any = None) -> "Term":
        """Give a copy with an export's scale, clip and length of history, leaving out any that changes nothing."""
        return replace(self, clip=read_clip(clip), scale=_read_scale(scale), history=_read_history(history))


def _read_scale(scale: Any) -> OneOrEach | None:
    if scale is None:
        return None
    factors = read_numbers(scale)
    return None if factors == 1 else factors


def _read_history(length: Any) -> int | None:
    if not length:
        return None
    frames = int(float(length))  # mjlab writes it as "2.000".
    return frames if frames > 1 else None


def find_source(name: str) -> str:
    """Find the wiring's `of` for the name that an export gives a term.

    Raises:
        InputError: If the term is not known, or is one that a robot's world cannot give.
    """
    if name in TERM_SOURCES:
        return TERM_SOURCES[name]
    # These two searches only choose the message, by words that such terms tend to have in their names.
    if re.search("height_scan|ray|depth|lidar", name):
        raise InputError(
            f'its term "{name}" is a height scan, which this world cannot give. Use a policy for flat ground.'
        )
    if re.search("motion|anchor", name):
        raise motion_tracking_error(f'its term "{name}"')
    raise InputError(
        f'its term "{name}" is not known. To wire it yourself, see "The wiring" in the manual\'s page on robots.'
    )


def motion_tracking_error(sign: str) -> InputError:
    """Make the refusal of a policy that tracks a reference motion. `sign` is what showed it to be one."""
    return InputError(
        f"it is a motion-tracking policy, by {sign}, and this world gives no reference motion. Use a policy that "
        "follows a velocity command."
    )
