"""Stored steps, fed to metrics as the loop would have fed them.

The steps are numbered: they lie episode after episode, and the column `row` says whose each is.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints
from situated.core.lanes import Lanes
from situated.evidence.derived import to_matrix
from situated.evidence.format import FACTS, METRIC_VALUES, TIME
from situated.evidence.reader import Evidence
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.base import Metric, MetricRecorder, as_series
from situated.scoring.metrics.named import NamedMetric, fit_metrics, metric_value
from situated.scoring.metrics.sources import SIGNALS, Sources
from situated.scoring.metrics.steps import InfoByLane, Steps
from situated.scoring.metrics.timing import LoggedTiming

_LIST_COLUMNS = ("state", "next_state", "target", "command", "applied")
"""The columns of the step table that metrics read and that hold a list of channels."""

_SIGNALS_OF_THE_STATE = ("error", "goal", "output", "state")


class _BlockSignals(dict[str, Floats]):
    """Some rows of each column of the step table, gathered when they are first asked for."""

    def __init__(self, read_column: Callable[[str], Floats], names: Collection[str], rows: Ints) -> None:
        self._read_column = read_column
        self._names = names
        self._rows = rows

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __missing__(self, name: str) -> Floats:
        self[name] = self._read_column(name).take(self._rows, 1)
        return self[name]


class _StepTable:
    """Stored steps, from which blocks are cut for the metrics."""

    def __init__(self, steps: pl.DataFrame, info_key: str | None) -> None:
        """`info_key` is the key of the world's info whose flag the column `info` holds, if the rule reads one."""
        self._names = steps.columns
        self._info_key = info_key
        if info_key:
            self._flags = steps["info"].to_list()
            self._was_stepped = steps["stepped"].to_list()

        @cache
        def read_column(name: str) -> Floats:
            """Give a column as (channels, rows)."""
            if name in _LIST_COLUMNS:
                return to_matrix(steps[name]).T
            return steps[name].to_numpy().astype(np.float64)[None]

        self.read_column = read_column

    def cut_block(self, rows: Ints, lanes: Lanes) -> Steps:
        """Give the block of the lanes' next steps, whose `rows` in the table have the shape (steps, lanes)."""
        signals = _BlockSignals(self.read_column, self._names, rows.ravel())
        return Steps(lanes.step, len(rows), signals, self._rebuild_infos(rows), lanes.live)

    def _rebuild_infos(self, rows: Ints) -> list[InfoByLane]:
        key = self._info_key
        if not key:
            return []
        infos: list[InfoByLane] = []
        for step_rows in rows.tolist():
            infos.append(
                {lane: {key: self._flags[row]} for lane, row in enumerate(step_rows) if self._was_stepped[row]}
            )
        return infos


@np.errstate(all="ignore")
def measure_steps(steps: pl.DataFrame, metrics: Sequence[Metric], info_key: str | None = None) -> pl.DataFrame:
    """Work out metrics from stored steps, with each episode as a lane.

    Args:
        steps: Numbered steps.
        metrics: The metrics, fitted to the world.
        info_key: The key of the world's info whose flag the column `info` holds, if a metric reads it.

    Returns:
        For each episode, its `row` and the metrics' columns.
    """
    table = _StepTable(steps, info_key)
    episodes, first_rows, lengths = np.unique(steps["row"].to_numpy(), return_index=True, return_counts=True)

    def target_after(step_count: int) -> Floats:
        last_rows = first_rows + np.minimum(lengths, step_count) - 1
        return table.read_column("target")[:, last_rows]

    # Metrics make no random draws, so the row numbers can stand for the seeds and the tasks.
    lanes = Lanes(seeds=episodes, tasks=episodes)
    recorder = MetricRecorder(metrics, lanes, target_after)
    running = lanes.track({"first row": first_rows, "length": lengths})
    for block_end in _list_block_ends(lengths, metrics):
        if not len(lanes):
            break
        rows = running["first row"] + np.arange(lanes.step, block_end)[:, None]
        recorder.update(table.cut_block(rows, lanes))
        lanes.step = block_end
        lanes.live = running["length"] > block_end
        recorder.finish(np.flatnonzero(~lanes.live), block_end)
        lanes.compact()

    facts = pl.DataFrame({"row": episodes, **as_series(recorder.columns)})
    return facts.drop("info_keys", strict=False)  # the steps hold one key of the info, and not all that it had


