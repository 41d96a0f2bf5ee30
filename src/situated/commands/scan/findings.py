"""What a scan found, as typed records. Nothing here depends on how the search went about it."""

from dataclasses import dataclass
from typing import Literal

from situated.analysis.conditions import StatedConditions
from situated.analysis.scans.causes import Cause
from situated.analysis.scans.criterion import Criterion
from situated.analysis.scans.edges import Edge, Stretches, Value
from situated.analysis.scans.rate_tests import SequentialTest
from situated.analysis.scans.service import Counts
from situated.analysis.stats.terms import Interval, Verdict
from situated.commands.scan.command_rows import CommandRow
from situated.commands.scan.fault_findings import FaultMargin
from situated.commands.scan.training import TrainingRange
from situated.core.component import StackChanges
from situated.core.records import OMITTED, Omitted, Record, inline, optional

_LEAST_RATE = 0.2
"""A reference that succeeds less often than this gets no margins."""


@dataclass(frozen=True, kw_only=True)
class WorstEpisode(Record):
    """The episode in which the reference did worst."""

    task: int
    seed: int
    outcome: str
    why: str | None


@dataclass(frozen=True, kw_only=True)
class Baseline(Record):
    """How the reference did with no fault added."""

    verdict: Verdict
    value: float | None
    """The share of its episodes that succeeded."""
    bounds: Interval | None
    """Two one-sided bounds on that share. None if nothing is random, or if no test applies."""
    episodes: int
    decided_at: int | Omitted | None = OMITTED
    """After how many episodes the verdict was reached, or None if none was."""
    reason: str | None
    """What keeps its episodes from showing a pass, if anything but their outcomes does."""
    worst: WorstEpisode | Omitted | None = OMITTED
    """Omitted if it passes, and None if no episode failed."""
    causes: list[str] | None = optional()
    """Why it may not have passed, in sentences."""
    failed_by: dict[str, int] | None = optional()
    """How many episodes failed in each way. Release 0.2 lacks it, as it does `on`."""
    on: Stretches | None = optional()
    """Its seeds."""

    @property
    def is_withheld(self) -> bool:
        """Whether something other than its rate keeps it from having a verdict."""
        return self.verdict == "inconclusive" and self.reason is not None

    @property
    def can_be_scanned(self) -> bool:
        """Whether it passes, or at least succeeds often enough to have margins."""
        return self.verdict == "pass" or (not self.is_withheld and (self.value or 0) >= _LEAST_RATE)


@dataclass(frozen=True, kw_only=True)
class ServiceRange(Record):
    """One parameter that is drawn in service, uniformly from `low` to `high`."""

    path: str
    faults: list[str]
    """The one or two faults that are its sides."""
    unit: str
    low: Value
    high: Value


@dataclass(frozen=True, kw_only=True)
class Service(Record):
    """How the controller did with every fault drawn from its range at once. Without a range, it has no episodes."""

    counts: Counts = inline()
    causes: list[Cause]
    """The faults that are shown to cause its failures, the worst first. They are sought only if it does not pass."""
    fall_causes: list[Cause]
    """Those that are shown to cause its falls. They are sought apart only if it has many, and other failures too."""
    suspects: list[Cause]
    """The faults whose absence rescued some failures, but is not shown to have done more than any change would."""
    ranges: list[ServiceRange]
    changes: StackChanges
    """The drawn faults, as changes to the reference's stack."""
    without: list[str]
    """The faults that are not drawn. Most have no expected level, and `left_out` has the reasons for any others."""
    left_out: dict[str, str]
    verdict: Verdict | None
    """What its own episodes show, by `test`."""
    test: SequentialTest | None
    interval_level: float | None
    """The chance that the interval misses the true rate."""
    arm: str
    """The name of its arm in the evidence."""
    on: Stretches
    """Its seeds."""


@dataclass(frozen=True, kw_only=True)
class Budget(Record):
    """How far every service range can be stretched at once."""

    share: Value
    """The largest multiple of the ranges that is shown to pass, or 0."""
    changes: StackChanges
    """The ranges at that multiple, as changes to the reference's stack."""
    values: dict[str, Value]
    """By fault, the end of its range at that multiple."""
    edge: Edge = inline()

    @property
    def first_fail(self) -> Value | None:
        return self.edge.first_fail


@dataclass(frozen=True, kw_only=True)
class Margins(Record):
    """What a scan of any release holds."""

    name: str
    """The study's name."""
    controller: str
    requirement: str
    """What a value must have to pass, in words."""
    success_at_least: int | float
    assisted: bool
    confidence: float
    level: float | None = optional()
    """The chance of a false claim, which is less than `1 - confidence` if seeds were added. Release 0.2 lacks it."""
    most_seeds: int | None = optional()
    """The most seeds that any value could be given. Release 0.2 lacks it."""
    baseline: Baseline
    faults: dict[str, FaultMargin]
    """Each fault's margin, by its name. It is empty if the scan stopped at the reference."""
    weakest: list[str]
    """The faults that have an effect, as `rank_weakest_first` orders them."""
    episodes: int
    """How many episodes were run, including those in side folders."""
    warnings: list[str]
    stated: StatedConditions = inline()
    file: str | None = optional()
    """Where the budget was written. It is added after the answer is stored, so a stored one lacks it."""


def decide_fitness(baseline: Baseline, service: Service | None, *, has_gaps: bool) -> Verdict | None:
    """Say whether a controller is fit for service, or give None if no fault has an expected level.

    Args:
        baseline: How the reference did.
        service: How it did in service, unless the scan stopped before that.
        has_gaps: Whether some fault that may matter could not be tried.
    """
    if baseline.verdict == "fail":
        return "fail"
    if service is None:
        # A reference that is good enough to scan stops it only if it is a robot that does not follow its commands.
        return "fail" if baseline.can_be_scanned else "inconclusive"
    if service.left_out and service.verdict != "fail":
        return "inconclusive"
    if has_gaps and service.verdict == "pass":
        return "inconclusive"
    return service.verdict


@dataclass(frozen=True, kw_only=True)
class ScanFindings(Margins):
    """The answer of `scan`."""

    verdict: Verdict | None
    """Whether it is fit for service, as `decide_fitness` gives it."""
    standard: Literal["rate", "loss"]
    """What a margin or the budget must keep: the success rate that was asked for, or most of the reference's own."""
    loss: float | None
    """Under the standard "loss", the share of the reference's rate that may be lost."""
    stopped_because: str | None
    """Why nothing was scanned, in a sentence, if that is so."""
    service: Service | None
    untried: dict[str, str]
    """By name, why each built-in fault was left out."""
    unexamined: list[str]
    """Those of them that may matter and that the user did not drop, so that there can be no pass."""
    budget: Budget | None
    commands: list[CommandRow] | None
    """For a robot whose commands are drawn, the speed that it makes under each of some steady ones."""
    train: list[TrainingRange] | None
    """For a robot, the service ranges as its trainer would be told them."""
    fail_if: Literal["unfit"] | None = optional()
    service_file: str | None = optional()
    """Where the service's stack was written. A stored answer lacks it, as it does `file`."""

    @property
    def criterion(self) -> Criterion:
        """What a margin or the budget must achieve."""
        return Criterion(self.success_at_least, self.loss)
