"""What Gymnasium's MuJoCo environments add: named parameters, forces, and commands that arrive inside a step."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import groupby
from typing import Any

import gymnasium
import mujoco
import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError, unknown
from situated.core.interfaces import Setting, Transition
from situated.core.lanes import Lanes
from situated.core.signals import Signal, vector
from situated.core.usercode import user_faults
from situated.worlds.gym_envs import Environments
from situated.worlds.gym_known import wrappers
from situated.worlds.mujoco_model import ModelTuning, places, state_names

UNSTABLE = [int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{what}")) for what in ("QPOS", "QVEL", "QACC", "CTRL")]
_GROUPS = ("mass", "friction", "damping", "gear")


class MujocoEnvironments(Environments):
    def __init__(self, env: Any, factory: Callable[[], Any], name: str | None, setting: Setting) -> None:
        super().__init__(env, factory, name, setting)
        model = env.unwrapped.model
        parts = {"qpos": vector(model.nq).structure, "qvel": vector(model.nv).structure}
        self.state = Signal(parts, state_names(model))
        self._places = places(model)
        own = ModelTuning(env, self._places)
        self.physics, self.knows_its_physics = {name: own.read(name) for name in ("gravity", *self._places)}, True
        self._bodies = {
            model.body(body).name or str(body): body for body in range(model.nbody) if model.body_weldid[body]
        }
        self._forces: dict[int, list[tuple[int, Floats]]] = {}
        self.within_a_step = (
            f"the physics step of {1000 * model.opt.timestep:g} ms in which a command arrives gets the time-weighted "
            "mean of the old command and the new"
        )

    def members(self, name: str) -> tuple[str, ...]:
        groups = {group: [each for each in self.physics if each.startswith(f"{group}_")] for group in _GROUPS}
        groups["damping"] = [each for each in groups["damping"] if self.physics[each]]  # not the joints that float it
        if name in groups["friction"]:
            raise InputError(
                f"MuJoCo takes the larger friction of two touching geoms, so {name} alone may change nothing. "
                "Use friction, which changes them all."
            )
        named = {group: members for group, members in groups.items() if members}
        named |= {each: [each] for each in self.physics if each not in groups["friction"]}
        if name not in named:
            raise unknown("parameter", name, named, most=len(named))
        return tuple(named[name])

    def check_parameter(self, name: str, value: float) -> None:
        check_range(name, value)
        if not self._felt:
            self._felt.add(name)
            with suppress(InputError):
                self._reader = self._find_reader()

    def _tuning(self, env: Any) -> ModelTuning:
        return ModelTuning(env, self._places)

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        changed = self._assigned(physics, lanes)
        if lanes.step == 0 and self._reader:  # the first reading can depend on the model, as Humanoid's inertias do
            self._each(world, changed, lanes, "reset", self._read_again)

    def _read_again(self, env: Any, lane: int) -> Any:
        assert self._reader is not None
        mujoco.mj_forward(env.unwrapped.model, env.unwrapped.data)
        return self._reader(env)

    def body(self, name: str | None) -> int:
        if name is not None and name not in self._bodies:
            raise unknown("body", name, self._bodies, most=len(self._bodies))
        return self._bodies[name] if name else min(self._bodies.values())

    def step(self, world: State, applied: Floats, moving: Mask, lanes: Lanes) -> Transition:
        try:
            return super().step(world, applied, moving, lanes)
        finally:
            self._forces.clear()  # those of lanes that did not move

    def exert(self, bodies: Ints, wrenches: Floats, pushed: Mask, lanes: Lanes) -> None:
        for lane in np.flatnonzero(pushed).tolist():
            self._forces.setdefault(lane, []).append((int(bodies[lane]), wrenches[:, lane]))

    def _step(self, env: Any, action: Any, world: State, lane: int) -> Any:
        result = self._pushed_step(env, action, world, lane)
        return (result[0], 0.0, False, True, result[-1]) if _blew_up(env) else result

    def _true_state(self, env: Any) -> Floats:
        data = env.unwrapped.data
        return np.full(self.state.width, np.nan) if _blew_up(env) else np.concatenate([data.qpos, data.qvel])

    def _pushed_step(self, env: Any, action: Any, world: State, lane: int) -> Any:
        if "earlier" not in world and lane not in self._forces:
            return env.step(action)
        forces, unpushed = self._forces.pop(lane, []), env.unwrapped.data.xfrc_applied.copy()
        for body, wrench in forces:
            env.unwrapped.data.xfrc_applied[body] += wrench
        try:
            if "earlier" not in world:
                return env.step(action)
            earlier = [_control(env, each) for each in self.command.as_rows(world["earlier"][..., lane].T)]
            with _stepping_by(env.unwrapped, _in_parts(env.unwrapped, earlier, world["until"][:, lane])):
                return env.step(action)
        finally:
            for body, _ in forces:  # a force lasts until it is cleared
                env.unwrapped.data.xfrc_applied[body] = unpushed[body]

    def splits_steps(self) -> bool:
        return self._passes_actions_on

    @cached_property
    def _passes_actions_on(self) -> bool:
        """Whether an action becomes the simulator's control in a way that can be repeated for an earlier one."""
        env, calls = self._pool[0], []
        low, high = np.maximum(self.command.low, -1e3), np.minimum(self.command.high, 1e3)
        trials = low[:, None] + (high - low)[:, None] * np.random.default_rng(0).random((len(low), 2))
        actions = self.command.as_rows(self.command.rounded(trials))
        try:
            env.reset(seed=self._working_seed)
            with _stepping_by(env.unwrapped, lambda control, count: calls.append((list(control), count))):
                for action in actions:
                    env.step(action)
            return calls == [(list(_control(env, action)), env.unwrapped.frame_skip) for action in actions]
        except user_faults():
            return False


