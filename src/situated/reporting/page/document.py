"""The page's sections, in the order in which a reader needs them."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from situated.analysis.summary import Summary
from situated.commands.blame.answer import blame_report
from situated.commands.calibrate.answer import calibration_report
from situated.commands.margin.answer import margin_report
from situated.commands.transfer.answer import transfer_report
from situated.core.errors import listing
from situated.core.text import brief, counted
from situated.evidence.format import MANIFEST, holds_objects
from situated.evidence.reader import Evidence
from situated.reporting.alarms import alarm_tables
from situated.reporting.arms import MOST_ARMS_LISTED, arm_digest, interval_of
from situated.reporting.charts import answer_charts
from situated.reporting.charts import run as run_charts
from situated.reporting.charts.drawing import OUTCOME_LOOKS, Chart
from situated.reporting.charts.run import Arm, by_controller, picked
from situated.reporting.console import number, percent
from situated.reporting.export import strict_json
from situated.reporting.html import Html, from_rich, grid, joined, tag
from situated.reporting.page import episodes, headline, lenses
from situated.reporting.ranking import ranking_section
from situated.reporting.realised import realised_section

_QUESTIONS: dict[str, tuple[str, Callable[..., Any], Callable[..., Iterable[Chart]]]] = {
    "margin": ("The margin", margin_report, answer_charts.margin),
    "blame": ("Blame", blame_report, answer_charts.blame),
    "calibrate": ("The monitor", calibration_report, answer_charts.calibrate),
    "transfer": ("Transfer", transfer_report, answer_charts.transfer),
}
_MOST_ROWS, _ROWS_IN_SIGHT = 200, 12
_MOST_CURVES = 24
_MOST_FILES = 40
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"


def _asset(name: str) -> Html:
    return Html((files("situated.reporting.page") / "assets" / name).read_text(encoding="utf-8"))


def _plotly() -> Html:
    """Its script, without the second that importing it takes."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Html((Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8"))


def outcome_table(arms: Sequence[Arm]) -> Html:
    outcomes = [name for place, name in enumerate(OUTCOME_LOOKS) if place < 3 or any(arm[name] for arm in arms)]
    columns = {}
    for name, rate, interval in [
        ("autonomous rate", "autonomous_rate", "autonomous_interval"),
        ("with assisted", "success_rate", "interval"),
    ][: 1 + any(arm["assisted"] for arm in arms)]:
        columns[name] = [f"{percent(arm[rate])} ({interval_of(arm, interval)})" for arm in arms]
    columns |= {name: [f"{arm[name]:,}" for arm in arms] for name in (*outcomes, "episodes")}
    if any(arm["mean_return"] is not None for arm in arms):
        columns["mean return"] = [number(arm["mean_return"]) for arm in arms]
    rows = zip((brief(arm["arm"], 400) for arm in arms), *columns.values(), strict=True)
    note = tag(
        "p", "In brackets are 95% Clopper-Pearson intervals. All outcomes stay in the denominator.", class_="note"
    )
    return joined(
        [
            grid(["arm", *columns], rows, [False, *[True] * len(columns)]),
            note if any(arm["interval"] for arm in arms) else None,
        ]
    )


