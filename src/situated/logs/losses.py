"""What a reader finds to be missing from a log."""

from dataclasses import dataclass, field
from typing import NamedTuple

from situated.core.errors import InputError


class NoMessages(InputError):
    """A recording holds nothing on the topic that gives the rows."""


class LostTrial(NamedTuple):
    """A file or a sheet that stands for a trial, and gave no rows."""

    name: str
    place: str
    """Where it is, in words."""
    is_empty: bool = True
    """False if it holds something, which was not read."""


@dataclass
class Losses:
    """What is missing from one file."""

    lacks_start: bool = False
    lacks_end: bool = False
    cut_lines: list[int] = field(default_factory=list)
    """The lines whose last number may have lost digits."""
    early_ends: list[int] = field(default_factory=list)
    """The lines on which an episode's states stop, while its other topics go on."""
    sheets: list[LostTrial] = field(default_factory=list)
    """The sheets that stand for trials, and gave no rows."""
    shortfall: str | None = None
    """A description of missing rows, if it is not known where they belonged."""
