"""What Python callers get back. Each prints as its command does, and gives its data as tables and as a dict."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from situated.analysis.comparison import Side
from situated.analysis.conditions import conditions
from situated.analysis.effects import without_effect
from situated.analysis.failures import failure_reports, with_why
from situated.analysis.overview import EPISODE_COLUMNS, arm_table, episode_pages, overview, scored_pages
from situated.analysis.requirements import requirements_of
from situated.analysis.summary import Summary, summarise
from situated.analysis.warnings import warnings_of
from situated.commands.answers import Comparison
from situated.commands.compare.comparer import Comparer, Options
from situated.commands.replay.answer import episode_report
from situated.commands.verify.stored_answers import check_answer, unanswered
from situated.core.component import parse
from situated.core.errors import InputError
from situated.core.paths import user_path
from situated.core.text import spell
from situated.core.writing import drafting
from situated.evidence.folders import holds_evidence
from situated.evidence.format import PAGE
from situated.evidence.ledger import sealed_page
from situated.evidence.reader import Evidence
from situated.reporting.charts.drawing import as_objects
from situated.reporting.charts.run import run_charts
from situated.reporting.console import as_text
from situated.reporting.html import from_rich
from situated.reporting.overview import overview_report
from situated.reporting.page.document import Document
from situated.reporting.requirements import junit
from situated.runs.rerun import Selection, steps_of
from situated.scoring.outcomes import rule_of, score
from situated.study.model import Declaration
from situated.study.values import plain
from situated.usercode.loading import UserCode


class Replay:
    """One episode with its steps."""

    def __init__(self, evidence: Evidence, facts: pl.DataFrame, steps: pl.DataFrame, rerun: bool) -> None:
        self._evidence = evidence
        scored = with_why(score(facts, rule_of(evidence)))
        self.episode: dict[str, Any] = scored.select(*EPISODE_COLUMNS, "why").row(0, named=True)
        self.steps = steps
        self.source = "rerun" if rerun else "stored"

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `situated replay`."""
        stated = conditions(self._evidence, "none: this is one episode")
        return {"episode": self.episode, "source": self.source, "steps": self.steps.to_dicts(), **stated}

    def __repr__(self) -> str:
        return as_text(episode_report(self.to_dict(), self._evidence.world.signals))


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
        return arm_table(self._evidence, self._summary)

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """A row for each episode, with a column for each changed path."""
        return pl.concat(episode_pages(self._evidence), rechunk=True)

    @cached_property
    def failures(self) -> pl.DataFrame:
        """A report for each episode that failed, was aborted or ended in error."""
        return pl.concat(map(failure_reports, scored_pages(self._evidence)), rechunk=True)

    @cached_property
    def warnings(self) -> list[str]:
        idle = without_effect(self._evidence, self._summary)
        return [*warnings_of(self._evidence, self._summary, idle), *unanswered(self._evidence)]

    def steps(
        self, arm: str | None = None, seed: int | None = None, *, task: int | None = None, controller: str | None = None
    ) -> pl.DataFrame:
        """The step rows of the episodes that match. What is left out matches everything.

        Steps that are not stored are run again, unless that would import code that loaded evidence names.
        """
        return steps_of(self._evidence, Selection(controller, arm, task, seed), self._study, may_import=False)[1]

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
    ) -> Comparison:
        """Two arms; every other arm against one; or, with no arms, the classes of all arms.

        With another controller (`versus`) or other evidence (`against`) for the second side, an arm that is not named
        is the first side's, and with none named each arm is compared with itself. `replay` allows importing the code
        that loaded evidence names, where steps are needed that are not stored.
        """
        if (
            against is None
            and first is not None
            and second is None
            and first not in self._evidence.declared_arms
            and holds_evidence(user_path(first))
        ):
            first, against = None, first
        other = (
            self
            if against is None
            else against
            if isinstance(against, Result)
            else Result(Evidence(user_path(against)))
        )
        options = {"margin": margin, "confidence": confidence, "tolerance": tolerance, "replay": replay}
        ours = self._evidence.controller(controller)
        theirs = other._evidence.controller(versus or (ours if ours in other._evidence.controllers else None))
        if first is None and second is not None:
            raise InputError("name the first arm as well as the second.")

        def pair(one: str, another: str) -> tuple[Side, Side]:
            return self._side(ours, one), other._side(theirs, another)

        with UserCode(Path.cwd()) as code:
            named = (
                lenses.items()
                if isinstance(lenses, Mapping)
                else [(re.split("[:.]", spell(each, quote=False))[-1], each) for each in lenses or ()]
            )
            studies = {self._evidence: self._study, other._evidence: other._study}
            comparer = Comparer(
                parse(Options, plain(options), ""), studies, {name: code.load(each) for name, each in named}
            )
            arms, has_two_sources = self._evidence.arms, versus is not None or against is not None
            if first is not None and (second is not None or has_two_sources):
                return Comparison(comparer.pair(*pair(first, second or first)))
            if has_two_sources:
                return Comparison(
                    comparer.many([pair(arm, arm) for arm in arms if arm in other._evidence.declared_arms])
                )
            if first is not None:
                return Comparison(comparer.many([pair(first, arm) for arm in arms if arm != self._evidence.arm(first)]))
            return Comparison(comparer.classes([self._side(ours, arm) for arm in arms]))

    def _side(self, controller: str, arm: str) -> Side:
        return Side(self._evidence, self._summary, controller, self._evidence.arm(arm))

    @cached_property
    def requirements(self) -> list[dict[str, Any]]:
        """Each requirement's verdict and its grounds."""
        return list(requirements_of(self._evidence, self._summary))

    def write_junit(self, file: str | Path) -> None:
        """The requirements as JUnit XML."""
        with drafting(self._evidence.outside(user_path(file))) as draft:
            draft.write_bytes(junit(self.to_dict()))

    def to_dict(self, controller: str | None = None) -> dict[str, Any]:
        """The JSON of `situated run` and `situated show`."""
        return overview(self._evidence, self._summary, self.warnings, controller)

    def _write_report(self, file: str | Path | None = None, answer: Mapping[str, Any] | None = None) -> Path:
        """`answer` saves making `to_dict` again."""
        path = self.folder / PAGE if file is None else self._evidence.outside(user_path(file))
        check_answer(self._evidence, self._summary)
        page = Document(self._evidence, self._summary, answer or self.to_dict()).html()
        with drafting(path) as draft:
            draft.write_text(sealed_page(page, self._evidence.seal), encoding="utf-8", errors="replace")
        return path

    @property
    def _signals(self) -> Mapping[str, Any]:
        signals: Mapping[str, Any] = self._evidence.world.signals
        return signals

    @property
    def figures(self) -> dict[str, Any]:
        """The report's figures of the arms, by title, as Plotly's objects."""
        return as_objects(run_charts(self._evidence, self.to_dict()))

    def __repr__(self) -> str:
        return as_text(overview_report(self.to_dict(), self._signals))

    def _repr_html_(self) -> str:
        return from_rich(overview_report(self.to_dict(), self._signals))
