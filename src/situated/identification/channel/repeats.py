"""A command that repeats. A delay a whole repeat longer, or half of one with the opposite gain, fits as well."""

from typing import NamedTuple

import numpy as np

from situated.identification.channel.channel import SOONEST, Channel
from situated.identification.channel.correlation import likeness_to_itself
from situated.identification.channel.descent import descend
from situated.identification.channel.family import Rival
from situated.identification.channel.model import Shape
from situated.identification.channel.predictor import Fit, Predictor
from situated.identification.uncertainty import CHANCE, Interval

_REPEATED, _UNLIKE = 0.8, 0.4
"""Correlations of a command with itself."""
ALIKE = 0.05
"""Two repeats whose variances differ by less than this share fit equally well, however long the log."""
PLAUSIBLE_SECONDS = 1.0
_PLAUSIBLE_MULTIPLE = 3.0
"""A repeat that needs a delay beyond a second, and beyond so many times the whole response, is set aside."""
_MOST_SHIFTS = 4


class Alias(NamedTuple):
    fit: Fit
    is_preferred: bool
    """Whether it is the shorter, or fits clearly better."""


def repeat_shifts(channel: Channel) -> list[float]:
    """The first few times after which the command is itself again, or its own opposite."""
    likeness = likeness_to_itself(channel)
    shifts: list[float] = []
    for stretch in np.split(np.arange(len(likeness)), np.flatnonzero(np.diff(likeness < _UNLIKE)) + 1)[1:]:
        peak = stretch[likeness[stretch].argmax()]
        if likeness[peak] > _REPEATED and peak < len(likeness) - 1:
            shifts.append(float(peak))
    return shifts[:_MOST_SHIFTS]


def _refit(channel: Channel, blind: float, rival: Rival, shape: Shape) -> Fit:
    """With no model of the noise, since a command that repeats is not fed back."""
    predictor = Predictor(channel, 0, blind)
    fit = predictor.with_best_starts(predictor.at(shape, np.zeros(0)))
    return descend(predictor, predictor.with_best_starts(descend(predictor, fit, rival.bounds)), rival.bounds)


def _misses_its_first_rows(channel: Channel, rival: Rival, later: Fit) -> bool:
    """Whether a fit of the `later` rows is clearly worse on earlier ones, which it could have predicted too."""
    whole = _refit(channel, later.shape.delay + 1, rival, later.shape)
    extra_rows = len(whole.errors) - len(later.errors)
    added = whole.variance * len(whole.errors) / later.variance - len(later.errors)
    return added > 3 * extra_rows + CHANCE


def _is_plausible(alias: Fit, fit: Fit, period: float) -> bool:
    longest = max(PLAUSIBLE_SECONDS / period, _PLAUSIBLE_MULTIPLE * (fit.shape.delay + fit.shape.whole_lag))
    return alias.shape.delay < longest or alias.gain > 0 > fit.gain


def alias_of(channel: Channel, rival: Rival) -> Alias | None:
    """The same response to another repeat of the command, if the log does not rule that out."""
    shape = rival.fit.shape
    shifts = repeat_shifts(channel)
    sooner = [max(shape.delay - shift, SOONEST) for shift in reversed(shifts) if shape.delay - shift > -1]
    later = [shape.delay + shift for shift in shifts[:2] if shape.delay + shift < channel.longest_delay]
    for delay in sooner + later:
        blind = max(delay, shape.delay) + 2
        fit = _refit(channel, blind, rival, shape)
        other = _refit(channel, blind, rival, fit.shape.with_values(delay=delay))
        tolerance = max(CHANCE, ALIKE * len(fit.errors))
        if other.misfit > fit.misfit + tolerance or abs(other.shape.delay - fit.shape.delay) < shifts[0] / 2:
            continue
        if other.misfit < fit.misfit - tolerance:
            return Alias(other, is_preferred=True)
        if delay < shape.delay:
            if not _misses_its_first_rows(channel, rival, other):
                return Alias(other, is_preferred=True)
        elif _misses_its_first_rows(channel, rival, fit):
            return Alias(other, is_preferred=True)
        elif _is_plausible(other, fit, channel.period):
            return Alias(other, is_preferred=False)
    return None


def is_among_repeats(predictor: Predictor, delay: Interval, *, is_exact: bool) -> bool:
    """Whether a delay reaches beyond the first repeat, in a log whose start does not show which repeat is followed.

    Only a model that `is_exact` can tell that from small differences between the repeats.
    """
    shifts = repeat_shifts(predictor.channel)
    if not shifts or predictor.blind is None:
        return False
    low, high = delay
    return high - low > shifts[0] / 2 or (high > shifts[0] and not is_exact)
