"""A few of a camera's frames, as rendered and as observed, from episodes that are run again after a run."""

import math
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from situated.core.arrays import Floats, pick_evenly
from situated.core.lanes import Lanes
from situated.core.pictures import as_pictures
from situated.core.structure import Leaf
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.circuit import Listener
from situated.engine.loop.step import Step
from situated.engine.plan.plan import Plan
from situated.engine.plan.rerun import list_keys, rerun
from situated.evidence.format import FRAMES

_FRAMES_PER_EPISODE = 4
_MOST_PIXELS = 128
"""The most pixels along either side of a stored frame."""
_UNBOUNDED = 1e30
"""A bound on an image's values that is at least this large stands for none."""
_WHITE = 255
_COLOURS = 3


class _Frame(NamedTuple):
    """The columns of `FRAMES` that follow an episode's key."""

    step: int
    shape: list[int]
    as_rendered: bytes
    as_observed: bytes


def capture_frames(plan: Plan, episodes: pl.DataFrame) -> pl.DataFrame:
    """Run recorded episodes again, each alone, and give rows of `FRAMES` for the first image in the reading.

    An episode that does not come out as recorded has none.
    """
    rows = []
    for key, episode in zip(list_keys(episodes), episodes.iter_slices(1), strict=True):
        camera = _Camera(pick_evenly(episode["steps"].item(), _FRAMES_PER_EPISODE))
        strays = rerun(plan, episode, make_listener=camera.make_listener).strays
        if not strays:
            rows += [(*key, *frame) for frame in camera.frames]
    return pl.DataFrame(rows, FRAMES, orient="row")


class _Camera:
    """Keeps the frames of one episode at some of its steps."""

    def __init__(self, steps: Collection[int]) -> None:
        self._steps = steps
        self.frames: list[_Frame] = []

    def make_listener(self, first: int, batch: EpisodeBatch) -> Listener:
        """Make the listener for the batch that has the episode alone."""
        leaf, channels = next((leaf, span) for _, leaf, span in batch.group.spec.reading.parts if leaf.is_image)
        return partial(self._capture, leaf, channels)

    def _capture(self, leaf: Leaf, channels: slice, step: Step, lanes: Lanes) -> None:
        if lanes.step not in self._steps:
            return
        black, white = _find_value_range(leaf, step.clean[channels])
        rendered = _make_thumbnail(step.clean[channels], leaf, black, white)
        observed = _make_thumbnail(step.observed[channels], leaf, black, white)
        self.frames.append(_Frame(lanes.step, list(rendered.shape), rendered.tobytes(), observed.tobytes()))


def _find_value_range(leaf: Leaf, rendered: Floats) -> tuple[float, float]:
    """Give the values to show as black and as white: the image's bounds, or if it has none, the frame's extremes."""
    bounds = np.array([np.min(leaf.low), np.max(leaf.high)], np.float64)
    if (np.abs(bounds) < _UNBOUNDED).all():
        return bounds[0], bounds[1]
    return rendered.min(), rendered.max()


def _make_thumbnail(values: Floats, leaf: Leaf, black: float, white: float) -> NDArray[np.uint8]:
    """Shrink the newest frame of an image, given as (channels, 1), to bytes of shape (height, width, 3 or 1)."""
    stacked = as_pictures(values, leaf.shape)[..., 0]
    height, width = stacked.shape[:2]
    picture = stacked.reshape(height, width, -1, stacked.shape[-1])[:, :, -1]
    if picture.shape[2] != _COLOURS:
        picture = picture[..., -1:]
    stride = math.ceil(max(height, width) / _MOST_PIXELS)

    contrast = white - black
    if not contrast:
        contrast = 1
    brightness = np.nan_to_num((picture[::stride, ::stride] - black) / contrast).clip(0, 1)
    thumbnail: NDArray[np.uint8] = (_WHITE * brightness).round().astype(np.uint8)
    return thumbnail
