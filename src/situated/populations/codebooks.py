"""Codebooks, which shorten a learner's predictions for a stack to one of a few codes.

The method is entropy-constrained vector quantisation: Lloyd's algorithm, with a code's length added to its distortion.
The distortion is the cross-entropy between a stack's chances and a code's centre.
"""

from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.populations.codes import fit_code_lengths
from situated.populations.learner import estimate_base_rates, log_loss
from situated.populations.splits import Folds

_ITERATIONS = 30
_LEAST_DIVERGENCE = 1e-12
"""Added to each stack's divergence, so that a centre can be drawn even if every stack is fitted exactly."""
_SMOOTHINGS = (0.5, 2.0, 8.0)
"""The pseudo-counts that are tried: how many stacks the base rates weigh as, beside a code's own outcomes."""


class Coded(NamedTuple):
    """What each stack's code costs, and what it predicts."""

    charge: Floats
    """In bits. Shape (stacks,)."""
    chances: Floats
    """Shape (stacks, held-out episodes)."""


def _cross_entropies(chances: Floats, centres: Floats) -> Floats:
    """Give the bits of predicting each row of chances by each centre. Shape (stacks, centres)."""
    table: Floats = -chances @ np.log2(centres).T - (1 - chances) @ np.log2(1 - centres).T
    return table


def _draw_centres(chances: Floats, count: int) -> Floats:
    """Draw the first centres as k-means++ does: each from where the others fit worst. Shape (count, columns)."""
    rng = np.random.default_rng(0)
    entropies = log_loss(chances, chances)
    centres = chances[[rng.integers(len(chances))]]
    while len(centres) < count:
        to_nearest = _cross_entropies(chances, centres).min(axis=1)
        divergences = np.maximum(to_nearest - entropies, 0) + _LEAST_DIVERGENCE
        stack = rng.choice(len(chances), p=divergences / divergences.sum())
        centres = np.vstack([centres, chances[stack]])
    return centres


def _choose_codes(chances: Floats, centres: Floats, lengths: Floats, episodes_per_column: float) -> Ints:
    """Give each stack the code with the least length plus cross-entropy. Shape (stacks,)."""
    codes: Ints = (lengths + episodes_per_column * _cross_entropies(chances, centres)).argmin(axis=1)
    return codes


def _cluster(chances: Floats, folds: Folds, size: int, episodes_per_column: float) -> Ints:
    """Fit a codebook of that size on the training stacks, and give every stack its code. Shape (stacks,)."""
    training = chances[folds.train]
    centres = _draw_centres(training, size)
    lengths = np.zeros(size)
    for _ in range(_ITERATIONS):
        codes = _choose_codes(training, centres, lengths, episodes_per_column)
        lengths = fit_code_lengths(codes, size)
        for code in np.unique(codes):
            centres[code] = training[codes == code].mean(axis=0)
    return _choose_codes(chances, centres, lengths, episodes_per_column)


def _decode(codes: Ints, outcomes: Floats, folds: Folds, size: int) -> Floats:
    """Predict for each stack the success rates of the training stacks with its code. Shape (stacks, episodes).

    The rates are smoothed towards the base rates, by as much as is best on the tuning fold.
    """
    base_rates = estimate_base_rates(outcomes, folds)
    membership = np.eye(size)[codes[folds.train]].T  # Shape (codes, training stacks).
    successes = membership @ outcomes[folds.train]
    member_counts = membership.sum(axis=1, keepdims=True)
    tables = [(successes + smoothing * base_rates) / (member_counts + smoothing) for smoothing in _SMOOTHINGS]
    best_table: Floats = min(
        tables, key=lambda table: float(log_loss(table[codes[folds.tune]], outcomes[folds.tune]).mean())
    )
    return best_table[codes]


def compress_chances(chances: Floats, outcomes: Floats, folds: Folds, size: int) -> Coded:
    """Replace each stack's chances by a code.

    Args:
        chances: A learner's predictions. Shape (stacks, held-out episodes), or (stacks, 1) for their mean.
        outcomes: Shape (stacks, held-out episodes). Those of the test stacks are not read.
        folds: The training fold fits the codebook, and the tuning fold chooses its smoothing.
        size: The number of codes.
    """
    episodes_per_column = outcomes.shape[1] / chances.shape[1]
    codes = _cluster(chances, folds, size, episodes_per_column)
    lengths = fit_code_lengths(codes[folds.train], size)
    return Coded(charge=lengths[codes], chances=_decode(codes, outcomes, folds, size))
