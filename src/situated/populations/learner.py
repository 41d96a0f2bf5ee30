"""The one learner that every predictor gets, and the codebooks that shorten its predictions."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask
from situated.core.errors import needs_extra
from situated.populations.codes import index_lengths

SETTINGS = tuple(product((1, 4, 16), (0.3, 1.0)))
"""Leaf sizes, and shares of the features that a split may look at."""
_TREES = 48
_SHRINKAGES, _SCALES = (0.005, 0.02, 0.06, 0.2, 0.5, 1.0), (0.8, 1.0, 1.25, 1.6, 2.0)
_SMOOTHINGS = (0.5, 2.0, 8.0)
_ROUNDS = 30

Setting = tuple[int, float]


class Folds(NamedTuple):
    """Masks over the stacks."""

    train: Mask
    tune: Mask
    test: Mask


def forest(features: Floats, labels: Floats, setting: Setting, trees: int = _TREES) -> tuple[Any, Floats]:
    """Extra trees, and their out-of-bag predictions for the stacks that they were fitted on."""
    with needs_extra("learn", "sklearn"):
        from sklearn.ensemble import ExtraTreesRegressor

    model = ExtraTreesRegressor(
        trees, min_samples_leaf=setting[0], max_features=setting[1], bootstrap=True, random_state=0, n_jobs=-1
    )
    model.fit(features, labels[:, 0] if labels.shape[1] == 1 else labels).set_params(
        n_jobs=1
    )  # threads would sum in any order
    total, votes, narrow = (
        labels.mean(axis=0) * np.full((len(labels), 1), 1e-9),
        np.full(len(labels), 1e-9),
        features.astype(np.float32),
    )
    for tree, drawn in zip(model.estimators_, model.estimators_samples_, strict=True):
        unseen = np.bincount(drawn, minlength=len(labels)) == 0
        total[unseen] += tree.predict(narrow, check_input=False).reshape(labels.shape)[unseen]
        votes += unseen
    return model, total / votes[:, None]


def log_loss(chances: Floats, outcomes: Floats) -> Floats:
    """In bits, summed over each stack's held-out episodes."""
    loss: Floats = -(outcomes * np.log2(chances) + (1 - outcomes) * np.log2(1 - chances)).sum(axis=-1)
    return loss


def base_rates(outcomes: Floats, folds: Folds) -> Floats:
    rates: Floats = (outcomes[folds.train].sum(axis=0) + 0.5) / (folds.train.sum() + 1)
    return rates


def _adjusted(raw: Floats, base: Floats, shrinkage: float, scale: float) -> Floats:
    shrunk, anchor = (1 - shrinkage) * raw + shrinkage * base, np.log(base / (1 - base))
    return np.clip(1 / (1 + np.exp(-anchor - scale * (np.log(shrunk / (1 - shrunk)) - anchor))), 1e-4, 1 - 1e-4)  # type: ignore[no-any-return]


def learned(features: Floats, outcomes: Floats, folds: Folds, settings: Sequence[Setting]) -> tuple[Floats, Setting]:
    """Each stack's chances, out of bag for the training ones, as best tuned on the validation fold."""
    base, varies = base_rates(outcomes, folds), np.ptp(features[folds.train], axis=0) > 0
    features = features[:, varies | (np.arange(len(varies)) == 0)]
    best: tuple[float, Floats, Setting] | None = None
    for setting in settings:
        model, out_of_bag = forest(features[folds.train], outcomes[folds.train], setting)
        raw = np.empty_like(outcomes)
        raw[folds.train], raw[~folds.train] = out_of_bag, model.predict(features[~folds.train]).reshape(-1, len(base))
        trials = (
            (log_loss(_adjusted(raw[folds.tune], base, *setting), outcomes[folds.tune]).mean(), setting)
            for setting in product(_SHRINKAGES, _SCALES)
        )
        loss, adjustment = min(trials)
        if best is None or loss < best[0]:
            best = loss, _adjusted(raw, base, *adjustment), setting
    assert best is not None
    return best[1], best[2]


def _codes(chances: Floats, size: int, folds: Folds, weight: float) -> Ints:
    """Each stack's code z: the one with the least length plus cross-entropy, iterated on the training stacks."""
    trained, rng = chances[folds.train], np.random.default_rng(0)
    centres = trained[[rng.integers(len(trained))]]
    while len(centres) < size:  # each new centre is drawn from where the others fit worst
        gaps = np.maximum(_cross_entropies(trained, centres).min(axis=1) - log_loss(trained, trained), 0) + 1e-12
        centres = np.vstack([centres, trained[rng.choice(len(trained), p=gaps / gaps.sum())]])
    lengths = np.zeros(size)
    for _ in range(_ROUNDS):
        codes = (lengths + weight * _cross_entropies(trained, centres)).argmin(axis=1)
        lengths = index_lengths(codes, size)
        for code in np.unique(codes):
            centres[code] = trained[codes == code].mean(axis=0)
    every: Ints = (lengths + weight * _cross_entropies(chances, centres)).argmin(axis=1)
    return every


def _cross_entropies(chances: Floats, centres: Floats) -> Floats:
    table: Floats = -chances @ np.log2(centres).T - (1 - chances) @ np.log2(1 - centres).T
    return table


def coded(chances: Floats, outcomes: Floats, folds: Folds, size: int) -> tuple[Floats, Floats]:
    """Each stack's charge for its code, and the chances that a smoothed table of training outcomes gives for it."""
    codes, base = _codes(chances, size, folds, outcomes.shape[1] / chances.shape[1]), base_rates(outcomes, folds)
    members = np.eye(size)[codes[folds.train]].T

    def tables() -> Iterator[Floats]:
        for smoothing in _SMOOTHINGS:
            yield (
                (members @ outcomes[folds.train] + smoothing * base) / (members.sum(axis=1, keepdims=True) + smoothing)
            )[codes]

    decoded = min(tables(), key=lambda each: float(log_loss(each[folds.tune], outcomes[folds.tune]).mean()))
    return index_lengths(codes[folds.train], size)[codes], decoded
