"""A scan's third step: the margin of each fault, and the budget. Their searches share each batch of episodes."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from situated.analysis.scans.criterion import Trial
from situated.analysis.scans.edges import AIMS
from situated.analysis.scans.outcomes import Outcomes, find_way_of_failing
from situated.commands.scan.fault_findings import FaultMargin, judge_expected, measure_headroom
from situated.commands.scan.findings import Budget
from situated.commands.scan.progress import Phase, Progress
from situated.search.inquiry import Ask, Inquiry, LineSearch, Tried
from situated.search.lines import ESTIMATE_DIGITS, FaultLine
from situated.search.locating import locate, locate_falls
from situated.search.margins import estimate_edge, prove_margin, settle_expected
from situated.search.ranges import BudgetLine, ServiceRanges, find_service_level
from situated.search.service import Served
from situated.search.standard import Effort, Standard
from situated.search.survey import PAIRED_SEEDS, Survey, confirm_start, survey
from situated.search.trials import Trials

_WEAKEST = 5
"""How many last passes are proved by default, where episodes are dear."""


class FoundMargins(NamedTuple):
    """Each fault's margin by its name, and the budget if anything is drawn in service."""

    faults: dict[str, FaultMargin]
    budget: Budget | None


class _FaultSearch:
    """One fault's search, with what a scan wants of it beyond its edges.

    Attributes:
        surveyed: What its first looks showed.
        is_proved: Whether its last pass is to be proved, and not only estimated.
    """

    def __init__(self, line: FaultLine, standard: Standard, reference: Outcomes) -> None:
        self.line = line
        self.search = LineSearch(line, standard)
        self.surveyed = Survey(has_effect=False, starts_at_reference=True)
        self.is_proved = False
        self._reference = reference
        self._falls_at: float | None = None

    def estimate(self) -> Inquiry[None]:
        """Find whether it has an effect, about where it fails, and a first failure."""
        line = self.line
        self.surveyed = yield from survey(self.search, self._reference, is_built_in=line.is_built_in)
        if self.surveyed.has_effect:
            expected = None if line.fault.expected is None else find_service_level(line)
            yield from estimate_edge(self.search, self._reference.seeds[:PAIRED_SEEDS].tolist(), expected)

    def make_sort_key(self) -> tuple[float, float]:
        """Give the key by which the fault with the least estimated headroom sorts first."""
        distance = self.search.estimate_distance()
        expected = self.line.fault.expected
        headroom = math.inf if expected is None else distance / self.line.distance(expected)
        return headroom, distance / self.line.length

    def settle(self, *, can_fall: bool, is_patient: bool) -> Inquiry[None]:
        """Prove its last pass if it `is_proved`, test its expected level if need be, and find where a robot falls."""
        if self.is_proved:
            yield from prove_margin(self.search, is_for_gate=True)
        if self.line.fault.expected is not None:
            yield from settle_expected(
                self.search, self.line.fault.expected, is_always_wanted=self.is_proved, is_patient=is_patient
            )
        rests_on_reference = self._find_last_pass() is not None and self.search.find_shown("pass") is None
        if rests_on_reference and not self.line.is_built_in:
            is_confirmed = yield from confirm_start(self.search, self._reference)
            self.surveyed = self.surveyed._replace(starts_at_reference=is_confirmed)
        if can_fall:
            self._falls_at = yield from locate_falls(self.search, 1 - float(self._reference.fell.mean()))

    def describe(self) -> FaultMargin:
        line = self.line
        fault = line.fault
        search = self.search
        last_pass = self._find_last_pass()
        estimate = self._find_estimate()
        return FaultMargin(
            path=fault.path,
            others=fault.others,
            unit=line.unit,
            start=line.first,
            end=line.end,
            step=line.step,
            expected=fault.expected,
            expected_because=line.reason,
            has_effect=self.surveyed.has_effect,
            last_pass=last_pass,
            estimate=estimate,
            at_expected=judge_expected(line.first, fault.expected, search.confirmation),
            fails_by=self._find_way_of_failing(),
            falls_at=self._falls_at,
            headroom=measure_headroom(line.first, fault.expected, estimate if last_pass is None else last_pass),
            edge=search.describe_edge(last_pass),
        )

    def _find_last_pass(self) -> float | None:
        if not self.is_proved:
            return None
        passed = self.search.find_shown("pass")
        if passed is None and self.surveyed.starts_at_reference:
            return self.line.first  # The reference passes there, by either standard.
        return passed

    def _find_estimate(self) -> float | None:
        search = self.search
        if not self.surveyed.has_effect or search.fails_at_start:
            return None
        distance = min(search.estimate_distance(), search.reach)
        rounded = self.line.at(distance, ESTIMATE_DIGITS)
        if search.distance_shown("pass") <= self.line.distance(rounded) < search.distance_shown("fail"):
            return rounded
        return self.line.at(distance)

    def _find_way_of_failing(self) -> str | None:
        failed = self.search.confirmation.find_shown("fail", self.line.first)
        if failed is None:
            return None
        return find_way_of_failing(self.search.find_trial(failed).outcomes)


