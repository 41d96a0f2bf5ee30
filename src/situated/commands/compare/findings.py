"""What each of the four kinds of comparison finds, as typed records."""

from dataclasses import dataclass
from typing import Literal

from situated.analysis.conditions import StatedConditions
from situated.analysis.gate import Gate, judge_margins, judge_rates
from situated.analysis.margin_comparison import ScanChange
from situated.analysis.pair_findings import PairComparison
from situated.analysis.step_lenses import LensFinding
from situated.commands.compare.gate_report import describe_doubt
from situated.core.records import Json, Record, inline, optional


@dataclass(frozen=True, kw_only=True)
class Successes(Record):
    """How many of one side's episodes succeeded without help, and how many with it."""

    autonomous: int
    assisted: int


@dataclass(frozen=True, kw_only=True)
class Allowance(Record):
    """How large a change still counts as equivalent, and whether a larger loss is to fail a gate."""

    margin: float | None
    """A difference in a rate, or a share of a scan's margin. A gate always has one."""
    fail_if: Literal["worse"] | None = optional()

    @property
    def gate_margin(self) -> float | None:
        """The loss that the gate tolerates, or None if there is no gate."""
        return self.margin if self.fail_if else None


class _Findings(Record):
    """What all comparisons share: a gate's verdict follows from their fields, and closes their JSON."""

    @property
    def gate(self) -> Gate | None:
        """The verdict of `--fail-if worse`, or None if that was not asked for."""
        return None

    def to_json(self) -> Json:
        keys = super().to_json()
        if gate := self.gate:
            keys["gate"] = gate.verdict
            keys["gate_doubts"] = [describe_doubt(doubt) for doubt in gate.doubts]
        return keys


@dataclass(frozen=True, kw_only=True)
class OnePairFindings(_Findings):
    """How two sides differ, in their rates and means and under each lens."""

    controller: str
    """The first side's controller."""
    arms: list[str]
    episodes: int
    """The episodes on each arm of the first run.

    Where arms stopped early, it is the smaller of the two sides' counts.
    """
    successes: list[Successes]
    lenses: dict[str, LensFinding]
    pair: PairComparison = inline()
    confidence: float
    allowance: Allowance = inline()
    warnings: list[str]
    stated: StatedConditions = inline()

    @property
    def gate(self) -> Gate | None:
        margin = self.allowance.gate_margin
        if margin is None:
            return None
        return judge_rates([self.pair], margin)


@dataclass(frozen=True, kw_only=True)
class ManyPairsFindings(_Findings):
    """How every other arm differs from one, or each arm from itself under another controller or in another run."""

    comparisons: list[PairComparison]
    confidence: float
    allowance: Allowance = inline()
    warnings: list[str]
    stated: StatedConditions = inline()
    not_compared: list[str] | None = optional()
    """Where each arm is compared with itself, the arms that only one side has."""

    @property
    def gate(self) -> Gate | None:
        margin = self.allowance.gate_margin
        if margin is None:
            return None
        return judge_rates(self.comparisons, margin, self.not_compared or ())


@dataclass(frozen=True, kw_only=True)
class ClassFindings(_Findings):
    """Which of a run's arms are the same."""

    controller: str
    classes: dict[str, list[list[str]]]
    """By lens, the classes of arms that are the same under it."""
    warnings: list[str]
    stated: StatedConditions = inline()


@dataclass(frozen=True, kw_only=True)
class TwoScansFindings(_Findings):
    """How each margin changed from one scan to another."""

    folders: list[str]
    faults: dict[str, ScanChange]
    allowance: Allowance = inline()
    warnings: list[str]
    stated: StatedConditions = inline()
    """The conditions of the second scan."""

    @property
    def gate(self) -> Gate | None:
        if not self.allowance.fail_if:
            return None
        return judge_margins(self.faults)


ComparisonFindings = OnePairFindings | ManyPairsFindings | ClassFindings | TwoScansFindings
