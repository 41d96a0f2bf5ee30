"""What an export says of its policy, in the terms of a study, and the two kinds of reader that give one.

An export is what a training framework writes with a policy: a YAML file, or metadata in the policy's own file.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from situated.exports.robot_model import RobotModel
from situated.exports.terms import Term
from situated.exports.values import Clip, Gains, OneOrEach

DEFAULT_DT = 0.02
"""Seconds between a policy's answers, where its export does not say."""

Config = Mapping[str, Any]
"""A table of an export's YAML, which has not been checked."""
Metadata = Mapping[str, str]
"""The text that an ONNX file carries beside its graph, by key."""


class Setting(NamedTuple):
    """A value for a key of the study's world, with the reason that is written beside it."""

    value: bool | str | OneOrEach
    reason: str


class CommandRanges(NamedTuple):
    """The ends of the commanded speeds: forward and sideways in m/s, and turning in rad/s."""

    lows: list[float]
    highs: list[float]
    grounds: str
    """Where they are from, as sentences for the top of the study."""


ASSUMED_RANGES = CommandRanges(
    lows=[-0.5, -0.3, -0.2],
    highs=[1.0, 0.3, 0.2],
    grounds="The export has no ranges, so they are assumed. Put in those of your training.",
)
"""For an export that has no ranges of commands. These are modest ones, with which unitree_rl_lab's G1 is deployed."""


@dataclass(frozen=True, kw_only=True)
class Export:
    """How a policy was wired and driven in training. None leaves a key of the wiring at its default."""

    source: str
    """Where it was read, worded to follow "The wiring is from"."""
    joints: list[str]
    """The joints that the policy drives, in its order."""
    pose: dict[str, float]
    """Each joint's default position, by name. It may include joints that the policy does not drive."""
    gains: dict[str, Gains] | None
    """Each joint's servo, by name. None keeps the model's own actuators."""
    dt: float = DEFAULT_DT
    """Seconds between the policy's answers."""

    terms: list[Term]
    history_order: Literal["frame"] | None = None
    action_scale: OneOrEach
    action_offset: OneOrEach | None = None
    action_clip: Clip | None = None
    warm_up: int | None = None

    world_settings: dict[str, Setting] = field(default_factory=dict)
    """Further keys of the study's world."""
    command_ranges: CommandRanges = ASSUMED_RANGES
    """The speeds that the policy is meant to follow."""
    assumptions: list[str] = field(default_factory=list)
    """Sentences on what the export left unsaid, for the top of the study."""
    is_guess: bool = False
    """Whether the policy came with no wiring at all, so that a stock one stands in for it."""


class ConfigReader(NamedTuple):
    """The reader of a training framework that exports a YAML file beside its policy."""

    title: str
    """What a message calls the format."""
    marker_key: str
    """A key at the top of the file that no other format has."""
    read: Callable[[Config, RobotModel], Export]


class MetadataReader(NamedTuple):
    """The reader of a training framework that keeps its wiring in the policy's own file."""

    marker_keys: frozenset[str]
    """Keys of the metadata that no other format has all of."""
    read: Callable[[Metadata, RobotModel], Export]
