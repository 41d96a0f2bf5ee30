"""What a message costs: ideal code lengths, in bits, under codes that are fitted on training stacks alone.

Chances are estimated by adding half a count to each symbol, which is the Krichevsky-Trofimov estimator.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask
from situated.populations.traces import Traces

_LEVELS_EACH_SIDE = 8
"""A continuous channel is quantised to its median, and this many levels on each side of that."""
_LEVELS_PER_DEVIATION = 2
_ONE_SIGMA_PERCENTILES = (16, 84)
"""In a normal distribution, these lie one standard deviation on each side of the mean."""
_DEVIATION_OF_A_CONSTANT = 0.5
_WIDEST_ALPHABET = 64
"""A channel of whole numbers is sent as it is, if that takes at most this many symbols."""
_LARGEST_CONTEXT_ERROR = 3
"""As a context, an error is rounded and clipped to this size."""
_PRIOR_WEIGHTS = (0.5, 2.0, 8.0, 32.0, 1e9)
"""The prior's weights that are tried, as pseudo-counts of symbols. The last is for a code that does not adapt."""
_NO_SYMBOL = -1


class _Channel(NamedTuple):
    """One quantised channel of a signal. Both arrays have the shape (stacks, probes, moments)."""

    symbols: Ints
    levels: Floats
    """The values that the symbols stand for."""
    alphabet_size: int


class EncodedTraces(NamedTuple):
    """What a receiver gets of some traces, and what that costs."""

    received: Traces
    """The traces, with their states and commands quantised."""
    bits: Floats
    """The length of each probe's message, when a stack's probes are sent in order. Shape (stacks, probes)."""


def fit_code_lengths(training_symbols: Ints, alphabet_size: int) -> Floats:
    """Give each symbol's length in bits, from how often it comes in training. Shape (alphabet_size,)."""
    counts = np.bincount(training_symbols, minlength=alphabet_size)
    lengths: Floats = -np.log2((counts + 0.5) / (len(training_symbols) + alphabet_size / 2))
    return lengths


def _count_earlier_equals(values: Ints) -> Ints:
    """Count, for each entry of an array of shape (rows, columns), the equal entries before it in its row."""
    order = np.argsort(values, axis=1, kind="stable")
    ranked = np.take_along_axis(values, order, axis=1)
    places = np.arange(values.shape[1])
    starts_a_run = np.diff(ranked, axis=1, prepend=ranked[:, :1]) != 0
    run_starts = np.maximum.accumulate(places * starts_a_run, axis=1)
    counts = np.empty_like(values)
    np.put_along_axis(counts, order, places - run_starts, axis=1)
    return counts


def _combine_contexts(contexts: Sequence[Ints], shape: tuple[int, ...]) -> Ints:
    """Pack contexts into one number for each symbol of an array of that shape. The result is (stacks, symbols).

    Each context is a digit, in a base that has room for any symbol or move, and for negative values.
    """
    combined = np.zeros((), np.int64)
    for context in contexts:
        combined = combined * (4 * _WIDEST_ALPHABET) + context + 2 * _WIDEST_ALPHABET
    return np.broadcast_to(combined, shape).reshape(shape[0], -1)


def _estimate_priors(symbols: Ints, contexts: Ints, alphabet_size: int, is_training: Mask) -> Floats:
    """Give each symbol's chance in its context among the training stacks. The arrays are (stacks, symbols)."""
    _, context_numbers = np.unique(contexts.ravel(), return_inverse=True)
    cells = context_numbers.reshape(symbols.shape) * alphabet_size + symbols
    context_count = cells.max() // alphabet_size + 1
    counts = np.bincount(cells[is_training].ravel(), minlength=alphabet_size * context_count)
    table = counts.reshape(context_count, alphabet_size)
    chances = (table + 0.5) / (table.sum(axis=1, keepdims=True) + alphabet_size / 2)
    priors: Floats = chances.ravel()[cells]
    return priors


def _measure_adaptive_code(
    symbols: Ints, alphabet_size: int, *, contexts: Sequence[Ints], finer: Sequence[Ints] = (), is_training: Mask
) -> Floats:
    """Give each symbol's length under a code that adapts to the stack that is sending.

    The training stacks give a symbol's chance in its context. That is the prior for counts of what this same stack has
    sent so far in a coarser context. The prior gets the weight that makes the training stacks' messages shortest.

    Args:
        symbols: The first axis is the stack, and the others are in the order of sending.
        alphabet_size: The symbols run from 0 to one less than this.
        contexts: What the receiver knows at each symbol, by which a stack's own symbols are counted.
        finer: Further contexts, which only the prior uses. All have the shape of `symbols`.
        is_training: Which stacks the code is fitted on. Shape (stacks,).

    Returns:
        Bits, in the shape of `symbols`.
    """
    messages = symbols.reshape(len(symbols), -1)
    fine_contexts = _combine_contexts([*contexts, *finer], symbols.shape)
    priors = _estimate_priors(messages, fine_contexts, alphabet_size, is_training)

    coarse_contexts = _combine_contexts(contexts, symbols.shape)
    symbol_counts = _count_earlier_equals(coarse_contexts * alphabet_size + messages)
    context_counts = _count_earlier_equals(coarse_contexts)
    trials = (-np.log2((symbol_counts + weight * priors) / (context_counts + weight)) for weight in _PRIOR_WEIGHTS)
    lengths: Floats = min(trials, key=lambda trial: float(trial[is_training].sum()))
    return lengths.reshape(symbols.shape)


