"""The answer of `predict`."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from situated.core.text import counted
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
        return pl.DataFrame(self["predictions"])

    def heading(self) -> str:
        return f"Predicted from {self['population']}"

    def caveat(self) -> str:
        return "The intervals hold on average over setups like those that it was fitted on, and not for each one."

    def _weakest(self) -> list[dict[str, Any]]:
        return sorted(self["predictions"], key=lambda each: each["rate"])

    def headline(self) -> list[Element]:
        findings = [
            f"{self.changes.condition(own['arm'])}, "
            f"{own['probe_successes']} of {counted(own['probes'], 'episode')} "
            f"succeeded. About {own['rate']:.0%} of further episodes are expected to succeed, with a "
            f"{100 * self['confidence']:g}% interval of {bounds(own['interval'])}."
            + (" That is too wide to tell much." if own["interval"][1] - own["interval"][0] > 0.5 else "")
            + (" It is unlike the setups that were fitted, so that may not hold." if own["unusual"] else "")
            for own in self._weakest()[:LEADING]
        ]
        return [
            unjudged(
                "Nothing is tested by a prediction",
                "For a verdict, score enough real episodes under a [[require]] table.",
            ),
            [*map(Lead, findings[:1]), *map(Paragraph, findings[1:])],
        ]

    def charts(self) -> Iterator[Chart]:
        found = self._weakest()[:MOST_BARS]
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
                f"{prediction['rate']:.0%}",
                bounds(prediction["interval"]),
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
