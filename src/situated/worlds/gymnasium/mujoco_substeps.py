"""Commands that arrive inside a step of a `MujocoEnv`."""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from itertools import groupby
from typing import Any

import gymnasium
import numpy as np

from situated.core.arrays import Floats
from situated.core.fingerprint import object_hash
from situated.core.patching import replaced
from situated.core.signals import Misshapen, Signal
from situated.usercode.faults import ignoring_user_faults
from situated.worlds.gymnasium.known import keeps_steps, wrappers
from situated.worlds.mujoco.substeps import clip_controls, shares_of_frames

_ADVANCE = "_step_mujoco_simulation"
_TRIAL_STEPS = 40


def _action_wrappers(env: Any) -> list[Any]:
    return [layer for layer in wrappers(env) if isinstance(layer, gymnasium.ActionWrapper)]


def _own_attributes(layer: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(layer).items() if name not in ("env", "_cached_spec")}


def _memory(env: Any) -> str:
    """It changes when a wrapper remembers an action, or draws a random number."""
    layers, generator = _action_wrappers(env), env.unwrapped.np_random
    return object_hash([[_own_attributes(layer) for layer in layers], generator, np.random.get_state()])


def _through(layers: Sequence[Any], action: Any) -> Any:
    action = deepcopy(action)
    for layer in layers:
        action = layer.action(action)
    return action


def _through_copies(env: Any, action: Any) -> Any:
    """The control for an action, with the wrappers and the generators left as if they had never seen it."""
    inner, layers, shared_draws = env.unwrapped, [], np.random.get_state()
    for layer in _action_wrappers(env):
        layers.append(twin := copy(layer))
        vars(twin).update(deepcopy(_own_attributes(layer), {id(layer): layer for layer in (*wrappers(env), inner)}))
    try:
        with replaced(inner, "_np_random", deepcopy(inner.np_random)):
            return _through(layers, action)
    finally:
        np.random.set_state(shared_draws)


class Splitter:
    """Drives the first physics steps by older controls. Wrappers that keep anything see one action a step."""

    def __init__(self, *, wrappers_remember: bool) -> None:
        self.wrappers_remember = wrappers_remember
        self._previous: dict[int, Any] = {}

    @classmethod
    def fit(cls, env: Any, command: Signal, seed: int) -> "Splitter | None":
        """None unless each action becomes the control of one run of physics steps, in a way that can be foreseen."""
        low, high = np.maximum(command.low, -1e3), np.minimum(command.high, 1e3)
        trials = np.random.default_rng(0).uniform(low[:, None], high[:, None], (len(low), _TRIAL_STEPS))
        inner, layers, calls = env.unwrapped, _action_wrappers(env), list[tuple[list[float], int]]()
        actions = command.as_rows(command.rounded(trials))
        with ignoring_user_faults():
            env.reset(seed=seed)
            before = _memory(env)
            for action in actions:
                _through(layers, action)
            remember = _memory(env) != before
            if remember and not keeps_steps(env):
                return None
            env.reset(seed=seed)
            with replaced(inner, _ADVANCE, lambda control, count: calls.append((list(control), count))):
                for action in actions:
                    before = _memory(env) if remember else ""
                    expected = list(_through_copies(env, action) if remember else _through(layers, action))
                    if remember and _memory(env) != before:
                        return None
                    calls.clear()
                    if any(env.step(action)[2:4]):
                        env.reset(seed=seed)
                    if calls[:1] != [(expected, inner.frame_skip)] or len(calls) > 1:
                        return None
            return cls(wrappers_remember=remember)
        return None

    def step(self, env: Any, action: Any, earlier: Sequence[Any], until: Floats, *, is_first: bool) -> Any:
        """`env.step(action)`, with `earlier[i]` acting up to the share `until[i]` of the step."""
        inner, layers = env.unwrapped, _action_wrappers(env)
        if not self.wrappers_remember:
            *older, expected = clip_controls(inner.model, [_through(layers, given) for given in (*earlier, action)])
        else:
            older, expected = [_through_copies(env, earlier[0]) if is_first else self._previous[id(env)]], None
        advance: Callable[[Any, int], None] = getattr(inner, _ADVANCE)
        given = []

        def in_parts(control: Any, count: int) -> None:
            """Shortening a physics step would change the integrator's error too, so its control is averaged."""
            controls = clip_controls(inner.model, [*older, control])
            given.append(controls[-1])
            for shares, run in groupby(shares_of_frames(until[:, None], count)[..., 0].tolist()):
                advance(sum(share * control for share, control in zip(shares, controls, strict=True)), len(list(run)))

        with replaced(inner, _ADVANCE, in_parts):
            result = env.step(action)
        if len(given) != 1 or not (expected is None or np.array_equal(given[0], expected, equal_nan=True)):
            raise Misshapen("the simulator another control than the action, so a delay must be whole steps here")
        self._previous[id(env)] = given[0]
        return result
