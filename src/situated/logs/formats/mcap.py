"""MCAP, with ROS, Protobuf or JSON messages. A file that was cut off gives what it holds."""

import json
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from situated.core.errors import InputError, needs_extra
from situated.core.text import brief
from situated.logs.formats.ros import decode_ros
from situated.logs.topics.recording import Decoder, Messages, Raw, Span


def _decoder(channel: Any, schema: Any) -> Decoder:
    encoding = channel.message_encoding
    if encoding == "json":
        return json.loads
    if encoding in ("cdr", "ros1") and schema:
        definition, is_idl = schema.data.decode(errors="replace"), schema.encoding.endswith("idl")
        return partial(decode_ros, schema.name, definition, is_idl=is_idl, is_ros1=encoding == "ros1")

    @cache
    def made() -> Decoder:
        if encoding != "protobuf":
            raise InputError(f"it is encoded as {brief(encoding)}. Convert it to ROS, Protobuf or JSON messages.")
        with needs_extra("logs", "mcap_protobuf"):
            from mcap_protobuf.decoder import DecoderFactory
        decoder: Decoder = DecoderFactory().decoder_for(encoding, schema)
        return decoder

    return lambda data: made()(data)


def _is_whole(summary: Any) -> bool:
    """Whether it indexes the messages, and repeats all of their channels and schemas, which a writer need not do."""
    if not (summary.chunk_indexes and summary.channels):
        return False
    used = {channel for chunk in summary.chunk_indexes for channel in chunk.message_index_offsets}
    if summary.statistics:
        used.update(summary.statistics.channel_message_counts)
    schemas = {channel.schema_id for channel in summary.channels.values() if channel.schema_id}
    return used.issubset(summary.channels) and schemas.issubset(summary.schemas)


class Mcap(Messages):
    def __init__(self, paths: Sequence[Path]) -> None:
        """They are the parts of one recording."""
        with needs_extra("logs", "mcap"):
            from mcap.reader import make_reader

        self.topics, self.warnings, self._is_indexed = {}, [], dict.fromkeys(paths, False)
        spans = []
        for path in paths:
            with path.open("rb") as file:
                with suppress(Exception):  # a file without its end can raise anything here
                    summary = make_reader(file).get_summary()
                    self._is_indexed[path] = bool(summary and _is_whole(summary))
                span = self._survey_index(summary) if self._is_indexed[path] else self._survey_messages(file)
            if span:
                spans.append(span)
        self.span = Span.covering(spans)

    def _note_topic(self, schema: Any, channel: Any) -> None:
        self.topics[channel.topic] = schema.name if schema else ""

    def _survey_index(self, summary: Any) -> Span:
        for channel in summary.channels.values():
            self._note_topic(summary.schemas.get(channel.schema_id), channel)
        first = min(chunk.message_start_time for chunk in summary.chunk_indexes)
        last = max(chunk.message_end_time for chunk in summary.chunk_indexes)
        return Span(first, last, summary.statistics.message_count if summary.statistics else sys.maxsize)

    def _survey_messages(self, file: IO[bytes]) -> Span | None:
        span = None
        for schema, channel, message in self._in_sequence(file):
            self._note_topic(schema, channel)
            moment = Span(message.log_time, message.log_time, 1)
            span = Span.covering([span, moment]) if span else moment
        return span

    def _in_sequence(self, file: IO[bytes]) -> Iterator[tuple[Any, Any, Any]]:
        from mcap.reader import NonSeekingReader

        file.seek(0)
        count, size = 0, Path(file.name).stat().st_size
        try:
            for schema, channel, message in NonSeekingReader(file, validate_crcs=True).iter_messages(
                log_time_order=False
            ):
                if file.tell() < size:  # otherwise it, or its chunk, may lack its end
                    count += 1
                    yield schema, channel, message
        except Exception:
            self.lacks_end = True
            warning = (
                f"it was cut off or damaged after {count:,} messages, and only those were read. Its end is missing."
            )
            self.warnings += [] if warning in self.warnings else [warning]

    def _indexed(self, file: IO[bytes], topics: Collection[str]) -> Iterator[tuple[Any, Any, Any]]:
        from mcap.reader import make_reader

        try:
            yield from make_reader(file, validate_crcs=True).iter_messages(list(topics), log_time_order=False)
        except Exception as error:
            raise InputError(f"it is damaged ({brief(str(error))}). Repair it with `mcap recover`.") from None

    def messages(self, topics: Collection[str]) -> Iterator[Raw]:
        for path, is_indexed in self._is_indexed.items():
            decoders: dict[int, Decoder] = {}
            channels: dict[str, list[int]] = {}
            """By topic. A recorder may give each publisher a channel, and numbers them anew in each file."""
            with path.open("rb") as file:
                for schema, channel, message in self._indexed(file, topics) if is_indexed else self._in_sequence(file):
                    if channel.topic in topics:
                        if channel.id not in decoders:
                            decoders[channel.id] = _decoder(channel, schema)
                            channels.setdefault(channel.topic, []).append(channel.id)
                        sender = str(channels[channel.topic].index(channel.id))
                        yield Raw(channel.topic, message.log_time, message.data, decoders[channel.id], sender)
