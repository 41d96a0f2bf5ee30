"""The answer of `blame`."""

from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

import polars as pl

from situated.analysis.summary import Summary
from situated.commands.blame.claims import blame_claims
from situated.analysis.blame_metrics import metric_tables
from situated.evidence.beside import Question
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims, StoredAnswer
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import GREY, INK, RED, Chart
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
from situated.reporting.numbers import percent, point_range, points
from situated.reporting.phrases import join_with_and

_MOST_LISTED, _MOST_BARS = 12, 20
_KINDS = {
    "compound": "they compound",
    "cancel": "they cancel",
    "offset": "one offsets the other",
    "overlap": "they overlap",
}


class BlameKeys(TypedDict):
    name: str
    controller: str
    arm: str
    basis: str
    orders: int | None
    assisted: bool
    rates: list[float]
    loss: float
    changes: list[dict[str, Any]]
    interactions: list[dict[str, Any]]
    beyond_pairs: float
    requirement: str
    smallest_failing: list[dict[str, Any]]
    warnings: list[str]
    conditions: dict[str, str]
    does_not_establish: str


class Blame(StoredAnswer):
    question, title = Question("blame"), "Blame"

    @property
    def table(self) -> pl.DataFrame:
        """A row for each change."""
        return pl.DataFrame(
            [{key: value for key, value in change.items() if key != "edits"} for change in self["changes"]]
        )

    def heading(self) -> str:
        return f"{self['name']}: what {self['arm']} loses, and to what"

    def _verdict(self) -> Element:
        sets, needed = self["smallest_failing"], self["requirement"]
        if not sets:
            return Verdict(f"No change, and no set of them, is shown to be why it would miss {needed}.", "none")
        first = min(sets, key=lambda own: (len(own["changes"]), own["rate"]))["changes"]
        words = " plus ".join(self.changes(name) or name for name in first)
        words = f"{len(first)} of the changes" if first[4:] else words
        return Verdict(f"With only {words}, it already misses {needed}.", "fail")

    def headline(self) -> list[Element]:
        (before, after), kind = map(percent, self["rates"]), "success" if self["assisted"] else "success without help"
        every = " plus ".join(self.changes(change["change"]) or change["change"] for change in self["changes"])
        every = f"all {len(self['changes'])} changes" if self["changes"][4:] else every
        move = f"stays at {after}" if before == after else f"goes from {before} to {after}"
        lines: list[Element] = [
            Lead(f'With {every} ("{self["arm"]}"), {kind} {move}.'),
            *map(Paragraph, _caveats(self)),
        ]
        if is_shared := any(change["share"] is not None for change in self["changes"]):
            largest = max(self["changes"], key=lambda each: each["shapley"])["shapley"]
            worst = [change["change"] for change in self["changes"] if change["shapley"] > largest - 1e-12]
            whose = ("each of " if worst[1:] else "") + join_with_and(
                [self.changes(name) or name for name in worst[:4]]
            )
            lines.append(
                Paragraph(f"The largest part of that loss, {points(largest)} percentage points, is due to {whose}.")
            )
        else:
            lines.append(Paragraph("The data show no loss to share out."))
        for change in sorted(self["changes"], key=lambda each: -each["shapley" if is_shared else "alone"])[:LEADING]:
            rate = percent(round(self["rates"][0] - change["alone"], 12))
            lines.append(
                Paragraph(f"With only {self.changes(change['change']) or change['change']}, success is {rate}.")
            )
        return [self._verdict(), lines]

    def elements(self, everything: bool = False) -> list[Element]:
        changes = sorted(self["changes"], key=lambda each: -each["shapley"])
        columns = {
            "loss alone": [points(change["alone"]) for change in changes],
            "its part": [points(change["shapley"]) for change in changes],
        }
        if any(change["interval"] for change in changes):
            is_drawn = self["basis"] == "sampled" or self["orders"]
            columns["95% interval" if is_drawn else "could be"] = [
                point_range(change["interval"]) if change["interval"] else "-" for change in changes
            ]
        if changes[0]["share"] is not None:
            columns["share"] = [f"{change['share']:z.0%}" for change in changes]
        orders = f"{self['orders']} sampled orders" if self["orders"] else "every order"
        return [
            [
                Table(
                    ["change", *columns],
                    list(zip((ArmName(change["change"]) for change in changes), *columns.values(), strict=True)),
                ),
                Note(
                    "These are percentage points of success lost. A change's part is what it adds on average, "
                    f"over {orders} of making them (its "
                    "Shapley value). So a change that is harmless alone has a part if it makes others worse, and "
                    "one that helps has a negative part."
                ),
            ],
            _interactions(self),
            [*_failing(self)],
            *metric_tables(self),
        ]

    def charts(self) -> Iterator[Chart]:
        changes = sorted(self["changes"], key=lambda each: -abs(each["shapley"]))[:_MOST_BARS]
        parts = [100 * change["shapley"] for change in changes]
        bounds = drawing.whiskers(
            parts, [change["interval"] and [100 * end for end in change["interval"]] for change in changes]
        )
        alone = drawing.series(
            "its loss alone", [100 * change["alone"] for change in changes], range(len(changes)), INK, "diamond-open"
        )
        data = [drawing.bar("its part of the loss", parts, {"color": RED}, error_x=bounds), alone | {"mode": "markers"}]
        x = drawing.axis("points of success lost", zeroline=True, zerolinecolor=GREY)
        ends = [points(change["shapley"]) for change in changes]
        yield Chart(
            "Each change's part of the loss",
            drawing.rows_of_bars([change["change"] for change in changes], data, x, ends, self.changes),
        )

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        return blame_claims(self, evidence, summary)