def check_range(name: str, value: float) -> None:
    least = "above 0" if name.startswith("mass") else "0 or more" if name.startswith(("fric", "damp")) else ""
    if not math.isfinite(value) or (least and value < 0) or (least == "above 0" and value == 0):
        raise InputError(f"{name} would be {value:g}, and must be a finite number {least}".rstrip() + ".")


def shares_of_frames(until: Floats, count: int) -> Floats:
    """How much of each of `count` physics steps each control has, as (count, controls, lanes)."""
    edges = np.round(np.pad(until, [(1, 1), (0, 0)], constant_values=(0, 1)) * count, 9)
    return np.diff(np.clip(edges - np.arange(count)[:, None, None], 0, 1), axis=1)


def _blew_up(env: Any) -> bool:
    """MuJoCo then puts the model back in its first pose and carries on, which would pass for a fine step."""
    counts = env.unwrapped.data.warning.number.tolist()
    return any(counts[kind] for kind in UNSTABLE)


def _control(env: Any, action: Any) -> Any:
    for layer in wrappers(env):
        if isinstance(layer, gymnasium.ActionWrapper):
            action = layer.action(action)
    return action


@contextmanager
def _stepping_by(inner: Any, step: Callable[[Any, int], None]) -> Iterator[None]:
    inner._step_mujoco_simulation = step
    try:
        yield
    finally:
        del inner._step_mujoco_simulation


def _in_parts(inner: Any, earlier: list[Any], until: Floats) -> Callable[[Any, int], None]:
    """Shortening a physics step would change the integrator's error as well, so its control is averaged instead."""
    advance, model = inner._step_mujoco_simulation, inner.model
    low, high = np.where(model.actuator_ctrllimited, model.actuator_ctrlrange.T, [[-np.inf], [np.inf]])

    def step(control: Any, count: int) -> None:
        controls = np.clip([*earlier, control], low, high)
        for shares, run in groupby(shares_of_frames(until[:, None], count)[..., 0].tolist()):
            advance(sum(share * each for share, each in zip(shares, controls, strict=True)), len(list(run)))

    return step
