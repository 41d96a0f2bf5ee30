"""What a scan runs to learn how a robot follows its commands: whether it does at all, and at which speeds."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from situated.commands.scan.command_rows import CommandRow, read_command_rows
from situated.core.rounding import round_to_digits
from situated.engine.plan.plan import planning
from situated.engine.plan.repeatability import probe_repeatability
from situated.evidence.layout import COMMANDS_FOLDER
from situated.reporting.tracking import describe_worst_command, state_tracking
from situated.runs.rounds import Rounds
from situated.runs.tracking import try_commands
from situated.scoring.metrics.tracking import TrackingMetric, choose_floor
from situated.study.declaration import Declaration
from situated.study.held_commands import HeldCommand, declare_held_commands
from situated.worlds.drawn_targets import DrawnTarget
from situated.worlds.robot.world import RobotWorld

_SLOW_COMMANDS = (0.2, 0.4, 0.6, 0.8, 1.2)
"""The commands near zero, as multiples of the usual floor. Published policies stand still below about that floor."""
_MOST_FAST_COMMANDS = 3
"""How many more each direction gets. The map then has at most 49 episodes, which last 4 s unless `settle` is longer."""
_LEAST_SPACING = 0.8
"""Those are no nearer to one another than about this multiple of the floor."""
_COMMAND_DIGITS = 3


def explain_missed_commands(study: Declaration) -> str | None:
    """Say why a robot has no margins if it misses most of its commands, whether or not its success rule looks at them.

    It runs about a dozen episodes of the reference, which are not kept, and judges them as `check` does. Falls are left
    to the success rule.

    Args:
        study: A study with one controller.

    Returns:
        Some sentences, or None if the robot follows its commands or the world is not a robot with a free base.
    """
    if not isinstance(study.world, RobotWorld):
        return None
    with planning(study) as plan:
        if not plan.spec.follows_speeds:
            return None
        plan.check_rule()
        probe_repeatability(plan)
        (controller,) = study.controllers
        tracking = try_commands(plan, controller, undisturbed=False)
    if tracking is None or tracking.tracks:
        return None
    return (
        f"With no fault added, the robot {state_tracking(tracking)}, so no margin would mean anything. "
        f"{describe_worst_command(tracking)} Suspect the wiring, and see what `situated check` says."
    )


def run_command_map(study: Declaration, rounds: Rounds) -> list[CommandRow] | None:
    """Measure the speed that a robot makes under commands on one axis at a time, over the ranges that it draws from.

    Args:
        study: A study with one controller.
        rounds: The scan's folder, in whose side folder the episodes are kept. Its first round must have been run.

    Returns:
        The rows by axis and then by command, or None if the study draws no commands.
    """
    if not isinstance(study.world, RobotWorld):
        return None
    with planning(study) as plan:
        drawn_targets = plan.drawn_targets
        metrics = plan.study.rule.named_metrics.values()
        dt = plan.spec.dt
    if not drawn_targets:
        return None
    assert dt
    rule = next((metric for metric in metrics if isinstance(metric, TrackingMetric)), TrackingMetric())
    held_study = declare_held_commands(study, None, list(_choose_commands(drawn_targets)), rule, dt)
    return read_command_rows(rounds.make_side(COMMANDS_FOLDER, resumes=True).run(held_study))


def _choose_commands(drawn_targets: Mapping[int, DrawnTarget]) -> Iterator[HeldCommand]:
    """Yield the command to stand, and then each axis's commands over all the tasks' ranges."""
    task = min(drawn_targets)
    lows = np.min([drawn.lows for drawn in drawn_targets.values()], axis=0).tolist()
    highs = np.max([drawn.highs for drawn in drawn_targets.values()], axis=0).tolist()
    floor = choose_floor(max(map(abs, lows + highs)))
    yield HeldCommand((0.0,) * len(lows), task)
    for axis, (low, high) in enumerate(zip(lows, highs, strict=True)):
        backwards = [-size for size in _choose_sizes(max(-high, 0.0), -low, floor)]
        for command in [*reversed(backwards), *_choose_sizes(max(low, 0.0), high, floor)]:
            speeds = [0.0] * len(lows)
            speeds[axis] = command
            yield HeldCommand(tuple(speeds), task)


def _choose_sizes(least: float, most: float, floor: float) -> list[float]:
    """Choose the sizes of the commands in one direction, in rising order. They are closest near zero, and none is 0."""
    if most <= 0:
        return []
    slow = [round_to_digits(multiple * floor, _COMMAND_DIGITS) for multiple in _SLOW_COMMANDS]
    slow = [size for size in slow if least < size < most]
    last_slow = max([least, *slow])
    count = min(_MOST_FAST_COMMANDS, math.ceil((most - last_slow) / (_LEAST_SPACING * floor)))
    fast = [round_to_digits(size, _COMMAND_DIGITS) for size in np.linspace(last_slow, most, count + 1)[1:-1]]
    return sorted({least, *slow, *fast, most} - {0})
