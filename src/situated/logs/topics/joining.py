"""Recordings that a recorder split into several files, put together again by their own times."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from situated.logs.topics.messages import MessageRecording, RawMessage
from situated.logs.topics.recording import Span

_LONGEST_PAUSE_NS = 500_000_000
"""The longest pause between two parts. No recorder is stopped and started again so quickly."""
_PERIODS_OF_A_PAUSE = 1.75
"""Where messages are rare, two parts may be this many of their periods apart."""
_SPAN_OVER_OVERLAP = 10
"""Two parts may overlap by at most a tenth of the earlier one."""


class JoinedRecording(MessageRecording):
    """The parts of one recording, in order."""

    def __init__(self, parts: Sequence[MessageRecording]) -> None:
        self._parts = parts
        self.topics = {topic: kind for part in parts for topic, kind in part.topics.items()}
        self.warnings = []

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        for part in self._parts:
            yield from part.messages(topics)
        # A part knows of its losses only once it has been read.
        self.warnings += [warning for part in self._parts for warning in part.warnings]
        self.lost_files = tuple(name for part in self._parts for name in part.lost_files)
        self.lacks_start = self._parts[0].lacks_start
        self.lacks_end = any(part.lacks_end for part in self._parts)


def _is_continued_by(earlier: Span, later: Span) -> bool:
    """Whether the later file begins where the earlier one ends."""
    if earlier.messages < 2 or later.first <= earlier.first or later.last < earlier.last:
        return False
    length = earlier.last - earlier.first
    longest_pause = max(_PERIODS_OF_A_PAUSE * length / (earlier.messages - 1), _LONGEST_PAUSE_NS)
    longest_overlap = min(_LONGEST_PAUSE_NS, length / _SPAN_OVER_OVERLAP)
    return -longest_overlap <= later.first - earlier.last <= longest_pause


def group_into_recordings(spans: Mapping[Path, Span], *, is_one: bool) -> list[list[Path]]:
    """List the files of each recording, in order of time. With `is_one`, all the files are one recording."""
    recordings: list[list[Path]] = []
    for path in sorted(spans, key=lambda path: spans[path].first):
        for parts in recordings:
            if is_one or _is_continued_by(spans[parts[-1]], spans[path]):
                parts.append(path)
                break
        else:
            recordings.append([path])
    return recordings
