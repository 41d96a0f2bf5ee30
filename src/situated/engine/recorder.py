"""The facts of each episode in a batch, kept as it runs, and the decision that it has ended."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, Mask
from situated.core.interfaces import Simulator, Transition
from situated.core.jit import kernel
from situated.core.lanes import Lanes
from situated.engine.digests import fold
from situated.engine.supervisor import Supervision

ENDS = ("error", "aborted", "diverged", "halted", "terminated", "arrived", "horizon")
"""If several apply on one step, the first is recorded."""
_ERROR, _ABORTED, _DIVERGED, _HALTED, _TERMINATED, _ARRIVED, _HORIZON = range(len(ENDS))


class Step(NamedTuple):
    """All that happened on one step, in every lane."""

    state: Floats
    target: Floats
    measured: Floats
    observed: Floats
    command: Floats
    supervision: Supervision
    halted: Mask | None
    applied: Floats
    moving: Mask
    transition: Transition
    next_state: Floats
    arrived: Mask | None


class Recorder:
    """Its arrays are indexed by position in the batch, so compaction leaves them alone."""

    def __init__(self, world: Simulator, horizon: int, start: Floats, lanes: Lanes) -> None:
        count = len(lanes)
        self._lanes, self._horizon = lanes, horizon
        self._never = np.zeros(count, dtype=np.bool_)
        self._previous = lanes.own({"command": np.full((world.command.width, count), np.nan)})
        self.end = np.full(count, _ERROR, dtype=np.int8)
        self.steps = np.zeros(count, dtype=np.int64)
        self.returns = np.zeros(count)
        self.alarms, self.explained, self.interventions = np.zeros((3, count), dtype=np.int64)
        self.physical, self.tokens = np.zeros((2, count), dtype=np.uint64)
        self.last_observed = np.full((world.reading.width, count), np.nan)
        self.last_command = self._previous["command"].copy()
        self.last_state, self.final_state = start.copy(), start.copy()
        self.started = lanes.live.copy()
        lanes.just_failed.clear()

    def record(self, step: Step) -> tuple[int, bool]:
        """Count the step and end the lanes that it ends. Returns how many remain, and whether any ended badly."""
        lanes, supervision, transition = self._lanes, step.supervision, step.transition
        index, live, never = lanes.index, lanes.live, self._never[: len(lanes)]
        if lanes.step == 0:
            fold(self.physical, index, self.started[index], step.state)
        failed = bool(lanes.just_failed)
        if failed:
            self._close_failed(step)
        fold(self.physical, index, step.moving & live if failed else step.moving, step.next_state)
        fold(self.tokens, index, live, step.command)
        if transition.reward is not None:
            _add(self.returns, index, live, transition.reward)
        if supervision.alarm is not None:
            _add(self.alarms, index, live, supervision.alarm)
            _add(self.explained, index, live, supervision.explained)
            _add(self.interventions, index, live, never if supervision.intervened is None else supervision.intervened)
        out_of_time = ~never if lanes.step + 1 == self._horizon else transition.truncated
        causes = (supervision.aborted, step.halted, transition.terminated, step.arrived, out_of_time)
        ended, ends, remaining = _end(live, step.next_state, *(never if cause is None else cause for cause in causes))
        self._previous["command"] = step.command
        if not len(ended):
            return remaining, failed
        self._close(ended, step, step.command, step.next_state)
        return remaining, _note_ends(self.end, self.steps, index, ended, ends, lanes.step + 1) or failed

    def _close_failed(self, step: Step) -> None:
        lanes = self._lanes
        failed = np.array(lanes.just_failed)
        lanes.just_failed.clear()
        command = np.where(np.isnan(step.command).any(axis=0), self._previous["command"], step.command)
        self._close(failed, step, command, step.state)
        self.steps[lanes.index[failed]] = lanes.step

    def _close(self, ended: Ints, step: Step, command: Floats, final_state: Floats) -> None:
        index = self._lanes.index
        _copy(self.last_observed, index, ended, step.observed)
        _copy(self.last_command, index, ended, command)
        _copy(self.last_state, index, ended, step.state)
        _copy(self.final_state, index, ended, final_state)


@kernel
def _add(totals: NDArray[np.number], index: Ints, live: Mask, amounts: NDArray[np.number] | Mask | None) -> None:
    assert amounts is not None
    for lane in range(len(index)):
        if live[lane]:
            totals[np.uint64(index[lane])] += amounts[lane]


@kernel
def _copy(kept: Floats, index: Ints, ended: Ints, values: Floats) -> None:
    for lane in ended:
        for channel in range(values.shape[0]):
            kept[channel, index[lane]] = values[channel, lane]


@kernel
def _end(
    live: Mask, state: Floats, aborted: Mask, halted: Mask, terminated: Mask, arrived: Mask, out_of_time: Mask
) -> tuple[Ints, NDArray[np.int8], int]:
    """Switch off the live lanes that end now. Returns them, how each ended, and how many lanes remain."""
    diverged = np.zeros(len(live), np.bool_)
    for channel in range(state.shape[0]):
        for lane in range(len(live)):
            diverged[lane] |= not abs(state[channel, lane]) < math.inf
    ending = live & (aborted | diverged | halted | terminated | arrived | out_of_time)
    ended = np.flatnonzero(ending)
    ends = np.empty(len(ended), np.int8)
    for place, lane in enumerate(ended):
        live[lane] = False
        ends[place] = (
            _ABORTED if aborted[lane]
            else _DIVERGED if diverged[lane]
            else _HALTED if halted[lane]
            else _TERMINATED if terminated[lane]
            else _ARRIVED if arrived[lane]
            else _HORIZON
        )  # fmt: skip
    return ended, ends, np.count_nonzero(live)


@kernel
def _note_ends(
    end: NDArray[np.int8], steps: Ints, index: Ints, ended: Ints, ends: NDArray[np.int8], taken: int
) -> bool:
    """Returns whether any of them diverged."""
    for place, lane in enumerate(ended):
        end[index[lane]], steps[index[lane]] = ends[place], taken
    return bool((ends == _DIVERGED).any())
