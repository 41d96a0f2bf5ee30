"""What a report is made of. `terminal.py` and the templates render these, and users' text stays text in both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:  # The command line imports this module before it needs the analysis.
    from situated.analysis.conditions import StatedConditions

LEADING = 3
"""How many findings a report opens with."""


@dataclass(frozen=True)
class Paragraph:
    words: str


class Heading(Paragraph):
    pass


class Note(Paragraph):
    """In smaller or fainter type."""


class Lead(Paragraph):
    """In larger type."""


class Code(Paragraph):
    pass


class Divider(Paragraph):
    """The title of a chapter."""


@dataclass(frozen=True)
class ArmName(Paragraph):
    """A page puts what that arm changes under it."""

    lines: Sequence[str] = ()
    """How a terminal is to break it, if it must."""


@dataclass(frozen=True)
class Verdict(Paragraph):
    verdict: str
    """"pass", "fail", "inconclusive", or "none" where nothing was asked for."""


@dataclass(frozen=True)
class EpisodeLink(Paragraph):
    arm: str
    """On a page it opens that arm's worst episode in the viewer."""
    controller: str = ""


@dataclass(frozen=True)
class Spans:
    """Pieces of one paragraph."""

    parts: Sequence[Paragraph]


@dataclass(frozen=True)
class Table:
    """The first `left` columns hold words, which wrap if they must. The others hold figures, which never do."""

    headers: Sequence[str]
    rows: Sequence[Sequence["str | Element"]]
    left: int = 1


@dataclass(frozen=True)
class Indented:
    content: "Element"


@dataclass(frozen=True)
class Box:
    """Only a page has these: bullets, an aside, figures, the viewer, or details that fold away under a summary."""

    kind: Literal["bullets", "aside", "figures", "viewer", "details", "open details"]
    content: Sequence[Any] = ()
    summary: "Element" = None


Element: TypeAlias = Paragraph | Spans | Table | Indented | Box | list["Element"] | None
"""A list keeps its elements together. Between those of a whole report, a terminal leaves a blank line."""


def unjudged(why: str, remedy: str) -> Element:
    return [Verdict(f"{why}, so this is neither a pass nor a fail.", "none"), Note(remedy)]


def what_passes(answer: Mapping[str, Any]) -> Element:
    return Note(f"To pass is to have {answer['requirement']}, with {100 * answer['confidence']:g}% confidence.")


def labelled(pairs: Mapping[str, str], kind: type[Paragraph] = Paragraph) -> Table:
    return Table((), [[kind(label), kind(words)] for label, words in pairs.items()], left=2)


def conditions_table(stated: "StatedConditions", kind: type[Paragraph] = Paragraph) -> Table:
    labels = {"task_family": "tasks", "lens": "compared by", "delay_fill": "delays begin with"}
    rows = {labels.get(name, name.replace("_", " ")): words for name, words in stated.conditions.items()}
    return labelled(rows, kind)


def stated_conditions(stated: "StatedConditions") -> Element:
    return [Heading("Conditions"), conditions_table(stated, Note), Note(stated.does_not_establish)]
