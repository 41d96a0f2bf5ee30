"""Parameters that are laid over a model's own values: a payload, a shifted centre of mass, motors and a slope."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, NamedTuple

import mujoco
import numpy as np

from situated.core.arrays import Floats
from situated.worlds.mujoco.actuators import find_driven_joint, is_disabled, list_actuators, name_gain_kind
from situated.worlds.mujoco.compensation import Compensation, is_blind_to_slope
from situated.worlds.mujoco.level import Tilt

_TENDON_LIMITS = ("tendon_actfrcrange",) if hasattr(mujoco.MjModel, "tendon_actfrcrange") else ()
"""The field of tendons' force limits. An environment may run on a MuJoCo that has none."""

ADJUSTED_FIELDS = {
    "payload": ("body_mass",),
    "com": ("body_ipos",),
    "slope": ("opt.gravity", "opt.magnetic"),
    "gravcomp": ("body_gravcomp",),
    "kp": ("actuator_gainprm", "actuator_biasprm"),
    "kd": ("actuator_gainprm", "actuator_biasprm"),
    "strength": ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange", "jnt_actfrcrange", *_TENDON_LIMITS),
}
"""The model's fields that each kind of adjustment writes to."""

# Columns of `actuator_biasprm` that hold a servo's gains, negated.
_KP_COLUMN = 1
_KD_COLUMN = 2

# Columns of a muscle's gain and bias. A negative peak force means that the force follows from the scale.
_MUSCLE_PEAK_FORCE = 2
_MUSCLE_SCALE = 3


class Adjustment(NamedTuple):
    """One parameter that is laid over a model."""

    kind: str
    """A key of `ADJUSTED_FIELDS`."""
    place: int
    """The id of its body or actuator. For a centre of mass, the index in the flattened `body_ipos`."""


SLOPE = Adjustment("slope", 0)


def get_field(model: Any, name: str) -> Any:
    """Give a field of a model, by a name such as "body_mass" or "opt.gravity"."""
    return attrgetter(name)(model)


