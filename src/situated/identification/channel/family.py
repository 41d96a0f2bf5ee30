"""Forward selection of a channel's model: a delay and a lag, and then one more part at a time while that helps.

Each model that is fitted on the way is kept as a rival, since the intervals must hold all that fit about as well.
"""

import math
from typing import NamedTuple

import numpy as np

from situated.identification.channel.descent import Bounds, descend
from situated.identification.channel.extensions import Extension, first_order_bounds, propose_extensions
from situated.identification.channel.model import BACKLASHES, Model
from situated.identification.channel.predictor import Fit, Predictor, best_fit
from situated.identification.uncertainty import EVIDENCE_OF_A_PART

_WORTHWHILE_SHARE = 0.005
"""In a long log, a part must also explain this much of the variance that is left."""
_PENALTY_PER_PARAMETER = 1.0
"""In units of deviance."""
_WIDEST_BACKLASH = 0.6
"""The most backlash that is fitted once the log has shown some, as a share of the command's range."""
_MOST_PARTS_ADDED = 4
_MOST_RESTARTS = 3
"""How often a descent is run again from better initial conditions."""


class Rival(NamedTuple):
    """A fitted model, with the parameters that were free in it."""

    fit: Fit
    bounds: Bounds
    penalty: float = 0.0
    """The deviance that its parts must save for it to count as fitting as well as a first-order model."""

    @property
    def score(self) -> float:
        """The penalised deviance, by which rivals are compared. Lower is better."""
        return self.fit.deviance + self.penalty


class Family(NamedTuple):
    """All of the models that were fitted to a channel."""

    rivals: list[Rival]
    """Models with fewer parts come first. The last few go one part beyond what the log shows."""
    supported: Rival
    """The model with all of the parts that the log shows, and no others."""


def _guess_by_output_error(predictor: Predictor, guesses: list[Model], bounds: Bounds) -> Fit:
    """Improve the best of the guesses with no model of the noise, and only then fit the noise to it."""
    output_error = predictor.without_noise_model()
    start = best_fit([output_error.evaluate(model, np.zeros(0)) for model in guesses])
    rough_fit = descend(output_error, start, bounds, leeway=len(output_error.rows))
    return predictor.first_fit(rough_fit.model)


def _penalise(predictor: Predictor, parent: Rival, extension: Extension, model: Model) -> float:
    """Give the whole penalty of a model that extends its parent's."""
    parameters = len(extension.bounds)
    if model.has_backlash and not parent.fit.model.has_backlash:
        parameters += predictor.segment_count  # Its side of the gap, in each segment.
    penalty = parent.penalty + _PENALTY_PER_PARAMETER * parameters
    if extension.needs_evidence:
        penalty += EVIDENCE_OF_A_PART
    return penalty


def fit_extension(predictor: Predictor, parent: Rival, extension: Extension, matters_below: float = math.inf) -> Rival:
    """Fit a parent's model with one more part. A fit with no hope of a deviance under `matters_below` stays rough."""
    bounds = {**parent.bounds, **extension.bounds}
    leeway = _WORTHWHILE_SHARE * len(predictor.rows)
    guesses = [predictor.evaluate_like(model, parent.fit) for model in extension.guesses]
    if extension.is_far and predictor.noise_order:
        guesses.append(_guess_by_output_error(predictor, extension.guesses, bounds))
    fit = predictor.fit_initial_conditions(best_fit(guesses))
    fit = descend(predictor, fit, bounds, matters_below, leeway)
    for _ in range(_MOST_RESTARTS):
        restarted = predictor.fit_initial_conditions(fit)
        if restarted.deviance > fit.deviance - _PENALTY_PER_PARAMETER:
            break
        fit = descend(predictor, restarted, bounds, matters_below, leeway)
    return Rival(fit, bounds, _penalise(predictor, parent, extension, fit.model))


def _refit_as_supported(predictor: Predictor, rival: Rival) -> Rival:
    """Finish the fit of a rival that the log shows. Its gap may then be wider than one that is only allowed for."""
    bounds = dict(rival.bounds)
    for parameter in BACKLASHES:
        if parameter in bounds:
            narrowest, _ = bounds[parameter]
            bounds[parameter] = (narrowest, _WIDEST_BACKLASH)
    return Rival(descend(predictor, rival.fit, bounds), bounds, rival.penalty)


def _fit_pure_delay(predictor: Predictor, first_order: Fit) -> Rival:
    """Fit a delay with no lag. On an even log, any delay within one period fits alike, and this takes the longest."""
    channel = predictor.channel
    total_time = min(first_order.model.delay + first_order.model.lag, channel.longest_delay)
    delays = (max(1, math.floor(total_time)), math.ceil(total_time), total_time)
    fits = [predictor.evaluate(Model(float(delay)), first_order.ar_coefficients) for delay in delays]
    fit = descend(predictor, best_fit(fits), bounds={})
    return Rival(fit, {"delay": first_order_bounds(channel)["delay"]}, penalty=-_PENALTY_PER_PARAMETER)


def fit_family(predictor: Predictor, first_order: Fit, output_error_model: Model) -> Family:
    """Fit every extension of a model, take the best as the next model while it clearly helps, and repeat.

    Args:
        predictor: The rows, the start and the order of the noise, which all rivals share.
        first_order: The fit of a delay and a lag by that predictor.
        output_error_model: The first-order model whose response lies nearest to the states.
    """
    parent = Rival(first_order, first_order_bounds(predictor.channel))
    rivals = [_fit_pure_delay(predictor, first_order), parent]
    worthwhile = max(EVIDENCE_OF_A_PART, _WORTHWHILE_SHARE * len(predictor.rows))
    for _ in range(_MOST_PARTS_ADDED):
        matters_below = parent.fit.deviance + EVIDENCE_OF_A_PART
        extensions = propose_extensions(parent.fit, output_error_model, predictor.channel)
        children = [fit_extension(predictor, parent, extension, matters_below) for extension in extensions]
        children.sort(key=lambda child: child.score)
        if not children or children[0].score > parent.score - worthwhile:
            rivals += children
            break
        parent = _refit_as_supported(predictor, children[0])
        rivals += [parent, *children[1:]]
    return Family(rivals, parent)
