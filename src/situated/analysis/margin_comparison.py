"""Two scans, fault by fault: whether the second has lost margin.

A true margin lies somewhere from the last pass to the first failure, and a verdict holds wherever that is.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from situated.analysis.stats.terms import Verdict
from situated.core.component import Table
from situated.core.records import Record
from situated.evidence.places import differ_in_hidden_folders
from situated.evidence.reader import Evidence

_ROUNDING = 1e-9
"""The share by which a margin may fall short of what it must keep, through rounding alone."""
_SCALE_ROUNDING = 2e-3
"""The share by which the ratios of two scans' scales may differ through rounding alone."""
_BASELINE = "baseline"
"""The name under which the baselines are compared, where there are no margins."""

Level = int | float
"""A fault's value, in its own unit."""

MarginVerdict = Literal["better", "worse", "equivalent", "undecided"]
"""How the second scan stands to the first."""


class Trial(NamedTuple):
    """Some episodes that a scan ran at one level of a fault."""

    purpose: Literal["search", "pass", "fail"]
    """Whether they guided the search, or were to confirm a pass or a failure."""
    level: Level
    seeds: int


@dataclass(frozen=True, kw_only=True)
class ScannedFault:
    """What a comparison needs to know of one fault in one scan."""

    path: str
    others: Table
    """The other keys of the stage whose parameter it varies."""
    unit: str
    start: Level
    end: Level
    step: Level | None
    """The distance between its levels, or None if it is continuous."""
    has_effect: bool
    last_pass: Level | None
    """A fault with no effect passes as far as it was taken."""
    estimate: Level | None = None
    """Where its edge seems to be. It is no pass, so no verdict rests on it."""
    first_fail: Level | None
    rates: Mapping[Trial, float]
    """The share of episodes that succeeded in each trial."""

    @property
    def distance_passed(self) -> float | None:
        """How far from the start it is shown to pass."""
        return None if self.last_pass is None else abs(self.last_pass - self.start)

    @property
    def distance_failed(self) -> float | None:
        """How far from the start it is shown to fail."""
        return None if self.first_fail is None else abs(self.first_fail - self.start)

    @property
    def furthest_margin(self) -> float:
        """How far the true margin may reach, within the range that was scanned."""
        if self.distance_failed is None:
            return float(abs(self.end - self.start))
        return float(self.distance_failed - (self.step or 0))

    def is_like(self, other: "ScannedFault") -> bool:
        """Say whether both vary the same parameter of the same stage, from the same start and in the same direction."""
        if (self.path, self.others, self.start) != (other.path, other.others, other.start):
            return False
        return (self.end > self.start) == (other.end > other.start)


class ScannedMargins(NamedTuple):
    """What a comparison needs to know of one scan."""

    baseline: Verdict
    """The verdict with no fault added."""
    faults: Mapping[str, ScannedFault]
    loss: float | None = None
    """The share of the reference's rate that a pass may lose, or None if a pass has a success rate of its own."""
    reference_rate: float = 1


@dataclass(frozen=True, kw_only=True)
class MarginChange(Record):
    """How one fault's margin changed. Each list has the first scan's level and then the second's."""

    verdict: MarginVerdict
    is_compared: bool
    """Whether both scans have the fault alike. Otherwise the verdict is undecided."""
    has_effect: bool
    """Whether it had an effect in either scan."""
    unit: str
    last_pass: list[Level | None]
    estimate: list[Level | None]
    first_fail: list[Level | None]


@dataclass(frozen=True, kw_only=True)
class BaselineChange(Record):
    """How the verdict with no fault added changed. It stands in for margins that are of different standards.

    It has a margin's unit and levels, left empty, so that both fit one table.
    """

    verdict: MarginVerdict
    unit: str = ""
    last_pass: list[Level | None] = field(default_factory=lambda: [None, None])
    estimate: list[Level | None] = field(default_factory=lambda: [None, None])
    first_fail: list[Level | None] = field(default_factory=lambda: [None, None])
    passes: list[bool]
    """Whether the first scan's baseline passes, and whether the second's does."""
    is_compared: bool
    """Whether the baselines decide it by themselves."""


ScanChange = MarginChange | BaselineChange


def compare_margins(old: ScannedMargins, new: ScannedMargins, tolerated_loss: float) -> dict[str, ScanChange]:
    """Compare each fault that either scan has, or only the baselines unless a pass means the same in both.

    Args:
        old: The first scan.
        new: The second scan.
        tolerated_loss: The share of a margin that may be lost, and still count as equivalent.
    """
    do_both_pass = old.baseline == new.baseline == "pass"
    are_both_losses = old.loss is not None and old.loss == new.loss
    if not (do_both_pass or are_both_losses):
        return {_BASELINE: _compare_baselines(old, new)}
    changes: dict[str, ScanChange] = {}
    for name in dict.fromkeys([*old.faults, *new.faults]):
        change = _compare_fault(old.faults.get(name), new.faults.get(name), tolerated_loss)
        if are_both_losses and new.reference_rate < old.reference_rate and change.verdict != "worse":
            change = replace(change, verdict="undecided")  # A loss from a lower rate is a lower standard.
        changes[name] = change
    return changes


def list_unlike_faults(changes: Mapping[str, ScanChange]) -> list[str]:
    """Name the faults that one scan lacks, or that the two define differently."""
    return [name for name, change in changes.items() if isinstance(change, MarginChange) and not change.is_compared]


