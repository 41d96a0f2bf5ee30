"""Probe episodes as arrays of one shape, whatever their lengths.

An episode is sampled at a few of its steps, which are called its *moments*.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, Mask
from situated.evidence.derived import to_matrix

MOST_MOMENTS = 16
_LARGEST_VALUE = 1e12
"""Signals are clipped to this size, so that an episode which diverges still has finite features."""


@dataclass(frozen=True)
class Traces:
    """The probes of some stacks. Every array's first two axes are the stack and the probe, and indexing picks those."""

    states: Floats
    """Shape (stacks, probes, moments + 1, channels), from the first state on. After the end it stays the last."""
    commands: Floats
    """Shape (stacks, probes, moments, channels), and zero after the end."""
    running: Mask
    """Whether the episode had not ended. Shape (stacks, probes, moments)."""
    targets: Floats
    """Shape (stacks, probes, channels). A world without targets has no channels."""
    summaries: Floats
    """Statistics of all steps, and not only of the moments. Shape (stacks, probes, statistics)."""
    succeeded: Mask
    """Whether the episode was an autonomous success. Shape (stacks, probes)."""

    @property
    def stack_count(self) -> int:
        return len(self.succeeded)

    @property
    def probe_count(self) -> int:
        return int(self.succeeded.shape[1])

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Give each array by the name of its field."""
        return dict(vars(self))

    def __getitem__(self, index: Any) -> "Traces":
        return Traces(**{name: array[index] for name, array in self.arrays().items()})

    def regroup(self, probe_count: int) -> "Traces":
        """Deal the same episodes, in their order, into stacks of `probe_count` probes."""
        stack_count = self.succeeded.size // probe_count
        arrays = {}
        for name, array in self.arrays().items():
            arrays[name] = array.reshape(stack_count, probe_count, *array.shape[2:])
        return Traces(**arrays)

    def features(self) -> Floats:
        """Lay out each probe as a vector, which gives the shape (stacks, probes, features).

        It holds the state, error, command and move at each moment, how long the probe ran, and whether it succeeded.
        There are errors only if the target has as many channels as the state.
        """
        parts: list[NDArray[Any]] = [self.states]
        if self.targets.shape[-1] == self.states.shape[-1]:
            parts.append(self.states[:, :, 1:] - self.targets[:, :, None])
        moves = np.diff(self.states, axis=2)
        parts += [self.commands, moves, self.running.sum(axis=2), self.succeeded]
        vectors = [part.reshape(self.stack_count, self.probe_count, -1) for part in parts]
        return np.concatenate(vectors, axis=2, dtype=np.float64)


def concatenate_traces(pieces: Sequence[Traces]) -> Traces:
    """Join traces along the axis of stacks."""
    arrays = [piece.arrays() for piece in pieces]
    return Traces(**{name: np.concatenate([piece[name] for piece in arrays]) for name in arrays[0]})


def choose_moments(horizon: int) -> Ints:
    """Choose the steps after which a trace is sampled: all of a short episode's, and evenly spaced ones otherwise."""
    count = min(horizon, MOST_MOMENTS)
    return np.arange(1, count + 1) * horizon // count - 1


def _to_finite_matrix(column: pl.Series) -> Floats:
    return np.clip(np.nan_to_num(to_matrix(column)), -_LARGEST_VALUE, _LARGEST_VALUE)


def _summarise_steps(states: Floats, next_states: Floats, commands: Floats, first_rows: Ints, lengths: Ints) -> Floats:
    """Work out statistics of each episode's steps.

    Args:
        states: The state before each step, with the episodes end to end. Shape (steps, channels).
        next_states: The state after each step, likewise.
        commands: The command of each step, likewise.
        first_rows: Where each episode begins among the steps. Shape (episodes,).
        lengths: How many steps each has. Shape (episodes,).

    Returns:
        For each channel, the mean absolute state, squared change of state, absolute command and absolute change of
        command. Then come the largest absolute state and the length. Shape (episodes, statistics).
    """
    command_changes = np.abs(np.diff(commands, axis=0, prepend=commands[:1]))
    command_changes[first_rows] = 0
    state_sizes = np.abs(next_states)
    by_step = np.hstack([state_sizes, (next_states - states) ** 2, np.abs(commands), command_changes])
    means = np.add.reduceat(by_step, first_rows) / lengths[:, None]
    peaks = np.maximum.reduceat(state_sizes, first_rows)
    return np.hstack([means, peaks, lengths[:, None]])


def extract_traces(episodes: pl.DataFrame, steps: pl.DataFrame, horizon: int) -> Traces:
    """Turn episodes into traces, each as a stack of one probe.

    Args:
        episodes: Scored episodes, of at least one step each.
        steps: All of their steps, in the order that `number_steps` gives.
        horizon: The population's horizon, which sets the moments.
    """
    lengths = episodes["steps"].to_numpy()
    first_rows = np.cumsum(lengths) - lengths
    states = _to_finite_matrix(steps["state"])
    next_states = _to_finite_matrix(steps["next_state"])
    commands = _to_finite_matrix(steps["command"])

    moments = choose_moments(horizon)
    running = moments < lengths[:, None]
    moment_rows = first_rows[:, None] + np.minimum(moments, lengths[:, None] - 1)
    by_episode = Traces(
        states=np.concatenate([states[first_rows, None], next_states[moment_rows]], axis=1),
        commands=commands[moment_rows] * running[..., None],
        running=running,
        targets=_to_finite_matrix(episodes["target"]),
        summaries=_summarise_steps(states, next_states, commands, first_rows, lengths),
        succeeded=(episodes["outcome"] == "autonomous").to_numpy(),
    )
    return by_episode[:, np.newaxis]  # This adds the axis of probes.
