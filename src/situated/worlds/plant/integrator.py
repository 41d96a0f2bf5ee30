"""Solving a batch of differential equations over one held command, with each lane's error controlled on its own.

SciPy's solvers take one system, and a batch given to one as a whole would make each episode depend on the others.
So the whole batch is stepped here by Dormand and Prince's pair, and a lane that needs too many steps goes to LSODA.
A hold is a stretch of time over which the command is constant.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask

TOLERANCE = 1e-9
"""The relative error that is allowed in one step of the solver."""

_SHARE_OF_LARGEST_CHANNEL = 1e-5
"""This share of the largest channel's magnitude is added to every channel's, so that one near zero has a tolerance."""

_ABSOLUTE_TOLERANCE = 1e-20

_MOST_EXPLICIT_STEPS = 60
"""A lane that needs more in one hold is taken to be stiff."""

_MOST_IMPLICIT_STEPS = 3000

# A step's length is multiplied by a factor that follows from its error, within these bounds.
_SAFETY_FACTOR = 0.8
_SMALLEST_FACTOR = 0.2
_LARGEST_FACTOR = 5

# Where LSODA gives up, a state has diverged if it has grown by this factor, or has passed this magnitude.
_DIVERGED_GROWTH = 1e9
_DIVERGED_SIZE = 1e100

_GAVE_NAN = "the plant's derivative gave NaN. Keep it defined wherever the state can go, as in sqrt(maximum(x, 0))"
_NOT_SOLVED = (
    "the plant's equations could not be solved to their tolerance within one step. Smooth any jump in them, as "
    "with tanh(v / 0.001) for sign(v), or shorten dt"
)

Derivative = Callable[[Floats, Floats, Ints], Floats]
"""From the seconds since the hold began, the states, and which lanes those are, to the states' derivatives."""


class Solution(NamedTuple):
    """A batch at the end of a hold."""

    state: Floats
    step_size: Floats
    """The seconds of the next step to try. It is zero in a lane that has proved stiff."""
    failures: dict[int, str]
    """By lane, why its equations could not be solved."""


class _TrialStep(NamedTuple):
    """The end of one explicit step, which may yet be rejected."""

    state: Floats
    slope: Floats
    error: Floats
    """Each lane's estimated error, as a multiple of what is allowed."""


def solve(derivative: Derivative, state: Floats, *, seconds: Floats, step_size: Floats, peak: Floats) -> Solution:
    """Integrate each lane over its hold.

    Args:
        derivative: The equations, with the held command in them.
        state: The state as the hold begins, as (channels, lanes).
        seconds: How long each lane's hold lasts. A lane with none keeps its state.
        step_size: The seconds of each lane's first step. A lane with zero goes straight to LSODA.
        peak: Each channel's largest magnitude so far, as (channels, lanes).
    """
    state = state.copy()
    step_size = step_size.copy()
    elapsed = _solve_explicitly(derivative, state, seconds, step_size, peak)

    failures = {}
    for lane in np.flatnonzero(elapsed < seconds).tolist():
        step_size[lane] = 0.0
        state[:, lane], failure = _solve_implicitly(
            derivative, lane, state[:, lane], start=elapsed[lane], end=seconds[lane], peak=peak[:, lane]
        )
        if failure is not None:
            failures[lane] = failure
    return Solution(state, step_size, failures)


def _compute_allowed_error(size: Floats) -> Floats:
    """Give the error allowed in one step. It scales with each channel's magnitude, so units do not matter."""
    scale = size + _SHARE_OF_LARGEST_CHANNEL * size.max(axis=0)
    return np.asarray(TOLERANCE * scale + _ABSOLUTE_TOLERANCE)


