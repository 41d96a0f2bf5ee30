"""The monitor and operator of a batch while they run, and the account of its alarms.

An alarm is explained if it comes during an injected disturbance, or soon after one. Any other is a nuisance alarm.
"""

from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, repeat_for_lanes
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.policy import PolicyRunner
from situated.stages.base import NEVER

ACCOUNT = ("peak_score", "first_alarm", "first_nuisance", "disturbances", "caught", "detection_steps")
"""The episode table's columns that `Supervisor.account` gives, in the order of its rows."""

_ALARM_ROWS = 2
"""How many rows of `first_events` come before the disturbances' own: the first alarm, and the first nuisance."""


class Readings(NamedTuple):
    """One step's reading at three points on its way to the controller, each of shape (channels, lanes)."""

    clean: Floats
    """Before any of the sensor's stages."""
    measured: Floats
    """After the sensor's conditioning, and before its transport."""
    observed: Floats
    """As the controller gets it."""


class Supervision(NamedTuple):
    """What the monitor and the operator did on one step. A field is None where the stack has no such thing."""

    sent: Floats
    """The command that goes to the actuator, of shape (channels, lanes)."""
    intervened: Mask | None = None
    """The lanes that are under help on this step."""
    began: Mask | None = None
    """The lanes whose intervention is a new one."""
    aborted: Mask | None = None
    """The lanes whose episode the operator ends."""
    score: Floats | None = None
    """The monitor's score in each lane."""
    alarm: Mask | None = None
    """The lanes whose score is above the threshold."""
    explained: Mask | None = None
    """The lanes whose alarm an injected disturbance explains."""


class Supervisor:
    """Runs a batch's monitor and operator. Without a monitor, it passes the commands on.

    Args:
        batch: The episodes.
        disturbances: The first and the last step of each disturbance, of shape (disturbances, 2, lanes).
        lanes: The batch's lanes.
    """

    def __init__(self, batch: EpisodeBatch, disturbances: Ints, lanes: Lanes) -> None:
        monitors = batch.monitors
        self._bound_monitor = monitors.parts[0] if monitors.parts else None
        self._lanes = lanes
        if self._bound_monitor is None:
            return

        monitor_parameters = monitors.parameters([bound.monitor_parameters for bound in monitors.parts])
        self._monitor_state = lanes.track(self._bound_monitor.monitor.start(monitor_parameters, lanes))
        operator_parameters = monitors.parameters([bound.operator_parameters for bound in monitors.parts])
        self._operator_state = lanes.track(operator_parameters)

        self._fallback: PolicyRunner | None = None
        if self._bound_monitor.fallback:
            policy, schedule = self._bound_monitor.fallback
            self._fallback = PolicyRunner(policy, schedule, inference=None, lanes=lanes)

        # For so many steps after it ends, a disturbance explains alarms.
        grace_steps = monitors.values(lambda bound: bound.monitor.window)
        if "observed" in self._bound_monitor.monitor.signals():
            grace_steps += batch.sensor_delays()
        self._state = lanes.track(
            {
                "threshold": monitors.values(lambda bound: bound.monitor.threshold),
                # The first and the last step on which each disturbance explains an alarm.
                "explains_from": disturbances[:, 0],
                "explains_to": disturbances[:, 1] + grace_steps,
                "last_sent": repeat_for_lanes(batch.group.spec.command.neutral, len(lanes)),
                "peak_score": np.full(len(lanes), np.nan),
                # The step of the first alarm, of the first nuisance, and of the first that each disturbance explains.
                "first_events": np.full((_ALARM_ROWS + len(disturbances), len(lanes)), NEVER),
            }
        )

    def step(self, readings: Readings, command: Floats) -> Supervision:
        """Let the monitor score this step, and the operator respond to any alarm."""
        if self._bound_monitor is None:
            return Supervision(command)
        monitor = self._bound_monitor.monitor
        state = self._state
        lanes = self._lanes

        signals = {
            "measured": readings.measured,
            "observed": readings.observed,
            "command": command,
            "sent": state["last_sent"],
        }
        visible_signals = {name: signals[name] for name in monitor.signals()}
        score = monitor.step(self._monitor_state, visible_signals, lanes)
        fallback = self._ask_fallback(readings) if self._fallback else state["last_sent"]

        state["peak_score"] = np.fmax(state["peak_score"], score)
        alarm = (score > state["threshold"]) & lanes.live
        explained = alarm
        if alarm.any():
            monitor.on_alarm(self._monitor_state, alarm)
            explained = self._note_alarms(alarm)

        sent, intervened, began, aborted = self._bound_monitor.operator.step(
            self._operator_state, alarm, command, fallback, lanes
        )
        state["last_sent"] = sent
        return Supervision(sent, intervened, began, aborted, score, alarm, explained)

    def _note_alarms(self, alarm: Mask) -> Mask:
        """Note which of this step's alarms are the first of their kind, and return those that are explained."""
        state = self._state
        now = self._lanes.step
        explained_by_each = alarm & (state["explains_from"] <= now) & (now <= state["explains_to"])
        explained: Mask = np.any(explained_by_each, axis=0)
        nuisance = alarm & ~explained
        events = np.vstack([alarm, nuisance, explained_by_each])
        state["first_events"] = np.minimum(state["first_events"], np.where(events, now, NEVER))
        return explained

    def _ask_fallback(self, readings: Readings) -> Floats:
        """Get the fallback's command. The reason of any episode that it fails says that the fault was there."""
        assert self._fallback is not None
        assert self._bound_monitor is not None
        lanes = self._lanes
        failed_before = len(lanes.just_failed)
        command = self._fallback.command(getattr(readings, self._bound_monitor.fallback_reads))
        newly_failed = lanes.just_failed[failed_before:]
        for position in lanes.index[newly_failed].tolist():
            lanes.error_reasons[position] = f"in the operator's fallback, {lanes.error_reasons[position]}"
        return command

    def account(self, ended: Ints, steps: int) -> Floats:
        """Give the rows of `ACCOUNT`, for lanes that have ended after `steps`. An alarm that never came is NaN."""
        first_events = self._state["first_events"][:, ended]
        first_alarms = first_events[:_ALARM_ROWS]
        detections = first_events[_ALARM_ROWS:]
        starts = self._state["explains_from"][:, ended]
        is_caught = detections < steps

        peak_score = self._state["peak_score"][ended]
        first_alarm_and_nuisance = np.where(first_alarms < steps, first_alarms, np.nan)
        disturbances = (starts < steps).sum(axis=0)
        caught = is_caught.sum(axis=0)
        detection_steps = (is_caught * (detections - starts)).sum(axis=0)
        return np.vstack([peak_score, first_alarm_and_nuisance, disturbances, caught, detection_steps])
