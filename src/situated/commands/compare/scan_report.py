"""The comparison of two scans, as a table."""

from collections.abc import Mapping
from typing import Any

from situated.commands.scan.sentences import said
from situated.reporting.elements import Element, Heading, Note, Table


def scans_report(answer: Mapping[str, Any]) -> list[Element]:
    rows = [
        [
            name,
            found["verdict"],
            *(said(found, found[key][side]) for side in (0, 1) for key in ("last_pass", "first_fail")),
        ]
        for name, found in sorted(answer["faults"].items(), key=lambda item: item[1]["verdict"] != "worse")
    ]
    allowance = (
        f" Equivalent means that it is shown to keep {100 * (1 - answer['margin']):g}% of the margin."
        if answer["margin"]
        else ""
    )
    return [
        [
            Heading("The margins of {1}, against those of {0}".format(*answer["folders"])),
            Table(["fault", "verdict", "passed", "failed", "now passes", "now fails"], rows, left=2),
            Note(f"Worse means that it now fails at a level up to which it passed before.{allowance}"),
        ]
    ]
