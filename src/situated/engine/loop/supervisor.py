"""The monitor and operator of a batch while they run, and the account of its alarms."""

from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, in_every_lane
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.policy import PolicyRunner
from situated.stages.base import NEVER

ACCOUNT = ("peak_score", "first_alarm", "first_nuisance", "disturbances", "caught", "detection_steps")


class Readings(NamedTuple):
    clean: Floats
    measured: Floats
    observed: Floats


class Supervision(NamedTuple):
    sent: Floats
    intervened: Mask | None = None
    began: Mask | None = None
    aborted: Mask | None = None
    score: Floats | None = None
    alarm: Mask | None = None
    explained: Mask | None = None


class Supervisor:
    def __init__(self, batch: EpisodeBatch, disturbances: Ints, lanes: Lanes) -> None:
        """`disturbances` holds each one's first and last step in every lane."""
        self._watch, self._lanes = batch.bound_arms[0].watch, lanes
        if self._watch is None:
            return
        watches = [arm.watch for arm in batch.bound_arms if arm.watch]
        parameters = batch.parameters([watch.monitor_parameters for watch in watches])
        self._watching = lanes.own(self._watch.monitor.start(parameters, lanes))
        self._responding = lanes.own(batch.parameters([watch.operator_parameters for watch in watches]))
        driver = self._watch.fallback
        self._fallback = PolicyRunner(driver[0], driver[1], None, lanes) if driver else None
        self._own = lanes.own(
            {
                "threshold": batch.values([watch.monitor.threshold for watch in watches]),
                "first": disturbances[:, 0],
                "last": disturbances[:, 1] + batch.values([arm.grace for arm in batch.bound_arms]),
                "sent": in_every_lane(batch.group.spec.command.neutral, len(lanes)),
                "peak": np.full(len(lanes), np.nan),
                # When the first alarm came, the first nuisance, and the first that each disturbance explains.
                "firsts": np.full((2 + len(disturbances), len(lanes)), NEVER),
            }
        )

    def step(self, readings: Readings, command: Floats) -> Supervision:
        if self._watch is None:
            return Supervision(command)
        monitor, own, lanes = self._watch.monitor, self._own, self._lanes
        signals = {
            "measured": readings.measured,
            "observed": readings.observed,
            "command": command,
            "sent": own["sent"],
        }
        score = monitor.step(self._watching, {name: signals[name] for name in monitor.signals()}, lanes)
        fallback = self._fallback_command(readings) if self._fallback else own["sent"]
        alarm = (score > own["threshold"]) & lanes.live
        own["peak"], explained = np.fmax(own["peak"], score), alarm
        if alarm.any():
            monitor.alarmed(self._watching, alarm)
            explains = alarm & (own["first"] <= lanes.step) & (lanes.step <= own["last"])
            explained = np.any(explains, axis=0)
            events = np.vstack([alarm, alarm & ~explained, explains])
            own["firsts"] = np.minimum(own["firsts"], np.where(events, lanes.step, NEVER))
        response = self._watch.operator.step(self._responding, alarm, command, fallback, lanes)
        own["sent"] = response.sent
        return Supervision(**response._asdict(), score=score, alarm=alarm, explained=explained)

    def _fallback_command(self, readings: Readings) -> Floats:
        assert self._fallback and self._watch
        lanes, failed_before = self._lanes, len(self._lanes.just_failed)
        command = self._fallback.command(getattr(readings, self._watch.fallback_reads))
        for place in lanes.index[lanes.just_failed[failed_before:]].tolist():
            lanes.reasons[place] = f"in the operator's fallback, {lanes.reasons[place]}"
        return command

    def account(self, ended: Ints, steps: int) -> Floats:
        """The rows of `ACCOUNT`, in lanes that have ended after `steps`. What never came is NaN."""
        firsts, starts = self._own["firsts"][:, ended], self._own["first"][:, ended]
        caught = firsts[2:] < steps
        counts = [(starts < steps).sum(axis=0), caught.sum(axis=0), (caught * (firsts[2:] - starts)).sum(axis=0)]
        return np.vstack([self._own["peak"][ended], np.where(firsts[:2] < steps, firsts[:2], np.nan), *counts])
