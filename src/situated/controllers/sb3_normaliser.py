"""A VecNormalize file, and what a zip shows of whether training had one."""

import pickle
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecNormalize

from situated.controllers.sb3_spaces import Parts, difference, is_picture, leaf_of, parts_of, turned_to
from situated.controllers.sb3_zip import Saved, converted, unpickling
from situated.core.errors import InputError
from situated.core.structure import Leaf


class Statistics:
    """The frozen statistics of a VecNormalize file, checked against a world's readings."""

    def __init__(self, path: Path, offered: dict[str | None, Leaf], *, lenient: bool) -> None:
        with unpickling(path.name, "is not a VecNormalize file", "Name the one that VecNormalize.save() wrote."):
            self._wrapper = pickle.loads(path.read_bytes())
            if not isinstance(self._wrapper, VecNormalize):
                raise TypeError(f"it holds a {type(self._wrapper).__name__}")
            saved = vars(self._wrapper)
            space = converted(saved["observation_space"])
            moments = parts_of(saved["obs_rms"]) if saved["norm_obs"] else {}
            saved.setdefault("norm_obs_keys", list(moments))  # old files lack it
        self.changes_readings = bool(moments)
        self.gives = dict(offered)
        """The readings as the model is handed them."""
        self._turned = set()
        if moments:
            for key, part in parts_of(space).items():
                if key in moments and key in offered and is_picture(offered[key]):
                    self.gives[key] = turned_to(offered[key], part.shape)
                    self._turned |= {key} if self.gives[key].shape != offered[key].shape else set()
                    if self.gives[key].shape == part.shape and np.all(part.low == -saved["clip_obs"]):
                        self.gives[key] = leaf_of(part)  # a normalised image has bounds and a type of its own
        if moments and (found := difference(space, self.gives, lenient=lenient)):
            raise InputError(
                f"{path.name} was made for readings with {found}. Name the file that was saved with this model, and "
                "give the world the wrappers that it had in training."
            )

    def __call__(self, parts: Parts) -> Parts:
        parts = {key: np.moveaxis(part, -1, 0) if key in self._turned else part for key, part in parts.items()}
        return parts_of(self._wrapper.normalize_obs(parts.get(None, parts)))  # which never updates them


class _Training(Enum):
    """What a zip shows of the readings that the policy learnt from."""

    NORMALISED = auto()
    RAW = auto()
    WRAPPED = auto()
    """There was a VecNormalize, which may have normalised the rewards alone."""
    UNKNOWN = auto()


def _is_outside(values: Any, space: Any) -> bool:
    return bool(((values < space.low) & ~np.isclose(values, space.low)).any()) or bool(
        ((values > space.high) & ~np.isclose(values, space.high)).any()
    )


def _was_normalised(last: Any, original: Any, space: Any, saved: Saved) -> bool | None:
    """For one array of the reading. None where the two samples do not tell."""
    if not isinstance(space, spaces.Box) or last.dtype.kind != "f":
        return False
    if original.dtype.kind != "f":
        return True
    if last.shape != original.shape or last.shape[1:] != space.shape:  # something else stood between them
        return None
    if last.dtype != original.dtype:  # VecNormalize answers in float32, and once answered in float64
        return True
    if np.array_equal(last, original) or (last.dtype != np.float32 and not saved.predates_gymnasium):
        return False
    return True if _is_outside(last, space) and not _is_outside(original, space) else None


def _training(saved: Saved) -> _Training:
    """An on-policy algorithm keeps an original reading only behind VecNormalize. An off-policy one always does."""
    if saved.last_original is None:
        is_told = saved.was_trained and saved.last_reading is not None and not saved.is_off_policy
        return _Training.RAW if is_told else _Training.UNKNOWN
    last, original = parts_of(saved.last_reading), parts_of(saved.last_original)
    verdicts = {
        _was_normalised(last[key], original[key], space, saved)
        if isinstance(last.get(key), np.ndarray) and isinstance(original.get(key), np.ndarray)
        else None
        for key, space in parts_of(saved.policy.observation_space).items()
    }
    if True in verdicts:
        return _Training.NORMALISED
    if None not in verdicts:
        return _Training.RAW
    return _Training.UNKNOWN if saved.is_off_policy else _Training.WRAPPED


def mismatch(saved: Saved, statistics: Statistics | None) -> str | None:
    """The cause and the remedy, if the zip shows that readings would not be normalised as they were in training."""
    training, name = _training(saved), saved.name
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
