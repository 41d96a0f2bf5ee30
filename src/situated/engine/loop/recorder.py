"""The facts of each episode in a batch, gathered as it runs."""

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State, copy_lanes
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.chain import StageChains
from situated.engine.loop.endings import DIVERGED, ERROR, HORIZON, end_lanes
from situated.engine.loop.result import PHYSICAL_TRACE, SUPERVISION_TOTALS, TOKEN_TRACE, BatchResult
from situated.engine.loop.step import Step
from situated.engine.loop.supervisor import ACCOUNT, Supervisor
from situated.evidence.digests import update_digests
from situated.evidence.format import UNSTABLE
from situated.scoring.metrics.base import MetricRecorder
from situated.scoring.metrics.steps import Steps
from situated.worlds.abilities import Scheduled
from situated.worlds.base import Transition


class _StepSignals(dict[str, Floats]):
    """A step's signals by name, as the step table has them. Each is looked up only when a metric asks for it."""

    def __init__(self, step: Step) -> None:
        self._step = step
        if step.transition.output is not None:
            self["output"] = step.transition.output

    def __missing__(self, name: str) -> Floats:
        step = self._step
        if name == "applied" and (step.halted is not None or step.supervision.aborted is not None):
            return np.where(step.moving, step.applied, 0.0)  # Nothing is applied in a lane that is not stepped.
        signal: Floats
        if name == "reward":
            signal = getattr(step.transition, name)
        elif step.transition.signals and name not in Step._fields:
            signal = step.transition.signals(name)
        else:
            signal = getattr(step, name)
        return signal


