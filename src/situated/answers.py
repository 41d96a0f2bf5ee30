"""Answers for Python callers. Each is a dict with its command's JSON, and prints as that command does."""

from typing import Any

import polars as pl

from situated.reporting.blame import blame_report
from situated.reporting.calibration import calibration_report
from situated.reporting.check import check_report
from situated.reporting.comparison import comparison_report
from situated.reporting.console import as_text
from situated.reporting.margin import margin_report
from situated.reporting.transfer import prediction_report, transfer_report
from situated.reporting.verification import verification_report


class Check(dict[str, Any]):
    def __repr__(self) -> str:
        return as_text(check_report(self))


class Comparison(dict[str, Any]):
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

    def __repr__(self) -> str:
        return as_text(comparison_report(self))


class Margin(dict[str, Any]):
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

    def __repr__(self) -> str:
        return as_text(margin_report(self))


class Blame(dict[str, Any]):
    @property
    def table(self) -> pl.DataFrame:
        """A row for each change."""
        return pl.DataFrame([{key: value for key, value in each.items() if key != "edits"} for each in self["changes"]])

    def __repr__(self) -> str:
        return as_text(blame_report(self))


class Calibration(dict[str, Any]):
    @property
    def table(self) -> pl.DataFrame:
        """The operating curve: a row for each arm and threshold."""
        return pl.DataFrame(self["curve"], infer_schema_length=None)

    def __repr__(self) -> str:
        return as_text(calibration_report(self))


class Verification(dict[str, Any]):
    def __bool__(self) -> bool:
        return bool(self["ok"])

    def __repr__(self) -> str:
        return as_text(verification_report(self))


class Transfer(dict[str, Any]):
    @property
    def table(self) -> pl.DataFrame:
        """A row for each predictor, with its mean charge, loss and net."""
        return pl.DataFrame(
            [row | {key: row[key]["mean"] for key in ("charge", "loss", "net")} for row in self["predictors"]]
        )

    def __repr__(self) -> str:
        return as_text(transfer_report(self))


class Prediction(dict[str, Any]):
    @property
    def table(self) -> pl.DataFrame:
        """A row for each arm of the probes."""
        return pl.DataFrame(self["predictions"])

    def __repr__(self) -> str:
        return as_text(prediction_report(self))
