"""Stored steps, fed to metrics as the loop would have fed them."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints
from situated.core.lanes import Lanes
from situated.evidence.derived import matrix
from situated.evidence.format import FACTS, METRIC_VALUES, TIME
from situated.evidence.reader import Evidence
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.base import Metric, MetricRecorder, as_series
from situated.scoring.metrics.named import NamedMetric, fitted, metric_value
from situated.scoring.metrics.sources import SIGNALS, Sources
from situated.scoring.metrics.steps import Steps

_SIGNALS = ("state", "next_state", "target", "command", "applied")


class _Block(dict[str, Floats]):
    """Some rows of each signal, gathered when they are first asked for."""

    def __init__(self, signal: Callable[[str], Floats], names: Collection[str], rows: Ints) -> None:
        self._signal, self._names, self._rows = signal, names, rows

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __missing__(self, name: str) -> Floats:
        return self.setdefault(name, self._signal(name).take(self._rows, 1))


@np.errstate(all="ignore")
def measure_steps(steps: pl.DataFrame, metrics: Sequence[Metric], info_key: str | None = None) -> pl.DataFrame:
    """For `numbered` steps, a `row` for each episode with the metrics' columns."""

    @cache
    def signal(name: str) -> Floats:
        return matrix(steps[name]).T if name in _SIGNALS else steps[name].to_numpy().astype(np.float64)[None]

    rows, firsts, lengths = np.unique(steps["row"].to_numpy(), return_index=True, return_counts=True)
    flags, stepped = (steps[name].to_list() if info_key else [] for name in ("info", "stepped"))
    lanes = Lanes(rows, rows)
    recorder = MetricRecorder(
        metrics, lanes, lambda count: signal("target")[:, firsts + np.minimum(lengths, count) - 1]
    )
    cursor = lanes.own({"first": firsts, "length": lengths})
    for stop in sorted({*lengths.tolist(), *(edge for metric in metrics for edge in metric.edges())} - {0}):
        if not len(lanes):
            break
        block = cursor["first"] + np.arange(lanes.step, stop)[:, None]
        infos = [
            {lane: {str(info_key): flags[row]} for lane, row in enumerate(now) if stepped[row]}
            for now in (block.tolist() if info_key else [])
        ]
        recorder.update(Steps(lanes.step, len(block), _Block(signal, steps.columns, block.ravel()), infos, lanes.live))
        lanes.step, lanes.live = stop, cursor["length"] > stop
        recorder.finish(np.flatnonzero(~lanes.live), stop)
        lanes.compact()
    return pl.DataFrame({"row": rows, **as_series(recorder.columns)}).drop("info_keys", strict=False)


def measure_named(steps: pl.DataFrame, named: Mapping[str, NamedMetric], sources: Sources) -> pl.DataFrame:
    """As `measure_steps`, for a study's metrics. Where steps have times, windows and seconds go by those."""
    metrics = fitted(named, sources)  # which also refuses any that do not fit
    if not steps.height:
        return pl.DataFrame(schema={"row": pl.Int64, METRIC_VALUES: FACTS[METRIC_VALUES]})
    if TIME not in steps.columns or sources.world.dt is None:
        return measure_steps(steps, metrics)
    steps = steps.with_columns(began=pl.col(TIME).shift(1).over("row").fill_null(0.0))
    middle, found = (
        (pl.col("began") + pl.col(TIME)) / 2 / sources.world.dt,
        steps.select(pl.col("row").unique(maintain_order=True)),
    )
    for index, metric in enumerate(named.values()):
        own = steps.filter(middle >= metric.start, middle < (metric.stop or math.inf))
        own = own.with_columns(duration=pl.col(TIME) - pl.col("began"))
        timed = sources.on_clock(
            own["began"].to_numpy(), own[TIME].to_numpy(), np.flatnonzero(own["row"].is_first_distinct())
        )
        whole = fitted({"": metric.model_copy(update={"start": 0, "stop": None})}, timed)
        values = measure_steps(own, whole) if own.height else measure_named(own, {}, sources)
        found = found.join(
            values.select("row", metric_value(0).alias(str(index))), on="row", how="left", maintain_order="left"
        )
    return found.select("row", pl.concat_list(pl.exclude("row")).alias(METRIC_VALUES))


def stored_sources(evidence: Evidence, measure: ErrorMeasure | None) -> Sources:
    """Rewards that a world did not give are NaN in its steps, and so leave a metric of them unknown."""
    sources = Sources(
        replace(evidence.world.spec(), has_rewards=True),
        measure,
        is_log=bool(evidence.log),
        settles_by_time=bool(evidence.log and evidence.log.settles_by_time),
    )
    sources.averages_by_time = bool(evidence.log and evidence.log.averages_by_time)
    return sources


def is_stored(metric: NamedMetric, evidence: Evidence) -> bool:
    """Whether the step table has the signal that it reads."""
    if metric.reads() in ("error", "goal", "output", "state"):
        return not evidence.world.signals["state"].left_out
    return metric.reads() in (*SIGNALS, "steps")