class Recorder:
    """Takes in each step of a batch, ends the episodes that are over, and fills in `result` as they end."""

    def __init__(
        self,
        batch: EpisodeBatch,
        horizon: int,
        world: State,
        stages: StageChains,
        supervisor: Supervisor,
        lanes: Lanes,
    ) -> None:
        self._group = batch.group
        self._horizon = horizon
        self._world = world
        self._stages = stages
        self._supervisor = supervisor
        self._lanes = lanes
        self._no_lanes = np.zeros(len(lanes), dtype=np.bool_)
        self._metrics = MetricRecorder(batch.group.metrics, lanes, self._target_after)

        # The blank result is already the whole record of an episode that failed as it started.
        lanes.just_failed.clear()
        self.result = self._blank_result(batch)

        # These are by lane, and are copied into the result when the lane's episode ends.
        self._running = lanes.track(
            {
                "totals": self.result.totals.copy(),
                "digests": self.result.digests.copy(),
                "command": self.result.last_command.copy(),
            }
        )
        if batch.group.measure.needs.stops_on_arrival:
            self._running["sensor_delay"] = batch.sensor_delays()

    def _blank_result(self, batch: EpisodeBatch) -> BatchResult:
        """Make a result in which every episode has ended in error before its first step."""
        lanes = self._lanes
        count = len(lanes)
        spec = batch.group.spec
        arm = batch.bound_arms[0]
        total_rows = 1
        account_rows = 0
        if arm.bound_monitor:
            total_rows += len(SUPERVISION_TOTALS)
            account_rows = len(ACCOUNT)
        return BatchResult(
            started=lanes.live.copy(),
            end=np.full(count, ERROR, dtype=np.int8),
            steps=np.zeros(count, dtype=np.int64),
            totals=np.zeros((total_rows, count)),
            account=np.full((account_rows, count), np.nan),
            digests=np.zeros((2, count), dtype=np.uint64),
            realised=np.zeros((2 * len(arm.quantities), count)),
            last_observed=np.full((spec.reading.width, count), np.nan),
            last_command=np.full((spec.command.width, count), np.nan),
            final_state=self._world["state"].copy(),
            target=self._world["target"].copy(),
            metrics=self._metrics.columns,
            drew=lanes.has_drawn,
            reasons=lanes.error_reasons,
            truncated_early=np.zeros(count, np.bool_),
            blow_ups={},
            unjudged={},
        )

    def _target_after(self, steps: int) -> Floats:
        """Give each lane's target after this many steps, as far as that is known."""
        simulator = self._group.world
        if isinstance(simulator, Scheduled):
            return simulator.target_after(min(steps, self._horizon), self._lanes)
        return self._world["target"]

    def record(self, step: Step) -> tuple[int, bool]:
        """Take in a step, and end the lanes that it ends.

        Returns:
            How many lanes are still live, and whether any ended badly: in error, or with a state that is not finite.
        """
        lanes = self._lanes
        supervision = step.supervision
        transition = step.transition
        totals = self._running["totals"]
        digests = self._running["digests"]

        arrived = None
        if self._group.metrics:
            arrived = self._update_metrics(step)
        if lanes.step == 0:
            update_digests(digests[PHYSICAL_TRACE], self.result.started[lanes.index], step.state)
        any_failed = bool(lanes.just_failed)
        if any_failed:
            self._close_failed(step)

        # A lane's totals are copied out when it ends, so what is added to them afterwards does no harm.
        update_digests(digests[PHYSICAL_TRACE], step.moving, step.next_state)
        update_digests(digests[TOKEN_TRACE], lanes.live, step.command)
        increments = (
            transition.reward,
            supervision.alarm,
            supervision.explained,
            supervision.began,
            supervision.intervened,
        )
        for row, increment in enumerate(increments):
            if increment is not None:
                totals[row] += increment
        self._running["command"] = step.command

        live_count, any_diverged = self._end_episodes(step, arrived)
        return live_count, any_failed or any_diverged or transition.state_lost is not None

    def _update_metrics(self, step: Step) -> Mask | None:
        """Update the metrics. Under a rule that stops an episode on arrival, return the lanes that have arrived."""
        lanes = self._lanes
        measure = self._group.measure
        infos = step.transition.info or {}
        self._metrics.update(Steps(lanes.step, 1, _StepSignals(step), [infos], lanes.live))
        if not measure.needs.stops_on_arrival:
            return None

        error = measure.error(step.next_state, step.target)
        tolerance = measure.needs.tolerance or 0
        arrived: Mask = (error <= tolerance) & (lanes.step >= self._running["sensor_delay"])
        intervened = step.supervision.intervened
        if intervened is None:
            return arrived
        return arrived & ~intervened

    def _end_episodes(self, step: Step, arrived: Mask | None) -> tuple[int, bool]:
        """End the episodes that are over. Return how many lanes are still live, and whether any state is not finite."""
        lanes = self._lanes
        transition = step.transition

        # `end_lanes` takes a mask for every cause, even one that this loop does not have.
        no_lanes = self._no_lanes[: len(lanes.live)]
        aborted = no_lanes if step.supervision.aborted is None else step.supervision.aborted
        halted = no_lanes if step.halted is None else step.halted
        terminated = no_lanes if transition.terminated is None else transition.terminated
        if arrived is None:
            arrived = no_lanes
        if lanes.step + 1 == self._horizon:
            out_of_time = ~no_lanes
        elif transition.truncated is None:
            out_of_time = no_lanes
        else:
            out_of_time = transition.truncated

        # A state that the world did not show is NaN, which must not be taken for divergence.
        known_state = step.next_state
        if transition.state_lost is not None:
            known_state = np.where(transition.state_lost, step.state, known_state)

        ended, live_count, any_diverged = end_lanes(
            self.result.end, lanes.index, lanes.live, known_state, aborted, halted, terminated, arrived, out_of_time
        )
        if len(ended):
            self._close(ended, step, step.command, step.next_state, lanes.step + 1)
            self._note_causes(ended, transition)
        return live_count, any_diverged

    def _note_causes(self, ended: Ints, transition: Transition) -> None:
        """Keep what the world alone knows of why these lanes ended."""
        result = self.result
        lanes = self._lanes
        if self._group.world.MAY_BLOW_UP:
            positions = lanes.index[ended]
            for position in positions[result.end[positions] == DIVERGED].tolist():
                result.blow_ups[position] = lanes.divergence_causes.get(position, UNSTABLE)
        if transition.truncated is not None and lanes.step + 1 < self._horizon:
            positions = lanes.index[ended]
            is_early = result.end[positions] == HORIZON
            if transition.timed_out is not None:
                is_early &= ~transition.timed_out[ended]
            result.truncated_early[positions] = is_early
        if transition.unjudged:
            for lane, reason in transition.unjudged.items():
                result.unjudged[int(lanes.index[lane])] = reason

    def _close_failed(self, step: Step) -> None:
        """Close the episodes that have just ended in error. This step does not count for them."""
        failed = np.array(self._lanes.just_failed)
        self._lanes.just_failed.clear()
        has_no_command = np.isnan(step.command).any(axis=0)
        last_command = np.where(has_no_command, self._running["command"], step.command)
        self._close(failed, step, last_command, step.state, self._lanes.step)

    def _close(self, ended: Ints, step: Step, last_command: Floats, final_state: Floats, steps: int) -> None:
        """Copy into the result the facts of the lanes that have `ended` after `steps`."""
        result = self.result
        positions = self._lanes.index[ended]
        self._metrics.finish(ended, steps)
        result.steps[positions] = steps
        if len(result.realised):
            result.realised[:, positions] = self._stages.tallies(ended, steps)
        if len(result.account):
            result.account[:, positions] = self._supervisor.account(ended, steps)
        copy_lanes(result.totals, positions, self._running["totals"], ended)
        copy_lanes(result.digests, positions, self._running["digests"], ended)
        copy_lanes(result.last_observed, positions, step.observed, ended)
        copy_lanes(result.last_command, positions, last_command, ended)
        copy_lanes(result.target, positions, step.target, ended)
        copy_lanes(result.final_state, positions, final_state, ended)
