"""The answers of `run`, `score` and `show`."""

from collections.abc import Mapping
from typing import Any

from situated.analysis.summary import count_undecided
from situated.core.errors import FAILED, INCONCLUSIVE, UNDECIDED_EPISODES
from situated.core.text import counted
from situated.evidence.reader import Evidence
from situated.reporting.answer import Answer, StoredAnswer
from situated.reporting.changes import Changes
from situated.reporting.elements import LEADING, Element, Note
from situated.reporting.opening import opening, outdated
from situated.reporting.overview import failure_section, outcome_sections, run_heading, worst_episodes
from situated.reporting.realised import realised_section


class Overview(Answer):
    def __init__(self, keys: Mapping[str, Any], evidence: Evidence) -> None:
        super().__init__(keys)
        self._evidence, self._signals, self.changes = evidence, evidence.world.signals, Changes.of(evidence)

    def heading(self) -> str | None:
        return run_heading(self)

    def headline(self) -> list[Element]:
        return opening(self._evidence, self, self.changes)

    def elements(self, everything: bool = False) -> list[Element]:
        return [
            *outcome_sections(self, self.changes, every_arm=everything),
            realised_section(self["arms"]),
            worst_episodes(self["failures"], LEADING, self._signals, self.changes),
        ]

    def exit_code(self) -> int:
        if any(map(count_undecided, self["arms"])):
            return UNDECIDED_EPISODES
        verdicts = {requirement["verdict"] for requirement in self["requirements"]}
        return FAILED if "fail" in verdicts else INCONCLUSIVE if "inconclusive" in verdicts else 0


class Shown(Overview):
    """Evidence that holds the answer of an experiment shows that answer."""

    def __init__(self, keys: Mapping[str, Any], evidence: Evidence, stored: StoredAnswer) -> None:
        super().__init__({**keys, "command": stored.question.command, "answer": stored}, evidence)
        self.changes = stored.changes

    def report(self, everything: bool = False) -> list[Element]:
        *answer, conditions = self["answer"].report(everything)
        return [self._outdated(), *answer, *(self.elements(everything) if everything else ()), conditions]

    def exit_code(self) -> int:
        code = int(self["answer"].exit_code())
        return INCONCLUSIVE if self._outdated() and code in (0, FAILED) else code

    def _outdated(self) -> Element:
        return outdated(self._evidence, self["warnings"])


class Failures(Overview):
    def heading(self) -> None:
        return None

    def headline(self) -> list[Element]:
        return []

    def elements(self, everything: bool = False) -> list[Element]:
        count, failures = self["count"], self["failures"]
        title = f"{counted(count, 'episode')} failed, aborted or ended in error"
        rest = Note(f"... and {count - len(failures):,} more. --all lists them, and --arm picks an arm.")
        return [failure_section(title, failures, self._signals, self.changes), rest if count > len(failures) else None]
