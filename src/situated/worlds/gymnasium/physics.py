"""The physical parameters of a Gymnasium environment: which there are, and how to change them so that it counts."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.core.errors import InputError
from situated.core.signals import Signal
from situated.worlds.tuning import Tuning

# Left out are attributes that the dynamics never read: Acrobot's LINK_LENGTH_2, and MountainCarContinuous's gravity.
_PARAMETERS = {
    "CartPoleEnv": "gravity masscart masspole length force_mag",
    "PendulumEnv": "g m l max_torque max_speed",
    "MountainCarEnv": "gravity force max_speed",
    "Continuous_MountainCarEnv": "power max_speed",
    "AcrobotEnv": "LINK_LENGTH_1 LINK_MASS_1 LINK_MASS_2 LINK_COM_POS_1 LINK_COM_POS_2 LINK_MOI",
}
_POSITIVE = {"masscart", "masspole", "length", "m", "l", "LINK_LENGTH_1", "LINK_MASS_1", "LINK_MASS_2", "LINK_MOI"}
_NOT_PHYSICS = {"dt", "tau", "frame_skip", "state"}
_TRIAL_STEPS = 30
_COUNTS = r"(?i)(^|_)(n|num|count|steps?|len|horizon|seed|size|dim|fps)($|_)"


def _family(env: Any) -> str | None:
    bases = (base for base in type(env.unwrapped).__mro__ if base.__module__.startswith("gymnasium.envs."))
    return next((base.__name__ for base in bases if base.__name__ in _PARAMETERS), None)


def is_known(env: Any) -> bool:
    return _family(env) is not None


def parameters_of(env: Any) -> dict[str, float]:
    """Those listed for Gymnasium's classic tasks, and for any other environment its public numeric attributes."""
    inner, family = env.unwrapped, _family(env)
    found = {name: value for base in (*type(inner).__mro__[::-1], inner) for name, value in vars(base).items()}
    names = _PARAMETERS[family].split() if family else [name for name in found if name[0] != "_"]
    numbers = {name: found.get(name) for name in names if name not in _NOT_PHYSICS}
    return {
        name: float(value)
        for name, value in numbers.items()
        if isinstance(value, int | float | np.floating) and not isinstance(value, bool) and math.isfinite(value)
    }


def check_range(name: str, value: float) -> None:
    if not math.isfinite(value) or (name in _POSITIVE and value <= 0):
        raise InputError(f"{name} would be {value:g}, and must be a finite number above 0.")


class AttributeTuning(Tuning):
    def __init__(self, env: Any) -> None:
        super().__init__()
        self._inner, self._is_cartpole = env.unwrapped, _family(env) == "CartPoleEnv"

    def _get(self, name: str) -> Any:
        return getattr(self._inner, name)

    def _write(self, values: Mapping[str, Any]) -> None:
        inner = self._inner
        for name, value in values.items():
            setattr(inner, name, value)
        if self._is_cartpole:  # it computes these once, in its constructor
            inner.total_mass, inner.polemass_length = inner.masspole + inner.masscart, inner.masspole * inner.length


def _arbitrary(command: Signal) -> Any:
    low, high = np.maximum(command.low, -1e3)[:, None], np.minimum(command.high, 1e3)[:, None]
    return command.as_rows(command.rounded(np.random.default_rng(0).uniform(low, high, (command.width, _TRIAL_STEPS))))


def constants_of(env: Any, command: Signal, seed: int) -> list[str]:
    """Its parameters, without the attributes that count something, or that a short episode changes."""
    env.reset(seed=seed)
    steady = parameters_of(env)
    for action in _arbitrary(command):
        _, _, terminated, truncated, _ = env.step(action)
        steady = dict(steady.items() & parameters_of(env).items())
        if terminated or truncated:
            break
    return [name for name in steady if not (isinstance(getattr(env.unwrapped, name), int) and re.search(_COUNTS, name))]


def is_read(env: Any, name: str, reading: Signal, command: Signal, seed: int) -> bool:
    """Whether a short episode under arbitrary commands changes when the attribute does."""

    def trace(factor: float | None) -> list[Any]:
        env.reset(seed=seed)
        tuning, seen = AttributeTuning(env), []
        try:
            if factor is not None:
                tuning.assign({name: factor * (tuning.read(name) or 1.0)})
            for action in _arbitrary(command):
                value, reward, terminated, truncated, _ = env.step(action)
                reading.write(value, row := np.empty(reading.width))
                seen.append((row.tobytes(), repr(reward), bool(terminated)))
                if terminated or truncated:
                    break
        finally:
            tuning.undo()
        return seen

    unchanged = trace(None)
    return any(trace(factor) != unchanged for factor in (2.0, 1e-3))
