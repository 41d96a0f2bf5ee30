"""The plain least-squares fit, for a log with slow disturbances.

A predictor takes those for noise, and with them some of the slow response. If there is no feedback to bias it, the
plain fit is then another fair reading of the log.
"""

import numpy as np

from situated.identification.channel.channel import SOONEST
from situated.identification.channel.descent import descend
from situated.identification.channel.family import Rival, first_order_bounds
from situated.identification.channel.model import Shape
from situated.identification.channel.predictor import Fit, Predictor
from situated.identification.feedback import is_fed_back
from situated.identification.uncertainty import CLEARLY_NEARER


def nearer_plain_fit(predictor: Predictor, fit: Fit, guess: Shape) -> tuple[Predictor, Rival] | None:
    """None unless it lies clearly nearer to the states than the predictor's own response does."""
    if not predictor.order:
        return None
    plain = Predictor(predictor.channel, 0, predictor.blind)
    bounds = first_order_bounds(predictor.channel)
    nearest = descend(plain, plain.first_fit(guess), bounds)
    left = float(np.nanmean(predictor.residuals(fit) ** 2))
    commands = predictor.channel.response(Shape(SOONEST - 1))[predictor.rows]  # each row's own
    if left < CLEARLY_NEARER * nearest.variance or is_fed_back(commands, fit.errors):
        return None
    return plain, Rival(nearest, bounds)
