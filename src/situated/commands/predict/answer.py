"""The answer of `predict`."""

import polars as pl

from situated.reporting.answer import Answer
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.elements import Element, Heading, Paragraph, Table
from situated.reporting.numbers import bounds


class Prediction(Answer):
    @property
    def table(self) -> pl.DataFrame:
        """A row for each arm of the probes."""
        return pl.DataFrame(self["predictions"])

    def elements(self, everything: bool = False) -> list[Element]:
        found = self["predictions"]
        shown = found if everything else found[:MOST_ARMS_LISTED]
        rows = [
            [
                prediction["arm"],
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
            [
                Heading(f"Predicted from {self['population']}"),
                Table(["arm", "probes succeeded", "expected", f"{100 * self['confidence']:g}% interval", ""], rows),
            ],
            Paragraph(note + (f" --all lists all {len(found):,} arms." if len(shown) < len(found) else "")),
        ]
