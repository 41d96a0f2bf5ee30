"""The answer of `identify`."""

from collections.abc import Iterator, Mapping
from typing import Any

from situated.core.errors import FAILED, INCONCLUSIVE, listing
from situated.core.text import counted
from situated.reporting.answer import Charted
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import BLUE, GREY, INK, RED, Chart
from situated.reporting.elements import (
    Box,
    Element,
    Lead,
    Note,
    Paragraph,
    Table,
    Verdict,
    unjudged,
)
from situated.reporting.numbers import number, outward, percent
from situated.reporting.page.shell import with_care

_LABELS = {"delay_ms": "delay (ms)", "lag_ms": "lag (ms)", "gain": "gain", "noise_std": "noise"}
_STANDING = {"inside": ("pass", "inside"), "outside": ("fail", "OUTSIDE"), "unclear": ("inconclusive", "too near")}
_NOT_MEASURED = Verdict("None of the margins is in anything that was measured, so nothing is judged.", "inconclusive")
_MOST_CHARTS = 12


def _unit(path: str) -> str:
    return {"ms": " ms", "steps": " steps"}.get(path.rpartition(".")[2], "")


def _quantity(path: str) -> str:
    return " ".join(path.split(".")[:2]) if _unit(path) else path


def _estimate(value: float | None, interval: list[float] | None, unit: str = "") -> str:
    if value is None or interval is None:
        return "cannot tell"
    return f"{number(value, 3)}{unit} ({' to '.join(outward(interval, as_percent=False))})"


def _against(path: str, own: Mapping[str, Any], study: str) -> Element:
    unit, (colour, standing) = _unit(path), _STANDING[own["verdict"]]
    ends = []
    for way in own["ways"]:
        direction = "up" if way["end"] > way["start"] else "down"
        ends += [f"passes {direction} to {number(way['last_pass'])}{unit}"] if way["last_pass"] is not None else []
        ends += [f"fails at {number(way['first_fail'])}{unit}"] if way["first_fail"] is not None else []
    besides = f"on top of its {listing(own['besides'], 4)}" if own["besides"] else "with no other fault"
    margin = (
        f"In the simulation {study}, {besides}, the controller {' and '.join(ends)}."
        if ends
        else "In simulation nothing was decided."
    )
    if own["value"] is None:
        return [Verdict(f"The log cannot tell the {_quantity(path)}.", colour), Paragraph(margin)]
    where = f" on {own['of']}" if own["of"] else ""
    measured = f"The log shows {_estimate(own['value'], own['interval'], unit)}{where}."
    if own["doubt"]:
        verdict = f"The {_quantity(path)}{where} cannot be judged."
        return [Verdict(verdict, colour), Paragraph(f"{measured} {own['doubt']} {margin}")]
    if unit and own["judged"][1] > 1.05 * own["interval"][1]:
        measured += f" With its lag and its gain, that counts as up to {number(own['judged'][1], 3)}{unit}."
    verdict = f"is {standing} the margin" + (
        " to tell, or beyond what was tried"
        if own["verdict"] == "unclear"
        else ", if it has no other fault"
        if own["verdict"] == "inside"
        else ""
    )
    return [Verdict(f"This robot's {_quantity(path)} {verdict}.", colour), Paragraph(f"{measured} {margin}")]


def _on_one_axis(path: str, own: Mapping[str, Any]) -> Chart:
    data, bands = [], {"passes": (BLUE, "start", "last_pass"), "fails": (RED, "first_fail", "end")}
    marks = [way[key] for way in own["ways"] for key in ("start", "last_pass", "first_fail") if way[key] is not None]
    low, high = min(marks := [*marks, *(own["interval"] or ())]), max(marks)
    for name, (colour, *keys) in bands.items():
        for place, way in enumerate(way for way in own["ways"] if None not in map(way.get, keys)):
            line = {"mode": "lines", "line": {"color": colour, "width": 14}, "showlegend": not place}
            data.append(drawing.series(name, [way[key] for key in keys], [1, 1], colour, "square") | line)
    if own["value"] is not None:
        spread = drawing.whiskers([own["value"]], [own["interval"]])
        data.append(
            drawing.series("measured", [own["value"]], [0], INK, "diamond") | {"error_x": spread, "mode": "markers"}
        )
    room = 0.25 * (high - low) or 1
    across = drawing.axis(path, range=[low - room / 4, high + room])
    down = drawing.axis(range=[-0.7, 1.7], tickvals=[0, 1], ticktext=["this robot", "simulation"])
    note = (
        "The whisker is the 95% interval, which may be too short to see. Between the two bars, the simulation shows "
        "neither."
    )
    return Chart(f"The measured {path} against its margin", drawing.figure(data, across, down, height=200), note)


