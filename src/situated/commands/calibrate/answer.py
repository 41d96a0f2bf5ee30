"""The answer of `calibrate`."""

import tomllib
from collections.abc import Callable, Iterator, Mapping
from itertools import cycle, groupby
from typing import Any

import polars as pl

from situated.analysis.summary import Summary
from situated.commands.calibrate.claims import calibration_claims
from situated.core.text import counted
from situated.evidence.beside import FITTING, HELD_OUT, MONITOR, Question, named_beside, seal_of
from situated.evidence.format import holds_objects
from situated.evidence.reader import Evidence
from situated.reporting.alarms import duration
from situated.reporting.answer import Claims, StoredAnswer
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import DASHES, SERIES, Chart
from situated.reporting.elements import Element, Heading, Lead, Note, Paragraph, Table
from situated.reporting.numbers import bounds, number, percent

_MOST_CURVES = 6


class Calibration(StoredAnswer):
    question, title = Question("calibrate", (HELD_OUT, FITTING)), "The monitor"
    shows_episodes = False  # they ran with no threshold

    @property
    def table(self) -> pl.DataFrame:
        """The operating curve: a row for each arm and threshold."""
        return pl.DataFrame(self["curve"], infer_schema_length=None)

    def headline(self) -> list[Element]:
        alarmed, episodes = self["held_out"]["alarmed"], self["held_out"]["episodes"]
        words = f"For false alarms in at most {100 * self['false_alarms']:g}% of episodes, the threshold is "
        words += f"{self['threshold']:.6g}. On fresh seeds, {alarmed:,} of {episodes:,} undisturbed episodes alarmed."
        return [Lead(words)]

    def elements(self, everything: bool = False) -> list[Element]:
        monitor, others = self["monitor"], self["other_arms"]
        shown = others if everything else others[:MOST_ARMS_LISTED]
        rows = [
            [
                arm["arm"],
                f"{arm['alarmed']:,} of {arm['episodes']:,}",
                percent(arm["rate"]),
                bounds(arm["interval"]) if arm["interval"] else "-",
            ]
            for arm in ({"arm": "undisturbed", **self["held_out"]}, *shown)
        ]
        curves = list(_curves(self))
        is_cut = not everything and (len(shown) < len(others) or len(curves) > _MOST_CURVES)
        return [
            [
                Heading(f"{self['name']}: the {monitor['kind']} monitor's threshold is {self['threshold']:.6g}"),
                Paragraph(
                    f"That is number {self['rank']:,} of the largest scores of "
                    f"{counted(self['episodes'], 'undisturbed episode')}, "
                    f"from the smallest. On average over calibrations, at most {percent(self['expected_rate'])} of "
                    "such episodes will alarm."
                ),
            ],
            Table(["on fresh seeds", "with a nuisance alarm", "rate", "95% interval"], rows),
            *(curves if everything else curves[:_MOST_CURVES]),
            Note("* is the calibrated threshold." + (" --all lists every arm." if is_cut else "")),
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
                    arm, [nuisance[point["threshold"]] for point in own], list(map(measure, own)), *look, dash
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
        path, seal = evidence.folder / MONITOR, named_beside(evidence).get(MONITOR)
        try:
            is_same = seal_of(path) == seal if seal else tomllib.loads(path.read_text("utf-8")) == self["monitor"]
        except OSError:
            yield f"{MONITOR} is missing."
            return
        except ValueError:
            is_same = False
        if not is_same:
            yield f"{MONITOR} is not the monitor that was calibrated."


def _curves(answer: Mapping[str, Any]) -> Iterator[Element]:
    for arm, group in groupby(answer["curve"], lambda each: each["arm"]):
        points = list(group)
        columns = {
            "threshold": [
                number(point["threshold"]) + (" *" if point["threshold"] == answer["threshold"] else "")
                for point in points
            ],
            "nuisance in": [percent(point["rate"]) for point in points],
        }
        if any(point["disturbances"] for point in points):
            columns["caught"] = [
                percent(point["caught"] / point["disturbances"] if point["disturbances"] else None) for point in points
            ]
            columns["mean delay"] = [duration(point["mean_detection_steps"], answer["dt"]) for point in points]
        columns["auto"] = [percent(point["autonomous_rate"]) for point in points]
        columns["assist"] = [percent(point["success_rate"] - point["autonomous_rate"]) for point in points]
        columns |= {key: [f"{point[key]:,}" for point in points] for key in ("rescued", "harmed") if key in points[0]}
        yield [Heading(f"Operating curve on {arm}"), Table(list(columns), list(zip(*columns.values(), strict=True)))]
