"""What a search must show, and how many episodes it may spend on that."""

import math
from dataclasses import dataclass, replace

from situated.analysis.scans.criterion import Criterion, Trial
from situated.analysis.scans.edges import Aim
from situated.analysis.scans.rate_tests import RateTest, SequentialTest, StagedTest
from situated.analysis.stats.repeated_looks import SPARE_SHARE, later_share
from situated.analysis.stats.staged import plan_stages

_ROOM = 2.7
"""An attempt may always take this many times the seeds that a pass takes if none fails."""


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How many seeds each part of a search gets."""

    is_cheap: bool
    """Whether many episodes cost little more than a few."""
    halving_seeds: int
    """For each level that narrows down where failure begins."""
    aiming_seeds: int
    """For each look at the foot or the top of the curve."""
    middle_seeds: int
    """For the look at the middle of the curve, on which a later controller is compared."""
    inside_pieces: int
    """No gap inside a proved margin is wider than one of this many pieces of it."""
    inside_seeds: int
    """For each look that fills such a gap."""
    failure_seeds: int
    """A first failure is tried where this many seeds are likely to show it."""
    failure_batch: int
    pass_batch: int
    """How many seeds an attempt runs before it looks again, as `failure_batch` is for a failure."""
    cap: int
    """The most seeds that one attempt may take."""
    spare_seeds: int = 0
    """How many of those are not counted on when a pass is aimed, and so make up for a poor aim."""


DEAR = Effort(
    is_cheap=False,
    halving_seeds=1,
    aiming_seeds=3,
    middle_seeds=24,
    inside_pieces=7,
    inside_seeds=2,
    failure_seeds=14,
    failure_batch=4,
    pass_batch=21,
    cap=200,
)
"""For episodes that each cost their own time, as a robot's do."""

CHEAP = Effort(
    is_cheap=True,
    halving_seeds=16,
    aiming_seeds=128,
    middle_seeds=256,
    inside_pieces=16,
    inside_seeds=24,
    failure_seeds=400,
    failure_batch=500,
    pass_batch=1000,
    cap=2000,
)
"""For episodes that run as whole arrays."""

_PAIRS_FOR_A_SEED = 3
"""About this many pairs with a weak reference tell as much as one seed does if the reference never fails."""
_LUCK = 0.1
"""A shortfall in pairs guides the search only if its chance is less than this."""


def make_room_for_a_pass(cap: int, fewest_to_pass: float) -> int:
    """Raise the cap on an attempt's seeds until a pass can stand a few failures, unless no number could show one."""
    if math.isinf(fewest_to_pass):
        return cap
    return max(cap, math.ceil(_ROOM * fewest_to_pass))


def discount_level(confidence: float, earlier_answers: int) -> float:
    """Give the chance of a false claim. A question that is asked again on more seeds gets only a small share of it."""
    level = 1 - confidence
    if not earlier_answers:
        return level
    return level * SPARE_SHARE * later_share(earlier_answers)


@dataclass(frozen=True, kw_only=True)
class Standard:
    """What every line of one search is held to."""

    criterion: Criterion
    level: float
    """The chance of a false pass on one line, and also that of a false failure."""
    effort: Effort
    reference_rate: float
    """The share of the reference's episodes that succeeded."""
    tasks: int
    """How many episodes each seed has."""

    @property
    def tolerated(self) -> float:
        """The share of the reference's successes that a fault may take away, and still pass."""
        if self.criterion.loss is not None:
            return self.criterion.loss
        if not self.reference_rate:
            return 0
        return max(0, 1 - self.criterion.at_least / self.reference_rate)

    def for_pairs(self) -> "Standard":
        """Give the standard with more seeds for each step, if dear episodes run in pairs with a weak reference."""
        effort = self.effort
        if self.criterion.loss is None or effort.is_cheap:
            return self
        effort = replace(
            effort,
            halving_seeds=_PAIRS_FOR_A_SEED * effort.halving_seeds,
            aiming_seeds=_PAIRS_FOR_A_SEED * effort.aiming_seeds,
            failure_seeds=_PAIRS_FOR_A_SEED * effort.failure_seeds,
            failure_batch=_PAIRS_FOR_A_SEED * effort.failure_batch,
            cap=_PAIRS_FOR_A_SEED * effort.cap,
            spare_seeds=(_PAIRS_FOR_A_SEED - 1) * effort.cap,
        )
        return replace(self, effort=effort)

    def may_be_luck(self, trial: Trial) -> bool:
        """Say whether a trial's shortfall may be only that of a weak reference, which fails some seeds by itself."""
        if self.criterion.loss is None:
            return False
        return self.choose_test("fail", _LUCK).decide(self.criterion.read(trial)) != "fail"

    def choose_test(self, aim: Aim, level: float) -> RateTest:
        """Choose the test for an attempt that may err with the chance `level`.

        Where episodes are dear and each seed simply succeeds or fails, the staged test shows a pass soonest.
        """
        figure = self.criterion.figure
        is_binary = self.criterion.loss is None and self.tasks == 1
        if aim == "pass" and is_binary and not self.effort.is_cheap and 0 < figure < 1:
            return StagedTest(figure=figure, level=level, stages=list(plan_stages(figure, level)))
        return SequentialTest(figure=figure, level=level, must_agree=True)
