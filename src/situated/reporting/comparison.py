"""The terminal reports of `compare`."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType

from situated.core.errors import listing
from situated.core.text import counted
from situated.reporting.console import conditions, labelled, sections, table, text

_MOST_CLASSES_LISTED = 12
_ROOM_FOR_MEMBERS = 400


def comparison_report(answer: Mapping[str, Any], *, every_class: bool = False) -> RenderableType:
    return _classes_report(answer, every_class) if "classes" in answer else _pair_report(answer)


def _where(witness: Mapping[str, int | None] | None) -> str:
    return ", ".join(f"{name} {'unknown' if value is None else value}" for name, value in (witness or {}).items())


def _pair_report(answer: Mapping[str, Any]) -> RenderableType:
    counts = [
        [arm, f"{successes['autonomous']:,}", f"{successes['assisted']:,}", f"{answer['episodes']:,}"]
        for arm, successes in zip(answer["arms"], answer["successes"], strict=True)
    ]
    lenses = answer["lenses"]
    rows = [[name, "yes" if lens["equal"] else "no", _where(lens["witness"])] for name, lens in lenses.items()]
    reasons = dict.fromkeys(lens["reason"] for lens in lenses.values() if "reason" in lens)
    p_value = answer["p_value"]
    test = (
        "no test applies, since no seed changed anything"
        if p_value is None
        else f"p = {p_value:.3g} (exact McNemar, paired)"
    )
    return sections(
        table(["arm", "auto", "assist", "episodes"], counts),
        table(["lens", "equal", "first parts at"], rows, left=3),
        *(text(f"The step is unknown: {reason}") for reason in reasons),
        text(f"Success rate, second minus first: {100 * answer['difference']:+.3g} points; {test}."),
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
