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
                each["arm"],
                f"{each['probe_successes']} of {each['probes']}",
                f"{each['rate']:.0%}",
                bounds(each["interval"]),
                "UNUSUAL" * each["unusual"],
            ]
            for each in shown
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
            Paragraph(note + f" --all lists all {len(found):,} arms." * (len(shown) < len(found))),
        ]
