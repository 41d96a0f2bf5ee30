"""The output-error fit as a second opinion, for a log with slow disturbances.

A predictor takes those for noise, and with them some of the slow response. If there is no feedback to bias it, plain
least squares on the output errors is then another fair reading of the log.
"""

import numpy as np

from situated.identification.channel.baseline import fit_delay_and_lag
from situated.identification.channel.channel import SHORTEST_DELAY
from situated.identification.channel.extensions import first_order_bounds
from situated.identification.channel.family import Rival
from situated.identification.channel.model import Model
from situated.identification.channel.predictor import Fit, Predictor
from situated.identification.feedback import is_fed_back
from situated.identification.uncertainty import CLEARLY_NEARER

_COMMAND_OF_EACH_ROW = Model(delay=SHORTEST_DELAY - 1)
"""Its response at a row is the last command before the next row, which is the one computed from this row's state."""


def find_nearer_fit(predictor: Predictor, fit: Fit, guess: Model) -> tuple[Predictor, Rival] | None:
    """Fit a first-order model by output error, as an alternative to a prediction-error fit.

    Returns:
        Its predictor and the fit. None if the log shows feedback, or unless it lies clearly nearer to the states than
        the response of `fit` does.
    """
    if not predictor.noise_order:
        return None
    output_error = predictor.without_noise_model()
    nearest = fit_delay_and_lag(output_error, guess)
    residual_variance = float(np.nanmean(predictor.residuals(fit) ** 2))
    if residual_variance < CLEARLY_NEARER * nearest.variance:
        return None
    commands = predictor.channel.simulate(_COMMAND_OF_EACH_ROW)[predictor.rows]
    if is_fed_back(commands, fit.errors):
        return None
    return output_error, Rival(nearest, first_order_bounds(predictor.channel))
