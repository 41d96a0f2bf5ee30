"""The answer of `compare`."""

from collections.abc import Iterator
from typing import Any, Self

import polars as pl

from situated.analysis.gate import gate_of
from situated.commands.compare.opening import differences, labels_of, opening
from situated.commands.compare.differences import classes_report, many_report, pair_report
from situated.commands.compare.scan_report import scans_report
from situated.core.errors import FAILED, INCONCLUSIVE
from situated.reporting.answer import Charted
from situated.reporting.changes import Changes
from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import Element


class Comparison(Charted):
    _firsts = Changes()

    def between(self, first: Changes, second: Changes) -> Self:
        """Two runs can give one name to different arms, and their steps can differ in length."""
        self._firsts = first
        return self.about(second)

    @property
    def table(self) -> pl.DataFrame:
        """A row for each lens of one pair, for each of many pairs, or with each arm's class numbers."""
        if "classes" in self:
            rows: dict[str, dict[str, Any]] = {}
            for lens, classes in self["classes"].items():
                for index, members in enumerate(classes):
                    for arm in members:
                        rows.setdefault(arm, {"arm": arm})[lens] = index
            return pl.DataFrame(list(rows.values()))
        if "faults" in self:
            return pl.DataFrame([{"fault": name} | found for name, found in self["faults"].items()], strict=False)
        if "comparisons" in self:
            keys = ("difference", "interval", "p_value", "adjusted_p_value", "verdict", "paired")
            pairs = [
                {"arm": comparison["sides"][1]["arm"]} | {key: comparison.get(key) for key in keys}
                for comparison in self["comparisons"]
            ]
            return pl.DataFrame(pairs, infer_schema_length=None)
        return pl.DataFrame(
            [
                {"lens": name, "equal": lens["equal"], **(lens["witness"] or {})}
                for name, lens in self["lenses"].items()
            ],
            schema={"lens": pl.String, "equal": pl.Boolean, "task": pl.Int64, "seed": pl.Int64, "step": pl.Int64},
        )

    def elements(self, everything: bool = False) -> list[Element]:
        if "classes" in self:
            return classes_report(self, self.changes, everything)
        if "faults" in self:
            return scans_report(self)
        return many_report(self, everything) if "comparisons" in self else pair_report(self)

    def heading(self) -> str:
        if "classes" in self:
            return "Which arms are the same"
        if "faults" in self:
            return "{1} against {0}".format(*self["folders"])
        pairs = self.get("comparisons", [self])
        first, second = labels_of(pairs[0]["sides"])
        is_varied = len({labels_of(pair["sides"])[1] for pair in pairs}) > 1
        return f"{'Each setup' if is_varied else second} against {first}"

    def size(self) -> str:
        return f"A comparison on {self['conditions']['task_family'].partition(': ')[0]}"

    def headline(self) -> list[Element]:
        return opening(self, (self._firsts, self.changes))

    def charts(self) -> Iterator[Chart]:
        return differences(self, self.changes)

    def gated(self) -> "Comparison":
        """With the verdict of `--fail-if worse`, if that was asked for."""
        if self.get("fail_if"):
            gate = gate_of(self)
            self["gate"] = gate.verdict
            self["gate_doubts"] = gate.doubts
        return self

    def exit_code(self) -> int:
        return {"fail": FAILED, "inconclusive": INCONCLUSIVE}.get(self.get("gate", ""), 0)
