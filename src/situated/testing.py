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
_LARGE = 1e9
"""What stands in for an infinity that a stage gives."""
_NO_VERDICT = {"kind": "info", "key": "none"}
"""A rule that suits any world. The checks look at no outcome."""
_FAULTS = {
    "draws_globally": "it draws from a global generator, so episodes must run one at a time. Use batch.normal()",
    "one_at_a_time": "episodes affect one another. Treat each row alone, and keep memory in the state",
    "batch_dependent": "an episode goes differently alone than in a batch. Treat each row alone. NumPy's @ does not",
    "same_draws": "every episode gets the same random draws. Draw from np.random, or use batch.normal()",
}
"""The message for each field of `Repeatability` that shows a fault."""


def check_stage(entry: Any, /, channels: int = 3, **kwargs: Any) -> None:
    """Check the code of a `python` stage, by feeding it random readings in 11 episodes of up to 50 steps.

    It returns nothing if the code is sound.

    Args:
        entry: A function of an array of shape (episodes, channels), or a class or object with `start` and `step`. It
            may also be named, as "file.py:name".
        channels: How many channels the stage is fed.
        **kwargs: Passed to a class when it is made, or to a function on every call.

    Raises:
        AssertionError: If the stage raises, gives NaN or a wrong shape, mixes episodes, draws from a global generator
            or does not repeat.

    Example:
        >>> def hiss(x, batch, size):
        ...     return x + size * batch.normal(x.shape[1])
        >>> situated.testing.check_stage(hiss, channels=4, size=0.01)
    """
    _run_check(
        world={"kind": "python", "entry": _RandomWorld(channels)},
        controller={"kind": "python", "entry": _weighted_sum, "batched": True},
        stack={"sensor.python": {"entry": entry, "kwargs": kwargs}},
    )


def check_monitor(entry: Any, /, channels: int = 3, **keys: Any) -> None:
    """Check the code of a `python` monitor, by showing it random readings in 11 episodes of up to 50 steps.

    It returns nothing if the code is sound.

    Args:
        entry: A function from an array of shape (episodes, channels) to a score for each episode, or a class or object
            with `start` and `step`. It may also be named, as "file.py:name".
        channels: How many channels the reading has.
        **keys: Other keys of a `python` monitor, such as `sees`. Those that it does not have go to your code.

    Raises:
        AssertionError: If the monitor raises, gives NaN or a wrong shape, mixes episodes, draws from a global generator
            or does not repeat.

    Example:
        >>> situated.testing.check_monitor(lambda readings: abs(readings).max(axis=1))
    """
    _run_check(
        world={"kind": "python", "entry": _RandomWorld(channels)},
        controller={"kind": "linear", "gains": [1.0] * channels},
        stack={"monitor": {"kind": "python", "entry": entry, "threshold": 1.0, **keys}, "operator.kind": "watch"},
    )


def check_world(entry: Any, /, **kwargs: Any) -> None:
    """Check the code of a `python` world, by driving it with random commands from -1 to 1.

    It runs 11 episodes of up to 50 steps, and returns nothing if the code is sound.

    Args:
        entry: A class or object with `commands`, `start` and `step`. It may also be named, as "file.py:name".
        **kwargs: Passed to the class when it is made.

    Raises:
        AssertionError: If the world raises, gives a wrong shape, is not finite after one step, mixes episodes, draws
            from a global generator or does not repeat.

    Example:
        >>> class Integrator:
        ...     commands = 1
        ...     dt = 0.02
        ...     def start(self, batch):
        ...         return batch.normal(1)
        ...     def step(self, state, applied, batch):
        ...         return state + self.dt * applied
        >>> situated.testing.check_world(Integrator)
    """
    with UserCode(Path.cwd()) as code, _input_errors_as_assertions():
        simulator = Python(entry=entry, kwargs=kwargs).open(Setting(code, _STEPS, range(_SEEDS)))
    command_width = simulator.spec.command.width

    def command_at_random(readings: Any, batch: Batch) -> Any:
        return 2 * batch.uniform(command_width) - 1

    _run_check(
        world={"kind": "python", "entry": entry, "kwargs": kwargs},
        controller={"kind": "python", "entry": command_at_random, "batched": True},
    )


def check_controller(controller: Any, world: Any) -> None:
    """Check a controller, by running it on a world for 11 episodes of up to 50 steps.

    It returns nothing if the code is sound, however badly it controls. A controller may draw from a global generator,
    which is seeded for it.

    Args:
        controller: As given to `Study`: a function, a class or a controller's table.
        world: As given to `Study`: a Gymnasium id, an environment factory or a world's table.

    Raises:
        AssertionError: If the controller raises, gives a command that the world cannot take, mixes episodes, makes the
            same random draws in every episode or does not repeat.

    Example:
        >>> situated.testing.check_controller(lambda reading: int(reading[2] > 0), world="CartPole-v1")
    """
    _run_check(allowed_faults={"draws_globally"}, world=world, controller=controller)


class _RandomWorld:
    """A world whose channels are random and differ between episodes, which end at different steps."""

    commands = 1
    dt = 0.02

    def __init__(self, channels: int) -> None:
        self._channels = channels

    def start(self, batch: Batch) -> Any:
        return batch.normal(self._channels)

    def step(self, state: Any, applied: Any, batch: Batch) -> Any:
        next_state = 0.8 * state + 0.6 * batch.normal(self._channels)  # These weights keep the variance at 1.
        reward = 0.0
        terminated = batch.uniform() < 1 / _STEPS
        return next_state, reward, terminated


def _weighted_sum(readings: Any) -> Any:
    """Command a sum of all the channels, so that a change in any of them shows in the episode's record."""
    if np.isnan(readings).any():
        raise ValueError("the stage gave NaN")
    channels = np.nan_to_num(readings.T, posinf=_LARGE, neginf=-_LARGE)
    return sum(np.sqrt(index + 1.0) * channel for index, channel in enumerate(channels))


@contextmanager
def _input_errors_as_assertions() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise AssertionError(str(error)) from error


def _run_check(allowed_faults: Collection[str] = (), **study_keys: Any) -> None:
    """Run a small study, and raise `AssertionError` for the first fault that it shows and that is not allowed."""
    with _input_errors_as_assertions(), scratch_folder() as folder:
        study = Study(success=_NO_VERDICT, seeds=_SEEDS, horizon=_STEPS, record="episodes", **study_keys)
        run = run_study(declaration_of(study), Path(folder), RunOptions(overwrite=True))
        evidence = run.evidence
        summary = run.summary
    repeatability = evidence.repeatability["controller"]
    if summary.reasons.height:
        raise AssertionError(f"{summary.reasons['reason'][0]}.")
    if summary.worst.filter(end="diverged", steps=1).height:
        raise AssertionError("the state was not finite after one step.")
    if not repeatability.repeatable:
        raise AssertionError("one episode, run twice, went two ways. Something is unseeded, or outlives its episode.")
    for fault, message in _FAULTS.items():
        if getattr(repeatability, fault) and fault not in allowed_faults:
            raise AssertionError(f"{message}.")
