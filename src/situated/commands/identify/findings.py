"""What `identify` finds, as the records of its answer.

Each interval is a 95% confidence interval. A log "cannot tell" a parameter that is not identifiable from it.
"""

from dataclasses import dataclass
from typing import Literal

from situated.core.component import Table
from situated.core.records import Record, inline, optional
from situated.identification.against.edges import WORST_FIRST, Placement, WayEdges
from situated.identification.uncertainty import Interval


@dataclass(frozen=True, kw_only=True)
class HeldOutRows(Record):
    """The log's last fifth, and its prediction by a fit to the rest. The lists of a long log are downsampled."""

    rows: int
    explained: float | None
    """One minus the ratio of the mean squared error on these rows to the state's variance."""
    time: list[float]
    """In seconds, with the log's segments end to end."""
    logged: list[float]
    fitted: list[float]


@dataclass(frozen=True, kw_only=True)
class FitQuality(Record):
    """How well a fit follows one state."""

    explained: float | None
    """The share of the state's variance that the fit to the whole log explains."""
    held_out: HeldOutRows


@dataclass(frozen=True, kw_only=True)
class ChannelIntervals(Record):
    """The interval of each of a channel's figures, or None where the log cannot tell the figure."""

    delay_ms: Interval | None
    lag_ms: Interval | None
    total_ms: Interval | None
    gain: Interval | None
    noise_std: Interval | None


@dataclass(frozen=True, kw_only=True)
class ChannelFigures(Record):
    """How one state follows its command. A figure that the log cannot tell, or does not show, is None."""

    state: str
    command: str
    delay_ms: float | None
    lag_ms: float | None
    """The time by which the state trails a slow ramp, beyond the delay."""
    total_ms: float | None
    """The delay and the lag together."""
    gain: float | None
    """The state's steady change for one unit of the command."""
    noise_std: float | None
    """The standard deviation of the residuals, in the state's units."""
    intervals: ChannelIntervals
    top_speed: float | None
    """The rate limit, in the state's units a second."""
    backlash: float | None
    """The whole gap, in the state's units."""
    peak: float | None
    """The largest gain at any frequency, as a multiple of the steady gain."""
    cannot_tell: str | None
    """Why figures are missing, and what to do about it."""
    fit: FitQuality | None


@dataclass(frozen=True, kw_only=True)
class ChannelFindings(Record):
    """What a log shows without a world."""

    channels: list[ChannelFigures]
    paired_by: Literal["name", "place", "fit"]
    """How each state was matched with its command."""


@dataclass(frozen=True, kw_only=True)
class FittedValue(Record):
    """The value at one path of a stack, in that path's unit, or why the log cannot tell it."""

    value: int | float | None
    interval: Interval | None
    cannot_tell: str | None


@dataclass(frozen=True, kw_only=True)
class StateResidual(Record):
    """The residuals of one state, after a fit to a world."""

    state: str
    noise_std: float | None
    """The standard deviation of the residuals, in the state's units."""
    interval: Interval | None
    fit: FitQuality


@dataclass(frozen=True, kw_only=True)
class WorldFindings(Record):
    """What a log shows of a study that has a world."""

    fitted: dict[str, FittedValue]
    """The fitted value at each dotted path."""
    residuals: list[StateResidual]


@dataclass(frozen=True, kw_only=True)
class JudgedValue(Record):
    """A measured value against the margin in one path, in that path's unit.

    With several channels, it is the worst channel's.
    """

    verdict: Placement
    value: int | float | None
    """None if the log cannot tell it."""
    interval: Interval | None
    judged: Interval | None
    """What was set against the margin: the interval, after allowing for what the simulation has and lacks."""
    of: str | None
    """The state that it was measured on, unless it was fitted to a world."""
    doubt: str | None
    """Why the verdict is unclear, unless the value is only missing, or too near the edge."""
    besides: list[str]
    """The other parts of the stack with which the margin was found."""
    ways: list[WayEdges]
    """The margin's edges in each direction that was searched."""


@dataclass(frozen=True, kw_only=True)
class MarginSource(Record):
    """The scan or the margin that a log was set against."""

    folder: str
    name: str
    """The name of its study."""
    requirement: str
    """What it took to pass, in words."""


@dataclass(frozen=True, kw_only=True)
class IdentificationFindings(Record):
    """All that `identify` says of a log. The last three fields are None unless it was set against margins."""

    name: str
    """The study's name."""
    logs: list[str]
    """The names of the log's files."""
    rows: int
    """How many rows were read."""
    dt: float
    """The median seconds from one row to the next, to four digits."""
    measured: ChannelFindings | WorldFindings = inline()
    stack: Table
    """What was measured, as a study's `[stack]` by dotted path. A number that the log cannot tell is None."""
    warnings: list[str]
    folder: str | None = None
    """Where the page and the stack were written, if anywhere."""
    file: str | None = None
    """The stack's file, unless that was not written or is empty."""
    verdicts: dict[str, Placement] | None = optional()
    """The verdict of each of the `margins`."""
    margins: dict[str, JudgedValue] | None = optional()
    """The judged value at each path that has a margin and was measured."""
    against: MarginSource | None = optional()

    @property
    def verdict(self) -> Placement | None:
        """The worst of the verdicts. It is unclear if no margin is in what was measured, and None without margins."""
        if self.verdicts is None:
            return None
        if not self.verdicts:
            return "unclear"
        return min(self.verdicts.values(), key=WORST_FIRST.index)

    @property
    def fits(self) -> dict[str, FitQuality]:
        """How well each state is followed, by its name. A state to which nothing could be fitted is left out."""
        if isinstance(self.measured, WorldFindings):
            return {residual.state: residual.fit for residual in self.measured.residuals}
        return {channel.state: channel.fit for channel in self.measured.channels if channel.fit}