def list_unlike_scales(old: ScannedMargins, new: ScannedMargins) -> list[str]:
    """Name the faults that two scans would have alike, but for scales that weigh their channels differently."""
    names = []
    for name, old_fault in old.faults.items():
        new_fault = new.faults.get(name)
        if new_fault and _differ_only_in_scale(old_fault, new_fault) and _rescale(new_fault, old_fault) is None:
            names.append(name)
    return names


def _differ_only_in_scale(old: ScannedFault, new: ScannedFault) -> bool:
    if old.others.get("scale") == new.others.get("scale"):
        return False
    unscaled_old = replace(old, others=old.others | {"scale": None})
    unscaled_new = replace(new, others=new.others | {"scale": None})
    return old.start == 0 and unscaled_old.is_like(unscaled_new)


def _rescale(new: ScannedFault, old: ScannedFault) -> ScannedFault | None:
    """Express a noise or a bias on the scale that it had in the old scan, or give None if that cannot be done.

    Less noise on a channel does no more harm, so a pass holds on the channel that gained least, and a failure on the
    one that gained most. Biases can offset one another, so theirs must have changed in proportion.
    """
    new_scale = np.atleast_1d(new.others.get("scale", 1.0))
    old_scale = np.atleast_1d(old.others.get("scale", 1.0))
    if len(new_scale) != len(old_scale) and 1 not in (len(new_scale), len(old_scale)):
        return None
    new_scale, old_scale = np.broadcast_arrays(new_scale, old_scale)
    acts = old_scale > 0
    if not np.array_equal(acts, new_scale > 0):
        return None
    ratios = new_scale[acts] / old_scale[acts]
    least = float(ratios.min())
    most = float(ratios.max())
    if not new.path.endswith(".std") and most > least * (1 + _SCALE_ROUNDING):
        return None
    return replace(
        new,
        others=old.others,
        unit=old.unit,
        end=new.end * least,
        last_pass=None if new.last_pass is None else new.last_pass * least,
        estimate=None if new.estimate is None else new.estimate * least,
        first_fail=None if new.first_fail is None else new.first_fail * most,
        rates={},
    )


def differ_in_setup(old: Evidence, new: Evidence) -> bool:
    """Say whether two scans have different worlds, or different stacks on their references."""
    old_setup = [old.study.world, old.reference["stack"]]
    new_setup = [new.study.world, new.reference["stack"]]
    return old_setup != new_setup or differ_in_hidden_folders(old_setup, old, new)


def _compare_baselines(old: ScannedMargins, new: ScannedMargins) -> BaselineChange:
    """Compare two baselines. A better one decides nothing if the old scan has margins, since those may be lost."""
    verdict: MarginVerdict = "undecided"
    if old.baseline == "pass" and new.baseline == "fail":
        verdict = "worse"
    elif old.baseline == "fail" and new.baseline == "pass" and not old.faults:
        verdict = "better"
    passes = [old.baseline == "pass", new.baseline == "pass"]
    return BaselineChange(verdict=verdict, passes=passes, is_compared=verdict != "undecided")


def _compare_fault(old: ScannedFault | None, new: ScannedFault | None, tolerated_loss: float) -> MarginChange:
    """Compare a fault that at least one of the scans has."""
    verdict: MarginVerdict = "undecided"
    is_compared = False
    if old and new and _differ_only_in_scale(old, new):
        new = _rescale(new, old) or new
    if old and new and old.is_like(new):
        verdict = _judge_margin(old, new, tolerated_loss)
        is_compared = True

    scanned = [fault for fault in (old, new) if fault]
    last_pass: list[Level | None] = [None, None]
    estimate: list[Level | None] = [None, None]
    first_fail: list[Level | None] = [None, None]
    for side, fault in enumerate((old, new)):
        if fault:
            last_pass[side] = fault.last_pass
            estimate[side] = fault.estimate
            first_fail[side] = fault.first_fail
    return MarginChange(
        verdict=verdict,
        is_compared=is_compared,
        has_effect=any(fault.has_effect for fault in scanned),
        unit=scanned[0].unit,
        last_pass=last_pass,
        estimate=estimate,
        first_fail=first_fail,
    )


def _judge_margin(old: ScannedFault, new: ScannedFault, tolerated_loss: float) -> MarginVerdict:
    if new.distance_passed is not None:
        if old.distance_failed is not None and old.distance_failed <= new.distance_passed:
            return "better"
        if new.distance_passed >= (1 - tolerated_loss) * old.furthest_margin * (1 - _ROUNDING):
            return "equivalent"
    if old.distance_passed is None:
        return "undecided"
    if new.distance_failed is not None and new.distance_failed <= old.distance_passed:
        return "worse"
    is_measured = old.distance_passed > 0 or bool(old.step)
    if is_measured and _repeats_no_worse(old, new):
        return "equivalent"
    return "undecided"


def _repeats_no_worse(old: ScannedFault, new: ScannedFault) -> bool:
    """Say whether the new scan ran just the old one's trials, found the same edge, and did no worse in any trial."""
    if old.last_pass != new.last_pass or old.first_fail != new.first_fail:
        return False
    if old.rates.keys() != new.rates.keys():
        return False
    return all(new.rates[trial] >= rate for trial, rate in old.rates.items())
