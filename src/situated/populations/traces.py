"""Probe episodes as arrays of one shape, whatever their lengths."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, Mask
from situated.evidence.derived import to_matrix

MOST_MOMENTS = 16
_LARGEST = 1e12


@dataclass(frozen=True)
class Traces:
    """Every array's first two axes are the stack and the probe."""

    states: Floats
    """(moments + 1, channels), from the first state on. After the end it stays the last."""
    commands: Floats
    """(moments, channels), and zero after the end."""
    running: Mask
    """For each moment, whether the episode had not ended."""
    targets: Floats
    summaries: Floats
    """Of all steps, and not only of the moments."""
    succeeded: Mask

    def __getitem__(self, chosen: Any) -> "Traces":
        return Traces(*(array[chosen] for array in vars(self).values()))

    def features(self) -> Floats:
        """For each stack and probe: its state, error, command and move at each moment, and how it ended."""
        states, has_error = self.states, self.targets.shape[-1] == self.states.shape[-1]
        errors = [states[:, :, 1:] - self.targets[:, :, None]] if has_error else []
        parts = [states, *errors, self.commands, np.diff(states, axis=2), self.running.sum(axis=2), self.succeeded]
        return np.concatenate(
            [np.reshape(part, (*self.succeeded.shape, -1)) for part in parts], axis=2, dtype=np.float64
        )


def moments(horizon: int) -> Ints:
    """The steps after which a trace is looked at: all of a short episode's, and evenly spaced ones of a long one's."""
    count = min(horizon, MOST_MOMENTS)
    return np.arange(1, count + 1) * horizon // count - 1


def _tame(values: Floats) -> Floats:
    return np.clip(np.nan_to_num(values), -_LARGEST, _LARGEST)


def traced(episodes: pl.DataFrame, steps: pl.DataFrame, horizon: int) -> dict[str, Any]:
    """The arrays of `Traces`, with a row for each of the scored `episodes`, whose `numbered` steps these are."""
    lengths, seen = episodes["steps"].to_numpy(), moments(horizon)
    firsts, running = np.cumsum(lengths) - lengths, seen < lengths[:, None]
    before, after, commands = (_tame(to_matrix(steps[name])) for name in ("state", "next_state", "command"))
    places = firsts[:, None] + np.minimum(seen, lengths[:, None] - 1)
    changes = np.abs(np.diff(commands, axis=0, prepend=commands[:1]))
    changes[firsts] = 0
    means = (
        np.add.reduceat(np.hstack([np.abs(after), (after - before) ** 2, np.abs(commands), changes]), firsts)
        / lengths[:, None]
    )
    return {
        "states": np.concatenate([before[firsts, None], after[places]], axis=1),
        "commands": commands[places] * running[..., None],
        "running": running,
        "targets": _tame(to_matrix(episodes["target"])),
        "summaries": np.hstack([means, np.maximum.reduceat(np.abs(after), firsts), lengths[:, None]]),
        "succeeded": (episodes["outcome"] == "autonomous").to_numpy(),
    }


def stacked(rows: dict[str, Any], probes: int) -> Traces:
    return Traces(
        **{name: array.reshape(len(array) // probes, probes, *array.shape[1:]) for name, array in rows.items()}
    )
