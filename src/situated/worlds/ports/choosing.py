"""Choosing a port for a Gymnasium environment, and the check that lets it stand in for the original.

A port is a batched reimplementation of an environment, which must agree with it to the last bit.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from situated.core.lanes import Lanes
from situated.worlds.abilities import Forceable
from situated.worlds.base import Drive, Simulator
from situated.worlds.gymnasium.envs import Environments
from situated.worlds.ports.base import Port
from situated.worlds.ports.cartpole import CartPoles
from situated.worlds.ports.pendulum import Pendulums

if TYPE_CHECKING:
    from situated.worlds.ports.mujoco import MujocoPort

PORTS: dict[str, type[Port]] = {"CartPole-v1": CartPoles, "Pendulum-v1": Pendulums}

_CHECKED_SEEDS = np.array([0, 1, 2**40 + 3])
_CHECKED_STEPS = 60


def choose_simulator(original: Environments, env_id: str, kwargs: Mapping[str, Any]) -> Simulator:
    """Give an environment's port if it has one that agrees with it, and otherwise the environment itself.

    Args:
        original: The environment. It is closed if the port is chosen, and gets a warning if a port is rejected.
        env_id: Its registered id.
        kwargs: The keyword arguments with which it was made.
    """
    port_class = _find_port_class(env_id, original)
    if port_class is None:
        return original
    unknown_kwargs = sorted(set(kwargs) - port_class.KWARGS - {"max_episode_steps"})
    if unknown_kwargs:
        cause = f"does not know the kwargs {', '.join(unknown_kwargs)}"
    else:
        port = port_class(original, kwargs)
        with suppress(AttributeError):  # Another Gymnasium may keep its constants elsewhere.
            if _trace_episodes(port) == _trace_episodes(original):
                original.close()
                return port
        cause = f"disagrees with {original.spec.implementation}"
    warning = f"The compiled port of {env_id} {cause}, so Gymnasium's own environment ran. It is slower."
    original.spec = replace(original.spec, warnings=(*original.spec.warnings, warning))
    return original


def _find_port_class(env_id: str, original: Environments) -> "type[Port] | type[MujocoPort] | None":
    """Find the class of an environment's port. MuJoCo is imported only for an environment that uses it."""
    uses_mujoco = isinstance(original, Forceable)
    if not uses_mujoco:
        return PORTS.get(env_id)
    if not find_spec("mujoco.batch"):  # A training framework may have pinned an older MuJoCo.
        return None
    from situated.worlds.ports.mujoco import MujocoPort
    from situated.worlds.ports.mujoco_tasks import TASKS

    return MujocoPort if env_id in TASKS else None


def _trace_episodes(simulator: Simulator) -> list[Any]:
    """Record all that a few episodes show under fixed random commands, to the last bit."""
    lanes = Lanes(_CHECKED_SEEDS, np.zeros_like(_CHECKED_SEEDS))
    world = simulator.start(lanes)
    signal = simulator.spec.command
    generator = np.random.default_rng(0)
    no_goal = np.empty((0, len(lanes)))
    trace = []
    for _ in range(min(_CHECKED_STEPS, simulator.spec.horizon)):
        command = generator.uniform(signal.low[:, None], signal.high[:, None], (signal.width, len(lanes)))
        trace.append(world["state"].tolist())
        trace.append(simulator.read(world, no_goal, lanes).tolist())
        transition = simulator.step(world, Drive(signal.round_integers(command)), lanes.live.copy(), lanes)
        assert transition.reward is not None
        assert transition.terminated is not None
        trace += [transition.reward.tolist(), transition.terminated.tolist(), lanes.live.tolist()]
        lanes.live &= ~transition.terminated
        if not lanes.live.any():
            break
    trace.append(world["state"].tolist())
    return trace
