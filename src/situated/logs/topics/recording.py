"""A log that holds messages on topics. A column of it is TOPIC.FIELD."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from situated.core.errors import InputError, located, unknown
from situated.core.text import brief
from situated.logs.columns import LINE, split_channels
from situated.logs.losses import NoMessages
from situated.logs.topics.fields import Absent, Field, leaves, nearest_first, shape_of, stamp_of

RECEIVED, STAMP = "$received", "$stamp"
SENDER = "$sender"
"""A number for each node that seems to publish on a topic."""
_MESSAGES_AT_ONCE = 100_000

Decoder = Callable[[bytes], Any]
Wishes = Mapping[str, Mapping[str, str]]
"""By topic, each wanted column with its field."""


class Raw(NamedTuple):
    """A message that is yet to be decoded."""

    topic: str
    received: int
    """In nanoseconds."""
    data: bytes
    decode: Decoder
    node: str | None = None
    """Its publisher, where the format records that."""


class Span(NamedTuple):
    """When a file's first and last messages were received, in nanoseconds."""

    first: int
    last: int
    messages: int

    @classmethod
    def covering(cls, spans: Sequence["Span"]) -> "Span | None":
        if not spans:
            return None
        firsts, lasts, counts = zip(*spans, strict=True)
        return cls(min(firsts), max(lasts), sum(counts))


@dataclass
class Stream:
    """Those of a topic's messages that have some fields, in the order in which they were recorded."""

    topic: str
    columns: Sequence[str]
    rows: pl.DataFrame
    """As `columns.py` describes them, with `RECEIVED` and any `STAMP` in nanoseconds."""
    example: Mapping[str, Any]
    """Every field of the first message."""
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By column, the names of a list's numbers, as a JointState gives them."""
    lateness: float = 0.0
    """The usual seconds from the time by which a message is placed to its receipt."""


class Recording(ABC):
    topics: dict[str, str]
    """Each one's type."""
    warnings: list[str]
    lacks_start = False
    lacks_end = False
    lost_files: tuple[str, ...] = ()
    """Whether messages are known to be lost there, as far as it has been read."""
    span: Span | None = None
    """None unless its format is one that recorders split."""
    goes_by_stamps = True
    """Whether a stamp, and not the time of receipt, is what its users mean by a message's time."""

    @abstractmethod
    def read(self, wishes: Wishes) -> list[Stream]:
        """Only these topics are decoded. One with no wanted column gives its times."""

    def streams(self, columns: Sequence[str]) -> list[Stream]:
        wishes: dict[str, dict[str, str]] = {}
        if not self.topics:
            raise NoMessages("it has no messages. Name a recording that has.")
        for column in columns:
            topic, path = self.parts_of(column)
            wishes.setdefault(topic, {})[column] = path
        found = self.read(wishes)
        if empty := next((stream.topic for stream in found if not stream.rows.height), None):
            has_rows = any(columns[0] in stream.columns and stream.rows.height for stream in found)
            error = InputError if has_rows else NoMessages
            raise error(f"the topic {empty} has no messages. Name another, or record it.")
        return found

    def parts_of(self, column: str) -> tuple[str, str]:
        for spelling in (column, f"/{column}", column.removeprefix("/")):
            if fitting := [topic for topic in self.topics if f"{spelling}.".startswith(f"{topic}.")]:
                topic = max(fitting, key=len)
                return topic, spelling[len(topic) + 1 :]
        name = column.partition(".")[0]
        raise unknown("topic", name, nearest_first(name, list(self.topics)), most=8)


class _Gathered:
    def __init__(self, topic: str, fields: Mapping[str, Field]) -> None:
        self._topic, self._fields, self._picks = topic, fields, any(own.picks for own in fields.values())
        self._rows: list[tuple[Any, ...]] = []
        self._frames: list[pl.DataFrame] = []
        self._example: dict[str, Any] | None = None
        self._unseen = dict(fields)
        self._senders: dict[tuple[Any, ...], int] = {}

    def add(self, number: int, raw: Raw, message: Any) -> None:
        if self._example is None:
            self._example = dict(leaves(message))
        values, stamp = list[Any](), None
        for column, wanted in self._fields.items():
            try:
                values.append(wanted.of(message))
                self._unseen.pop(column, None)
                stamp = stamp or wanted.stamp
            except Absent:
                values.append(None)
        if not (self._picks and all(value is None for value in values)):
            sender = self._senders.setdefault((raw.node, shape_of(message)), len(self._senders))
            self._rows.append((number, raw.received, sender, stamp or stamp_of(message), *values))
            if len(self._rows) >= _MESSAGES_AT_ONCE:
                self._pack()

    def _pack(self) -> None:
        numbers, received, senders, stamps, *values = list(zip(*self._rows, strict=True)) or [()] * (
            4 + len(self._fields)
        )
        bookkeeping = {LINE: numbers, RECEIVED: received, SENDER: senders, STAMP: stamps}
        series = [pl.Series(name, cells, pl.Int64, strict=False) for name, cells in bookkeeping.items()]
        for column, own in zip(self._fields, values, strict=True):
            kinds = {type(part) for value in own for part in (value if type(value) is list else [value])}
            dtype = pl.Float64() if kinds <= {float, int, bool, type(None)} else pl.String()
            if list in map(type, own):
                lists = [value if value is None or type(value) is list else [value] for value in own]
                series += split_channels(column, pl.Series(lists, dtype=pl.List(dtype), strict=False), series[0])
            else:
                series.append(pl.Series(f"{column}\0{0}", own, dtype, strict=False))
        self._frames.append(pl.DataFrame(series))
        self._rows.clear()

    def stream(self) -> Stream:
        with located(self._topic):
            if self._unseen and self._example is not None:
                raise next(iter(self._unseen.values())).never_found()
            self._pack()
        rows = pl.concat([frame for frame in self._frames if frame.height] or self._frames, how="diagonal_relaxed")
        labels = {column: own.labels for column, own in self._fields.items() if own.labels}
        return Stream(self._topic, list(self._fields), rows, self._example or {}, labels)


class Messages(Recording):
    """A recording whose library gives one message at a time."""

    @abstractmethod
    def messages(self, topics: Collection[str]) -> Iterator[Raw]:
        """Those on the topics, as they were recorded."""

    def read(self, wishes: Wishes) -> list[Stream]:
        gathered: dict[str, list[_Gathered]] = {}
        for topic, columns in wishes.items():
            alike: dict[tuple[str, ...], dict[str, Field]] = {}
            for column, path in columns.items():
                wanted = Field(path)
                alike.setdefault(wanted.picks, {})[column] = wanted
            gathered[topic] = [_Gathered(topic, fields) for fields in alike.values() or [{}]]
        counts, unreadable = dict.fromkeys(wishes, 0), set[str]()
        for raw in self.messages(list(wishes)):
            topic = raw.topic
            counts[topic] += 1
            try:
                message = None if topic in unreadable else raw.decode(raw.data)
            except Exception as error:  # each library has its own, and lets others through
                cause = (
                    str(error) if isinstance(error, InputError) else f"{brief(str(error))}. The file may be damaged."
                )
                if wishes[topic]:
                    raise InputError(f"message {counts[topic]:,} of {topic} cannot be decoded: {cause}") from None
                self.warnings.append(f"{topic} cannot be decoded: {cause}")
                message, unreadable = None, unreadable | {topic}
            try:
                for own in gathered[topic]:
                    own.add(counts[topic], raw, {} if message is None else message)
            except InputError as error:
                raise InputError(f"{topic}: {error}") from None
        return [own.stream() for every in gathered.values() for own in every]
