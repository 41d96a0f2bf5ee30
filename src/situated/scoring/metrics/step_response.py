"""Overshoot, rise time and settling time.

An output's way is the step that it is asked to make: from its value at the start of the metric's window to its last
target. Where several outputs have a way to go, a metric is that of the worst. Step t's sample is taken at its end, when
t + 1 steps have passed.
"""

import math
from typing import Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.fields import NonNegative
from situated.core.jit import kernel, kernel_helper
from situated.core.limits import MOST_STEPS
from situated.scoring.metrics.base import NO_VALUE, Foresight
from situated.scoring.metrics.named import ChannelMetric, Reduction
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.steps import Steps

_ROUNDING = 1e-12
"""A way that is no longer than this share of its ends' size could be made by rounding alone."""

# The shares of the way between which a rise is timed.
_RISE_START = 0.1
_RISE_END = 0.9


def _has_way(initial: Floats, target: Floats) -> Mask:
    """Whether each output has a way to go. One with a NaN counts as having one, so that its metric is unknown."""
    size = np.maximum(np.abs(target), np.abs(initial))
    is_there = np.abs(target - initial) <= _ROUNDING * size
    return ~is_there


def _find_worst(values: Floats, has_way: Mask) -> Floats:
    """Give each lane's largest value among the outputs that have a way to go. With none, it is `NO_VALUE`."""
    return np.asarray(np.where(has_way, values, NO_VALUE).max(axis=0))


class Overshoot(ChannelMetric):
    """How far the output passes the last target, as a share of the way."""

    IS_STEP_RESPONSE = True
    LOOKS_PAST_ARRIVAL = True

    kind: Literal["overshoot"] = "overshoot"

    def words(self) -> str:
        return f"{self._describe_on_channels('overshoot')}, as a share of the way to the last target"

    def reduction(self, sources: Sources) -> Reduction:
        tracking = sources.tracking(self.channels)

        def start(lane_count: int, target_after: Foresight) -> State:
            shape = (len(tracking.target_rows), lane_count)
            return {
                "initial": np.full(shape, math.nan),
                "target": np.full(shape, math.nan),
                "highest": np.full(shape, -math.inf),
                "lowest": np.full(shape, math.inf),
            }

        def update(state: State, steps: Steps) -> None:
            if steps.first == self.start:
                state["initial"][:] = tracking.output_before(steps)[:, 0]
            state["target"] = tracking.target(steps)[:, -1]
            _update_extremes(state["lowest"], state["highest"], steps.read(tracking.output))

        def finish(state: State, step_count: int) -> Floats:
            initial = state["initial"]
            target = state["target"]
            farthest = np.where(target > initial, state["highest"], state["lowest"])
            share_beyond = (farthest - target) / (target - initial)
            return _find_worst(np.maximum(share_beyond, 0.0), _has_way(initial, target))

        return Reduction(start, update, finish)


@kernel
def _update_extremes(lowest: Floats, highest: Floats, output: Floats) -> None:
    """Take the outputs, which are (channels, steps, lanes), into each channel's extremes so far. A NaN stays."""
    for channel in range(output.shape[0]):
        lows = lowest[channel]
        highs = highest[channel]
        for step in range(output.shape[1]):
            values = output[channel, step]
            for lane in range(len(values)):
                value = values[lane]
                is_nan = value != value
                lows[lane] = value if (value < lows[lane]) | is_nan else lows[lane]
                highs[lane] = value if (value > highs[lane]) | is_nan else highs[lane]


class RiseTime(ChannelMetric):
    """The seconds from the first sample that is 10% of the way to the first that is 90%."""

    IS_STEP_RESPONSE = True
    TIMED = True

    kind: Literal["rise_time"] = "rise_time"

    def words(self) -> str:
        return f"{self._describe_on_channels('rise time')}, in seconds from 10% to 90% of the way to the last target"

    def reduction(self, sources: Sources) -> Reduction:
        timing = sources.timing
        timing.check_known()
        tracking = sources.tracking(self.channels)

        def start(lane_count: int, target_after: Foresight) -> State:
            # The two levels must be known before the output crosses them, so they come from the foreseen last target.
            last_targets = target_after(self.stop or MOST_STEPS)
            foreseen = np.ascontiguousarray(last_targets[tracking.target_rows])
            return {
                "initial": np.full(foreseen.shape, math.nan),
                "target": np.full(foreseen.shape, math.nan),
                "origin": timing.origins(lane_count),
                "foreseen": foreseen,
                "crossings": np.full((2, *foreseen.shape), math.inf),
            }

        def update(state: State, steps: Steps) -> None:
            if steps.first == self.start:
                state["initial"][:] = tracking.output_before(steps)[:, 0]
            state["target"] = tracking.target(steps)[:, -1]
            output = steps.read(tracking.output)
            _note_crossings(state["crossings"], output, state["initial"], state["foreseen"], steps.first)

        def finish(state: State, step_count: int) -> Floats:
            initial = state["initial"]
            target = state["target"]
            start_step, end_step = state["crossings"]
            seconds = timing.time_between(state["origin"], start_step + 1, end_step + 1)
            never_rose = np.isinf(end_step)
            # The levels were wrong if the episode ended before its target was still.
            had_wrong_levels = abs(target - state["foreseen"]) > 0
            seconds = np.where(never_rose | had_wrong_levels, math.inf, seconds)
            seconds = np.where(np.isnan(initial + target), math.nan, seconds)
            slowest = _find_worst(seconds, _has_way(initial, target))
            return np.where(np.isinf(slowest), NO_VALUE, slowest)

        return Reduction(start, update, finish)


