"""Solving a batch of differential equations over one held command, with each lane's error controlled on its own.

SciPy's solvers take one system, and a batch given to one as a whole would make each episode depend on its company.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints

TOLERANCE = 1e-9
_MOST_EXPLICIT_STEPS, _MOST_IMPLICIT_STEPS = 60, 3000
_BLOWN_UP = 1e9

Rate = Callable[[Floats, Floats, Ints], Floats]
"""From the seconds since the hold began, the states, and which lanes those are, to the derivatives."""


class Solved(NamedTuple):
    state: Floats
    pace: Floats
    """The length of the next step to try. It is zero in a lane that has proved stiff."""
    stuck: dict[int, str]
    """Why a lane could not be solved."""


def _allowed(size: Floats) -> Floats:
    """The error of one step. Each channel is judged by its own size so far, so that its unit does not matter."""
    return np.asarray(TOLERANCE * (size + 1e-5 * size.max(axis=0)) + 1e-20)


def _blend(weights: Floats, slopes: list[Floats]) -> Floats:
    return sum(
        (weight * slope for weight, slope in zip(weights.tolist(), slopes, strict=False) if weight), np.zeros(())
    )


def solve(rate: Rate, state: Floats, seconds: Floats, pace: Floats, size: Floats) -> Solved:
    """By Dormand and Prince's pair, and by LSODA where that needs too many steps. `size` is each channel's peak."""
    from scipy.integrate import RK45

    state, pace, now = state.copy(), pace.copy(), np.zeros(len(seconds))
    rows = np.flatnonzero((pace > 0) & (seconds > 0))
    slope = rate(now[rows], state[:, rows], rows) if len(rows) else state[:, :0]
    for _ in range(_MOST_EXPLICIT_STEPS):
        if not len(rows):
            break
        x, time, left = state[:, rows], now[rows], seconds[rows] - now[rows]
        step, slopes = np.minimum(pace[rows], left), [slope]
        for weights, share in zip(RK45.A[1:], RK45.C[1:], strict=True):
            slopes.append(rate(time + share * step, x + step * _blend(weights, slopes), rows))
        after = x + step * _blend(RK45.B, slopes)
        slopes.append(rate(time + step, after, rows))
        allowed = _allowed(np.maximum(size[:, rows], np.maximum(np.abs(x), np.abs(after))))
        error = np.nan_to_num(np.abs(step * _blend(RK45.E, slopes) / allowed).max(axis=0), nan=np.inf)
        is_good = (error <= 1) & np.isfinite(after).all(axis=0)
        is_done = is_good & (step == left)
        # Square roots round alike in any batch, which powers need not.
        factor = np.clip(0.8 / np.sqrt(np.sqrt(np.where(is_good, np.sqrt(error), np.maximum(error, 1)))), 0.2, 5)
        pace[rows] = np.where(is_done, np.maximum(pace[rows], step * factor), step * factor)
        state[:, rows] = np.where(is_good, after, x)
        now[rows] = np.where(is_done, seconds[rows], time + is_good * step)
        slope, rows = np.where(is_good, slopes[-1], slope)[:, ~is_done], rows[~is_done]
    stuck: dict[int, str] = {}
    for lane in np.flatnonzero(now < seconds).tolist():
        pace[lane] = 0.0
        state[:, lane], why = _implicitly(rate, lane, state[:, lane], now[lane], seconds[lane], size[:, lane])
        stuck |= {lane: why} if why else {}
    return Solved(state, pace, stuck)


def _implicitly(rate: Rate, lane: int, x: Floats, first: float, last: float, size: Floats) -> tuple[Floats, str]:
    """The state at the end, or why there is none. One that runs off to infinity has diverged."""
    from scipy.integrate import LSODA

    rows, saw_nan = np.array([lane]), False

    def slope(time: float, state: Floats) -> Floats:
        nonlocal saw_nan
        found = rate(np.array([time]), state[:, None], rows)[:, 0]
        saw_nan |= bool(np.isnan(found).any())
        return found

    reached = np.maximum(size, np.abs(x))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        solver = LSODA(slope, first, x, last, rtol=TOLERANCE, atol=_allowed(reached))
        for _ in range(_MOST_IMPLICIT_STEPS):
            solver.step()
            if solver.status == "failed" or not np.isfinite(solver.y).all():
                break
            if solver.status == "finished":
                return solver.y, ""
            reached = np.maximum(reached, np.abs(solver.y))
    if reached.max() > min(1e100, _BLOWN_UP * max(size.max(), 1.0)):
        return np.full(len(x), np.inf), ""
    if saw_nan:
        return (
            x,
            "the plant's derivative gave NaN. Keep it defined wherever the state can go, as in sqrt(maximum(x, 0))",
        )
    return x, (
        "the plant's equations could not be solved to their tolerance within one step. Smooth any jump in them, as "
        "with tanh(v / 0.001) for sign(v), or shorten dt"
    )
