"""Overshoot, rise time and settling time. An output's way runs from where the window finds it to its last target."""

import math
from typing import Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.component import NonNegative
from situated.core.jit import helper, kernel
from situated.core.limits import MOST_STEPS
from situated.scoring.metrics.base import NO_VALUE, Foresight
from situated.scoring.metrics.named import OfOutputs, Reduction
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.steps import Steps


def _has_way(first: Floats, target: Floats) -> Mask:
    """Not one that rounding alone could make. A NaN stays, so that its metric is unknown."""
    return ~(np.abs(target - first) <= 1e-12 * np.maximum(np.abs(target), np.abs(first)))


def _worst(values: Floats, has_way: Mask) -> Floats:
    """Of the channels that have a way to go. With none, there is no value."""
    return np.asarray(np.where(has_way, values, NO_VALUE).max(axis=0))


class Overshoot(OfOutputs):
    """How far the output passes the last target, as a share of the way."""

    OF_A_STEP = True
    LOOKS_PAST_ARRIVAL = True
    kind: Literal["overshoot"] = "overshoot"

    def words(self) -> str:
        return f"{self._the('overshoot')}, as a share of the way to the last target"

    def reduction(self, sources: Sources) -> Reduction:
        tracking = sources.tracking(self.channels)

        def start(lanes: int, _: Foresight) -> State:
            begins = {"first": math.nan, "target": math.nan, "high": -math.inf, "low": math.inf}
            return {key: np.full((len(tracking.rows), lanes), value) for key, value in begins.items()}

        def update(state: State, steps: Steps) -> None:
            if steps.first == self.start:
                state["first"][:] = tracking.before(steps)[:, 0]
            output, state["target"] = steps.read(tracking.output), tracking.target(steps)[:, -1]
            _widen(state["low"], state["high"], output)

        def value(state: State, count: int) -> Floats:
            first, target = state["first"], state["target"]
            beyond = (np.where(target > first, state["high"], state["low"]) - target) / (target - first)
            return _worst(np.maximum(beyond, 0.0), _has_way(first, target))

        return Reduction(start, update, value)


@kernel
def _widen(low: Floats, high: Floats, output: Floats) -> None:
    """A NaN stays."""
    for channel in range(output.shape[0]):
        for step in range(output.shape[1]):
            lows, highs, values = low[channel], high[channel], output[channel, step]
            for lane in range(len(values)):
                value, is_nan = values[lane], values[lane] != values[lane]
                lows[lane] = value if (value < lows[lane]) | is_nan else lows[lane]
                highs[lane] = value if (value > highs[lane]) | is_nan else highs[lane]


class RiseTime(OfOutputs):
    """The seconds from the first sample that is 10% of the way to the first that is 90%."""

    OF_A_STEP = True
    TIMED = True
    kind: Literal["rise_time"] = "rise_time"

    def words(self) -> str:
        return f"{self._the('rise time')}, in seconds from 10% to 90% of the way to the last target"

    def reduction(self, sources: Sources) -> Reduction:
        sources.period()  # which refuses a world whose steps have no length
        tracking = sources.tracking(self.channels)

        def start(lanes: int, target_after: Foresight) -> State:
            foreseen = np.ascontiguousarray(target_after(self.stop or MOST_STEPS)[tracking.rows])
            levels = {key: np.full(foreseen.shape, math.nan) for key in ("first", "target")}
            return levels | {
                "origin": sources.origins(lanes),
                "foreseen": foreseen,
                "reached": np.full((2, *foreseen.shape), math.inf),
            }

        def update(state: State, steps: Steps) -> None:
            if steps.first == self.start:
                state["first"][:] = tracking.before(steps)[:, 0]
            state["target"] = tracking.target(steps)[:, -1]
            _reach(state["reached"], steps.read(tracking.output), state["first"], state["foreseen"], steps.first)

        def value(state: State, count: int) -> Floats:
            (low, high), first, target = state["reached"], state["first"], state["target"]
            # The levels had to be known in advance, so they are wrong if the episode ended before its target was still.
            rises = np.where(
                np.isinf(high) | (abs(target - state["foreseen"]) > 0),
                math.inf,
                sources.between(state["origin"], low + 1, high + 1),
            )
            worst = _worst(np.where(np.isnan(first + target), math.nan, rises), _has_way(first, target))
            return np.where(np.isinf(worst), NO_VALUE, worst)

        return Reduction(start, update, value)


@helper
def _is_awaited(steps: Floats) -> bool:
    """A count is several times faster than a search that may stop early."""
    count = 0
    for lane in range(len(steps)):
        count += steps[lane] == math.inf
    return count > 0


@kernel
def _reach(reached: Floats, output: Floats, first: Floats, target: Floats, first_step: int) -> None:
    """Note the first steps at 10% and at 90% of the way. A missing sample before either may have been that step."""
    for channel in range(output.shape[0]):
        low, high, begins, ends = reached[0, channel], reached[1, channel], first[channel], target[channel]
        for step in range(output.shape[1]):
            if not _is_awaited(high):
                break
            for lane in range(len(low)):
                if high[lane] == math.inf:
                    share = (output[channel, step, lane] - begins[lane]) / (ends[lane] - begins[lane])
                    if low[lane] == math.inf and not share < 0.1:
                        low[lane] = first_step + step
                    if not share < 0.9:
                        high[lane] = first_step + step if share == share else math.nan


class SettlingTime(OfOutputs):
    """The time on the episode's clock from which the error stays within the tolerance."""

    OF_A_STEP = True
    TIMED = True
    LOOKS_PAST_ARRIVAL = True
    kind: Literal["settling_time"] = "settling_time"
    tolerance: NonNegative
    """In the output's own unit."""

    def words(self) -> str:
        return f"the time in seconds from which {self._the('error')} stays within {self.tolerance:g}"

    def reduction(self, sources: Sources) -> Reduction:
        sources.period()  # which refuses a world whose steps have no length
        error = sources.sample("error", self.channels)
        tracking = sources.tracking(self.channels) if sources.measure else None

        def update(state: State, steps: Steps) -> None:
            if steps.first == self.start and tracking:
                before = np.abs(tracking.before(steps)[:, 0] - tracking.target(steps)[:, 0]).max(axis=0)
                state["from"] -= before <= self.tolerance
            _settle(state["from"], steps.read(error)[0], self.tolerance, steps.first)

        def value(state: State, count: int) -> Floats:
            return np.where(
                state["from"] > self.start + count, NO_VALUE, sources.seconds(state["origin"], state["from"])
            )

        return Reduction(
            lambda lanes, _: {"from": np.full(lanes, self.start + 1.0), "origin": sources.origins(lanes)}, update, value
        )


@kernel
def _settle(since: Floats, errors: Floats, tolerance: float, first_step: int) -> None:
    """Step t's sample is at the time t + 1. A missing one leaves the answer unknown, unless a later one is outside."""
    for step in range(len(errors)):
        error, following = errors[step], first_step + step + 2.0
        for lane in range(len(since)):
            settled = since[lane] if error[lane] <= tolerance else math.nan
            since[lane] = following if error[lane] > tolerance else settled
