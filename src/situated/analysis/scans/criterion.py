"""What a level of a fault must achieve to pass: a success rate, or a bounded loss from the reference's own rate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from situated.analysis.scans.looks import Look
from situated.analysis.scans.outcomes import Outcomes, join_outcomes
from situated.core.arrays import Floats


class Trial(NamedTuple):
    """An arm on some seeds."""

    outcomes: Outcomes
    reference: Outcomes | None = None
    """The reference on the same seeds, if the criterion is a loss."""


def join_trials(trials: list[Trial]) -> Trial:
    """Put one arm's trials on several sets of seeds together, in order."""
    references = [trial.reference for trial in trials if trial.reference is not None]
    reference = join_outcomes(references) if references else None
    return Trial(join_outcomes([trial.outcomes for trial in trials]), reference)


@dataclass(frozen=True)
class Criterion:
    """What it takes to pass. Either way, each seed gets a score from 0 to 1, whose mean must reach `figure`."""

    at_least: float
    """The success rate that is asked for."""
    loss: float | None = None
    """If given, it replaces `at_least`: the share of the reference's rate that may be lost."""

    @property
    def figure(self) -> float:
        """The least mean score that passes. Under a loss, it is the score of a pair that both fail."""
        if self.loss is None:
            return self.at_least
        return (1 - self.loss) / (2 - self.loss)

    def score(self, success: Floats, reference_success: Floats) -> Floats:
        """Score seeds by their success, and by the reference's on the same seeds.

        Under a loss, the score is the success less what must be kept of the reference's, scaled to lie from 0 to 1.
        """
        if self.loss is None:
            return success
        share_to_keep = 1 - self.loss
        return np.asarray((success + share_to_keep * (1 - reference_success)) / (2 - self.loss))

    def read(self, trial: Trial) -> Look:
        """Give the scores of a trial's seeds, as the tests read them. Its `rate` is still that of success."""
        look = trial.outcomes.look
        if self.loss is None:
            return look
        assert trial.reference is not None, "a loss is measured in pairs"
        reference = trial.reference.look
        return Look(
            low=self.score(look.low, reference.high),
            high=self.score(look.high, reference.low),
            traces=look.traces,
            is_exact=look.is_exact and reference.is_exact,
            counted=look.counted,
        )
