"""Whether a new controller has kept an old scan's margins and rates. These rules give a gate its verdicts.

The search goes by them, and so does the check of a stored gate. A pass needs every margin to be kept, so each test of
that has the whole chance of error. Any one loss fails the gate, so the tests of a loss share it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from situated.analysis.scans.edges import Confirmation, Probe, Value
from situated.analysis.scans.pairs import PairedLook, PairTest, RateChange
from situated.analysis.stats.terms import Verdict
from situated.core.records import Record, keyed, optional

RATE_MARGIN = 0.05
"""By how much the rate in service may be lower."""
PAIRS_SHARE = 0.5
"""The share of a fault's chance of a false loss that its pairs get. Attempts at a failure get the rest."""
_RATES = 2
"""How many rates could be called worse: the reference's and the service's."""
_CLOSE = 1.3
"""Proved edges are close if the further is within this factor of the nearer."""
_ESTIMATE_ERROR = 1.06
"""An estimate between close edges is raised by this factor, for its rounding and its error.

Such a curve is steep or was well measured, so an equal controller still passes. Both were tuned on simulated gates.
"""
_ROUNDING = 1e-7
"""The share of a distance, or the part of a rate, that may be lost to rounding."""

Standing = Literal["kept", "worse", "undecided"]
Grounds = Literal[
    "repeats",  # Kept: its episodes are the old controller's.
    "passes",  # Kept: it is proved to pass where that settles it.
    "pairs",  # Kept or worse, by a test of the pairs.
    "no-margin",  # Kept: the old controller had none to lose.
    "no-effect",  # Kept: the fault acts on neither controller.
    "service",  # Kept: the service's rate stands for the reference's.
    "fails",  # Worse: it is shown to fail where the old controller was proved to pass.
    "commands",  # Worse: the robot no longer follows them.
    "reference",  # Worse or undecided, as the reference is, so it was not run.
    "not-shown",  # Undecided: it is not shown to do as well as it must.
    "old-edge",  # Undecided: it passes, but the old scan places its edge too loosely.
]


@dataclass(frozen=True)
class Ruling(Record):
    """A gate's verdict on one margin or one rate, and what that rests on."""

    verdict: Standing
    grounds: Grounds


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What one gate allows."""

    margin: float
    """The share of each margin that may be lost."""
    level: float
    """The chance of a false pass, and also that of a false failure."""
    faults: int

    @property
    def worse_level(self) -> float:
        """The chance that one fault or rate may have of being called worse wrongly, by Bonferroni's correction."""
        return self.level / (self.faults + _RATES)

    def shorten(self, distance: float) -> float:
        """Give what must be kept of a distance."""
        return (1 - self.margin) * distance

    def bring_nearer(self, distance: float, step: float | None) -> float:
        """Give the distance that is paired with an old look's. In whole steps it is nearer by at least one."""
        if not step:
            return self.shorten(distance)
        return step * min(round(distance / step) - 1, round(self.shorten(distance) / step))


@dataclass(frozen=True, kw_only=True)
class OldMargin(Record):
    """What the old scan showed of one fault. Its properties are distances from the start."""

    start: Value = keyed("from")
    end: Value = keyed("to")
    step: Value | None
    has_effect: bool
    is_exact: bool = keyed("exact")
    last_pass: Value | None
    """The furthest value that was proved to pass, or the end for a fault without an effect."""
    estimate: Value | None
    first_fail: Value | None

    def distance(self, value: Value) -> float:
        """Measure how far a value lies from the start."""
        return abs(value - self.start)

    @property
    def least(self) -> float:
        """How far the true margin surely reaches."""
        return 0 if self.last_pass is None else self.distance(self.last_pass)

    @property
    def most(self) -> float:
        """How far it may reach, within the range."""
        if self.first_fail is None:
            return self.distance(self.end)
        return max(0, self.distance(self.first_fail) - (self.step or 0))

    @property
    def likeliest(self) -> float:
        """How far it is taken to reach. Where nothing is random, its edges are so close that the further will do."""
        if self.is_exact or self.estimate is None:
            return self.most
        estimate = max(self.least, self.distance(self.estimate))
        if self.most <= _CLOSE * self.least:
            estimate *= _ESTIMATE_ERROR
        return min(self.most, estimate)

    @property
    def is_zero(self) -> bool:
        """Whether there was no margin at all, since the first level that the fault can take failed."""
        return self.most <= _ROUNDING * (self.step or 0)


