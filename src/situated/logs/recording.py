"""A log that holds messages on topics. A column of it is TOPIC.FIELD."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from situated.core.errors import InputError, located, unknown
from situated.core.text import brief
from situated.logs.columns import LINE, split_channels
from situated.logs.fields import Absent, Field, leaves, nearest_first, stamp_of

RECEIVED, STAMP = "$received", "$stamp"
_MESSAGES_AT_ONCE = 100_000

Decoder = Callable[[bytes], Any]
Wishes = Mapping[str, Mapping[str, str]]
"""By topic, each wanted column with its field."""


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
    goes_by_stamps = True
    """Whether a stamp, and not the time of receipt, is what its users mean by a message's time."""

    @abstractmethod
    def read(self, wishes: Wishes) -> list[Stream]:
        """Only these topics are decoded. One with no wanted column gives its times."""

    def streams(self, columns: Sequence[str]) -> list[Stream]:
        wishes: dict[str, dict[str, str]] = {}
        for column in columns:
            topic, path = self.parts_of(column)
            wishes.setdefault(topic, {})[column] = path
        found = self.read(wishes)
        if empty := next((stream.topic for stream in found if not stream.rows.height), None):
            raise InputError(f"the topic {empty} has no messages. Name another, or record it.")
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

    def add(self, number: int, received: int, message: Any) -> None:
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
            self._rows.append((number, received, stamp or stamp_of(message), *values))
            if len(self._rows) >= _MESSAGES_AT_ONCE:
                self._pack()

    def _pack(self) -> None:
        numbers, received, stamps, *values = list(zip(*self._rows, strict=True)) or [()] * (3 + len(self._fields))
        series = [
            pl.Series(*own, pl.Int64, strict=False) for own in ((LINE, numbers), (RECEIVED, received), (STAMP, stamps))
        ]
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
    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes, Decoder]]:
        """Each one's topic, time of receipt in nanoseconds, bytes and decoder."""

    def read(self, wishes: Wishes) -> list[Stream]:
        gathered: dict[str, list[_Gathered]] = {}
        for topic, columns in wishes.items():
            alike: dict[tuple[str, ...], dict[str, Field]] = {}
            for column, path in columns.items():
                wanted = Field(path)
                alike.setdefault(wanted.picks, {})[column] = wanted
            gathered[topic] = [_Gathered(topic, fields) for fields in alike.values() or [{}]]
        counts, unreadable = dict.fromkeys(wishes, 0), set[str]()
        for topic, received, data, decode in self.messages(list(wishes)):
            counts[topic] += 1
            try:
                message = None if topic in unreadable else decode(data)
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
                    own.add(counts[topic], received, {} if message is None else message)
            except InputError as error:
                raise InputError(f"{topic}: {error}") from None
        return [own.stream() for every in gathered.values() for own in every]
