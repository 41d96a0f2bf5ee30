"""The ambiguity of a delay under a periodic command.

A delay that is a whole repeat longer, or half of one longer with the opposite gain, fits as well. Such a rival is an
alias. Only the start of the log, or small differences between the repeats, can rule it out.
"""

from typing import NamedTuple

import numpy as np

from situated.identification.channel.channel import SHORTEST_DELAY, Channel
from situated.identification.channel.correlation import autocorrelate_command
from situated.identification.channel.descent import Bounds, descend
from situated.identification.channel.family import Rival
from situated.identification.channel.model import Model
from situated.identification.channel.predictor import Fit, Predictor
from situated.identification.uncertainty import BEYOND_CHANCE, Interval

ALIKE = 0.05
"""Two repeats whose variances differ by less than this share fit equally well, however long the log."""
PLAUSIBLE_SECONDS = 1.0
_PLAUSIBLE_MULTIPLE = 3.0
"""A repeat that needs a delay beyond a second, and beyond this many times the whole response, is set aside."""

_REPEATED = 0.8
"""The autocorrelation above which a command repeats."""
_UNLIKE = 0.4
"""The autocorrelation below which a command must fall between two repeats."""
_MOST_SHIFTS = 4
_MOST_LATER_SHIFTS = 2
"""Of the `_MOST_SHIFTS` repeats that are found, the first this many are tried as longer delays."""
_WARM_UP_MARGIN = 2
"""The periods by which the warm-up exceeds the longer of two delays that are compared."""
_MOST_EARLY_VARIANCE = 3
"""How many times the later rows' variance the first rows may have under the right repeat."""


class Alias(NamedTuple):
    """A fit of the same response to another repeat of the command."""

    fit: Fit
    is_preferred: bool
    """Whether it is the shorter, or fits clearly better."""


def find_repeat_shifts(channel: Channel) -> list[float]:
    """Find the first few times, in periods, after which the command is itself again, or its own opposite."""
    autocorrelation = autocorrelate_command(channel)
    crossings = np.flatnonzero(np.diff(autocorrelation < _UNLIKE)) + 1
    _around_zero, *lobes = np.split(np.arange(len(autocorrelation)), crossings)
    shifts: list[float] = []
    for lobe in lobes:
        peak = lobe[autocorrelation[lobe].argmax()]
        if autocorrelation[peak] > _REPEATED and peak < len(autocorrelation) - 1:
            shifts.append(float(peak))
    return shifts[:_MOST_SHIFTS]


def _refit(channel: Channel, warm_up: float, model: Model, bounds: Bounds) -> Fit:
    """Fit a model again with no model of the noise, since a command that repeats is not fed back."""
    predictor = Predictor(channel, noise_order=0, warm_up=warm_up)
    fit = predictor.evaluate(model, np.zeros(0))
    for _ in range(2):
        fit = descend(predictor, predictor.fit_initial_conditions(fit), bounds)
    return fit


def _misses_its_first_rows(channel: Channel, later_fit: Fit, bounds: Bounds) -> bool:
    """Whether a fit of the later rows is clearly worse on earlier ones, which it could have predicted too."""
    whole_fit = _refit(channel, later_fit.model.delay + 1, later_fit.model, bounds)
    extra_rows = len(whole_fit.errors) - len(later_fit.errors)
    extra_squares = whole_fit.variance * len(whole_fit.errors) / later_fit.variance - len(later_fit.errors)
    return extra_squares > _MOST_EARLY_VARIANCE * extra_rows + BEYOND_CHANCE


def _is_plausible(alias: Fit, fit: Fit, period: float) -> bool:
    """Whether a later alias has a believable delay, or has a positive gain where the fit's is negative."""
    longest_delay = max(PLAUSIBLE_SECONDS / period, _PLAUSIBLE_MULTIPLE * fit.model.total_time)
    return alias.model.delay < longest_delay or alias.gain > 0 > fit.gain


def _try_alias(channel: Channel, rival: Rival, delay: float, first_shift: float) -> Alias | None:
    """Set a rival against its own response at another delay, on the rows that both can predict.

    It gives None if the log rules the other delay out, if that is not plausible, or if both fits find the same repeat.
    """
    model = rival.fit.model
    warm_up = max(delay, model.delay) + _WARM_UP_MARGIN
    original = _refit(channel, warm_up, model, rival.bounds)
    shifted = _refit(channel, warm_up, original.model.with_values(delay=delay), rival.bounds)
    tolerance = max(BEYOND_CHANCE, ALIKE * len(original.errors))
    is_same_repeat = abs(shifted.model.delay - original.model.delay) < first_shift / 2
    if shifted.deviance > original.deviance + tolerance or is_same_repeat:
        return None
    if shifted.deviance < original.deviance - tolerance:
        return Alias(shifted, is_preferred=True)

    # They fit equally well. The shorter delay is preferred, unless it fails on the rows that only it can predict.
    if delay < model.delay:
        if _misses_its_first_rows(channel, shifted, rival.bounds):
            return None
        return Alias(shifted, is_preferred=True)
    if _misses_its_first_rows(channel, original, rival.bounds):
        return Alias(shifted, is_preferred=True)
    if _is_plausible(shifted, original, channel.period):
        return Alias(shifted, is_preferred=False)
    return None


def find_alias(channel: Channel, rival: Rival) -> Alias | None:
    """Find the same response to another repeat of the command, the soonest first, if the log does not rule it out."""
    delay = rival.fit.model.delay
    shifts = find_repeat_shifts(channel)
    # The largest shift gives the shortest delay, which is to be tried first.
    sooner = [max(delay - shift, SHORTEST_DELAY) for shift in reversed(shifts) if delay - shift > -1]
    later = [delay + shift for shift in shifts[:_MOST_LATER_SHIFTS] if delay + shift < channel.longest_delay]
    for other_delay in sooner + later:
        if alias := _try_alias(channel, rival, other_delay, shifts[0]):
            return alias
    return None


def is_among_repeats(predictor: Predictor, delay: Interval, *, is_exact: bool) -> bool:
    """Whether a delay reaches beyond the first repeat, in a log whose start does not show which repeat is followed.

    Only a model that `is_exact` can tell that from small differences between the repeats.
    """
    if predictor.warm_up is None:
        return False
    shifts = find_repeat_shifts(predictor.channel)
    if not shifts:
        return False
    low, high = delay
    return high - low > shifts[0] / 2 or (high > shifts[0] and not is_exact)
