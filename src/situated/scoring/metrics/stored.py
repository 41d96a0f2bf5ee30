"""Stored steps, fed to metrics as the loop would have fed them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from situated.core.lanes import Lanes
from situated.evidence.derived import matrix
from situated.scoring.metrics.base import Metric, MetricRecorder, MetricStep, as_series


@np.errstate(all="ignore")
def measure_steps(steps: pl.DataFrame, metrics: Sequence[Metric], info_key: str | None) -> pl.DataFrame:
    """For `numbered` steps, a `row` for each episode with the metrics' columns."""
    rows, firsts, lengths = np.unique(steps["row"].to_numpy(), return_index=True, return_counts=True)
    states, next_states, errors = matrix(steps["state"]).T, matrix(steps["next_state"]).T, steps["error"].to_numpy()
    flags, stepped = (steps[name].to_list() if info_key else [] for name in ("info", "stepped"))
    lanes, ends = Lanes(rows, rows), set(lengths.tolist())
    recorder, cursor = MetricRecorder(metrics, lanes), lanes.own({"first": firsts, "length": lengths})
    while len(lanes):
        now = cursor["first"] + lanes.step
        info = {lane: {info_key: flags[row]} for lane, row in enumerate(now) if stepped[row]} if info_key else {}
        recorder.update(MetricStep(states.take(now, 1), next_states.take(now, 1), errors[now], info))
        lanes.step += 1
        if lanes.step in ends:
            lanes.live = cursor["length"] > lanes.step
            recorder.finish(np.flatnonzero(~lanes.live))
            lanes.compact()
    return pl.DataFrame({"row": rows, **as_series(recorder.columns)}).drop("info_keys", strict=False)
