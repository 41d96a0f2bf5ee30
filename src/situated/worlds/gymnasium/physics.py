"""The physical parameters of a Gymnasium environment: which there are, and how to change them so that it counts."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from situated.core.errors import InputError
from situated.core.signals import Signal
from situated.worlds.gymnasium.spaces import draw_actions
from situated.worlds.tuning import Tuning

TRIAL_STEPS = 30
"""The length of an episode in which attributes are tried."""

# Left out are attributes that the dynamics never read: Acrobot's LINK_LENGTH_2, and MountainCarContinuous's gravity.
_CLASSIC_PARAMETERS = {
    "CartPoleEnv": ("gravity", "masscart", "masspole", "length", "force_mag"),
    "PendulumEnv": ("g", "m", "l", "max_torque", "max_speed"),
    "MountainCarEnv": ("gravity", "force", "max_speed"),
    "Continuous_MountainCarEnv": ("power", "max_speed"),
    "AcrobotEnv": ("LINK_LENGTH_1", "LINK_MASS_1", "LINK_MASS_2", "LINK_COM_POS_1", "LINK_COM_POS_2", "LINK_MOI"),
}
_POSITIVE = {"masscart", "masspole", "length", "m", "l", "LINK_LENGTH_1", "LINK_MASS_1", "LINK_MASS_2", "LINK_MOI"}
_NOT_PHYSICS = {"dt", "tau", "frame_skip", "state"}
# Matches a name that has one of these words between its underscores or ends, such as n_steps or max_len.
_NAME_OF_A_COUNT = r"(?i)(^|_)(n|num|count|steps?|len|horizon|seed|size|dim|fps|n?rows?|n?cols?|columns)($|_)"


def _find_classic_base(env: Any) -> str | None:
    """Name the class of the classic control task that an environment is or derives from, if there is one."""
    for base in type(env.unwrapped).__mro__:
        if base.__module__.startswith("gymnasium.envs.") and base.__name__ in _CLASSIC_PARAMETERS:
            return base.__name__
    return None


def is_classic(env: Any) -> bool:
    """Whether an environment is one of Gymnasium's classic control tasks, or derives from one."""
    return _find_classic_base(env) is not None


def read_parameters(env: Any) -> dict[str, float]:
    """Read an environment's parameters: those listed for a classic task, or else its public numeric attributes."""
    inner = env.unwrapped
    attributes: dict[str, Any] = {}
    # Bases come first, so that subclasses and then the instance override them.
    for owner in (*reversed(type(inner).__mro__), inner):
        attributes.update(vars(owner))
    if classic_base := _find_classic_base(env):
        names = list(_CLASSIC_PARAMETERS[classic_base])
    else:
        names = [name for name in attributes if not name.startswith("_") and name not in _NOT_PHYSICS]
    return {name: float(attributes[name]) for name in names if _is_finite_number(attributes.get(name))}


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, int | float | np.floating) and not isinstance(value, bool) and math.isfinite(value)


def find_non_constants(env: Any, command: Signal, seed: int) -> dict[str, str]:
    """Find the parameters of an environment that count something or that a short episode changes, each with why."""
    env.reset(seed=seed)
    at_start = read_parameters(env)
    reasons = {}
    for action in draw_actions(command, TRIAL_STEPS):
        _, _, terminated, truncated, _ = env.step(action)
        present = read_parameters(env)
        for name in at_start.keys() | present.keys():  # One such as the last action has no value until a step.
            if present.get(name) != at_start.get(name):
                reasons[name] = "it changes during an episode, so it is no constant of the world"
        if terminated or truncated:
            break
    for name in at_start:
        if name not in reasons and _is_count(env, name, command, seed):
            reasons[name] = "it is a count"
    return reasons


def _is_count(env: Any, name: str, command: Signal, seed: int) -> bool:
    """Whether an attribute is an integer that has a name such as `n_steps`, or that a step cannot use as a float."""
    value = getattr(env.unwrapped, name)
    if not isinstance(value, int):
        return False
    if re.search(_NAME_OF_A_COUNT, name):
        return True
    env.reset(seed=seed)
    (action,) = draw_actions(command, 1)
    value = getattr(env.unwrapped, name)
    setattr(env.unwrapped, name, float(value))
    try:
        env.step(action)
    except (TypeError, IndexError):
        return True
    finally:
        setattr(env.unwrapped, name, value)
    return False


def check_range(name: str, value: float) -> None:
    """Refuse a value that a parameter of a classic task cannot take."""
    if not math.isfinite(value) or (name in _POSITIVE and value <= 0):
        raise InputError(f"{name} would be {value:g}, and must be a finite number above 0.")


class AttributeTuning(Tuning):
    """Changes to the attributes of one unwrapped environment."""

    def __init__(self, env: Any) -> None:
        super().__init__()
        self._inner = env.unwrapped
        self._is_cartpole = _find_classic_base(env) == "CartPoleEnv"

    def _get(self, name: str) -> Any:
        return getattr(self._inner, name)

    def _write(self, values: Mapping[str, Any]) -> None:
        inner = self._inner
        for name, value in values.items():
            setattr(inner, name, value)
        if self._is_cartpole:  # It computes these once, in its constructor.
            inner.total_mass = inner.masspole + inner.masscart
            inner.polemass_length = inner.masspole * inner.length


class CombinedTuning(Tuning):
    """Changes to an environment's attributes under some names, and to its model's parameters under any other."""

    def __init__(self, attribute_tuning: Tuning, attribute_names: Collection[str], model_tuning: Tuning) -> None:
        super().__init__()
        self._attribute_tuning = attribute_tuning
        self._attribute_names = attribute_names
        self.model_tuning = model_tuning

    def _get(self, name: str) -> Any:
        if name in self._attribute_names:
            return self._attribute_tuning.read(name)
        return self.model_tuning.read(name)

    def _write(self, values: Mapping[str, Any]) -> None:
        attribute_values = {name: value for name, value in values.items() if name in self._attribute_names}
        model_values = {name: value for name, value in values.items() if name not in self._attribute_names}
        self._attribute_tuning.assign(attribute_values)
        self.model_tuning.assign(model_values)

    def undo(self) -> None:
        self._attribute_tuning.undo()
        self.model_tuning.undo()

    def redo(self) -> None:
        self._attribute_tuning.redo()
        self.model_tuning.redo()