def _solve_explicitly(
    derivative: Derivative, state: Floats, seconds: Floats, step_size: Floats, peak: Floats
) -> Floats:
    """Take adaptive steps, which change `state` and `step_size` in place. Returns the seconds that each lane got."""
    elapsed = np.zeros(len(seconds))
    rows = np.flatnonzero((step_size > 0) & (seconds > 0))
    if not len(rows):
        return elapsed

    slope = derivative(elapsed[rows], state[:, rows], rows)
    for _ in range(_MOST_EXPLICIT_STEPS):
        x = state[:, rows]
        time = elapsed[rows]
        remaining = seconds[rows] - time
        step = np.minimum(step_size[rows], remaining)
        trial = _try_step(derivative, rows, time=time, x=x, slope=slope, step=step, peak=peak[:, rows])
        is_accepted = (trial.error <= 1) & np.isfinite(trial.state).all(axis=0)
        is_done = is_accepted & (step == remaining)

        # A last step was cut short to end with the hold, which is no reason to shorten the next.
        next_step = step * _compute_step_factor(trial.error, is_accepted)
        step_size[rows] = np.where(is_done, np.maximum(step_size[rows], next_step), next_step)
        state[:, rows] = np.where(is_accepted, trial.state, x)
        elapsed[rows] = np.where(is_done, seconds[rows], time + is_accepted * step)
        slope = np.where(is_accepted, trial.slope, slope)[:, ~is_done]
        rows = rows[~is_done]
        if not len(rows):
            break
    return elapsed


def _try_step(
    derivative: Derivative, rows: Ints, *, time: Floats, x: Floats, slope: Floats, step: Floats, peak: Floats
) -> _TrialStep:
    """Take one step of Dormand and Prince's pair in the lanes `rows`, from the state `x` whose `slope` is known."""
    from scipy.integrate import RK45

    slopes = [slope]
    for weights, share in zip(RK45.A[1:], RK45.C[1:], strict=True):
        stage_state = x + step * _sum_weighted(weights, slopes)
        slopes.append(derivative(time + share * step, stage_state, rows))
    next_state = x + step * _sum_weighted(RK45.B, slopes)
    slopes.append(derivative(time + step, next_state, rows))

    size = np.maximum(peak, np.maximum(np.abs(x), np.abs(next_state)))
    channel_errors = np.abs(step * _sum_weighted(RK45.E, slopes) / _compute_allowed_error(size))
    error = np.nan_to_num(channel_errors.max(axis=0), nan=np.inf)
    return _TrialStep(next_state, slopes[-1], error)


def _sum_weighted(weights: Floats, slopes: list[Floats]) -> Floats:
    """Sum the slopes so far in order, each times its weight in a row of the Butcher tableau."""
    total: Floats = np.zeros(())
    for weight, slope in zip(weights.tolist(), slopes, strict=False):
        if weight:
            total = total + weight * slope
    return total


def _compute_step_factor(error: Floats, is_accepted: Mask) -> Floats:
    """Give the ratio of the next step to this: as error ** (-1/8) if this was accepted, and else error ** (-1/4)."""
    # Square roots round alike in any batch, which powers need not.
    damped_error = np.where(is_accepted, np.sqrt(error), np.maximum(error, 1))
    factor = _SAFETY_FACTOR / np.sqrt(np.sqrt(damped_error))
    return np.clip(factor, _SMALLEST_FACTOR, _LARGEST_FACTOR)


def _solve_implicitly(
    derivative: Derivative, lane: int, x: Floats, *, start: float, end: float, peak: Floats
) -> tuple[Floats, str | None]:
    """Integrate one lane by LSODA, from the state `x` at `start` seconds into the hold until its `end`.

    Returns:
        The state at the end and None, or else `x` and why the equations could not be solved. A state that runs off to
        infinity has diverged, which is no failure of the solver.
    """
    from scipy.integrate import LSODA

    rows = np.array([lane])
    saw_nan = False

    def compute_slope(time: float, state: Floats) -> Floats:
        nonlocal saw_nan
        slope = derivative(np.array([time]), state[:, None], rows)[:, 0]
        saw_nan |= bool(np.isnan(slope).any())
        return slope

    size_reached = np.maximum(peak, np.abs(x))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        solver = LSODA(compute_slope, start, x, end, rtol=TOLERANCE, atol=_compute_allowed_error(size_reached))
        for _ in range(_MOST_IMPLICIT_STEPS):
            solver.step()
            if solver.status == "failed" or not np.isfinite(solver.y).all():
                break
            if solver.status == "finished":
                return solver.y, None
            size_reached = np.maximum(size_reached, np.abs(solver.y))

    diverged_size = min(_DIVERGED_SIZE, _DIVERGED_GROWTH * max(peak.max(), 1.0))
    if size_reached.max() > diverged_size:
        return np.full(len(x), np.inf), None
    if saw_nan:
        return x, _GAVE_NAN
    return x, _NOT_SOLVED
