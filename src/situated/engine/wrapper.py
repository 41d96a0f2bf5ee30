"""A stack as a Gymnasium wrapper, which runs the very stages that a study runs."""

import pickle
from collections.abc import Sequence
from contextlib import nullcontext
from copy import deepcopy
from pathlib import Path
from typing import Any, SupportsFloat, cast

import gymnasium
import numpy as np
from gymnasium import spaces

from situated.core.component import Table
from situated.core.errors import InputError
from situated.core.flattening import write_row
from situated.core.lanes import Lanes
from situated.core.limits import MOST_STEPS
from situated.core.notices import send_warning
from situated.core.privacy import Privacy
from situated.core.times import ProvisionalClock
from situated.engine.loop.arm import BoundArm
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.circuit import Circuit
from situated.engine.loop.policy import ConstantPolicy
from situated.engine.loop.schedule import ActionSchedule
from situated.engine.loop.step import Step
from situated.engine.plan.binder import Binder
from situated.engine.plan.readings import ReadingProbe
from situated.engine.plan.warnings import warn_of_skipped_channels, warn_of_stage
from situated.scoring.error import ErrorMeasure, Needs
from situated.study.arms import Arm, convert_arms_to_steps, expand_arms, warn_of_idle_operators
from situated.study.changes import flatten_changes
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting, exclude_from_sensing
from situated.worlds.gymnasium.making import list_time_limits
from situated.worlds.gymnasium.world import open_environments

_TRIAL_SEED_LIMIT = 2**32
_EPISODE_SEED_LIMIT = 2**63
"""A lane's seed is an int64."""


class _RaisingLanes(Lanes):
    """Lanes that raise an exception where a study would record an error, as training code expects."""

    def fail(self, lane: int, reason: str) -> None:
        raise RuntimeError(reason)


