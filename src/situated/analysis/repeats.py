"""Finding the arms whose episodes repeat one another's draws, and so are no independent sample."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np
import polars as pl

from situated.analysis.episodes import gather_episodes
from situated.analysis.older import allowances
from situated.core.arrays import Bits, Floats, Ints
from situated.evidence.format import ARM_COLUMNS, START_DIGEST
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
_STRETCH_FALSE_ALARMS = 1e-4
"""The chance, at most, that independent episodes are taken to repeat a stretch."""
_ORDER_FALSE_ALARMS = _STRETCH_FALSE_ALARMS / 10
"""The normal tail beyond which a drift, or a serial correlation, is taken to be more than chance."""


def follows_its_order(values: Floats) -> bool:
    """Say whether the values have a trend or a positive serial correlation, by tests on their ranks."""
    finite = values[np.isfinite(values)]
    _, codes, counts = np.unique(finite, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return False
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    scores = (ranks - ranks.mean()) / ranks.std()
    drift = abs(np.corrcoef(scores, np.arange(len(scores)))[0, 1]) * math.sqrt(len(scores) - 1)
    likeness = 0.0
    # Among many equal values, two odd ones are neighbours too often for the normal approximation.
    if counts.max() <= len(finite) / 2:
        likeness = float(scores[1:] @ scores[:-1]) / math.sqrt(len(scores))
    return bool(max(drift, likeness) > NormalDist().inv_cdf(1 - _ORDER_FALSE_ALARMS))


def repeats_a_stretch(digests: Bits) -> bool:
    """Say whether some run of episodes comes again that is too long for chance, given how often single ones agree.

    A world with few states repeats single episodes by chance, and those are still independent draws.
    """
    _, codes, counts = np.unique(digests, return_inverse=True, return_counts=True)
    if len(counts) in (0, 1, len(digests)):
        return False
    chance_of_agreeing = float(((counts / len(digests)) ** 2).sum())
    pairs = math.comb(len(digests), 2)
    telling_length = math.ceil(math.log(_STRETCH_FALSE_ALARMS / pairs) / math.log(chance_of_agreeing))
    if telling_length >= len(digests):
        return False
    length = 1
    while length < telling_length:  # Each code comes to stand for a run that is up to twice as long.
        step = min(length, telling_length - length)
        codes = np.unique(codes[:-step] * len(digests) + codes[step:], return_inverse=True)[1]
        length += step
    return bool(codes.max() + 1 < len(codes))


def explain_repeats(evidence: Evidence, arms: pl.DataFrame) -> pl.Series:
    """Say for each of the summary's `arms` why its episodes are repeats, or null. It never gives `ONE_TRACE`."""
    reasons: list[str | None] = [None] * arms.height
    habits = evidence.repeatability
    has_bad_habit = any(habit.same_draws or not habit.repeatable for habit in habits.values())
    if not has_bad_habit or not allowances.discounts_repeated_draws(evidence):
        return pl.Series(reasons, dtype=pl.String)

    suspects = {}
    for place, (controller, arm, basis) in enumerate(arms.select(*ARM_COLUMNS, "basis").rows()):
        if basis != "partial" and habits[controller].same_draws:
            reasons[place] = _SAME_DRAWS
        elif basis == "sampled" and not habits[controller].repeatable:
            suspects[place] = (controller, arm)
    if suspects:
        for place, reason in zip(suspects, _examine(evidence, list(suspects.values())), strict=True):
            reasons[place] = reason
    return pl.Series(reasons, dtype=pl.String)


def _examine(evidence: Evidence, suspects: Sequence[tuple[str, str]]) -> Iterator[str | None]:
    """Look for repeats in the episodes of each controller and arm, task by task."""
    columns = ("steps", "return", "final_error", "physical_digest", START_DIGEST)
    steps, returns, errors, traces, starts = gather_episodes(evidence, suspects, *columns)
    for row, (_, arm) in enumerate(suspects):
        tasks = np.split(np.arange(evidence.tasks * evidence.count_seeds(arm)), evidence.tasks)
        if any(_is_replayed(digests[row], steps[row], tasks) for digests in (traces, starts)):
            yield _REPLAYED
        elif any(follows_its_order(results[row, task]) for results in (steps, returns, errors) for task in tasks):
            yield _IN_ORDER
        else:
            yield None


def _is_replayed(digests: Bits, steps: Ints, tasks: Sequence[Ints]) -> bool:
    """Say whether the episodes of any task repeat a stretch. One with no step or no digest says nothing."""
    is_recorded = (steps > 0) & (digests != 0)
    return any(repeats_a_stretch(digests[task][is_recorded[task]]) for task in tasks)
