"""Checks for your own stages, monitors, worlds and controllers, to call from your own tests.

Each runs the code in the real loop: alone, side by side, and twice. A fault raises `AssertionError`.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from situated.core.errors import InputError
from situated.core.writing import scratch_folder
from situated.runs.running import RunOptions, run_study
from situated.study.model import Study, declaration_of
from situated.usercode.batched import Batch
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting
from situated.worlds.python import Python

__all__ = ["check_controller", "check_monitor", "check_stage", "check_world"]

_SEEDS = 11
_STEPS = 50
_NO_VERDICT = {"kind": "info", "key": "none"}
"""A rule that suits any world. The checks look at no outcome."""
_FAULTS = {
    "draws_globally": "it draws from a global generator, so episodes must run one at a time. Use batch.normal()",
    "one_at_a_time": "episodes affect one another. Treat each row alone, and keep memory in the state",
    "batch_dependent": "an episode goes differently alone than in a batch. Treat each row alone. NumPy's @ does not",
    "same_draws": "every episode gets the same random draws. Draw from np.random, or use batch.normal()",
}


class _Wandering:
    """A world whose channels are random and differ between episodes, which end at different steps."""

    commands, dt = 1, 0.02

    def __init__(self, channels: int) -> None:
        self._channels = channels

    def start(self, batch: Batch) -> Any:
        return batch.normal(self._channels)

    def step(self, state: Any, applied: Any, batch: Batch) -> Any:
        return 0.8 * state + 0.6 * batch.normal(self._channels), 0.0, batch.uniform() < 1 / _STEPS


def check_stage(entry: Any, /, channels: int = 3, **kwargs: Any) -> None:
    """`entry` and `kwargs` are those of a `python` stage. It is fed `channels` channels of random numbers."""

    def summary(readings: Any) -> Any:
        if np.isnan(readings).any():
            raise ValueError("the stage gave NaN")
        return sum(
            np.sqrt(place + 1.0) * column
            for place, column in enumerate(np.nan_to_num(readings.T, posinf=1e9, neginf=-1e9))
        )

    _check(
        world={"kind": "python", "entry": _Wandering(channels)},
        controller={"kind": "python", "entry": summary, "batched": True},
        stack={"sensor.python": {"entry": entry, "kwargs": kwargs}},
    )


def check_monitor(entry: Any, /, channels: int = 3, **keys: Any) -> None:
    """`entry` and `keys` are those of a `python` monitor. It watches `channels` channels of random numbers."""
    _check(
        world={"kind": "python", "entry": _Wandering(channels)},
        controller={"kind": "linear", "gains": [1.0] * channels},
        stack={"monitor": {"kind": "python", "entry": entry, "threshold": 1.0, **keys}, "operator.kind": "watch"},
    )


def check_world(entry: Any, /, **kwargs: Any) -> None:
    """`entry` and `kwargs` are those of a `python` world. It is driven by random commands in [-1, 1]."""
    with UserCode(Path.cwd()) as code, _as_assertions():
        width = Python(entry=entry, kwargs=kwargs).open(Setting(code, _STEPS, range(_SEEDS))).spec.command.width

    def flail(readings: Any, batch: Batch) -> Any:
        return 2 * batch.uniform(width) - 1

    _check(
        world={"kind": "python", "entry": entry, "kwargs": kwargs},
        controller={"kind": "python", "entry": flail, "batched": True},
    )


def check_controller(controller: Any, world: Any) -> None:
    """Both are given as to `Study`. A controller may draw from a global generator, which is seeded for it."""
    _check({"draws_globally"}, world=world, controller=controller)


@contextmanager
def _as_assertions() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise AssertionError(str(error)) from error


def _check(allowed: Collection[str] = (), **keys: Any) -> None:
    with _as_assertions(), scratch_folder() as folder:
        study = Study(success=_NO_VERDICT, seeds=_SEEDS, horizon=_STEPS, record="episodes", **keys)
        ran = run_study(declaration_of(study), Path(folder), RunOptions(overwrite=True))
        evidence, summary = ran.evidence, ran.summary
    repeatability = evidence.repeatability["controller"]
    if summary.reasons.height:
        raise AssertionError(f"{summary.reasons['reason'][0]}.")
    if summary.worst.filter(end="diverged", steps=1).height:
        raise AssertionError("the state was not finite after one step.")
    if not repeatability.repeatable:
        raise AssertionError("one episode, run twice, went two ways. Something is unseeded, or outlives its episode.")
    for finding, words in _FAULTS.items():
        if getattr(repeatability, finding) and finding not in allowed:
            raise AssertionError(f"{words}.")