def _list_block_ends(lengths: Ints, metrics: Sequence[Metric]) -> list[int]:
    """List where a block of steps must end: with any episode, and at any edge of a metric's window."""
    ends = set(lengths.tolist())
    for metric in metrics:
        ends |= metric.edges()
    return sorted(ends - {0})


def measure_named(steps: pl.DataFrame, named: Mapping[str, NamedMetric], sources: Sources) -> pl.DataFrame:
    """Work out a study's metrics from numbered steps. Where steps have times, windows and seconds go by those.

    Returns:
        For each episode, its `row` and its `metric_values`.
    """
    metrics = fit_metrics(named, sources)  # which also refuses any that do not fit
    if not steps.height:
        return _make_empty_values()
    dt = sources.world.dt
    if TIME not in steps.columns or dt is None:
        return measure_steps(steps, metrics)

    steps = steps.with_columns(began=pl.col(TIME).shift(1).over("row").fill_null(0.0))
    episodes = steps.select(pl.col("row").unique(maintain_order=True))
    for index, metric in enumerate(named.values()):
        values = _measure_by_time(steps, metric, sources, dt)
        column = values.select("row", metric_value(0).alias(str(index)))
        episodes = episodes.join(column, on="row", how="left", maintain_order="left")
    return episodes.select("row", pl.concat_list(pl.exclude("row")).alias(METRIC_VALUES))


def _measure_by_time(steps: pl.DataFrame, metric: NamedMetric, sources: Sources, dt: float) -> pl.DataFrame:
    """Work out one metric over the steps whose middles lie in its window, for the episodes that have any."""
    middle_in_periods = (pl.col("began") + pl.col(TIME)) / 2 / dt
    stop = metric.stop or math.inf
    window = steps.filter(middle_in_periods >= metric.start, middle_in_periods < stop)
    if not window.height:
        return _make_empty_values()

    window = window.with_columns(duration=pl.col(TIME) - pl.col("began"))
    timing = LoggedTiming(
        start_times=window["began"].to_numpy(),
        end_times=window[TIME].to_numpy(),
        first_steps=np.flatnonzero(window["row"].is_first_distinct()),
        averages_by_time=sources.averages_by_time,
    )
    without_window = metric.model_copy(update={"start": 0, "stop": None})
    return measure_steps(window, fit_metrics({"": without_window}, sources.with_timing(timing)))


def _make_empty_values() -> pl.DataFrame:
    return pl.DataFrame(schema={"row": pl.Int64, METRIC_VALUES: FACTS[METRIC_VALUES]})


def make_stored_sources(evidence: Evidence, measure: ErrorMeasure | None) -> Sources:
    """Make the sources for the steps of stored evidence."""
    # Rewards that a world did not give are NaN in its steps, and so leave a metric of them unknown.
    world = replace(evidence.world.spec(), has_rewards=True)
    log = evidence.log
    if log is None:
        return Sources(world, measure, averages_by_time=False)
    return Sources(
        world,
        measure,
        is_log=True,
        settles_by_time=bool(log.settles_by_time),
        averages_by_time=bool(log.averages_by_time),
    )


def is_stored(metric: NamedMetric, evidence: Evidence) -> bool:
    """Whether the step table has the signal that a metric reads."""
    signal = metric.reads()
    if signal in _SIGNALS_OF_THE_STATE:
        return not evidence.world.signals["state"].left_out
    return signal in SIGNALS or signal == "steps"
