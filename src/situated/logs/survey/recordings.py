"""A survey of a log with topics: each topic's rate, latency and fields."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from situated.core.errors import InputError
from situated.core.rounding import round_to_digits
from situated.logs.roles import Kind
from situated.logs.survey.findings import Column, RecordingContents, Timing, Topic
from situated.logs.survey.signals import guess_keys_of_topics
from situated.logs.topics.recording import Recording, Stream
from situated.logs.topics.stamps import (
    SIMULATED_CLOCK,
    describe_reset,
    receipts_of,
    receive_in_simulated_time,
    stamps_of,
)

_MOST_EARLY_MS = 2
"""Messages that arrive longer before their stamps are stamped by another clock than the recorder's."""


def _kind_of(value: Any) -> Kind:
    if isinstance(value, bool | np.bool_):
        return "flag"
    if isinstance(value, int | float | np.number):
        return "number"
    return "text"


def _describe_field(name: str, value: Any) -> Column:
    if isinstance(value, list):
        return Column(name=name, kind=_kind_of(value[0]), width=len(value))
    return Column(name=name, kind=_kind_of(value), width=1)


def _doubt_stamps(stream: Stream, recording: Recording) -> str | None:
    """Say why a topic's stamps cannot be trusted, if it would be timed by them and they cannot."""
    if not stream.rows.height or not recording.goes_by_stamps:
        return None
    stamps = stamps_of(stream)
    if stamps is None:
        return None
    if reset := describe_reset(stream, stamps):
        return reset
    early_ms = np.median(stamps - receipts_of(stream)) / 1e6
    if early_ms > _MOST_EARLY_MS:
        return f"{stream.topic} arrives {early_ms:.3g} ms before its stamps, so its clock is not the recorder's."
    return None


def _measure_timing(stream: Stream, recording: Recording) -> tuple[Timing, float | None]:
    """Give a topic's timing, and its latency in milliseconds if its stamps can be trusted."""
    if not stream.rows.height:
        return Timing.from_strides(np.zeros(0)), None
    receipts = receipts_of(stream)
    stamps = stamps_of(stream)
    times = receipts
    latency_ms = None
    if stamps is not None and not describe_reset(stream, stamps):
        if recording.goes_by_stamps:
            times = stamps
        if not _doubt_stamps(stream, recording):
            latency_ms = round_to_digits(np.median(receipts - stamps) / 1e6, 4)
    strides_ns = np.diff(np.sort(times)).astype(np.float64)
    return Timing.from_strides(strides_ns / 1e9), latency_ms


def _describe_topic(stream: Stream, recording: Recording) -> Topic:
    timing, latency_ms = _measure_timing(stream, recording)
    without_instance = stream.topic.partition("[")[0]
    return Topic(
        name=stream.topic,
        type=recording.topics.get(without_instance, ""),
        messages=stream.rows.height,
        timing=timing,
        latency_ms=latency_ms,
        columns=[_describe_field(f"{stream.topic}.{path}", value) for path, value in stream.example.items()],
    )


def _time_as_score_does(recording: Recording, streams: Sequence[Stream]) -> None:
    """Put the messages without a stamp on a simulator's clock, if one was recorded."""
    unstamped = [stream for stream in streams if stream.rows.height and stamps_of(stream) is None]
    if unstamped and SIMULATED_CLOCK in recording.topics:
        with suppress(InputError):  # which leaves the recorder's own times
            receive_in_simulated_time(recording, unstamped)


def survey_recording(recording: Recording, warnings: list[str]) -> RecordingContents:
    """Describe every topic of a recording, and guess its keys. It adds to the `warnings`."""
    streams = recording.read({topic: {} for topic in sorted(recording.topics)})
    _time_as_score_does(recording, streams)
    topics = [_describe_topic(stream, recording) for stream in streams]
    warnings += recording.warnings
    for stream in streams:
        if doubt := _doubt_stamps(stream, recording):
            warnings.append(doubt)
    return RecordingContents(topics=topics, log=guess_keys_of_topics(topics))
