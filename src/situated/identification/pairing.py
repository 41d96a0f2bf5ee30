"""Which command each state follows: by their names, or else by which explains which."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from situated.core.arrays import Floats
from situated.core.errors import InputError, listing
from situated.identification.channel.baseline import plain_fit
from situated.identification.channel.channel import Channel
from situated.identification.channel.correlation import correlations, guesses
from situated.logs.segments import Signals

_CLEARLY = math.log(2.0)
_EQUALLY = math.log(1.2)
"""Ratios of the variances that two commands leave of a state."""
_NEARLY_AS_HIGH = 0.03
_MOST_RIVALS = 5
_SOONER = 2.0
"""In periods."""
_BARRED = 1e9


class Pair(NamedTuple):
    state: int
    command: int


class Pairing(NamedTuple):
    pairs: list[Pair]
    """In the order of the states."""
    basis: str
    """`name`, `place` or `fit`."""


def _entry_names(channels: Sequence[str]) -> list[str]:
    """What sets each channel apart: the name in its brackets, or the words of its name that not all have."""
    entries = [re.search(r"\[([^\]]*)\]$", channel) for channel in channels]
    if all(entries):
        return [entry[1] for entry in entries if entry]
    words = [re.findall(r"[^\W\d_]+|\d+", channel.lower()) for channel in channels]
    shared = set.intersection(*map(set, words))
    return [" ".join(word for word in name if word not in shared) for name in words]


def _by_name(signals: Signals) -> list[Pair] | None:
    states, commands = _entry_names(signals.states), _entry_names(signals.commands)
    shared = set(states) & set(commands)
    are_names = all(any(map(str.isalpha, name)) for name in shared)
    if not are_names or len(shared) < min(len(states), len(commands)):
        return None
    return [Pair(place, commands.index(name)) for place, name in enumerate(states) if name in shared]


class _Explanations(NamedTuple):
    """By state and command."""

    costs: Floats
    """The logarithm of the share of the state's variance that is left."""
    times: Floats
    """The delay and the lag together."""


def _explanations(signals: Signals) -> _Explanations:
    costs, times = np.zeros((2, len(signals.states), len(signals.commands)))
    for state in range(len(signals.states)):
        channels = [Channel.of(signals, state, command) for command in range(len(signals.commands))]
        heights = {
            command: sum(float(correlation.sizes.max()) for correlation in correlations(channel))
            for command, channel in enumerate(channels)
            if channel.command_range and channel.state_range
        }
        ranked = sorted(heights, key=heights.__getitem__, reverse=True)
        for rank, command in enumerate(ranked):
            is_near = rank < _MOST_RIVALS and heights[command] > heights[ranked[0]] - _NEARLY_AS_HIGH
            if rank < 2 or is_near or command == state:
                channel = channels[command]
                fits = [plain_fit(channel, guess.delay + 1, guess) for guess in guesses(channel)]
                least = min(fit.variance for fit in fits)
                fit = next(fit for fit in fits if math.log(fit.variance / least) < _EQUALLY)
                whole = np.mean([np.var(channel.states[rows]) for rows, _ in channel.segments()])
                costs[state, command] = min(0.0, math.log(fit.variance / whole))
                times[state, command] = fit.shape.delay + min(fit.shape.lag, channel.longest_delay)
    return _Explanations(costs, times)


def _cheapest(costs: Floats) -> tuple[list[Pair], float]:
    states, commands = linear_sum_assignment(costs)
    pairs = [Pair(*pair) for pair in zip(states.tolist(), commands.tolist(), strict=True)]
    return pairs, float(costs[states, commands].sum())


def _twins(signals: Signals, command: int) -> list[int]:
    """The commands that are the same throughout, itself among them."""
    commands = np.vstack([segment.commands for segment in signals.segments])
    return np.flatnonzero((commands == commands[:, [command]]).all(axis=0)).tolist()


def _unclear(signals: Signals, costs: Floats, pairs: Sequence[Pair], total: float) -> list[int]:
    """The states for which another command would do nearly as well."""
    unclear = []
    for state, command in pairs:
        others = costs.copy()
        others[state, _twins(signals, command)] = _BARRED
        if costs[state].min() < -_CLEARLY and _cheapest(others)[1] < total + _CLEARLY:
            unclear.append(state)
    return unclear


def _sooner_elsewhere(explained: _Explanations) -> list[int]:
    """The states that another order of the commands explains as well as the written one, and sooner."""
    written = explained.costs.diagonal()[:, None]
    is_as_good = (explained.costs < written + _EQUALLY) & (explained.costs < -_CLEARLY)
    times = np.where(is_as_good | np.eye(len(written), dtype=np.bool_), explained.times, _BARRED)
    pairs, total = _cheapest(times)
    moved = [state for state, command in pairs if state != command]
    return moved if total < times.trace() - _SOONER * len(moved) else []


def _by_fit(signals: Signals) -> Pairing:
    explained = _explanations(signals)
    costs = explained.costs
    pairs, total = _cheapest(costs)
    is_even = len(signals.states) == len(signals.commands)
    if is_even and all(costs[state, command] > costs[state, state] - _CLEARLY for state, command in pairs):
        pairing = Pairing([Pair(place, place) for place in range(len(costs))], "place")
        unclear = _sooner_elsewhere(explained)
    else:
        pairing = Pairing(pairs, "fit")
        unclear = _unclear(signals, costs, pairs, total)
    if not is_even and (unclear or any(costs[pair] > -_CLEARLY for pair in pairs)):
        raise InputError(
            f"log.state has {len(signals.states)} numbers, and log.command {len(signals.commands)}. Give each command "
            "the state that follows it, or add a [world] and fit that."
        )
    if unclear:
        names = listing((signals.states[state] for state in unclear), 4)
        raise InputError(
            f"the commands have no names, and more than one order of them explains {names}. Record a motion in which "
            "each joint moves in its own way, or measure one pair at a time."
        )
    return pairing


def pair_up(signals: Signals) -> Pairing:
    if len(signals.states) == len(signals.commands) == 1:
        return Pairing([Pair(0, 0)], "place")
    pairs = _by_name(signals)
    return Pairing(pairs, "name") if pairs else _by_fit(signals)
