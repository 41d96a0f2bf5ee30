"""What a few steps of a world show before a run: how many lanes of it fit, and which readings only echo a command."""

import numpy as np

from situated.core.lanes import Lanes
from situated.usercode.faults import ignoring_user_faults
from situated.worlds.abilities import Footprint, Weighable
from situated.worlds.base import Drive, Simulator

_FREE_BYTES, _MOST_BYTES = 48 * 2**20, 128 * 2**20
_WORTH_A_STEP = 0.01
"""The seconds of simulation beside which the loop's own step, and one call of a batched policy, cost little."""
_STEPS, _FEWEST_STEPS = 16, 6


def lanes_for(footprint: Footprint) -> int:
    """A power of two. Beyond a little memory, more is spent only while it buys speed."""
    size, useful = max(footprint.bytes, 2**10), _WORTH_A_STEP / max(footprint.seconds, 1e-6)
    return 1 << (max(1, int(max(_FREE_BYTES / size, min(useful, _MOST_BYTES / size)))).bit_length() - 1)


def lanes_that_fit(world: Simulator) -> int:
    with ignoring_user_faults():  # the run will say what is wrong
        return lanes_for(world.footprint()) if isinstance(world, Weighable) else 0
    return 0


def echoes(world: Simulator, seed: int) -> list[int]:
    """The channels of the reading that were a multiple of one channel of the last command, on every trial step."""
    spec, lanes, draw = world.spec, Lanes(np.array([seed]), np.zeros(1, np.int64)), np.random.default_rng(0)
    low, high = (
        np.where(spec.command.discrete, end, end.clip(-0.3, 0.3))[:, None]
        for end in (spec.command.low, spec.command.high)
    )
    sent, read, channels = [], [], np.flatnonzero(~spec.reading.images)
    with ignoring_user_faults():
        state = world.start(lanes)
        while lanes.live[0] and lanes.step < min(_STEPS, spec.horizon):
            command = spec.command.rounded(draw.uniform(low, high)).clip(
                spec.command.low[:, None], spec.command.high[:, None]
            )
            moved = world.step(state, Drive(command), lanes.live.copy(), lanes)
            lanes.step += 1
            sent.append(command[:, 0])
            read.append(world.read(state, state.get("goal", state.get("target", command[:0])), lanes)[channels, 0])
            lanes.live &= not any(flag is not None and flag[0] for flag in (moved.terminated, moved.truncated))
    if len(read) < _FEWEST_STEPS:
        return []
    with np.errstate(all="ignore"):
        commands, readings = (
            (own - own.mean(axis=0)) / own.std(axis=0) for own in (np.array(sent[: len(read)]), np.array(read))
        )
        return list(channels[(np.abs(readings.T @ commands) > (1 - 1e-9) * len(read)).any(axis=1)].tolist())
