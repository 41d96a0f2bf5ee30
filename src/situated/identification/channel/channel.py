"""One state and its command, and the simulation of a model under that command."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.identification.channel.kernels import Knots, apply_backlash, apply_speed_limit, simulate_lags
from situated.identification.channel.model import Model
from situated.logs.segments import Signals

SHORTEST_DELAY = 1e-4
"""In periods. A command cannot act on the very sample that it was computed from."""
_LONGEST_DELAY_SHARE = 1 / 4
"""The longest delay that is looked for, as a share of the longest segment."""


class InitialConditions(NamedTuple):
    """The internal state of a nonlinear model as each segment begins. Both arrays have the shape (segments,)."""

    levels: Floats
    """How far it is from its first command, in shares of the command's range."""
    sides: Floats
    """Where it is in the gap of its backlash, from -1 to 1."""


def _as_slices(edges: Ints) -> list[slice]:
    return [slice(first, stop) for first, stop in pairwise(edges)]


@dataclass(frozen=True)
class Channel:
    """The samples of a state and of its command, each at their own times.

    Segments lie end to end. Each has its own time, in periods, which is 0 at its first state.
    """

    times: Floats
    states: Floats
    """In the log's units. Shape (rows,), like `times`."""
    edges: Ints
    """The row at which each segment's states begin, and then the number of rows."""
    command_times: Floats
    commands: Floats
    """In the log's units. Each holds from its entry in `command_times` until the next."""
    command_edges: Ints
    period: float
    """The usual time between states, in seconds."""

    @classmethod
    def from_signals(cls, signals: Signals, state: int, command: int) -> "Channel":
        """Take one state and one command from a log, by their indices."""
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

    @property
    def period_ms(self) -> float:
        return 1000 * self.period

    @property
    def segment_rows(self) -> list[slice]:
        """Each segment's rows among the states."""
        return _as_slices(self.edges)

    @cached_property
    def duration(self) -> float:
        """The length of the longest segment, in periods. It is at least 1."""
        return max(1.0, float(self.times.max()))

    @property
    def longest_delay(self) -> float:
        """The longest delay that is looked for, in periods."""
        return _LONGEST_DELAY_SHARE * self.duration

    @cached_property
    def command_range(self) -> float:
        """The widest range of the command within any one segment."""
        return max(float(np.ptp(self.commands[rows])) for rows in _as_slices(self.command_edges))

    @cached_property
    def state_range(self) -> float:
        """The widest range of the state within any one segment."""
        return max(float(np.ptp(self.states[rows])) for rows in self.segment_rows)

    @cached_property
    def row_in_segment(self) -> Ints:
        """The index of each row within its segment."""
        return np.arange(len(self.times)) - np.repeat(self.edges[:-1], np.diff(self.edges))

    @cached_property
    def at_rest(self) -> InitialConditions:
        """The start of a model that has settled on each segment's first command, in the middle of its gap."""
        segments = len(self.edges) - 1
        return InitialConditions(levels=np.zeros(segments), sides=np.zeros(segments))

    @cached_property
    def _command_knots(self) -> Knots:
        """The commands that differ from the one before, less their segment's first, in shares of the range."""
        firsts = self.command_edges[:-1]
        values = self.commands - np.repeat(self.commands[firsts], np.diff(self.command_edges))
        is_new = np.diff(values, prepend=0.0) != 0
        is_new[firsts] = True
        edges = np.searchsorted(np.flatnonzero(is_new), self.command_edges)
        slopes = np.zeros(is_new.sum())
        return self.command_times[is_new], values[is_new] / self.command_range, slopes, edges

    def simulate(self, model: Model, initial: InitialConditions | None = None) -> Floats:
        """Simulate a model's response to the command, by default from rest.

        Returns:
            Its change from each segment's first command, in shares of the command's range. Shape (rows,).
        """
        if initial is None:
            initial = self.at_rest
        levels, sides = initial
        times, values, slopes, edges = self._command_knots
        time_constants, weights = model.partial_fractions()
        delay = float(model.delay)

        if model.input_backlash:
            values = apply_backlash(values, edges, float(model.input_backlash), sides)
            levels = levels + values[edges[:-1]]
        if model.slew_time:
            first_lag = float(time_constants[0].real) if len(time_constants) else 0.0
            limited_lag = model.limited_share * first_lag
            knots = apply_speed_limit(times, values, edges, 1 / model.slew_time, limited_lag, levels, -delay)
        else:
            knots = (times, values, slopes, edges)
        backlash = float(model.output_backlash)
        return simulate_lags(self.times, self.edges, knots, delay, time_constants, weights, backlash, levels, sides)
