"""The answer of `predict`."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from situated.core.text import format_count
from situated.reporting.answer import Charted
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import Chart
from situated.reporting.charts.run import MOST_BARS
from situated.reporting.elements import (
    LEADING,
    ArmName,
    Element,
    Lead,
    Paragraph,
    Table,
    unjudged,
)
from situated.reporting.numbers import bounds


class Prediction(Charted):
    @property
    def table(self) -> pl.DataFrame:
        """A row for each arm of the probes."""
        return pl.DataFrame(self["predictions"], infer_schema_length=None)

    def heading(self) -> str:
        return f"Predicted from {self['population']}"

    def caveat(self) -> str:
        return "The intervals hold on average over setups like those that it was fitted on, and not for each one."

    def _weakest(self) -> list[dict[str, Any]]:
        usual = [prediction for prediction in self["predictions"] if not prediction["unusual"]]
        return sorted(usual, key=lambda prediction: prediction["rate"])

    def _finding(self, prediction: dict[str, Any]) -> str:
        seen = f"{prediction['probe_successes']} of {format_count(prediction['probes'], 'episode')}"
        words = f"{self.changes.open_sentence(prediction['arm'])}, {seen} succeeded."
        if prediction["unusual"]:
            return f"{words} It is unlike the setups that were fitted, so nothing is predicted."
        low, high = prediction["interval"]
        words += (
            f" About {prediction['rate']:.0%} of further episodes are expected to succeed, with a "
            f"{100 * self['confidence']:g}% interval of {bounds(prediction['interval'])}."
        )
        return words + (" That is too wide to tell much." if high - low > 0.5 else "")

    def headline(self) -> list[Element]:
        unusual = [prediction for prediction in self["predictions"] if prediction["unusual"]]
        findings = [self._finding(prediction) for prediction in [*self._weakest(), *unusual][:LEADING]]
        return [
            unjudged(
                "Nothing is tested by a prediction",
                "For a verdict, score enough real episodes under a [[require]] table.",
            ),
            [*map(Lead, findings[:1]), *map(Paragraph, findings[1:])],
        ]

    def charts(self) -> Iterator[Chart]:
        found = self._weakest()[:MOST_BARS]
        if not found:
            return
        rates = [own["rate"] for own in found]
        spread = drawing.whiskers(rates, [own["interval"] for own in found])
        data, ends = (
            [drawing.bar("expected", rates, {"color": drawing.BLUE}, error_x=spread)],
            map("{:.0%}".format, rates),
        )
        drawn = drawing.rows_of_bars(
            [own["arm"] for own in found], data, drawing.share_axis(), list(ends), self.changes
        )
        yield Chart("Expected success", drawn, f"The whisker is the {100 * self['confidence']:g}% interval.")

    def elements(self, everything: bool = False) -> list[Element]:
        found = self["predictions"]
        shown = found if everything else found[:MOST_ARMS_LISTED]
        rows: list[list[str | Element]] = [
            [
                ArmName(prediction["arm"]),
                f"{prediction['probe_successes']} of {prediction['probes']}",
                "-" if prediction["unusual"] else f"{prediction['rate']:.0%}",
                "-" if prediction["unusual"] else bounds(prediction["interval"]),
                ("UNUSUAL" if prediction["unusual"] else ""),
            ]
            for prediction in shown
        ]
        note = (
            f"The interval is for the share of autonomous successes in the {self['held_out']:,} held-out episodes. It "
            "holds on "
            f"average over stacks like the population's {self['stacks']:,}, and not for each one."
        )
        return [
            Table(["arm", "probes succeeded", "expected", f"{100 * self['confidence']:g}% interval", ""], rows),
            Paragraph(note + (f" --all lists all {len(found):,} arms." if len(shown) < len(found) else "")),
        ]
