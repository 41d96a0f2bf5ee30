"""Frozen observation statistics, as Stable-Baselines3's VecNormalize applies them."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np

from situated.core.arrays import Floats, broadcast_to_channels
from situated.core.component import Component, parse
from situated.core.errors import InputError, prefix_errors
from situated.core.fields import NonNegative, PerChannel, Sizes, numeric
from situated.core.structure import Leaf


class _Statistics(Component):
    """The keys of the JSON file."""

    mean: PerChannel
    var: Sizes
    epsilon: NonNegative
    clip_obs: Annotated[float, numeric(least=0, infinite=True)]


class Normaliser:
    """Standardises a reading x to clip((x - mean) / sqrt(var + epsilon), -clip_obs, clip_obs), channel by channel."""

    def __init__(self, path: Path, width: int) -> None:
        with prefix_errors(path.name):
            try:
                table = json.loads(path.read_bytes())
            except (ValueError, RecursionError):
                raise InputError("it is not JSON. Write mean, var, epsilon and clip_obs into a JSON file.") from None
            statistics = parse(_Statistics, table, "normalize")
            self._mean = broadcast_to_channels("mean", statistics.mean, width)[:, None]
            variance = broadcast_to_channels("var", statistics.var, width)
            self._scale = np.sqrt(variance + statistics.epsilon)[:, None]
            if not self._scale.all():
                raise InputError("var + epsilon is zero for some channel. Give the epsilon that training used.")
        self._clip = statistics.clip_obs

    def changes(self, span: slice, leaf: Leaf) -> bool:
        """Whether normalising changes one array of the reading, which has the channels `span`."""
        bounds = np.append(leaf.low, leaf.high).astype(np.float64)
        is_clipped = np.abs(bounds).max() > self._clip
        return bool(self._mean[span].any() or (self._scale[span] != 1).any() or is_clipped)

    def __call__(self, readings: Floats) -> Floats:
        return np.clip((readings - self._mean) / self._scale, -self._clip, self._clip)
