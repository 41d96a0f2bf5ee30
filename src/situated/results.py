"""What Python callers get back. Each prints as its command does, and gives its data as tables and as a dict."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import polars as pl

from situated.analysis import lenses
from situated.analysis.conditions import conditions
from situated.analysis.failures import failure_reports, with_why
from situated.analysis.overview import EPISODE_COLUMNS, arm_table, episode_pages, overview, scored_pages
from situated.analysis.summary import Summary, summarise
from situated.analysis.warnings import warnings_of
from situated.core.errors import InputError
from situated.evidence.format import EpisodeKey
from situated.evidence.reader import Evidence
from situated.experiments.replay import declaration_in, recorded_episode, replayed_steps, stored_steps
from situated.reporting.comparison import comparison_report
from situated.reporting.console import as_text
from situated.reporting.episode import episode_report
from situated.reporting.overview import overview_report
from situated.scoring.outcomes import rule_of, score
from situated.study.model import Declaration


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

    def __init__(self, evidence: Evidence, key: EpisodeKey, steps: pl.DataFrame, source: str) -> None:
        self._evidence = evidence
        scored = with_why(score(recorded_episode(evidence, key), rule_of(evidence)))
        self.episode: dict[str, Any] = scored.select(*EPISODE_COLUMNS, "why").row(0, named=True)
        self.steps = steps
        self.source = source
        """Either "stored" or "rerun"."""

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

    @property
    def warnings(self) -> list[str]:
        return warnings_of(self._evidence, self._summary)

    def steps(
        self, arm: str | None = None, seed: int | None = None, *, task: int | None = None, controller: str | None = None
    ) -> pl.DataFrame:
        """One episode's steps: by default the reference arm's, on the first task and seed.

        If they are not stored the episode is run again, unless that would import code named by loaded evidence.
        """
        return self._replay(self._evidence.key(controller, arm, task, seed), self._study, may_import=False).steps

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
        found: dict[EpisodeKey, pl.DataFrame] = {}

        def steps_of(key: EpisodeKey) -> pl.DataFrame:
            if key not in found:
                found[key] = self._replay(key, self._study, may_import=replay).steps
            return found[key]

        pair = evidence.arm(first), evidence.arm(second)
        return Comparison(lenses.compare_arms(evidence, self._summary, chosen, *pair, steps_of))

    def to_dict(self, controller: str | None = None) -> dict[str, Any]:
        """The JSON of `situated run` and `situated show`."""
        return overview(self._evidence, self._summary, controller)

    def _replay(self, key: EpisodeKey, study: Declaration | None, *, may_import: bool) -> Replay:
        evidence = self._evidence
        if (steps := stored_steps(evidence, key)) is not None:
            return Replay(evidence, key, steps, "stored")
        if study is None:
            study = declaration_in(evidence)
            if study.names_code() and not may_import:
                raise InputError(
                    "the steps are not stored, and running the episode again would import the code that the evidence "
                    "names. If you trust that code, use replay, or compare with --replay."
                )
        return Replay(evidence, key, replayed_steps(evidence, key, study), "rerun")

    @property
    def _signals(self) -> Mapping[str, Any]:
        signals: Mapping[str, Any] = self._evidence.manifest["world"]["signals"]
        return signals

    def __repr__(self) -> str:
        return as_text(overview_report(self.to_dict(), self._signals))
