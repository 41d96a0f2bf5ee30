"""What a message costs: ideal code lengths, in bits, under codes that are fitted on training stacks alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from situated.core.arrays import Floats, Ints, Mask
from situated.populations.traces import Traces

_LEVELS = 8
_LEVELS_IN_A_DEVIATION = 2
_WIDEST_ALPHABET = 64
_NEAR = 3
_PRIOR_WEIGHTS = (0.5, 2.0, 8.0, 32.0, 1e9)


def index_lengths(trained: Ints, size: int) -> Floats:
    """For each of `size` indices, -log2((n_z + 1/2) / (n + size/2))."""
    lengths: Floats = -np.log2((np.bincount(trained, minlength=size) + 0.5) / (len(trained) + size / 2))
    return lengths


def _earlier_alike(values: Ints) -> Ints:
    """For each entry of each row, how many before it in the row are equal to it."""
    order = np.argsort(values, axis=1, kind="stable")
    ranked, places = np.take_along_axis(values, order, axis=1), np.arange(values.shape[1])
    starts = np.maximum.accumulate(places * (np.diff(ranked, axis=1, prepend=ranked[:, :1]) != 0), axis=1)
    counts = np.empty_like(values)
    np.put_along_axis(counts, order, places - starts, axis=1)
    return counts


def context_lengths(symbols: Ints, contexts: Ints, repeatability: Ints, size: int, is_trained: Mask) -> Floats:
    """Each symbol's length under an adaptive code. The first axis is the stack, and the others are in sending order.

    The training stacks give a symbol's chance in its context. That is the prior for counts of what this same stack has
    sent so far in the coarser context `repeatability`.
    """
    rows, own = symbols.reshape(len(symbols), -1), repeatability.reshape(len(symbols), -1)
    cells = np.unique(contexts.ravel(), return_inverse=True)[1].reshape(rows.shape) * size + rows
    counts = np.bincount(cells[is_trained].ravel(), minlength=size * (cells.max() // size + 1)).reshape(-1, size)
    prior = ((counts + 0.5) / (counts.sum(axis=1, keepdims=True) + size / 2)).ravel()[cells]
    same, seen = _earlier_alike(own * size + rows), _earlier_alike(own)
    trials = (-np.log2((same + weight * prior) / (seen + weight)) for weight in _PRIOR_WEIGHTS)
    lengths: Floats = min(trials, key=lambda each: float(each[is_trained].sum()))
    return lengths.reshape(symbols.shape)


def _quantised(values: Floats, is_trained: Mask) -> tuple[Ints, Floats, int]:
    """One channel as symbols, the values that those stand for, and the size of the alphabet."""
    known = values[is_trained]
    if (known % 1 == 0).all() and np.ptp(known) < _WIDEST_ALPHABET:
        least, step, size = known.min(), 1.0, int(np.ptp(known)) + 1
    else:
        step = float(np.subtract(*np.percentile(known, [84, 16])) or 2 * known.std() or 1) / 2 / _LEVELS_IN_A_DEVIATION
        least, size = np.median(known) - _LEVELS * step, 2 * _LEVELS + 1
    symbols = np.clip(np.rint((values - least) / step), 0, size - 1).astype(np.int64)
    return symbols, least + step * symbols, size


def _previous(symbols: Ints) -> Ints:
    """Along the last axis, and -1 at its start."""
    return np.concatenate([np.full_like(symbols[..., :1], -1), symbols[..., :-1]], axis=-1)


def _joint(*contexts: Ints | Mask) -> Ints:
    joint = np.zeros((), np.int64)
    for context in contexts:
        joint = joint * (4 * _WIDEST_ALPHABET) + context + 2 * _WIDEST_ALPHABET
    return joint


def encoded(traces: Traces, is_trained: Mask) -> tuple[Traces, Floats]:
    """The traces as a receiver would have them, and the bits that each probe of each stack takes.

    A message is the first state; then at each moment whether it still runs, the command, and the change of the
    quantised state; and last whether it succeeded. Errors and moves follow from those, so they are free.
    """
    states = [_quantised(traces.states[..., channel], is_trained) for channel in range(traces.states.shape[-1])]
    commands = [_quantised(traces.commands[..., channel], is_trained) for channel in range(traces.commands.shape[-1])]
    running, probe = (
        traces.running.astype(np.int64),
        np.broadcast_to(np.arange(traces.succeeded.shape[1]), traces.succeeded.shape),
    )
    received = np.stack([values for _, values, _ in states], axis=-1)
    has_error = traces.targets.shape[-1] == received.shape[-1] == 1
    near = (
        np.clip(np.rint(received[..., 0] - traces.targets), -_NEAR, _NEAR).astype(np.int64)
        if has_error
        else np.zeros_like(states[0][0])
    )
    last_command = _previous(commands[0][0]) if commands else 0 * running

    def bits(symbols: Ints, size: int, repeatability: Sequence[Ints], *more: Ints) -> Floats:
        contexts = (
            np.broadcast_to(_joint(*columns), symbols.shape) for columns in ([*repeatability, *more], repeatability)
        )
        return context_lengths(symbols, next(contexts), next(contexts), size, is_trained)

    lengths = bits(running, 2, [_previous(running), last_command]).sum(axis=-1)
    lengths += bits(traces.succeeded.astype(np.int64), 2, [running[..., -1], near[..., -1]])
    for symbols, _, size in commands:
        lengths += bits(symbols, size, [running, near[..., :-1]], _previous(symbols)).sum(axis=-1)
    for symbols, _, size in states:
        moves, cause = np.diff(symbols, axis=-1) + size - 1, commands[0][0] if commands else 0 * running
        lengths += bits(symbols[..., 0], size, [probe])
        lengths += bits(moves, 2 * size - 1, [running, cause, symbols[..., :-1]], _previous(moves)).sum(axis=-1)
    decoded = np.stack([values for _, values, _ in commands], axis=-1) if commands else traces.commands
    return replace(traces, states=received, commands=decoded), lengths
