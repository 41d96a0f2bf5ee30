"""A stack as a Gymnasium wrapper, which runs the very stages that a study runs."""

import logging
import pickle
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, SupportsFloat, cast

import gymnasium
import numpy as np
from gymnasium import spaces

from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.limits import MOST_STEPS
from situated.core.privacy import Privacy
from situated.core.times import ProvisionalClock
from situated.engine.loop.arm import BoundArm
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.circuit import Circuit
from situated.engine.loop.policy import ConstantPolicy
from situated.engine.loop.schedule import ActionSchedule
from situated.engine.plan.binder import Binder
from situated.engine.plan.readings import ReadingProbe
from situated.engine.plan.warnings import warn_of_skipped_channels
from situated.scoring.error import ErrorMeasure, Needs
from situated.study.arms import Arm, convert_arms_to_steps, expand_arms, warn_of_idle_operators
from situated.study.changes import apply_changes, flatten_changes
from situated.study.sample import Sample, parse_sample
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting, exclude_from_sensing
from situated.worlds.gymnasium.making import list_time_limits
from situated.worlds.gymnasium.world import open_environments

_DISTRIBUTIONS = ("uniform", "log_uniform", "choice", "symbols")
_DRAWS_CHECKED = 8


def _is_drawn(path: str, value: Any) -> bool:
    """A stage draws its own start."""
    return isinstance(value, dict) and bool(value.keys() & _DISTRIBUTIONS) and not path.endswith(".start")


def _unpickled(env: bytes, *arguments: Any) -> "Situated":
    return Situated(pickle.loads(env), *arguments)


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
        self, env: gymnasium.Env[Any, Any], stack: dict[str, Any], widen: bool, dt: float | None = None,
        not_sensors: Sequence[int | str] | None = None,
    ) -> None:  # fmt: skip
        gymnasium.utils.RecordConstructorArgs.__init__(self, stack=stack, widen=widen, dt=dt, not_sensors=not_sensors)
        super().__init__(env)
        self._arguments, changes = (stack, widen, dt, not_sensors), flatten_changes(stack)
        self._fixed = [change for change in changes if not _is_drawn(*change)]
        self._sample = parse_sample({"count": _DRAWS_CHECKED} | dict(own for own in changes if _is_drawn(*own)))
        self._resets, self._seeds, self._code = _Resets(env), np.random.default_rng(), UserCode(Path.cwd())
        drawn = (
            [*self._sample.extremes(apply_changes({}, self._fixed)), *self._draws(self._sample)]
            if self._sample.paths
            else [{}]
        )
        arms = list(map(self._arm, drawn))
        if arms[0].stack.world_kwargs:
            raise InputError("world.kwargs cannot change an environment that is made already. Pass them to make().")
        with self._code:
            seeds = [int(self._seeds.integers(2**32))]
            setting = Setting(self._code, None if list_time_limits(env) else MOST_STEPS, seeds, as_wrapped=True)
            self._world = world = open_environments(self._resets, lambda: self._resets, None, setting, dt)
            exclude_from_sensing(world, not_sensors)
            self._probe = ReadingProbe(world, seeds, sensors_are_declared=not_sensors is not None)
            binder = self._binder()
            bound_arms = [self._bound(arm, binder) for arm in arms]
        self._agent, measure = ConstantPolicy(np.zeros(world.spec.command.width)), ErrorMeasure(Needs(), world.spec)
        self._group = ArmGroup(
            "agent", self._agent, ActionSchedule.of(world.spec.command), world, measure, bound_arms[:1]
        )
        self._circuit: Circuit | None = None
        if widen and any(map(_may_leave_range, bound_arms)):
            self.observation_space = _unbounded(env.observation_space)
        stages = [bound for bound_arm in bound_arms for bound in bound_arm.stages]
        warnings = [text for bound in stages for text in bound.stage.warnings(bound.site)]
        warnings += warn_of_skipped_channels(binder)
        self.random_stages = frozenset(bound.site.path for bound in stages if bound.random)
        for text in dict.fromkeys([*world.spec.warnings, *warnings, *warn_of_idle_operators(arms[:1])]):
            logging.getLogger("situated").warning("%s", text)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the environment's own parameters, and must be reset before it is stepped."""
        import cloudpickle

        with self._world.untuned():
            return _unpickled, (cloudpickle.dumps(self.env), *self._arguments)

    def _draws(self, sample: Sample) -> list[dict[str, Any]]:
        return sample.changes(apply_changes({}, self._fixed))

    def _arm(self, drawn: Mapping[str, Any]) -> Arm:
        return expand_arms(
            "reference",
            [*self._fixed, *drawn.items()],
            {},
            {},
            {},
            None,
            self._code.folder,
            ProvisionalClock(),
            Privacy(),
        )[0]

    def _binder(self) -> Binder:
        return Binder(self._world, self._code, self._probe, Needs())

    def _bound(self, arm: Arm, binder: Binder) -> BoundArm:
        return binder.bind(convert_arms_to_steps([arm], lambda _: self._world.spec.clock)[0])

    def close(self) -> None:
        """This also gives the environment its own parameters back."""
        self._group.world.close()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """With a seed, the stages draw what they would in that seed's episode of a study."""
        if seed is not None:
            self._seeds = np.random.default_rng([seed, 1])  # apart from the environment's own stream
        key, zero, drawn = int(self._seeds.integers(2**63) if seed is None else seed % 2**63), np.zeros(1, np.int64), {}
        if self._sample.paths:
            (drawn,) = self._draws(replace(self._sample, count=1, seed=key))
            with self._code:
                self._group = replace(self._group, arms=[self._bound(self._arm(drawn), self._binder())])
        self._resets.arguments = {"seed": seed, "options": options}
        batch = EpisodeBatch(self._group, zero, zero, zero + key)
        self._lanes = _Raising(batch.seeds, batch.tasks)
        self._circuit = Circuit(batch, self._lanes)
        with np.errstate(all="ignore"):
            return self._sense(self._circuit), self._resets.info | {"drawn": drawn} if drawn else self._resets.info

    def _sense(self, circuit: Circuit) -> Any:
        self._sensed = circuit.sense()
        return self._world.spec.reading.as_rows(self._sensed.observed)[0]

    @np.errstate(all="ignore")
    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._circuit is None:
            raise gymnasium.error.ResetNeeded("call reset() before step().")
        self._world.spec.command.write_row(action, self._agent.answer[None], 0)
        step = self._circuit.act(self._sensed)
        self._lanes.step += 1
        (reward, terminated, truncated, infos, *_), watched = step.transition, step.supervision
        assert reward is not None and terminated is not None and truncated is not None and infos is not None
        info = cast(dict[str, Any], infos[0]) if infos else {}  # it is a copy already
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
