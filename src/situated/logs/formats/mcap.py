"""MCAP, with ROS, Protobuf or JSON messages. A file that was cut off gives what it holds."""

import json
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from situated.core.errors import InputError, needs_extra
from situated.core.text import truncate
from situated.logs.formats.ros import decode_ros
from situated.logs.topics.messages import Decoder, MessageRecording, RawMessage
from situated.logs.topics.recording import Span

_Records = Iterator[tuple[Any, Any, Any]]
"""The schema, the channel and the message of each record, as the mcap library gives them."""


def _make_protobuf_decoder(encoding: str, schema: Any) -> Decoder:
    if encoding != "protobuf":
        raise InputError(f"it is encoded as {truncate(encoding)}. Convert it to ROS, Protobuf or JSON messages.")
    with needs_extra("logs", "mcap_protobuf"):
        from mcap_protobuf.decoder import DecoderFactory
    decoder: Decoder = DecoderFactory().decoder_for(encoding, schema)
    return decoder


def _make_decoder(channel: Any, schema: Any) -> Decoder:
    encoding = channel.message_encoding
    if encoding == "json":
        return json.loads
    if encoding in ("cdr", "ros1") and schema:
        return partial(
            decode_ros,
            schema.name,
            schema.data.decode(errors="replace"),
            is_idl=schema.encoding.endswith("idl"),
            is_ros1=encoding == "ros1",
        )
    # It is made on first use, so that a failure counts as this topic's, and not as the whole file's.
    get_decoder = cache(partial(_make_protobuf_decoder, encoding, schema))
    return lambda data: get_decoder()(data)


def _is_complete(summary: Any) -> bool:
    """Whether a summary indexes the messages, and repeats all of their channels and schemas, as it need not."""
    if not (summary.chunk_indexes and summary.channels):
        return False
    channels = {channel for chunk in summary.chunk_indexes for channel in chunk.message_index_offsets}
    if summary.statistics:
        channels.update(summary.statistics.channel_message_counts)
    schemas = {channel.schema_id for channel in summary.channels.values() if channel.schema_id}
    return channels.issubset(summary.channels) and schemas.issubset(summary.schemas)


def _read_summary(file: IO[bytes]) -> Any:
    """Read the summary at a file's end, or give None unless it has a complete one."""
    with needs_extra("logs", "mcap"):
        from mcap.reader import make_reader

    with suppress(Exception):  # a file without its end can raise anything here
        summary = make_reader(file).get_summary()
        if summary and _is_complete(summary):
            return summary
    return None


def _read_by_index(file: IO[bytes], topics: Collection[str]) -> _Records:
    from mcap.reader import make_reader

    try:
        yield from make_reader(file, validate_crcs=True).iter_messages(list(topics), log_time_order=False)
    except Exception as error:
        raise InputError(f"it is damaged ({truncate(str(error))}). Repair it with `mcap recover`.") from None


class Mcap(MessageRecording):
    """A recording in MCAP, from the files that are its parts."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.topics = {}
        self.warnings = []
        self._is_indexed: dict[Path, bool] = {}
        spans = []
        for path in paths:
            with path.open("rb") as file:
                summary = _read_summary(file)
                self._is_indexed[path] = summary is not None
                span = self._survey_messages(file) if summary is None else self._survey_summary(summary)
            if span:
                spans.append(span)
        self.span = Span.covering(spans)

    def _note_topic(self, schema: Any, channel: Any) -> None:
        self.topics[channel.topic] = schema.name if schema else ""

    def _survey_summary(self, summary: Any) -> Span:
        """Note a file's topics, and give its span, from its summary."""
        for channel in summary.channels.values():
            self._note_topic(summary.schemas.get(channel.schema_id), channel)
        first = min(chunk.message_start_time for chunk in summary.chunk_indexes)
        last = max(chunk.message_end_time for chunk in summary.chunk_indexes)
        count = summary.statistics.message_count if summary.statistics else sys.maxsize
        return Span(first, last, count)

    def _survey_messages(self, file: IO[bytes]) -> Span | None:
        """Note a file's topics, and give its span, by going through all of its messages."""
        span = None
        for schema, channel, message in self._read_in_sequence(file):
            self._note_topic(schema, channel)
            moment = Span(message.log_time, message.log_time, 1)
            span = Span.covering([span, moment]) if span else moment
        return span

    def _read_in_sequence(self, file: IO[bytes]) -> _Records:
        """Read a file from its start, as far as it is whole."""
        from mcap.reader import NonSeekingReader

        file.seek(0)
        size = Path(file.name).stat().st_size
        count = 0
        try:
            for record in NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False):
                if file.tell() < size:  # otherwise it, or its chunk, may lack its end
                    count += 1
                    yield record
        except Exception:
            self.lacks_end = True
            warning = (
                f"it was cut off or damaged after {count:,} messages, and only those were read. Its end is missing."
            )
            if warning not in self.warnings:
                self.warnings.append(warning)

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        for path, is_indexed in self._is_indexed.items():
            decoders: dict[int, Decoder] = {}
            # A recorder may give each publisher a channel, and numbers them anew in each file. So a publisher is
            # known by the place of its channel among those of its topic.
            channels_of_topic: dict[str, list[int]] = {}
            with path.open("rb") as file:
                records = _read_by_index(file, topics) if is_indexed else self._read_in_sequence(file)
                for schema, channel, message in records:
                    if channel.topic not in topics:
                        continue
                    if channel.id not in decoders:
                        decoders[channel.id] = _make_decoder(channel, schema)
                        channels_of_topic.setdefault(channel.topic, []).append(channel.id)
                    node = str(channels_of_topic[channel.topic].index(channel.id))
                    yield RawMessage(channel.topic, message.log_time, message.data, decoders[channel.id], node)
