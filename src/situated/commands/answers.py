"""Answers for Python callers. Each is a dict with its command's JSON, and prints as that command does."""

from typing import Any

import polars as pl
from rich.console import RenderableType

from situated.commands.blame.answer import blame_report
from situated.commands.calibrate.answer import calibration_report
from situated.commands.check.answer import check_report
from situated.commands.compare.answer import comparison_report
from situated.commands.margin.answer import margin_report
from situated.commands.transfer.answer import prediction_report, transfer_report
from situated.commands.verify.answer import verification_report
from situated.reporting.charts import answer_charts
from situated.reporting.charts.drawing import as_objects
from situated.reporting.console import as_text
from situated.reporting.html import from_rich


class _Answer(dict[str, Any]):
    def _report(self) -> RenderableType:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._report())

    def _repr_html_(self) -> str:
        return from_rich(self._report())


class Check(_Answer):
    def _report(self) -> RenderableType:
        return check_report(self)


class Comparison(_Answer):
    @property
    def table(self) -> pl.DataFrame:
        """A row for each lens of one pair, for each of many pairs, or with each arm's class numbers."""
        if "classes" in self:
            rows: dict[str, dict[str, Any]] = {}
            for lens, classes in self["classes"].items():
                for number, members in enumerate(classes):
                    for arm in members:
                        rows.setdefault(arm, {"arm": arm})[lens] = number
            return pl.DataFrame(list(rows.values()))
        if "comparisons" in self:
            keys = ("difference", "interval", "p_value", "adjusted_p_value", "verdict", "paired")
            pairs = [
                {"arm": each["sides"][1]["arm"]} | {key: each.get(key) for key in keys} for each in self["comparisons"]
            ]
            return pl.DataFrame(pairs, infer_schema_length=None)
        return pl.DataFrame(
            [
                {"lens": name, "equal": lens["equal"], **(lens["witness"] or {})}
                for name, lens in self["lenses"].items()
            ],
            schema={"lens": pl.String, "equal": pl.Boolean, "task": pl.Int64, "seed": pl.Int64, "step": pl.Int64},
        )

    def _report(self) -> RenderableType:
        return comparison_report(self)


class Margin(_Answer):
    @property
    def figures(self) -> dict[str, Any]:
        return as_objects(answer_charts.margin(self))

    @property
    def table(self) -> pl.DataFrame:
        """A row for each value that was tried."""
        paths = [axis["path"] for axis in self["axes"]]
        rows = [
            dict(zip(paths, each["value"] if len(paths) > 1 else [each["value"]], strict=True))
            | {key: each[key] for key in ("verdict", "rate", "bounds", "reason")}
            for each in self["values"]
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def _report(self) -> RenderableType:
        return margin_report(self)


class Blame(_Answer):
    @property
    def figures(self) -> dict[str, Any]:
        return as_objects(answer_charts.blame(self))

    @property
    def table(self) -> pl.DataFrame:
        """A row for each change."""
        return pl.DataFrame([{key: value for key, value in each.items() if key != "edits"} for each in self["changes"]])

    def _report(self) -> RenderableType:
        return blame_report(self)


class Calibration(_Answer):
    @property
    def figures(self) -> dict[str, Any]:
        return as_objects(answer_charts.calibrate(self))

    @property
    def table(self) -> pl.DataFrame:
        """The operating curve: a row for each arm and threshold."""
        return pl.DataFrame(self["curve"], infer_schema_length=None)

    def _report(self) -> RenderableType:
        return calibration_report(self)


class Verification(_Answer):
    def __bool__(self) -> bool:
        return bool(self["ok"])

    def _report(self) -> RenderableType:
        return verification_report(self)


class Transfer(_Answer):
    @property
    def figures(self) -> dict[str, Any]:
        return as_objects(answer_charts.transfer(self))

    @property
    def table(self) -> pl.DataFrame:
        """A row for each predictor, with its mean charge, loss and net."""
        return pl.DataFrame(
            [row | {key: row[key]["mean"] for key in ("charge", "loss", "net")} for row in self["predictors"]]
        )

    def _report(self) -> RenderableType:
        return transfer_report(self)


class Prediction(_Answer):
    @property
    def table(self) -> pl.DataFrame:
        """A row for each arm of the probes."""
        return pl.DataFrame(self["predictions"])

    def _report(self) -> RenderableType:
        return prediction_report(self)
