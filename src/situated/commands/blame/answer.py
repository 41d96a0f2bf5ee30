"""The terminal report of `blame`."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import Group, RenderableType

from situated.reporting.console import conditions, percent, point_range, points, sections, table, text

_MOST_LISTED = 12
_KINDS = {
    "compound": "they compound",
    "cancel": "they cancel",
    "offset": "one offsets the other",
    "overlap": "they overlap",
}


def blame_report(answer: Mapping[str, Any]) -> RenderableType:
    before, after = map(percent, answer["rates"])
    kind = "Success" if answer["assisted"] else "Autonomous success"
    changes = sorted(answer["changes"], key=lambda each: -each["shapley"])
    columns = {
        "loss alone": [points(each["alone"]) for each in changes],
        "its part": [points(each["shapley"]) for each in changes],
    }
    if any(each["interval"] for each in changes):
        is_drawn = answer["basis"] == "sampled" or answer["orders"]
        columns["95% interval" if is_drawn else "could be"] = [
            point_range(each["interval"]) if each["interval"] else "-" for each in changes
        ]
    if changes[0]["share"] is not None:
        columns["share"] = [f"{each['share']:z.0%}" for each in changes]
    orders = f"{answer['orders']} sampled orders" if answer["orders"] else "every order"
    return sections(
        Group(
            text(f"{answer['name']}: what {answer['arm']} loses, and to what", "bold"),
            text(f"{kind} is {before} on the reference, and {after} with all the changes."),
        ),
        Group(
            table(["change", *columns], zip((each["change"] for each in changes), *columns.values(), strict=True)),
            text(
                f"In points lost. A change's part is what it adds on average, over {orders} of making them (its "
                "Shapley value).",
                "dim",
            ),
            *map(text, caveats(answer)),
        ),
        _interactions(answer),
        Group(*_failing(answer)),
        conditions(answer),
    )


def caveats(answer: Mapping[str, Any]) -> Iterator[str]:
    if answer["basis"] == "repeated":
        yield "Every seed gave one and the same trace, so these figures are one episode's, and support no verdict."
    if answer["undecided_episodes"]:
        yield (
            "Some episodes ended in error or could not be scored. The figures count them as no success, and the "
            "intervals and verdicts allow for either outcome."
        )


def _interactions(answer: Mapping[str, Any]) -> RenderableType | None:
    found = sorted(
        (each for each in answer["interactions"] if each["kind"]), key=lambda each: -abs(each["interaction"])
    )
    rows = [
        [" + ".join(each["changes"]), _KINDS[each["kind"]], points(each["together"]), points(each["interaction"])]
        for each in found[:_MOST_LISTED]
    ]
    lines = [
        table(["pair", "", "loss together", "beyond their sum"], rows, left=2)
        if rows
        else text("The data support no interaction between two changes.")
    ]
    if answer["beyond_pairs"]:
        lines.append(
            text(
                f"Sets of three or more add {points(answer['beyond_pairs'])} points to what single changes and pairs "
                "explain."
            )
        )
    return Group(*lines) if answer["interactions"] else None


def _failing(answer: Mapping[str, Any]) -> Iterator[RenderableType]:
    sets, among = answer["smallest_failing"], " among those that were run" if answer["orders"] else ""
    if not sets:
        yield text(f"No set of the changes{among} is shown to be why {answer['requirement']} would fail.")
        return
    yield text(f"The smallest sets{among} that are shown to fail {answer['requirement']}", "bold")
    for each in sets[:_MOST_LISTED]:
        alone = " alone" * (len(each["changes"]) == 1)
        doubt = (
            "" if each.get("smaller_pass", True) else f" (it may fail {'without it' if alone else 'with fewer'} too)"
        )
        yield text(f"{' + '.join(each['changes'])}{alone}: {percent(each['rate'])}{doubt}")
    if sets[_MOST_LISTED:]:
        yield text(f"... and {len(sets) - _MOST_LISTED:,} more, which --json lists.", "dim")
