"""The facts of each episode in a batch, kept as it runs, and the decision that it has ended."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.jit import plain_kernel
from situated.core.lanes import Lanes
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.chain import Stages
from situated.engine.loop.endings import _DIVERGED, _ERROR, _HORIZON, _end
from situated.engine.loop.result import BatchResult
from situated.engine.loop.step import Step
from situated.engine.loop.supervisor import ACCOUNT, Supervisor
from situated.evidence.digests import fold
from situated.evidence.format import UNSTABLE
from situated.scoring.metrics.base import MetricRecorder
from situated.scoring.metrics.steps import Steps
from situated.worlds.abilities import Scheduled
from situated.worlds.base import Transition


class _Signals(dict[str, Floats]):
    """A step's signals as the step table has them."""

    def __init__(self, step: Step) -> None:
        self._step = step
        if step.transition.output is not None:
            self["output"] = step.transition.output

    def __missing__(self, name: str) -> Floats:
        step = self._step
        if name == "applied" and (step.halted is not None or step.supervision.aborted is not None):
            return np.where(step.moving, step.applied, 0.0)
        if step.transition.signals and name not in ("reward", *Step._fields):
            return step.transition.signals(name)
        signal: Floats = getattr(step.transition if name == "reward" else step, name)
        return signal


class Recorder:
    """Fills in its `result` as episodes end."""

    def __init__(
        self, batch: EpisodeBatch, horizon: int, world: State, stages: Stages, supervisor: Supervisor, lanes: Lanes
    ) -> None:
        count, group, arm = len(lanes), batch.group, batch.bound_arms[0]
        self._lanes, self._horizon, self._stages, self._supervisor = lanes, horizon, stages, supervisor
        self._group, self._metrics = (
            group,
            MetricRecorder(group.metrics, lanes, partial(self._target_after, group, world)),
        )
        self._never = np.zeros(count, dtype=np.bool_)
        lanes.just_failed.clear()
        self.result = result = BatchResult(
            started=lanes.live.copy(),
            end=np.full(count, _ERROR, dtype=np.int8),
            steps=np.zeros(count, dtype=np.int64),
            totals=np.zeros((5 if arm.watch else 1, count)),
            account=np.full((len(ACCOUNT) if arm.watch else 0, count), np.nan),
            digests=np.zeros((2, count), dtype=np.uint64),
            realised=np.zeros((2 * len(arm.quantities), count)),
            last_observed=np.full((group.spec.reading.width, count), np.nan),
            last_command=np.full((group.spec.command.width, count), np.nan),
            final_state=world["state"].copy(),
            target=world["target"].copy(),
            metrics=self._metrics.columns,
            drew=lanes.drew,
            reasons=lanes.reasons,
            truncated_early=np.zeros(count, np.bool_),
            blow_ups={},
            unjudged={},
        )
        running = {"totals": result.totals, "digests": result.digests, "command": result.last_command}
        self._running = lanes.own({name: values.copy() for name, values in running.items()})
        if group.measure.needs.stops_on_arrival:
            self._running["sensor_delay"] = batch.values([arm.sensor_delay for arm in batch.bound_arms])

    def _target_after(self, group: ArmGroup, world: State, steps: int) -> Floats:
        if isinstance(group.world, Scheduled):
            return group.world.target_after(min(steps, self._horizon), self._lanes)
        return world["target"]

    def _measure(self, step: Step) -> Mask | None:
        """Update the metrics. Returns the lanes that an arrival stops, under a rule that stops them."""
        measure, intervened = self._group.measure, step.supervision.intervened
        self._metrics.update(Steps(self._lanes.step, 1, _Signals(step), [step.transition.info or {}], self._lanes.live))
        if not measure.needs.stops_on_arrival:
            return None
        error = measure.error(step.next_state, step.target)
        arrived: Mask = (error <= (measure.needs.tolerance or 0)) & (self._lanes.step >= self._running["sensor_delay"])
        return arrived if intervened is None else arrived & ~intervened

    def record(self, step: Step) -> tuple[int, bool]:
        """Count the step and end the lanes that it ends. Returns how many remain, and whether any ended badly."""
        lanes, supervision, transition = self._lanes, step.supervision, step.transition
        live, never = lanes.live, self._never[: len(lanes.live)]
        totals, digests = self._running["totals"], self._running["digests"]
        arrived = self._measure(step) if self._group.metrics else None
        if lanes.step == 0:
            fold(digests[0], self.result.started[lanes.index], step.state)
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
        known_state = step.next_state
        if transition.state_lost is not None:
            known_state = np.where(transition.state_lost, step.state, known_state)
        ended, remaining, diverged = _end(self.result.end, lanes.index, live, known_state, *flags)
        if len(ended):
            self._close(ended, step, step.command, step.next_state, lanes.step + 1)
            self._note_endings(ended, transition)
        return remaining, failed or diverged or transition.state_lost is not None

    def _note_endings(self, ended: Ints, transition: Transition) -> None:
        """Keep what the world alone knows of why these lanes ended."""
        result, index = self.result, self._lanes.index
        if self._group.world.MAY_BLOW_UP:
            for place in index[ended][result.end[index[ended]] == _DIVERGED].tolist():
                result.blow_ups[place] = self._lanes.causes.get(place, UNSTABLE)
        if transition.truncated is not None and self._lanes.step + 1 < self._horizon:
            is_early = result.end[index[ended]] == _HORIZON
            if transition.timed_out is not None:
                is_early &= ~transition.timed_out[ended]
            result.truncated_early[index[ended]] = is_early
        for lane, reason in (transition.unjudged or {}).items():
            result.unjudged[int(index[lane])] = reason

    def _close_failed(self, step: Step) -> None:
        failed = np.array(self._lanes.just_failed)
        self._lanes.just_failed.clear()
        command = np.where(np.isnan(step.command).any(axis=0), self._running["command"], step.command)
        self._close(failed, step, command, step.state, self._lanes.step)

    def _close(self, ended: Ints, step: Step, command: Floats, final_state: Floats, steps: int) -> None:
        result, indices = self.result, self._lanes.index[ended]
        self._metrics.finish(ended, steps)
        result.steps[indices] = steps
        if len(result.realised):
            result.realised[:, indices] = self._stages.tallies(ended, steps)
        if len(result.account):
            result.account[:, indices] = self._supervisor.account(ended, steps)
        _copy(result.totals, indices, self._running["totals"], ended)
        _copy(result.digests, indices, self._running["digests"], ended)
        _copy(result.last_observed, indices, step.observed, ended)
        _copy(result.last_command, indices, command, ended)
        _copy(result.target, indices, step.target, ended)
        _copy(result.final_state, indices, final_state, ended)


@plain_kernel
def _copy(kept: NDArray[Any], indices: Ints, values: NDArray[Any], lanes: Ints) -> None:
    for row in range(values.shape[0]):
        for which in range(len(lanes)):
            kept[row, indices[which]] = values[row, lanes[which]]
