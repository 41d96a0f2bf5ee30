"""Parameters that are laid over a model's own numbers: a payload, a shifted centre of mass, motors and a slope."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats
from situated.worlds.mujoco.actuators import actuators_of, driven_joint, gain_kind, is_disabled
from situated.worlds.mujoco.compensation import Compensation, is_blind_to_slope
from situated.worlds.mujoco.level import Tilt
from situated.worlds.mujoco.parameters import ADJUSTED_ARRAYS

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
        self._compensation = Compensation(model)
        self._slope_is_a_force = is_blind_to_slope(model)
        """MuJoCo's compensation follows `opt.gravity`. Where it must not, the tilt acts as a force on each body."""

    @property
    def tilt(self) -> Tilt:
        return Tilt.of(self._values.get(("slope", 0), 0.0))

    def gravity(self) -> Floats:
        """What the bodies feel, in the model's axes."""
        gravity = np.array(self._model.opt.gravity)
        return self.tilt.in_ground_axes(gravity) if self._slope_is_a_force else gravity

    def steady_forces(self) -> Floats:
        """What whoever steps the model must apply to each body, at its centre of mass. It is nearly always zero."""
        return np.outer(self._model.body_mass, self.gravity() - self._model.opt.gravity)

    def _own(self, key: Key) -> float:
        kind, index = key
        if kind in ("kp", "kd"):
            return float(-self._model.actuator_biasprm[index, 1 if kind == "kp" else 2])
        if kind == "gravcomp":
            return float(self._compensation.shares[index])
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
        model = self._model
        gravity_ratio = self._compensation.gravity_ratio()
        strengths: dict[int, float] = {}
        shares: dict[int, float] = {}
        for (kind, index), value in self._values.items():
            if kind == "payload":  # a point mass, so the inertia stays
                model.body_mass[index] += value
            elif kind == "com":
                model.body_ipos.flat[index] += value
            elif kind == "slope":
                self._tilt_fields()
            elif kind == "kp":
                model.actuator_biasprm[index, 1] = -value
                if gain_kind(model, index) == "FIXED":  # a pid keeps its ki there
                    model.actuator_gainprm[index, 0] = value
            elif kind == "kd":
                model.actuator_biasprm[index, 2] = -value
            elif kind == "gravcomp":
                shares[index] = value
            else:
                strengths[index] = value
        for actuator, strength in strengths.items():
            _weaken(model, actuator, strength)
        if strengths:
            _weaken_shared_limits(model, strengths)
        self._compensation.hold(gravity_ratio, shares)

    def _tilt_fields(self) -> None:
        options = self._model.opt
        options.magnetic[:] = self.tilt.in_ground_axes(options.magnetic)
        if not self._slope_is_a_force:
            options.gravity[:] = self.tilt.in_ground_axes(options.gravity)


def _weaken_shared_limits(model: Any, strengths: Mapping[int, float]) -> None:
    """A joint's or a tendon's limit on all its actuators goes with the strongest of those that are on."""
    joints: dict[int, float] = {}
    tendons: dict[int, float] = {}
    for actuator in actuators_of(model):
        if is_disabled(model, actuator):
            continue
        strength, target = strengths.get(actuator, 1.0), int(model.actuator_trnid[actuator, 0])
        if driven_joint(model, actuator) is not None:
            joints[target] = max(strength, joints.get(target, 0.0))
        elif model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_TENDON and hasattr(model, "tendon_actfrcrange"):
            tendons[target] = max(strength, tendons.get(target, 0.0))
    for joint, strength in joints.items():
        model.jnt_actfrcrange[joint] *= strength
    for tendon, strength in tendons.items():
        model.tendon_actfrcrange[tendon] *= strength


def _weaken(model: Any, actuator: int, strength: float) -> None:
    """Its whole force: gain, bias and limit. A muscle's is its peak force, or the scale from which that follows."""
    for parameters in (model.actuator_gainprm[actuator], model.actuator_biasprm[actuator]):
        if model.actuator_gaintype[actuator] != mujoco.mjtGain.mjGAIN_MUSCLE:
            parameters[:3] *= strength
        else:
            parameters[2 if parameters[2] >= 0 else 3] *= strength
    model.actuator_forcerange[actuator] *= strength
