"""`[controller.wiring]`: the keys that say what a network is fed, and how its output becomes the command."""

from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from situated.core.component import (
    Channels,
    Component,
    FieldCheck,
    Names,
    PerChannel,
    Period,
    is_number,
    numeric,
    parse,
)
from situated.core.errors import InputError
from situated.core.limits import MOST_STEPS
from situated.core.times import in_seconds

MOST_HISTORY = 1000


def _clip(value: Any) -> list[list[float]]:
    pairs = value if isinstance(value, list) and value and isinstance(value[0], list) else [value]
    pairs = [[-pair, pair] if is_number(pair) else pair for pair in pairs]
    for pair in pairs:
        if not (isinstance(pair, list) and len(pair) == 2 and all(map(is_number, pair)) and pair[0] <= pair[1]):
            raise ValueError("must be [low, high], one number for both ways, or a pair for each channel")
    return pairs


Clip = Annotated[
    list[list[float]], FieldCheck(_clip, "[low, high], or a pair for each channel", {"type": ["array", "number"]})
]


class InputTerm(Component):
    """One part of a network's input. It goes through `offset`, `clip`, `scale` and `history`, in that order."""

    of: str
    """A key of the reading, "reading", "last_action" or "clock"."""
    channels: Channels | None = None
    """Which of its channels or joints, and in which order. Default: all, or the wiring's joints."""
    offset: PerChannel | None = None
    """What is taken from it. Default: the pose for `joint_pos`, and otherwise nothing."""
    clip: Clip | None = None
    scale: PerChannel = 1.0
    history: Annotated[int, numeric(whole=True, least=0, most=MOST_HISTORY)] = 1
    """How many frames of it, oldest first."""
    period: Period | None = None
    """A clock's, in seconds."""
    phase: Annotated[float, numeric(least=-1, most=1)] = 0.0
    """Where a clock starts, as a share of its period."""
    at: PerChannel | None = None
    """For `base_lin_vel`, the point of the base whose velocity is meant. Default: its origin."""
    input: str | None = None
    """Which of several inputs of the network it goes to."""

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        return in_seconds(table, path, "period")

    @model_validator(mode="after")
    def _has_the_keys_of_its_kind(self) -> Self:
        if (self.of == "clock") != (self.period is not None) or (self.phase and self.of != "clock"):
            raise ValueError("a clock needs period, and no other term takes period or phase")
        if self.at is not None and self.of != "base_lin_vel":
            raise ValueError("at goes with base_lin_vel. Leave it out")
        return self


class Wiring(Component):
    terms: list[Any]
    joints: Names | None = None
    """The policy's joint order. Default: the world's."""
    pose: PerChannel | None = None
    """In that order. Default: the world's."""
    history_order: Literal["term", "frame"] = "term"
    history_of: Literal["steps", "answers"] | None = None
    """What a history has a frame for. Default: each step if the controller gives chunks, and otherwise each answer."""
    action_scale: PerChannel = 1.0
    action_offset: PerChannel | None = None
    """What is added to the scaled output. Default: the pose."""
    action_clip: Clip | None = None
    """On the command, after its scale and offset."""
    warm_up: Annotated[int, numeric(whole=True, least=0, most=MOST_STEPS)] = 0
    """For how many answers the pose is held before the network is first asked."""
    guessed: bool = False
    """Marks a wiring that `init` could only guess. The study cannot run until it is removed."""


def parse_wiring(table: dict[str, Any]) -> Wiring:
    wiring = parse(Wiring, table, "wiring")
    if wiring.guessed:
        raise InputError(
            "the wiring is a guess, and a wrong one looks just like a fragile policy. Correct it from your training "
            "code, and then remove wiring.guessed."
        )
    terms = [parse(InputTerm, term, f"wiring.terms[{index}]") for index, term in enumerate(wiring.terms)]
    if not terms or len({term.input is None for term in terms}) > 1:
        raise InputError("wiring.terms needs at least one term, and either all or none of them must name an input.")
    return wiring.model_copy(update={"terms": terms})
