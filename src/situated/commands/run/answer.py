"""The answers of `run`, `score` and `show`."""

from dataclasses import dataclass
from typing import ClassVar, Self

from situated.analysis.overview import FailureListing, RunOverview
from situated.core.errors import FAILED, INCONCLUSIVE, UNDECIDED_EPISODES
from situated.core.records import Json, Record
from situated.core.text import format_count
from situated.evidence.reader import Evidence
from situated.reporting.answer import Answer, FindingsT, StoredAnswer
from situated.reporting.changes import Changes
from situated.reporting.elements import MOST_LEADING_FINDINGS, Element, Note
from situated.reporting.opening import lay_out_opening, warn_if_outdated
from situated.reporting.overview import failure_section, format_run_heading, outcome_sections, worst_episodes_section
from situated.reporting.realised import realised_section


class _AboutEvidence(Answer[FindingsT]):
    """An answer whose report also reads the evidence that it is about."""

    _evidence: Evidence

    @classmethod
    def of(cls, findings: Record, evidence: Evidence) -> Self:
        """Make the answer from what was found in some evidence."""
        answer = cls.from_findings(findings).set_changes(Changes.of(evidence))
        answer._evidence = evidence
        return answer


class Overview(_AboutEvidence[RunOverview]):
    """The outcomes and verdicts of a run."""

    findings_type: ClassVar[type[Record]] = RunOverview

    def heading(self) -> str | None:
        return format_run_heading(self.findings)

    def headline(self) -> list[Element]:
        return lay_out_opening(self._evidence, self.findings, self.changes)

    def elements(self, everything: bool = False) -> list[Element]:
        return [
            *outcome_sections(self.findings, self.changes, every_arm=everything),
            realised_section(self.findings.arms),
            worst_episodes_section(
                self.findings.failures, MOST_LEADING_FINDINGS, self._evidence.world.signals, self.changes
            ),
        ]

    def exit_code(self) -> int:
        """Give the code for the worst of: undecided episodes, a failed requirement and an inconclusive one."""
        if any(arm.undecided_episodes for arm in self.findings.arms):
            return UNDECIDED_EPISODES
        verdicts = {judgement.verdict for judgement in self.findings.requirements}
        if "fail" in verdicts:
            return FAILED
        if "inconclusive" in verdicts:
            return INCONCLUSIVE
        return 0


@dataclass(frozen=True, kw_only=True)
class OverviewWithAnswer(RunOverview):
    """The overview of an experiment's evidence, and the answer that is stored there."""

    command: str
    answer: Json
    """The JSON of the stored answer."""


class Shown(Overview):
    """What `show` gives for evidence that holds the answer of an experiment. Its report is that answer's."""

    findings_type = OverviewWithAnswer
    _stored: StoredAnswer

    @classmethod
    def with_answer(cls, overview: RunOverview, evidence: Evidence, stored: StoredAnswer) -> Self:
        """Make it from the evidence's overview and its stored answer."""
        findings = OverviewWithAnswer(**vars(overview), command=stored.question.command, answer=stored)
        shown = cls.of(findings, evidence).set_changes(stored.changes)
        shown._stored = stored
        return shown

    def report(self, everything: bool = False) -> list[Element]:
        """Give the stored answer's report. With `everything`, it has the run's outcomes if its page does."""
        *sections, conditions = self._stored.report(everything)
        report = [self._outdated(), *sections]
        if everything and self._stored.shows_outcomes:
            report += self.elements(everything)
        return [*report, conditions]

    def exit_code(self) -> int:
        """Give the stored answer's code, except that an outdated answer neither passes nor fails."""
        code = self._stored.exit_code()
        if self._outdated() and code in (0, FAILED):
            return INCONCLUSIVE
        return code

    def _outdated(self) -> Element:
        return warn_if_outdated(self._evidence, self.findings.warnings)


class Failures(_AboutEvidence[FailureListing]):
    """What `show --failures` gives: a report on each failed episode."""

    findings_type = FailureListing

    def elements(self, everything: bool = False) -> list[Element]:
        count = self.findings.count
        failures = self.findings.failures
        title = f"{format_count(count, 'episode')} failed, aborted or ended in error"
        rest = None
        if count > len(failures):
            rest = Note(f"... and {count - len(failures):,} more. --all lists them, and --arm picks an arm.")
        return [failure_section(title, failures, self._evidence.world.signals, self.changes), rest]
