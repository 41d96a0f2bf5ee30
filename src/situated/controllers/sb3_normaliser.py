"""A VecNormalize file, and what a zip shows of whether training had one."""

import pickle
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecNormalize

from situated.controllers.sb3_spaces import (
    Leaves,
    Parts,
    channels_first,
    describe_difference,
    is_picture,
    join_parts,
    leaf_of,
    parts_of,
)
from situated.controllers.sb3_zip import SavedModel, to_gymnasium, unpickling
from situated.core.errors import InputError
from situated.core.structure import Leaf


class Statistics:
    """The frozen statistics of a VecNormalize file, checked against a world's readings."""

    def __init__(self, path: Path, offered: Leaves, *, lenient: bool) -> None:
        """Load the file. If `lenient`, the world may have a bound where the file has none."""
        with unpickling(path.name, "is not a VecNormalize file", "Name the one that VecNormalize.save() wrote."):
            self._wrapper = pickle.loads(path.read_bytes())
            if not isinstance(self._wrapper, VecNormalize):
                raise TypeError(f"it holds a {type(self._wrapper).__name__}")
            attributes = vars(self._wrapper)
            space = to_gymnasium(attributes["observation_space"])
            normalised_keys = []
            if attributes["norm_obs"]:
                normalised_keys = list(parts_of(attributes["obs_rms"]))
            attributes.setdefault("norm_obs_keys", normalised_keys)  # Old files lack it.
        self.changes_readings = bool(normalised_keys)
        """False if it normalised the rewards alone."""
        self.output_leaves = dict(offered)
        """The readings as the model is handed them."""
        self._transposed_keys: set[str | None] = set()
        if not self.changes_readings:
            return
        for key, part in parts_of(space).items():
            if key in normalised_keys and key in offered and is_picture(offered[key]):
                self._fit_image(key, offered[key], part)
        if difference := describe_difference(space, self.output_leaves, lenient=lenient):
            raise InputError(
                f"{path.name} was made for readings with {difference}. Name the file that was saved with this model, "
                "and give the world the wrappers that it had in training."
            )

    def _fit_image(self, key: str | None, image: Leaf, space: Any) -> None:
        """Note what becomes of one of the world's images, which the file has as `space`."""
        leaf = channels_first(image, space.shape)
        if leaf.shape != image.shape:
            self._transposed_keys.add(key)
        if leaf.shape == space.shape and np.all(space.low == -vars(self._wrapper)["clip_obs"]):
            leaf = leaf_of(space)  # A normalised image has bounds and a type of its own.
        self.output_leaves[key] = leaf

    def normalise(self, parts: Parts) -> Parts:
        """Normalise one reading. The statistics are never updated."""
        parts = dict(parts)
        for key in self._transposed_keys & parts.keys():
            parts[key] = np.moveaxis(parts[key], -1, 0)
        return parts_of(self._wrapper.normalize_obs(join_parts(parts)))


class _Training(Enum):
    """What a zip shows of the readings that the policy learnt from."""

    NORMALISED = auto()
    RAW = auto()
    WRAPPED = auto()
    """There was a VecNormalize, which may have normalised the rewards alone."""
    UNKNOWN = auto()


def _is_outside(values: Any, space: Any) -> bool:
    """Whether any value is beyond the space's bounds by more than rounding."""
    is_below = (values < space.low) & ~np.isclose(values, space.low)
    is_above = (values > space.high) & ~np.isclose(values, space.high)
    return bool(is_below.any() or is_above.any())


def _was_normalised(last: Any, original: Any, space: Any, saved: SavedModel) -> bool | None:
    """Whether one array of the reading was normalised. None where the zip's two samples of it do not tell."""
    if not (isinstance(last, np.ndarray) and isinstance(original, np.ndarray)):
        return None
    if not isinstance(space, spaces.Box) or last.dtype.kind != "f":
        return False
    if original.dtype.kind != "f":
        return True
    if last.shape != original.shape or last.shape[1:] != space.shape:  # Something else stood between them.
        return None
    if last.dtype != original.dtype:  # VecNormalize answers in float32, and once answered in float64.
        return True
    if np.array_equal(last, original) or (last.dtype != np.float32 and not saved.predates_gymnasium):
        return False
    if _is_outside(last, space) and not _is_outside(original, space):
        return True
    return None


def _infer_training(saved: SavedModel) -> _Training:
    """Infer from a zip's last readings whether they were normalised.

    An on-policy algorithm keeps an original reading only behind VecNormalize. An off-policy one always does.
    """
    if saved.last_original is None:
        if saved.was_trained and saved.last_reading is not None and not saved.is_off_policy:
            return _Training.RAW
        return _Training.UNKNOWN
    last = parts_of(saved.last_reading)
    original = parts_of(saved.last_original)
    verdicts = {
        _was_normalised(last.get(key), original.get(key), space, saved)
        for key, space in parts_of(saved.policy.observation_space).items()
    }
    if True in verdicts:
        return _Training.NORMALISED
    if None not in verdicts:
        return _Training.RAW
    if saved.is_off_policy:
        return _Training.UNKNOWN
    return _Training.WRAPPED


def describe_mismatch(saved: SavedModel, statistics: Statistics | None) -> str | None:
    """Word the cause and the remedy, if the zip shows that readings would not be normalised as in training."""
    training = _infer_training(saved)
    name = saved.name
    if statistics and statistics.changes_readings:
        if training is not _Training.RAW:
            return None
        return (
            f"{name} was trained without VecNormalize changing its readings, and normalize would change them. Leave "
            "normalize out. If training normalised in another way, give the environment that wrapper."
        )
    remedy = "Give the file that VecNormalize.save() wrote as the controller's normalize."
    if training is _Training.NORMALISED:
        return f"{name} was trained on readings that VecNormalize had normalised, and would get raw ones. {remedy}"
    if training is _Training.WRAPPED and not statistics:
        return (
            f"{name} was trained behind VecNormalize, whose file is left out. {remedy} If that normalised the "
            "rewards alone, set normalize = false."
        )
    return None