class Identification(Charted):
    def _fits(self) -> dict[str, Any]:
        return {own["state"]: own["fit"] for own in self.get("channels") or self["residuals"] if own["fit"]}

    def _sentences(self) -> Iterator[str]:
        for path, own in self.get("fitted", {}).items():
            told = f"The log gives {path} = {_estimate(own['value'], own['interval'], _unit(path))}."
            yield f"The log cannot tell {path}: {own['cannot_tell']}." if own["cannot_tell"] else told
        if told_of := [own for own in self.get("channels", ()) if own["delay_ms"] is not None]:
            own = max(told_of, key=lambda own: own["delay_ms"])
            delay, lag = (_estimate(own[key], own["intervals"][key], " ms") for key in ("delay_ms", "lag_ms"))
            longest = " That is the longest delay of any channel." if told_of[1:] else ""
            lagging = "" if own["lag_ms"] is None else f", and then a lag of {lag}"
            yield f"{own['state']} follows {own['command']} with a delay of {delay}{lagging}.{longest}"
        reasons: dict[str, list[str]] = {}
        for own in filter(lambda own: own["cannot_tell"], self.get("channels", ())):
            reasons.setdefault(own["cannot_tell"], []).append(own["state"])
        for why, names in reasons.items():
            yield f"For {listing(names, 4)}, the log cannot tell {'everything' if told_of else 'the delay'}: {why}."

    def headline(self) -> list[Element]:
        order = list(_STANDING)[::-1]
        margins = sorted(
            self.get("margins", {}).items(),
            key=lambda item: -(item[1]["verdict"] == "outside") * 3 + order.index(item[1]["verdict"]),
        )
        first, *rest = self._sentences()
        remedy = "To judge the robot, add --against with the folder of a scan or a margin."
        return [
            *(
                [_against(path, own, f'"{self["against"]["name"]}"') for path, own in margins]
                or [_NOT_MEASURED if "against" in self else unjudged("No margin was given", remedy)]
            ),
            [Paragraph(first) if margins else Lead(first), *map(Paragraph, rest)],
        ]

    def exit_code(self) -> int:
        if "against" not in self:
            return 0
        verdicts = set(self["verdicts"].values())
        if "outside" in verdicts:
            return FAILED
        return 0 if verdicts == {"inside"} else INCONCLUSIVE

    def heading(self) -> str:
        return str(self["name"])

    def caveat(self) -> str:
        return self._limits()

    def _table(self) -> Element:
        def explained(own: Mapping[str, Any]) -> str:
            share = own["fit"] and own["fit"]["held_out"]["explained"]
            return percent(share and min(round(share, 3), 0.999))

        if "channels" in self:
            headers = list(_LABELS.values())
            rows = [
                [own["state"], *(_estimate(own[key], own["intervals"][key]) for key in _LABELS), explained(own)]
                for own in self["channels"]
            ]
        else:
            headers = ["noise"]
            rows = [
                [own["state"], _estimate(own["noise_std"], own["interval"]), explained(own)]
                for own in self["residuals"]
            ]
        note = (
            "In brackets are 95% intervals. Noise is the standard deviation of what the fit leaves. Explained is "
            "the share of the variance in the log's last fifth that a fit to the rest explains."
        )
        return [Table(["state", *headers, "explained"], rows), Note(note)] if self._fits() else None

    def _limits(self) -> str:
        whole = (
            "The rest of the study's world and stack was taken as it is declared. "
            if "fitted" in self
            else "The delay is the whole way from the command's time to the state's. "
        )
        against = (
            f" Each margin holds for one fault at a time, with {self['against']['requirement']}."
            if "against" in self
            else ""
        )
        return f"{whole}The figures are those of this log, and of the motion in it.{against}"

    def size(self) -> str:
        return (
            f"{counted(self['rows'], 'sample')} from the log {listing(self['logs'], 3)}, {1000 * self['dt']:g} ms apart"
        )

    def elements(self, everything: bool = False) -> list[Element]:
        where = [Paragraph(f"The measured stack is in {self['file']}.")] if self["file"] else []
        where += [Paragraph(f"Report: {self['folder']}/report.html")] if self["folder"] else []
        return [
            self._table(),
            Note(f"It read {self.size()}. {self._limits()}"),
            list(where) or None,
        ]

    def _held_out(self) -> Iterator[Chart]:
        for name, fit in list(self._fits().items())[:_MOST_CHARTS]:
            own = fit["held_out"]
            dots = drawing.series("logged", own["time"], own["logged"], GREY, "circle")
            data = [
                dots | {"mode": "markers", "marker": {"color": GREY, "size": 4}},
                drawing.series("fitted", own["time"], own["fitted"], BLUE, "circle") | {"mode": "lines"},
            ]
            note = "The fit was made without these rows. It takes only its starting value from them."
            yield Chart(
                f"{name}, in the last fifth of the log",
                drawing.figure(data, drawing.axis("seconds"), drawing.axis(name)),
                note,
            )

    def _margins(self) -> list[Chart]:
        return [_on_one_axis(path, own) for path, own in self.get("margins", {}).items()]

    def charts(self) -> list[Chart]:
        return [*self._margins(), *self._held_out()]

    def sections(self) -> list[tuple[str, list[Element]]]:
        return [
            ("The answer", [*self.headline(), with_care(self["warnings"]), Box("figures", self._margins())]),
            ("The fit", [self._table(), Box("figures", list(self._held_out())) if self._fits() else None]),
            ("What this does not establish", [Paragraph(self._limits())]),
        ]
