"""Which command each state follows: by their names, or else by which command explains which state."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from situated.core.arrays import Floats
from situated.core.errors import InputError, format_list
from situated.identification.channel.baseline import fit_output_error
from situated.identification.channel.channel import Channel
from situated.identification.channel.correlation import correlate, guess_models
from situated.identification.channel.predictor import Fit
from situated.logs.segments import Signals

_CLEARLY = math.log(2.0)
"""The difference of costs at which one command explains a state clearly better: it leaves half of the variance."""
_EQUALLY = math.log(1.2)
"""The difference of costs within which two fits are equally good."""
_ALWAYS_FITTED = 2
"""This many of the commands that correlate best with a state are always fitted to it."""
_MOST_FITTED = 5
_NEARLY_AS_HIGH = 0.03
"""Up to `_MOST_FITTED` are fitted if their correlations come within this of the best."""
_SOONER = 2.0
"""In periods, how much sooner another order of the commands must explain each state to put the written one in doubt."""
_BARRED = 1e9
"""The cost of a pair that an assignment must not use."""
_MOST_NAMES_LISTED = 4


class Pair(NamedTuple):
    """The index of a state, and that of the command that it follows."""

    state: int
    command: int


class Pairing(NamedTuple):
    """The pairs of a log, and what they rest on."""

    pairs: list[Pair]
    """In the order of the states."""
    basis: Literal["name", "place", "fit"]


class _PairFits(NamedTuple):
    """How well a delay and a lag explain each state by each command.

    Both arrays have the shape (states, commands), and hold 0 for a pair that was not worth a fit.
    """

    costs: Floats
    """The logarithm of the share of the state's variance that is left. It is at most 0."""
    response_times: Floats
    """The delay and the lag together, in periods."""


def _distinguishing_names(channels: Sequence[str]) -> list[str]:
    """Give what sets each channel apart: the name in its brackets, or the words of its name that not all have."""
    # The text within brackets that end a name, such as "knee" in "position[knee]".
    brackets = [re.search(r"\[([^\]]*)\]$", channel) for channel in channels]
    if all(brackets):
        return [match[1] for match in brackets if match]
    # A word is a run of letters or a run of digits, so "joint_2pos" has "joint", "2" and "pos".
    words_by_channel = [re.findall(r"[^\W\d_]+|\d+", channel.lower()) for channel in channels]
    shared_words = set.intersection(*map(set, words_by_channel))
    return [" ".join(word for word in words if word not in shared_words) for words in words_by_channel]


def _pair_by_name(signals: Signals) -> list[Pair]:
    """Pair the channels whose names match. There are no pairs if the names are mere numbers, or if too few match."""
    state_names = _distinguishing_names(signals.states)
    command_names = _distinguishing_names(signals.commands)
    shared_names = set(state_names) & set(command_names)
    have_letters = all(any(map(str.isalpha, name)) for name in shared_names)
    if not have_letters or len(shared_names) < min(len(state_names), len(command_names)):
        return []
    return [Pair(state, command_names.index(name)) for state, name in enumerate(state_names) if name in shared_names]


def _shortlist_commands(channels: Sequence[Channel], state: int) -> list[int]:
    """List the commands that are worth a fit to a state: those that correlate best, and the one in its own place.

    Args:
        channels: The state with each command in turn.
        state: Its index.
    """
    peaks = {}
    for command, channel in enumerate(channels):
        if channel.command_range and channel.state_range:
            peaks[command] = sum(float(correlation.sizes.max()) for correlation in correlate(channel))
    ranked = sorted(peaks, key=peaks.__getitem__, reverse=True)
    shortlist = []
    for rank, command in enumerate(ranked):
        is_near_the_best = rank < _MOST_FITTED and peaks[command] > peaks[ranked[0]] - _NEARLY_AS_HIGH
        if rank < _ALWAYS_FITTED or is_near_the_best or command == state:
            shortlist.append(command)
    return shortlist


def _fit_soonest(channel: Channel) -> Fit:
    """Fit a delay and a lag from each guess, and take that of the shortest guess that does as well as the best."""
    fits = [fit_output_error(channel, guess.delay + 1, guess) for guess in guess_models(channel)]
    least_variance = min(fit.variance for fit in fits)
    return next(fit for fit in fits if math.log(fit.variance / least_variance) < _EQUALLY)


