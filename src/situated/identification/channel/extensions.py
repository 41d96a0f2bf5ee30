"""The parts that may be added to a model, each with its bounds and its first guesses.

Times are in periods, and widths in shares of the command's range. A gap is the dead zone of a backlash.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from situated.identification.channel.channel import SHORTEST_DELAY, Channel
from situated.identification.channel.descent import Bounds
from situated.identification.channel.model import BACKLASHES, Model
from situated.identification.channel.predictor import Fit
from situated.identification.uncertainty import SHORTEST_UNSEEN_LAG, WIDEST_UNSEEN_BACKLASH

_SHORTEST_LAG = 0.01
_LONGEST_LAG = 100
"""The upper bound of a lag, as a multiple of the longest segment."""
_SHORTEST_SLEW_TIME = 1e-3
_BARELY_PRESENT = 1e-6
"""The lower bound of a lead or a gap that may all but vanish. At 0 it would be absent."""
_INTEGRATOR_LAG = 1e5
"""The lag that stands for an integrator, as a multiple of the longest segment."""
_LAG_LIKE_AN_INTEGRATOR = 5
"""A lag of over this many delays may stand for an integrator."""

# First guesses. A descent starts from the best of each extension's.
_SECOND_LAG_SHARES = (0.0, 0.3)
"""A second lag, as shares of the delay."""
_SECOND_LAG_SHARES_OF_OUTPUT_ERROR = (0.2, 0.45, 0.7, 0.9)
"""A second lag, as shares of the output-error fit's delay."""
_RINGING_SHARES = tuple(product((0.3, 0.6), (0.5, 2.0)))
"""A lag and a second lag that ring, as shares of the output-error fit's delay and lag together."""
_RINGING_DELAY_SHARE = 0.8
"""The most delay of a ringing guess, as a share of the output-error fit's delay and lag, less the guess's own lag."""
_FURTHER_LAG_SHARES = (0.0, 0.3, 0.7)
"""A third or a fourth lag, as shares of the delay."""
_SHORT_LAG = 0.25
_INTEGRATOR_SHARES = (0.02, 0.3, 0.6, 0.9)
"""The lag beside an integrator, as shares of the delay."""
_SPEED_AND_LAG_SHARES = ((0.9, 0.8), (0.7, 0.7), (0.6, 0.4), (0.4, 0.4), (0.4, 0.15))
"""A top speed as a share of the fastest that the model moves, with the share of its lag that is kept."""
_LEAD_SHARES = (0.02, 0.5)
"""A lead, as shares of the lag."""
_BACKLASH_WIDTHS = (0.003, 0.03, 0.1)
_WIDE_BACKLASH_WIDTHS = (0.05, 0.12)
_LEAST_WIDE_BACKLASH = 0.03


class Extension(NamedTuple):
    """One more part for a model."""

    bounds: Bounds
    """The bounds of the parameters that the part frees."""
    guesses: list[Model]
    """Whole models that have the part."""
    needs_evidence: bool = False
    """Whether the part widens the intervals only if the log shows it. It then pays a further penalty."""
    is_far: bool = False
    """Whether it may lie far from the fit that it is added to, whose model of the noise would then mislead."""


def first_order_bounds(channel: Channel) -> Bounds:
    """Give the bounds of a model that has only a delay and a lag."""
    return {
        "delay": (SHORTEST_DELAY, channel.longest_delay),
        "lag": (_SHORTEST_LAG, _LONGEST_LAG * channel.duration),
    }


def _take_from_delay(model: Model, parameter: str, share: float) -> Model:
    """Guess a further lag by taking a share of the delay, since a lag that is left out passes for delay."""
    taken = max(share * model.delay, SHORTEST_UNSEEN_LAG)
    lag = model.lag
    if parameter == "second_lag":  # In a second-order model, `lag` is the sum of both time constants.
        lag += taken
    return model.with_values(delay=max(model.delay - taken, SHORTEST_DELAY), lag=lag, **{parameter: taken})


def propose_second_order(model: Model, output_error_model: Model, channel: Channel) -> Extension:
    """Propose a second lag, which may ring.

    A first-order predictor can be far from a second-order plant, so the output-error model gives guesses too.
    """
    guesses = [_take_from_delay(model, "second_lag", share) for share in _SECOND_LAG_SHARES]
    for share in _SECOND_LAG_SHARES_OF_OUTPUT_ERROR:
        guesses.append(_take_from_delay(output_error_model, "second_lag", share))
    total_time = min(output_error_model.lag + output_error_model.delay, channel.longest_delay)
    for lag_share, second_lag_share in _RINGING_SHARES:
        delay = min(output_error_model.delay, _RINGING_DELAY_SHARE * (1 - lag_share) * total_time)
        guesses.append(Model(delay, lag=lag_share * total_time, second_lag=second_lag_share * total_time))
    return Extension({"second_lag": (SHORTEST_UNSEEN_LAG, channel.duration)}, guesses, is_far=model.is_linear)


