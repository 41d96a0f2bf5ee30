"""The answer of `calibrate`."""

import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import cycle, groupby
from typing import Any, Self

import polars as pl

from situated.analysis.summary import Summary
from situated.commands.calibrate.claims import WATCHED, calibration_claims
from situated.core.text import format_count
from situated.evidence.beside import Question, list_side_seals, seal_of
from situated.evidence.format import holds_objects
from situated.evidence.layout import HELD_OUT, MONITOR_FILE
from situated.evidence.reader import Evidence
from situated.reporting.alarms import duration
from situated.reporting.answer import Claims, StoredAnswer
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.changes import Changes
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import DASHES, SERIES, Chart
from situated.reporting.elements import (
    LEADING,
    ArmName,
    Element,
    Heading,
    Lead,
    Note,
    Paragraph,
    Table,
    Verdict,
)
from situated.reporting.numbers import bounds, number, percent

_MOST_CURVES = 6


class Calibration(StoredAnswer):
    question, title = Question("calibrate"), "The monitor"
    shows_episodes = False  # they ran with no threshold

    @property
    def table(self) -> pl.DataFrame:
        """The operating curve: a row for each arm and threshold."""
        return pl.DataFrame(self["curve"], infer_schema_length=None)

    def of(self, evidence: Evidence, sides: Mapping[str, Evidence]) -> Self:
        """Each of the study's arms was run with the monitor only watching, which is no change of the arm's own."""
        arms = {
            name.removesuffix(WATCHED): arm
            | {"changes": {path: value for path, value in arm["changes"].items() if not path.startswith("operator")}}
            for name, arm in sides[HELD_OUT].declared_arms.items()
            if name.endswith(WATCHED)
        }
        return self.about(replace(Changes.of(evidence), arms=arms))

    def heading(self) -> str:
        return f"{self['name']}: the {self['monitor']['kind']} monitor's threshold is {self['threshold']:.6g}"

    def size(self) -> str:
        checks = (self["held_out"], *self["other_arms"], *self["curve"])
        return (
            f"{format_count(self['episodes'], 'episode')} to set it and {sum(own['episodes'] for own in checks):,} to "
            "test it"
        )

    def caveat(self) -> str:
        return "A threshold holds only for the setup on which it was calibrated."

    def _findings(self) -> Iterator[str]:
        points = [point for point in self["curve"] if point["threshold"] == self["threshold"] and point["disturbances"]]
        for point in sorted(points, key=lambda each: each["caught"] / each["disturbances"])[:LEADING]:
            caught = f"{point['caught']:,} of {format_count(point['disturbances'], 'disturbance')}"
            later = (
                f", after {duration(point['mean_detection_steps'], self['dt'])} on average" if point["caught"] else ""
            )
            later = " at once" if point["mean_detection_steps"] == 0 else later
            outcome = f"With the intervention that follows, {percent(point['success_rate'])} of the episodes succeeded."
            outcome += f" It rescued {point['rescued']:,} and harmed {point['harmed']:,}." if "rescued" in point else ""
            yield f"{self.changes.open_sentence(point['arm'])}, it caught {caught}{later}. {outcome}"
        if not points:
            yield "No arm of the study has a disturbance, so this does not show what the monitor would catch."

    def headline(self) -> list[Element]:
        held_out, share = self["held_out"], f"{100 * self['false_alarms']:g}%"
        words = (
            f"For false alarms in at most {share} of undisturbed episodes on average, the threshold is "
            f"{self['threshold']:.6g}."
        )
        fresh = f"On fresh seeds, {held_out['alarmed']:,} of {held_out['episodes']:,} undisturbed episodes alarmed"
        is_more = held_out["interval"] and held_out["interval"][0] > self["false_alarms"]
        verdict = (
            Verdict(f"{fresh}, which is clearly more than {share}. Calibrate on more seeds.", "fail")
            if is_more
            else Verdict(f"{fresh}, which is consistent with the {share} that was allowed.", "none")
        )
        return [verdict, [Lead(words), *map(Paragraph, self._findings())]]

    def elements(self, everything: bool = False) -> list[Element]:
        others = self["other_arms"]
        shown = others if everything else others[:MOST_ARMS_LISTED]
        rows: list[list[str | Element]] = [
            [
                ArmName(arm["arm"]),
                f"{arm['alarmed']:,} of {arm['episodes']:,}",
                percent(arm["rate"]),
                bounds(arm["interval"]) if arm["interval"] else "-",
            ]
            for arm in ({"arm": "undisturbed", **self["held_out"]}, *shown)
        ]
        curves = list(_curves(self, self.changes))
        is_cut = not everything and (len(shown) < len(others) or len(curves) > _MOST_CURVES)
        return [
            Paragraph(
                f"The threshold is the lowest that {self['rank']:,} of "
                f"{format_count(self['episodes'], 'undisturbed episode')} never passed. On average over calibrations, "
                "at most "
                f"{percent(self['expected_rate'])} of such episodes will alarm."
            ),
            [
                Table(["on fresh seeds", "with a nuisance alarm", "rate", "95% interval"], rows),
                Note(
                    "In this table alarms are only recorded. In those below, the operator acts on them, which changes "
                    "the rest of the episode and so its later alarms."
                ),
            ],
            *(curves if everything else curves[:_MOST_CURVES]),
            Note(
                "* marks the calibrated threshold. The columns auto and assist are the episodes that succeeded without "
                "and with an intervention, and a nuisance is an alarm that no disturbance explains."
                + (" --all lists every arm." if is_cut else "")
            ),
            Paragraph(f'To use it, put this under [stack]: monitor.file = "{self["file"]}"')
            if self.get("file")
            else None,
        ]

    def charts(self) -> Iterator[Chart]:
        arms = [(arm, list(group)) for arm, group in groupby(self["curve"], lambda each: each["arm"])][: len(SERIES)]
        nuisance = {point["threshold"]: point["rate"] for point in arms[0][1]}
        measures: dict[str, Callable[[Mapping[str, Any]], float | None]] = {
            "disturbances caught": lambda each: each["caught"] / each["disturbances"] if each["disturbances"] else None,
            "autonomous success": lambda each: each["autonomous_rate"],
        }
        for name, measure in measures.items():
            data = [
                drawing.series(
                    ": ".join(filter(None, (arm, self.changes(arm)))),
                    [nuisance[point["threshold"]] for point in own],
                    list(map(measure, own)),
                    *look,
                    dash,
                )
                | {"hovertext": [f"threshold {point['threshold']:.4g}" for point in own], "showlegend": True}
                for (arm, own), look, dash in zip(arms, SERIES, cycle(DASHES), strict=False)
                if any(measure(point) is not None for point in own)
            ]
            if data:
                x = drawing.axis("undisturbed episodes with an alarm", tickformat=".0%")
                drawn = drawing.figure(
                    data,
                    x,
                    drawing.share_axis(name),
                    shapes=[drawing.vertical_rule(nuisance[self["threshold"]], "calibrated")],
                )
                yield Chart(f"Operating curve: {name}", drawn, "Each point is one threshold, run on fresh seeds.")

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        return calibration_claims(self, evidence, sides)

    def changed_files(self, evidence: Evidence) -> Iterator[str]:
        if holds_objects(self["monitor"]):
            return
        path, seal = evidence.folder / MONITOR_FILE, list_side_seals(evidence).get(MONITOR_FILE)
        try:
            is_same = seal_of(path) == seal if seal else tomllib.loads(path.read_text("utf-8")) == self["monitor"]
        except OSError:
            yield f"{MONITOR_FILE} is missing."
            return
        except ValueError:
            is_same = False
        if not is_same:
            yield f"{MONITOR_FILE} is not the monitor that was calibrated."


def _curves(answer: Mapping[str, Any], changes: Changes) -> Iterator[Element]:
    for arm, group in groupby(answer["curve"], lambda each: each["arm"]):
        points = list(group)
        columns = {
            "threshold": [
                number(point["threshold"]) + (" *" if point["threshold"] == answer["threshold"] else "")
                for point in points
            ],
            "with a nuisance": [percent(point["rate"]) for point in points],
        }
        if any(point["disturbances"] for point in points):
            columns["caught"] = [
                percent(point["caught"] / point["disturbances"] if point["disturbances"] else None) for point in points
            ]
            columns["mean delay"] = [duration(point["mean_detection_steps"], answer["dt"]) for point in points]
        columns["auto"] = [percent(point["autonomous_rate"]) for point in points]
        columns["assist"] = [percent(point["success_rate"] - point["autonomous_rate"]) for point in points]
        columns |= {key: [f"{point[key]:,}" for point in points] for key in ("rescued", "harmed") if key in points[0]}
        title = Heading(f"Other thresholds on {arm}" + (f", which has {changes(arm)}" if changes(arm) else ""))
        yield [title, Table(list(columns), list(zip(*columns.values(), strict=True)))]
