"""Checks of a channel's timing, without which none of its figures can be trusted.

Each gives a clause that says what is wrong and what to do instead, or None if it finds nothing.
"""

import numpy as np

from situated.identification.channel.descent import descend
from situated.identification.channel.extensions import first_order_bounds
from situated.identification.channel.model import Model
from situated.identification.channel.predictor import Fit, Predictor, best_fit
from situated.identification.uncertainty import BEYOND_CHANCE, BLOCKS

_FEWEST_ROWS_IN_A_BLOCK = 50
_UNEVEN = 2
"""The factor by which the worst block's mean squared error must exceed the best one's to be looked into."""
_DELAY_FACTORS = np.geomspace(0.1, 10, 13)
_DELAY_OFFSET = 0.3
"""A block's delay is guessed at each of `_DELAY_FACTORS` times the whole log's, plus this many periods."""
_FAR_BETTER = 4
"""The factor by which a block's own delay must lessen its variance."""
_APART_SHARE_OF_DELAY = 0.3
_APART_SHARE_OF_LAG = 0.1
"""Two delays differ if they are further apart than a period, and than these shares of the delay and of the lag."""
_SAME_RESPONSE = 1.5
"""The factor within which a block's gain and lag are those of the whole log."""

_CLEARLY_LATER = 1.5
"""In periods. A good fit whose delay and lag add up to more shows that the state comes after its command."""
_ADVANCES = (0.0, 1.0, 2.0, 4.0, 8.0, 16.0)
"""In periods, the times by which the state is tried ahead of its command."""


def check_constant_delay(predictor: Predictor, fit: Fit, output_error_model: Model) -> str | None:
    """Object if the block of the log that is fitted worst has the same response after another delay."""
    blocks = np.array_split(predictor.rows, BLOCKS)
    residuals = predictor.residuals(fit)
    mean_squares = [float(np.mean(residuals[rows] ** 2)) for rows in blocks]
    if len(blocks[-1]) < _FEWEST_ROWS_IN_A_BLOCK or max(mean_squares) <= _UNEVEN * min(mean_squares):
        return None

    channel = predictor.channel
    overall = output_error_model
    worst_block = predictor.without_noise_model().restricted_to(blocks[int(np.argmax(mean_squares))])
    delays = _DELAY_OFFSET + overall.delay * _DELAY_FACTORS
    guesses = [worst_block.first_fit(overall.with_values(delay=delay)) for delay in delays.tolist()]
    local = descend(worst_block, best_fit(guesses), first_order_bounds(channel))

    variance_before = worst_block.evaluate(fit.model, local.ar_coefficients, fit.initial).variance
    is_better = local.variance < variance_before / _FAR_BETTER
    least_difference = max(1.0, _APART_SHARE_OF_DELAY * overall.delay, _APART_SHARE_OF_LAG * overall.lag)
    is_apart = abs(local.model.delay - overall.delay) > least_difference
    is_no_slower = local.model.lag < _SAME_RESPONSE * overall.lag + 1
    if is_better and is_apart and is_no_slower and 1 / _SAME_RESPONSE < local.gain / fit.gain < _SAME_RESPONSE:
        overall_ms = channel.period_ms * overall.delay
        local_ms = channel.period_ms * local.model.delay
        return (
            f"the delay does not stay the same. It is about {overall_ms:.3g} ms over the whole log, and "
            f"{local_ms:.3g} ms in one part. Measure each part on its own"
        )
    return None


def check_causality(predictor: Predictor, fit: Fit, *, is_explained: bool) -> str | None:
    """Object if the state is best predicted by a command of its own time, or of a later one.

    Args:
        predictor: The predictor that made the fit.
        fit: The best fit in which the command comes first.
        is_explained: Whether that fit explains the motion. If not, the sign of its gain says nothing.
    """
    if is_explained and fit.model.total_time > _CLEARLY_LATER:
        return None
    direction = fit.gain if is_explained else 1.0
    for advance in _ADVANCES:
        acausal = predictor.first_fit(Model(delay=-advance))
        if acausal.gain * direction > 0 and acausal.deviance < fit.deviance - BEYOND_CHANCE:
            return (
                "the state moves no later than its command. Check that the two are not swapped, that they share a "
                "clock, and that a row's state is the one from before its command"
            )
    return None
