"""The frames that users get: a row for each arm, for each episode, and for each stored step."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

import polars as pl

from situated.analysis.alarms import TWINS
from situated.analysis.arms import ArmFigures
from situated.analysis.drawn import DrawnColumns
from situated.analysis.episodes import task_name_column
from situated.analysis.metrics import METRIC_PREFIX, metric_columns
from situated.analysis.paths import path_columns
from situated.analysis.summary import Summary
from situated.analysis.totals import ALARM_COUNTS
from situated.evidence.format import ARM_COLUMNS, KEY_COLUMNS, SCALAR_FACTS
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import TRUNCATED, is_cut_short, read_rule, score, with_twin_outcome

EPISODE_COLUMNS = (
    *KEY_COLUMNS,
    "outcome",
    "end",
    "steps",
    "return",
    "final_error",
    *ALARM_COUNTS,
    "last_observed",
    "last_command",
    "reason",
    "helped_steps",
    "peak_score",
    "first_alarm",
    "undecided",
    "retries",
    "first_reason",
)
"""What users get of every episode."""


def arm_columns(evidence: Evidence) -> list[str]:
    """Name the columns of the summary that users get."""
    figures = [field.name for field in fields(ArmFigures)]
    if not evidence.study.twins:
        figures = [name for name in figures if name not in TWINS]
    return [*ARM_COLUMNS, *figures]


def tabulate_arms(evidence: Evidence, summary: Summary) -> pl.DataFrame:
    """Give a row for each controller and arm, with each metric's mean and a column for each changed path."""
    means = {}
    for name in evidence.study.metrics:
        means[METRIC_PREFIX + name] = summary.arms["metrics"].struct.field(name).struct.field("mean")
    arms = summary.arms.select(arm_columns(evidence)).with_columns(**means)
    return arms.join(path_columns(evidence), on="arm", how="left", maintain_order="left")


def read_scored_pages(
    evidence: Evidence, span: range | None = None, columns: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """Read and score the episodes at a span of positions, a page at a time. By default that is all, in all columns."""
    rule = read_rule(evidence)
    return (score(page, rule) for page in evidence.read_pages("episodes", span, columns))


def read_episode_pages(evidence: Evidence, span: range | None = None) -> Iterator[pl.DataFrame]:
    """Read the episode rows that users get, with a column for each metric, drawn value and changed path."""
    paths = path_columns(evidence)
    drawn = DrawnColumns(evidence)
    rule = read_rule(evidence)
    columns = list(EPISODE_COLUMNS)
    if evidence.study.twins:
        columns.append("twin_outcome")
    if evidence.log:
        columns += ["episode", "claimed"]
    for page in read_scored_pages(evidence, span):
        episodes = with_twin_outcome(page, rule).select(*columns, **task_name_column(evidence), **metric_columns(rule))
        yield episodes.hstack(drawn.make(page)).join(paths, on="arm", how="left", maintain_order="left")


def read_step_pages(evidence: Evidence, span: range) -> Iterator[pl.DataFrame]:
    """Read the stored steps. An episode's last one says how it ended, so that they can be scored again as a log."""
    lacks_episodes = not evidence.manifest.all_steps or _has_stepless_episode(evidence)
    for page in evidence.read_pages("steps", span):
        page = page.join(_read_endings(evidence, page), on=[*KEY_COLUMNS, "step"], how="left", maintain_order="left")
        yield page.with_columns(sampled=lacks_episodes, **task_name_column(evidence))


def _has_stepless_episode(evidence: Evidence) -> bool:
    return any((block["steps"] == 0).any() for block in evidence.stream_episodes(["steps"]))


def _read_endings(evidence: Evidence, steps: pl.DataFrame) -> pl.DataFrame:
    """Give the last `step`, the `end` and any reason to be `undecided`, for each episode that a page of steps spans."""
    span = range(0)
    if steps.height:
        positions = steps.select(evidence.position()).to_series()
        span = range(positions[0], positions[-1] + 1)
    episodes = pl.concat(read_scored_pages(evidence, span, SCALAR_FACTS))
    # Without this, the steps of an episode that was cut short would pass for a whole one.
    cut_short = pl.when(is_cut_short(read_rule(evidence))).then(pl.lit(TRUNCATED))
    end = pl.when(pl.col("reason").is_not_null()).then(pl.lit("error")).otherwise("end")
    return episodes.select(*KEY_COLUMNS, pl.col("undecided").fill_null(cut_short), step=pl.col("steps") - 1, end=end)