class Adjustments:
    """The adjustments that are laid over one model, with the model's own values beneath them."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._values: dict[Adjustment, float] = {}
        self._unadjusted_fields: dict[str, Any] = {}
        """Copies of the fields that have been written to, as they were."""
        self._compensation = Compensation(model)
        self._slope_is_a_force = is_blind_to_slope(model)
        """MuJoCo's compensation follows `opt.gravity`. Where it must not, the tilt acts as a force on each body."""

    @property
    def tilt(self) -> Tilt:
        """The present slope."""
        return Tilt.from_degrees(self._values.get(SLOPE, 0.0))

    def gravity(self) -> Floats:
        """Give the gravity that the bodies feel, in the model's axes and in m/s²."""
        gravity = np.array(self._model.opt.gravity)
        if self._slope_is_a_force:
            return self.tilt.to_ground_axes(gravity)
        return gravity

    def steady_forces(self) -> Floats:
        """Give the forces that whoever steps the model must apply at the centres of mass, as (bodies, 3) in newtons.

        They are zero unless a slope has to act as a force.
        """
        return np.outer(self._model.body_mass, self.gravity() - self._model.opt.gravity)

    def read(self, adjustment: Adjustment) -> float:
        """Give an adjustment's present value."""
        if adjustment in self._values:
            return self._values[adjustment]
        with self.lifted():
            return self._read_neutral(adjustment)

    def _read_neutral(self, adjustment: Adjustment) -> float:
        """Give the value at which an adjustment changes nothing. The adjustments must have been lifted."""
        kind, place = adjustment
        if kind == "kp":
            return float(-self._model.actuator_biasprm[place, _KP_COLUMN])
        if kind == "kd":
            return float(-self._model.actuator_biasprm[place, _KD_COLUMN])
        if kind == "gravcomp":
            return float(self._compensation.nominal_shares[place])
        if kind == "strength":
            return 1.0
        return 0.0

    @contextmanager
    def lifted(self, changes: Mapping[Adjustment, float] | None = None) -> Iterator[None]:
        """Give the model its own values for the length of the block, and then adjust it again, with any `changes`."""
        for name, unadjusted in self._unadjusted_fields.items():
            get_field(self._model, name)[:] = unadjusted
        try:
            yield
        finally:
            values = dict(self._values)
            if changes:
                values.update(changes)
            self._values = {key: value for key, value in values.items() if value != self._read_neutral(key)}
            self._save_fields()
            self._apply()

    def _save_fields(self) -> None:
        """Copy the fields that the adjustments are about to write to."""
        self._unadjusted_fields = {}
        for adjustment in self._values:
            for name in ADJUSTED_FIELDS[adjustment.kind]:
                self._unadjusted_fields[name] = get_field(self._model, name).copy()

    def _apply(self) -> None:
        """Write the adjustments into the model. Strength and compensation come last, since they scale the others."""
        model = self._model
        gravity_ratio = self._compensation.measure_gravity_ratio()
        strengths: dict[int, float] = {}
        compensated_shares: dict[int, float] = {}
        for (kind, place), value in self._values.items():
            if kind == "payload":  # It is a point mass, so the inertia stays.
                model.body_mass[place] += value
            elif kind == "com":
                model.body_ipos.flat[place] += value
            elif kind == "slope":
                self._tilt_fields()
            elif kind == "kp":
                model.actuator_biasprm[place, _KP_COLUMN] = -value
                if name_gain_kind(model, place) == "FIXED":  # A pid keeps its ki there.
                    model.actuator_gainprm[place, 0] = value
            elif kind == "kd":
                model.actuator_biasprm[place, _KD_COLUMN] = -value
            elif kind == "gravcomp":
                compensated_shares[place] = value
            else:
                strengths[place] = value
        for actuator, strength in strengths.items():
            _scale_actuator(model, actuator, strength)
        if strengths:
            _scale_shared_limits(model, strengths)
        self._compensation.hold_nominal(gravity_ratio, compensated_shares)

    def _tilt_fields(self) -> None:
        """Turn the magnetic field into the ground's axes, and gravity too unless the slope acts as a force."""
        options = self._model.opt
        options.magnetic[:] = self.tilt.to_ground_axes(options.magnetic)
        if not self._slope_is_a_force:
            options.gravity[:] = self.tilt.to_ground_axes(options.gravity)


def _scale_actuator(model: Any, actuator: int, strength: float) -> None:
    """Scale an actuator's whole force: its gain, its bias and its limit."""
    is_muscle = model.actuator_gaintype[actuator] == mujoco.mjtGain.mjGAIN_MUSCLE
    for parameters in (model.actuator_gainprm[actuator], model.actuator_biasprm[actuator]):
        if not is_muscle:
            parameters[:3] *= strength
        elif parameters[_MUSCLE_PEAK_FORCE] >= 0:
            parameters[_MUSCLE_PEAK_FORCE] *= strength
        else:
            parameters[_MUSCLE_SCALE] *= strength
    model.actuator_forcerange[actuator] *= strength


def _scale_shared_limits(model: Any, strengths: Mapping[int, float]) -> None:
    """Scale each joint's and tendon's limit on all its actuators, by the strongest of those that are switched on."""
    joint_strengths: dict[int, float] = {}
    tendon_strengths: dict[int, float] = {}
    for actuator in list_actuators(model):
        if is_disabled(model, actuator):
            continue
        strength = strengths.get(actuator, 1.0)
        target = int(model.actuator_trnid[actuator, 0])
        if find_driven_joint(model, actuator) is not None:
            joint_strengths[target] = max(strength, joint_strengths.get(target, 0.0))
        elif model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_TENDON and hasattr(model, "tendon_actfrcrange"):
            tendon_strengths[target] = max(strength, tendon_strengths.get(target, 0.0))
    for joint, strength in joint_strengths.items():
        model.jnt_actfrcrange[joint] *= strength
    for tendon, strength in tendon_strengths.items():
        model.tendon_actfrcrange[tendon] *= strength
