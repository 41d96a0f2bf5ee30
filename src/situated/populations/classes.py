"""Equivalence classes of stacks: two are twins if their physical traces are the same without noise.

Folds are made of classes, since a predictor that had learned from a test stack's twin would only be recalling it.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from situated.analysis.episodes import gather_episodes
from situated.core.arrays import Floats, Ints, Mask
from situated.evidence.format import KEY_COLUMNS
from situated.evidence.reader import Evidence


def _read_padded_paths(evidence: Evidence) -> Floats:
    """Read each episode's path in its first channel, padded with its last state. Shape (episodes, horizon + 1)."""
    paths = np.full((len(evidence.span()), evidence.world.horizon + 1), np.nan)
    for steps in evidence.read_files("steps", [*KEY_COLUMNS, "step", "state", "next_state"]):
        columns = steps.select(evidence.position(), "step", pl.col("state", "next_state").list.first())
        positions, step_numbers, states, next_states = columns.to_numpy().T
        is_first = step_numbers == 0
        paths[positions[is_first].astype(int), 0] = states[is_first]
        paths[positions.astype(int), step_numbers.astype(int) + 1] = next_states
    for step in range(1, paths.shape[1]):
        paths[:, step] = np.where(np.isnan(paths[:, step]), paths[:, step - 1], paths[:, step])
    # Equal paths must compare as equal. Adding 0 turns -0 into 0, and a NaN would differ from itself.
    comparable: Floats = np.nan_to_num(paths + 0.0, nan=np.inf)
    return comparable


def classify_stacks(evidence: Evidence, arms: Sequence[str], *, pads: bool) -> Ints:
    """Number the classes from 0, and give each stack's. Shape (stacks,).

    Args:
        evidence: A run without noise, of one controller on the reference arm and then on the stacks.
        arms: The stacks' arms, in the order of that run.
        pads: Whether a trace that ends early counts as one that stands still. The run must then have its steps.
    """
    if pads:
        by_arm = _read_padded_paths(evidence).reshape(len(evidence.arms), -1)
        by_stack = by_arm[1:]
    else:
        controller = evidence.controllers[0]
        (by_stack,) = gather_episodes(evidence, [(controller, arm) for arm in arms], "physical_digest")
    _, classes = np.unique(by_stack, axis=0, return_inverse=True)
    return classes.ravel()


def pick_representatives(classes: Ints, most: int | None, is_preferred: Mask | None = None) -> Ints:
    """Pick one stack of each class: its first, or its first that is preferred.

    Args:
        classes: Each stack's class. Shape (stacks,).
        most: How many classes to take, in the order in which they first appear, or None for all.
        is_preferred: The stacks to pick where a class has any of them. Shape (stacks,).

    Returns:
        The stacks' indices. Shape (classes taken,).
    """
    by_preference = np.arange(len(classes))
    if is_preferred is not None:
        by_preference = np.argsort(~is_preferred, kind="stable")
    _, first_by_preference = np.unique(classes[by_preference], return_index=True)
    representatives: Ints = by_preference[first_by_preference]
    _, first_appearances = np.unique(classes, return_index=True)
    return representatives[np.argsort(first_appearances)][:most]
