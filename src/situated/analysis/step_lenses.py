"""Lenses that look at the steps themselves: traces within a tolerance, and the user's own.

A lens is a sense in which two arms can be the same. A side is one controller on one arm of one run.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.analysis.episodes import episode_at
from situated.analysis.sides import Side
from situated.core.arrays import Floats, Ints
from situated.core.errors import InputError
from situated.core.records import OMITTED, Omitted, Record, optional


class EpisodeSteps(NamedTuple):
    """What a lens sees of one episode."""

    steps: pl.DataFrame
    final_state: list[float] | None = None
    """It is needed only if there are no steps, where it is also the first state."""


StepsOf = Callable[[Side, Ints], Iterator[EpisodeSteps]]
"""Gives a side's episodes at some places, or raises `InputError` with why it cannot."""

UserLens = Callable[[pl.DataFrame], str]
"""Gives text that is equal for two episodes exactly when the user's lens sees them as the same."""


@dataclass(frozen=True, kw_only=True)
class Witness(Record):
    """The first episode in which two sides differ under a lens."""

    task: int
    seed: int
    step: int | Omitted | None = OMITTED
    """For a lens on traces, the step at which they part, or None if that is not known."""


@dataclass(frozen=True, kw_only=True)
class LensFinding(Record):
    """Whether two sides are the same under one lens."""

    equal: bool | None
    """None if that is not known."""
    witness: Witness | None = None
    reason: str | None = optional()
    """Why `equal`, or the witness's step, is not known."""
    largest_distance: float | None = optional()
    """Between traces that stay within a tolerance, on any channel and step."""

    @classmethod
    def unknown(cls, reason: str) -> "LensFinding":
        """Make the finding of a lens that cannot be applied."""
        return cls(equal=None, reason=reason)

    @classmethod
    def differing(cls, side: Side, place: int, step: int | Omitted | None = OMITTED) -> "LensFinding":
        """Make the finding that the sides first differ in the episode at a place among those of either."""
        task, seed = episode_at(side.evidence, place)
        return cls(equal=False, witness=Witness(task=task, seed=seed, step=step))


def find_parting(lens: str, pair: tuple[Side, Side], places: Ints, steps_of: StepsOf, tolerance: float) -> LensFinding:
    """Find the first step whose command or move is beyond the tolerance, or is on one side only.

    Args:
        lens: `physical` for the states, or `tokens` for the commands.
        pair: Two sides that have the same tasks and seeds.
        places: The episodes to look at, in order.
        steps_of: Where their steps come from.
        tolerance: The largest distance on any one channel that counts as the same.

    Raises:
        InputError: If the steps are not to be had.
    """
    first_side, second_side = pair
    if lens == "physical" and len(places) and first_side.evidence.world.signals["state"].left_out:
        raise InputError("the state holds images, which are not stored. Run the study with images = true.")
    largest = 0.0
    episodes = zip(places.tolist(), steps_of(first_side, places), steps_of(second_side, places), strict=True)
    for place, first_episode, second_episode in episodes:
        first = _read_trace(lens, first_episode)
        second = _read_trace(lens, second_episode)
        distances = _measure_distances(first, second)
        beyond = np.flatnonzero(~(distances <= tolerance))  # A NaN on one side only is beyond any tolerance.
        if len(beyond) or len(distances) < max(len(first), len(second)):
            row = int(beyond[0]) if len(beyond) else len(distances)
            step = row if lens == "tokens" else max(0, row - 1)  # A physical trace opens with the first state.
            return LensFinding.differing(first_side, place, step)
        largest = max(largest, float(distances.max(initial=0.0)))
    return LensFinding(equal=True, largest_distance=largest)


def _read_trace(lens: str, episode: EpisodeSteps) -> Floats:
    """Give an episode's commands, or its first state and the state after each step, with the shape (rows, channels)."""
    steps = episode.steps
    if lens == "tokens":
        return _to_matrix(steps["command"])
    start = steps["state"].head(1)
    if not steps.height:
        start = pl.Series([episode.final_state], dtype=steps["state"].dtype)
    return _to_matrix(pl.concat([start.drop_nulls(), steps.filter("stepped")["next_state"]]))


def _to_matrix(column: pl.Series) -> Floats:
    if not len(column):
        return np.zeros((0, 0))
    return np.array(column.to_list(), np.float64).reshape(len(column), -1)


@np.errstate(invalid="ignore")
def _measure_distances(first: Floats, second: Floats) -> Floats:
    """Give the largest distance on any channel, for each row that two traces share. Unequal widths share none."""
    if first.shape[1] != second.shape[1]:
        return np.zeros(0)
    shared = min(len(first), len(second))
    first = first[:shared]
    second = second[:shared]
    is_same = (first == second) | (np.isnan(first) & np.isnan(second))
    return np.asarray(np.where(is_same, 0.0, np.abs(first - second)).max(axis=1, initial=0.0))


def _look_through(lens: UserLens, side: Side, steps_of: StepsOf) -> Iterator[str]:
    """Give what the user's lens sees of each of a side's episodes."""
    return (lens(episode.steps) for episode in steps_of(side, np.arange(side.evidence.per_arm)))


def compare_under_user_lens(lens: UserLens, pair: tuple[Side, Side], steps_of: StepsOf) -> LensFinding:
    """Compare two sides that have the same tasks and seeds, up to the first episode that the lens tells apart."""
    first_side, second_side = pair
    views = zip(_look_through(lens, first_side, steps_of), _look_through(lens, second_side, steps_of), strict=True)
    for place, (first, second) in enumerate(views):
        if first != second:
            return LensFinding.differing(first_side, place)
    return LensFinding(equal=True)


def digest_under_user_lens(lens: UserLens, side: Side, steps_of: StepsOf) -> bytes:
    """Give a digest that is equal for sides which the user's lens sees as the same in every episode."""
    digest = hashlib.blake2b()
    for view in _look_through(lens, side, steps_of):
        digest.update(f"{view}\n".encode())
    return digest.digest()
