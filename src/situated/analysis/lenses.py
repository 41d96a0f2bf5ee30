"""Lenses: senses in which two arms can be the same. These five need no steps, except to say where traces part."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.analysis.episodes import episode_at, gathered
from situated.analysis.sides import Side
from situated.analysis.step_lenses import StepsOf, parting
from situated.core.errors import InputError
from situated.core.keyed import mix
from situated.evidence.reader import Evidence

LENSES = {
    "aggregate": "the same number of successes",
    "profile": "the same successful episodes",
    "physical": "the same true states in every episode",
    "tokens": "the same commands in every episode",
    "outcome": "the same outcome in every episode, so assisted is not autonomous",
}
_COLUMN = {"profile": "succeeded", "physical": "physical_digest", "tokens": "token_digest", "outcome": "outcome"}


def values_of(sides: Sequence[Side]) -> dict[str, NDArray[Any]]:
    arms = [(side.controller, side.arm) for side in sides]
    return dict(zip(_COLUMN, gathered(sides[0].evidence, arms, *_COLUMN.values()), strict=True))


def under_lenses(pair: tuple[Side, Side], steps_of: StepsOf, tolerance: float | None) -> dict[str, dict[str, Any]]:
    """For sides that have the same tasks and seeds."""
    first, second = (values_of([side]) for side in pair)
    differing = {lens: np.flatnonzero(first[lens][0] != second[lens][0]) for lens in _COLUMN}
    opens = [gathered(side.evidence, [(side.controller, side.arm)], "is_open")[0][0] for side in pair]
    is_open, lead = opens[0] | opens[1], int(first["profile"].sum()) - int(second["profile"].sum())
    differing["profile"] = differing["profile"][~is_open[differing["profile"]]]
    differing["aggregate"] = differing["profile"][: int(lead > opens[1].sum() or -lead > opens[0].sum())]
    lenses: dict[str, dict[str, Any]] = {}
    for lens in LENSES:
        places = differing[lens]
        lenses[lens] = {
            "equal": not len(places),
            "witness": episode_at(pair[0].evidence, places[0]) if len(places) else None,
        }
    for lens in ("aggregate", "profile"):
        if is_open.any() and lenses[lens]["equal"]:
            lenses[lens] |= {"equal": None, "reason": "some episodes ended in error or could not be scored."}
    for lens in ("physical", "tokens"):
        if witness := lenses[lens]["witness"]:
            try:
                witness["step"] = (parting(lens, pair, differing[lens][:1], steps_of, 0.0)["witness"] or {}).get("step")
            except InputError as error:
                witness["step"], lenses[lens]["reason"] = None, str(error)
    if tolerance is not None:
        for lens in ("physical", "tokens"):
            try:
                lenses[f"near_{lens}"] = parting(lens, pair, differing[lens], steps_of, tolerance or 0.0)
            except InputError as error:
                lenses[f"near_{lens}"] = {"equal": None, "witness": None, "reason": str(error)}
    return lenses


def classes_among(
    sides: Sequence[Side], values: Mapping[str, NDArray[Any]], own: Mapping[str, Iterable[Any]]
) -> dict[str, list[list[str]]]:
    """Every arm's class under each lens, in the order of results. `own` has each arm's value under the user's."""
    keys = mix(np.arange(1, sides[0].evidence.per_arm + 1, dtype=np.uint64))
    signatures: dict[str, Iterable[Any]] = {"aggregate": values["profile"].sum(axis=1).tolist()}
    signatures |= {
        lens: mix(keys ^ compared.astype(np.uint64)).sum(axis=1).tolist() for lens, compared in values.items()
    }
    grouped = {}
    for lens, signature in {**signatures, **own}.items():
        members: dict[Any, list[str]] = {}
        for side, value in zip(sides, signature, strict=True):
            members.setdefault(value, []).append(side.arm)
        grouped[lens] = list(members.values())
    return grouped


def blind(evidence: Evidence) -> list[str]:
    """The lenses whose signal a log does not have."""
    signals = evidence.world.signals
    return [
        lens
        for lens, name in (("physical", "state"), ("tokens", "command"))
        if evidence.log and not signals[name].width
    ]
