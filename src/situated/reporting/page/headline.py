"""What a reader must take away: the verdicts, what breaks first, and the warnings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.core.component import is_number
from situated.core.text import brief, counted
from situated.evidence.reader import Evidence
from situated.reporting.answer import StoredAnswer
from situated.reporting.charts.run import by_controller, of
from situated.reporting.elements import Box, Element, Heading, Lead, Paragraph, Spans, Verdict
from situated.reporting.overview import sweep_sentence
from situated.reporting.page.shell import with_care
from situated.reporting.ranking import reversal_lines
from situated.reporting.requirements import requirements_section
from situated.scoring.outcomes import OUTCOMES

_SHARES = ("always did", "sometimes did", "never did", "had episodes that could not be scored")
_IN_WORDS = {
    "assisted": "needed help",
    "failure": "failed",
    "aborted": "aborted",
    "error": "ended in error",
    "unscored": "could not be scored",
}
_MOST_WORST, _MOST_SWEEPS = 3, 24


def _along_the_grid(evidence: Evidence, arms: Sequence[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """For each numeric path, as for a sweep, with the grid's other paths pooled."""
    own = [arm for arm in arms if evidence.declared_arms[arm["arm"]]["section"] == "grid"]
    is_decided = own and not any(arm["basis"] == "partial" or arm["error"] or arm["unscored"] for arm in own)
    pooled = ", over all values of its other paths" if len(evidence.study.grid) > 1 else ""
    if is_decided:
        for path, values in evidence.study.grid.items():
            if all(map(is_number, values)):
                rates: dict[float, set[float]] = {}
                for arm in own:
                    rates.setdefault(arm["changes"][path], set()).add(arm["autonomous_rate"])
                shares = {
                    value: "all" if seen == {1} else "none" if seen == {0} else "some"
                    for value, seen in sorted(rates.items())
                }
                if len(set(shares.values())) > 1:
                    yield {"path": f"In the grid{pooled}, {path}"} | {
                        share: [value for value in shares if shares[value] == share]
                        for share in ("all", "some", "none")
                    }


def _share(arm: Mapping[str, Any]) -> str:
    return _SHARES[3 if arm["unscored"] else {1: 0, 0: 2}.get(arm["autonomous_rate"], 1)]


def _others(arm: Mapping[str, Any], outcomes: Sequence[str] = OUTCOMES[1:]) -> str:
    return ", ".join(f"{arm[name]:,} {_IN_WORDS[name]}" for name in outcomes if arm[name])


def _in_sum(controller: str, arms: Sequence[Mapping[str, Any]], *, is_complete: bool) -> Iterator[str]:
    reference, run = arms[0], [arm for arm in arms if arm["episodes"]]
    if reference["episodes"]:
        undecided = _others(reference, ("error", "unscored"))
        yield (
            f"On {brief(reference['arm'])}{of(controller)}, {reference['autonomous']:,} of "
            f"{counted(reference['episodes'], 'episode')} succeeded unaided{f' ({undecided})' if undecided else ''}."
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
        counts = ", ".join(f"{shares[share]:,} {share}" for share in _SHARES if shares[share])
        yield f"{which}, {'so far ' if not is_complete else ''}{counts}."


def _what_breaks(evidence: Evidence, answer: Mapping[str, Any]) -> Iterator[Element]:
    for controller, arms in by_controller(answer["arms"]).items():
        yield Lead(" ".join(_in_sum(controller, arms, is_complete=answer["complete"])))
        swept = [sweep for sweep in answer["sweeps"] if sweep["controller"] == controller][:_MOST_SWEEPS]
        gridded = list(_along_the_grid(evidence, arms))[:_MOST_SWEEPS]
        if swept or gridded:
            yield Heading("What breaks first")
            yield Box("bullets", [sweep_sentence(sweep, answer["dt"]) for sweep in (*swept, *gridded)])
        told = {("sweep", sweep["path"]) for sweep in swept}
        told |= {("grid", path) for path in (evidence.study.grid if gridded else ())}
        weak = [
            arm
            for arm in arms
            if arm["autonomous"] + arm["unscored"] < arm["episodes"]
            and not any((evidence.declared_arms[arm["arm"]]["section"], path) in told for path in arm["changes"])
        ]
        weak.sort(key=lambda arm: ((arm["autonomous"] + arm["unscored"]) / arm["episodes"], arm["success_rate"]))
        if weak and len(arms) > 1:
            rest = f", of {len(weak):,} that fall short" if len(weak) > _MOST_WORST else ""
            yield Heading(f"The weakest {'other ' if swept or gridded else ''}arms{rest}")
            yield Box("bullets", list(map(_weak, weak[:_MOST_WORST])))
    if answer["reversals"]:
        yield from reversal_lines(answer["reversals"][:_MOST_WORST])


def _weak(arm: Mapping[str, Any]) -> Element:
    others = f": of {counted(arm['episodes'], 'episode')}, {_others(arm)}."
    return Spans([Heading(brief(arm["arm"], 120)), Paragraph(others)])


def headline(evidence: Evidence, overview: Mapping[str, Any], stored: StoredAnswer | None) -> Iterator[Element]:
    if not overview["complete"]:
        yield Verdict("This run is partial. It passes no requirement.", "fail")
    yield requirements_section(overview)
    yield from stored.headline() if stored else _what_breaks(evidence, overview)
    yield with_care((stored or overview)["warnings"])
