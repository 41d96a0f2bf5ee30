"""How far episodes that are simulated again agree with their stored records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.analysis.problems import differs
from situated.core.arrays import Mask
from situated.core.records import Record
from situated.evidence.format import FACTS
from situated.evidence.older import list_corrected_facts
from situated.evidence.reader import Evidence

_FACTS_OF_THE_RUN = ("random", "retries", "first_reason", "reason", "twin_reason")
"""The facts that may differ between two runs of the very same episode."""
_DIGESTS = ("physical_digest", "token_digest")
_ROUNDING = 1e-6
"""The relative slack for a number that is simulated on another platform."""


@dataclass(frozen=True, kw_only=True)
class Reproduction(Record):
    """How many episodes were simulated again, and how they came out."""

    episodes: int = 0
    identical: int = 0
    """The episodes that are the same to the last bit."""
    within_rounding: int = 0
    """The episodes that differ only by rounding, which is allowed on another platform alone."""
    different: int = 0
    platform_differences: list[str]
    """How this machine and its libraries differ from those that made the evidence."""

    def plus(self, other: "Reproduction") -> "Reproduction":
        """Give it with another's counts added to its own."""
        return replace(
            self,
            episodes=self.episodes + other.episodes,
            identical=self.identical + other.identical,
            within_rounding=self.within_rounding + other.within_rounding,
            different=self.different + other.different,
        )


class Agreement(NamedTuple):
    """How each of some episodes compares with its record."""

    is_inexact: Mask
    """Whether a fact differs in any bit."""
    is_different: Mask
    """Whether it differs by more than is allowed."""

    def tally(self, platform_differences: list[str]) -> Reproduction:
        """Count the episodes of each kind."""
        return Reproduction(
            episodes=len(self.is_different),
            identical=int((~self.is_inexact & ~self.is_different).sum()),
            within_rounding=int((self.is_inexact & ~self.is_different).sum()),
            different=int(self.is_different.sum()),
            platform_differences=platform_differences,
        )


def compare_with_records(
    evidence: Evidence, stored: pl.DataFrame, simulated: pl.DataFrame, *, allows_rounding: bool
) -> Agreement:
    """Compare scored episodes row by row with the same ones simulated again. An error's wording may differ."""
    left_out = {*_FACTS_OF_THE_RUN, *list_corrected_facts(evidence.manifest)}
    facts = [name for name in FACTS if name not in left_out]
    is_inexact = _differs_in_any(stored, simulated, facts)
    is_beyond_slack = is_inexact
    if allows_rounding:
        numbers = [name for name in facts if name not in _DIGESTS]
        is_beyond_slack = _differs_in_any(stored, simulated, numbers, _ROUNDING)
    has_one_error = (stored["reason"].is_null() != simulated["reason"].is_null()).to_numpy()
    return Agreement(is_inexact, is_beyond_slack | has_one_error)


def _differs_in_any(first: pl.DataFrame, second: pl.DataFrame, columns: Sequence[str], slack: float = 0.0) -> Mask:
    by_column = [differs(first[name], second[name], slack) for name in columns]
    return np.asarray(np.any(by_column, axis=0))
