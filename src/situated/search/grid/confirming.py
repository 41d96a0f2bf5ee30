"""Putting a grid's verdicts to fresh seeds, and settling which of them stand."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from situated.analysis.margins.edges import count_leading_passes
from situated.analysis.margins.fresh import adopt_proof, judge_fresh
from situated.analysis.margins.records import Axis, Point, TriedValue
from situated.analysis.scans.criterion import Trial
from situated.analysis.scans.edges import AIMS, Aim
from situated.analysis.scans.outcomes import find_way_of_failing
from situated.analysis.scans.rate_tests import SequentialTest
from situated.search.attempts import prove_value
from situated.search.grid.allowance import Allowance
from situated.search.grid.edges import begin_search, find_edges
from situated.search.grid.lines import GridLine
from situated.search.grid.values import is_refused, to_value
from situated.search.inquiry import Inquiry, LineSearch
from situated.search.lines import Span
from situated.search.standard import Standard

_PAST = {"pass": "passed", "fail": "failed"}


class Pursuer(Protocol):
    """Takes some inquiries, each with its line, to their ends on fresh seeds."""

    def __call__(self, inquiries: Sequence[tuple[Span, Inquiry[object]]], /) -> None: ...


class Means(NamedTuple):
    """What confirming a grid takes."""

    for_edges: Standard
    for_retests: Standard
    """It has fewer seeds, for the verdicts that the `Allowance` tests again."""
    can_pass: bool
    """Whether the study has enough seeds for a random value to pass."""
    read: Callable[[TriedValue], Trial]
    """Gives a value's trial on the study's own seeds."""
    measure_chance: Callable[[TriedValue, Aim], float]
    """As in `Allowance`."""
    pursue: Pursuer


@dataclass
class Confirmed:
    """What fresh seeds showed of one grid."""

    upheld: dict[Aim, set[Point]] = field(default_factory=lambda: {"pass": set(), "fail": set()})
    """The values whose verdicts the allowance lets stand."""
    attempts: list[TriedValue] = field(default_factory=list)
    """The attempts at the last pass, in order."""
    others: list[TriedValue] = field(default_factory=list)
    """All else that was judged on fresh seeds, in order."""
    proofs: dict[Point, TriedValue] = field(default_factory=dict)
    """The attempts that showed a pass or a failure along a line."""
    edges: list[Point] = field(default_factory=list)
    """The furthest of those passes, and the nearest of those failures."""
    fails_by: dict[Point, str | None] = field(default_factory=dict)
    """The commonest way of failing in each attempt that showed a failure."""
    estimate: float | None = None
    """How far from the start the model puts the edge."""

    def settle(self, values: Sequence[TriedValue], *, is_line: bool) -> list[TriedValue]:
        """Give the values with the verdicts that stand. Along a line, each edge that may be chance must be proved."""
        settled = [self.apply_proof(tried) for tried in values]
        standing = {aim: points | self.proofs.keys() for aim, points in self.upheld.items()}
        if is_line:
            self._limit_to_proved_edges(settled, standing)
        for aim in AIMS:
            settled = _withdraw_unless(settled, aim, standing[aim])
        return settled

    def _limit_to_proved_edges(self, values: Sequence[TriedValue], standing: dict[Aim, set[Point]]) -> None:
        """Let the first passes stand just as far as the furthest that is sure, and no failure before a sure one."""
        # The passes from the start are one claim, which the furthest proof makes. One bad value would break it.
        passes = values[: count_leading_passes(values)]
        margin = max((place + 1 for place, tried in enumerate(passes) if self._is_sure(tried)), default=0)
        standing["pass"] -= {tried.point for tried in passes}
        standing["pass"] |= {tried.point for tried in passes[:margin]}
        for tried in values:
            if tried.verdict == "fail" and self._is_sure(tried):
                break
            standing["fail"].discard(tried.point)

    def apply_proof(self, tried: TriedValue) -> TriedValue:
        """Let a proof overrule a test of the study's seeds, but not a finding that the episodes bear on nothing."""
        proof = self.proofs.get(tried.point)
        if proof is None or proof.verdict == tried.verdict or not tried.is_random:
            return tried
        return adopt_proof(tried, proof)

    def _is_sure(self, tried: TriedValue) -> bool:
        return not tried.is_random or tried.point in self.proofs


