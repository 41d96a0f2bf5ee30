"""Controls that change inside a step, as controls of whole physics steps."""

from typing import Any

import numpy as np

from situated.core.arrays import Floats


def shares_of_frames(until: Floats, count: int) -> Floats:
    """How much of each of `count` physics steps each control has, as (count, controls, lanes)."""
    edges = np.round(np.pad(until, [(1, 1), (0, 0)], constant_values=(0, 1)) * count, 9)
    return np.diff(np.clip(edges - np.arange(count)[:, None, None], 0, 1), axis=1)


def clip_controls(model: Any, controls: Any) -> Any:
    low, high = np.where(model.actuator_ctrllimited, model.actuator_ctrlrange.T, [[-np.inf], [np.inf]])
    return np.clip(controls, low, high)


def averaging(model: Any) -> str:
    return (
        f"the physics step of {1000 * model.opt.timestep:g} ms in which a command arrives gets the time-weighted mean "
        "of the old command and the new"
    )
