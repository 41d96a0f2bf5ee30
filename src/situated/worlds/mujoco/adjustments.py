"""Parameters that are laid over a model's own numbers: a payload, a shifted centre of mass, motors and a slope."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import mujoco

from situated.worlds.mujoco.parameters import ADJUSTED_ARRAYS, driven_joint

Key = tuple[str, int]
"""A kind of adjustment, and its place in the arrays that it writes to."""


def field_of(model: Any, name: str) -> Any:
    return attrgetter(name)(model)


class Adjustments:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._values: dict[Key, float] = {}
        self._beneath: dict[str, Any] = {}
        """The arrays that have been written to, as they were."""

    def _own(self, key: Key) -> float:
        kind, index = key
        if kind in ("kp", "kd"):
            return float(-self._model.actuator_biasprm[index, 1 if kind == "kp" else 2])
        return float(kind == "strength")

    def value(self, key: Key) -> float:
        if key in self._values:
            return self._values[key]
        with self.lifted():
            return self._own(key)

    @contextmanager
    def lifted(self, news: Mapping[Key, float] | None = None) -> Iterator[None]:
        """The model has its own numbers for the length of the block. Then these are laid on again, with the `news`."""
        for name, array in self._beneath.items():
            field_of(self._model, name)[:] = array
        try:
            yield
        finally:
            values = self._values | dict(news or {})
            self._values = {key: value for key, value in values.items() if value != self._own(key)}
            self._beneath = {
                name: field_of(self._model, name).copy() for kind, _ in self._values for name in ADJUSTED_ARRAYS[kind]
            }
            self._lay_on()

    def _lay_on(self) -> None:
        model, strengths = self._model, dict[int, float]()
        for (kind, index), value in self._values.items():
            if kind == "payload":  # a point mass, so the inertia stays
                model.body_mass[index] += value
            elif kind == "com":
                model.body_ipos.flat[index] += value
            elif kind == "slope":
                (x, y, z), angle = model.opt.gravity, math.radians(value)
                model.opt.gravity[:] = (
                    x * math.cos(angle) + z * math.sin(angle),
                    y,
                    z * math.cos(angle) - x * math.sin(angle),
                )
            elif kind == "kp":
                model.actuator_gainprm[index, 0], model.actuator_biasprm[index, 1] = value, -value
            elif kind == "kd":
                model.actuator_biasprm[index, 2] = -value
            else:
                strengths[index] = value
        for actuator, strength in strengths.items():
            _weaken(model, actuator, strength)
        drivers: dict[int | None, list[float]] = {}
        for actuator in range(len(model.actuator_trntype)) if strengths else []:
            drivers.setdefault(driven_joint(model, actuator), []).append(strengths.get(actuator, 1.0))
        for joint in drivers.keys() - {None}:
            model.jnt_actfrcrange[joint] *= max(drivers[joint])


def _weaken(model: Any, actuator: int, strength: float) -> None:
    """Its whole force: gain, bias and limit. A muscle's is its peak force, or the scale from which that follows."""
    for parameters in (model.actuator_gainprm[actuator], model.actuator_biasprm[actuator]):
        if model.actuator_gaintype[actuator] != mujoco.mjtGain.mjGAIN_MUSCLE:
            parameters[:3] *= strength
        else:
            parameters[2 if parameters[2] >= 0 else 3] *= strength
    model.actuator_forcerange[actuator] *= strength
