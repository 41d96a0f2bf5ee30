"""A state and its command, and what a shape makes of that command."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.identification.channel.kernels import after_play, after_speed_limit, through_lags
from situated.identification.channel.model import Shape
from situated.logs.segments import Signals

SOONEST = 1e-4
"""A command cannot act on the very sample that it was computed from."""


class Starts(NamedTuple):
    """What a shape that is not linear holds as each segment begins."""

    levels: Floats
    """How far it is from its first command."""
    sides: Floats
    """Where it is in its gap, from -1 to 1."""


@dataclass(frozen=True)
class Channel:
    """Segments lie end to end, and each has its own time, which is 0 at its first state."""

    times: Floats
    states: Floats
    edges: Ints
    """Where each segment's states begin, and where the last ends."""
    command_times: Floats
    commands: Floats
    command_edges: Ints
    period: float
    """In seconds."""

    @classmethod
    def of(cls, signals: Signals, state: int, command: int) -> "Channel":
        segments = signals.segments
        period = signals.period
        return cls(
            times=np.concatenate([segment.times for segment in segments]) / period,
            states=np.concatenate([segment.states[:, state] for segment in segments]),
            edges=np.cumsum([0, *(len(segment.times) for segment in segments)]),
            command_times=np.concatenate([segment.command_times for segment in segments]) / period,
            commands=np.concatenate([segment.commands[:, command] for segment in segments]),
            command_edges=np.cumsum([0, *(len(segment.commands) for segment in segments)]),
            period=period,
        )

    def segments(self) -> list[tuple[slice, slice]]:
        """Each one's rows of states, and of commands."""
        spans = zip(pairwise(self.edges), pairwise(self.command_edges), strict=True)
        return [(slice(*rows), slice(*commands)) for rows, commands in spans]

    @cached_property
    def longest(self) -> float:
        return max(1.0, float(self.times.max()))

    @property
    def longest_delay(self) -> float:
        return self.longest / 4

    @cached_property
    def command_range(self) -> float:
        return max(float(np.ptp(self.commands[commands])) for _, commands in self.segments())

    @cached_property
    def state_range(self) -> float:
        return max(float(np.ptp(self.states[rows])) for rows, _ in self.segments())

    @cached_property
    def places(self) -> Ints:
        """Of each row in its segment."""
        return np.arange(len(self.times)) - np.repeat(self.edges[:-1], np.diff(self.edges))

    @cached_property
    def at_rest(self) -> Starts:
        return Starts(np.zeros(len(self.edges) - 1), np.zeros(len(self.edges) - 1))

    @cached_property
    def _changes(self) -> tuple[Floats, Floats, Ints]:
        """The times, values and edges of the commands that differ from the one before, each from its first."""
        firsts = self.command_edges[:-1]
        values = self.commands - np.repeat(self.commands[firsts], np.diff(self.command_edges))
        is_new = np.diff(values, prepend=0.0) != 0
        is_new[firsts] = True
        edges = np.searchsorted(np.flatnonzero(is_new), self.command_edges)
        return self.command_times[is_new], values[is_new] / self.command_range, edges

    def response(self, shape: Shape, starts: Starts | None = None) -> Floats:
        """At each row, with a gain of 1, in shares of the command's range."""
        levels, sides = starts or self.at_rest
        times, values, edges = self._changes
        lags, weights = shape.partial_fractions()
        delay = float(shape.delay)
        if shape.input_play:
            values = after_play(values, edges, float(shape.input_play), sides)
            levels = levels + values[edges[:-1]]
        knots = times, values, np.zeros(len(values)), edges
        if shape.crossing:
            limited_lag = shape.limited_share * float(lags[0].real if len(lags) else 0.0)
            knots = after_speed_limit(times, values, edges, 1 / shape.crossing, limited_lag, levels, -delay)
        play = float(shape.output_play)
        return through_lags(self.times, self.edges, knots, delay, lags, weights, play, levels, sides)
