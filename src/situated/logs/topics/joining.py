"""Recordings that a recorder split into several files, put together again by their own times."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from situated.logs.topics.recording import Messages, Raw, Span

_LONGEST_PAUSE = 500_000_000
"""In nanoseconds. No recorder is stopped and started again so quickly."""
_PERIODS_OF_A_PAUSE = 1.75


class Joined(Messages):
    """The parts of one recording, in order."""

    def __init__(self, parts: Sequence[Messages]) -> None:
        self._parts = parts
        self.topics = {topic: kind for part in parts for topic, kind in part.topics.items()}
        self.warnings = []

    def messages(self, topics: Collection[str]) -> Iterator[Raw]:
        for part in self._parts:
            yield from part.messages(topics)
        self.warnings += [warning for part in self._parts for warning in part.warnings]
        self.lost_files = tuple(name for part in self._parts for name in part.lost_files)
        self.lacks_start = self._parts[0].lacks_start
        self.lacks_end = any(part.lacks_end for part in self._parts)


def _follows(earlier: Span, later: Span) -> bool:
    if earlier.messages < 2 or later.first <= earlier.first or later.last < earlier.last:
        return False
    usual = _PERIODS_OF_A_PAUSE * (earlier.last - earlier.first) / (earlier.messages - 1)
    overlap = min(_LONGEST_PAUSE, (earlier.last - earlier.first) / 10)
    return -overlap <= later.first - earlier.last <= max(usual, _LONGEST_PAUSE)


def chains(spans: dict[Path, Span], *, is_one: bool) -> list[list[Path]]:
    """The files of each recording, in order of time. If it `is_one`, they all belong together."""
    recordings: list[list[Path]] = []
    for path in sorted(spans, key=lambda path: spans[path].first):
        continued = next((parts for parts in recordings if is_one or _follows(spans[parts[-1]], spans[path])), None)
        if continued is None:
            recordings.append([path])
        else:
            continued.append(path)
    return recordings
