"""Requirements in the terminal, and as JUnit XML for a CI gate."""

from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from situated.analysis.metrics import Spread
from situated.analysis.overview import RunOverview
from situated.analysis.verdicts import Judgement
from situated.core.text import escape_unprintable, format_count
from situated.evidence.own_files import WHOLE_RUN_TEST
from situated.reporting.changes import Changes
from situated.reporting.elements import Element, Heading, Note, Paragraph, Table, Verdict
from situated.reporting.numbers import number, outward, percent


def _title(judgement: Judgement) -> str:
    return (
        judgement.requirement
        if judgement.controller == "controller"
        else f"{judgement.controller}: {judgement.requirement}"
    )


def _values(spread: Spread) -> Iterator[str]:
    if spread.mean is not None:
        low, high = number(spread.min), number(spread.max)
        yield f"Its value was {low}" if low == high else f"Its values ran from {low} to {high}"
    if spread.missing:
        yield f"{format_count(spread.missing, 'episode')} had no value"


def _grounds(judgement: Judgement) -> str:
    is_return, words = judgement.measure == "return", []
    if judgement.value is not None or judgement.bounds:
        value = number(judgement.value) if is_return else percent(judgement.value)
        value, episodes = "not known" if judgement.value is None else value, format_count(judgement.episodes, "episode")
        words.append(
            f"It held in {value} of {episodes}" if judgement.metric is not None else f"It was {value} over {episodes}"
        )
    if judgement.bounds:
        low, high = outward(judgement.bounds, as_percent=not is_return)
        words[-1] += (
            f". Its one-sided bounds are {low} and {high}, each with {100 * judgement.confidence:g}% confidence"
        )
        if judgement.decided_at:
            words[-1] += f", by the first {judgement.decided_at:,}"
        if judgement.return_range:
            words[-1] += f", if no return can lie outside {' to '.join(map(number, judgement.return_range))}"
    elif judgement.verdict != "inconclusive" and not judgement.reason:
        words[-1] += ", exactly"
    if spread := judgement.spread:
        words += _values(spread)
    if judgement.reason:
        words.append(judgement.reason[0].upper() + judgement.reason[1:])
    if judgement.seeds_to_top_up:
        words.append(
            f"If it goes on like this, raising seeds to about {judgement.seeds_to_top_up:,} in the same folder would "
            f"settle it. A run that is planned afresh would need about {judgement.seeds_needed:,}"
        )
    elif judgement.seeds_needed:
        words.append(
            f"A new run on about {judgement.seeds_needed:,} fresh seeds would settle it, if it goes on like this"
        )
    if judgement.extended:
        words.append("Seeds were added after the first run, so the bounds allow for having looked more than once")
    return ". ".join(words) + "."


def requirements_section(overview: RunOverview, changes: Changes) -> Element:
    def asked(judgement: Judgement) -> Element:
        words = changes(judgement.arm)
        return [Paragraph(_title(judgement) + (f", which has {words}" if words else "")), Note(_grounds(judgement))]

    rows: list[list[Element]] = [
        [Verdict(judgement.verdict.upper(), judgement.verdict), asked(judgement)] for judgement in overview.requirements
    ]
    return [Heading("Requirements"), Table((), rows, left=2)] if rows else None


def _test_names(judgements: Sequence[Judgement]) -> Iterator[str]:
    """A name of its own for each, since CI keeps one test of a name. A title that is unique is the name as it is."""
    titles = [escape_unprintable(_title(judgement)) for judgement in judgements]
    repeats = Counter(titles)
    taken = {WHOLE_RUN_TEST}
    for title, judgement in zip(titles, judgements, strict=True):
        stem = title if repeats[title] == 1 else f"{title}, with {100 * judgement.confidence:.10g}% confidence"
        name = stem
        number = 1
        while name in taken:
            number += 1
            name = f"{stem} ({number})"
        taken.add(name)
        yield name


def junit(overview: RunOverview) -> bytes:
    """An inconclusive requirement is an error, since CI shows a skipped test as green."""
    undecided = sum(arm.open_episodes for arm in overview.arms)
    judged = zip(_test_names(overview.requirements), overview.requirements, strict=True)
    cases = [(name, judgement.verdict, _grounds(judgement)) for name, judgement in judged]
    is_whole = overview.complete and not undecided
    lack = (
        f"{format_count(undecided, 'episode')} ended in error or could not be scored."
        if overview.complete
        else "The run is partial."
    )
    cases.append((WHOLE_RUN_TEST, "pass" if is_whole else "inconclusive", "" if is_whole else lack))
    verdicts, name = [verdict for _, verdict, _ in cases], escape_unprintable(overview.name)
    counts = {"tests": len(cases), "failures": verdicts.count("fail"), "errors": verdicts.count("inconclusive")}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", {"name": name} | {key: str(count) for key, count in counts.items()}
    )
    for title, verdict, grounds in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=escape_unprintable(title))
        if verdict != "pass":
            ElementTree.SubElement(
                case, "failure" if verdict == "fail" else "error", type=verdict, message=escape_unprintable(grounds)
            )
        ElementTree.SubElement(case, "system-out").text = escape_unprintable(grounds)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
