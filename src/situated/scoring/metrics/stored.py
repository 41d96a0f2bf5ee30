"""Stored steps, fed to metrics as the loop would have fed them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints
from situated.core.lanes import Lanes
from situated.evidence.derived import matrix
from situated.evidence.reader import Evidence
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.base import Metric, MetricRecorder, as_series
from situated.scoring.metrics.named import NamedMetric
from situated.scoring.metrics.sources import Sources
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


def stored_sources(evidence: Evidence, measure: ErrorMeasure | None) -> Sources:
    """Rewards that a world did not give are NaN in its steps, and so leave a metric of them unknown."""
    return Sources(replace(evidence.world.spec(), has_rewards=True), measure, is_log=bool(evidence.log))


def is_stored(metric: NamedMetric, evidence: Evidence) -> bool:
    """Whether the step table has the signal that it reads."""
    if metric.reads() in ("error", "goal", "output", "state"):
        return not evidence.world.signals["state"].left_out
    return not metric.reads().startswith("info.")
