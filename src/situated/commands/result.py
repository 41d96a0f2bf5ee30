"""Scored evidence, as Python callers get it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from situated.analysis.effects import find_arms_without_effect
from situated.analysis.failures import tabulate_failures
from situated.analysis.older.corrections import list_corrections
from situated.analysis.overview import RunOverview, build_overview
from situated.analysis.summary import Summary, summarise
from situated.analysis.tables import read_episode_pages, read_scored_pages, tabulate_arms
from situated.analysis.verdicts import judge_requirements
from situated.analysis.warnings import collect_warnings, describe_unanswered
from situated.commands.compare.answer import Comparison
from situated.commands.compare.sides import Source, compare_sources, names_other_evidence
from situated.commands.run.answer import Overview, Shown
from situated.commands.stored import stored_answer
from situated.core.errors import InputError
from situated.core.paths import resolve_user_path
from situated.evidence.format import PAGE
from situated.evidence.ledger import seal_page
from situated.evidence.outputs import drafting_output
from situated.evidence.own_files import JUNIT_FILE, PAGE_FILE
from situated.evidence.reader import Evidence
from situated.reporting.answer import StoredAnswer
from situated.reporting.changes import Changes
from situated.reporting.charts.drawing import as_objects
from situated.reporting.charts.run import run_charts
from situated.reporting.opening import provisional
from situated.reporting.page.document import Document
from situated.reporting.requirements import junit
from situated.runs.rerun import Selection, steps_of
from situated.study.declaration import Declaration


class Result:
    """Scored evidence. `situated.run` and `situated.load` make one."""

    def __init__(self, evidence: Evidence, summary: Summary | None = None, study: Declaration | None = None) -> None:
        self._evidence = evidence
        self._study = study
        self._known_summary = summary
        self.folder = evidence.folder

    @cached_property
    def _summary(self) -> Summary:
        return self._known_summary or summarise(self._evidence)

    @cached_property
    def arms(self) -> pl.DataFrame:
        """A row for each controller and arm, with a column for each changed path."""
        return tabulate_arms(self._evidence, self._summary)

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """A row for each episode, with a column for each changed path."""
        return pl.concat(read_episode_pages(self._evidence), rechunk=True)

    @cached_property
    def failures(self) -> pl.DataFrame:
        """A report for each episode that failed, was aborted or ended in error."""
        return pl.concat(
            (tabulate_failures(page, self._evidence) for page in read_scored_pages(self._evidence)), rechunk=True
        )

    @cached_property
    def warnings(self) -> list[str]:
        idle = find_arms_without_effect(self._evidence, self._summary)
        return [*collect_warnings(self._evidence, self._summary, idle), *describe_unanswered(self._evidence)]

    def steps(
        self,
        arm: str | None = None,
        seed: int | None = None,
        *,
        task: int | str | None = None,
        controller: str | None = None,
    ) -> pl.DataFrame:
        """The step rows of the episodes that match. What is left out matches everything.

        Steps that are not stored are run again, unless that would import code that loaded evidence names.
        """
        number = (
            None
            if task is None
            else self._evidence.resolve_episode(self._evidence.controllers[0], None, task, None).task
        )
        return steps_of(self._evidence, Selection(controller, arm, number, seed), self._study, may_import=False)[1]

    def compare(
        self,
        first: str | None = None,
        second: str | None = None,
        *,
        controller: str | None = None,
        versus: str | None = None,
        against: "Result | str | Path | None" = None,
        margin: float | None = None,
        confidence: float = 0.95,
        tolerance: float | None = None,
        lenses: Mapping[str, Any] | Sequence[Any] | None = None,
        replay: bool = False,
        stop_early: bool = False,
        fail_if: str | None = None,
    ) -> Comparison:
        """Two arms; every other arm against one; or, with no arms, the classes of all arms.

        With another controller (`versus`) or other evidence (`against`) for the second side, an arm that is not named
        is the first side's, and with none named each arm is compared with itself. `replay` allows importing the code
        that loaded evidence names, where steps are needed that are not stored. Two scans are compared fault by
        fault. With `fail_if="worse"`, the answer has the `gate` that a CI job needs.
        """
        if against is None and second is None and names_other_evidence(first, self._evidence):
            first, against = None, first
        other = self if against is None else as_result(against)
        options: dict[str, Any] = {"margin": margin, "confidence": confidence, "tolerance": tolerance, "replay": replay}
        options |= {"stop_early": stop_early, "fail_if": fail_if}
        sources = [Source(result._evidence, result._summary, result._study) for result in (self, other)]
        found = compare_sources(sources, (first, second), (controller, versus), options, lenses, against is not None)
        outdated = (text for source in sources for text in list_corrections(source.evidence, source.summary))
        found["warnings"] = list(dict.fromkeys([*outdated, *found["warnings"]]))
        return found.gated().between(Changes.of(self._evidence), Changes.of(other._evidence))

    @cached_property
    def requirements(self) -> list[dict[str, Any]]:
        """Each requirement's verdict and its grounds."""
        return [judgement.to_json() for judgement in judge_requirements(self._evidence, self._summary)]

    def write_junit(self, file: str | Path) -> None:
        """The requirements as JUnit XML."""
        with drafting_output(resolve_user_path(file), JUNIT_FILE) as draft:
            draft.write_bytes(junit(self._overview()))

    def to_dict(self, controller: str | None = None) -> dict[str, Any]:
        """The JSON of `situated run` and `situated show`."""
        return self._overview(controller).to_json()

    def _overview(self, controller: str | None = None) -> RunOverview:
        return build_overview(self._evidence, self._summary, self.warnings, controller)

    @cached_property
    def _stored(self) -> StoredAnswer | None:
        return stored_answer(self._evidence, self._summary)[0]

    def _answer(self, controller: str | None = None) -> Overview:
        if self._stored:
            return Shown.with_answer(self._overview(controller), self._evidence, self._stored)
        return Overview.of(self._overview(controller), self._evidence)

    def _write_report(self, file: str | Path | None = None, overview: RunOverview | None = None) -> Path:
        """`overview` saves making it again, or has only one of the controllers."""
        path = self.folder / PAGE if file is None else resolve_user_path(file)
        page = Document(self._evidence, self._summary, overview or self._overview(), self._stored).html()
        with drafting_output(path, PAGE_FILE, of=self.folder) as draft:
            draft.write_text(seal_page(page, self._evidence.seal), encoding="utf-8", errors="replace")
        return path

    @property
    def figures(self) -> dict[str, Any]:
        """The report's figures by title, as Plotly's objects: those of any stored answer, and then the arms'."""
        charts = [*(self._stored.charts() if self._stored else ()), *run_charts(self._evidence, self._overview())]
        return as_objects(charts, provisional(self._evidence))

    def __repr__(self) -> str:
        return repr(self._answer())

    def _repr_html_(self) -> str:
        return self._answer()._repr_html_()


def load(folder: str | Path) -> Result:
    """Open stored evidence. Nothing that it names is imported."""
    return Result(Evidence(resolve_user_path(folder)))


def as_result(evidence: Result | StoredAnswer | str | Path) -> Result:
    if isinstance(evidence, StoredAnswer):
        if evidence["folder"] is None:
            raise InputError("this answer kept no evidence. Ask for it again, with a folder.")
        return load(evidence["folder"])
    return evidence if isinstance(evidence, Result) else load(evidence)
