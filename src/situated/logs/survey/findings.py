"""What a survey finds in a log."""

from dataclasses import dataclass
from typing import Self

from situated.core.arrays import Floats
from situated.core.records import Record, inline, optional
from situated.core.rounding import round_to_digits
from situated.logs.periods import GAP_IN_PERIODS, median_stride
from situated.logs.roles import Kind


@dataclass(frozen=True, kw_only=True)
class Column(Record):
    """A column of a table, or a field of a topic."""

    name: str
    """As `[log]` would name it."""
    kind: Kind
    """A column of numbers is "number", however many it has in a row."""
    width: int
    """How many values it has in a row."""


@dataclass(frozen=True, kw_only=True)
class Timing(Record):
    """How regularly some rows or messages come. The rate and the longest gap are None if their times are not known."""

    rate_hz: float | None
    """One over the median stride, to four digits."""
    gaps: int
    longest_gap_s: float | None
    """The longest stride, to six digits, even if that is too short to count among the `gaps`."""

    @classmethod
    def from_strides(cls, strides: Floats) -> Self:
        """Measure it from the seconds between one row and the next."""
        period = median_stride(strides)
        if not period:
            return cls(rate_hz=None, gaps=0, longest_gap_s=None)
        return cls(
            rate_hz=round_to_digits(1 / period, 4),
            gaps=int((strides > GAP_IN_PERIODS * period).sum()),
            longest_gap_s=round_to_digits(strides.max(), 6),
        )


@dataclass(frozen=True, kw_only=True)
class Topic(Record):
    """One topic of a recording."""

    name: str
    type: str
    messages: int
    timing: Timing = inline()
    latency_ms: float | None
    """The median from a message's stamp to its receipt. None without stamps, or if their clock is in doubt."""
    columns: list[Column]
    """The fields of its first message."""


@dataclass(frozen=True, kw_only=True)
class GuessedKeys(Record):
    """A guess at the keys of `[log]`. A key for which there is none is left out."""

    episode: str | None = optional()
    step: str | None = optional()
    time: str | None = optional()
    time_unit: str | None = optional()
    state: list[str] | None = optional()
    target: list[str] | list[float] | None = optional()
    """Its columns, or zeros that stand in for it."""
    command: list[str] | None = optional()

    @property
    def has_target_columns(self) -> bool:
        return self.target is not None and isinstance(self.target[0], str)


@dataclass(frozen=True, kw_only=True)
class RecordingContents(Record):
    """What a log with topics holds."""

    topics: list[Topic]
    log: GuessedKeys

    @property
    def is_usable(self) -> bool:
        """Whether the guessed keys are enough to read it."""
        return self.log.state is not None

    @property
    def timing(self) -> Timing | None:
        """The timing of the rows that the guessed keys would give, which are the first state's messages."""
        if not self.log.state:
            return None
        for topic in self.topics:
            if any(column.name == self.log.state[0] for column in topic.columns):
                return topic.timing
        return None


@dataclass(frozen=True, kw_only=True)
class TableContents(Record):
    """What a table holds."""

    rows: int
    columns: list[Column]
    timing: Timing = inline()
    """The timing of the rows that the guessed keys would give."""
    log: GuessedKeys

    @property
    def is_usable(self) -> bool:
        """Whether the guessed keys are enough to read it."""
        return self.log.state is not None and (self.log.time is not None or self.log.step is not None)


@dataclass(frozen=True, kw_only=True)
class Survey(Record):
    """What one log holds, and what is amiss with it."""

    file: str
    format: str
    other_files: int
    """How many more logs its folder holds, if a folder was named."""
    contents: RecordingContents | TableContents = inline()
    warnings: list[str]