def _withdraw_unless(values: Sequence[TriedValue], aim: Aim, standing: Collection[Point]) -> list[TriedValue]:
    """Make inconclusive each random value whose verdict is `aim`, unless it is among those `standing`."""
    reason = f"it {_PAST[aim]} in the search, and that was not confirmed on fresh seeds"
    settled = []
    for tried in values:
        if tried.verdict == aim and tried.is_random and tried.point not in standing:
            settled.append(replace(tried, verdict="inconclusive", reason=reason))
        else:
            settled.append(tried)
    return settled


def confirm(axes: Sequence[Axis], values: Sequence[TriedValue], means: Means) -> Confirmed:
    """Allow for the number of a grid's values, and along one path narrow and prove its edges."""
    confirmed = Confirmed()

    def retest(doubtful: Sequence[TriedValue], aim: Aim, level: float) -> list[bool]:
        again = _retest(axes, doubtful, aim, replace(means.for_retests, level=level), means.pursue)
        confirmed.others += again
        return [tried.verdict == aim for tried in again]

    is_line = len(axes) == 1
    shape = [len(values)] if is_line else [len(axis.scanned) for axis in axes]
    allowance = Allowance(values, shape, means.for_retests.level, means.measure_chance, retest)
    confirmed.upheld["fail"] = allowance.uphold("fail")
    first_island = 0
    if is_line:
        _search_line(axes[0], _withdraw_unless(values, "fail", confirmed.upheld["fail"]), means, confirmed)
        first_island = count_leading_passes([confirmed.apply_proof(tried) for tried in values])
    confirmed.upheld["pass"] = allowance.uphold("pass", first_island)
    return confirmed


def _retest(
    axes: Sequence[Axis], values: Sequence[TriedValue], aim: Aim, standard: Standard, pursue: Pursuer
) -> list[TriedValue]:
    """Make one attempt at each of some values, side by side. Each has the whole level of the `standard`."""
    searches = []
    for tried in values:
        row = {axis.path: level for axis, level in zip(axes[:-1], tried.point, strict=False)}
        searches.append(LineSearch(GridLine.along(axes[-1], row), standard))
    pairs = list(zip(searches, values, strict=True))
    pursue([(search.span, prove_value(search, aim, tried.point[-1], share_of_level=1)) for search, tried in pairs])
    return [attempt for search in searches for attempt in _describe_attempts(search, aim)]


def _search_line(axis: Axis, values: Sequence[TriedValue], means: Means, confirmed: Confirmed) -> None:
    """Find a line's edges, and add them to what is `confirmed`."""
    search = begin_search(GridLine.along(axis), means.for_edges, values, means.read)
    means.pursue([(search.span, find_edges(search, values, can_pass=means.can_pass))])

    passes = _describe_attempts(search, "pass")
    failures = _describe_attempts(search, "fail")
    confirmed.attempts = passes
    confirmed.others += failures
    confirmed.proofs |= {tried.point: tried for tried in passes if tried.verdict == "pass"}
    confirmed.proofs |= {tried.point: tried for tried in failures if tried.verdict == "fail"}
    confirmed.edges = [(value,) for value in map(search.find_shown, AIMS) if value is not None]
    for attempt in search.confirmation.failures:
        if attempt.verdict == "fail":
            confirmed.fails_by[attempt.value,] = find_way_of_failing(search.find_trial(attempt).outcomes)
    if search.reach and search.standard.tolerated:
        confirmed.estimate = search.estimate_distance()


def _describe_attempts(search: LineSearch, aim: Aim) -> list[TriedValue]:
    """Give a search's attempts as values of the grid, leaving out any that the stack refused."""
    line = search.span
    assert isinstance(line, GridLine)
    values = []
    for attempt in search.confirmation.attempts_at(aim):
        assert isinstance(attempt.test, SequentialTest), "a margin's effort is never that of dear episodes"
        outcomes = search.find_trial(attempt).outcomes
        if not is_refused(outcomes):
            value = to_value(line.to_point(attempt.value))
            values.append(judge_fresh(value, line.arm(attempt.value), outcomes, attempt.test))
    return values
