"""The answer of `calibrate`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Self

import polars as pl

from situated.analysis.summary import Summary
from situated.commands.calibrate.charts import draw_operating_curves
from situated.commands.calibrate.claims import check_monitor_file, list_claims
from situated.commands.calibrate.findings import WATCHED, CalibrationFindings, CurvePoint
from situated.commands.calibrate.tables import tabulate_curves, tabulate_nuisance
from situated.core.text import format_count
from situated.evidence.beside import Question
from situated.evidence.layout import HELD_OUT
from situated.evidence.reader import Evidence
from situated.reporting.alarms import format_mean_duration
from situated.reporting.answer import Claims, StoredAnswer
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.changes import Changes
from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import MOST_LEADING_FINDINGS, Element, Lead, Note, Paragraph, Verdict
from situated.reporting.numbers import format_percent

_MOST_CURVES = 6


class Calibration(StoredAnswer[CalibrationFindings]):
    """A monitor's threshold, and how it did on fresh seeds. It is a dict with the JSON of `situated calibrate`.

    `episodes` counts the undisturbed episodes on which the `threshold` was set, and `rank` is its rank among their peak
    scores, from the smallest. On average over calibrations, at most `expected_rate` of new undisturbed episodes alarm.
    `monitor` has the monitor's keys, which are also in the TOML `file` if the evidence was kept. `held_out` counts the
    alarms in undisturbed episodes on fresh seeds, and `other_arms` the nuisance alarms on the study's other arms.
    `curve` is the operating curve: the alarms and the success of the undisturbed arm and of each disturbed arm, at
    several thresholds.

    Attributes:
        table: A Polars frame of the operating curve, with a row for each arm and threshold.
        figures: The report's Plotly figures, by title.

    Example:
        >>> import situated
        >>> calibration = situated.calibrate("tracker-thresholds", 0.05, set={"seeds": 99})
        >>> calibration.table.filter(threshold=calibration["threshold"]).select("arm", "nominal", "episodes").rows()
        [('undisturbed', 0.05, 99)]
    """

    findings_type = CalibrationFindings
    question = Question("calibrate")
    title = "The monitor"
    shows_episodes = False  # They ran with no threshold.

    @property
    def table(self) -> pl.DataFrame:
        """The operating curve: a row for each arm and threshold."""
        return pl.DataFrame([point.to_json() for point in self.findings.check.curve], infer_schema_length=None)

    def attach_evidence(self, evidence: Evidence, sides: Mapping[str, Evidence]) -> Self:
        """Add words for the study's arms, which come from the evidence on the fresh seeds."""
        arms = {}
        for name, arm in sides[HELD_OUT].declared_arms.items():
            if name.endswith(WATCHED):
                # It was run with the operator only watching, which is no change of the arm's own.
                edits = {path: value for path, value in arm["changes"].items() if not path.startswith("operator")}
                arms[name.removesuffix(WATCHED)] = arm | {"changes": edits}
        return self.set_changes(replace(Changes.of(evidence), arms=arms))

    def heading(self) -> str:
        findings = self.findings
        return f"{findings.name}: the {findings.monitor['kind']} monitor's threshold is {findings.threshold:.6g}"

    def describe_size(self) -> str:
        to_set = format_count(self.findings.chosen.episodes, "episode")
        return f"{to_set} to set it and {self.findings.check.episodes:,} to test it"

    def caveat(self) -> str:
        return "A threshold holds only for the setup on which it was calibrated."

    def headline(self) -> list[Element]:
        findings = self.findings
        allowed = f"{100 * findings.false_alarms:g}%"
        held_out = findings.check.held_out
        words = f"On fresh seeds, {held_out.alarmed:,} of {held_out.episodes:,} undisturbed episodes alarmed"
        if findings.verdict == "fail":
            words += f", which is clearly more than {allowed}. Calibrate on more seeds."
        else:
            words += f", which is consistent with the {allowed} that was allowed."
        lead = Lead(
            f"For false alarms in at most {allowed} of undisturbed episodes on average, the threshold is "
            f"{findings.threshold:.6g}."
        )
        return [Verdict(words, findings.verdict), [lead, *map(Paragraph, self._describe_catches())]]

    def elements(self, everything: bool = False) -> list[Element]:
        findings = self.findings
        other_arms = findings.check.other_arms
        curves = tabulate_curves(findings, self.changes)
        legend = (
            "* marks the calibrated threshold. The columns auto and assist are the episodes that succeeded without "
            "and with an intervention, and a nuisance is an alarm that no disturbance explains."
        )
        if not everything and (len(other_arms) > MOST_ARMS_LISTED or len(curves) > _MOST_CURVES):
            other_arms = other_arms[:MOST_ARMS_LISTED]
            curves = curves[:_MOST_CURVES]
            legend += " --all lists every arm."
        usage = None
        if findings.file:
            usage = Paragraph(f'To use it, put this under [stack]: monitor.file = "{findings.file}"')
        nuisance = tabulate_nuisance(findings.check.held_out, other_arms)
        return [Paragraph(self._explain_threshold()), nuisance, *curves, Note(legend), usage]

    def charts(self) -> Iterator[Chart]:
        return draw_operating_curves(self.findings, self.changes)

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        return list_claims(self.findings, evidence, sides)

    def changed_files(self, evidence: Evidence) -> Iterator[str]:
        return check_monitor_file(self.findings.monitor, evidence)

    def _explain_threshold(self) -> str:
        chosen = self.findings.chosen
        episodes = format_count(chosen.episodes, "undisturbed episode")
        return (
            f"The threshold is the lowest that {chosen.rank:,} of {episodes} never passed. On average over "
            f"calibrations, at most {format_percent(chosen.expected_rate)} of such episodes will alarm."
        )

    def _describe_catches(self) -> list[str]:
        """Say what the calibrated threshold caught, on the few disturbed arms where it caught the least."""
        findings = self.findings
        shares_caught = []
        for point in findings.check.curve:
            if point.threshold == findings.threshold and point.share_caught is not None:
                shares_caught.append((point.share_caught, point))
        if not shares_caught:
            return ["No arm of the study has a disturbance, so this does not show what the monitor would catch."]
        shares_caught.sort(key=lambda pair: pair[0])
        return [self._describe_catch(point) for _, point in shares_caught[:MOST_LEADING_FINDINGS]]

    def _describe_catch(self, point: CurvePoint) -> str:
        assert point.disturbances
        disturbances = format_count(point.disturbances, "disturbance")
        words = f"{self.changes.open_sentence(point.arm)}, it caught {point.caught:,} of {disturbances}"
        if point.mean_detection_steps == 0:
            words += " at once"
        elif point.caught:
            words += f", after {format_mean_duration(point.mean_detection_steps, self.findings.check.dt)} on average"
        words += (
            f". With the intervention that follows, {format_percent(point.success_rate)} of the episodes succeeded."
        )
        if point.has_twins:
            words += f" It rescued {point.rescued:,} and harmed {point.harmed:,}."
        return words
