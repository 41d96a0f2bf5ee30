"""What a report is made of. `terminal.py` and the templates render these, and users' text stays text in both.

The templates tell elements apart by the names of their classes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:  # The command line imports this module before it needs the analysis.
    from situated.analysis.conditions import StatedConditions

MOST_LEADING_FINDINGS = 3
"""How many findings a report opens with."""

_CONDITION_LABELS = {"task_family": "tasks", "lens": "compared by", "delay_fill": "delays begin with"}
"""The conditions that a reader would not know by their keys."""


@dataclass(frozen=True)
class Paragraph:
    """Plain text, and the base of every element that is only text."""

    words: str


class Heading(Paragraph):
    """A title, or bold text within `Spans`."""


class Note(Paragraph):
    """Text in smaller or fainter type."""


class Lead(Paragraph):
    """Text in larger type."""


class Code(Paragraph):
    """Text that is to be copied, so a terminal never wraps it."""


class Divider(Paragraph):
    """The title of a chapter."""


@dataclass(frozen=True)
class ArmName(Paragraph):
    """An arm's name. A page puts what that arm changes under it."""

    lines: Sequence[str] = ()
    """How a terminal is to break it, if it must."""


@dataclass(frozen=True)
class Verdict(Paragraph):
    """Text that stands out in the colour of a verdict."""

    verdict: str
    """One of "pass", "fail" and "inconclusive", or "none" where nothing was asked for."""


@dataclass(frozen=True)
class EpisodeLink(Paragraph):
    """Text that, on a page, opens an arm's worst episode in the viewer."""

    arm: str
    controller: str = ""
    """Empty for whichever controller the viewer is showing."""


@dataclass(frozen=True)
class Spans:
    """One paragraph, in pieces that differ in style."""

    parts: Sequence[Paragraph]


@dataclass(frozen=True)
class Table:
    """Rows of cells. A table without headers has two columns."""

    headers: Sequence[str]
    rows: Sequence[Sequence["str | Element"]]
    left: int = 1
    """How many columns, from the first, hold words. The others hold numbers, which align right and never wrap."""


@dataclass(frozen=True)
class Indented:
    """Elements that are set in from the margin."""

    content: "Element"


@dataclass(frozen=True)
class Box:
    """What only a page shows: bullets, an aside, figures, the viewer, or details that fold away."""

    kind: Literal["bullets", "aside", "figures", "viewer", "details", "open details"]
    content: Sequence[Any] = ()
    """Charts for `figures`, texts or elements for `bullets`, and otherwise a list of elements."""
    summary: "Element" = None
    """What stays in sight of details that are folded away."""


Element: TypeAlias = Paragraph | Spans | Table | Indented | Box | list["Element"] | None
"""A part of a report. A list keeps its elements together, and None shows nothing.

Between the elements of a whole report, a terminal leaves a blank line.
"""

Section: TypeAlias = tuple[str, list[Element]]
"""The title and the content of one section of a page."""


def state_no_verdict(why: str, remedy: str) -> Element:
    """Lay out what stands in place of a verdict where nothing was asked for, and how to ask for one."""
    return [Verdict(f"{why}, so this is neither a pass nor a fail.", "none"), Note(remedy)]


def explain_passing(requirement: str, confidence: float) -> Element:
    """Say what it takes to pass a requirement, which is given in words."""
    return Note(f"To pass is to have {requirement}, with {100 * confidence:g}% confidence.")


def tabulate_pairs(pairs: Mapping[str, str], kind: type[Paragraph] = Paragraph) -> Table:
    """Make a table without headers, with a row for each label and its words, in text of one `kind`."""
    rows = [[kind(label), kind(words)] for label, words in pairs.items()]
    return Table((), rows, left=2)


def tabulate_conditions(stated: "StatedConditions", kind: type[Paragraph] = Paragraph) -> Table:
    """Make the table of an answer's conditions, in text of one `kind`."""
    words_by_label = {}
    for name, words in stated.conditions.items():
        label = _CONDITION_LABELS.get(name, name.replace("_", " "))
        words_by_label[label] = words
    return tabulate_pairs(words_by_label, kind)


def conditions_section(stated: "StatedConditions") -> Element:
    """Lay out the close of a report: its conditions, and what it does not establish."""
    return [Heading("Conditions"), tabulate_conditions(stated, Note), Note(stated.does_not_establish)]
