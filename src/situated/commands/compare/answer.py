"""The answers of `compare`: the public `Comparison`, and a subclass for each of its four kinds."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from typing_extensions import TypeVar

from situated.commands.compare.class_report import lay_out_classes, summarise_classes
from situated.commands.compare.differences import chart_differences, label_sides, summarise_pairs
from situated.commands.compare.findings import (
    ClassFindings,
    ComparisonFindings,
    ManyPairsFindings,
    OnePairFindings,
    TwoScansFindings,
)
from situated.commands.compare.gate_report import describe_rate_gate, describe_scan_gate
from situated.commands.compare.many_report import lay_out_many
from situated.commands.compare.pair_report import lay_out_pair
from situated.commands.compare.scan_report import lay_out_scans, summarise_scans
from situated.core.errors import FAILED, INCONCLUSIVE
from situated.reporting.answer import Charted
from situated.reporting.changes import Changes
from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import Element

C = TypeVar("C", bound=ComparisonFindings, default=Any, covariant=True)

_LENS_COLUMNS = {"lens": pl.String, "equal": pl.Boolean, "task": pl.Int64, "seed": pl.Int64, "step": pl.Int64}
_EXIT_CODE_OF_GATE = {"pass": 0, "fail": FAILED, "inconclusive": INCONCLUSIVE}


class Comparison(Charted[C]):
    """How a second arm, controller, run or scan differs from a first, or which arms are the same.

    `compare` returns it. It prints as `situated compare` does, and is a dict with the keys of that command's JSON.
    The keys depend on what was compared, and every difference is the second side minus the first.

    One pair has the `difference` in success rate, with its `interval`, its `p_value` and a `verdict` of "better",
    "worse", "equivalent" or "undecided". The same keys appear under `autonomous`, `return` and each of the `metrics`. A
    lens is one sense in which two sides can be the same. Each of the `lenses` says whether they are `equal`, with a
    `witness` that locates their first difference.

    Many pairs are listed under `comparisons`, without lenses. With no arm named, `classes` has each lens's lists of
    arms that are the same. Two scans have `faults`, each with a `verdict` and both scans' `last_pass` and `first_fail`.

    With `fail_if="worse"`, the `gate` is "pass", "fail" or "inconclusive", and `gate_doubts` says why it is
    inconclusive.

    Attributes:
        table: A Polars frame with a row for each lens of one pair, for each of many pairs, or for each fault. For
            classes it has a row for each arm, with the number of its class under each lens.
        figures: The Plotly figure of the change in success, by its title. Classes and scans have none.

    Example:
        >>> import situated
        >>> result = situated.run("line")
        >>> mirrored = result.compare("canonical", "coordinated-mirror")
        >>> mirrored["verdict"], mirrored["difference"]
        ('equivalent', 0.0)
        >>> mirrored.table.select("lens", "equal").rows()[:3]
        [('aggregate', True), ('profile', True), ('physical', True)]
        >>> result.compare()["classes"]["physical"][0][:2]
        ['canonical', 'coordinated-mirror']
    """

    _first_changes = Changes()
    """The words for the first side's arms, as `changes` has those for the second's.

    Two runs can give one name to different arms, and their steps can differ in length.
    """

    @property
    def table(self) -> pl.DataFrame:
        """Its findings as a frame, whose rows depend on the kind of comparison."""
        raise NotImplementedError

    def describe_size(self) -> str:
        world, _, _ = self.findings.stated.task_family.partition(": ")
        return f"A comparison on {world}"

    def exit_code(self) -> int:
        gate = self.findings.gate
        if gate is None:
            return 0
        return _EXIT_CODE_OF_GATE[gate.verdict]


class OnePair(Comparison[OnePairFindings]):
    """The comparison of two sides."""

    findings_type = OnePairFindings

    @property
    def table(self) -> pl.DataFrame:
        """A row for each lens, with the task, seed and step at which the sides first differ under it."""
        rows = []
        for name, lens in self.findings.lenses.items():
            row = {"lens": name, "equal": lens.equal}
            if lens.witness:
                row.update(lens.witness.to_json())
            rows.append(row)
        return pl.DataFrame(rows, schema=_LENS_COLUMNS)

    def heading(self) -> str:
        labels = label_sides(self.findings.pair)
        return f"{labels.second} against {labels.first}"

    def headline(self) -> list[Element]:
        return [
            describe_rate_gate(self.findings.gate, self.findings.allowance.margin),
            summarise_pairs([self.findings.pair], self._first_changes, self.changes),
        ]

    def elements(self, everything: bool = False) -> list[Element]:
        return lay_out_pair(self.findings)

    def charts(self) -> Iterator[Chart]:
        yield chart_differences([self.findings.pair], self.findings.confidence, self.changes)


class ManyPairs(Comparison[ManyPairsFindings]):
    """The comparison of every other arm with one, or of each arm with itself on another side."""

    findings_type = ManyPairsFindings

    @property
    def table(self) -> pl.DataFrame:
        """A row for each pair, with the second side's arm and the difference in success."""
        rows = [
            {
                "arm": pair.sides[1].arm,
                "difference": pair.success.difference,
                "interval": pair.success.interval,
                "p_value": pair.success.p_value,
                "adjusted_p_value": pair.success.adjusted_p_value,
                "verdict": pair.success.verdict,
                "paired": pair.paired,
            }
            for pair in self.findings.comparisons
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def heading(self) -> str:
        labels = [label_sides(pair) for pair in self.findings.comparisons]
        first, second = labels[0]
        if any(other.second != second for other in labels):
            return f"Each setup against {first}"
        return f"{second} against {first}"

    def headline(self) -> list[Element]:
        return [
            describe_rate_gate(self.findings.gate, self.findings.allowance.margin),
            summarise_pairs(self.findings.comparisons, self._first_changes, self.changes),
        ]

    def elements(self, everything: bool = False) -> list[Element]:
        return lay_out_many(self.findings, everything)

    def charts(self) -> Iterator[Chart]:
        yield chart_differences(self.findings.comparisons, self.findings.confidence, self.changes)


class ArmClasses(Comparison[ClassFindings]):
    """The arms of one run, sorted into classes under each lens."""

    findings_type = ClassFindings

    @property
    def table(self) -> pl.DataFrame:
        """A row for each arm, with the number of its class under each lens."""
        rows: dict[str, dict[str, str | int]] = {}
        for lens, classes in self.findings.classes.items():
            for class_number, members in enumerate(classes):
                for arm in members:
                    row = rows.setdefault(arm, {"arm": arm})
                    row[lens] = class_number
        return pl.DataFrame(list(rows.values()))

    def heading(self) -> str:
        return "Which arms are the same"

    def headline(self) -> list[Element]:
        return [summarise_classes(self.findings)]

    def elements(self, everything: bool = False) -> list[Element]:
        return lay_out_classes(self.findings, self.changes, everything)


class TwoScans(Comparison[TwoScansFindings]):
    """The comparison of two scans, fault by fault."""

    findings_type = TwoScansFindings

    @property
    def table(self) -> pl.DataFrame:
        """A row for each fault, with the keys that it has in the JSON."""
        rows = [{"fault": name, **change.to_json()} for name, change in self.findings.faults.items()]
        return pl.DataFrame(rows, strict=False)

    def heading(self) -> str:
        old_folder, new_folder = self.findings.folders
        return f"{new_folder} against {old_folder}"

    def headline(self) -> list[Element]:
        return [describe_scan_gate(self.findings.gate, self.findings.allowance.margin), summarise_scans(self.findings)]

    def elements(self, everything: bool = False) -> list[Element]:
        return [lay_out_scans(self.findings)]


_KINDS: tuple[type[Comparison], ...] = (OnePair, ManyPairs, ArmClasses, TwoScans)


def make_comparison(findings: ComparisonFindings, first_changes: Changes, second_changes: Changes) -> Comparison:
    """Make the kind of answer that has such findings. The changes have the words for each side's arms."""
    kind = next(kind for kind in _KINDS if isinstance(findings, kind.findings_type))
    comparison = kind.from_findings(findings).set_changes(second_changes)
    comparison._first_changes = first_changes
    return comparison
