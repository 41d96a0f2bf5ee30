"""A few of a camera's frames, as rendered and as observed, from episodes that are run again after a run."""

from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import Floats, pick_evenly
from situated.core.lanes import Lanes
from situated.core.pictures import as_pictures
from situated.core.structure import Leaf
from situated.engine.loop.step import Step
from situated.engine.plan.plan import Plan
from situated.engine.plan.repeatability import compute_signatures
from situated.engine.runner import run_episodes
from situated.evidence.format import FRAMES, KEY_COLUMNS, EpisodeKey

MOST_EPISODES, _FRAMES, _MOST_PIXELS = 8, 4, 128


def _small(values: Floats, leaf: Leaf, top: float, bottom: float) -> Any:
    """The newest frame, in three colours or in grey."""
    picture = as_pictures(values, leaf.shape)[..., 0]
    picture = picture.reshape(*picture.shape[:2], -1, picture.shape[-1])[:, :, -1]
    picture = picture if picture.shape[2] == 3 else picture[..., -1:]
    stride = -(-max(picture.shape[:2]) // _MOST_PIXELS)
    return (
        (255 * np.nan_to_num((picture[::stride, ::stride] - bottom) / (top - bottom or 1)).clip(0, 1))
        .round()
        .astype(np.uint8)
    )


def _frames(plan: Plan, key: EpisodeKey, steps: int, signature: str) -> list[tuple[Any, ...]]:
    ((_, batch),), wanted, rows = plan.gather_batches([key]), pick_evenly(steps, _FRAMES), []
    leaf, span = next((leaf, span) for _, leaf, span in batch.group.spec.reading.parts if leaf.is_image)

    def listen(step: Step, lanes: Lanes) -> None:
        if lanes.step in wanted:
            ends = np.array([np.max(leaf.high), np.min(leaf.low)], np.float64)
            top, bottom = ends if (np.abs(ends) < 1e30).all() else (step.clean[span].max(), step.clean[span].min())
            rendered, observed = (_small(signal[span], leaf, top, bottom) for signal in (step.clean, step.observed))
            rows.append((*key, lanes.step, list(rendered.shape), rendered.tobytes(), observed.tobytes()))

    again = run_episodes(batch, plan.repeatability[key.controller], np.zeros(1, np.bool_), listening=lambda *_: listen)
    return rows if compute_signatures(again.episodes) == [signature] else []


def frames_of(plan: Plan, episodes: pl.DataFrame) -> pl.DataFrame:
    """Of the first image in the reading. An episode that does not come out as recorded has none."""
    each = zip(episodes.select(*KEY_COLUMNS, "steps").rows(), compute_signatures(episodes), strict=True)
    rows = [row for (*key, steps), signature in each for row in _frames(plan, EpisodeKey(*key), steps, signature)]
    return pl.DataFrame(rows, FRAMES, orient="row")