def _estimate_deviation(values: Floats) -> float:
    """Estimate a standard deviation from percentiles, or in the plain way if most values are the same. It is not 0."""
    low, high = np.percentile(values, _ONE_SIGMA_PERCENTILES)
    if high != low:
        return float(high - low) / 2
    if deviation := float(values.std()):
        return deviation
    return _DEVIATION_OF_A_CONSTANT


def _quantise_channel(values: Floats, is_training: Mask) -> _Channel:
    """Round values of shape (stacks, probes, moments) to evenly spaced levels, which the training stacks set."""
    training = values[is_training]
    if (training % 1 == 0).all() and np.ptp(training) < _WIDEST_ALPHABET:
        spacing = 1.0
        lowest = training.min()
        alphabet_size = int(np.ptp(training)) + 1
    else:
        spacing = _estimate_deviation(training) / _LEVELS_PER_DEVIATION
        lowest = np.median(training) - _LEVELS_EACH_SIDE * spacing
        alphabet_size = 2 * _LEVELS_EACH_SIDE + 1
    symbols = np.clip(np.rint((values - lowest) / spacing), 0, alphabet_size - 1).astype(np.int64)
    return _Channel(symbols, lowest + spacing * symbols, alphabet_size)


def _quantise(signal: Floats, is_training: Mask) -> list[_Channel]:
    """Quantise each channel of a signal of shape (stacks, probes, moments, channels)."""
    return [_quantise_channel(signal[..., channel], is_training) for channel in range(signal.shape[-1])]


def _dequantise(channels: Sequence[_Channel]) -> Floats:
    return np.stack([channel.levels for channel in channels], axis=-1)


def _previous(symbols: Ints) -> Ints:
    """Give the symbol before each, along the last axis."""
    return np.concatenate([np.full_like(symbols[..., :1], _NO_SYMBOL), symbols[..., :-1]], axis=-1)


def _round_errors(traces: Traces) -> Ints:
    """Give each state's error as a small whole number, for a context. Shape (stacks, probes, moments + 1).

    It is 0 throughout unless the state and the target are one number each.
    """
    if traces.targets.shape[-1] == traces.states.shape[-1] == 1:
        errors = np.rint(traces.states[..., 0] - traces.targets)
        return np.asarray(np.clip(errors, -_LARGEST_CONTEXT_ERROR, _LARGEST_CONTEXT_ERROR), np.int64)
    return np.zeros(traces.states.shape[:-1], np.int64)


def _measure_messages(
    received: Traces, states: Sequence[_Channel], commands: Sequence[_Channel], is_training: Mask
) -> Floats:
    """Add up the bits of each probe's message, from its quantised channels. Shape (stacks, probes)."""
    measure = partial(_measure_adaptive_code, is_training=is_training)
    running = received.running.astype(np.int64)
    succeeded = received.succeeded.astype(np.int64)
    errors = _round_errors(received)
    probe_numbers = np.broadcast_to(np.arange(received.probe_count), succeeded.shape)
    if commands:  # Only a command's first channel serves as a context.
        command = commands[0].symbols
        previous_command = _previous(command)
    else:
        command = np.zeros_like(running)
        previous_command = command

    bits: Floats = measure(running, 2, contexts=[_previous(running), previous_command]).sum(axis=-1)
    bits += measure(succeeded, 2, contexts=[running[..., -1], errors[..., -1]])
    for symbols, _, size in commands:
        command_bits = measure(symbols, size, contexts=[running, errors[..., :-1]], finer=[_previous(symbols)])
        bits += command_bits.sum(axis=-1)
    for symbols, _, size in states:
        bits += measure(symbols[..., 0], size, contexts=[probe_numbers])
        moves = np.diff(symbols, axis=-1) + size - 1
        move_contexts = [running, command, symbols[..., :-1]]
        move_bits = measure(moves, 2 * size - 1, contexts=move_contexts, finer=[_previous(moves)])
        bits += move_bits.sum(axis=-1)
    return bits


def encode_traces(traces: Traces, is_training: Mask) -> EncodedTraces:
    """Send traces through a code that is fitted on the training stacks. `is_training` has the shape (stacks,).

    A message is the first state; then at each moment whether it still runs, the command, and the change of the
    quantised state; and last whether it succeeded. Errors and moves follow from those, so they are free.
    """
    states = _quantise(traces.states, is_training)
    commands = _quantise(traces.commands, is_training)
    received = replace(traces, states=_dequantise(states))
    if commands:
        received = replace(received, commands=_dequantise(commands))
    return EncodedTraces(received, _measure_messages(received, states, commands, is_training))
