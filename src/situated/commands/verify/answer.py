"""The answer of `verify`."""

from collections.abc import Iterator, Mapping
from typing import Any

from situated.core.errors import FAILED, format_list
from situated.core.text import format_count
from situated.reporting.answer import Answer
from situated.reporting.elements import Element, Paragraph, Verdict


class Verification(Answer):
    def __bool__(self) -> bool:
        return bool(self["ok"])

    def exit_code(self) -> int:
        return 0 if self else FAILED

    def elements(self, everything: bool = False) -> list[Element]:
        title = Verdict(
            f"{self['folder']} {'verifies' if self['ok'] else 'DOES NOT VERIFY'}.", "pass" if self["ok"] else "fail"
        )
        problems: Element = [*(Paragraph(f"- {problem}") for problem in self["problems"])] if self["problems"] else None
        return [title, problems, *map(Paragraph, _established(self))]


def _established(answer: Mapping[str, Any]) -> Iterator[str]:
    if "consistent" in answer["established"]:
        yield (
            f"Consistent: the checksums hold, each of the {format_count(answer['episodes'], 'planned episode')} is "
            "there once, "
            f"outcomes follow from the facts, and the facts agree with the stored steps of {answer['with_steps']:,}."
        )
        if answer["command"]:
            sides = format_list(f"{name}/" for name in answer["side_folders"])
            beside = f", and with {sides}" if sides else ""
            yield f"The stored answer of `{answer['command']}` agrees with them{beside}."
    if (again := answer["rerun"]) is None:
        if answer["ok"]:
            yield (
                "Nothing was simulated again. Only --rerun can catch a consistent edit whose checksums were recomputed."
            )
        return
    verdict = "Reproduced" if "reproduced" in answer["established"] else "Not reproduced"
    yield (
        f"{verdict}: of {format_count(again['episodes'], 'episode')} simulated again, {again['identical']:,} came out "
        "the same to the last bit."
    )
    if again["platform_differences"] and again["identical"] < again["episodes"]:
        doubt = (
            " An unstable loop can grow such rounding into another episode, so try the rest where the evidence was "
            "made."
        )
        yield (
            f"This is another platform ({format_list(again['platform_differences'], 4, '; ')}). "
            f"{again['within_rounding']:,} differ "
            f"only by rounding, which is no mismatch.{doubt if again['different'] else ''}"
        )
