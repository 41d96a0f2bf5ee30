"""Requirements in the terminal, and as JUnit XML for a CI gate."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from situated.core.text import counted, printable
from situated.evidence.own_files import WHOLE_RUN_TEST
from situated.reporting.changes import Changes
from situated.reporting.elements import Element, Heading, Note, Paragraph, Table, Verdict
from situated.reporting.numbers import number, outward, percent


def _title(found: Mapping[str, Any]) -> str:
    return (
        found["requirement"]
        if found["controller"] == "controller"
        else f"{found['controller']}: {found['requirement']}"
    )


def _values(spread: Mapping[str, Any]) -> Iterator[str]:
    if spread["mean"] is not None:
        low, high = number(spread["min"]), number(spread["max"])
        yield f"Its value was {low}" if low == high else f"Its values ran from {low} to {high}"
    if spread["missing"]:
        yield f"{counted(spread['missing'], 'episode')} had no value"


def _grounds(found: Mapping[str, Any]) -> str:
    is_return, words = found["measure"] == "return", []
    if found["value"] is not None or found["bounds"]:
        value = number(found["value"]) if is_return else percent(found["value"])
        value, episodes = "not known" if found["value"] is None else value, counted(found["episodes"], "episode")
        words.append(f"It held in {value} of {episodes}" if "metric" in found else f"It was {value} over {episodes}")
    if found["bounds"]:
        low, high = outward(found["bounds"], as_percent=not is_return)
        words[-1] += f". Its one-sided bounds are {low} and {high}, each with {100 * found['confidence']:g}% confidence"
        if found.get("decided_at"):
            words[-1] += f", by the first {found['decided_at']:,}"
        if is_return:
            words[-1] += f", if no return can lie outside {' to '.join(map(number, found['return_range']))}"
    elif found["verdict"] != "inconclusive" and not found["reason"]:
        words[-1] += ", exactly"
    if spread := found.get("spread"):
        words += _values(spread)
    if found["reason"]:
        words.append(found["reason"][0].upper() + found["reason"][1:])
    if found["seeds_to_top_up"]:
        words.append(
            f"If it goes on like this, raising seeds to about {found['seeds_to_top_up']:,} in the same folder would "
            f"settle it. A run that is planned afresh would need about {found['seeds_needed']:,}"
        )
    elif found["seeds_needed"]:
        words.append(
            f"A new run on about {found['seeds_needed']:,} fresh seeds would settle it, if it goes on like this"
        )
    if found["extended"]:
        words.append("Seeds were added after the first run, so the bounds allow for having looked more than once")
    return ". ".join(words) + "."


def requirements_section(answer: Mapping[str, Any], changes: Changes) -> Element:
    def asked(found: Mapping[str, Any]) -> Element:
        words = changes(found["arm"])
        return [Paragraph(_title(found) + (f", which has {words}" if words else "")), Note(_grounds(found))]

    rows: list[list[Element]] = [
        [Verdict(found["verdict"].upper(), found["verdict"]), asked(found)] for found in answer["requirements"]
    ]
    return [Heading("Requirements"), Table((), rows, left=2)] if rows else None


def _test_names(judgements: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """A name of its own for each, since CI keeps one test of a name. A title that is unique is the name as it is."""
    titles = [printable(_title(judgement)) for judgement in judgements]
    repeats = Counter(titles)
    taken = {WHOLE_RUN_TEST}
    for title, judgement in zip(titles, judgements, strict=True):
        stem = title if repeats[title] == 1 else f"{title}, with {100 * judgement['confidence']:.10g}% confidence"
        name = stem
        number = 1
        while name in taken:
            number += 1
            name = f"{stem} ({number})"
        taken.add(name)
        yield name


def junit(answer: Mapping[str, Any]) -> bytes:
    """An inconclusive requirement is an error, since CI shows a skipped test as green."""
    undecided = sum(arm["error"] + arm["unscored"] for arm in answer["arms"])
    judged = zip(_test_names(answer["requirements"]), answer["requirements"], strict=True)
    cases = [(name, judgement["verdict"], _grounds(judgement)) for name, judgement in judged]
    is_whole = answer["complete"] and not undecided
    lack = (
        f"{counted(undecided, 'episode')} ended in error or could not be scored."
        if answer["complete"]
        else "The run is partial."
    )
    cases.append((WHOLE_RUN_TEST, "pass" if is_whole else "inconclusive", "" if is_whole else lack))
    verdicts, name = [verdict for _, verdict, _ in cases], printable(answer["name"])
    counts = {"tests": len(cases), "failures": verdicts.count("fail"), "errors": verdicts.count("inconclusive")}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", {"name": name} | {key: str(count) for key, count in counts.items()}
    )
    for title, verdict, grounds in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(title))
        if verdict != "pass":
            ElementTree.SubElement(
                case, "failure" if verdict == "fail" else "error", type=verdict, message=printable(grounds)
            )
        ElementTree.SubElement(case, "system-out").text = printable(grounds)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
