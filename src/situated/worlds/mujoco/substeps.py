"""Controls that change inside a step, as controls of whole physics steps."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats

_DECIMALS = 9
"""A change of control is timed to this many decimals of a physics step, so that rounding error splits no step."""


def share_physics_steps(until: Floats, count: int) -> Floats:
    """Work out how much of each physics step each control has.

    Args:
        until: The share of the whole step at which each control but the last ends, as (controls - 1, lanes).
        count: The physics steps in the whole step.

    Returns:
        Shares of shape (count, controls, lanes), which add up to 1 over the controls.
    """
    edges = np.pad(until, [(1, 1), (0, 0)], constant_values=(0, 1))
    edges_in_steps = np.round(edges * count, _DECIMALS)
    step_starts = np.arange(count)[:, None, None]
    edges_within_each_step = np.clip(edges_in_steps - step_starts, 0, 1)
    return np.diff(edges_within_each_step, axis=1)


def control_ranges(model: Any) -> Any:
    """Give the limits to which MuJoCo clips each control, as (controls, 2). A model's flag can lift them all."""
    is_lifted = model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL)
    is_limited = np.logical_and(model.actuator_ctrllimited, not is_lifted)
    return np.where(is_limited[:, None], model.actuator_ctrlrange, [-np.inf, np.inf])


def clip_controls(model: Any, controls: Any) -> Any:
    """Clip controls to the model's limits, as MuJoCo would. Their last axis is the model's controls."""
    low, high = control_ranges(model).T
    return np.clip(controls, low, high)


class ControlAverager:
    """Gives each physics step of a batch the time-weighted mean of the controls that act in it."""

    def __init__(self, model: Any, count: int) -> None:
        """Set it up for a model's limits, and for `count` physics steps in each whole step."""
        self._count = count
        self._low, self._high = control_ranges(model).T
        self._until: Floats | None = None

    def average(self, controls: Sequence[Any], until: Floats) -> Floats:
        """Give the mean controls, as (physics steps, lanes, the model's controls).

        Args:
            controls: Those of each part of the step, in order, each as (lanes, the model's controls).
            until: The share of the step at which each part but the last ends, as (parts - 1, lanes).
        """
        if until is not self._until:  # The loop gives the same array on every step, until it drops lanes.
            self._until = until
            shares = share_physics_steps(until, self._count)
            self._shares_by_part = list(shares.swapaxes(0, 1)[..., None])
        means: Any = 0
        for shares, control in zip(self._shares_by_part, controls, strict=True):
            means = means + shares * np.minimum(np.maximum(control, self._low), self._high)
        return np.asarray(means)


def describe_averaging(model: Any) -> str:
    """Say how a command that arrives inside a step is treated, as a report states it."""
    return (
        f"the physics step of {1000 * model.opt.timestep:g} ms in which a command arrives gets the time-weighted mean "
        "of the old command and the new"
    )
