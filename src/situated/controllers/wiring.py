"""`[controller.wiring]`: the keys that say what a network is fed, and how its output becomes the command.

`wired.py` runs a wiring. Its parts are in `wiring_terms.py`, `wiring_inputs.py` and `wiring_action.py`.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from situated.controllers.bounds import is_pair_of_numbers, list_pairs
from situated.core.component import Component, parse
from situated.core.errors import InputError, unknown_name_error
from situated.core.fields import Channels, FieldCheck, Names, PerChannel, Period, is_number, numeric
from situated.core.limits import MOST_STEPS
from situated.core.robot import BASE_LINEAR_VELOCITY
from situated.core.times import convert_to_seconds

MOST_HISTORY = 1000

HistoryOrder = Literal["term", "frame"]


def _check_clip(value: Any) -> list[list[float]]:
    pairs = []
    for entry in list_pairs(value):
        pair = [-entry, entry] if is_number(entry) else entry
        if not (is_pair_of_numbers(pair) and pair[0] <= pair[1]):
            raise ValueError("must be [low, high], one number for both ways, or a pair for each channel")
        pairs.append(pair)
    return pairs


Clip = Annotated[
    list[list[float]], FieldCheck(_check_clip, "[low, high], or a pair for each channel", {"type": ["array", "number"]})
]


class InputTerm(Component):
    """One part of a network's input. It goes through `offset`, `clip`, `scale` and `history`, in that order."""

    of: str
    """A key of the reading, "reading", "last_action" or "clock"."""
    channels: Channels | None = None
    """Which of its channels or joints, and in which order. Default: all, or the wiring's joints."""
    offset: PerChannel | None = None
    """What is subtracted from it. Default: the pose for `joint_pos`, and otherwise nothing."""
    clip: Clip | None = None
    """Its bounds, after the offset and before the scale."""
    scale: PerChannel = 1.0
    """What it is multiplied by, after the clip."""
    history: Annotated[int, numeric(whole=True, least=0, most=MOST_HISTORY)] = 1
    """How many frames of it, oldest first."""
    period: Period | None = None
    """A clock's period, in seconds."""
    phase: Annotated[float, numeric(least=-1, most=1)] = 0.0
    """Where a clock starts, as a share of its period."""
    at: PerChannel | None = None
    """For `base_lin_vel`, the point of the base whose velocity is meant. Default: its origin."""
    input: str | None = None
    """Which of several inputs of the network it goes to."""

    @classmethod
    def gather_keys(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        return convert_to_seconds(table, path, "period")

    @model_validator(mode="after")
    def _has_the_keys_of_its_kind(self) -> Self:
        is_clock = self.of == "clock"
        has_period = self.period is not None
        if is_clock != has_period or (self.phase and not is_clock):
            raise ValueError("a clock needs period, and no other term takes period or phase")
        if self.at is not None and self.of != BASE_LINEAR_VELOCITY:
            raise ValueError("at goes with base_lin_vel. Leave it out")
        return self


class Wiring(Component):
    """A robot's onboard software: the terms of a network's input, and the way from its output to the command."""

    terms: list[Any]
    """The parts of the input, in order. `parse_wiring` makes each an `InputTerm`."""
    joints: Names | None = None
    """The policy's joint order. Default: the world's."""
    pose: PerChannel | None = None
    """The policy's default joint positions, in its own joint order. Default: the world's."""
    history_order: HistoryOrder = "term"
    """Whether each term's frames stand together, or each frame's terms."""
    history_of: Literal["steps", "answers"] | None = None
    """What a history has a frame for. Default: each step if the controller gives chunks, and otherwise each answer."""
    action_scale: PerChannel = 1.0
    """What the network's output is multiplied by."""
    action_offset: PerChannel | None = None
    """What is added to the scaled output. Default: the pose."""
    action_clip: Clip | None = None
    """The command's bounds, after its scale and offset."""
    warm_up: Annotated[int, numeric(whole=True, least=0, most=MOST_STEPS)] = 0
    """For how many answers the pose is held before the network is first asked."""
    guessed: bool = False
    """Marks a wiring that `init` could only guess. The study cannot run until it is removed."""


def parse_wiring(table: dict[str, Any]) -> Wiring:
    """Validate a wiring and each of its terms, as far as that can be done without a world."""
    wiring = parse(Wiring, table, "wiring")
    if wiring.guessed:
        raise InputError(
            "the wiring is a guess, and a wrong one looks just like a fragile policy. Correct it from your training "
            "code, and then remove wiring.guessed."
        )
    terms = [parse(InputTerm, term, f"wiring.terms[{index}]") for index, term in enumerate(wiring.terms)]
    naming_an_input = sum(term.input is not None for term in terms)
    if not terms or 0 < naming_an_input < len(terms):
        raise InputError("wiring.terms needs at least one term, and either all or none of them must name an input.")
    return wiring.model_copy(update={"terms": terms})


def locate_joints(joints: Sequence[str], among: Sequence[str]) -> list[int]:
    """Give the place that each of a wiring's joints has among a world's."""
    for name in joints:
        if name not in among:
            raise InputError(
                f"joints: {unknown_name_error('joint', name, among, most=64)} Use the model that the policy was "
                "trained on."
            )
    return [among.index(name) for name in joints]
