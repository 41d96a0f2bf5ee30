"""What a gate found, as typed records."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from situated.analysis.conditions import StatedConditions
from situated.analysis.scans.criterion import Criterion
from situated.analysis.scans.edges import name_arm
from situated.analysis.scans.keeping import MarginTrials, Ruling
from situated.analysis.scans.pairs import RateChange
from situated.analysis.stats.terms import Verdict
from situated.commands.scan.fault_findings import FaultRange
from situated.commands.scan.findings import Baseline, Service
from situated.core.records import Record, inline


@dataclass(frozen=True, kw_only=True)
class OldScanName(Record):
    """Which scan a gate was held against."""

    folder: str
    name: str
    controller: str
    seal: str
    """The last checksum of its ledger."""
    last_seed: int
    """The gate's own attempts are on later seeds."""


@dataclass(frozen=True, kw_only=True)
class GatedMargin(Record):
    """Whether one fault's margin is kept."""

    ruling: Ruling = inline()
    trials: MarginTrials = inline()


@dataclass(frozen=True, kw_only=True)
class GatedRate(Record):
    """Whether the rate of the reference, or in service, is kept."""

    ruling: Ruling = inline()
    change: RateChange = inline()


def list_faults(faults: Mapping[str, GatedMargin], verdict: str) -> list[str]:
    """Name the faults that have one verdict."""
    return [name for name, fault in faults.items() if fault.ruling.verdict == verdict]


@dataclass(frozen=True, kw_only=True)
class Gate(Record):
    """How the new controller stands to the old scan."""

    verdict: Verdict
    worse: list[str]
    """The faults whose margins are shown to be lower."""
    undecided: list[str]
    left_out: list[str]
    """The old scan's faults that `--only` does not name."""
    margin: float
    """The share of each margin that may be lost."""
    against: OldScanName
    reference: GatedRate
    service: GatedRate | None
    """None if the old scan draws nothing in service, or if the gate stopped at the reference."""
    faults: dict[str, GatedMargin]

    def list_failing_arms(self) -> list[str]:
        """Name the arm of each failure that makes a fault worse."""
        failures = ((name, self.faults[name].trials.first_fail) for name in self.worse)
        return [name_arm(name, value) for name, value in failures if value is not None]


@dataclass(frozen=True, kw_only=True)
class GateFindings(Record):
    """The answer of `scan --against`. A field means what it does in a scan's, and the standard is the old scan's."""

    name: str
    controller: str
    gate: Gate
    verdict: Verdict | None
    """Whether the new controller is fit for service, which has no bearing on the gate."""
    requirement: str
    success_at_least: int | float
    assisted: bool
    confidence: float
    level: float
    most_seeds: int
    standard: Literal["rate", "loss"]
    loss: float | None
    baseline: Baseline
    stopped_because: str | None
    service: Service | None
    faults: dict[str, FaultRange]
    """The old scan's faults. A gate finds no margins of its own."""
    unexamined: list[str]
    episodes: int
    warnings: list[str]
    stated: StatedConditions = inline()

    @property
    def criterion(self) -> Criterion:
        """What a level must achieve."""
        return Criterion(self.success_at_least, self.loss)
