"""Whether a loop is at rest under a command of zero, so that a delay may begin with that."""

import numpy as np

from situated.core.arrays import Floats
from situated.core.lanes import Lanes
from situated.engine.plan.plan import Plan
from situated.engine.runner import run_episodes
from situated.usercode.faults import ignoring_user_faults
from situated.worlds.base import Drive

_EPISODES = 3
_STEPS = 5
_KICK = 2
"""Zero is a kick if it moves the world so many times as far as one of the controller's own commands does."""


def _drift(plan: Plan, seed: int, command: Floats) -> Floats:
    """How far each channel of the state moves from its start while a command is held."""
    world = plan.worlds[0]
    lanes = Lanes(np.array([seed]), np.zeros(1, np.int64))
    arrays = world.start(lanes)
    start = arrays["state"][:, 0]
    for _ in range(min(_STEPS, world.spec.horizon)):
        moved = world.step(arrays, Drive(world.spec.command.rounded(command[:, None])), lanes.live.copy(), lanes)
        lanes.step += 1
        lanes.live &= not any(flag is not None and flag[0] for flag in (moved.terminated, moved.truncated))
    distances: Floats = np.abs(arrays["state"][:, 0] - start)
    return np.nan_to_num(distances)


def _drifts(plan: Plan, episode: int) -> Floats:
    """Under zero, the controller's first command and its usual one. Each channel counts alike, whatever its unit."""
    group, spec = plan.groups[0].unscored(), plan.spec
    batch = group.batch(plan.seeds, range(1), range(episode, episode + 1))
    steps = run_episodes(batch, plan.repeatability[group.controller], np.ones(1, np.bool_)).steps
    if not steps.height:
        return np.zeros(3)
    sent = np.array(steps["sent"].to_list())
    commands = (np.zeros(spec.command.width), sent[0], np.median(sent, axis=0))
    drifts = np.array([_drift(plan, plan.seeds[episode], command) for command in commands])
    if spec.state is spec.reading:  # a last action among them jumps with the command
        (binder, *_) = plan.binders.values()
        drifts[:, [*spec.not_sensors, *binder.probe.echoing()]] = 0
    drifts = drifts[:, np.ptp(drifts, axis=0) > 0]
    return np.asarray((drifts / drifts.max(axis=0)).sum(axis=1))


def zero_is_a_kick(plan: Plan) -> bool:
    """As it is for a craft that hovers, or a pusher that is told where to be."""
    spec = plan.spec
    if spec.has_target or spec.command.discrete.any():  # such a world knows its own rest
        return False
    with ignoring_user_faults(), np.errstate(all="ignore"):
        under_zero, *under_own = np.sum(
            [_drifts(plan, episode) for episode in range(min(_EPISODES, len(plan.seeds)))], axis=0
        )
        return bool(under_zero > _KICK * min(under_own))
    return False
