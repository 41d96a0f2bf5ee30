"""The answer of `predict`."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from situated.analysis.conditions import StatedConditions
from situated.core.records import Record, as_json, inline
from situated.core.text import format_count
from situated.populations.findings import ArmPrediction, PredictedArm, UnusualArm
from situated.reporting.answer import Charted
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.charts import drawing
from situated.reporting.charts.bars import make_bar_figure, make_bars
from situated.reporting.charts.drawing import Chart
from situated.reporting.charts.run import MOST_BARS
from situated.reporting.elements import (
    MOST_LEADING_FINDINGS,
    ArmName,
    Element,
    Lead,
    Paragraph,
    Table,
    state_no_verdict,
)
from situated.reporting.numbers import format_rate_interval


@dataclass(frozen=True, kw_only=True)
class PredictionFindings(Record):
    """What `predict` finds for the arms of some probes."""

    population: str
    """The name of the population's study."""
    stacks: int
    held_out: int
    """How many held-out episodes each stack has. A predicted rate is a share of those."""
    confidence: float
    predictions: list[ArmPrediction]
    warnings: list[str]
    stated: StatedConditions = inline()

    @property
    def weakest_first(self) -> list[PredictedArm]:
        """The arms that have a prediction, from the lowest rate up."""
        predicted = [prediction for prediction in self.predictions if isinstance(prediction, PredictedArm)]
        return sorted(predicted, key=lambda prediction: prediction.rate)

    @property
    def unusual_arms(self) -> list[UnusualArm]:
        return [prediction for prediction in self.predictions if isinstance(prediction, UnusualArm)]


def _format_row(prediction: ArmPrediction) -> list[str | Element]:
    name = ArmName(prediction.arm)
    successes = f"{prediction.probe_successes} of {prediction.probes}"
    if isinstance(prediction, UnusualArm):
        return [name, successes, "-", "-", "UNUSUAL"]
    return [name, successes, f"{prediction.rate:.0%}", format_rate_interval(prediction.interval), ""]


class Prediction(Charted[PredictionFindings]):
    """The success rates that are expected of new stacks, with intervals. It gives no verdict.

    `predict` returns it. It prints as `situated predict` does, and is a dict with the keys of that command's JSON:

    - `population` names the population's study, `stacks` counts its stacks, and `held_out` the episodes of each.
    - `confidence` is the confidence level of the intervals.
    - `predictions` has for each `arm` its number of `probes` and of `probe_successes`, the expected `rate` of
      autonomous successes, and its `interval`. The rate and the interval are None if the arm is `unusual`, which means
      that its probes are unlike the population's.

    Attributes:
        table: A Polars frame of the `predictions`, with a row for each arm.
        figures: A Plotly figure of the expected rates, unless every arm is unusual.

    Example:
        >>> import situated
        >>> population = situated.run("nine-cells", set={"sample.count": 200})
        >>> probes = situated.run("nine-cells", set={"sample.count": 2, "sample.seed": 5})
        >>> situated.predict(population, probes).table.columns
        ['arm', 'probes', 'probe_successes', 'rate', 'interval', 'unusual']
    """

    findings_type = PredictionFindings

    @property
    def table(self) -> pl.DataFrame:
        """A row for each arm of the probes."""
        return pl.DataFrame(as_json(self.findings.predictions), infer_schema_length=None)

    @property
    def _interval_name(self) -> str:
        return f"{100 * self.findings.confidence:g}% interval"

    def heading(self) -> str:
        return f"Predicted from {self.findings.population}"

    def caveat(self) -> str:
        return "The intervals hold on average over setups like those that it was fitted on, and not for each one."

    def _describe(self, prediction: ArmPrediction) -> str:
        """Say how an arm's probes went, and what is expected of it."""
        successes = f"{prediction.probe_successes} of {format_count(prediction.probes, 'episode')}"
        words = f"{self.changes.open_sentence(prediction.arm)}, {successes} succeeded."
        if isinstance(prediction, UnusualArm):
            return f"{words} It is unlike the setups that were fitted, so nothing is predicted."
        words += (
            f" About {prediction.rate:.0%} of further episodes are expected to succeed, with a "
            f"{self._interval_name} of {format_rate_interval(prediction.interval)}."
        )
        if prediction.verdict == "too wide":
            words += " That is too wide to tell much."
        return words

    def headline(self) -> list[Element]:
        ranked: list[ArmPrediction] = [*self.findings.weakest_first, *self.findings.unusual_arms]
        paragraphs: list[Element] = []
        for place, prediction in enumerate(ranked[:MOST_LEADING_FINDINGS]):
            style = Lead if place == 0 else Paragraph
            paragraphs.append(style(self._describe(prediction)))
        no_verdict = state_no_verdict(
            "Nothing is tested by a prediction", "For a verdict, score enough real episodes under a [[require]] table."
        )
        return [no_verdict, paragraphs]

    def elements(self, everything: bool = False) -> list[Element]:
        findings = self.findings
        shown = findings.predictions
        if not everything:
            shown = shown[:MOST_ARMS_LISTED]
        header = ["arm", "probes succeeded", "expected", self._interval_name, ""]
        note = (
            f"The interval is for the share of autonomous successes in the {findings.held_out:,} held-out episodes. It "
            f"holds on average over stacks like the population's {findings.stacks:,}, and not for each one."
        )
        if len(shown) < len(findings.predictions):
            note += f" --all lists all {len(findings.predictions):,} arms."
        return [Table(header, [_format_row(prediction) for prediction in shown]), Paragraph(note)]

    def charts(self) -> Iterator[Chart]:
        shown = self.findings.weakest_first[:MOST_BARS]
        if not shown:
            return
        rates = [prediction.rate for prediction in shown]
        whiskers = drawing.make_whiskers(rates, [prediction.interval for prediction in shown])
        bars = [make_bars("expected", rates, {"color": drawing.BLUE}, error_x=whiskers)]
        names = [prediction.arm for prediction in shown]
        labels = [f"{rate:.0%}" for rate in rates]
        figure = make_bar_figure(names, bars, drawing.make_share_axis(), labels, self.changes)
        yield Chart("Expected success", figure, f"The whisker is the {self._interval_name}.")
