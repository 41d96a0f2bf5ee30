"""Lenses that look at the steps themselves: traces within a tolerance, and the user's own."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.episodes import episode_at
from situated.analysis.sides import Side
from situated.core.arrays import Floats, Ints
from situated.core.errors import InputError

StepsOf = Callable[[Side, Ints], Iterator[tuple[dict[str, Any], pl.DataFrame]]]
"""Gives the facts and the steps of a side's episodes at some places, or raises `InputError` with why it cannot."""

OwnLens = Callable[[pl.DataFrame], str]
"""Gives text that is equal for two episodes exactly when the user's lens sees them as the same."""


def _matrix(column: pl.Series) -> Floats:
    return np.array(column.to_list(), np.float64).reshape(len(column), -1 if len(column) else 0)


def _trace(lens: str, facts: dict[str, Any], steps: pl.DataFrame) -> Floats:
    if lens == "tokens":
        return _matrix(steps["command"])
    start = steps["state"].head(1) if steps.height else pl.Series([facts["final_state"]], dtype=steps["state"].dtype)
    return _matrix(pl.concat([start.drop_nulls(), steps.filter("stepped")["next_state"]]))


def parting(lens: str, pair: tuple[Side, Side], places: Ints, steps_of: StepsOf, tolerance: float) -> dict[str, Any]:
    """The first step, among those episodes, whose command or move is beyond the tolerance or is on one side only."""
    if lens == "physical" and len(places) and pair[0].evidence.world.signals["state"].left_out:
        raise InputError("the state holds images, which are not stored. Run the study with images = true.")
    largest = 0.0
    for place, *episodes in zip(places.tolist(), *(steps_of(side, places) for side in pair), strict=True):
        first, second = (_trace(lens, *episode) for episode in episodes)
        shared = min(len(first), len(second)) if first.shape[1] == second.shape[1] else 0
        a, b = (trace[:shared, : first.shape[1] * bool(shared)] for trace in (first, second))
        with np.errstate(invalid="ignore"):
            gaps = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0.0, np.abs(a - b)).max(axis=1, initial=0.0)
        beyond = np.flatnonzero(~(gaps <= tolerance))
        if len(beyond) or shared < max(len(first), len(second)):
            row = int(beyond[0]) if len(beyond) else shared
            step = row if lens == "tokens" else max(0, row - 1)  # a physical trace opens with the first state
            return {"equal": False, "witness": episode_at(pair[0].evidence, place) | {"step": step}}
        largest = max(largest, float(gaps.max(initial=0.0)))
    return {"equal": True, "witness": None, "largest_distance": largest}


def _seen(lens: OwnLens, side: Side, steps_of: StepsOf) -> Iterator[str]:
    return (lens(steps) for _, steps in steps_of(side, np.arange(side.evidence.per_arm)))


def under_own_lens(lens: OwnLens, pair: tuple[Side, Side], steps_of: StepsOf) -> dict[str, Any]:
    for place, (first, second) in enumerate(zip(*(_seen(lens, side, steps_of) for side in pair), strict=True)):
        if first != second:
            return {"equal": False, "witness": episode_at(pair[0].evidence, place)}
    return {"equal": True, "witness": None}


def own_signature(lens: OwnLens, side: Side, steps_of: StepsOf) -> bytes:
    digest = hashlib.blake2b()
    for seen in _seen(lens, side, steps_of):
        digest.update(f"{seen}\n".encode())
    return digest.digest()
