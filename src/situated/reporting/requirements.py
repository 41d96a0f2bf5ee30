"""The verdicts on a study's requirements: in a report, and as JUnit XML for a CI gate."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from situated.analysis.metrics import Spread
from situated.analysis.overview import RunOverview
from situated.analysis.stats import terms
from situated.analysis.verdicts import Judgement
from situated.core.text import escape_unprintable, format_count
from situated.evidence.own_files import WHOLE_RUN_TEST
from situated.reporting.changes import Changes
from situated.reporting.elements import Element, Heading, Note, Paragraph, Table, Verdict
from situated.reporting.grouping import UNNAMED_CONTROLLER
from situated.reporting.numbers import format_ends_outwards, format_number, format_percent


def requirements_section(overview: RunOverview, changes: Changes) -> Element:
    """Lay out each requirement with its verdict and the grounds for that. Without requirements, give None."""
    if not overview.requirements:
        return None
    rows: list[list[Element]] = []
    for judgement in overview.requirements:
        title = _format_title(judgement)
        if description := changes(judgement.arm):
            title += f", which has {description}"
        verdict = Verdict(judgement.verdict.upper(), judgement.verdict)
        rows.append([verdict, [Paragraph(title), Note(_describe_grounds(judgement))]])
    return [Heading("Requirements"), Table((), rows, left=2)]


def _format_title(judgement: Judgement) -> str:
    if judgement.controller == UNNAMED_CONTROLLER:
        return judgement.requirement
    return f"{judgement.controller}: {judgement.requirement}"


def _describe_grounds(judgement: Judgement) -> str:
    """Say what a verdict rests on, and what would settle one that is open."""
    sentences = []
    if judgement.value is not None or judgement.bounds:
        sentences.append(_describe_measurement(judgement))
    if judgement.bounds:
        sentences.append(_describe_bounds(judgement, judgement.bounds))
    elif judgement.verdict != "inconclusive" and not judgement.reason:
        sentences[-1] += ", exactly"
    if judgement.spread:
        sentences += _describe_spread(judgement.spread)
    if judgement.reason:
        sentences.append(judgement.reason[0].upper() + judgement.reason[1:])
    if judgement.seeds_to_top_up:
        sentences.append(
            f"If it goes on like this, raising seeds to about {judgement.seeds_to_top_up:,} in the same folder would "
            f"settle it. A run that is planned afresh would need about {judgement.seeds_needed:,}"
        )
    elif judgement.seeds_needed:
        sentences.append(
            f"A new run on about {judgement.seeds_needed:,} fresh seeds would settle it, if it goes on like this"
        )
    if judgement.extended:
        sentences.append("Seeds were added after the first run, so the bounds allow for having looked more than once")
    return ". ".join(sentences) + "."


def _describe_measurement(judgement: Judgement) -> str:
    if judgement.value is None:
        value = "not known"
    elif judgement.measure == "return":
        value = format_number(judgement.value)
    else:
        value = format_percent(judgement.value)
    episodes = format_count(judgement.episodes, "episode")
    if judgement.metric is not None:
        return f"It held in {value} of {episodes}"
    return f"It was {value} over {episodes}"


def _describe_bounds(judgement: Judgement, bounds: terms.Interval) -> str:
    low, high = format_ends_outwards(bounds, as_percent=judgement.measure != "return")
    words = f"Its one-sided bounds are {low} and {high}, each with {100 * judgement.confidence:g}% confidence"
    if judgement.decided_at:
        words += f", by the first {judgement.decided_at:,}"
    if judgement.return_range:
        least, most = judgement.return_range
        words += f", if no return can lie outside {format_number(least)} to {format_number(most)}"
    return words


def _describe_spread(spread: Spread) -> Iterator[str]:
    if spread.mean is not None:
        low = format_number(spread.min)
        high = format_number(spread.max)
        if low == high:
            yield f"Its value was {low}"
        else:
            yield f"Its values ran from {low} to {high}"
    if spread.missing:
        yield f"{format_count(spread.missing, 'episode')} had no value"


class _TestCase(NamedTuple):
    name: str
    verdict: terms.Verdict
    grounds: str


def format_junit(overview: RunOverview) -> bytes:
    """Give a run's JUnit XML: a test for each requirement, and one that every episode was run and scored.

    An inconclusive requirement is an error, since CI shows a skipped test as green.
    """
    cases = []
    for name, judgement in zip(_name_tests(overview.requirements), overview.requirements, strict=True):
        cases.append(_TestCase(name, judgement.verdict, _describe_grounds(judgement)))
    cases.append(_judge_whole_run(overview))

    suite_name = escape_unprintable(overview.name)
    verdicts = Counter(case.verdict for case in cases)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=suite_name,
        tests=str(len(cases)),
        failures=str(verdicts["fail"]),
        errors=str(verdicts["inconclusive"]),
    )
    suite.extend([_case_as_xml(case, suite_name) for case in cases])
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _name_tests(judgements: Sequence[Judgement]) -> Iterator[str]:
    """Give each a name of its own, since CI keeps one test of a name. A title that is unique is the name as it is."""
    titles = [escape_unprintable(_format_title(judgement)) for judgement in judgements]
    repeats = Counter(titles)
    taken = {WHOLE_RUN_TEST}
    for title, judgement in zip(titles, judgements, strict=True):
        stem = title
        if repeats[title] > 1:
            stem += f", with {100 * judgement.confidence:.10g}% confidence"
        name = stem
        copies = 1
        while name in taken:
            copies += 1
            name = f"{stem} ({copies})"
        taken.add(name)
        yield name


def _judge_whole_run(overview: RunOverview) -> _TestCase:
    if not overview.complete:
        return _TestCase(WHOLE_RUN_TEST, "inconclusive", "The run is partial.")
    if open_episodes := sum(arm.open_episodes for arm in overview.arms):
        grounds = f"{format_count(open_episodes, 'episode')} ended in error or could not be scored."
        return _TestCase(WHOLE_RUN_TEST, "inconclusive", grounds)
    return _TestCase(WHOLE_RUN_TEST, "pass", "")


def _case_as_xml(case: _TestCase, suite_name: str) -> ElementTree.Element:
    grounds = escape_unprintable(case.grounds)
    element = ElementTree.Element("testcase", classname=suite_name, name=escape_unprintable(case.name))
    if case.verdict != "pass":
        tag = "failure" if case.verdict == "fail" else "error"
        ElementTree.SubElement(element, tag, type=case.verdict, message=grounds)
    ElementTree.SubElement(element, "system-out").text = grounds
    return element
