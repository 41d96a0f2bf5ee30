"""The verdicts on a study's requirements as JUnit XML, for a CI gate."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from situated.analysis.overview import RunOverview
from situated.analysis.stats import terms
from situated.analysis.verdicts import Judgement
from situated.core.text import escape_unprintable, format_count
from situated.evidence.own_files import WHOLE_RUN_TEST
from situated.reporting.requirements import describe_grounds, format_requirement_title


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
        cases.append(_TestCase(name, judgement.verdict, describe_grounds(judgement)))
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
    """Give each requirement's test a unique name, since CI keeps only one test of a name.

    A title that is already unique is used as it is.
    """
    titles = [escape_unprintable(format_requirement_title(judgement)) for judgement in judgements]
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
