"""What `run`, `score` and `show` find, as the records that become their JSON and their reports."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Literal, Self, get_args

import polars as pl

from situated.analysis.alarms import TWINS
from situated.analysis.arms import ArmFigures, OutcomeCounts
from situated.analysis.conditions import StatedConditions, state_conditions
from situated.analysis.failures import EpisodeReport, read_reports, tabulate_failures
from situated.analysis.metrics import Spread, read_spreads
from situated.analysis.ranking import ArmRanking, Reversal, rank_controllers
from situated.analysis.realised import NOTHING_REALISED, Realised
from situated.analysis.summary import DisputedClaim, Summary
from situated.analysis.sweeps import find_sweep_lines
from situated.analysis.tables import arm_columns, read_scored_pages
from situated.analysis.verdicts import Judgement, judge_requirements
from situated.core.component import Table
from situated.core.fields import is_number
from situated.core.paths import format_path
from situated.core.records import Json, Record, as_json, inline, optional
from situated.evidence.reader import Evidence

_MOST_FAILURES = 50
_OPTIONAL_KEYS = (*TWINS, "metrics", "tasks")
"""The fields of an `ArmResult` that its JSON leaves out while they are None."""

Extent = Literal["all", "some", "none"]
"""How many of an arm's episodes were autonomous successes."""
EXTENTS: tuple[Extent, ...] = get_args(Extent)


@dataclass(frozen=True, kw_only=True)
class TaskResult(Record):
    """How one named task went on one arm."""

    task: int
    outcomes: OutcomeCounts = inline()
    metrics: dict[str, Spread] | None = optional()


@dataclass(frozen=True, kw_only=True)
class _ArmIdentity(Record):
    controller: str
    arm: str
    changes: Table
    """What the arm changes in the reference, by dotted path."""


@dataclass(frozen=True, kw_only=True)
class ArmResult(ArmFigures, _ArmIdentity):
    """All that users get of one controller on one arm. The fields of its last base come first.

    There can be 200,000 arms, so `from_columns` and `to_json` move all the fields at once, and not one by one.
    """

    realised: Realised
    metrics: dict[str, Spread] | None = optional()
    """By name, if the study has metrics."""
    tasks: dict[str, TaskResult] | None = optional()
    """By name, if the tasks have names."""

    def spread_of(self, metric: str) -> Spread:
        """Give the spread of one of the study's metrics."""
        assert self.metrics is not None
        return self.metrics[metric]

    @classmethod
    def from_columns(cls, columns: Mapping[str, Sequence[object]]) -> list[Self]:
        """Make many, from a list of values for each field. An optional field may have no list."""
        names = [field.name for field in fields(cls)]
        nones = [None] * len(columns["arm"])
        results = []
        for values in zip(*(columns.get(name, nones) for name in names), strict=True):
            result = cls.__new__(cls)
            vars(result).update(zip(names, values, strict=True))
            results.append(result)
        return results

    def to_json(self) -> Json:
        keys = vars(self).copy()
        keys["realised"] = self.realised.to_json()
        for name in _OPTIONAL_KEYS:
            if keys[name] is None:
                del keys[name]
            else:
                keys[name] = as_json(keys[name])
        return keys


@dataclass(frozen=True, kw_only=True)
class SweepResult(Record):
    """The values of a swept parameter at which all, some and none of the episodes were autonomous successes."""

    controller: str
    path: str
    all: list[int | float]
    some: list[int | float]
    none: list[int | float]

    @property
    def by_extent(self) -> dict[Extent, list[int | float]]:
        return {"all": self.all, "some": self.some, "none": self.none}


@dataclass(frozen=True, kw_only=True)
class RunOverview(Record):
    """A run's outcomes, verdicts and warnings."""

    name: str
    folder: str
    complete: bool
    dt: float | None
    """The length of a step in seconds, if it is known."""
    arms: list[ArmResult]
    sweeps: list[SweepResult]
    failures: list[EpisodeReport]
    """The worst episode of each of the first arms that have a failed one."""
    requirements: list[Judgement]
    rankings: list[ArmRanking]
    reversals: list[Reversal]
    imported: bool
    """Whether the episodes come from a log."""
    disputed_claims: list[DisputedClaim]
    warnings: list[str]
    stated: StatedConditions = inline()


@dataclass(frozen=True, kw_only=True)
class FailureListing(Record):
    """The episodes that failed, were aborted or ended in error."""

    count: int
    """How many such episodes there are, which may be more than are listed."""
    failures: list[EpisodeReport]
    stated: StatedConditions = inline()