class Document:
    def __init__(self, evidence: Evidence, summary: Summary, answer: Mapping[str, Any]) -> None:
        """`answer` is that of `show`."""
        self._evidence, self._summary, self._answer = evidence, summary, answer
        self._groups = by_controller(answer["arms"])
        self._question = evidence.question
        self._figures: list[dict[str, Any]] = []
        self._left_out: list[str] = []
        self._viewer: dict[str, Any] | None = None

    def _charts(self, charts: Iterable[Chart]) -> Html:
        parts = []
        for chart in charts:
            plot = tag("div", class_="plot", data_figure=len(self._figures), role="img", aria_label=chart.title)
            note = tag("p", chart.note, class_="note") if chart.note else None
            parts.append(
                tag("figure", tag("figcaption", tag("span", chart.title), tag("button", "Save SVG")), plot, note)
            )
            self._figures.append(chart.figure)
        return tag("div", *parts, class_="figures") if parts else Html()

    def _outcomes(self) -> Iterator[Html]:
        for controller, arms in self._groups.items():
            listed = picked(arms, _MOST_ROWS)
            if len(listed) < len(arms):
                self._left_out.append(
                    f"The table{run_charts.of(controller)} has {len(listed)} of the {len(arms):,} arms, evenly spaced "
                    "from the worst to the best."
                )
            yield self._charts([run_charts.outcomes(controller, arms)])
            if len(arms) > MOST_ARMS_LISTED:
                yield joined(map(from_rich, list(arm_digest(arms))[1:]))
            table = outcome_table(listed)
            yield (
                tag("details", tag("summary", f"The table of {len(listed)} arms"), table)
                if listed[_ROWS_IN_SIGHT:]
                else table
            )
        if measured := from_rich(realised_section(self._answer["arms"])):
            yield tag("details", tag("summary", "What the stages did"), measured)

    def _varied(self) -> Html:
        charts = [] if self._question else list(run_charts.varied(self._evidence, self._answer))
        if charts[_MOST_CURVES:]:
            self._left_out.append(f"{counted(len(charts) - _MOST_CURVES, 'more figure')} of sweeps and grids.")
        if not self._question and len(self._evidence.study.grid) > run_charts.MOST_MAPS:
            self._left_out.append(
                f"The grid is mapped over only the {run_charts.MOST_MAPS} pairs of paths with the fewest values."
            )
        if not self._question and (wide := run_charts.too_wide_to_map(self._evidence)):
            self._left_out.append(f"Maps over {listing(wide)}, with too many values. A curve pools the other paths.")
        return self._charts(charts[:_MOST_CURVES])

    def _alarms(self) -> Iterator[Html]:
        for controller, arms in self._groups.items():
            watched = [arm for arm in arms if arm["disturbances"] is not None]
            if watched[MOST_ARMS_LISTED:]:
                self._left_out.append(f"The alarms of all but the first {MOST_ARMS_LISTED} monitored arms.")
            if watched:
                yield tag("h3", controller) if len(self._groups) > 1 else Html()
                yield self._charts(run_charts.twins(controller, arms))
                yield joined(map(from_rich, alarm_tables(watched[:MOST_ARMS_LISTED], self._answer["dt"])))

    def _lenses(self) -> Iterator[Html]:
        if len(self._evidence.arms) == 1 or self._question:
            return
        if reason := lenses.why_none(self._evidence):
            self._left_out.append(f"The lens classes, because {reason}.")
            return
        for controller in self._groups:
            yield tag("h3", controller) if len(self._groups) > 1 else Html()
            yield lenses.lens_tables(self._evidence, self._summary, controller)

    def _episodes(self) -> Html:
        most = max(3, episodes.MOST_ARMS // len(self._groups))
        shown = [(arm["controller"], arm["arm"]) for arms in self._groups.values() for arm in picked(arms, most)]
        self._viewer = episodes.viewer_data(self._evidence, self._summary, shown)
        if self._viewer is None:
            remedy = ' Run with record = "auto" to have it.' * (self._evidence.study.record == "episodes")
            self._left_out.append(f"The episode viewer, since no steps are stored.{remedy}")
            return Html()
        world, count = self._evidence.world, len(self._viewer["episodes"])
        if count < self._evidence.recorded:
            self._left_out.append(
                f"The viewer has {count:,} of the {self._evidence.recorded:,} episodes: each arm's worst and first, "
                "and their partners. They are no fair sample."
            )
        if any(each["first"] for each in self._viewer["episodes"]):
            self._left_out.append(f"The viewer has only the last {episodes.MOST_STEPS:,} steps of an episode.")
        if any(signal.width > episodes.MOST_CHANNELS for signal in world.signals.values()):
            self._left_out.append(f"The viewer has only the first {episodes.MOST_CHANNELS} channels of a signal.")
        return tag("div", tag("noscript", "The figures and the viewer need JavaScript."), id="viewer")

    def _conditions(self) -> Iterator[Html]:
        evidence, manifest = self._evidence, self._evidence.manifest
        stated = self._question[1] if self._question else self._answer
        yield grid(
            [], [[name.replace("_", " "), words] for name, words in stated["conditions"].items()], [False, False]
        )
        owners = {**manifest.controllers, **{name: manifest.get(name, {}) for name in ("world", "stack", "success")}}
        hashes = [
            [f"{owner}: {name}", value]
            for owner, each in owners.items()
            for name, value in each.get("fingerprint", {}).items()
        ]
        hashes += [[f"log: {name}", value] for name, value in (evidence.log or {}).get("files", [])]
        if hashes[_MOST_FILES:]:
            self._left_out.append(f"{counted(len(hashes) - _MOST_FILES, 'more fingerprint')}, which the manifest has.")
        rows = [
            [name, tag("code", value)]
            for name, value in [*hashes[:_MOST_FILES], ["the manifest", evidence.checksums[MANIFEST]]]
        ]
        versions = ", ".join(f"{name} {version}" for name, version in manifest.libraries.items())
        yield joined(
            [
                tag("h3", "Fingerprints"),
                grid(
                    [],
                    [*rows, ["made", f"{manifest.created}, on {manifest.platform}, with {versions}"]],
                    [False, False],
                ),
            ]
        )
        can_rerun = not (evidence.log or manifest.get("rescored") or holds_objects(evidence.study))
        command = f"situated verify {shlex.quote(evidence.folder.resolve().name)}{' --rerun 0.1' * can_rerun}"
        yield joined(
            [
                tag("h3", "To check it"),
                tag("p", "Anyone can edit this page. With the evidence folder, run:"),
                tag("pre", command),
            ]
        )
        if len(evidence.controllers) > len(self._groups):
            self._left_out.append(
                f"All but the first {len(self._groups)} controllers, except in requirements and rankings."
            )
        if self._left_out:
            yield joined([tag("h3", "Left out of this page"), tag("ul", *(tag("li", each) for each in self._left_out))])
        yield joined([tag("h3", "What this does not establish"), tag("p", stated["does_not_establish"])])

    def _sections(self) -> Iterator[tuple[str, Html]]:
        yield "The answer", joined(headline.headline(self._evidence, self._answer, self._question))
        if self._question:
            title, report, charts = _QUESTIONS[self._question[0]]
            yield (
                title,
                joined(
                    [
                        self._charts(charts(self._question[1])),
                        from_rich(report(self._question[1]), with_conditions=False),
                    ]
                ),
            )
        if self._question and self._question[0] == "calibrate":  # whose own episodes ran with no threshold
            yield "Conditions", joined(self._conditions())
            return
        yield "Outcomes", joined(self._outcomes())
        yield "Along each path", self._varied()
        yield "Rankings", from_rich(ranking_section(self._answer, every_arm=len(self._evidence.arms) <= _MOST_ROWS))
        yield "Alarms", Html() if self._question else joined(self._alarms())
        yield "Which arms are the same", joined(self._lenses())
        yield "Episodes", self._episodes()
        yield "Conditions", joined(self._conditions())

    def html(self) -> str:
        sections = [(title, title.lower().replace(" ", "-"), body) for title, body in self._sections() if body]
        name, evidence = self._answer["name"], self._evidence
        size = f"{counted(evidence.recorded, 'episode')} on {counted(len(evidence.arms), 'arm')}"
        header = tag(
            "header",
            tag("h1", name),
            tag(
                "p",
                f"{size}{', imported from a log' * bool(evidence.log)}. {evidence.manifest.created[:10]}.",
                class_="note",
            ),
            tag("nav", *(tag("a", title, href=f"#{anchor}") for title, anchor, _ in sections[1:])),
        )
        main = tag(
            "main", header, *(tag("section", tag("h2", title), body, id=anchor) for title, anchor, body in sections)
        )
        data = strict_json({"figures": self._figures, "viewer": self._viewer, "looks": OUTCOME_LOOKS})
        scripts = [
            tag("script", Html(data.replace("<", "\\u003c")), type="application/json", id="data"),
            *(tag("script", each) for each in (_plotly(), _asset("figures.js"), _asset("viewer.js"))),
        ]
        head = Html(
            f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        )
        page = tag(
            "html",
            tag("head", head, tag("title", name), tag("style", _asset("page.css"))),
            tag("body", main, *scripts),
            lang="en",
        )
        return f"<!doctype html>\n{page}\n"