def _propose_further_lags(model: Model, output_error_model: Model, channel: Channel) -> Iterator[Extension]:
    """Propose the next lag twice: as one long enough to be allowed for, and as a short one that the log must show."""
    absent = [name for name in ("second_lag", "third_lag", "fourth_lag") if not getattr(model, name)]
    if not absent:
        return
    parameter = absent[0]
    if parameter != "second_lag":
        guesses = [_take_from_delay(model, parameter, share) for share in _FURTHER_LAG_SHARES]
        yield Extension({parameter: (SHORTEST_UNSEEN_LAG, channel.duration)}, guesses)
    elif model.is_first_order:
        yield propose_second_order(model, output_error_model, channel)
    else:
        yield propose_second_order(model, model, channel)
    with_short_lag = model.with_values(delay=max(model.delay - _SHORT_LAG, SHORTEST_DELAY), **{parameter: _SHORT_LAG})
    yield Extension({parameter: (_SHORTEST_LAG, channel.duration)}, [with_short_lag], needs_evidence=True)


def _propose_integrator(model: Model, channel: Channel) -> Extension:
    """Propose an integrator in place of a first-order model's lag. It frees no further parameter."""
    integrator_lag = _INTEGRATOR_LAG * channel.duration
    guesses = [
        Model(delay=(1 - share) * model.delay, lag=share * model.delay, integrator_lag=integrator_lag)
        for share in _INTEGRATOR_SHARES
    ]
    return Extension({}, guesses, is_far=model.lag > _LAG_LIKE_AN_INTEGRATOR * model.delay)


def _propose_speed_limits(fit: Fit, channel: Channel) -> Iterator[Extension]:
    """Propose a top speed twice: on the command before the lag, and on the lag itself."""
    model = fit.model
    intervals = np.diff(channel.times)
    is_forward = intervals > 0  # Time starts again in each segment.
    speeds = np.abs(np.diff(fit.response))[is_forward] / intervals[is_forward]
    fastest = max(float(speeds.max(initial=0.0)), 1 / channel.duration)
    bounds = {"slew_time": (_SHORTEST_SLEW_TIME, channel.duration), "limited_share": (0.0, 1.0)}
    for limited_share in (0.0, 1.0):
        guesses = []
        for speed_share, lag_share in _SPEED_AND_LAG_SHARES:
            slew_time = 1 / (speed_share * fastest)
            guesses.append(
                model.with_values(slew_time=slew_time, lag=lag_share * model.lag, limited_share=limited_share)
            )
        yield Extension(bounds, guesses, needs_evidence=True)


def _propose_leads(model: Model, channel: Channel) -> Iterator[Extension]:
    """Propose a short lead, which hides a delay as a further lag passes for one, and any lead that the log shows."""
    with_short_lead = model.with_values(lead=SHORTEST_UNSEEN_LAG, delay=model.delay + SHORTEST_UNSEEN_LAG)
    yield Extension({"lead": (SHORTEST_UNSEEN_LAG, channel.duration)}, [with_short_lead])
    guesses = [model.with_values(lead=share * model.lag, lag=(1 + share) * model.lag) for share in _LEAD_SHARES]
    yield Extension({"lead": (_BARELY_PRESENT, channel.duration)}, guesses, needs_evidence=True)


def _propose_backlashes(model: Model) -> Iterator[Extension]:
    """Propose a gap after the lags, one before them, and a wide one in place of a part of the delay."""
    for parameter in BACKLASHES:
        guesses = [model.with_values(**{parameter: width}) for width in _BACKLASH_WIDTHS]
        yield Extension({parameter: (_BARELY_PRESENT, WIDEST_UNSEEN_BACKLASH)}, guesses)

    # Under steps of one size, the time that a lag takes to cross a gap is exactly like a delay.
    wide_guesses = []
    for width in _WIDE_BACKLASH_WIDTHS:
        crossing_time = -model.lag * math.log1p(-width)
        delay = max(model.delay - crossing_time, SHORTEST_DELAY)
        wide_guesses.append(model.with_values(output_backlash=width, delay=delay))
    yield Extension({"output_backlash": (_LEAST_WIDE_BACKLASH, WIDEST_UNSEEN_BACKLASH)}, wide_guesses)


def propose_extensions(fit: Fit, output_error_model: Model, channel: Channel) -> Iterator[Extension]:
    """Propose each part that a fit's model could take next."""
    model = fit.model
    yield from _propose_further_lags(model, output_error_model, channel)
    if model.is_first_order:
        yield _propose_integrator(output_error_model, channel)
    if model.second_lag and not model.lead:
        yield from _propose_leads(model, channel)
    if not (model.slew_time or model.integrator_lag):
        yield from _propose_speed_limits(fit, channel)
    if not model.has_backlash:
        yield from _propose_backlashes(model)
