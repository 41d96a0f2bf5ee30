"""Trials of how to take an episode's first reading again, once its MuJoCo model has been changed.

Parameters are changed after `reset`, but the first reading can depend on the model, as Humanoid's inertias do.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import mujoco
import numpy as np

from situated.core.flattening import write_value
from situated.core.signals import Signal
from situated.worlds.gymnasium.making import reset
from situated.worlds.gymnasium.mujoco_faults import Simulations
from situated.worlds.gymnasium.state import Reader
from situated.worlds.mujoco.model import ModelTuning
from situated.worlds.mujoco.parameters import Term

_TRIAL_FACTOR = 1.25
_TRIAL_VALUE_FOR_ZERO = 0.01


class _Start(NamedTuple):
    """How an episode begins, to the last bit."""

    reading: bytes
    state: bytes


def reader_repeats_reset(env: Any, data: Any, reader: Reader, signal: Signal, first_reading: Any) -> bool:
    """Whether `mj_forward` and then a reader give the very reading that `reset` has just given.

    Args:
        env: An environment that has just been reset.
        data: Its `MjData`.
        reader: Reads the environment as it stands.
        signal: The signal of the environment's readings.
        first_reading: What `reset` gave.
    """
    rows = np.empty((2, signal.width))
    write_value(signal, first_reading, rows[0])
    mujoco.mj_forward(data.model, data)
    write_value(signal, reader(env), rows[1])
    return np.array_equal(rows[0], rows[1])


def reset_shows_changes(
    env: Any, simulations: Simulations, terms: Mapping[str, Term], signal: Signal, seed: int
) -> bool:
    """Whether a second reset keeps changed parameters, and gives the same start with a reading that shows them.

    Args:
        env: An environment that is free for a trial.
        simulations: The MuJoCo simulations of the environment's world.
        terms: Its model's parameters.
        signal: The signal of the environment's readings.
        seed: A seed with which the environment resets.
    """

    def start() -> _Start:
        reading = np.empty(signal.width)
        write_value(signal, reset(env, seed), reading)
        data = simulations.get_data(env)
        return _Start(reading=reading.tobytes(), state=data.qpos.tobytes() + data.qvel.tobytes())

    nominal_start = start()
    if start() != nominal_start:
        return False
    model = simulations.get_data(env).model
    tuning = ModelTuning(model, terms)
    # A shifted centre is left out, since putting it back may round the model's bounding boxes anew.
    names = [name for name in ("gravity", *terms) if not name.startswith("com_")]
    try:
        tuning.assign({name: _perturb(tuning.read(name)) for name in names})
        changed_values = [tuning.read(name) for name in names]
        simulations.follow_slope(env, tuning.adjustments)
        with simulations.disturbed(env):
            changed_start = start()
        keeps_model = simulations.get_data(env).model is model
        keeps_changes = keeps_model and changed_values == [tuning.read(name) for name in names]
    finally:
        tuning.undo()
        simulations.forget(env)
    has_same_state = changed_start.state == nominal_start.state
    return keeps_changes and has_same_state and changed_start.reading != nominal_start.reading


def _perturb(value: float) -> float:
    """Give a trial value that differs from a parameter's own."""
    return _TRIAL_FACTOR * value if value else _TRIAL_VALUE_FOR_ZERO
