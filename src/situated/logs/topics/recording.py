"""A log that holds messages on topics. A column of it is TOPIC.FIELD."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import polars as pl

from situated.core.errors import InputError, unknown_name_error
from situated.logs.joints import Names
from situated.logs.losses import NoMessages

RECEIVED = "$received"
"""When the recorder received each message, in nanoseconds."""
STAMP = "$stamp"
"""The time that each message's publisher gave it, in nanoseconds, or null."""
SENDER = "$sender"
"""A number for each node that seems to publish on a topic."""

WantedFields = Mapping[str, Mapping[str, str]]
"""By topic, each wanted column with the path of its field."""
Example = dict[str, Any]
"""Every field of one message, by its path."""


class Span(NamedTuple):
    """When a file's first and last messages were received, in nanoseconds, and how many it has."""

    first: int
    last: int
    messages: int

    @classmethod
    def covering(cls, spans: Sequence["Span"]) -> "Span | None":
        """Give the span of several together, or None if there are none."""
        if not spans:
            return None
        firsts, lasts, counts = zip(*spans, strict=True)
        return cls(min(firsts), max(lasts), sum(counts))


@dataclass
class Stream:
    """The messages of one topic that have some wanted fields, with a row for each."""

    topic: str
    columns: Sequence[str]
    rows: pl.DataFrame
    """Each message's `LINE`, wanted channels, `RECEIVED`, `STAMP` and, if the format can tell, `SENDER`."""
    example: Example
    """The first message."""
    labels: Mapping[str, Names] = field(default_factory=dict)
    """By column, the names of a list's entries, as a JointState gives them."""
    lateness: float = 0.0
    """The usual seconds from the time by which a message is placed to its receipt."""


class Recording(ABC):
    """An open log with topics. What it says of its losses holds for as much of it as has been read."""

    topics: dict[str, str]
    """The type of each topic, by its name."""
    warnings: list[str]
    lacks_start = False
    """Whether its first messages are known to be lost."""
    lacks_end = False
    """Whether its last messages are known to be lost."""
    lost_files: tuple[str, ...] = ()
    """The files that it lists as its parts, and that are not there."""
    span: Span | None = None
    """When it was recorded. None if it is empty, or its format is not one that recorders split into files."""
    goes_by_stamps = True
    """Whether a stamp, and not the time of receipt, is what its users mean by a message's time."""

    @abstractmethod
    def read(self, wanted: WantedFields) -> list[Stream]:
        """Decode these topics alone, in the order of recording. A topic with no wanted column gives its times."""

    def read_columns(self, columns: Sequence[str]) -> list[Stream]:
        """Read the streams that hold these columns.

        Raises:
            NoMessages: If the first column has no messages, so that the recording gives no rows.
            InputError: If another has none.
        """
        if not self.topics:
            raise NoMessages("it has no messages. Name a recording that has.")
        wanted: dict[str, dict[str, str]] = {}
        for column in columns:
            topic, path = self.split_column(column)
            wanted.setdefault(topic, {})[column] = path
        streams = self.read(wanted)

        empty_topics = [stream.topic for stream in streams if not stream.rows.height]
        if empty_topics:
            has_rows = any(columns[0] in stream.columns and stream.rows.height for stream in streams)
            error_type = InputError if has_rows else NoMessages
            raise error_type(f"the topic {empty_topics[0]} has no messages. Name another, or record it.")
        return streams

    def split_column(self, column: str) -> tuple[str, str]:
        """Split a column's name into its topic and its field's path. A topic's first slash may be left out or added."""
        for spelling in (column, f"/{column}", column.removeprefix("/")):
            if fitting := [topic for topic in self.topics if f"{spelling}.".startswith(f"{topic}.")]:
                topic = max(fitting, key=len)
                return topic, spelling[len(topic) + 1 :]
        name = column.partition(".")[0]
        nearest_first = sorted(self.topics, key=lambda topic: -SequenceMatcher(None, name, topic).ratio())
        raise unknown_name_error("topic", name, nearest_first, most=8)
