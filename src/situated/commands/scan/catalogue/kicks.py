"""Whether a loop is at rest under a command of zero, so that a delay may begin with that.

Zero is a kick if it disturbs the loop, as it does a craft that hovers.
"""

import numpy as np

from situated.core.arrays import Floats
from situated.core.lanes import Lanes
from situated.engine.plan.plan import Plan
from situated.engine.runner import run_episodes
from situated.usercode.faults import ignoring_user_faults
from situated.worlds.base import Drive

_EPISODES = 3
_STEPS = 5
"""In each of so many episodes, each command is held for so many steps."""
_KICK = 2
"""Zero is a kick if it moves the world over this many times as far as one of the controller's commands does."""


def _drift(plan: Plan, seed: int, command: Floats) -> Floats:
    """Measure how far each channel of the state moves from its start while a command is held for a few steps."""
    world = plan.worlds[0]
    lanes = Lanes(np.array([seed]), np.zeros(1, np.int64))
    arrays = world.start(lanes)
    start = arrays["state"][:, 0]
    for _ in range(min(_STEPS, world.spec.horizon)):
        drive = Drive(world.spec.command.round_integers(command[:, None]))
        transition = world.step(arrays, drive, lanes.live.copy(), lanes)
        lanes.step += 1
        for has_ended in (transition.terminated, transition.truncated):
            if has_ended is not None and has_ended[0]:
                lanes.live[0] = False
    distances: Floats = np.abs(arrays["state"][:, 0] - start)
    return np.nan_to_num(distances)


def _compare_drifts(plan: Plan, episode: int) -> Floats:
    """Score the drift under zero, under the controller's first command and under its median one, in that order.

    Each channel of the state counts alike, whatever its unit.
    """
    spec = plan.spec
    group = plan.groups[0].without_scoring()
    batch = group.batch(plan.seeds, range(1), range(episode, episode + 1))
    steps = run_episodes(batch, plan.repeatability[group.controller], np.ones(1, np.bool_)).steps
    if steps.is_empty():
        return np.zeros(3)
    sent = np.array(steps["sent"].to_list())
    commands = (np.zeros(spec.command.width), sent[0], np.median(sent, axis=0))
    drifts = np.array([_drift(plan, plan.seeds[episode], command) for command in commands])
    if spec.state is spec.reading:  # a last action among the readings jumps with the command
        binder = next(iter(plan.binders.values()))
        drifts[:, [*spec.not_sensors, *binder.probe.find_echoing_channels()]] = 0
    depends_on_command = np.ptp(drifts, axis=0) > 0
    drifts = drifts[:, depends_on_command]
    return np.asarray((drifts / drifts.max(axis=0)).sum(axis=1))


def zero_is_a_kick(plan: Plan) -> bool:
    """Say whether a command of zero disturbs the loop, as it does a craft that hovers."""
    spec = plan.spec
    if spec.has_target or spec.command.discrete.any():  # such a world knows its own rest
        return False
    with ignoring_user_faults(), np.errstate(all="ignore"):
        episodes = range(min(_EPISODES, len(plan.seeds)))
        under_zero, under_first, under_median = np.sum([_compare_drifts(plan, episode) for episode in episodes], axis=0)
        return bool(under_zero > _KICK * min(under_first, under_median))
    return False  # the user's code raised
