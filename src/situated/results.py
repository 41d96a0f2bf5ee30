"""What Python callers get back. Each prints as its command does, and gives its data as tables and as a dict."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

import polars as pl

from situated.analysis import lenses
from situated.analysis.conditions import conditions
from situated.analysis.effects import without_effect
from situated.analysis.failures import failure_reports, with_why
from situated.analysis.overview import EPISODE_COLUMNS, arm_table, episode_pages, overview, scored_pages
from situated.analysis.summary import Summary, summarise
from situated.analysis.warnings import warnings_of
from situated.core.errors import InputError
from situated.evidence.format import EpisodeKey
from situated.evidence.reader import Evidence
from situated.experiments.replay import Selection, steps_of
from situated.reporting.check import check_report
from situated.reporting.comparison import comparison_report
from situated.reporting.console import as_text
from situated.reporting.episode import episode_report
from situated.reporting.overview import overview_report
from situated.scoring.outcomes import rule_of, score
from situated.study.model import Declaration


class Check(dict[str, Any]):
    """The JSON of `situated check`."""

    def __repr__(self) -> str:
        return as_text(check_report(self))


class Comparison(dict[str, Any]):
    """The JSON of `situated compare`."""

    @property
    def table(self) -> pl.DataFrame:
        """A row for each lens if two arms were compared, and otherwise each arm's class number under each lens."""
        if "classes" in self:
            rows: dict[str, dict[str, Any]] = {}
            for lens, classes in self["classes"].items():
                for number, members in enumerate(classes):
                    for arm in members:
                        rows.setdefault(arm, {"arm": arm})[lens] = number
            return pl.DataFrame(list(rows.values()))
        return pl.DataFrame(
            [
                {"lens": name, "equal": lens["equal"], **(lens["witness"] or {})}
                for name, lens in self["lenses"].items()
            ],
            schema={"lens": pl.String, "equal": pl.Boolean, "task": pl.Int64, "seed": pl.Int64, "step": pl.Int64},
        )

    def __repr__(self) -> str:
        return as_text(comparison_report(self))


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
        return as_text(episode_report(self.to_dict(), self._evidence.manifest["world"]["signals"]))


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
        return warnings_of(self._evidence, self._summary, without_effect(self._evidence, self._summary))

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
        replay: bool = False,
    ) -> Comparison:
        """Two arms under the four lenses or, with no arms, the classes of all arms.

        `replay` allows importing the code that loaded evidence names, to find the step at which two arms part.
        """
        evidence = self._evidence
        chosen = evidence.controller(controller)
        if first is None and second is None:
            return Comparison(lenses.classes(evidence, self._summary, chosen))
        if first is None or second is None:
            raise InputError("name two arms to compare, or none to get the classes of all arms.")

        @cache
        def steps(key: EpisodeKey) -> pl.DataFrame:
            return steps_of(evidence, Selection(*key), self._study, may_import=replay)[1]

        pair = evidence.arm(first), evidence.arm(second)
        return Comparison(lenses.compare_arms(evidence, self._summary, chosen, *pair, steps))

    def to_dict(self, controller: str | None = None) -> dict[str, Any]:
        """The JSON of `situated run` and `situated show`."""
        return overview(self._evidence, self._summary, self.warnings, controller)

    @property
    def _signals(self) -> Mapping[str, Any]:
        signals: Mapping[str, Any] = self._evidence.manifest["world"]["signals"]
        return signals

    def __repr__(self) -> str:
        return as_text(overview_report(self.to_dict(), self._signals))
