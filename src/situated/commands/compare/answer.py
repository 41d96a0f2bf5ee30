"""The terminal reports of `compare`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType

from situated.core.errors import listing
from situated.core.text import counted
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.console import conditions, labelled, number, outward, points, sections, table, text

_MOST_CLASSES_LISTED = 12
_ROOM_FOR_MEMBERS = 400


def comparison_report(answer: Mapping[str, Any], *, everything: bool = False) -> RenderableType:
    if "classes" in answer:
        return _classes_report(answer, everything)
    return _many_report(answer, everything) if "comparisons" in answer else _pair_report(answer)


def _labels(sides: Sequence[Mapping[str, Any]], keys: Sequence[str] = ("folder", "controller", "arm")) -> list[str]:
    """Each side by what sets it apart from the other."""
    differing = [key for key in keys if sides[0][key] != sides[1][key]] or [keys[-1]]
    return [", ".join(side[key] for key in differing) for side in sides]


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
    if found["basis"] != "sampled":
        return (
            "Nothing is random, so no test is needed."
            + " The interval is what errors and unscored episodes leave open." * bool(found["interval"])
            if found["basis"] == "exact"
            else "Every seed gave the same trace, so no test applies."
        )
    rates = (
        "Rates get McNemar's exact paired test." if found["paired"] else "Not paired: rates get an exact unpaired test."
    )
    is_tested = bool(found["return"]) and "reason" not in found["return"]
    return rates + " Returns get a t test, which misses a rare failure that was not sampled." * is_tested


def _untested_returns(comparisons: Sequence[Mapping[str, Any]]) -> str:
    reasons = [each["return"]["reason"] for each in comparisons if "reason" in (each["return"] or ())]
    if not reasons:
        return ""
    if len(comparisons) == 1:
        return f" Returns cannot be compared, because {reasons[0]}."
    return " Returns cannot be compared where episodes ended in an abort or a blow-up, or could not be scored."


def _caveat(answer: Mapping[str, Any], verdicts: Sequence[str]) -> str:
    if answer["margin"] is not None:
        return f" Equivalent means within {points(answer['margin'])} points."
    return " Undecided is not equivalent: to show that, give a --margin." if "undecided" in verdicts else ""


def _many_report(answer: Mapping[str, Any], everything: bool) -> RenderableType:
    found = answer["comparisons"]
    shown = (
        found
        if everything or len(found) <= MOST_ARMS_LISTED
        else sorted(found, key=lambda each: -abs(each["difference"]))[:MOST_ARMS_LISTED]
    )
    sides = found[0]["sides"]
    is_same_arm = all(each["sides"][0]["arm"] == each["sides"][1]["arm"] for each in found)
    first, second = _labels(sides, ("folder", "controller")) if is_same_arm else (sides[0]["arm"], "each arm")
    is_joint = len(found) > 1
    headers = [
        "arm",
        "verdict",
        "points",
        f"{'joint ' * is_joint}{100 * answer['confidence']:g}%",
        "Holm p" if is_joint else "p",
    ]
    rows = [[each["sides"][1]["arm"], *_difference(each)] for each in shown]
    returns = [
        [each["sides"][1]["arm"], *_difference(each["return"], of_rates=False)] for each in shown if each["return"]
    ]
    return_table = Group(
        text("Mean return, likewise", "bold"), table([*headers[:2], "by", *headers[3:]], returns, left=2)
    )
    if any(side["assisted"] for each in found for side in each["sides"]):
        headers.insert(2, "unaided")
        rows = [[*row[:2], each["autonomous"]["verdict"], *row[2:]] for row, each in zip(rows, shown, strict=True)]
    verdicts = Counter(each["verdict"] for each in found)
    tally = listing(f"{count:,} {verdict}" for verdict, count in verdicts.items())
    more = f" These are the {len(shown)} largest differences; --all lists every arm." if len(shown) < len(found) else ""
    return sections(
        Group(
            text(f"Success rate of {second}, minus that of {first}", "bold"),
            table(headers, rows, left=len(headers) - 3),
        ),
        text(f"{tally}.{more}{_caveat(answer, list(verdicts))}"),
        return_table if returns else None,
        text(_method(max(found, key=lambda each: each["basis"] == "sampled")) + _untested_returns(found), "dim"),
        conditions(answer),
    )


def _where(witness: Mapping[str, int | None] | None) -> str:
    return ", ".join(f"{name} {'unknown' if value is None else value}" for name, value in (witness or {}).items())


def _discordant(answer: Mapping[str, Any], labels: Sequence[str]) -> Iterator[RenderableType]:
    found = answer["discordant"] or {"episodes": []}
    by_task = any(each["task"] for each in found["episodes"])
    for side, label in zip(("first", "second"), labels, strict=True):
        own = [
            f"{each['task']}/{each['seed']}" if by_task else each["seed"]
            for each in found["episodes"]
            if each["succeeded"] == side
        ]
        if count := found.get(f"only_{side}"):
            some = (
                f" ({'task/seed' if by_task else 'seeds'} "
                f"{', '.join(map(str, own[:8]))}{', ...' if count > len(own[:8]) else ''})"
            )
            yield text(f"Only {label} succeeded in {counted(count, 'episode')}{some if own else ''}.")


def _pair_report(answer: Mapping[str, Any]) -> RenderableType:
    labels, lenses = _labels(answer["sides"]), answer["lenses"]
    counts = [
        [label, *(f"{side[key]:,}" for key in ("autonomous", "assisted", "episodes"))]
        for label, side in zip(labels, answer["sides"], strict=True)
    ]
    measures = [["success, points", *_difference(answer)]]
    if any(side["assisted"] for side in answer["sides"]):
        measures.append(["autonomous, points", *_difference(answer["autonomous"])])
    if answer["return"]:
        measures.append(["mean return", *_difference(answer["return"], of_rates=False)])
    equal = {True: "yes", False: "no", None: "unknown"}
    rows = [[name, equal[lens["equal"]], _where(lens["witness"])] for name, lens in lenses.items()]
    reasons = dict.fromkeys(lens["reason"] for lens in lenses.values() if "reason" in lens)
    return sections(
        table(["", "auto", "assist", "episodes"], counts),
        Group(
            table(
                ["second minus first", "verdict", "by", f"{100 * answer['confidence']:g}% interval", "p"],
                measures,
                left=2,
            ),
            text(_method(answer) + _untested_returns([answer]) + _caveat(answer, [answer["verdict"]]), "dim"),
            *_discordant(answer, labels),
        ),
        table(["lens", "equal", "first parts at"], rows, left=3),
        *(text(f"Unknown, because {reason}") for reason in reasons),
        conditions(answer),
    )


def _classes_report(answer: Mapping[str, Any], every_class: bool) -> RenderableType:
    parts: list[RenderableType] = []
    for lens, classes in answer["classes"].items():
        shown = classes if every_class else sorted(classes, key=len, reverse=True)[:_MOST_CLASSES_LISTED]
        long_names = sum(len(members[0]) for members in shown) > _ROOM_FOR_MEMBERS
        if long_names and not every_class:
            sizes = listing((f"{len(members):,}" for members in sorted(classes, key=len, reverse=True)), 12)
            body: RenderableType = text(f"arms in each: {sizes.replace(', ', '; ')}")
        else:
            most = 10**9 if every_class else 6
            body = labelled({f"{place}.": listing(members, most) for place, members in enumerate(shown, 1)})
        cut = not every_class and (long_names or len(shown) < len(classes) or len(shown[0]) > 6)
        title = f"{lens}: {counted(len(classes), 'class')}"
        parts.append(Group(text(title + (" (--all lists every arm)" if cut else ""), "bold"), body))
    return sections(*parts, conditions(answer))
