"""The terminal reports of `transfer` and `predict`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType

from situated.core.text import counted
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.console import bounds, conditions, labelled, percent, sections, table, text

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


def _estimate(found: Mapping[str, Any], dash: str = " to ") -> str:
    """With three figures, so that a row fits a terminal."""
    mean, low, high = (f"{each:z.{int(abs(each) < 100)}f}" for each in (found["mean"], *found["interval"]))
    return f"{mean} ({low}{dash}{high})"


def verdicts(found: Mapping[str, Any]) -> RenderableType:
    if found["void"]:
        return text(
            "VOID: shuffled labels beat the controller alone, so something leaks. Nothing is supported.", "bold red"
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


def _predictors(found: Mapping[str, Any]) -> RenderableType:
    rows = [*found["predictors"], found["fullest_trace"] | {"predictor": "trace, for loss"}]
    cells = [
        [row["predictor"], str(row["probes"] or "-"), *(_estimate(row[key], "-") for key in ("charge", "loss", "net"))]
        for row in rows
    ]
    return table(["bits a stack", "n", "charge (95%)", "loss (95%)", "net (95%)"], cells)


def _curve(header: str, points: Sequence[Mapping[str, Any]], key: str) -> RenderableType:
    rows = [
        [
            f"{point[key]:g}",
            *(f"{net:.1f}" + ("*" if net == min(point["net"].values()) else " ") for net in point["net"].values()),
        ]
        for point in points
    ]
    return table([header, *(f"{name} " for name in _SHORT.values())], rows)


def _intervals(found: Mapping[str, Any] | None) -> Iterator[RenderableType]:
    if found:
        yield text(
            f"On {found['stacks']:,} new stacks, predict's {100 * found['confidence']:g}% intervals covered "
            f"{percent(found['coverage'])} at a mean "
            f"width of {found['width']:.3f}. From the aggregate score they covered "
            f"{percent(found['aggregate_coverage'])} at "
            f"{found['aggregate_width']:.3f}. It warned of {percent(found['warned'])} of those stacks."
        )


def _chapter(title: str, found: Mapping[str, Any], *, curves: bool = True) -> Iterator[RenderableType]:
    folds = found["folds"]
    yield Group(
        text(title, "bold"),
        text(f"Classes: {folds['train']:,} to train, {folds['tune']:,} to tune and {folds['test']:,} to test.", "dim"),
        verdicts(found),
    )
    yield _predictors(found)
    if curves:
        yield _curve("net, by probes", found["by_probes"], "probes")
        yield _curve("by price a bit", found["by_price"], "price")
    yield from _intervals(found["intervals"])


def transfer_report(answer: Mapping[str, Any]) -> RenderableType:
    title = (
        f"{answer['name']}: {counted(answer['stacks'], 'stack')} in {counted(answer['classes'], 'class')}, "
        f"{counted(answer['probes'], 'probe')}, {answer['held_out']:,} held-out episodes"
    )
    shifts = [part for name, found in answer["shifts"].items() for part in _chapter(f"Under the shift {name}", found)]
    notes = (
        "n is the number of probes, and * marks the lowest net. To beat is to lead by more than 1 bit, at the "
        "interval's "
        "lower end. The learned code is made from the full trace, so it can win only by being short. A charge covers "
        "the "
        f"message, and not the probes that produced it. The tasks, horizon and rule hash to {answer['transport'][:12]}."
    )
    return sections(*_chapter(title, answer), *shifts, text(notes, "dim"), conditions(answer))


def prediction_report(answer: Mapping[str, Any], *, every_arm: bool = False) -> RenderableType:
    found = answer["predictions"]
    shown = found if every_arm else found[:MOST_ARMS_LISTED]
    rows = [
        [
            each["arm"],
            f"{each['probe_successes']} of {each['probes']}",
            f"{each['rate']:.0%}",
            bounds(each["interval"]),
            "UNUSUAL" * each["unusual"],
        ]
        for each in shown
    ]
    note = (
        f"The interval is for the share of autonomous successes in the {answer['held_out']:,} held-out episodes. It "
        "holds on "
        f"average over stacks like the population's {answer['stacks']:,}, and not for each one."
    )
    return sections(
        Group(
            text(f"Predicted from {answer['population']}", "bold"),
            table(["arm", "probes succeeded", "expected", f"{100 * answer['confidence']:g}% interval", ""], rows),
        ),
        text(note + f" --all lists all {len(found):,} arms." * (len(shown) < len(found))),
        conditions(answer),
    )
