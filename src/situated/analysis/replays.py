"""One episode and its steps, as the records that `replay` gives."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from situated.analysis.conditions import StatedConditions
from situated.analysis.drawn import list_draws
from situated.analysis.episodes import task_name_column
from situated.analysis.failures import EpisodeReport, add_why
from situated.analysis.metrics import metric_columns
from situated.analysis.tables import EPISODE_COLUMNS
from situated.core.records import Json, Record, inline, keyed, optional
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import read_rule, score

StepSource = Literal["stored", "rerun"]
"""Whether an episode's steps were read from the evidence, or got by running it again."""


@dataclass(frozen=True, kw_only=True)
class ReplayedEpisode(Record):
    """An episode's `EPISODE_COLUMNS`, why it ended, and its metrics."""

    controller: str
    arm: str
    task: int
    seed: int
    outcome: str
    end: str
    steps: int
    episode_return: float | None = keyed("return")
    final_error: float | None
    alarms: int | None
    explained_alarms: int | None
    nuisance_alarms: int | None
    interventions: int | None
    last_observed: list[float] | None
    last_command: list[float] | None
    reason: str | None
    """Why it ended in error, if it did."""
    helped_steps: int | None
    peak_score: float | None
    first_alarm: int | None
    undecided: str | None
    """Why its records do not decide its outcome, if they do not."""
    retries: int | None
    first_reason: str | None
    why: str | None
    """How it ended and which limits it broke, in words."""
    task_name: str | None = optional()
    drawn: dict[str, Any] | None = optional()
    """The values that it drew, by path."""
    metrics: dict[str, float | None] = inline()
    """By the name of the column, which is `metrics.NAME`."""

    def to_report(self) -> EpisodeReport:
        """Give its report, which names it by task and seed even where a log has a name for it."""
        return EpisodeReport(
            controller=self.controller,
            arm=self.arm,
            task=self.task,
            seed=self.seed,
            episode=None,
            outcome=self.outcome,
            end=self.end,
            why=self.why,
            steps=self.steps,
            episode_return=self.episode_return,
            final_error=self.final_error,
            last_observed=self.last_observed,
            last_command=self.last_command,
            task_name=self.task_name,
            metrics=self.metrics,
        )


@dataclass(frozen=True, kw_only=True)
class ReplayedStep(Record):
    """A row of the table `STEPS`. A signal has a number for each channel, or none if it is not stored."""

    controller: str
    arm: str
    task: int
    seed: int
    step: int
    score: float | None
    alarm: bool | None
    intervened: bool | None
    reward: float | None
    terminated: bool | None
    stepped: bool
    explained: bool | None
    began: bool | None
    error: float | None
    info: bool | None
    state: list[float]
    target: list[float]
    measured: list[float]
    observed: list[float]
    command: list[float]
    sent: list[float]
    applied: list[float]
    next_state: list[float]

    def to_json(self) -> Json:
        """Give its fields as they are. They are plain already, and going through an image's numbers would be slow."""
        return dict(vars(self))


@dataclass(frozen=True, kw_only=True)
class ReplayFindings(Record):
    """One episode with all of its steps."""

    episode: ReplayedEpisode
    source: StepSource
    steps: list[ReplayedStep]
    stated: StatedConditions = inline()


def describe_episode(evidence: Evidence, facts: pl.DataFrame) -> ReplayedEpisode:
    """Score one episode's row of facts by the evidence's rule, and give its record."""
    rule = read_rule(evidence)
    explained = add_why(score(facts, rule), evidence)
    metrics = metric_columns(rule)
    columns = explained.select(*EPISODE_COLUMNS, "why", **task_name_column(evidence), **metrics)
    row = columns.rename({"return": "episode_return"}).row(0, named=True)
    metric_values = {name: row.pop(name) for name in metrics}
    seeds = facts["world_seed"].to_numpy()
    draws = list_draws(evidence.declared_arms[row["arm"]])
    if draws:
        row["drawn"] = {draw.path: draw.values(seeds, facts["task"].to_numpy())[0] for draw in draws}
    return ReplayedEpisode(**row, metrics=metric_values)


def describe_steps(steps: pl.DataFrame) -> list[ReplayedStep]:
    """Turn rows of the table `STEPS` into records."""
    return [ReplayedStep(**row) for row in steps.iter_rows(named=True)]
