"""Running a robot with nothing to disturb it, so that a failure can only be the policy's, wiring's or model's."""

from dataclasses import replace

import numpy as np

from situated.analysis.tracking import TrackingEpisode
from situated.core.arrays import Floats, pick_evenly
from situated.core.lanes import Lanes
from situated.engine.loop.batch import ArmGroup
from situated.engine.loop.step import Step
from situated.engine.plan.plan import Plan
from situated.engine.runner import run_episodes

_MOST_TASKS = 16


def run_undisturbed(plan: Plan, group: ArmGroup) -> list[TrackingEpisode]:
    """Run one episode of each task, or of an even choice of many, on the first seed and with no stage or monitor."""
    return [_run_task(plan, group, task) for task in pick_evenly(group.spec.tasks, _MOST_TASKS)]


def _run_task(plan: Plan, group: ArmGroup, task: int) -> TrackingEpisode:
    bare_arm = replace(group.arms[0], stages=(), bound_monitor=None, sensor_delay=0, switches=(), tuned=())
    bare_group = replace(group.without_scoring(), arms=[bare_arm])
    batch = bare_group.batch(plan.seeds[:1], range(1), range(task, task + 1))
    outputs: list[Floats] = []
    targets: list[Floats] = []

    def listen(step: Step, lanes: Lanes) -> None:
        if lanes.step == len(targets):  # An episode may be run twice.
            outputs.append(group.spec.output(step.next_state)[:, 0])
            targets.append(step.target[:, 0])

    repeatability = plan.repeatability[group.controller]
    records = run_episodes(batch, repeatability, keep_steps=np.zeros(1, np.bool_), listening=lambda *_: listen)
    end, steps = records.episodes.select("end", "steps").row(0)
    dt = group.spec.dt or 1
    return TrackingEpisode(end=end, steps=steps, dt=dt, targets=np.array(targets), outputs=np.array(outputs))
