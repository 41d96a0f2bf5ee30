"""One pass over the evidence, in bounded memory: what happened on each arm."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from situated.analysis.arms import ArmKey, ArmRow, ArmRows
from situated.analysis.failures import FAILED, worst_of_each_arm
from situated.analysis.metrics import summarise_metrics, tabulate_values
from situated.analysis.realised import Realised, average_realised, tally_realised
from situated.analysis.totals import Totals
from situated.core.records import Record
from situated.evidence.format import KEY_COLUMNS
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import SUCCEEDED, read_rule, score, with_twin_outcome

_WHICH_EPISODE = (*KEY_COLUMNS, "episode")
_CLAIM_HOLDS = (
    pl.when(pl.col("claimed") == "success")
    .then(SUCCEEDED)
    .when(pl.col("claimed") == "failure")
    .then(FAILED)
    .otherwise(pl.col("claimed") == pl.col("outcome"))
)
"""Whether the records support the outcome that a log claims. It is null where the log claims none."""


@dataclass(frozen=True, kw_only=True)
class NamedEpisode(Record):
    """Which episode is meant."""

    controller: str
    arm: str
    task: int
    seed: int
    episode: str | None
    """Its name in a log."""


@dataclass(frozen=True, kw_only=True)
class DisputedClaim(NamedEpisode):
    """A logged episode whose claimed outcome the records do not support."""

    claimed: str
    outcome: str


@dataclass(frozen=True, kw_only=True)
class SharedReason(NamedEpisode):
    """A reason why episodes ended in error or were not scored, and one episode that had it."""

    reason: str
    count: int


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What a run's episodes add up to."""

    arms: pl.DataFrame
    """One row for each controller and arm, in the order of results.

    It has the columns of an `ArmRow`, of which `metrics` is missing if the study has none. Among its others,
    `cut_short` counts the episodes that the world truncated early, and `shortest_cut` is their fewest steps.
    `broken_off` counts those whose return is only a part. `signature` is equal where the episodes are recorded alike.
    """
    tasks: list[pl.DataFrame]
    """As `arms`, for each task. It is empty unless the tasks have names or a requirement is about one."""
    reasons: pl.DataFrame
    """The columns of a `SharedReason` for each distinct reason for an error, commonest first."""
    undecided: pl.DataFrame
    """The columns of a `SharedReason` for each recorded reason for being unscored, in the order in which they came."""
    disputed: pl.DataFrame
    """The columns of a `DisputedClaim` for each such episode."""
    info_keys: list[str]
    """The keys that the world's info gave in episodes that could not be scored."""
    unknown_metrics: list[str]
    """The metrics that the records leave unknown in some episode."""
    worst: pl.DataFrame
    """The worst episode of each controller and arm."""
    firsts: pl.DataFrame
    """The first episode of each controller and arm."""
    realised: dict[ArmKey, Realised]
    """For each arm whose stages measure their effect."""

    @cached_property
    def rows(self) -> Mapping[ArmKey, ArmRow]:
        """The rows of `arms`, by controller and arm."""
        return ArmRows(self.arms)

    @cached_property
    def task_rows(self) -> list[Mapping[ArmKey, ArmRow]]:
        """As `rows`, for each of the `tasks`."""
        return [ArmRows(arms) for arms in self.tasks]

    @property
    def undecided_episodes(self) -> int:
        """The sum of every arm's `undecided_episodes`."""
        return int((self.arms["error"] + self.arms["unscored"] - self.arms["blown_up"]).sum())


def summarise(evidence: Evidence) -> Summary:
    """Score every recorded episode by the evidence's rule, and add them up."""
    summariser = _Summariser(evidence)
    for facts in evidence.stream_episodes():
        summariser.add(facts)
    return summariser.finish()


class _Summariser:
    """Keeps what the summary needs of each block of episodes, so that the blocks need not be kept."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._rule = read_rule(evidence)
        self._totals = Totals(evidence)
        self._metric_values: list[pl.DataFrame] = []
        self._reasons: list[pl.DataFrame] = []
        self._undecided: list[pl.DataFrame] = []
        self._disputed: list[pl.DataFrame] = []
        self._worst: list[pl.DataFrame] = []
        self._firsts: list[pl.DataFrame] = []
        self._realised: list[pl.DataFrame] = []
        self._info_keys: set[str] = set()
        self._unknown_metrics: set[str] = set()

    def add(self, facts: pl.DataFrame) -> None:
        episodes = with_twin_outcome(score(facts, self._rule), self._rule)
        self._totals.add(episodes)
        if self._rule.named_metrics:
            self._metric_values.append(tabulate_values(episodes, self._evidence, self._rule))
        self._reasons.append(_count_reasons(episodes.filter(outcome="error"), "reason"))
        self._disputed.append(episodes.filter(~_CLAIM_HOLDS).select(*_WHICH_EPISODE, "claimed", "outcome"))
        self._worst.append(worst_of_each_arm(episodes))
        self._firsts.append(episodes.filter(task=0, seed=self._evidence.seeds[0]))
        self._realised.append(tally_realised(episodes))
        self._add_unscored(episodes.filter(outcome="unscored"))

    def _add_unscored(self, unscored: pl.DataFrame) -> None:
        """Keep what may explain why these episodes could not be scored."""
        self._undecided.append(_count_reasons(unscored.drop_nulls("undecided"), "undecided"))
        if not unscored.height:
            return
        for name in self._rule.named_metrics:
            if unscored.select(self._rule.value_of(name).is_nan().any()).item():
                self._unknown_metrics.add(name)
        for keys in unscored["info_keys"].drop_nulls().to_list():
            self._info_keys.update(keys)

    def finish(self) -> Summary:
        evidence = self._evidence
        arms = self._summarise_arms(None)
        tasks = []
        if evidence.study.tasks or any("task" in requirement for requirement in evidence.study.require):
            tasks = [self._summarise_arms(task) for task in range(evidence.tasks)]
        return Summary(
            arms=arms,
            tasks=tasks,
            reasons=_merge_reasons(pl.concat(self._reasons)).sort("count", descending=True, maintain_order=True),
            undecided=_merge_reasons(pl.concat(self._undecided)),
            disputed=pl.concat(self._disputed).sort(evidence.position()),
            info_keys=sorted(self._info_keys),
            unknown_metrics=[name for name in self._rule.named_metrics if name in self._unknown_metrics],
            worst=worst_of_each_arm(pl.concat(self._worst)).sort(evidence.position()),
            firsts=pl.concat(self._firsts),
            realised=average_realised(evidence, self._realised),
        )

    def _summarise_arms(self, task: int | None) -> pl.DataFrame:
        """Give the row of each controller and arm, over one task or over all."""
        arms = self._totals.by_arm(task)
        names = list(self._rule.named_metrics)
        if not names:
            return arms
        blocks = self._metric_values
        if task is not None:
            blocks = [block.filter(task=task) for block in blocks]
        metrics = summarise_metrics(pl.concat(blocks), arms, names, self._evidence, of_one_task=task is not None)
        return arms.with_columns(metrics=metrics)


def _count_reasons(episodes: pl.DataFrame, column: str) -> pl.DataFrame:
    """Give the columns of a `SharedReason` for each distinct value that some episodes have in a column."""
    return _merge_reasons(episodes.select(*_WHICH_EPISODE, reason=column, count=pl.lit(1, pl.Int64)))


def _merge_reasons(reasons: pl.DataFrame) -> pl.DataFrame:
    return reasons.group_by("reason", maintain_order=True).agg(pl.exclude("count").first(), pl.col("count").sum())