def _caveats(answer: Mapping[str, Any]) -> Iterator[str]:
    if answer["basis"] == "repeated":
        yield "The episodes repeat one another, so these figures are those of a few, and support no verdict."
    if answer["undecided_episodes"]:
        yield (
            "Some episodes ended in error or could not be scored. The figures count them as no success, and the "
            "intervals and verdicts allow for either outcome."
        )


def _interactions(answer: Mapping[str, Any]) -> Element:
    found = sorted(
        (pair for pair in answer["interactions"] if pair["kind"]), key=lambda each: -abs(each["interaction"])
    )
    rows: list[list[str | Element]] = [
        [
            [*map(ArmName, pair["changes"])],
            _KINDS[pair["kind"]],
            percent(round(answer["rates"][0] - pair["together"], 12)),
        ]
        for pair in found[:_MOST_LISTED]
    ]
    lines: list[Element] = [
        Table(["pair", "how they interact", "success with both"], rows, left=2)
        if rows
        else Paragraph("The data support no interaction between two changes.")
    ]
    if answer["beyond_pairs"]:
        lines.append(
            Paragraph(
                "All the changes together do not lose what single changes and pairs would predict. They lose "
                f"{points(abs(answer['beyond_pairs']))} points {'more' if answer['beyond_pairs'] > 0 else 'less'}."
            )
        )
    return lines if answer["interactions"] else None


def _failing(answer: Mapping[str, Any]) -> Iterator[Element]:
    sets, among = answer["smallest_failing"], " among those that were run" if answer["orders"] else ""
    if not sets:
        yield Paragraph(f"No set of the changes{among} is shown to be why {answer['requirement']} would fail.")
        return
    yield Heading(f"The smallest sets{among} that are shown to fail {answer['requirement']}")
    for failing in sets[:_MOST_LISTED]:
        alone = " alone" if len(failing["changes"]) == 1 else ""
        smaller = "The reference" if alone else "Some smaller set"
        doubt = "." if failing.get("smaller_pass", True) else f". {smaller} is not shown to pass on so few seeds."
        yield Paragraph(f"{' + '.join(failing['changes'])}{alone}: success is {percent(failing['rate'])}{doubt}")
    if sets[_MOST_LISTED:]:
        yield Note(f"... and {len(sets) - _MOST_LISTED:,} more, which --json lists.")
