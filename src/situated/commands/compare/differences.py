"""The comparison of arms, as tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.analysis.lenses import LENSES
from situated.commands.compare.opening import labels_of
from situated.core.errors import format_list
from situated.core.text import format_count
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.changes import Changes
from situated.reporting.elements import ArmName, Element, Heading, Note, Paragraph, Table, labelled
from situated.reporting.numbers import number, outward, points

Rows = list[list[str | Element]]

_MOST_CLASSES_LISTED = 12
_ROOM_FOR_MEMBERS = 400
_TESTS = {
    "exact": "Rates get McNemar's exact paired test.",
    "bounded": "Rates are compared within tasks, and the episodes of one seed count as one observation.",
    "betting": "Rates get a betting test, which reads the seeds in order until it is decided.",
    "topped up": "Seeds were added after the first run, so the tests are stricter, and keep their chance of error.",
}


def _p(p_value: float | None) -> str:
    return "-" if p_value is None else f"{p_value:.3g}" if p_value else "<1e-300"


def _difference(found: Mapping[str, Any], *, of_rates: bool = True) -> list[str]:
    interval = found["interval"] and " to ".join(outward(found["interval"], as_percent=of_rates)).replace("%", "")
    size = points(found["difference"]) if of_rates else number(found["difference"])
    return [
        found["verdict"],
        "-" if "reason" in found else size,
        interval or "-",
        _p(found.get("adjusted_p_value", found["p_value"])),
    ]


def _method(found: Mapping[str, Any]) -> str:
    if "reason" in found:
        return f"No test applies, because {found['reason']}."
    if found["basis"] == "repeated":
        return "The episodes repeat one another, so no test applies."
    if found["basis"] == "exact":
        left_open = " The interval is what errors and unscored episodes leave open." if found["interval"] else ""
        return f"Nothing is random, so no test is needed.{left_open}"
    words = _TESTS[found["test"]]
    if not found["paired"]:
        words = "Not paired: rates get an exact test." if found["test"] == "exact" else f"Not paired. {words}"
    if found["return"] and found["return"]["p_value"] is not None:
        words += " Returns get a t test, which misses a rare failure that was not sampled."
    return words


def _untested_returns(comparisons: Sequence[Mapping[str, Any]]) -> str:
    reasons = [comparison["return"]["reason"] for comparison in comparisons if "reason" in (comparison["return"] or ())]
    if not reasons:
        return ""
    if len(comparisons) == 1:
        return f" Returns cannot be compared, because {reasons[0]}."
    return " Returns cannot be compared where episodes ended in an abort or a blow-up, or could not be scored."


def _of_metrics(comparisons: Sequence[Mapping[str, Any]]) -> str:
    found = [(name, measure) for pair in comparisons for name, measure in pair.get("metrics", {}).items()]
    words = " Each metric gets a t test of its own." if any(measure["interval"] for _, measure in found) else ""
    if untested := dict.fromkeys(name for name, measure in found if "reason" in measure):
        words += (
            f" The means of {format_list(untested)} cannot be compared where episodes had no value or were cut off."
        )
    return words


def _caveat(answer: Mapping[str, Any], verdicts: Sequence[str]) -> str:
    if answer["margin"] is not None:
        return f" Equivalent means within {points(answer['margin'])} points."
    return " Undecided is not equivalent: to show that, give a --margin." if "undecided" in verdicts else ""


def _metric_table(name: str, comparisons: Sequence[Mapping[str, Any]], headers: Sequence[str]) -> Element:
    rows: Rows = [
        [ArmName(pair["sides"][1]["arm"]), *_difference(pair["metrics"][name], of_rates=False)] for pair in comparisons
    ]
    return [Heading(f"Mean {name}, likewise"), Table(["arm", "verdict", "by", *headers], rows, left=2)]


def many_report(answer: Mapping[str, Any], everything: bool) -> list[Element]:
    found = answer["comparisons"]
    shown = (
        found
        if everything or len(found) <= MOST_ARMS_LISTED
        else sorted(found, key=lambda each: -abs(each["difference"]))[:MOST_ARMS_LISTED]
    )
    sides = found[0]["sides"]
    is_same_arm = all(comparison["sides"][0]["arm"] == comparison["sides"][1]["arm"] for comparison in found)
    first, second = labels_of(sides, ("folder", "controller")) if is_same_arm else (sides[0]["arm"], "each arm")
    is_joint = len(found) > 1
    headers = [
        "arm",
        "verdict",
        "points",
        f"{100 * answer['confidence']:g}% {'for all' if is_joint else 'interval'}",
        "corrected p" if is_joint else "p",
    ]
    rows: Rows = [[ArmName(comparison["sides"][1]["arm"]), *_difference(comparison)] for comparison in shown]
    returns: Rows = [
        [ArmName(comparison["sides"][1]["arm"]), *_difference(comparison["return"], of_rates=False)]
        for comparison in shown
        if comparison["return"]
    ]
    return_table: Element = [
        Heading("Mean return, likewise"),
        Table([*headers[:2], "by", *headers[3:]], returns, left=2),
    ]
    if any(side["assisted"] for comparison in found for side in comparison["sides"]):
        headers.insert(2, "unaided")
        rows = [
            [*row[:2], comparison["autonomous"]["verdict"], *row[2:]]
            for row, comparison in zip(rows, shown, strict=True)
        ]
    verdicts = Counter(comparison["verdict"] for comparison in found)
    tally = format_list(f"{count:,} {verdict}" for verdict, count in verdicts.items())
    more = f" These are the {len(shown)} largest differences; --all lists every arm." if len(shown) < len(found) else ""
    return [
        [
            Heading(f"Success rate of {second}, minus that of {first}"),
            Table(headers, rows, left=len(headers) - 3),
        ],
        Paragraph(f"{tally}.{more}{_caveat(answer, list(verdicts))}"),
        return_table if returns else None,
        *(_metric_table(name, shown, headers[-2:]) for name in found[0].get("metrics", ())),
        Note(
            "Points are percentage points, and p is the chance of so large a difference if there were none. "
            + _method(max(found, key=lambda comparison: comparison["basis"] == "sampled"))
            + _untested_returns(found)
            + _of_metrics(found)
        ),
    ]


def _where(witness: Mapping[str, int | None] | None) -> str:
    return ", ".join(f"{name} {'unknown' if value is None else value}" for name, value in (witness or {}).items())


def _discordant(answer: Mapping[str, Any], labels: Sequence[str]) -> Iterator[Element]:
    found = answer["discordant"] or {"episodes": []}
    by_task = any(episode["task"] for episode in found["episodes"])
    for side, label in zip(("first", "second"), labels, strict=True):
        own = [
            f"{episode['task']}/{episode['seed']}" if by_task else episode["seed"]
            for episode in found["episodes"]
            if episode["succeeded"] == side
        ]
        if count := found.get(f"only_{side}"):
            some = (
                f" ({'task/seed' if by_task else 'seeds'} "
                f"{', '.join(map(str, own[:8]))}{', ...' if count > len(own[:8]) else ''})"
            )
            yield Paragraph(f"Only {label} succeeded in {format_count(count, 'episode')}{some if own else ''}.")


def pair_report(answer: Mapping[str, Any]) -> list[Element]:
    labels, lenses = labels_of(answer["sides"]), answer["lenses"]
    counts = [
        [label, *(f"{side[key]:,}" for key in ("autonomous", "assisted", "episodes"))]
        for label, side in zip(labels, answer["sides"], strict=True)
    ]
    measures = [["success, points", *_difference(answer)]]
    if any(side["assisted"] for side in answer["sides"]):
        measures.append(["autonomous, points", *_difference(answer["autonomous"])])
    if answer["return"]:
        measures.append(["mean return", *_difference(answer["return"], of_rates=False)])
    measures += [
        [f"mean {name}", *_difference(found, of_rates=False)] for name, found in answer.get("metrics", {}).items()
    ]
    equal = {True: "yes", False: "no", None: "unknown"}
    rows = [
        [
            f"{name}: {LENSES[name].partition(',')[0]}" if name in LENSES else name,
            equal[lens["equal"]],
            _where(lens["witness"]),
        ]
        for name, lens in lenses.items()
    ]
    reasons = dict.fromkeys(lens["reason"] for lens in lenses.values() if "reason" in lens)
    return [
        Table(["", "auto", "assist", "episodes"], counts),
        [
            Table(
                ["second minus first", "verdict", "by", f"{100 * answer['confidence']:g}% interval", "p"],
                measures,
                left=2,
            ),
            Note(
                _method(answer)
                + _untested_returns([answer])
                + _of_metrics([answer])
                + _caveat(answer, [answer["verdict"]])
            ),
            *_discordant(answer, labels),
        ],
        Table(["lens", "true", "first differs at"], rows, left=3),
        *(Paragraph(f"Unknown, because {reason}") for reason in reasons),
    ]


def classes_report(answer: Mapping[str, Any], changes: Changes, every_class: bool) -> list[Element]:
    parts: list[Element] = []
    for lens, classes in answer["classes"].items():
        shown = classes if every_class else sorted(classes, key=len, reverse=True)[:_MOST_CLASSES_LISTED]
        long_names = sum(len(members[0]) for members in shown) > _ROOM_FOR_MEMBERS
        if long_names and not every_class:
            sizes = format_list((f"{len(members):,}" for members in sorted(classes, key=len, reverse=True)), 12)
            body: Element = Paragraph(f"arms in each: {sizes.replace(', ', '; ')}")
        else:
            most = 10**9 if every_class else 6
            body = labelled({f"{place}.": format_list(members, most) for place, members in enumerate(shown, 1)})
        cut = not every_class and (long_names or len(shown) < len(classes) or len(shown[0]) > 6)
        title = f"{lens}: {format_count(len(classes), 'group')}" + (
            f" with {LENSES[lens].partition(',')[0]}" if lens in LENSES else ""
        )
        parts.append([Heading(title + (" (--all lists every arm)" if cut else "")), body])
    arms = [arm for arm in changes.arms if changes(arm) and "=" not in arm]
    if arms and (every_class or len(arms) <= MOST_ARMS_LISTED):
        parts.append(Table(["arm", "what it changes"], [[arm, changes(arm)] for arm in arms], left=2))
    return parts