def _begin_budget(ranges: ServiceRanges, served: Served, standard: Standard, trials: Trials) -> LineSearch:
    """Begin the budget's search from the service, which is its line at 1."""
    search = LineSearch(BudgetLine.of(ranges), standard)
    if standard.criterion.loss is None:
        tried = Tried(1, Trial(served.outcomes))
        for aim in AIMS:
            search.judge(aim, tried, served.test)
    else:
        (trial,) = trials.run_round([(search.span, Ask(1, served.outcomes.seeds.tolist()))])
        tried = Tried(1, trial)
    search.tried.append(tried)
    return search


def _describe_budget(search: LineSearch, ranges: ServiceRanges) -> Budget:
    share = search.find_shown("pass") or 0
    if all(low == high for low, high in (drawn.ends(share) for drawn in ranges.ranges)):
        share = 0  # Whole steps have been rounded down to none, so no part of any range has passed.
    values = {side.name: find_service_level(side, share) for drawn in ranges.ranges for side in drawn.sides}
    return Budget(share=share, changes=ranges.changes(share), values=values, edge=search.describe_edge(share))


def _choose_proofs(weakest_first: Sequence[_FaultSearch], effort: Effort, *, proves_all: bool) -> None:
    """Mark whose last passes are to be proved. Where episodes are dear, all but the weakest are searched in haste."""
    for rank, fault in enumerate(weakest_first):
        deserves_care = effort.is_cheap or fault.search.is_exact or rank < _WEAKEST
        fault.is_proved = deserves_care or proves_all
        fault.search.is_hasty = not deserves_care


def find_margins(
    lines: Mapping[str, FaultLine],
    ranges: ServiceRanges,
    served: Served | None,
    reference: Outcomes,
    *,
    standard: Standard,
    trials: Trials,
    progress: Progress,
    proves_all: bool,
    can_fall: bool,
) -> FoundMargins:
    """Estimate every fault's margin, prove the weakest, and find the budget.

    Args:
        lines: The faults.
        ranges: What is drawn in service.
        served: How the controller did there, if anything is drawn.
        reference: How it did with no fault added.
        standard: What a level must achieve.
        trials: What runs the levels.
        progress: What is told how far this has come.
        proves_all: Whether last passes are proved for the faults that are not among the weakest too.
        can_fall: Whether the world is a robot, whose faults also get the level at which it falls.
    """
    standard = standard.for_pairs()
    faults = [_FaultSearch(line, standard, reference) for line in lines.values()]
    budget = _begin_budget(ranges, served, standard, trials) if served else None

    def pursue(phase: Phase, steps: list[tuple[LineSearch, Inquiry[None]]]) -> None:
        inquiries = {place: (search.span, inquiry) for place, (search, inquiry) in enumerate(steps)}
        trials.pursue(inquiries, lambda finished: progress.reach(phase, finished / len(steps)))

    steps = [(fault.search, fault.estimate()) for fault in faults]
    if budget:
        steps.append((budget, locate(budget)))
    pursue("estimating", steps)

    acting = sorted((fault for fault in faults if fault.surveyed.has_effect), key=_FaultSearch.make_sort_key)
    _choose_proofs(acting, standard.effort, proves_all=proves_all)
    is_patient = standard.effort.is_cheap or len(acting) <= _WEAKEST
    steps = [(fault.search, fault.settle(can_fall=can_fall, is_patient=is_patient)) for fault in acting]
    if budget:
        steps.append((budget, prove_margin(budget)))
    pursue("proving", steps)

    margins = {fault.line.name: fault.describe() for fault in faults}
    return FoundMargins(margins, _describe_budget(budget, ranges) if budget else None)