def build_overview(evidence: Evidence, summary: Summary, warnings: list[str], controller: str | None) -> RunOverview:
    """Gather the overview of a run. Given a `controller`, it has that one's results alone, but ranks all."""
    is_chosen = pl.lit(True)
    if controller is not None:
        is_chosen = pl.col("controller") == evidence.resolve_controller(controller)
    arms = [arm for arm in list_arm_results(evidence, summary) if controller in (None, arm.controller)]
    failures = tabulate_failures(summary.worst.filter(is_chosen), evidence).head(_MOST_FAILURES)
    judgements = judge_requirements(evidence, summary)
    rankings, reversals = rank_controllers(evidence, summary)
    return RunOverview(
        name=evidence.study.name,
        folder=format_path(evidence.folder),
        complete=evidence.is_complete,
        dt=evidence.world.dt,
        arms=arms,
        sweeps=list(_summarise_sweeps(evidence, arms)),
        failures=read_reports(failures),
        requirements=[judgement for judgement in judgements if controller in (None, judgement.controller)],
        rankings=rankings,
        reversals=reversals,
        imported=evidence.log is not None,
        disputed_claims=[DisputedClaim(**row) for row in summary.disputed.filter(is_chosen).iter_rows(named=True)],
        warnings=warnings,
        stated=state_conditions(evidence),
    )


def list_arm_results(evidence: Evidence, summary: Summary) -> list[ArmResult]:
    """Give the result of each controller on each arm, in the order of results."""
    columns = {name: summary.arms[name].to_list() for name in arm_columns(evidence)}
    changes = {arm["name"]: arm["changes"] for arm in evidence.manifest.arms}
    columns["changes"] = [changes[arm] for arm in columns["arm"]]
    keys = zip(columns["controller"], columns["arm"], strict=True)
    columns["realised"] = [summary.realised.get(key, NOTHING_REALISED) for key in keys]
    columns["metrics"] = _read_metrics(summary.arms)
    if names := list(evidence.study.tasks):
        by_task = [_list_task_results(summary, task) for task in range(len(names))]
        columns["tasks"] = [dict(zip(names, results, strict=True)) for results in zip(*by_task, strict=True)]
    return ArmResult.from_columns(columns)


def _read_metrics(arms: pl.DataFrame) -> list[dict[str, Spread] | None]:
    """Give the spreads of each of the summary's rows, which are None if the study has no metrics."""
    if "metrics" not in arms.columns:
        return [None] * arms.height
    return [read_spreads(structs) for structs in arms["metrics"].to_list()]


def _list_task_results(summary: Summary, task: int) -> list[TaskResult]:
    """Give one task's result for each controller and arm."""
    arms = summary.tasks[task]
    rows = arms.select(field.name for field in fields(OutcomeCounts)).iter_rows(named=True)
    return [
        TaskResult(task=task, outcomes=OutcomeCounts(**row), metrics=metrics)
        for row, metrics in zip(rows, _read_metrics(arms), strict=True)
    ]


def _summarise_sweeps(evidence: Evidence, arms: Sequence[ArmResult]) -> Iterator[SweepResult]:
    """Sort the values of each swept parameter, for each controller whose episodes along it are all decided."""
    lines = [line for line in find_sweep_lines(evidence, implied=False) if all(map(is_number, line.values))]
    if not lines:
        return
    arms_by_key = {(arm.controller, arm.arm): arm for arm in arms}
    for controller in dict.fromkeys(arm.controller for arm in arms):
        for line in lines:
            along = [arms_by_key[controller, name] for name in line.arms]
            if any(arm.basis == "partial" or arm.open_episodes for arm in along):
                continue
            points = [(value, extent_of_success([arm])) for value, arm in zip(line.values, along, strict=True)]
            yield sort_by_extent(controller, line.path, points)


def extent_of_success(arms: Sequence[OutcomeCounts]) -> Extent:
    """Say whether all, some or none of the episodes of some arms were autonomous successes."""
    rates = {arm.autonomous_rate for arm in arms}
    if rates == {1}:
        return "all"
    if rates == {0}:
        return "none"
    return "some"


def sort_by_extent(controller: str, path: str, points: Sequence[tuple[int | float, Extent]]) -> SweepResult:
    """Gather the values along a path by how many episodes succeeded at each."""
    values: dict[str, list[int | float]] = {extent: [] for extent in EXTENTS}
    for value, extent in points:
        values[extent].append(value)
    return SweepResult(controller=controller, path=path, **values)


def list_failures(evidence: Evidence, controller: str | None, arm: str | None, most: int | None) -> FailureListing:
    """Count the failed episodes of a controller and an arm, and report the first `most`. None stands for all."""
    if controller is not None:
        controller = evidence.resolve_controller(controller)
    is_chosen = pl.lit(True)
    if arm is not None:
        is_chosen = pl.col("arm") == evidence.resolve_arm(arm)
    failures: list[EpisodeReport] = []
    count = 0
    for page in read_scored_pages(evidence, evidence.span(controller)):
        reports = tabulate_failures(page.filter(is_chosen), evidence)
        count += reports.height
        if most is not None:
            reports = reports.head(most - len(failures))
        failures += read_reports(reports)
    stated = state_conditions(evidence, "none: these are single episodes")
    return FailureListing(count=count, failures=failures, stated=stated)
