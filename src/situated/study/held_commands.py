"""A study in which a robot is given one steady command in each episode, made from the study that it belongs to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from situated.core.component import Table
from situated.core.outputs import SPEED_AXES
from situated.scoring.metrics.tracking import TrackingMetric, choose_floor
from situated.study.declaration import Declaration

_MEASURED_SECONDS = 2.5
"""How long a settled speed is averaged for, which is several strides of any gait."""


class HeldCommand(NamedTuple):
    """Speeds that a robot is asked for throughout an episode."""

    speeds: tuple[float, ...]
    task: int
    """The task of the study whose start the episode has."""


def declare_held_commands(
    study: Declaration, controller: str | None, commands: Sequence[HeldCommand], rule: TrackingMetric, dt: float
) -> Declaration:
    """Declare a study with a task for each command, and a metric of each settled speed, which is named for its axis.

    Args:
        study: The robot's study, whose world and stack are kept.
        controller: The controller's name, which may be None if there is only one.
        commands: The commands, in the order of the new tasks.
        rule: The metric that says how long the robot has to settle.
        dt: The world's step period, in seconds.
    """
    settle = rule.settle_steps(dt)
    fastest = float(np.abs([command.speeds for command in commands]).max())
    metrics: Table = {"miss": {"kind": "tracking", "settle": settle, "floor": choose_floor(fastest)}}
    for axis in SPEED_AXES:
        metrics[axis] = {"kind": "mean", "of": "output", "channels": [axis], "start": settle}

    task_tables = [task.to_table() for task in study.tasks.values()] or [{}]
    tasks = {}
    for number, command in enumerate(commands):
        tasks[f"command-{number}"] = task_tables[command.task] | {"target": list(command.speeds)}
    return study.variant(
        controller,
        seeds=1,
        horizon=settle + max(1, round(_MEASURED_SECONDS / dt)),
        tasks=tasks,
        metrics=metrics,
        success={"kind": "survive", "limits": {"miss": {"max": 1}}},
        record="episodes",
        twins=False,
    )
