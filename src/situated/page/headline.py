"""What a reader must take away: the verdicts, what breaks first, and the warnings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.core.component import is_number
from situated.core.text import brief, counted
from situated.evidence.reader import Evidence
from situated.page.markup import Html, from_rich, tag
from situated.page.run_charts import by_controller, of
from situated.reporting import margin, transfer
from situated.reporting.console import percent, points
from situated.reporting.overview import sweep_sentence
from situated.reporting.requirements import requirements_section
from situated.scoring.outcomes import OUTCOMES

Answer = Mapping[str, Any]

_SHARES = ("always did", "sometimes did", "never did")
_MOST_WORST, _MOST_WARNINGS, _MOST_SWEEPS = 3, 12, 24


def _lead(words: str) -> Html:
    return tag("p", words, class_="lead")


def _of_a_question(command: str, answer: Answer) -> Iterator[Html]:
    if command == "margin":
        paths = " and ".join(axis["path"] for axis in answer["axes"])
        tried = f"{len(answer['passing'])} of the {len(answer['values'])} pairs of values pass."
        first, *rest = [tried] if answer["axes"][1:] else margin.findings(answer)
        yield _lead(" ".join([f"{paths}: {first[0].lower()}{first[1:]}", *rest[:1]]))
        yield tag("p", " ".join([f"To pass is to have {answer['requirement']}.", *rest[1:]]))
    elif command == "blame":
        (before, after), worst = map(percent, answer["rates"]), max(answer["changes"], key=lambda each: each["shapley"])
        kind = "Success" if answer["assisted"] else "Autonomous success"
        largest = [each["change"] for each in answer["changes"] if each["shapley"] > worst["shapley"] - 1e-12]
        part = (
            f" The largest part, {points(worst['shapley'])} points, belongs to "
            f"{'each of ' * (len(largest) > 1)}{' and '.join(largest)}."
        )
        yield _lead(
            f"{kind} is {before} on the reference, and {after} on {answer['arm']}.{part * (worst['shapley'] > 0)}"
        )
    elif command == "calibrate":
        held = answer["held_out"]
        yield _lead(
            f"For false alarms in at most {100 * answer['false_alarms']:g}% of episodes, the threshold is "
            f"{answer['threshold']:.6g}. On fresh seeds, {held['alarmed']:,} of {held['episodes']:,} undisturbed "
            "episodes alarmed."
        )
    else:
        yield from_rich(transfer.verdicts(answer))


def _along_the_grid(evidence: Evidence, arms: Sequence[Answer]) -> Iterator[Answer]:
    """For each numeric path, as for a sweep, with the grid's other paths pooled."""
    own = [arm for arm in arms if evidence.declared_arms[arm["arm"]]["section"] == "grid"]
    is_decided = own and not any(arm["basis"] == "partial" or arm["error"] or arm["unscored"] for arm in own)
    for path, values in evidence.study["grid"].items() if is_decided else ():
        if all(map(is_number, values)):
            rates: dict[float, set[float]] = {}
            for arm in own:
                rates.setdefault(arm["changes"][path], set()).add(arm["autonomous_rate"])
            shares = {
                value: "all" if each == {1} else "none" if each == {0} else "some"
                for value, each in sorted(rates.items())
            }
            if len(set(shares.values())) > 1:
                yield {"path": path} | {
                    share: [value for value in shares if shares[value] == share] for share in ("all", "some", "none")
                }


def _what_breaks(evidence: Evidence, answer: Answer) -> Iterator[Html]:
    for controller, arms in by_controller(answer["arms"]).items():
        run = [arm for arm in arms if arm["episodes"]]
        shares = Counter({1: "always did", 0: "never did"}.get(arm["autonomous_rate"], "sometimes did") for arm in run)
        first = (
            f"On {brief(arms[0]['arm'])}{of(controller)}, {arms[0]['autonomous']:,} of "
            f"{counted(arms[0]['episodes'], 'episode')} succeeded unaided."
        )
        rest = (
            f" Of all {len(run):,} arms, {', '.join(f'{shares[each]:,} {each}' for each in _SHARES if shares[each])}."
        )
        yield _lead(first + rest * (len(run) > 1))
        paths = [
            *(each for each in answer["sweeps"] if each["controller"] == controller),
            *_along_the_grid(evidence, arms),
        ]
        if paths:
            yield tag("h3", "What breaks first")
            yield tag("ul", *(tag("li", sweep_sentence(each, answer["dt"])) for each in paths[:_MOST_SWEEPS]))
        weak = [
            arm
            for arm in run
            if arm["autonomous_rate"] < 1 and not (paths and evidence.declared_arms[arm["arm"]]["section"] != "arms")
        ]
        if weak and len(run) > 1:
            yield tag("h3", "The weakest of the named arms" if paths else "The weakest arms")
            yield tag(
                "ul",
                *map(_weak, sorted(weak, key=lambda arm: (arm["autonomous_rate"], arm["success_rate"]))[:_MOST_WORST]),
            )


def _weak(arm: Answer) -> Html:
    counts = ", ".join(f"{name} in {arm[name]:,}" for name in OUTCOMES[1:] if arm[name])
    return tag("li", tag("b", brief(arm["arm"], 120)), f": {counts} of {arm['episodes']:,}.")


def headline(evidence: Evidence, answer: Answer, question: tuple[str, Answer] | None) -> Iterator[Html]:
    if not answer["complete"]:
        yield tag("p", "This run is partial. It passes no requirement.", class_="verdict fail")
    yield from_rich(requirements_section(answer))
    yield from _of_a_question(*question) if question else _what_breaks(evidence, answer)
    if warnings := (question[1] if question else answer)["warnings"]:
        rest = [f"{counted(len(warnings) - _MOST_WARNINGS, 'more warning')}, which `situated show --json` lists."] * (
            len(warnings) > _MOST_WARNINGS
        )
        items = (tag("li", brief(each, 1000)) for each in (*warnings[:_MOST_WARNINGS], *rest))
        yield tag("aside", tag("h3", "Read with care"), tag("ul", *items))
