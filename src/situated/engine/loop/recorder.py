"""The facts of each episode in a batch, kept as it runs, and the decision that it has ended."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, Mask
from situated.core.jit import kernel
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.chain import Stages
from situated.engine.loop.step import Step
from situated.engine.loop.supervisor import ACCOUNT, Supervisor
from situated.evidence.digests import fold

_ERROR, _ABORTED, _DIVERGED, _HALTED, _TERMINATED, _ARRIVED, _HORIZON = range(7)
"""Places in `ENDS`."""


class Recorder:
    """Its public arrays are indexed by position in the batch, and are filled in as episodes end."""

    def __init__(
        self, batch: EpisodeBatch, horizon: int, start: Floats, stages: Stages, supervisor: Supervisor, lanes: Lanes
    ) -> None:
        count, world = len(lanes), batch.group.world
        self._lanes, self._horizon, self._stages, self._supervisor = lanes, horizon, stages, supervisor
        self._never = np.zeros(count, dtype=np.bool_)
        self.started = lanes.live.copy()
        lanes.just_failed.clear()
        self.end = np.full(count, _ERROR, dtype=np.int8)
        self.steps = np.zeros(count, dtype=np.int64)
        self.totals = np.zeros((5 if batch.bound_arms[0].watch else 1, count))
        """The return, and with a monitor the alarms, explained alarms, interventions and steps under help."""
        self.account = np.full((len(ACCOUNT) if batch.bound_arms[0].watch else 0, count), np.nan)
        self.digests = np.zeros((2, count), dtype=np.uint64)
        """Of the physical trace and of the token trace."""
        self.realised = np.zeros((2 * len(batch.bound_arms[0].quantities), count))
        self.last_observed = np.full((world.reading.width, count), np.nan)
        self.last_command = np.full((world.command.width, count), np.nan)
        self.last_state, self.final_state = start.copy(), start.copy()
        self._running = lanes.own(
            {"totals": self.totals.copy(), "digests": self.digests.copy(), "command": self.last_command.copy()}
        )

    def record(self, step: Step, arrived: Mask | None) -> tuple[int, bool]:
        """Count the step and end the lanes that it ends. Returns how many remain, and whether any ended badly."""
        lanes, supervision, transition = self._lanes, step.supervision, step.transition
        live, never = lanes.live, self._never[: len(lanes.live)]
        totals, digests = self._running["totals"], self._running["digests"]
        if lanes.step == 0:
            fold(digests[0], self.started[lanes.index], step.state)
        if failed := bool(lanes.just_failed):
            self._close_failed(step)

        # A lane's totals are copied out when it ends, so what is added to them afterwards does no harm.
        fold(digests[0], step.moving, step.next_state)
        fold(digests[1], live, step.command)
        for row, amounts in enumerate(
            (transition.reward, supervision.alarm, supervision.explained, supervision.began, supervision.intervened)
        ):
            if amounts is not None:
                totals[row] += amounts
        self._running["command"] = step.command

        out_of_time = ~never if lanes.step + 1 == self._horizon else transition.truncated
        causes = (supervision.aborted, step.halted, transition.terminated, arrived, out_of_time)
        flags = [never if cause is None else cause for cause in causes]
        ended, remaining, diverged = _end(self.end, lanes.index, live, step.next_state, *flags)
        if len(ended):
            self._close(ended, step, step.command, step.next_state, lanes.step + 1)
        return remaining, failed or diverged

    def _close_failed(self, step: Step) -> None:
        failed = np.array(self._lanes.just_failed)
        self._lanes.just_failed.clear()
        command = np.where(np.isnan(step.command).any(axis=0), self._running["command"], step.command)
        self._close(failed, step, command, step.state, self._lanes.step)

    def _close(self, ended: Ints, step: Step, command: Floats, final_state: Floats, steps: int) -> None:
        places = self._lanes.index[ended]
        self.steps[places] = steps
        if len(self.realised):
            self.realised[:, places] = self._stages.tallies(ended, steps)
        if len(self.account):
            self.account[:, places] = self._supervisor.account(ended, steps)
        _copy(self.totals, places, self._running["totals"], ended)
        _copy(self.digests, places, self._running["digests"], ended)
        _copy(self.last_observed, places, step.observed, ended)
        _copy(self.last_command, places, command, ended)
        _copy(self.last_state, places, step.state, ended)
        _copy(self.final_state, places, final_state, ended)


@kernel
def _copy(kept: NDArray[Any], places: Ints, values: NDArray[Any], lanes: Ints) -> None:
    for row in range(values.shape[0]):
        for which in range(len(lanes)):
            kept[row, places[which]] = values[row, lanes[which]]


@kernel
def _end(
    end: NDArray[np.int8], index: Ints, live: Mask, state: Floats,
    aborted: Mask, halted: Mask, terminated: Mask, arrived: Mask, out_of_time: Mask,
) -> tuple[Ints, int, bool]:  # fmt: skip
    """Switch off the lanes that end now, and note how. Returns them, how many remain, and whether any diverged."""
    values, unbounded = state.ravel(), 0
    for place in range(len(values)):
        unbounded += not abs(values[place]) < math.inf
    diverged = np.zeros(len(live), np.bool_)
    for lane in range(len(live) if unbounded else 0):
        diverged[lane] = not np.isfinite(state[:, lane]).all()
    ending, count, remaining = np.empty(len(live), np.bool_), 0, 0
    for lane in range(len(live)):
        over = aborted[lane] | diverged[lane] | halted[lane] | terminated[lane] | arrived[lane] | out_of_time[lane]
        ending[lane] = live[lane] & over
    for lane in range(len(live)):
        count += ending[lane]
        remaining += live[lane]
    ended, lane = np.empty(count, np.int64), -1
    for place in range(count):
        lane += 1
        while not ending[np.uint64(lane)]:
            lane += 1
        ended[place], live[lane] = lane, False
        end[index[lane]] = (
            _ABORTED if aborted[lane]
            else _DIVERGED if diverged[lane]
            else _HALTED if halted[lane]
            else _TERMINATED if terminated[lane]
            else _ARRIVED if arrived[lane]
            else _HORIZON
        )  # fmt: skip
    return ended, remaining - count, unbounded > 0
