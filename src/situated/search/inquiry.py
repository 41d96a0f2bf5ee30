"""One line's search while it goes on: what it has tried, and what its model makes of that.

Each step of a search is an inquiry, which is a generator. It yields the levels that it wants run and is sent their
trials, so that the steps of many lines can share each batch of episodes.
"""

from collections.abc import Generator, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

from situated.analysis.scans.criterion import Trial
from situated.analysis.scans.edges import Aim, Attempt, Confirmation, Edge, Probe, measure_spent, to_stretches
from situated.analysis.scans.rate_tests import RateTest
from situated.search.lines import Span
from situated.search.model import FailureModel
from situated.search.standard import Standard

R = TypeVar("R")

_GAP_DECIMALS = 12
"""Enough to hide the rounding of a difference."""
_ROUNDING = 1e-9
"""Keeps a gap that is just as wide as is allowed from being cut."""
_SHORT_OF_FAILURE = 0.99
"""A value at this share of a failure's distance is still short of it once it has been rounded."""


class Ask(NamedTuple):
    """A level to run."""

    value: float
    seeds: int | Sequence[int]
    """How many seeds that nothing has used yet, or else which seeds."""


Inquiry = Generator[list[Ask], list[Trial], R]
"""A step of a search, which returns its finding."""


class Tried(NamedTuple):
    """A level that has been run."""

    value: float
    trial: Trial