class _ResetRelay(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Hands the caller's own seed and options to the environment, and keeps the info that it gives.

    The simulator stands between the caller's `reset` and the environment's, and passes on neither.
    """

    arguments: dict[str, Any] | None = None
    """The arguments of the caller's last `reset`. Until there is one, the simulator's own are used."""

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        if self.arguments is not None:
            arguments = self.arguments
        reading, self.info = self.env.reset(**arguments)
        return reading, self.info


class Situated(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """An environment behind a stack. It drives a `Circuit` of one lane, whose controller is the caller.

    `situated.wrap` makes one, and explains the arguments.

    Attributes:
        random_stages: The paths of its stages that draw random numbers, and of its drawn values. A study that is
            given this environment reads them.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        stack: Table,
        widen: bool,
        dt: float | None = None,
        not_sensors: Sequence[int | str] | None = None,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, stack=stack, widen=widen, dt=dt, not_sensors=not_sensors)
        super().__init__(env)
        self._arguments = (stack, widen, dt, not_sensors)
        self._relay = _ResetRelay(env)
        self._seed_generator = np.random.default_rng()
        self._code = UserCode(Path.cwd())
        self._circuit: Circuit | None = None

        arm = self._make_arm(stack)
        if arm.stack.world_kwargs:
            raise InputError("world.kwargs cannot change an environment that is made already. Pass them to make().")
        with self._code:
            self._open_world(dt, not_sensors)
            binder = Binder(self._world, self._code, self._probe, Needs())
            (arm_in_steps,) = convert_arms_to_steps([arm], lambda _: self._world.spec.clock)
            bound_arm = binder.bind(arm_in_steps)

        spec = self._world.spec
        self._agent = ConstantPolicy(np.zeros(spec.command.width))
        self._group = ArmGroup(
            controller="agent",
            policy=self._agent,
            schedule=ActionSchedule.of(spec.command),
            world=self._world,
            measure=ErrorMeasure(Needs(), spec),
            arms=[bound_arm],
        )
        if widen and _may_leave_range(bound_arm):
            self.observation_space = _widen_space(env.observation_space)

        random_paths = {variant.site.path for bound in bound_arm.stages for variant in bound.variants if variant.random}
        self.random_stages = frozenset(random_paths | {draw.path for draw in bound_arm.draws})
        warnings = list(spec.warnings)
        for bound in bound_arm.stages:
            warnings += warn_of_stage(bound)
        warnings += warn_of_skipped_channels(binder)
        warnings += warn_of_idle_operators([arm])
        for warning in dict.fromkeys(warnings):
            send_warning(warning)

    def _open_world(self, dt: float | None, not_sensors: Sequence[int | str] | None) -> None:
        """Try the environment, and make its simulator and the probe of its readings."""
        seeds = [int(self._seed_generator.integers(_TRIAL_SEED_LIMIT))]
        horizon = None if list_time_limits(self.env) else MOST_STEPS
        setting = Setting(self._code, horizon, seeds, as_wrapped=True)
        self._world = open_environments(self._relay, lambda: self._relay, None, setting, dt)
        exclude_from_sensing(self._world, not_sensors)
        self._probe = ReadingProbe(self._world, seeds, sensors_are_declared=not_sensors is not None)

    def _make_arm(self, stack: Table) -> Arm:
        """Validate the stack, as the only arm of a study."""
        arms = expand_arms(
            reference="reference",
            stack=flatten_changes(stack),
            named={},
            sweep={},
            grid={},
            sample=None,
            folder=self._code.folder,
            clock=ProvisionalClock(),
            privacy=Privacy(),
        )
        return arms[0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode. With a seed, the stages draw what they would in that seed's episode of a study."""
        episode_seed = self._choose_episode_seed(seed)
        self._relay.arguments = {"seed": seed, "options": options}
        zero = np.zeros(1, np.int64)
        batch = EpisodeBatch(self._group, arms=zero, tasks=zero, seeds=zero + episode_seed)
        (arm,) = self._group.arms
        drawn = {draw.path: draw.values(batch.seeds, batch.tasks)[0] for draw in arm.draws}
        self._lanes = _RaisingLanes(batch.seeds, batch.tasks)
        # Code whose arguments are drawn is loaded again for each episode.
        with self._code if drawn and arm.runs_user_code else nullcontext():
            self._circuit = Circuit(batch, self._lanes)
        with np.errstate(all="ignore"):
            reading = self._sense(self._circuit)
        info = self._relay.info
        if drawn:
            info = info | {"drawn": drawn}
        return reading, info

    def _choose_episode_seed(self, seed: int | None) -> int:
        """Give the seed of the stack's draws. A caller's seed also fixes those of the unseeded resets after it."""
        if seed is None:
            return int(self._seed_generator.integers(_EPISODE_SEED_LIMIT))
        self._seed_generator = np.random.default_rng([seed, 1])  # The 1 keeps it apart from the environment's stream.
        return int(seed % _EPISODE_SEED_LIMIT)

    @np.errstate(all="ignore")
    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Send an action through the stack, and give the next reading. An operator's abort is a truncation."""
        if self._circuit is None:
            raise gymnasium.error.ResetNeeded("call reset() before step().")
        write_row(self._world.spec.command, action, self._agent.answer[None], 0)
        step = self._circuit.act(self._readings)
        self._lanes.step += 1

        transition = step.transition
        assert transition.reward is not None
        assert transition.terminated is not None
        assert transition.truncated is not None
        info = _gather_info(step)
        is_aborted = not step.moving[0]
        reading = self._sense(self._circuit)
        is_truncated = bool(transition.truncated[0] or is_aborted)
        return reading, float(transition.reward[0]), bool(transition.terminated[0]), is_truncated, info

    def _sense(self, circuit: Circuit) -> Any:
        """Take the first half of the next step, and give its reading in the environment's own structure."""
        self._readings = circuit.sense()
        return self._world.spec.reading.as_rows(self._readings.observed)[0]

    def close(self) -> None:
        """Close the environment, and give it its own parameters back."""
        self._world.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it. A copy has the environment's own parameters, and must be reset before it is stepped."""
        import cloudpickle

        with self._world.untuned():
            return _unpickle, (cloudpickle.dumps(self.env), *self._arguments)


def _unpickle(pickled_env: bytes, *arguments: Any) -> Situated:
    return Situated(pickle.loads(pickled_env), *arguments)


def _gather_info(step: Step) -> dict[str, Any]:
    """Give the environment's info on a step, with what the monitor and the operator did if there is a monitor."""
    info_by_lane = step.transition.info
    assert info_by_lane is not None
    info: dict[str, Any] = {}
    if info_by_lane:
        info = cast(dict[str, Any], info_by_lane[0])  # It is a copy already.
    supervision = step.supervision
    if supervision.alarm is not None:
        info["alarm"] = bool(supervision.alarm[0])
        info["intervened"] = supervision.intervened is not None and bool(supervision.intervened[0])
    return info


def _may_leave_range(bound_arm: BoundArm) -> bool:
    """Tell whether any of an arm's stages can take a reading outside the observation space."""
    variants = [variant for bound in bound_arm.stages for variant in bound.variants]
    stages = [variant.stage for variant in variants if variant.acts and variant.site.slot in ("goal", "sensor")]
    return not all(stage.stays_in_range() for stage in stages)


def _widen_space(space: spaces.Space[Any]) -> spaces.Space[Any]:
    """Copy a space without the bounds on its floats. Whole numbers are clipped to their range, so theirs stay."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _widen_space(part)) for key, part in space.spaces.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_widen_space, space.spaces))
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return spaces.Box(-np.inf, np.inf, space.shape, space.dtype)
    return deepcopy(space)