@dataclass(frozen=True, kw_only=True)
class MarginTrials(Record):
    """All that a gate ran on one fault."""

    old: OldMargin
    repeated: list[PairedLook] | None = optional()
    """The old looks that were run again, if the new controller repeated all of them."""
    is_idle: bool = keyed("idle")
    """Whether the fault had no effect before, and still has none."""
    nearer: PairTest | None = optional()
    """Whether the new controller, with each level cut by the margin, does better than the old one did."""
    alike: PairTest | None = optional()
    """Whether the old controller did better at the same levels."""
    probes: list[Probe] = keyed("looks")
    confirmation: Confirmation

    @property
    def last_pass(self) -> Value | None:
        """The furthest value that is proved to pass, short of any at which an attempt at that did not succeed."""
        passed = None
        for attempt in sorted(self.confirmation.passes, key=lambda attempt: self.old.distance(attempt.value)):
            if attempt.verdict != "pass":
                break
            passed = attempt.value
        return passed

    @property
    def first_fail(self) -> Value | None:
        """The nearest value that is shown to fail."""
        attempt = self.confirmation.find_shown("fail", self.old.start)
        return attempt.value if attempt else None

    def passes_at(self, distance: float) -> bool:
        """Say whether it is proved to pass that far from the start."""
        return self.last_pass is not None and self.old.distance(self.last_pass) >= distance * (1 - _ROUNDING)


def judge_margin(trials: MarginTrials, terms: Terms) -> Ruling:
    """Say whether one margin is kept.

    The pairs show how the middle of a curve has moved, but a margin ends at its foot. So they count for the new
    controller only if it passes near the old edge, and against it only if it is not shown to.
    """
    old = trials.old
    if old.is_zero:
        return Ruling("kept", "no-margin")
    if trials.repeated:
        return Ruling("kept", "repeats")
    if trials.is_idle:
        return Ruling("kept", "no-effect")
    if trials.first_fail is not None and old.last_pass is not None and old.distance(trials.first_fail) <= old.least:
        return Ruling("worse", "fails")
    if trials.passes_at(terms.shorten(old.most)):
        return Ruling("kept", "passes")
    if trials.passes_at(terms.shorten(old.likeliest)):
        if trials.nearer and trials.nearer.p_value <= terms.level:
            return Ruling("kept", "pairs")
        return Ruling("undecided", "old-edge")
    if trials.alike and trials.alike.p_value <= PAIRS_SHARE * terms.worse_level:
        return Ruling("worse", "pairs")
    return Ruling("undecided", "not-shown")


def follow_reference(old: OldMargin, reference: Ruling) -> Ruling:
    """Judge a margin that was not run, because the new reference has none."""
    if old.is_zero:
        return Ruling("kept", "no-margin")
    return Ruling(reference.verdict, "reference")


def judge_rate(change: RateChange, terms: Terms, *, is_proved: bool = False) -> Ruling:
    """Say whether a rate is kept. It `is_proved` if it is shown to be within `RATE_MARGIN` of any rate at all."""
    at_worst, _ = change.interval
    if change.repeats:
        return Ruling("kept", "repeats")
    if at_worst >= -RATE_MARGIN - _ROUNDING:
        return Ruling("kept", "pairs")
    if is_proved:
        return Ruling("kept", "passes")
    return _judge_loss(change, terms)


def _judge_loss(change: RateChange, terms: Terms) -> Ruling:
    if change.p_value <= terms.worse_level:
        return Ruling("worse", "pairs")
    return Ruling("undecided", "not-shown")


def judge_reference(
    change: RateChange, baseline: Verdict, terms: Terms, *, is_weak: bool, is_stopped: bool, has_service: bool
) -> Ruling:
    """Say whether the new controller is as good as it must be with no fault added.

    Args:
        change: How its rate has changed.
        baseline: Whether it has the success rate that the old scan asked for.
        terms: What the gate allows.
        is_weak: Whether the old reference lacked that rate, so that margins are losses from a controller's own.
        is_stopped: Whether a scan of it would stop here.
        has_service: Whether a rate in service is compared too.
    """
    if not is_weak and baseline == "fail":
        return Ruling("worse", "fails")
    if is_stopped:
        return _judge_loss(change, terms)
    if change.repeats:
        return Ruling("kept", "repeats")
    if baseline == "pass":
        return Ruling("kept", "passes")
    if not is_weak:
        return _judge_loss(change, terms)
    _, at_best = change.interval
    if has_service and at_best >= -RATE_MARGIN:
        return Ruling("kept", "service")
    return judge_rate(change, terms)


def decide_gate(rulings: Iterable[Ruling]) -> Verdict:
    """Give a gate's verdict, from those on its margins and its rates."""
    verdicts = {ruling.verdict for ruling in rulings}
    if "worse" in verdicts:
        return "fail"
    if "undecided" in verdicts:
        return "inconclusive"
    return "pass"