class LineSearch:
    """The state of one line's search.

    Attributes:
        span: The line.
        standard: What it is held to.
        model: What its episodes say of where it fails.
        probes: The looks that only guide it, in order.
        tried: Those and the attempts' trials, in order.
        confirmation: Its attempts at each claim.
        reach: How far from the start it still searches. Beyond a band of failures, a pass is no part of the margin.
        is_exact: Whether it was settled without a model, because nothing along it is random.
        is_hasty: Whether it gives up some tightness to save episodes, as suits a fault that is far from its edge.
    """

    def __init__(self, span: Span, standard: Standard) -> None:
        self.span = span
        self.standard = standard
        self.probes: list[Tried] = []
        self.tried: list[Tried] = []
        self.confirmation = Confirmation(passes=[], failures=[])
        self.reach = span.distance(span.end)
        self.is_exact = False
        self.is_hasty = False
        self._model: FailureModel | None = None
        self._observed = 0
        """How many of `tried` the model has been shown."""

    @property
    def model(self) -> FailureModel:
        """The model, which takes in new trials only when it is asked for, since an exact line never needs it."""
        standard = self.standard
        if self._model is None:
            self._model = FailureModel(standard.criterion, standard.reference_rate, standard.tolerated)
            self._observed = 0
        for value, (outcomes, reference) in self.tried[self._observed :]:
            if self.span.distance(value) <= self.reach:
                reference_success = None if reference is None else reference.look.counted
                self._model.observe(self.share_of(value), outcomes.look.counted, reference_success)
        self._observed = len(self.tried)
        return self._model

    def share_of(self, value: float) -> float:
        """Give a value as the model takes it: as a share of the range."""
        return self.span.distance(value) / self.span.length

    def value_near(self, share: float) -> float:
        """Give the value within reach that is nearest to a share of the range."""
        return self.span.nearest(min(self.reach, share * self.span.length))

    def stop_at(self, value: float) -> None:
        """Search no further than a value, and forget what the model has learnt beyond it."""
        self.reach = self.span.distance(value)
        self._model = None

    def look(self, values: Iterable[float], seeds: int | Sequence[int]) -> Inquiry[list[Trial]]:
        """Run some values to guide the search, all on the same seeds, and give a trial for each distinct one."""
        distinct = list(dict.fromkeys(values))
        if not distinct:
            return []
        trials = yield [Ask(value, seeds) for value in distinct]
        for value, trial in zip(distinct, trials, strict=True):
            self.take_in(Tried(value, trial))
        return trials

    def take_in(self, tried: Tried) -> None:
        """Keep a look that has been run."""
        self.probes.append(tried)
        self.tried.append(tried)

    def list_probes_outwards(self) -> list[Tried]:
        """List its looks from the start outwards."""
        return sorted(self.probes, key=lambda tried: self.span.distance(tried.value))

    def level_left(self, aim: Aim) -> float:
        """Give the chance of a false claim that further attempts may still use."""
        return self.standard.level - measure_spent(aim, self.confirmation.attempts_at(aim))

    def choose_test(self, aim: Aim, share_of_level: float) -> RateTest:
        """Choose the test for an attempt that takes a share of the chance of a false claim that is left."""
        return self.standard.choose_test(aim, share_of_level * self.level_left(aim))

    def judge(self, aim: Aim, tried: Tried, test: RateTest, *, is_fresh: bool = True) -> Attempt:
        """Put a trial to a test, and keep that as an attempt at a claim."""
        outcomes = tried.trial.outcomes
        attempt = Attempt(
            value=tried.value,
            verdict=test.decide(self.standard.criterion.read(tried.trial)),
            seeds=len(outcomes),
            rate=outcomes.look.rate,
            level=test.level,
            is_fresh=is_fresh,
            on=to_stretches(outcomes.seeds),
            test=test,
        )
        self.confirmation.attempts_at(aim).append(attempt)
        return attempt

    def find_shown(self, aim: Aim) -> float | None:
        """Give the furthest value that is shown to pass, or the nearest that is shown to fail."""
        attempt = self.confirmation.find_shown(aim, self.span.first)
        return attempt.value if attempt else None

    def find_trial(self, attempt: Attempt) -> Trial:
        """Find the trial on which one of its attempts rests."""
        at_value = (tried.trial for tried in self.tried if tried.value == attempt.value)
        return next(trial for trial in at_value if to_stretches(trial.outcomes.seeds) == attempt.on)

    def distance_shown(self, aim: Aim) -> float:
        """Give the distance of what `find_shown` finds. Without that, it is 0 for a pass and infinite for a failure."""
        value = self.find_shown(aim)
        if value is not None:
            return self.span.distance(value)
        return 0 if aim == "pass" else float("inf")

    @property
    def fails_at_start(self) -> bool:
        """Whether its start is shown to fail, so that it has no margin to look for."""
        return self.distance_shown("fail") == 0

    def distance_short_of_failure(self) -> float:
        """Give the furthest distance that is short of every failure that has been shown."""
        failed = self.distance_shown("fail")
        return min(failed - self.span.finest, _SHORT_OF_FAILURE * failed)

    def estimate_distance(self) -> float:
        """Estimate how far from the start the figure is just met. It may be beyond the range."""
        passed = self.distance_shown("pass")
        if self.is_exact:
            return passed
        distance = self.model.find_level() * self.span.length
        if not self.span.step and distance < self.span.finest:  # The edge may be anywhere below what the model covers.
            return passed
        if missed := self._list_missed_distances(passed, distance):
            # No curve fits a failure rate that stays just above the figure, so the attempts that met one say more.
            distance = (passed + min(missed)) / 2
        return max(passed, min(distance, self.distance_short_of_failure()))

    def _list_missed_distances(self, near: float, far: float) -> list[float]:
        """List the distances between two at which an attempt at a pass fell short of the figure."""
        must_keep = self.standard.reference_rate * (1 - self.standard.tolerated)
        missed = [
            self.span.distance(attempt.value)
            for attempt in self.confirmation.passes
            if attempt.rate < must_keep and not self.standard.may_be_luck(self.find_trial(attempt))
        ]
        return [distance for distance in missed if near < distance < far]

    def describe_edge(self, last_pass: float | None) -> Edge:
        """Sum up what was tried. `last_pass` is the end of the margin that is claimed, if one is."""
        probes = []
        for value, trial in self.list_probes_outwards():
            outcomes = trial.outcomes
            on = to_stretches(outcomes.seeds)
            probes.append(Probe(value=value, seeds=len(outcomes), rate=outcomes.look.rate, on=on))
        return Edge(
            first_fail=self.find_shown("fail"),
            islands=self._list_islands(),
            widest_gap=None if last_pass is None else self._measure_widest_gap(last_pass),
            probes=probes,
            confirmation=self.confirmation,
        )

    def _list_islands(self) -> list[float]:
        """List the values that seem to pass beyond a failure: on an exact line, or beyond a band that stopped it."""
        if self.find_shown("fail") is None:
            return []
        beyond = self.distance_shown("fail") if self.is_exact else self.reach
        further = [tried for tried in self.probes if self.span.distance(tried.value) > beyond]
        clean = {value for value, trial in further if trial.outcomes.won.all()}
        spoilt = {value for value, trial in further if not trial.outcomes.won.all()}
        return sorted(clean - spoilt, key=self.span.distance)

    def _measure_widest_gap(self, last_pass: float) -> float:
        margin = self.span.distance(last_pass)
        distances = sorted(self.span.distance(tried.value) for tried in self.tried)
        inside = [0.0, *(distance for distance in distances if distance < margin), margin]
        return round(max(far - near for near, far in pairwise(inside)), _GAP_DECIMALS)

    def list_unseen(self, margin: float, pieces: int) -> list[float]:
        """List values that would leave no gap, up to a distance, wider than one of so many pieces of that distance."""
        span = self.span
        seen = {tried.value for tried in self.tried}
        inside = sorted({0.0, margin, *(distance for distance in map(span.distance, seen) if distance < margin)})
        values: set[float] = set()
        for near, far in pairwise(inside):
            cuts = int(pieces * (far - near) / margin - _ROUNDING)
            values.update(span.at(near + (far - near) * cut / (cuts + 1)) for cut in range(1, cuts + 1))
        return sorted(values - seen - {span.first}, key=span.distance)
