"""A monitor's threshold for a stated share of false alarms, and the rates of alarms by which it is checked.

An episode's peak is the monitor's largest score in it. A nuisance alarm is one that no disturbance explains.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.analysis.arms import ArmRow
from situated.analysis.episodes import gather_episodes
from situated.analysis.rates import bound_rates
from situated.analysis.sampling import units_per_seed
from situated.analysis.stats import conformal
from situated.analysis.stats.terms import Interval
from situated.analysis.summary import Summary
from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.records import Record
from situated.core.rounding import round_to_digits
from situated.evidence.derived import to_matrix
from situated.evidence.reader import Evidence

_CURVE_SHARES = (0.5, 0.2, 0.05, 0.01, 0.001)
"""The false-alarm shares whose thresholds are on the operating curve, where there are episodes enough to set them."""
_CURVE_FACTORS = (1.5, 2.5)
"""The curve also has thresholds at these multiples of the largest score that any undisturbed episode had."""
_STEPS_PER_COEFFICIENT = 5
"""The fewest steps that a fit needs for each coefficient of one channel's prediction."""


@dataclass(frozen=True, kw_only=True)
class Threshold(Record):
    """A conformal threshold, which is an order statistic of the largest scores of undisturbed episodes."""

    threshold: float
    episodes: int
    """How many episodes it was set on."""
    rank: int
    """Its rank among their largest scores, where the smallest has rank 1."""
    expected_rate: float
    """The chance, at most, that a new undisturbed episode alarms, on average over calibrations."""


@dataclass(frozen=True, kw_only=True)
class NuisanceRate(Record):
    """How many of an arm's episodes had an alarm that no disturbance explains."""

    episodes: int
    alarmed: int
    rate: float
    interval: Interval | None
    """The rate's 95% interval, if the episodes are sampled."""


class Transitions(NamedTuple):
    """Pairs of consecutive steps, on which a monitor's model is fitted. Each array has a row for each pair."""

    readings: Floats
    sent: Floats
    next_readings: Floats


def check_enough_episodes(share: float, *, seeds: int, per_seed: int, tasks: int) -> None:
    """Refuse a study that is too small to promise a false-alarm `share`.

    Args:
        share: The share of undisturbed episodes that may alarm.
        seeds: How many seeds the study has.
        per_seed: How many independent observations one seed gives, over all tasks.
        tasks: How many tasks the study has.
    """
    fewest = conformal.fewest_episodes(share)
    if fewest <= per_seed * seeds:
        return
    unit = "episodes" if per_seed == tasks else "seeds, which the tasks share,"
    raise InputError(
        f"{per_seed * seeds:,} {unit} cannot promise a false-alarm rate of {share:g}: that takes at least "
        f"{fewest:,}. Use seeds = {math.ceil(fewest / per_seed)} or more, in a world or stack that is random."
    )


def gather_transitions(steps: pl.DataFrame, reading_column: str, channels: list[int]) -> Transitions:
    """Pair each stored step with the next of its episode, keeping some `channels` of the reading.

    Raises:
        InputError: If the pairs are too few to fit a model on, or if a reading is not finite.
    """
    readings = to_matrix(steps[reading_column])
    sent = to_matrix(steps["sent"])
    continues_episode = steps["step"].to_numpy() > 0
    rows = np.flatnonzero(continues_episode[1:])
    coefficients = len(channels) + sent.shape[1] + 1
    if len(rows) < _STEPS_PER_COEFFICIENT * coefficients or not np.isfinite(readings[:, channels]).all():
        raise InputError(
            "the healthy episodes are too few or too short to fit a model on, or are not finite. Give a and b."
        )
    return Transitions(readings[rows][:, channels], sent[rows], readings[rows + 1][:, channels])


def gather_peaks(evidence: Evidence, controller: str) -> Floats:
    """Read the monitor's largest score in each episode of the reference."""
    (peaks_by_arm,) = gather_episodes(evidence, [(controller, evidence.arms[0])], "peak_score")
    peaks: Floats = peaks_by_arm[0]
    return peaks


def count_tasks_together(evidence: Evidence) -> int:
    """Count the episodes that make one independent observation."""
    return evidence.tasks // units_per_seed(evidence)


def choose_threshold(peaks: Floats, share: float, together: int) -> Threshold:
    """Choose the lowest threshold at which at most that `share` of new episodes alarm, on average.

    Args:
        peaks: The largest score of each undisturbed episode.
        share: The share of undisturbed episodes that may alarm.
        together: How many episodes make one independent observation.
    """
    return Threshold(
        threshold=conformal.threshold(peaks, share, together),
        episodes=len(peaks),
        rank=conformal.rank(len(peaks), share, together),
        expected_rate=conformal.expected_rate(len(peaks), share, together),
    )


def is_usable(threshold: float) -> bool:
    """Say whether a monitor can be given this threshold and still alarm."""
    return 0 <= threshold < math.inf


def choose_curve_thresholds(peaks: Floats, share: float, together: int) -> dict[float, float | None]:
    """Choose the operating curve's thresholds, lowest first. The arguments are those of `choose_threshold`.

    Returns:
        The false-alarm share that each threshold stands for, or None for a multiple of the largest peak.
    """
    nominal_shares: dict[float, float | None] = {}
    for factor in _CURVE_FACTORS:
        rounded = round_to_digits(peaks.max() * factor, 4)
        nominal_shares[rounded] = None
    for nominal in (*_CURVE_SHARES, share):
        if conformal.rank(len(peaks), nominal, together) <= len(peaks):
            nominal_shares[conformal.threshold(peaks, nominal, together)] = nominal
    usable = sorted(filter(is_usable, nominal_shares))
    return {threshold: nominal_shares[threshold] for threshold in usable}


def measure_nuisance(evidence: Evidence, summary: Summary) -> dict[str, NuisanceRate]:
    """Give each arm's rate of episodes with a nuisance alarm, by name. The evidence has one controller."""
    intervals = bound_rates(summary.arms, summary.arms["with_nuisance"], "had_nuisance", evidence)
    rates = {}
    for row, interval in zip(summary.rows.values(), intervals.to_list(), strict=True):
        rates[row.arm] = _count_nuisance(row, interval)
    return rates


def _count_nuisance(row: ArmRow, interval: Interval | None) -> NuisanceRate:
    return NuisanceRate(
        episodes=row.episodes, alarmed=row.with_nuisance, rate=row.with_nuisance / row.episodes, interval=interval
    )
