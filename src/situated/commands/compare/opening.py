"""What a comparison says first, and its figure."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.analysis.lenses import LENSES
from situated.commands.scan.sentences import said
from situated.core.text import format_count
from situated.reporting.changes import Changes
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import BLUE, GREY, RED, Chart
from situated.reporting.charts.run import MOST_BARS
from situated.reporting.elements import LEADING, Element, Lead, Paragraph, Verdict, unjudged
from situated.reporting.numbers import points
from situated.reporting.phrases import join_with_and

Found = Mapping[str, Any]

_UNNOTICED = 5e-4
_GATES = {
    "pass": "PASS: the second is shown to lose no more than {}.",
    "fail": "FAIL: the second is worse.",
    "inconclusive": "INCONCLUSIVE: the second may lose more than {}.",
}
_VERDICTS = {
    "worse": "That is worse",
    "better": "That is better",
    "equivalent": "The two are equivalent",
    "undecided": "No difference is shown, which does not make them the same",
}


def labels_of(sides: Sequence[Found], keys: Sequence[str] = ("folder", "controller", "arm")) -> list[str]:
    """Each side by what sets it apart from the other."""
    differing = [key for key in keys if sides[0][key] != sides[1][key]] or [keys[-1]]
    return [", ".join(side[key] for key in differing) for side in sides]


def _pair(found: Found, changes: Sequence[Changes]) -> str:
    sides, (first, second) = found["sides"], labels_of(found["sides"], ("folder", "controller"))
    before, after = (f"{side['autonomous'] + side['assisted']:,} of {side['episodes']:,}" for side in sides)
    ours, theirs = (own.open_sentence(side["arm"]) for own, side in zip(changes, sides, strict=True))
    if first == second:
        words = f"{theirs}, {after} episodes succeeded, against {before} {ours[0].lower()}{ours[1:]}."
    else:
        where = "" if ours == theirs else f" {ours[0].lower()}{ours[1:]}"
        words = f"{theirs}, {second} succeeded in {after} episodes, against {before} for {first}{where}."
    unaided = found["autonomous"]["verdict"]
    apart = f". Success without help is {unaided}" if unaided != found["verdict"] else ""
    if "reason" in found:
        return f"{words} They cannot be compared, because {found['reason']}."
    rates = [(side["autonomous"] + side["assisted"]) / side["episodes"] for side in sides]
    if "decided_at" not in found and abs(rates[1] - rates[0] - found["difference"]) > _UNNOTICED:
        words += f" Within tasks, which weigh alike, the difference is {points(found['difference'])} points."
    return f"{words} {_VERDICTS[found['verdict']]}{apart}."


def _fault(name: str, found: Found) -> str:
    if name == "baseline":
        who = {(True, False): "the second is not shown to", (False, True): "the first is not shown to"}.get(
            tuple(found["passes"])
        )
        return f"With no fault added, {who or 'neither is shown to'} pass, so no margins were compared."
    if not found["is_compared"]:
        return f"The two scans do not have {name} alike, so it was not compared."
    (old, new), (_, failure) = found["last_pass"], found["first_fail"]
    fails = "" if failure is None else f", and fails at {said(found, failure)}"
    before, now = ("nowhere" if end is None else f"as far as {said(found, end)}" for end in (old, new))
    return f"For {name}, the first passed {before}. The second passes {now}{fails}. {_VERDICTS[found['verdict']]}."


def _order(found: Found) -> tuple[int, float]:
    return list(_VERDICTS).index(found["verdict"]), found.get("difference", 0)


def _tally(found: Sequence[Found], noun: str) -> Element:
    counts = Counter(own["verdict"] for own in found)
    parts = [f"{counts[name]:,} {'is' if counts[name] == 1 else 'are'} {name}" for name in _VERDICTS if counts[name]]
    return Lead(f"Of {format_count(len(found), noun)}, {join_with_and(parts)}.") if found[1:] else None


def _gate(answer: Found) -> Element:
    if "gate" not in answer:
        return unjudged("No requirement was set", "To set one, add --fail-if worse.")
    allowed = f"{100 * answer['margin']:g}" + ("% of any margin" if "faults" in answer else " points of success")
    verdict = Verdict(_GATES[answer["gate"]].format(allowed), answer["gate"])
    return [verdict, *map(Paragraph, answer["gate_doubts"][:LEADING])]


def opening(answer: Found, changes: Sequence[Changes]) -> list[Element]:
    """`changes` has the words of each side's run."""
    if "classes" in answer:
        count = sum(map(len, next(iter(answer["classes"].values()), [])))
        lines = [
            Paragraph(f"They form {format_count(len(classes), 'group')} with {LENSES[lens].partition(',')[0]}.")
            for lens, classes in answer["classes"].items()
            if lens in ("aggregate", "physical", "tokens")
        ]
        return [
            [Lead(f"Which of the {format_count(count, 'setup')} are the same depends on what is compared."), *lines]
        ]
    gate = _gate(answer)
    if "faults" in answer:
        faults = sorted(answer["faults"].items(), key=lambda item: _order(item[1]))
        findings = [Paragraph(_fault(*fault)) for fault in faults[:LEADING]]
        return [gate, [_tally(list(answer["faults"].values()), "margin"), *findings]]
    pairs = sorted(answer.get("comparisons", [answer]), key=_order)
    kind = Paragraph if pairs[1:] else Lead
    return [gate, [_tally(pairs, "comparison"), *(kind(_pair(pair, changes)) for pair in pairs[:LEADING])]]


def differences(answer: Found, changes: Changes) -> Iterator[Chart]:
    if "classes" in answer or "faults" in answer:
        return
    pairs = sorted(answer.get("comparisons", [answer]), key=_order)[:MOST_BARS]
    sizes = [100 * pair["difference"] for pair in pairs]
    spread = drawing.whiskers(sizes, [pair["interval"] and [100 * end for end in pair["interval"]] for pair in pairs])
    colours = [{"worse": RED, "better": BLUE}.get(pair["verdict"], GREY) for pair in pairs]
    drawn = drawing.rows_of_bars(
        [pair["sides"][1]["arm"] for pair in pairs],
        [drawing.bar("difference", sizes, {"color": colours}, error_x=spread)],
        drawing.axis("percentage points of success gained", zeroline=True, zerolinecolor=GREY),
        [f"{points(pair['difference'])}, {pair['verdict']}" for pair in pairs],
        changes,
    )
    note = f"A whisker is a {100 * answer['confidence']:g}% interval." if any(spread["array"]) else ""
    yield Chart("The change in success", drawn, note)
