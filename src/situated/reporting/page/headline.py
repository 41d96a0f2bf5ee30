"""What a reader must take away: the verdicts, what breaks first, and the warnings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group

from situated.commands.blame import answer as blame
from situated.commands.margin import answer as margin
from situated.commands.transfer import answer as transfer
from situated.core.component import is_number
from situated.core.text import brief, counted
from situated.evidence.reader import Evidence
from situated.reporting.charts.run import by_controller, of
from situated.reporting.console import percent, points
from situated.reporting.html import Html, from_rich, tag
from situated.reporting.overview import sweep_sentence
from situated.reporting.ranking import reversal_lines
from situated.reporting.requirements import requirements_section
from situated.scoring.outcomes import OUTCOMES

Answer = Mapping[str, Any]

_SHARES = ("always did", "sometimes did", "never did", "had episodes that could not be scored")
_IN_WORDS = {
    "assisted": "needed help",
    "failure": "failed",
    "aborted": "aborted",
    "error": "ended in error",
    "unscored": "could not be scored",
}
_MOST_WORST, _MOST_WARNINGS, _MOST_SWEEPS = 3, 12, 24


def _lead(words: str) -> Html:
    return tag("p", words, class_="lead")


def _of_blame(answer: Answer) -> Iterator[str]:
    (before, after), kind = map(percent, answer["rates"]), "Success" if answer["assisted"] else "Autonomous success"
    yield f"{kind} is {before} on the reference, and {after} on {answer['arm']}."
    most = max(each["shapley"] for each in answer["changes"])
    largest = [each["change"] for each in answer["changes"] if each["shapley"] > most - 1e-12]
    yield from blame.caveats(answer)
    if any(each["share"] is not None for each in answer["changes"]):
        yield (
            f"The largest part, {points(most)} points, belongs to "
            f"{'each of ' * (len(largest) > 1)}{' and '.join(largest)}."
        )
    else:
        yield "The data support no sharing out of a loss."


def _of_a_question(command: str, answer: Answer) -> Iterator[Html]:
    if command == "margin":
        paths = " and ".join(axis["path"] for axis in answer["axes"])
        counts = [len(answer[key]) for key in ("values", "passing", "failing", "inconclusive")]
        tried = "Of {} pairs of values, {} pass, {} fail and {} could not be judged.".format(*counts)
        first, *rest = [tried] if answer["axes"][1:] else margin.findings(answer)
        leading = 1 + bool(answer.get("islands"))
        yield _lead(" ".join([f"Along {paths}, {first[0].lower()}{first[1:]}", *rest[:leading]]))
        yield tag("p", " ".join([f"To pass is to have {answer['requirement']}.", *rest[leading:]]))
    elif command == "blame":
        yield _lead(" ".join(_of_blame(answer)))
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
    pooled = ", over all values of its other paths" * (len(evidence.study.grid) > 1)
    for path, values in evidence.study.grid.items() if is_decided else ():
        if all(map(is_number, values)):
            rates: dict[float, set[float]] = {}
            for arm in own:
                rates.setdefault(arm["changes"][path], set()).add(arm["autonomous_rate"])
            shares = {
                value: "all" if each == {1} else "none" if each == {0} else "some"
                for value, each in sorted(rates.items())
            }
            if len(set(shares.values())) > 1:
                yield {"path": f"In the grid{pooled}, {path}"} | {
                    share: [value for value in shares if shares[value] == share] for share in ("all", "some", "none")
                }


def _share(arm: Answer) -> str:
    return _SHARES[3 if arm["unscored"] else {1: 0, 0: 2}.get(arm["autonomous_rate"], 1)]


def _others(arm: Answer, outcomes: Sequence[str] = OUTCOMES[1:]) -> str:
    return ", ".join(f"{arm[name]:,} {_IN_WORDS[name]}" for name in outcomes if arm[name])


def _in_sum(controller: str, arms: Sequence[Answer], *, is_complete: bool) -> Iterator[str]:
    reference, run = arms[0], [arm for arm in arms if arm["episodes"]]
    if reference["episodes"]:
        undecided = _others(reference, ("error", "unscored"))
        yield (
            f"On {brief(reference['arm'])}{of(controller)}, {reference['autonomous']:,} of "
            f"{counted(reference['episodes'], 'episode')} succeeded unaided{f' ({undecided})' * bool(undecided)}."
        )
    else:
        yield (
            f"On {brief(reference['arm'])}{of(controller)}, there are no episodes to show whether it succeeds unaided."
        )
    if run != [reference] and run:
        shares = Counter(map(_share, run))
        which = (
            f"Of all {len(run):,} arms" if len(run) == len(arms) else f"Of the {counted(len(run), 'arm')} with episodes"
        )
        counts = ", ".join(f"{shares[each]:,} {each}" for each in _SHARES if shares[each])
        yield f"{which}, {'so far ' * (not is_complete)}{counts}."


def _what_breaks(evidence: Evidence, answer: Answer) -> Iterator[Html]:
    for controller, arms in by_controller(answer["arms"]).items():
        yield _lead(" ".join(_in_sum(controller, arms, is_complete=answer["complete"])))
        swept = [each for each in answer["sweeps"] if each["controller"] == controller][:_MOST_SWEEPS]
        gridded = list(_along_the_grid(evidence, arms))[:_MOST_SWEEPS]
        if swept or gridded:
            yield tag("h3", "What breaks first")
            yield tag("ul", *(tag("li", sweep_sentence(each, answer["dt"])) for each in (*swept, *gridded)))
        told = {("sweep", each["path"]) for each in swept}
        told |= {("grid", path) for path in (evidence.study.grid if gridded else ())}
        weak = [
            arm
            for arm in arms
            if arm["autonomous"] + arm["unscored"] < arm["episodes"]
            and not any((evidence.declared_arms[arm["arm"]]["section"], path) in told for path in arm["changes"])
        ]
        weak.sort(key=lambda arm: ((arm["autonomous"] + arm["unscored"]) / arm["episodes"], arm["success_rate"]))
        if weak and len(arms) > 1:
            rest = f", of {len(weak):,} that fall short" * (len(weak) > _MOST_WORST)
            yield tag("h3", f"The weakest {'other ' * bool(swept or gridded)}arms{rest}")
            yield tag("ul", *map(_weak, weak[:_MOST_WORST]))
    if answer["reversals"]:
        yield from_rich(Group(*reversal_lines(answer["reversals"][:_MOST_WORST])))


def _weak(arm: Answer) -> Html:
    return tag("li", tag("b", brief(arm["arm"], 120)), f": of {counted(arm['episodes'], 'episode')}, {_others(arm)}.")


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
