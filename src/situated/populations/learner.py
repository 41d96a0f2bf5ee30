"""The one learner that every predictor gets: extremely randomised trees, whose chances are then calibrated.

Throughout, `outcomes` and `chances` (predicted probabilities of success) have the shape (stacks, held-out episodes).
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import needs_extra
from situated.populations.splits import Folds


class ForestSetting(NamedTuple):
    """The hyperparameters of a forest."""

    least_leaf_size: int
    feature_share: float
    """The share of the features that a split may look at."""


SETTINGS = tuple(ForestSetting(leaf_size, share) for leaf_size, share in product((1, 4, 16), (0.3, 1.0)))
"""The grid that is searched on the tuning fold."""
_TREES = 48
_WEIGHT_OF_THE_MEAN = 1e-9
"""The mean label has this share of a tree's vote, so that a stack which every tree has drawn gets a prediction too."""
_SHRINKAGES = (0.005, 0.02, 0.06, 0.2, 0.5, 1.0)
_SCALES = (0.8, 1.0, 1.25, 1.6, 2.0)
_LEAST_CHANCE = 1e-4
"""No chance is nearer than this to 0 or 1, which bounds the loss of one episode."""


class Forest(NamedTuple):
    """A fitted forest."""

    model: Any
    """An `ExtraTreesRegressor` of scikit-learn."""
    out_of_bag: Floats
    """For each stack that it was fitted on, the prediction of the trees that did not draw it. (stacks, labels)."""


class Learned(NamedTuple):
    """The calibrated predictions of one forest."""

    chances: Floats
    """The predictions for every stack. They are out of bag for the training stacks."""
    setting: ForestSetting
    tuning_loss: float


def _predict_out_of_bag(model: Any, features: Floats, labels: Floats) -> Floats:
    """Average for each stack the trees whose bootstrap sample lacks it. Shape (stacks, labels)."""
    stack_count = len(labels)
    totals = labels.mean(axis=0) * np.full((stack_count, 1), _WEIGHT_OF_THE_MEAN)
    votes = np.full(stack_count, _WEIGHT_OF_THE_MEAN)
    tree_inputs = features.astype(np.float32)  # A tree that does not check its input takes no other type.
    for tree, sample in zip(model.estimators_, model.estimators_samples_, strict=True):
        is_out_of_bag = np.bincount(sample, minlength=stack_count) == 0
        predictions = tree.predict(tree_inputs, check_input=False).reshape(labels.shape)
        totals[is_out_of_bag] += predictions[is_out_of_bag]
        votes += is_out_of_bag
    means: Floats = totals / votes[:, None]
    return means


def fit_forest(features: Floats, labels: Floats, setting: ForestSetting, trees: int = _TREES) -> Forest:
    """Fit extra trees to features of shape (stacks, features) and labels of shape (stacks, labels)."""
    with needs_extra("learn", "sklearn"):
        from sklearn.ensemble import ExtraTreesRegressor

    model = ExtraTreesRegressor(
        trees,
        min_samples_leaf=setting.least_leaf_size,
        max_features=setting.feature_share,
        bootstrap=True,
        random_state=0,
        n_jobs=-1,
    )
    if labels.shape[1] == 1:  # scikit-learn warns of a single column.
        model.fit(features, labels[:, 0])
    else:
        model.fit(features, labels)
    model.set_params(n_jobs=1)  # Threads would sum the trees' predictions in any order.
    return Forest(model, _predict_out_of_bag(model, features, labels))


def log_loss(chances: Floats, outcomes: Floats) -> Floats:
    """Give the log loss in bits, summed over each stack's held-out episodes. Shape (stacks,)."""
    loss: Floats = -(outcomes * np.log2(chances) + (1 - outcomes) * np.log2(1 - chances)).sum(axis=-1)
    return loss


def estimate_base_rates(outcomes: Floats, folds: Folds) -> Floats:
    """Give each held-out episode's success rate on the training stacks, with half a count added to each outcome."""
    rates: Floats = (outcomes[folds.train].sum(axis=0) + 0.5) / (folds.train.sum() + 1)
    return rates


def _log_odds(chances: Floats) -> Floats:
    return np.log(chances / (1 - chances))


def _calibrate(raw_chances: Floats, base_rates: Floats, shrinkage: float, scale: float) -> Floats:
    """Shrink chances towards the base rates, and then scale how far their log odds lie from those of the base rates."""
    shrunk = (1 - shrinkage) * raw_chances + shrinkage * base_rates
    base_log_odds = _log_odds(base_rates)
    log_odds = base_log_odds + scale * (_log_odds(shrunk) - base_log_odds)
    chances: Floats = 1 / (1 + np.exp(-log_odds))
    return np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE)


def _learn_with(setting: ForestSetting, features: Floats, outcomes: Floats, folds: Folds) -> Learned:
    """Fit a forest on the training fold, and calibrate it as is best on the tuning fold."""
    forest = fit_forest(features[folds.train], outcomes[folds.train], setting)
    raw_chances = np.empty_like(outcomes)
    raw_chances[folds.train] = forest.out_of_bag
    raw_chances[~folds.train] = forest.model.predict(features[~folds.train]).reshape(-1, outcomes.shape[1])

    base_rates = estimate_base_rates(outcomes, folds)
    losses = {}
    for shrinkage, scale in product(_SHRINKAGES, _SCALES):
        tuning_chances = _calibrate(raw_chances[folds.tune], base_rates, shrinkage, scale)
        losses[shrinkage, scale] = float(log_loss(tuning_chances, outcomes[folds.tune]).mean())
    shrinkage, scale = min(losses, key=lambda calibration: losses[calibration])
    chances = _calibrate(raw_chances, base_rates, shrinkage, scale)
    return Learned(chances=chances, setting=setting, tuning_loss=losses[shrinkage, scale])


def learn_chances(features: Floats, outcomes: Floats, folds: Folds, settings: Sequence[ForestSetting]) -> Learned:
    """Predict outcomes from features of shape (stacks, features), by the setting that is best on the tuning fold."""
    is_used = np.ptp(features[folds.train], axis=0) > 0
    is_used[0] = True  # A forest needs a feature, even if none varies.
    used_features = features[:, is_used]
    trials = (_learn_with(setting, used_features, outcomes, folds) for setting in settings)
    return min(trials, key=lambda trial: trial.tuning_loss)
