"""The answers of `run`, `score` and `show`."""

from collections.abc import Mapping
from typing import Any

from situated.core.errors import FAILED, INCONCLUSIVE, UNDECIDED_EPISODES
from situated.core.text import counted
from situated.reporting.answer import Answer
from situated.reporting.elements import Element, Note
from situated.reporting.overview import Signals, failure_section, outcome_sections
from situated.reporting.realised import realised_section
from situated.reporting.requirements import requirements_section

_FAILURES_LISTED = 3


class Overview(Answer):
    def __init__(self, keys: Mapping[str, Any], signals: Signals) -> None:
        super().__init__(keys)
        self._signals = signals

    def elements(self, everything: bool = False) -> list[Element]:
        worst = self["failures"][:_FAILURES_LISTED]
        which = "each arm that fails" if worst == self["failures"] else "the first arms that fail"
        return [
            *outcome_sections(self, every_arm=everything),
            realised_section(self["arms"]),
            failure_section(f"The worst episode of {which}", worst, self._signals) if worst else None,
            requirements_section(self),
        ]

    def exit_code(self) -> int:
        if any(arm["error"] or arm["unscored"] for arm in self["arms"]):
            return UNDECIDED_EPISODES
        verdicts = {requirement["verdict"] for requirement in self["requirements"]}
        return FAILED if "fail" in verdicts else INCONCLUSIVE if "inconclusive" in verdicts else 0


class Failures(Overview):
    def elements(self, everything: bool = False) -> list[Element]:
        count, failures = self["count"], self["failures"]
        title = f"{counted(count, 'episode')} failed, aborted or ended in error"
        rest = Note(f"... and {count - len(failures):,} more. --all lists them, and --arm picks an arm.")
        return [failure_section(title, failures, self._signals), rest if count > len(failures) else None]
