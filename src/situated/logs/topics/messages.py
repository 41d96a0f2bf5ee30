"""A recording whose library gives one message at a time, which are decoded and gathered into streams."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from situated.core.errors import InputError, prefix_errors
from situated.core.text import truncate
from situated.logs.frames import LINE, channel_key, split_channels
from situated.logs.joints import Names
from situated.logs.topics.fields import Absent, Field, signature_of, stamp_of, walk_leaves
from situated.logs.topics.recording import RECEIVED, SENDER, STAMP, Example, Recording, Stream, WantedFields

_MESSAGES_AT_ONCE = 100_000
"""How many messages are kept as Python's objects before they are packed into a frame."""
_BOOKKEEPING = (LINE, RECEIVED, SENDER, STAMP)
"""The columns with which each row begins."""

Decoder = Callable[[bytes], Any]


class RawMessage(NamedTuple):
    """A message that is yet to be decoded."""

    topic: str
    received: int
    """In nanoseconds."""
    data: bytes
    decode: Decoder
    node: str | None = None
    """Its publisher, where the format records that."""


def _as_list(value: Any) -> list[Any] | None:
    if value is None or type(value) is list:
        return value
    return [value]


def _make_channels(column: str, values: Sequence[Any], lines: pl.Series) -> list[pl.Series]:
    """Turn one field's values into its channels: of floats if all are numbers or flags, and otherwise of strings."""
    value_types = set(map(type, values))
    has_lists = list in value_types
    if has_lists:
        values = list(map(_as_list, values))
        value_types = {type(item) for items in values if items for item in items}
    dtype = pl.Float64() if value_types <= {float, int, bool, type(None)} else pl.String()
    if has_lists:
        return split_channels(column, pl.Series(values, dtype=pl.List(dtype), strict=False), lines)
    return [pl.Series(channel_key(column), values, dtype, strict=False)]


class _StreamBuilder:
    """Gathers some fields, by column, from a topic's messages."""

    def __init__(self, topic: str, fields: Mapping[str, Field]) -> None:
        self._topic = topic
        self._fields = fields
        self._picks_by_name = any(field.picks for field in fields.values())
        self._rows: list[tuple[Any, ...]] = []
        """The rows that are not yet packed, each with `_BOOKKEEPING` and then a value for each field."""
        self._frames: list[pl.DataFrame] = []
        self._example: Example | None = None
        self._never_found = dict(fields)
        self._sender_numbers: dict[tuple[Any, ...], int] = {}

    def add(self, number: int, raw: RawMessage, message: Any) -> None:
        """Take in a decoded message, which has this number among those of its topic."""
        if self._example is None:
            self._example = dict(walk_leaves(message))
        values: list[Any] = []
        stamp = None
        for column, field in self._fields.items():
            try:
                values.append(field.read(message))
            except Absent:
                values.append(None)
                continue
            self._never_found.pop(column, None)
            if not stamp:
                stamp = field.stamp
        if self._picks_by_name and all(value is None for value in values):
            return  # it is about other entries, as a transform between other frames is
        if not stamp:
            stamp = stamp_of(message)
        sender = self._sender_numbers.setdefault((raw.node, signature_of(message)), len(self._sender_numbers))
        self._rows.append((number, raw.received, sender, stamp, *values))
        if len(self._rows) >= _MESSAGES_AT_ONCE:
            self._pack_rows()

    def finish(self) -> Stream:
        """Give the stream of all the messages, and refuse a field that none of them had."""
        with prefix_errors(self._topic):
            if self._never_found and self._example is not None:
                raise next(iter(self._never_found.values())).unknown_error()
            self._pack_rows()
        filled_frames = [frame for frame in self._frames if frame.height]
        return Stream(
            topic=self._topic,
            columns=list(self._fields),
            rows=pl.concat(filled_frames or self._frames, how="diagonal_relaxed"),
            example=self._example or {},
            labels={column: field.labels for column, field in self._fields.items() if field.labels},
        )

    def _pack_rows(self) -> None:
        first_field = len(_BOOKKEEPING)
        by_column = list(zip(*self._rows, strict=True))
        if not self._rows:
            by_column = [()] * (first_field + len(self._fields))
        series = [
            pl.Series(name, cells, pl.Int64, strict=False)
            for name, cells in zip(_BOOKKEEPING, by_column[:first_field], strict=True)
        ]
        lines = series[0]
        for column, values in zip(self._fields, by_column[first_field:], strict=True):
            series += _make_channels(column, values, lines)
        self._frames.append(pl.DataFrame(series))
        self._rows.clear()


def _make_builders(topic: str, paths: Mapping[str, str]) -> list[_StreamBuilder]:
    """Make a builder for each group of columns that pick the same entries by name, and so share their messages."""
    if not paths:
        return [_StreamBuilder(topic, {})]
    by_picks: dict[Names, dict[str, Field]] = {}
    for column, path in paths.items():
        field = Field(path)
        by_picks.setdefault(field.picks, {})[column] = field
    return [_StreamBuilder(topic, fields) for fields in by_picks.values()]


def _describe_failure(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"{truncate(str(error))}. The file may be damaged."


class MessageRecording(Recording):
    """A recording that a format provides by giving its `messages`."""

    @abstractmethod
    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        """Give the messages on these topics, as they were recorded."""

    def read(self, wanted: WantedFields) -> list[Stream]:
        builders = {topic: _make_builders(topic, paths) for topic, paths in wanted.items()}
        counts = dict.fromkeys(wanted, 0)
        undecodable: set[str] = set()
        for raw in self.messages(list(wanted)):
            topic = raw.topic
            counts[topic] += 1
            message = None
            try:
                if topic not in undecodable:
                    message = raw.decode(raw.data)
            except Exception as error:  # each library has its own, and lets others through
                cause = _describe_failure(error)
                if wanted[topic]:
                    raise InputError(f"message {counts[topic]:,} of {topic} cannot be decoded: {cause}") from None
                # Only its times are wanted, and those are known without decoding it.
                self.warnings.append(f"{topic} cannot be decoded: {cause}")
                undecodable.add(topic)
            if message is None:
                message = {}
            try:
                for builder in builders[topic]:
                    builder.add(counts[topic], raw, message)
            except InputError as error:
                raise InputError(f"{topic}: {error}") from None
        return [builder.finish() for topic_builders in builders.values() for builder in topic_builders]
