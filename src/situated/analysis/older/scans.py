"""What the stored scans of earlier releases leave unsaid, above all the test behind each claim.

The constants are a frozen copy of those of the search that made every scan without stored tests. They describe evidence
that exists, so they must not follow the present search.
"""

import math
from collections.abc import Mapping
from typing import Any

from situated.analysis.scans.rate_tests import RateTest, SequentialTest, ZeroFailureTest
from situated.evidence.older import predates_corrections
from situated.evidence.reader import Evidence

_SEEDS_PER_DEPTH = 8
"""The old search gave one value up to an eighth of the scan's seeds. That is its depth."""
_DEEP = 100
"""Below this depth, the old search's first attempt at a pass was a zero-failure test."""
_SHORTEST_RUN = 2


def predates_service(answer: Mapping[str, Any]) -> bool:
    """Say whether a stored answer of `scan` is of a release that tried faults only one at a time, and as a budget."""
    return "service" not in answer


def infer_rate_test(evidence: Evidence, *, figure: float, level: float, is_first_at_pass: bool) -> RateTest:
    """Work out which test was behind an attempt of a scan that stored none.

    Args:
        evidence: The scan's own folder.
        figure: The success rate that the scan asked for.
        level: The attempt's chance of a false claim.
        is_first_at_pass: Whether it was its line's first attempt at a pass.
    """
    depth = len(evidence.seeds) // _SEEDS_PER_DEPTH
    if is_first_at_pass and depth < _DEEP and 0 < figure < 1:
        seeds = max(_SHORTEST_RUN, math.ceil(math.log(level) / math.log(figure)))
        return ZeroFailureTest(figure=figure, level=level, seeds=seeds)
    return SequentialTest(figure=figure, level=level)


def infer_blame_level(scan_level: float | None, confidence: float) -> float:
    """Work out the level of the blame of a scan that stored no tests. Release 0.2 stored no `scan_level` either."""
    return 1 - confidence if scan_level is None else scan_level


def blames_by_sign(evidence: Evidence) -> bool:
    """Say whether a scan's blame counted each seed as better or worse, however many of its tasks changed."""
    return predates_corrections(evidence.manifest)


def read_most_seeds(answer: Mapping[str, Any], evidence: Evidence) -> int:
    """Give the most seeds that a stored answer of `scan` allowed a value. Release 0.2 allowed all of its evidence's."""
    most_seeds: int = answer.get("most_seeds", len(evidence.seeds))
    return most_seeds
