"""Commands that arrive inside a step of a `MujocoEnv`.

An action is what the environment's `step` is given. A control is what its action wrappers make of that for MuJoCo.
"""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from itertools import groupby
from typing import Any

import gymnasium
import numpy as np

from situated.core.arrays import Floats
from situated.core.fingerprint import object_hash
from situated.core.flattening import SignalMismatch
from situated.core.patching import patch_attribute
from situated.core.signals import Signal
from situated.usercode.faults import ignoring_user_faults
from situated.worlds.gymnasium.known import keeps_steps, list_wrappers
from situated.worlds.gymnasium.spaces import draw_actions
from situated.worlds.mujoco.substeps import clip_controls, share_physics_steps

_SIMULATE_METHOD = "_step_mujoco_simulation"
"""The method by which a `MujocoEnv` takes a number of physics steps under one control."""
_TRIAL_STEPS = 40


class StepSplitter:
    """Steps an environment with older controls driving the first of its physics steps.

    Args:
        wrappers_remember: Whether its action wrappers are stateful or draw random numbers. They then see only one
            action a step, and the previous step's control stands in for the earlier actions.
    """

    def __init__(self, *, wrappers_remember: bool) -> None:
        self.wrappers_remember = wrappers_remember
        self._previous_controls: dict[int, Any] = {}
        """The last step's control, by the `id` of the environment."""

    def step(self, env: Any, action: Any, earlier: Sequence[Any], until: Floats, *, is_first: bool) -> Any:
        """Call `env.step(action)`, with the action `earlier[i]` acting up to the share `until[i]` of the step.

        Raises:
            SignalMismatch: If the environment does not simulate the action's control exactly once.
        """
        inner = env.unwrapped
        expected_control = None
        if not self.wrappers_remember:
            wrappers = _list_action_wrappers(env)
            unclipped = [_apply_wrappers(wrappers, command) for command in (*earlier, action)]
            *older_controls, expected_control = clip_controls(inner.model, unclipped)
        elif is_first:
            older_controls = [_preview_control(env, earlier[0])]
        else:
            older_controls = [self._previous_controls[id(env)]]
        simulate: Callable[[Any, int], None] = getattr(inner, _SIMULATE_METHOD)
        received_controls = []

        def simulate_in_parts(new_control: Any, count: int) -> None:
            # Shortening a physics step would change the integrator's error too, so its control is averaged.
            controls = clip_controls(inner.model, [*older_controls, new_control])
            received_controls.append(controls[-1])
            shares_by_physics_step = share_physics_steps(until[:, None], count)[..., 0].tolist()
            for shares, equal_steps in groupby(shares_by_physics_step):
                mean_control = sum(share * control for share, control in zip(shares, controls, strict=True))
                simulate(mean_control, len(list(equal_steps)))

        with patch_attribute(inner, _SIMULATE_METHOD, simulate_in_parts):
            result = env.step(action)
        if not _is_only_control(received_controls, expected_control):
            raise SignalMismatch("the simulator another control than the action, so a delay must be whole steps here")
        self._previous_controls[id(env)] = received_controls[0]
        return result


def _is_only_control(received_controls: list[Any], expected_control: Any) -> bool:
    """Whether exactly one control was simulated, and it was the expected one unless that is None."""
    if len(received_controls) != 1:
        return False
    return expected_control is None or np.array_equal(received_controls[0], expected_control, equal_nan=True)


def make_splitter(env: Any, command: Signal, seed: int) -> StepSplitter | None:
    """Try an environment, and give a splitter if its steps can be split. Otherwise, or if the trial fails, give None.

    They can if each action becomes the control of one run of physics steps, in a way that can be foreseen.
    """
    actions = draw_actions(command, _TRIAL_STEPS)
    with ignoring_user_faults():
        wrappers_remember = _wrappers_remember(env, actions, seed)
        if wrappers_remember and not keeps_steps(env):
            return None
        if _are_controls_foreseeable(env, actions, seed, wrappers_remember=wrappers_remember):
            return StepSplitter(wrappers_remember=wrappers_remember)
    return None


def _wrappers_remember(env: Any, actions: Sequence[Any], seed: int) -> bool:
    """Whether passing these actions through the action wrappers changes their state or a random generator's."""
    wrappers = _list_action_wrappers(env)
    env.reset(seed=seed)
    memory = _hash_memory(env)
    for action in actions:
        _apply_wrappers(wrappers, action)
    return _hash_memory(env) != memory


def _are_controls_foreseeable(env: Any, actions: Sequence[Any], seed: int, *, wrappers_remember: bool) -> bool:
    """Whether each of these actions leads to one run of `frame_skip` physics steps, under the control foreseen."""
    inner = env.unwrapped
    wrappers = _list_action_wrappers(env)
    calls: list[tuple[list[float], int]] = []
    env.reset(seed=seed)
    with patch_attribute(inner, _SIMULATE_METHOD, lambda control, count: calls.append((list(control), count))):
        for action in actions:
            if wrappers_remember:
                memory = _hash_memory(env)
                expected_control = list(_preview_control(env, action))
                if _hash_memory(env) != memory:
                    return False
            else:
                expected_control = list(_apply_wrappers(wrappers, action))
            calls.clear()
            terminated, truncated = env.step(action)[2:4]
            if terminated or truncated:
                env.reset(seed=seed)
            if calls != [(expected_control, inner.frame_skip)]:
                return False
    return True


def _list_action_wrappers(env: Any) -> list[Any]:
    return [wrapper for wrapper in list_wrappers(env) if isinstance(wrapper, gymnasium.ActionWrapper)]


def _list_own_attributes(wrapper: Any) -> dict[str, Any]:
    """Give a wrapper's attributes, without the environment below it and its cache."""
    return {name: value for name, value in vars(wrapper).items() if name not in ("env", "_cached_spec")}


def _hash_memory(env: Any) -> str:
    """Give a hash that changes when an action wrapper changes its state, or draws a random number."""
    generator = env.unwrapped.np_random
    attributes = [_list_own_attributes(wrapper) for wrapper in _list_action_wrappers(env)]
    return object_hash([attributes, generator, np.random.get_state()])


def _apply_wrappers(wrappers: Sequence[Any], action: Any) -> Any:
    """Turn a copy of an action into a control."""
    control = deepcopy(action)
    for wrapper in wrappers:
        control = wrapper.action(control)
    return control


def _preview_control(env: Any, action: Any) -> Any:
    """Turn an action into a control, and leave the wrappers and the generators as if they had never seen it."""
    inner = env.unwrapped
    global_random_state = np.random.get_state()
    wrapper_copies = []
    for wrapper in _list_action_wrappers(env):
        not_to_copy = {id(layer): layer for layer in (*list_wrappers(env), inner)}
        wrapper_copy = copy(wrapper)
        vars(wrapper_copy).update(deepcopy(_list_own_attributes(wrapper), not_to_copy))
        wrapper_copies.append(wrapper_copy)
    try:
        with patch_attribute(inner, "_np_random", deepcopy(inner.np_random)):
            return _apply_wrappers(wrapper_copies, action)
    finally:
        np.random.set_state(global_random_state)
