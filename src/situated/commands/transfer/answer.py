"""The answer of `transfer`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import polars as pl

from situated.analysis.summary import Summary
from situated.core.text import format_count
from situated.evidence.beside import Question
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims, StoredAnswer
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import DASHES, GREY, SERIES, Chart
from situated.reporting.elements import Element, Heading, Lead, Note, Paragraph, Table, Verdict, labelled
from situated.reporting.numbers import percent

CLAIMS = {
    "H1": "the learned code beats all three baselines on net",
    "H2": "it beats both codebook controls too",
    "H3": "it beats the full trace on loss alone",
}
_SHORT = {
    "controller-only": "ctrl",
    "aggregate": "aggr",
    "full-trace": "trace",
    "learned": "learned",
    "scalar-book": "scalar",
    "profile-book": "profile",
    "shuffled": "shuffled",
}


class Transfer(StoredAnswer):
    question, title = Question("transfer"), "Transfer"

    @property
    def table(self) -> pl.DataFrame:
        """A row for each predictor, with its mean charge, loss and net."""
        return pl.DataFrame(
            [row | {key: row[key]["mean"] for key in ("charge", "loss", "net")} for row in self["predictors"]]
        )

    def headline(self) -> list[Element]:
        best = min(self["predictors"], key=lambda row: row["net"]["mean"])["predictor"]
        words = f'Once its information is paid for, success in a new setup is best predicted by "{best}".'
        return [[None if self["void"] else Lead(words), _verdicts(self)]]

    def heading(self) -> str:
        return (
            f"{self['name']}: {format_count(self['stacks'], 'stack')} in {format_count(self['classes'], 'class')}, "
            f"{format_count(self['probes'], 'probe')}, {self['held_out']:,} held-out episodes"
        )

    def elements(self, everything: bool = False) -> list[Element]:
        shifts = [part for name, found in self["shifts"].items() for part in _chapter(f"Under the shift {name}", found)]
        notes = (
            "n is the number of probes, and * marks the lowest net. To beat is to lead by more than 1 bit, at the "
            "interval's lower end. The learned code is made from the full trace, so it can win only by being short. "
            "A charge covers the message, and not the probes that produced it. The tasks, horizon and rule hash to "
            f"{self['transport'][:12]}."
        )
        return [*_chapter(None, self), *shifts, Note(notes)]

    def charts(self) -> Iterator[Chart]:
        for where, found in {
            "": self,
            **{f", under the shift {name}": shift for name, shift in self["shifts"].items()},
        }.items():
            rows = found["predictors"]
            means = {key: [row[key]["mean"] for row in rows] for key in ("loss", "charge", "net")}
            bounds = drawing.whiskers(means["net"], [row["net"]["interval"] for row in rows])
            data = [
                drawing.bar("loss", means["loss"], {"color": GREY}),
                drawing.bar("charge", means["charge"], drawing.fill(drawing.GREEN, "/"), error_x=bounds),
            ]
            drawn = drawing.rows_of_bars(
                [row["predictor"] for row in rows],
                data,
                drawing.axis("bits a stack"),
                [f"{net:.1f}" for net in means["net"]],
            )
            yield Chart(
                f"What each predictor costs{where}", drawn, "Shorter is better. The whisker is the net's 95% interval."
            )
        note = "Lower is better. The full trace leaves the picture where it costs far more than knowing nothing."
        yield Chart("Net, by the number of probes", _nets(self, "probes", "probes"), note)
        yield Chart("Net, by the price of a bit", _nets(self, "price", "price of a bit"), note)

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        """Its verdicts would take the whole protocol, so they have only their seal."""
        yield "stacks", [self["stacks"]] * 2, [len(folder.arms) - 1 for folder in (evidence, *sides.values())]


def _estimate(found: Mapping[str, Any], dash: str = " to ") -> str:
    """With three figures, so that a row fits a terminal."""
    mean, low, high = (f"{bits:z.{int(abs(bits) < 100)}f}" for bits in (found["mean"], *found["interval"]))
    return f"{mean} ({low}{dash}{high})"


def _verdicts(found: Mapping[str, Any]) -> Element:
    if found["void"]:
        return Verdict(
            "VOID: shuffled labels beat the controller alone, so something leaks. Nothing is supported.", "fail"
        )
    leads = {"H1": found["leads"][:3], "H2": found["leads"][:5], "H3": found["leads"][5:6]}
    lines = {}
    for name, claim in CLAIMS.items():
        closest = min(leads[name], key=lambda lead: lead["interval"][0])
        verdict = "SUPPORTED" if found["verdicts"][name] else "NOT SUPPORTED"
        lines[f"{name} {verdict}"] = (
            f"that {claim}. Its least lead is {_estimate(closest)} bits, over {closest['rival']}."
        )
    return labelled(lines)


def _predictors(found: Mapping[str, Any]) -> Element:
    rows = [*found["predictors"], found["fullest_trace"] | {"predictor": "trace, for loss"}]
    cells = [
        [row["predictor"], str(row["probes"] or "-"), *(_estimate(row[key], "-") for key in ("charge", "loss", "net"))]
        for row in rows
    ]
    return Table(["bits a stack", "n", "charge (95%)", "loss (95%)", "net (95%)"], cells)


def _curve(header: str, points: Sequence[Mapping[str, Any]], key: str) -> Element:
    rows = [
        [
            f"{point[key]:g}",
            *(f"{net:.1f}" + ("*" if net == min(point["net"].values()) else " ") for net in point["net"].values()),
        ]
        for point in points
    ]
    return Table([header, *(f"{name} " for name in _SHORT.values())], rows)


def _intervals(found: Mapping[str, Any] | None) -> Iterator[Element]:
    if found:
        yield Paragraph(
            f"On {found['stacks']:,} new stacks, predict's {100 * found['confidence']:g}% intervals covered "
            f"{percent(found['coverage'])} at a mean "
            f"width of {found['width']:.3f}. From the aggregate score they covered "
            f"{percent(found['aggregate_coverage'])} at "
            f"{found['aggregate_width']:.3f}. It warned of {percent(found['warned'])} of those stacks."
        )


def _chapter(title: str | None, found: Mapping[str, Any], *, curves: bool = True) -> Iterator[Element]:
    folds = found["folds"]
    yield [
        Heading(title) if title else None,
        Note(f"Classes: {folds['train']:,} to train, {folds['tune']:,} to tune and {folds['test']:,} to test."),
        _verdicts(found) if title else None,
    ]
    yield _predictors(found)
    if curves:
        yield _curve("net, by probes", found["by_probes"], "probes")
        yield _curve("by price a bit", found["by_price"], "price")
    yield from _intervals(found["intervals"])


def _nets(found: Mapping[str, Any], key: str, title: str) -> dict[str, Any]:
    rows = found[f"by_{key}"]
    data = [
        drawing.series(name, [f"{row[key]:g}" for row in rows], [row["net"][name] for row in rows], *look, dash)
        for name, look, dash in zip(rows[0]["net"], SERIES, cycle(DASHES), strict=False)
    ]
    least, knowing_nothing = min(min(row["net"].values()) for row in rows), rows[0]["net"]["controller-only"]
    room = 0.2 * (knowing_nothing - least) + 0.2
    y = drawing.axis("net bits a stack", range=[least - room, knowing_nothing + 2 * room])
    return drawing.figure(data, drawing.axis(title, type="category"), y, height=360)
