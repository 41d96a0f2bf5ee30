"""What is asked of a measure's mean, and observations of it as scores from 0 for the worst to 1 for the best."""

import math
from dataclasses import dataclass

import numpy as np

from situated.analysis.stats.terms import Interval, Verdict
from situated.core.arrays import Floats, Mask


@dataclass(frozen=True)
class Goal:
    """A figure that the mean of a measure must reach, and the scale on which that measure is scored.

    Where less is better, as for alarms, `best` lies below `worst`, and the mean must stay at or below the figure.
    """

    figure: float
    """In the measure's own units, as are `worst` and `best`."""
    worst: float = 0.0
    """The value that scores 0."""
    best: float = 1.0
    """The value that scores 1."""
    is_unbounded: bool = False
    """Whether the measure can rise past `best` without limit, so that nothing bounds its mean from above."""

    @property
    def score(self) -> float:
        """The mean score that is asked for."""
        return min(1.0, max(0.0, (self.figure - self.worst) / (self.best - self.worst)))

    def to_scores(self, values: Floats) -> Floats:
        """Score values of the measure."""
        return (values - self.worst) / (self.best - self.worst)

    def to_units(self, score_bounds: Interval) -> Interval:
        """Turn bounds on the mean score into bounds on the mean of the measure."""
        low, high = (self.worst + (self.best - self.worst) * score for score in score_bounds)
        if self.best < self.worst:
            return [high, low]
        if self.is_unbounded:
            return [low, math.inf]
        return [low, high]

    def judge_bounds(self, low: float, high: float) -> Verdict:
        """Give the verdict on a mean that lies between two bounds, in the measure's units."""
        if self.best < self.worst:
            is_met = high <= self.figure
            is_missed = low > self.figure
        else:
            is_met = low >= self.figure
            is_missed = high < self.figure
        if is_met:
            return "pass"
        if is_missed:
            return "fail"
        return "inconclusive"


@dataclass(frozen=True)
class Scores:
    """How well each independent observation went for a goal. Each array has a value for each observation."""

    low: Floats
    """The least that the score may be. It is above 1 only for an unbounded measure."""
    high: Floats
    """The most that the score may be, where an episode leaves that open."""
    sizes: Floats
    """How many episodes the observation stands for."""
    is_first: Mask
    """Whether the observation belongs to the first run, and was not added later."""
    goal: Goal
    are_counts: bool
    """Whether each score can only be 0 or 1."""

    @property
    def is_open(self) -> bool:
        """Whether any score is not known exactly."""
        return bool((self.low < self.high).any())

    @property
    def least_mean(self) -> float:
        """The least that the mean score over all episodes may be."""
        return float(np.average(self.low, weights=self.sizes))
