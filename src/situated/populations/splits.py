"""Splits of a population into folds to train, tune and test: at random, or with one kind of stack held out.

A shift names the kind that is held out. Twins are stacks with the same noise-free traces, and they form one class.
"""

from typing import NamedTuple

import numpy as np

from situated.analysis.paths import value_at
from situated.core.arrays import Ints, Mask
from situated.core.errors import InputError
from situated.evidence.reader import Evidence
from situated.populations.classes import pick_representatives
from situated.study.transfer import FEWEST_CLASSES, Shift

_TRAINING_FIFTHS = 3
"""Of the other two fifths of the classes, one is to tune and one to test."""
_FEWEST_TO_TEST = 5
_FEWEST_TO_LEARN_FROM = FEWEST_CLASSES - _FEWEST_TO_TEST
_STACKS_PER_NEW_ONE = 4
"""Without a shift, one stack in this many is kept back to check the intervals of `predict`."""


class Folds(NamedTuple):
    """Which stacks are in the training, the tuning (validation) and the test fold. Each has the shape (stacks,)."""

    train: Mask
    tune: Mask
    test: Mask


class Split(NamedTuple):
    """How a population is divided, both for the protocol and for checking the intervals of `predict`."""

    representatives: Ints
    """The stacks that the protocol uses, one of each class."""
    folds: Folds
    """Over the representatives."""
    is_new: Mask
    """Over all stacks, twins included: those on which the intervals are checked. The rest fit the predictor."""


def deal_at_random(count: int, group_count: int) -> Ints:
    """Deal `count` items into groups of nearly one size, and give each item's group. Shape (count,)."""
    return np.random.default_rng(0).permutation(count) % group_count


def assign_folds(count: int, is_shifted: Mask | None = None) -> Folds:
    """Assign `count` stacks to folds at random: three parts to train, one to tune and one to test.

    Under a shift, the stacks that it covers are the test fold, and the others are dealt into the first four parts.
    """
    tuning_part = _TRAINING_FIFTHS
    test_part = tuning_part + 1
    if is_shifted is None:
        parts = deal_at_random(count, test_part + 1)
    else:
        parts = np.full(count, test_part)
        parts[~is_shifted] = deal_at_random(int((~is_shifted).sum()), test_part)
    return Folds(train=parts < tuning_part, tune=parts == tuning_part, test=parts == test_part)


def split_at_random(classes: Ints, most_classes: int | None) -> Split:
    """Split a population at random. `classes` has each stack's class."""
    representatives = pick_representatives(classes, most_classes)
    is_new = deal_at_random(len(classes), _STACKS_PER_NEW_ONE) == 0
    return Split(representatives, assign_folds(len(representatives)), is_new)


def find_shifted_stacks(evidence: Evidence, arms: list[str], shift: Shift) -> Mask:
    """Say of each arm whether it is of a shift's kind. Shape (arms,)."""
    values = [value_at(evidence.declared_arms[arm], shift.path) for arm in arms]
    return np.array([shift.covers(value) for value in values])


def split_by_shift(name: str, is_shifted: Mask, classes: Ints, most_classes: int | None) -> Split:
    """Hold out each class that has a shifted stack, so that no twin of one is learned from.

    Args:
        name: The shift's name, for the error message.
        is_shifted: Which stacks are of its kind. Shape (stacks,).
        classes: Each stack's class. Shape (stacks,).
        most_classes: How many classes to use, or None for all.

    Raises:
        InputError: If that leaves too few classes to test or to learn from.
    """
    representatives = pick_representatives(classes, most_classes, is_shifted)
    is_tested = is_shifted[representatives]
    class_count = len(representatives)
    tested_count = int(is_tested.sum())
    if tested_count < _FEWEST_TO_TEST or class_count - tested_count < _FEWEST_TO_LEARN_FROM:
        raise InputError(
            f"transfer.shifts.{name} holds out {tested_count:,} of {class_count:,} classes. It takes {_FEWEST_TO_TEST} "
            f"to test and {_FEWEST_TO_LEARN_FROM} to learn from: check its path."
        )
    return Split(representatives, assign_folds(class_count, is_tested), is_new=is_shifted)