@kernel_helper
def _has_yet_to_cross(crossing_steps: Floats) -> bool:
    """Whether any lane has not crossed a level. A count is several times faster than a search that may stop early."""
    count = 0
    for lane in range(len(crossing_steps)):
        count += crossing_steps[lane] == math.inf
    return count > 0


@kernel
def _note_crossings(crossings: Floats, output: Floats, initial: Floats, target: Floats, first_step: int) -> None:
    """Note the first steps at 10% and at 90% of the way.

    A missing sample before the second may have been either step, so it makes the second NaN.

    Args:
        crossings: The two steps, as (2, channels, lanes). Each is infinite until it has come.
        output: The samples, as (channels, steps, lanes).
        initial: Where each way begins, as (channels, lanes).
        target: Where each way ends.
        first_step: The number of the samples' first step.
    """
    for channel in range(output.shape[0]):
        start_steps = crossings[0, channel]
        end_steps = crossings[1, channel]
        way_starts = initial[channel]
        way_ends = target[channel]
        for step in range(output.shape[1]):
            if not _has_yet_to_cross(end_steps):
                break
            for lane in range(len(start_steps)):
                if end_steps[lane] != math.inf:
                    continue
                share = (output[channel, step, lane] - way_starts[lane]) / (way_ends[lane] - way_starts[lane])
                # These tests are negated so that a NaN passes them.
                if start_steps[lane] == math.inf and not share < _RISE_START:
                    start_steps[lane] = first_step + step
                if not share < _RISE_END:
                    is_nan = share != share
                    end_steps[lane] = math.nan if is_nan else first_step + step


class SettlingTime(ChannelMetric):
    """The time on the episode's clock from which the error stays within the tolerance."""

    IS_STEP_RESPONSE = True
    TIMED = True
    LOOKS_PAST_ARRIVAL = True

    kind: Literal["settling_time"] = "settling_time"
    tolerance: NonNegative
    """In the output's own unit."""

    def words(self) -> str:
        return f"the time in seconds from which {self._describe_on_channels('error')} stays within {self.tolerance:g}"

    def reduction(self, sources: Sources) -> Reduction:
        timing = sources.timing
        timing.check_known()
        error = sources.sample("error", self.channels)
        tracking = None
        if sources.measure is not None:
            tracking = sources.tracking(self.channels)

        def start(lane_count: int, target_after: Foresight) -> State:
            # "settled after" counts the steps up to the first sample that no sample outside the tolerance follows.
            return {"settled after": np.full(lane_count, self.start + 1.0), "origin": timing.origins(lane_count)}

        def update(state: State, steps: Steps) -> None:
            if steps.first == self.start and tracking is not None:
                # An output that is within the tolerance before the window's first step has settled one step sooner.
                initial_offset = tracking.output_before(steps)[:, 0] - tracking.target(steps)[:, 0]
                initial_error = np.abs(initial_offset).max(axis=0)
                state["settled after"] -= initial_error <= self.tolerance
            _update_settling(state["settled after"], steps.read(error)[0], self.tolerance, steps.first)

        def finish(state: State, step_count: int) -> Floats:
            never_settled = state["settled after"] > self.start + step_count
            seconds = timing.time_after(state["origin"], state["settled after"])
            return np.where(never_settled, NO_VALUE, seconds)

        return Reduction(start, update, finish)


@kernel
def _update_settling(settled_after: Floats, errors: Floats, tolerance: float, first_step: int) -> None:
    """Put off each lane's settling to the sample that follows its last one outside. `errors` is (steps, lanes).

    A missing sample leaves the answer unknown, unless a later one is outside.
    """
    for step in range(len(errors)):
        error = errors[step]
        next_sample = first_step + step + 2.0
        for lane in range(len(settled_after)):
            unless_outside = settled_after[lane] if error[lane] <= tolerance else math.nan
            settled_after[lane] = next_sample if error[lane] > tolerance else unless_outside
