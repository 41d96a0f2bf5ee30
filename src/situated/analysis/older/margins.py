"""Checking a margin that an earlier release stored, by the rules of that release."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from situated.analysis.arms import ArmRow
from situated.analysis.requirements import Requirement
from situated.analysis.stats.intervals import clopper_pearson
from situated.analysis.stats.terms import Interval, Verdict
from situated.evidence.format import ANSWER
from situated.evidence.older import predates_corrections
from situated.evidence.reader import Evidence

_SLACK = 1e-9
"""The room for rounding in a figure that is read from a sentence."""
_LARGEST_DENOMINATOR = 10_000
_DEMAND = re.compile(r"(?P<autonomous>autonomous )?success of at least (?P<percent>.+)%")
"""Matches a stored requirement, such as "autonomous success of at least 95%"."""


class StoredVerdict(NamedTuple):
    """What a stored margin says of one value."""

    verdict: Verdict
    bounds: Interval | None
    reason: str | None


def read_requirement(sentence: str, arm: str, confidence: float) -> Requirement:
    """Read the requirement of a margin that stored it only in words, such as "success of at least 95%".

    Raises:
        ValueError: If no release wrote such a sentence.
    """
    demand = _DEMAND.fullmatch(sentence)
    if demand is None:
        raise ValueError(sentence)
    share = float(demand["percent"]) / 100
    # The sentence rounds a figure such as 2 / 3, which a rate can meet exactly.
    nearest_fraction = float(Fraction(share).limit_denominator(_LARGEST_DENOMINATOR))
    if abs(nearest_fraction - share) < _SLACK:
        share = nearest_fraction
    return Requirement(arm=arm, success_at_least=share, assisted=not demand["autonomous"], confidence=confidence)


def was_judged_on_counts(evidence: Evidence) -> bool:
    """Say whether a margin's values got Clopper-Pearson bounds on their plain counts, whatever the sampling was."""
    return predates_corrections(evidence.manifest) and not evidence.stops_early


def recheck_on_counts(
    stored: StoredVerdict, row: ArmRow, requirement: Requirement, answered: Evidence, *, was_confirmed: bool
) -> Iterator[tuple[Any, Any]]:
    """Check a value that `was_judged_on_counts`. It yields pairs of what is stored and what should be.

    Args:
        stored: What the answer says of the value.
        row: The summary's row of its arm.
        requirement: What it was judged by.
        answered: The evidence that holds the answer, even if the row is of a side folder.
        was_confirmed: Whether the search went on to fresh seeds, which may have withdrawn a verdict.
    """
    # The oldest answers, which list nothing beside them, judged each value at exactly the stated confidence. Later
    # ones may have asked more of a value, but never less.
    is_nominal = "beside" not in answered.parts[ANSWER]
    fewest = row.count_successes(assisted=requirement.assisted)
    most = fewest + row.open_episodes
    low = fewest / row.episodes
    high = most / row.episodes
    if stored.bounds is not None or row.varies:
        intervals = clopper_pearson([fewest, most], row.episodes, 1 - requirement.confidence)
        low, high = np.diag(intervals).tolist()
        if is_nominal:
            yield stored.bounds, [low, high]

    figure = requirement.figure
    if stored.verdict == "pass":
        is_supported = low >= figure - _SLACK
    elif stored.verdict == "fail":
        is_supported = high < figure + _SLACK
    else:
        is_explained = bool(stored.reason) and (stored.bounds is None or was_confirmed)
        is_supported = not is_nominal or is_explained or low - _SLACK < figure <= high + _SLACK
    yield is_supported, True
