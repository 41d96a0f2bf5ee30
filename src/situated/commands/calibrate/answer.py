"""The terminal report of `calibrate`."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from rich.console import Group, RenderableType

from situated.core.text import counted
from situated.reporting.alarms import duration
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.console import bounds, conditions, number, percent, sections, table, text

_MOST_CURVES = 6


def calibration_report(answer: Mapping[str, Any], *, everything: bool = False) -> RenderableType:
    monitor, others = answer["monitor"], answer["other_arms"]
    shown = others if everything else others[:MOST_ARMS_LISTED]
    rows = [
        [
            each["arm"],
            f"{each['alarmed']:,} of {each['episodes']:,}",
            percent(each["rate"]),
            bounds(each["interval"]) if each["interval"] else "-",
        ]
        for each in ({"arm": "undisturbed", **answer["held_out"]}, *shown)
    ]
    curves = list(_curves(answer))
    is_cut = not everything and (len(shown) < len(others) or len(curves) > _MOST_CURVES)
    return sections(
        Group(
            text(f"{answer['name']}: the {monitor['kind']} monitor's threshold is {answer['threshold']:.6g}", "bold"),
            text(
                f"That is number {answer['rank']:,} of the largest scores of "
                f"{counted(answer['episodes'], 'undisturbed episode')}, "
                f"from the smallest. On average over calibrations, at most {percent(answer['expected_rate'])} of such "
                "episodes will alarm."
            ),
        ),
        table(["on fresh seeds", "with a nuisance alarm", "rate", "95% interval"], rows),
        *(curves if everything else curves[:_MOST_CURVES]),
        text("* is the calibrated threshold." + " --all lists every arm." * is_cut, "dim"),
        text(f'To use it, put this under [stack]: monitor.file = "{answer["file"]}"') if answer.get("file") else None,
        conditions(answer),
    )


def _curves(answer: Mapping[str, Any]) -> Iterator[RenderableType]:
    for arm, group in groupby(answer["curve"], lambda each: each["arm"]):
        points = list(group)
        columns = {
            "threshold": [
                number(each["threshold"]) + " *" * (each["threshold"] == answer["threshold"]) for each in points
            ],
            "nuisance in": [percent(each["rate"]) for each in points],
        }
        if any(each["disturbances"] for each in points):
            columns["caught"] = [
                percent(each["caught"] / each["disturbances"] if each["disturbances"] else None) for each in points
            ]
            columns["mean delay"] = [duration(each["mean_detection_steps"], answer["dt"]) for each in points]
        columns["auto"] = [percent(each["autonomous_rate"]) for each in points]
        columns["assist"] = [percent(each["success_rate"] - each["autonomous_rate"]) for each in points]
        columns |= {key: [f"{each[key]:,}" for each in points] for key in ("rescued", "harmed") if key in points[0]}
        yield Group(
            text(f"Operating curve on {arm}", "bold"), table(list(columns), zip(*columns.values(), strict=True))
        )
