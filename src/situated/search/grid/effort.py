"""How many fresh seeds a margin may spend, and the chance of a false claim that it may take with them."""

import math
from dataclasses import replace

from situated.analysis.margins.records import CRITERION
from situated.analysis.stats import betting
from situated.evidence.format import ANSWER
from situated.evidence.reader import Evidence
from situated.search.standard import CHEAP, Effort, discount_level, make_room_for_a_pass

# Each is a multiple of what the study's seeds give a value of the grid. They were tuned on simulated searches.
_LOOK = 1 / 4
"""For a look that narrows the edge, and for each batch of an attempt."""
_FAILURE = 5
"""A first failure is tried where this is likely to show it."""
_ATTEMPT = 6
"""The most for an attempt at an edge."""
_RETEST = 2
"""The most for any other verdict that is put to fresh seeds."""

_FEWEST_TO_LOOK = 8
_MOST_IN_A_FIRST_BATCH = 80
"""About what a pass takes at the default figure. Later batches grow, so a clear verdict stays cheap."""
_INSIDE_PIECES = 7
"""As in `Effort`. The grid has looked inside the margin already."""


def choose_effort(observations: int, per_seed: int, figure: float, level: float, *, is_for_edge: bool) -> Effort:
    """Choose the effort, which is counted in observations and grows with the study's seeds.

    Args:
        observations: How many the study's seeds give one value.
        per_seed: How many one seed gives.
        figure: The success rate that is asked for.
        level: The chance of a false claim.
        is_for_edge: Whether it is for the search of an edge, and not for testing a verdict of the grid again.
    """
    look = per_seed * math.ceil(max(_FEWEST_TO_LOOK, _LOOK * observations) / per_seed)
    cap = (_ATTEMPT if is_for_edge else _RETEST) * observations
    cap = make_room_for_a_pass(cap, betting.fewest_to_pass([], figure, level))
    batch = min(look, per_seed * math.ceil(_MOST_IN_A_FIRST_BATCH / per_seed))
    # Beside the grid, a round's own cost is small, so the search takes many values and seeds in each.
    return replace(
        CHEAP,
        halving_seeds=look,
        aiming_seeds=max(look, observations),
        inside_pieces=_INSIDE_PIECES,
        inside_seeds=look,
        failure_seeds=_FAILURE * observations,
        failure_batch=batch,
        pass_batch=batch,
        cap=max(cap, look),
    )


def choose_level(confidence: float, evidence: Evidence) -> float:
    """Choose the chance of a false claim. A margin that has answered on fewer seeds gets only a small share of it."""
    answers = [line["answer"] for line in evidence.history if line["part"] == ANSWER]
    earlier_counts = {answer.get(CRITERION, {}).get("seeds") for answer in answers} - {len(evidence.seeds)}
    return discount_level(confidence, len(earlier_counts))
