"""The answer of `inspect`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.core.errors import listing
from situated.core.text import counted
from situated.logs.gaps import allowing
from situated.reporting.answer import Answer
from situated.reporting.elements import Code, Element, Heading, Note, Paragraph, Table
from situated.reporting.numbers import number

_COLUMNS_LISTED = 12


def _named(columns: Sequence[Mapping[str, Any]], prefix: str, most: int) -> str:
    names = (own["name"].removeprefix(prefix) + (f" ({own['width']})" if own["width"] > 1 else "") for own in columns)
    return listing(names, most)


def _seconds(value: float | None) -> str:
    return "-" if value is None else f"{number(1000 * value, 3)} ms" if value < 1 else f"{number(value, 3)} s"


class Inspection(Answer):
    def _timing(self) -> Mapping[str, Any]:
        """That of the rows which the suggested table would give."""
        state = self["log"].get("state", [""])[0]
        return next(
            (own for own in self.get("topics", ()) if state in (column["name"] for column in own["columns"])), self
        )

    def _lines(self) -> Iterator[str]:
        yield "[log]"
        for key, value in self["log"].items():
            is_unknown = key == "target" and not isinstance(value[0], str)
            yield f"{key} = {json.dumps(value, ensure_ascii=False)}{'  # put in the real one' if is_unknown else ''}"
        if "command" not in self["log"]:
            yield '# command = ["COLUMN"]  # for situated identify'
        if (own := self._timing()).get("gaps"):
            yield f"# max_gap = {allowing(own['longest_gap_s'])}  # if its gaps do not matter"
        yield "# unattended = true  # if nobody could have intervened"

    def _topics(self, everything: bool) -> Iterator[Element]:
        rows = [
            [
                *(own["name"], f"{own['messages']:,}", number(own["rate_hz"], 3), f"{own['gaps']:,}"),
                *(_seconds(own["longest_gap_s"]), _seconds(own["latency_ms"] and own["latency_ms"] / 1000)),
            ]
            for own in self["topics"]
        ]
        yield [
            Table(["topic", "messages", "Hz", "gaps", "longest", "latency"], rows),
            Note("A gap is over 1.75 times the usual interval. Latency is the median from a stamp to its receipt."),
        ]
        fields = [
            [own["name"], _named(own["columns"], f"{own['name']}.", 10**6 if everything else _COLUMNS_LISTED)]
            for own in self["topics"]
            if own["columns"]
        ]
        is_cut = not everything and any(own["columns"][_COLUMNS_LISTED:] for own in self["topics"])
        note = Note("A column is TOPIC.FIELD." + (" --all lists every field." if is_cut else ""))
        yield [Table(["topic", "fields"], fields, left=2), note] if fields else None

    def _columns(self, everything: bool) -> Iterator[Element]:
        kinds = {"time": "times", "number": "numbers", "flag": "flags", "text": "text"}
        alike = {label: [own for own in self["columns"] if own["kind"] == kind] for kind, label in kinds.items()}
        yield Table(
            (), [[label, _named(own, "", 10**6 if everything else 60)] for label, own in alike.items() if own], 2
        )
        if self["rate_hz"]:
            gaps = (
                f"{counted(self['gaps'], 'gap')}, of up to {_seconds(self['longest_gap_s'])}"
                if self["gaps"]
                else "no gaps"
            )
            yield Paragraph(f"The rows come at {number(self['rate_hz'], 3)} Hz, with {gaps}.")

    def elements(self, everything: bool = False) -> list[Element]:
        size = counted(len(self["topics"]), "topic") if "topics" in self else counted(self["rows"], "row")
        others = f", and the folder has {counted(self['other_files'], 'more log')}" if self["other_files"] else ""
        is_usable = "state" in self["log"] and ("topics" in self or self["log"].keys() & {"time", "step"})
        return [
            Heading(f"{self['file']}: {self['format']}, with {size}{others}"),
            *(self._topics(everything) if "topics" in self else self._columns(everything)),
            Paragraph(
                "This table is a guess from the names. Check it, and put it in a study beside [success]."
                if is_usable
                else "It has no numbers to score, or nothing that orders its rows."
            ),
            list(map(Code, self._lines())) if is_usable else None,
        ]