def _fit_pairs(signals: Signals) -> _PairFits:
    costs = np.zeros((len(signals.states), len(signals.commands)))
    response_times = np.zeros_like(costs)
    for state in range(len(signals.states)):
        channels = [Channel.from_signals(signals, state, command) for command in range(len(signals.commands))]
        for command in _shortlist_commands(channels, state):
            channel = channels[command]
            fit = _fit_soonest(channel)
            state_variance = np.mean([np.var(channel.states[rows]) for rows in channel.segment_rows])
            costs[state, command] = min(0.0, math.log(fit.variance / state_variance))
            response_times[state, command] = fit.model.delay + min(fit.model.lag, channel.longest_delay)
    return _PairFits(costs, response_times)


def _assign(costs: Floats) -> tuple[list[Pair], float]:
    """Find the pairs with the least total cost, and that total."""
    states, commands = linear_sum_assignment(costs)
    pairs = [Pair(state, command) for state, command in zip(states.tolist(), commands.tolist(), strict=True)]
    return pairs, float(costs[states, commands].sum())


def _find_identical_commands(signals: Signals, command: int) -> list[int]:
    """List the commands that equal this one throughout, itself among them."""
    commands = np.vstack([segment.commands for segment in signals.segments])
    is_identical = (commands == commands[:, [command]]).all(axis=0)
    return np.flatnonzero(is_identical).tolist()


def _find_ambiguous_states(signals: Signals, costs: Floats, pairs: Sequence[Pair], total_cost: float) -> list[int]:
    """List the states for which another command would do nearly as well as the one in `pairs`."""
    ambiguous = []
    for state, command in pairs:
        costs_without_pair = costs.copy()
        costs_without_pair[state, _find_identical_commands(signals, command)] = _BARRED
        _, next_best_total = _assign(costs_without_pair)
        is_explained = costs[state].min() < -_CLEARLY
        if is_explained and next_best_total < total_cost + _CLEARLY:
            ambiguous.append(state)
    return ambiguous


def _find_states_explained_sooner(fits: _PairFits) -> list[int]:
    """List the states that another order of the commands explains as well as the written one, and sooner."""
    written_costs = fits.costs.diagonal()[:, None]
    is_as_good = (fits.costs < written_costs + _EQUALLY) & (fits.costs < -_CLEARLY)
    is_written = np.eye(len(written_costs), dtype=np.bool_)
    response_times = np.where(is_as_good | is_written, fits.response_times, _BARRED)
    pairs, total_time = _assign(response_times)
    moved = [state for state, command in pairs if state != command]
    if total_time < response_times.trace() - _SOONER * len(moved):
        return moved
    return []


def _pair_by_fit(signals: Signals) -> Pairing:
    """Pair by which command explains which state. The written order stands unless another is clearly better."""
    fits = _fit_pairs(signals)
    costs = fits.costs
    pairs, total_cost = _assign(costs)
    is_square = len(signals.states) == len(signals.commands)
    if is_square and all(costs[state, command] > costs[state, state] - _CLEARLY for state, command in pairs):
        pairing = Pairing([Pair(index, index) for index in range(len(costs))], "place")
        ambiguous = _find_states_explained_sooner(fits)
    else:
        pairing = Pairing(pairs, "fit")
        ambiguous = _find_ambiguous_states(signals, costs, pairs, total_cost)

    if not is_square and (ambiguous or any(costs[pair] > -_CLEARLY for pair in pairs)):
        raise InputError(
            f"log.state has {len(signals.states)} numbers, and log.command {len(signals.commands)}. Give each command "
            "the state that follows it, or add a [world] and fit that."
        )
    if ambiguous:
        names = format_list((signals.states[state] for state in ambiguous), _MOST_NAMES_LISTED)
        raise InputError(
            f"the commands have no names, and more than one order of them explains {names}. Record a motion in which "
            "each joint moves in its own way, or measure one pair at a time."
        )
    return pairing


def pair_up(signals: Signals) -> Pairing:
    """Find the command that each state follows.

    Raises:
        InputError: If neither the names nor the motion decide that.
    """
    if len(signals.states) == len(signals.commands) == 1:
        return Pairing([Pair(0, 0)], "place")
    if pairs := _pair_by_name(signals):
        return Pairing(pairs, "name")
    return _pair_by_fit(signals)
