"""Finding the arms whose episodes repeat one another's draws, and so are no independent sample."""

import math
from statistics import NormalDist

import numpy as np
import polars as pl

from situated.analysis.episodes import gathered
from situated.core.arrays import Bits, Floats
from situated.evidence.format import ARM, START_DIGEST
from situated.evidence.reader import Evidence

ONE_TRACE = (
    "every seed gave one and the same trace. If the seed is meant to change nothing, set world.deterministic = true"
)
_SAME_DRAWS = (
    "the controller's own generator gives every episode the same draws. Draw from np.random or random instead, or "
    "state that one fixed sequence is meant, with same_draws = true in the controller's table"
)
_REPLAYED = (
    "the world does not follow its seeds, and went through the same episodes more than once. Have reset() use the seed "
    "that it is given, or have the factory seed each new environment differently"
)
_IN_ORDER = (
    "the results follow the order in which the episodes ran, so something is carried from one to the next. Reset it "
    "as each episode begins"
)
_FALSE_ALARMS = 1e-4


def follows_its_order(values: Floats) -> bool:
    """Whether the values drift, or lie nearer to their neighbours, by more than chance. It goes by their ranks."""
    known = values[np.isfinite(values)]
    _, codes, counts = np.unique(known, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return False
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    scores = (ranks - ranks.mean()) / ranks.std()
    drift = abs(np.corrcoef(scores, np.arange(len(scores)))[0, 1]) * math.sqrt(len(scores) - 1)
    # Among many equal values, two odd ones are neighbours too often for the normal approximation.
    is_varied = counts.max() <= len(known) / 2
    likeness = is_varied * float(scores[1:] @ scores[:-1]) / math.sqrt(len(scores))
    return bool(max(drift, likeness) > NormalDist().inv_cdf(1 - _FALSE_ALARMS / 10))


def repeats_a_stretch(digests: Bits) -> bool:
    """Whether some run of episodes comes again that is too long for chance, given how often single ones agree.

    A world with few states repeats single episodes by chance, and those are still independent draws.
    """
    _, codes, counts = np.unique(digests, return_inverse=True, return_counts=True)
    if len(counts) in (0, 1, len(digests)):
        return False
    agreement = float(((counts / len(digests)) ** 2).sum())
    length = math.ceil(math.log(_FALSE_ALARMS / math.comb(len(digests), 2)) / math.log(agreement))
    if length >= len(digests):
        return False
    covered = 1
    while covered < length:  # each code comes to stand for a run that is up to twice as long
        step = min(covered, length - covered)
        codes = np.unique(codes[:-step] * len(digests) + codes[step:], return_inverse=True)[1]
        covered += step
    return bool(codes.max() + 1 < len(codes))


def why_repeated(evidence: Evidence, arms: pl.DataFrame) -> pl.Series:
    """For each of the summary's `arms`, why its episodes are repeats, or null. One trace on all seeds is left out."""
    reasons: list[str | None] = [None] * arms.height
    habits = {} if evidence.keeps_its_old_answer else evidence.repeatability
    if not any(found.same_draws or not found.repeatable for found in habits.values()):
        return pl.Series(reasons, dtype=pl.String)
    suspects = {}
    for place, (controller, arm, basis) in enumerate(arms.select(*ARM, "basis").rows()):
        if basis != "partial" and habits[controller].same_draws:
            reasons[place] = _SAME_DRAWS
        elif basis == "sampled" and not habits[controller].repeatable:
            suspects[place] = controller, arm
    if suspects:
        columns = ("steps", "return", "final_error", "physical_digest", START_DIGEST)
        steps, returns, errors, *digests = gathered(evidence, list(suspects.values()), *columns)
        results = (steps, returns, errors)
        for row, (place, (_, arm)) in enumerate(suspects.items()):
            tasks = np.split(np.arange(evidence.tasks * evidence.seeds_of(arm)), evidence.tasks)
            recorded = (column[row, episodes][steps[row, episodes] > 0] for column in digests for episodes in tasks)
            if any(repeats_a_stretch(run[run != 0]) for run in recorded):
                reasons[place] = _REPLAYED
            elif any(follows_its_order(column[row, episodes]) for column in results for episodes in tasks):
                reasons[place] = _IN_ORDER
    return pl.Series(reasons, dtype=pl.String)
