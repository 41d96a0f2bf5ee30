"""Reasons for which no figure of a channel can be trusted. Each is a clause that says what to do instead."""

import numpy as np

from situated.identification.channel.descent import descend
from situated.identification.channel.family import first_order_bounds
from situated.identification.channel.model import Shape
from situated.identification.channel.predictor import Fit, Predictor
from situated.identification.uncertainty import BLOCKS, CHANCE

_FEWEST_ROWS_IN_A_STRETCH = 50
_SAME_RESPONSE = 1.5
"""The factor within which a stretch's gain and lag are those of the whole log."""


def changing_delay(predictor: Predictor, fit: Fit, plain: Shape) -> str | None:
    """If the stretch that is fitted worst has the same response after another delay."""
    stretches = np.array_split(predictor.rows, BLOCKS)
    residuals = predictor.residuals(fit)
    sizes = [float(np.mean(residuals[rows] ** 2)) for rows in stretches]
    if len(stretches[-1]) < _FEWEST_ROWS_IN_A_STRETCH or max(sizes) <= 2 * min(sizes):
        return None
    channel = predictor.channel
    stretch = Predictor(channel, 0, predictor.blind).only(stretches[int(np.argmax(sizes))])
    delays = 0.3 + plain.delay * np.geomspace(0.1, 10, 13)
    starts = [stretch.first_fit(plain.with_values(delay=delay)) for delay in delays.tolist()]
    other = descend(stretch, min(starts, key=lambda start: start.misfit), first_order_bounds(channel))
    is_better = other.variance < stretch.at(fit.shape, other.taps, fit.starts).variance / 4
    is_apart = abs(other.shape.delay - plain.delay) > max(1.0, 0.3 * plain.delay, 0.1 * plain.lag)
    is_no_slower = other.shape.lag < _SAME_RESPONSE * plain.lag + 1
    if not (is_better and is_apart and is_no_slower and 1 / _SAME_RESPONSE < other.gain / fit.gain < _SAME_RESPONSE):
        return None
    ms = 1000 * channel.period
    return (
        f"the delay does not stay the same. It is about {ms * plain.delay:.3g} ms over the whole log, and "
        f"{ms * other.shape.delay:.3g} ms in one part. Measure each part on its own"
    )


def moving_first(predictor: Predictor, fit: Fit, *, is_explained: bool) -> str | None:
    """If the state is best foretold by a command of its own time, or of a later one."""
    if is_explained and fit.shape.delay + fit.shape.whole_lag > 1.5:
        return None
    sign = fit.gain if is_explained else 1.0
    early = [predictor.first_fit(Shape(-shift)) for shift in (0.0, 1.0, 2.0, 4.0, 8.0, 16.0)]
    if not any(other.gain * sign > 0 and other.misfit < fit.misfit - CHANCE for other in early):
        return None
    return (
        "the state moves no later than its command. Check that the two are not swapped, that they share a clock, "
        "and that a row's state is the one from before its command"
    )
