"""The answer of `blame`."""

from collections.abc import Iterator, Mapping

import polars as pl

from situated.analysis.stats.terms import Interval
from situated.analysis.summary import Summary
from situated.commands.blame.claims import list_claims
from situated.commands.blame.findings import BlameFindings
from situated.commands.blame.tables import list_failing_sets, tabulate_interactions, tabulate_metric, tabulate_parts
from situated.evidence.beside import Question
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims, StoredAnswer
from situated.reporting.charts import drawing
from situated.reporting.charts.bars import make_bar_figure, make_bars
from situated.reporting.charts.drawing import GREY, INK, RED, Chart
from situated.reporting.elements import MOST_LEADING_FINDINGS, Element, Lead, Paragraph, Verdict
from situated.reporting.numbers import format_percent, format_points
from situated.reporting.phrases import join_with_and

_MOST_BARS = 20
_MOST_NAMED = 4
"""The most changes that one sentence names."""
_TIE = 1e-12
"""Shapley values that differ by less than this differ only by rounding."""


class Blame(StoredAnswer[BlameFindings]):
    """How an arm's loss of success is shared among its changes. It is a dict with the JSON of `situated blame`.

    `rates` has the success rates of the reference and of the arm, and `loss` is their difference. Each of `changes` has
    the loss that it causes `alone`, its `shapley` value with an `interval`, and that value's `share` of the loss, which
    is None unless the data show a loss. `interactions` says how each pair acts together, and `smallest_failing` has the
    smallest sets of changes that are shown to fail the requirement. `metrics` attributes the change in each metric's
    mean in the same way, if the study has any.

    Attributes:
        table: A Polars frame with a row for each change.
        figures: The report's Plotly figures, by title.

    Example:
        >>> import situated
        >>> situated.blame("line", "sensor-mismatch").table.select("change", "shapley", "share").rows()
        [('sensor.recode', 1.0, 1.0)]
    """

    findings_type = BlameFindings
    question = Question("blame")
    title = "Blame"

    @property
    def table(self) -> pl.DataFrame:
        """A row for each change, with the columns `change`, `alone`, `shapley`, `interval` and `share`."""
        rows = [change.to_json() for change in self.findings.changes]
        for row in rows:
            del row["edits"]
        return pl.DataFrame(rows)

    def heading(self) -> str:
        return f"{self.findings.name}: what {self.findings.arm} loses, and to what"

    def headline(self) -> list[Element]:
        sentences = [*self._list_caveats(), self._describe_largest_part(), *self._describe_single_changes()]
        return [self._state_verdict(), [Lead(self._describe_loss()), *map(Paragraph, sentences)]]

    def elements(self, everything: bool = False) -> list[Element]:
        findings = self.findings
        elements = [tabulate_parts(findings), tabulate_interactions(findings), list_failing_sets(findings)]
        if findings.metrics:
            elements += [tabulate_metric(metric, shares) for metric, shares in findings.metrics.items()]
        return elements

    def charts(self) -> Iterator[Chart]:
        changes = sorted(self.findings.changes, key=lambda change: -abs(change.shapley))[:_MOST_BARS]
        parts = [100 * change.shapley for change in changes]
        whiskers = drawing.make_whiskers(parts, [_to_points(change.interval) for change in changes])
        bars = make_bars("its part of the loss", parts, {"color": RED}, error_x=whiskers)
        losses_alone = [100 * change.alone for change in changes]
        marks = drawing.make_series("its loss alone", losses_alone, range(len(changes)), INK, "diamond-open")
        figure = make_bar_figure(
            [change.change for change in changes],
            [bars, marks | {"mode": "markers"}],
            drawing.make_axis("points of success lost", zeroline=True, zerolinecolor=GREY),
            [format_points(change.shapley) for change in changes],
            self.changes,
        )
        yield Chart("Each change's part of the loss", figure)

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        return list_claims(self.findings, evidence, summary)

    def _describe_change(self, name: str) -> str:
        """Say what a change does, or give its name if its arm has no words."""
        if description := self.changes(name):
            return description
        return name

    def _state_verdict(self) -> Element:
        findings = self.findings
        if findings.verdict == "none":
            words = f"No change, and no set of them, is shown to be why it would miss {findings.requirement}."
            return Verdict(words, findings.verdict)
        smallest = min(findings.smallest_failing, key=lambda failing: (len(failing.changes), failing.rate))
        if len(smallest.changes) > _MOST_NAMED:
            culprits = f"{len(smallest.changes)} of the changes"
        else:
            culprits = " plus ".join(map(self._describe_change, smallest.changes))
        return Verdict(f"With only {culprits}, it already misses {findings.requirement}.", findings.verdict)

    def _describe_loss(self) -> str:
        findings = self.findings
        if len(findings.changes) > _MOST_NAMED:
            changes = f"all {len(findings.changes)} changes"
        else:
            changes = " plus ".join(self._describe_change(change.change) for change in findings.changes)
        measure = "success" if findings.assisted else "success without help"
        before, after = map(format_percent, findings.rates)
        movement = f"goes from {before} to {after}"
        if before == after:
            movement = f"stays at {after}"
        return f'With {changes} ("{findings.arm}"), {measure} {movement}.'

    def _list_caveats(self) -> Iterator[str]:
        if self.findings.basis == "repeated":
            yield "The episodes repeat one another, so these figures are those of a few, and support no verdict."
        if self.findings.undecided_episodes:
            yield (
                "Some episodes ended in error or could not be scored. The figures count them as no success, and the "
                "intervals and verdicts allow for either outcome."
            )

    def _describe_largest_part(self) -> str:
        findings = self.findings
        if not findings.is_shared:
            return "The data show no loss to share out."
        largest = max(change.shapley for change in findings.changes)
        worst = [change.change for change in findings.changes if change.shapley > largest - _TIE]
        culprits = join_with_and([self._describe_change(name) for name in worst[:_MOST_NAMED]])
        if len(worst) > 1:
            culprits = f"each of {culprits}"
        return f"The largest part of that loss, {format_points(largest)} percentage points, is due to {culprits}."

    def _describe_single_changes(self) -> Iterator[str]:
        """Give the success rate with each of the worst few changes alone."""
        findings = self.findings
        if findings.is_shared:
            worst_first = sorted(findings.changes, key=lambda change: -change.shapley)
        else:
            worst_first = sorted(findings.changes, key=lambda change: -change.alone)
        for change in worst_first[:MOST_LEADING_FINDINGS]:
            rate = format_percent(findings.rate_after(change.alone))
            yield f"With only {self._describe_change(change.change)}, success is {rate}."


def _to_points(interval: Interval | None) -> Interval | None:
    """Turn an interval of rates into percentage points."""
    if interval is None:
        return None
    return [100 * end for end in interval]
