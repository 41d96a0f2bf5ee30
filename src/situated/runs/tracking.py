"""Running a few episodes of a robot, outside any evidence, to see whether it follows its commands."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from situated.analysis.tracking import Tracking, TrackingEpisode, judge_tracking
from situated.core.arrays import pick_evenly
from situated.core.lanes import Lanes
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.circuit import Listener
from situated.engine.loop.step import Step
from situated.engine.plan.plan import Plan, planning
from situated.engine.plan.rerun import rerun_batch
from situated.scoring.metrics.tracking import TrackingMetric
from situated.study.held_commands import HeldCommand, declare_held_commands

_MOST_TASKS = 16
_EPISODES_IF_RANDOM = 12
"""With two holds in each, a robot that misses one command in five seems to miss most in under 1 trial of 1,000."""
_MOST_HELD_COMMANDS = 8
"""How many of its values are held in place of a target that never holds."""


def try_commands(plan: Plan, controller: str, *, undisturbed: bool) -> Tracking | None:
    """Judge whether a robot whose target is the speeds of its base follows them.

    A target that never holds for long enough to be judged, such as a sine, is tried by holding some of its values.

    Args:
        plan: The study's plan, whose repeatability has been probed.
        controller: The controller's name.
        undisturbed: Whether to leave out the stack, so that a fall can only be the fault of the policy, its wiring or
            the model, and counts as a miss. With the reference's stack, only whole episodes are judged.

    Returns:
        The verdict, or None if no episode could be judged.
    """
    episodes = _run_episodes(plan, controller, undisturbed=undisturbed)
    if not episodes:
        return None
    if tracking := judge_tracking(episodes, plan.study.rule, plan.spec):
        return tracking

    assert plan.spec.dt
    commands = _pick_commands(episodes)
    held_study = declare_held_commands(plan.study, controller, commands, TrackingMetric(), plan.spec.dt)
    with planning(held_study) as held_plan:
        held_plan.remember(plan.repeatability)
        episodes = _run_episodes(held_plan, controller, undisturbed=undisturbed)
        if not episodes:
            return None
        return judge_tracking(episodes, held_plan.study.rule, held_plan.spec)


def _pick_commands(episodes: Sequence[TrackingEpisode]) -> list[HeldCommand]:
    """Pick some of the speeds that the episodes asked for, evenly from the least to the greatest."""
    tasks_by_speeds = {}
    for episode in episodes:
        for speeds in episode.targets.tolist():
            tasks_by_speeds[tuple(speeds)] = episode.task
    commands = [HeldCommand(speeds, task) for speeds, task in sorted(tasks_by_speeds.items())]
    return [commands[place] for place in pick_evenly(len(commands), _MOST_HELD_COMMANDS)]


def _run_episodes(plan: Plan, controller: str, *, undisturbed: bool) -> list[TrackingEpisode]:
    """Run the episodes that are to be judged. They are of each task, or of an even choice of many."""
    group = next(group for group in plan.groups if group.controller == controller)
    arm = group.arms[0]
    if undisturbed:
        arm = replace(arm, stages=(), bound_monitor=None, sensor_delay=0, switches=(), tuned=())
    batch = _choose_batch(plan, replace(group.without_scoring(), arms=[arm]))
    spec = group.spec
    targets = np.zeros((len(batch), spec.horizon, spec.target_width))
    outputs = np.zeros_like(targets)

    def make_listener(first: int, piece: EpisodeBatch) -> Listener:
        def listen(step: Step, lanes: Lanes) -> None:
            targets[first + lanes.index, lanes.step] = step.target.T
            outputs[first + lanes.index, lanes.step] = spec.output(step.next_state).T

        return listen

    rows = rerun_batch(plan, batch, make_listener=make_listener).episodes.select("task", "end", "steps").rows()
    episodes = []
    for place, (task, end, steps) in enumerate(rows):
        episode = TrackingEpisode(task, end, targets[place, :steps], outputs[place, :steps])
        if undisturbed or episode.is_whole:
            episodes.append(episode)
    return episodes


def _choose_batch(plan: Plan, group: ArmGroup) -> EpisodeBatch:
    """Give each task the study's first seed, and those after it if the commands or the stack differ by seed."""
    tasks = pick_evenly(group.spec.tasks, _MOST_TASKS)
    seed_count = 1
    if plan.drawn_targets or group.arms[0].random:
        seed_count = math.ceil(_EPISODES_IF_RANDOM / len(tasks))
    seeds = plan.seeds[0] + np.arange(seed_count)
    return EpisodeBatch(
        group,
        arms=np.zeros(len(tasks) * seed_count, np.int64),
        tasks=np.repeat(tasks, seed_count),
        seeds=np.tile(seeds, len(tasks)),
    )
