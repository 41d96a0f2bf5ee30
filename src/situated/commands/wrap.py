"""A stack as a Gymnasium wrapper, which runs the very stages that a study runs."""

import logging
import math
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces

from situated.core.component import is_number
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.limits import MOST_STEPS
from situated.core.paths import user_path
from situated.core.times import ProvisionalClock
from situated.engine.loop.arm import BoundArm
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.circuit import Circuit
from situated.engine.loop.policy import Given
from situated.engine.loop.schedule import ActionSchedule
from situated.engine.plan.binder import Binder
from situated.scoring.error import ErrorMeasure, Needs
from situated.study.arms import expand, idle_operators, in_steps
from situated.study.changes import flatten
from situated.study.files import read_stack
from situated.study.values import plain
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting
from situated.worlds.gymnasium.making import time_limits
from situated.worlds.gymnasium.world import environments_of


def wrap(
    env: gymnasium.Env[Any, Any], stack: Mapping[str, Any] | str | Path, *, widen: bool = True, dt: float | None = None
) -> gymnasium.Env[Any, Any]:
    """`env` behind a stack, which is given as a study's `[stack]` is, or as a file that has one.

    It is reset and stepped a few times first.
    With `widen=False` it keeps the observation space as it is, even if a stage can take readings outside it.
    `dt` is the seconds that one step lasts, as `world.dt` is in a study.
    """
    if isinstance(stack, str | Path) and str(stack).endswith(".toml"):
        stack = read_stack(user_path(stack))
    if not isinstance(env, gymnasium.Env) or not isinstance(stack, Mapping):
        raise InputError('wrap takes one Gymnasium environment and a dict, such as {"sensor.delay.steps": 2}.')
    if dt is not None and not (is_number(dt := plain(dt)) and 0 < dt < math.inf):
        raise InputError(f"dt = {dt!r}: must be the seconds that one step lasts, such as 0.02.")
    return Situated(env, plain(stack), widen, dt)


class _Raising(Lanes):
    """Training code expects an exception where a study would record an error."""

    def fail(self, lane: int, reason: str) -> None:
        raise RuntimeError(reason)


class _Resets(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Hands the caller's own seed and options to the environment, and keeps the info that it gives."""

    arguments: dict[str, Any] | None = None

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        reading, self.info = self.env.reset(**(self.arguments or arguments))
        return reading, self.info


class Situated(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    def __init__(
        self, env: gymnasium.Env[Any, Any], stack: dict[str, Any], widen: bool, dt: float | None = None
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, stack=stack, widen=widen, dt=dt)
        super().__init__(env)
        (arm,) = expand("reference", flatten(stack), {}, {}, {}, None, Path.cwd(), ProvisionalClock())
        if arm.stack.world_kwargs:
            raise InputError("world.kwargs cannot change an environment that is made already. Pass them to make().")
        self._resets, self._seeds = _Resets(env), np.random.default_rng()
        with UserCode(Path.cwd()) as code:
            setting = Setting(code, None if time_limits(env) else MOST_STEPS, [int(self._seeds.integers(2**32))])
            world = environments_of(self._resets, lambda: self._resets, None, setting, dt)
            (arm,) = in_steps([arm], lambda _: world.spec.clock)
            bound_arm = Binder(world, code).bind(arm)
        self._agent = Given(np.zeros(world.spec.command.width))
        self._group = ArmGroup(
            "agent",
            self._agent,
            ActionSchedule.of(world.spec.command),
            world,
            ErrorMeasure(Needs(), world.spec),
            [bound_arm],
        )
        self._circuit: Circuit | None = None
        if widen and _may_leave_range(bound_arm):
            self.observation_space = _unbounded(env.observation_space)
        warnings = [text for bound in bound_arm.stages for text in bound.stage.warnings(bound.site)]
        warnings += bound_arm.watch.operator.warnings(world.spec.command) if bound_arm.watch else ()
        for text in [*world.spec.warnings, *warnings, *idle_operators([arm])]:
            logging.getLogger("situated").warning("%s", text)

    def close(self) -> None:
        """This also gives the environment its own parameters back."""
        self._group.world.close()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """With a seed, the stages draw what they would in that seed's episode of a study."""
        if seed is not None:
            self._seeds = np.random.default_rng([seed, 1])  # apart from the environment's own stream
        self._resets.arguments = {"seed": seed, "options": options}
        zero = np.zeros(1, np.int64)
        batch = EpisodeBatch(
            self._group, zero, zero, zero + (self._seeds.integers(2**63) if seed is None else seed % 2**63)
        )
        self._lanes = _Raising(batch.seeds, batch.tasks)
        self._circuit = Circuit(batch, self._lanes)
        return self._sense(self._circuit), self._resets.info

    @np.errstate(all="ignore")
    def _sense(self, circuit: Circuit) -> Any:
        self._sensed = circuit.sense()
        return self._group.spec.reading.as_rows(self._sensed.observed)[0]

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._circuit is None:
            raise gymnasium.error.ResetNeeded("call reset() before step().")
        self._group.spec.command.write(action, self._agent.answer)
        with np.errstate(all="ignore"):
            step = self._circuit.act(self._sensed)
        self._lanes.step += 1
        (reward, terminated, truncated, infos, *_), watched = step.transition, step.supervision
        assert reward is not None and terminated is not None and truncated is not None and infos is not None
        info = dict(infos.get(0, {}))
        if watched.alarm is not None:
            info |= {
                "alarm": bool(watched.alarm[0]),
                "intervened": watched.intervened is not None and bool(watched.intervened[0]),
            }
        aborted = not step.moving[0]
        return self._sense(self._circuit), float(reward[0]), bool(terminated[0]), bool(truncated[0] or aborted), info


def _may_leave_range(bound_arm: BoundArm) -> bool:
    stages = [bound.stage for bound in bound_arm.stages if bound.acts and bound.site.slot in ("goal", "sensor")]
    return not all(stage.stays_in_range() for stage in stages)


def _unbounded(space: spaces.Space[Any]) -> spaces.Space[Any]:
    """Whole numbers are clipped to their range, so only floats can leave it."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _unbounded(part)) for key, part in space.spaces.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_unbounded, space.spaces))
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return spaces.Box(-np.inf, np.inf, space.shape, space.dtype)
    return deepcopy(space)
