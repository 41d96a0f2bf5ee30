"""`--fail-if worse`: a gate that passes only if the second side is shown to be within the margin."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from situated.analysis.margin_comparison import BaselineChange, MarginChange, ScanChange, list_unlike_faults
from situated.analysis.pair_findings import PairComparison, RateDifference
from situated.analysis.stats.terms import Verdict
from situated.core.records import OMITTED

DEFAULT_RATE_MARGIN = 0.05
"""By how much a success rate may be lower."""
DEFAULT_SCAN_MARGIN = 0.2
"""The share of each of a scan's margins that may be lost."""
_ROUNDING = 1e-12
"""A loss that exceeds the margin by no more than this is within it."""


@dataclass(frozen=True)
class UntestedArm:
    """The rates on an arm cannot decide the gate, whatever they are."""

    arm: str
    reason: str


@dataclass(frozen=True)
class RepeatedEpisodes:
    """The episodes on an arm repeat one another, so they are no sample."""

    arm: str


@dataclass(frozen=True, kw_only=True)
class PossibleLoss:
    """A loss of more than the margin is not ruled out on an arm."""

    arm: str
    at_worst: float
    """The lower of the bounds on the differences in success, with help and without."""
    is_sampled: bool
    """Whether more seeds would narrow it. Otherwise only errors and unscored episodes leave it open."""
    stops_early: bool
    """Whether the rates got the betting test, which needs more seeds."""


@dataclass(frozen=True)
class UnmatchedArms:
    """Only one of the runs has these arms."""

    arms: Sequence[str]


@dataclass(frozen=True)
class UnlikeFaults:
    """One scan lacks these faults, or the two define them differently."""

    faults: Sequence[str]


@dataclass(frozen=True)
class UndecidedFaults:
    """The edges that the scans found leave open how much of these faults' margins is lost."""

    faults: Sequence[str]


@dataclass(frozen=True)
class NoMargins:
    """A scan has no margins, or a pass means something else in each."""


@dataclass(frozen=True)
class NoEffect:
    """No fault had an effect in either scan."""


Doubt = (
    UntestedArm
    | RepeatedEpisodes
    | PossibleLoss
    | UnmatchedArms
    | UnlikeFaults
    | UndecidedFaults
    | NoMargins
    | NoEffect
)
"""Something that keeps a gate from passing, and does not show the second side to be worse."""


@dataclass(frozen=True)
class Gate:
    """A gate's verdict. It has doubts exactly when that is inconclusive."""

    verdict: Verdict
    doubts: Sequence[Doubt] = ()


def judge_rates(pairs: Sequence[PairComparison], margin: float, unmatched_arms: Sequence[str] = ()) -> Gate:
    """Hold each pair's success rates, with help and without, against the margin.

    Args:
        pairs: The comparisons, which were made for a gate and so have their lower bounds.
        margin: By how much a rate may be lower on the second side.
        unmatched_arms: The arms that only one of the runs has.
    """
    for pair in pairs:
        for rate in (pair.success, pair.autonomous):
            if rate.verdict == "worse" and not _is_within(rate, margin):
                return Gate("fail")
    doubts = []
    for pair in pairs:
        if doubt := _find_doubt_of_pair(pair, margin):
            doubts.append(doubt)
    if unmatched_arms:
        doubts.append(UnmatchedArms(unmatched_arms))
    return _pass_unless(doubts)


def judge_margins(changes: Mapping[str, ScanChange]) -> Gate:
    """Judge two scans by the change in each fault, whose verdict allows for the margin already."""
    if any(change.verdict == "worse" for change in changes.values()):
        return Gate("fail")
    return _pass_unless(list(_find_doubts_of_scans(changes)))


def _pass_unless(doubts: Sequence[Doubt]) -> Gate:
    if doubts:
        return Gate("inconclusive", doubts)
    return Gate("pass")


def _is_within(rate: RateDifference, margin: float) -> bool:
    """Say whether a rate is shown to be lower by no more than the margin."""
    return rate.at_worst is not None and rate.at_worst >= -margin - _ROUNDING


def _find_doubt_of_pair(pair: PairComparison, margin: float) -> Doubt | None:
    arm = pair.sides[1].arm
    if pair.success.reason:
        return UntestedArm(arm, pair.success.reason)
    if pair.untested:
        return UntestedArm(arm, pair.untested)
    if pair.basis == "repeated":
        return RepeatedEpisodes(arm)
    if _is_within(pair.success, margin) and _is_within(pair.autonomous, margin):
        return None
    assert pair.success.at_worst is not None
    assert pair.autonomous.at_worst is not None
    return PossibleLoss(
        arm=arm,
        at_worst=min(pair.success.at_worst, pair.autonomous.at_worst),
        is_sampled=pair.test is not None,
        stops_early=pair.success.decided_at is not OMITTED,
    )


def _find_doubts_of_scans(changes: Mapping[str, ScanChange]) -> Iterator[Doubt]:
    margins: dict[str, MarginChange] = {}
    for name, change in changes.items():
        if isinstance(change, BaselineChange):
            if change.verdict != "better":
                yield NoMargins()
            return
        margins[name] = change

    if unlike := list_unlike_faults(margins):
        yield UnlikeFaults(unlike)
    undecided = [name for name, change in margins.items() if change.is_compared and change.verdict == "undecided"]
    if undecided:
        yield UndecidedFaults(undecided)
    if not any(change.has_effect for change in margins.values()):
        yield NoEffect()
