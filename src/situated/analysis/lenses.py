"""Lenses: senses in which two arms can be the same. These five need no steps, except to say where traces part."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.analysis.episodes import gather_episodes
from situated.analysis.sides import Side
from situated.analysis.step_lenses import LensFinding, StepsOf, find_parting
from situated.core.arrays import Ints
from situated.core.errors import InputError
from situated.core.keyed import mix_bits
from situated.evidence.reader import Evidence

LENSES = {
    "aggregate": "the same number of successes",
    "profile": "the same successful episodes",
    "physical": "the same true states in every episode",
    "tokens": "the same commands in every episode",
    "outcome": "the same outcome in every episode, so assisted is not autonomous",
}
TRACE_LENSES = {"physical": "state", "tokens": "command"}
"""The lenses that compare a signal step by step, each with that signal."""
_COLUMN = {"profile": "succeeded", "physical": "physical_digest", "tokens": "token_digest", "outcome": "outcome"}
"""By lens, the column of the episodes that is equal where they are the same. `aggregate` counts that of `profile`."""

LensValues = dict[str, NDArray[Any]]
"""For each lens but `aggregate`, what it sees of some sides, with the shape (sides, episodes)."""


def read_lens_values(sides: Sequence[Side]) -> LensValues:
    """Read what the lenses see of some sides of one run."""
    arms = [(side.controller, side.arm) for side in sides]
    return dict(zip(_COLUMN, gather_episodes(sides[0].evidence, arms, *_COLUMN.values()), strict=True))


def compare_under_lenses(pair: tuple[Side, Side], steps_of: StepsOf, tolerance: float | None) -> dict[str, LensFinding]:
    """Compare two sides that have the same tasks and seeds under each of the `LENSES`.

    With a `tolerance`, they are also compared under `near_physical` and `near_tokens`.
    """
    first_side, second_side = pair
    first = read_lens_values([first_side])
    second = read_lens_values([second_side])
    differing = {lens: np.flatnonzero(first[lens][0] != second[lens][0]) for lens in _COLUMN}

    lead = int(first["profile"].sum()) - int(second["profile"].sum())
    aggregate, profile = _compare_successes(pair, differing["profile"], lead)
    findings = {"aggregate": aggregate, "profile": profile}
    for lens in TRACE_LENSES:
        findings[lens] = _compare_traces(lens, pair, differing[lens], steps_of)
    findings["outcome"] = _judge_by_episode(first_side, differing["outcome"])
    if tolerance is None:
        return findings
    for lens in TRACE_LENSES:
        try:
            findings[f"near_{lens}"] = find_parting(lens, pair, differing[lens], steps_of, tolerance)
        except InputError as error:
            findings[f"near_{lens}"] = LensFinding.unknown(str(error))
    return findings


def _judge_by_episode(side: Side, differing: Ints) -> LensFinding:
    """Give a lens's finding from the places of the episodes that differ under it."""
    if len(differing):
        return LensFinding.differing(side, differing[0])
    return LensFinding(equal=True)


def _compare_successes(pair: tuple[Side, Side], differing: Ints, lead: int) -> tuple[LensFinding, LensFinding]:
    """Give the findings of `aggregate` and `profile`, which must hold whichever open episodes were successes.

    Args:
        pair: The two sides.
        differing: The places of the episodes in which just one side is counted as succeeding.
        lead: How many more successes the first side has.
    """
    first_open, second_open = (
        gather_episodes(side.evidence, [(side.controller, side.arm)], "is_open")[0][0] for side in pair
    )
    is_open = first_open | second_open
    undisputed = LensFinding(equal=True)
    if is_open.any():
        undisputed = LensFinding.unknown("some episodes ended in error or could not be scored.")
    surely_differing = differing[~is_open[differing]]
    if not len(surely_differing):
        return undisputed, undisputed
    difference = LensFinding.differing(pair[0], surely_differing[0])
    if lead > second_open.sum() or -lead > first_open.sum():
        return difference, difference
    return undisputed, difference


def _compare_traces(lens: str, pair: tuple[Side, Side], differing: Ints, steps_of: StepsOf) -> LensFinding:
    """Give the finding of a lens on exact traces. The digests decide it, and the steps only say where they part."""
    if not len(differing):
        return LensFinding(equal=True)
    without_step = LensFinding.differing(pair[0], differing[0], step=None)
    try:
        parting = find_parting(lens, pair, differing[:1], steps_of, tolerance=0.0)
    except InputError as error:
        return replace(without_step, reason=str(error))
    if parting.equal:
        return without_step
    return parting


def group_by_lenses(
    sides: Sequence[Side], values: LensValues, user_digests: Mapping[str, Iterable[Hashable]]
) -> dict[str, list[list[str]]]:
    """Sort the arms of some sides into classes under each lens, in the order of results.

    Args:
        sides: The sides, which are of one run and one controller.
        values: What `read_lens_values` gives for them.
        user_digests: For each of the user's lenses, a digest of each side.
    """
    digests: dict[str, Iterable[Hashable]] = {"aggregate": values["profile"].sum(axis=1).tolist()}
    # Each episode gets a key of its own, so that the sum depends on which episode has which value.
    episode_keys = mix_bits(np.arange(1, sides[0].evidence.per_arm + 1, dtype=np.uint64))
    for lens, by_episode in values.items():
        digests[lens] = mix_bits(episode_keys ^ by_episode.astype(np.uint64)).sum(axis=1).tolist()
    digests.update(user_digests)

    classes = {}
    for lens, by_side in digests.items():
        members: dict[Hashable, list[str]] = {}
        for side, digest in zip(sides, by_side, strict=True):
            members.setdefault(digest, []).append(side.arm)
        classes[lens] = list(members.values())
    return classes


def find_blind_lenses(evidence: Evidence) -> list[str]:
    """Name the lenses whose signal a log does not have."""
    if not evidence.log:
        return []
    return [lens for lens, signal in TRACE_LENSES.items() if not evidence.world.signals[signal].width]
