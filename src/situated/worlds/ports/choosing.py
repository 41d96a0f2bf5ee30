"""Compiled ports of Gymnasium environments, and the check that lets one stand in for the original."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from situated.core.lanes import Lanes
from situated.worlds.abilities import Forceable
from situated.worlds.base import Drive, Simulator
from situated.worlds.gymnasium.envs import Environments
from situated.worlds.ports.base import Port
from situated.worlds.ports.cartpole import CartPoles
from situated.worlds.ports.pendulum import Pendulums

PORTS: dict[str, type[Port]] = {"CartPole-v1": CartPoles, "Pendulum-v1": Pendulums}

_CHECKED_SEEDS = np.array([0, 1, 2**40 + 3])
_CHECKED_STEPS = 60


def _port_for(name: str, original: Environments) -> Any:
    if not isinstance(original, Forceable):  # so it is no MuJoCo task
        return PORTS.get(name)
    if not find_spec("mujoco.batch"):  # an older MuJoCo, which a training framework may have pinned
        return None
    from situated.worlds.ports.mujoco import MujocoPort
    from situated.worlds.ports.mujoco_tasks import TASKS

    return MujocoPort if name in TASKS else None


def port_of(original: Environments, name: str, kwargs: Mapping[str, Any]) -> Simulator:
    """The port of the environment `name` if it has one that agrees with `original`, and otherwise `original`."""
    if (kind := _port_for(name, original)) is None:
        return original
    strangers = sorted(set(kwargs) - kind.KWARGS - {"max_episode_steps"})
    if not strangers:
        port: Simulator = kind(original, kwargs)
        with suppress(AttributeError):  # another Gymnasium may keep its constants elsewhere
            if _trace(port) == _trace(original):
                original.close()
                return port
    cause = (
        f"does not know the kwargs {', '.join(strangers)}"
        if strangers
        else f"disagrees with {original.spec.implementation}"
    )
    warning = f"The compiled port of {name} {cause}, so Gymnasium's own environment ran. It is slower."
    original.spec = replace(original.spec, warnings=(*original.spec.warnings, warning))
    return original


def _trace(world: Simulator) -> list[Any]:
    """All that a few episodes show under fixed commands, to the last bit."""
    lanes = Lanes(_CHECKED_SEEDS, np.zeros_like(_CHECKED_SEEDS))
    state = world.start(lanes)
    signal, commands = world.spec.command, np.random.default_rng(0)
    trace = []
    for _ in range(min(_CHECKED_STEPS, world.spec.horizon)):
        command = commands.uniform(signal.low[:, None], signal.high[:, None], (signal.width, len(lanes)))
        trace += [state["state"].tolist(), world.read(state, np.empty((0, len(lanes))), lanes).tolist()]
        moved = world.step(state, Drive(signal.rounded(command)), lanes.live.copy(), lanes)
        assert moved.reward is not None and moved.terminated is not None
        trace += [moved.reward.tolist(), moved.terminated.tolist(), lanes.live.tolist()]
        lanes.live &= ~moved.terminated
        if not lanes.live.any():
            break
    return [*trace, state["state"].tolist()]
