"""Changing a MuJoCo model's parameters so that what depends on them follows, and nothing else does."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import mujoco
import numpy as np

from situated.core.arrays import Floats
from situated.worlds.mujoco.adjustments import Adjustments, get_field
from situated.worlds.mujoco.parameters import ADJUSTED, Term, label_element
from situated.worlds.tuning import Tuning

_NEARLY_WEIGHTLESS = 1e-12
"""The gravity that stands in for none at all, at which MuJoCo would switch its compensation off."""

# The solver's constants that depend on the masses and the gears, in the model itself and in its statistics.
_CONSTANT_ARRAYS = (
    "body_subtreemass",
    "body_invweight0",
    "dof_M0",
    "dof_invweight0",
    "tendon_invweight0",
    "flexedge_invweight0",
    "actuator_acc0",
)
_CONSTANT_STATISTICS = ("meaninertia", "meanmass")

_LINEAR_SUFFIXES = ("_x", "_y", "_z")
_ANGULAR_SUFFIXES = ("_rx", "_ry", "_rz")
_QUATERNION_SUFFIXES = ("_qw", "_qx", "_qy", "_qz")


def name_state_channels(model: Any) -> tuple[str, ...]:
    """Name the channels of qpos and then those of qvel."""
    positions = []
    speeds = []
    for joint in range(model.njnt):
        name = label_element(model.joint(joint), f"joint{joint}")
        position_suffixes, speed_suffixes = _list_suffixes(int(model.jnt_type[joint]))
        positions += [f"{name}{suffix}" for suffix in position_suffixes]
        speeds += [f"{name}{suffix}_dot" for suffix in speed_suffixes]
    return (*positions, *speeds)


def _list_suffixes(joint_type: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Give what tells a joint's channels apart, in qpos and in qvel."""
    if joint_type == int(mujoco.mjtJoint.mjJNT_FREE):
        return _LINEAR_SUFFIXES + _QUATERNION_SUFFIXES, _LINEAR_SUFFIXES + _ANGULAR_SUFFIXES
    if joint_type == int(mujoco.mjtJoint.mjJNT_BALL):
        return _QUATERNION_SUFFIXES, _ANGULAR_SUFFIXES
    return ("",), ("",)


def _locate_constants(model: Any) -> list[tuple[Any, str]]:
    """List the solver's constants, each as the object that holds it and its name there."""
    arrays = [(model, name) for name in _CONSTANT_ARRAYS]
    statistics = [(model.stat, name) for name in _CONSTANT_STATISTICS]
    return arrays + statistics


def _copy_constants(model: Any) -> list[Any]:
    """Copy the solver's constants, in the order of `_locate_constants`."""
    return [np.copy(getattr(holder, name)) for holder, name in _locate_constants(model)]


def _recompute_on_copy(model: Any) -> Any:
    """Give a copy of the model with its constants worked out again.

    It is a copy because `mj_setConst` also puts back what `reset` may have moved, such as a constraint's anchor.
    """
    scratch = copy.copy(model)
    mujoco.mj_setConst(scratch, mujoco.MjData(scratch))
    return scratch


def _follow_centres_of_mass(model: Any) -> None:
    """Update what MuJoCo keeps about each centre of mass: bounding boxes, and which frames coincide with it."""
    scratch = _recompute_on_copy(model)
    for name in ("bvh_aabb", "body_sameframe", "geom_sameframe", "site_sameframe"):
        getattr(model, name)[:] = getattr(scratch, name)


class _OriginalTerm(NamedTuple):
    """A term's values before its first change."""

    entries: Any
    inertia: Any
    """The body's inertia if the term is a mass, and otherwise None."""


class _OriginalConstant(NamedTuple):
    """One of the solver's constants before any change. The two differ if the environment left it out of date."""

    stored: Any
    computed: Any


def direction_of_gravity(gravity: Floats) -> Floats:
    """Give gravity as a unit vector. Without gravity, down is along the model's negative z."""
    if not gravity.any():
        return np.array([0.0, 0.0, -1.0])
    return np.asarray(gravity / np.linalg.norm(gravity))


class ModelTuning(Tuning):
    """Changes to one model's parameters. A body keeps its shape, so its inertia goes with its mass.

    Args:
        model: The `MjModel`, which is changed in place.
        terms: Where each parameter is in the model. "gravity" is a parameter too, though it has no term.
        updates_constants: False if whoever steps the model brings the solver's constants up to date.
    """

    def __init__(self, model: Any, terms: Mapping[str, Term], *, updates_constants: bool = True) -> None:
        super().__init__()
        self.adjustments = Adjustments(model)
        self._model = model
        self._terms = terms
        self._updates_constants = updates_constants
        self._original_gravity = model.opt.gravity.copy()
        self._original_terms: dict[str, _OriginalTerm] = {}
        self._original_constants: list[_OriginalConstant] = []
        self._constants_depend_on: tuple[str, ...] = ("mass", "payload", "com_", "armature")
        """The name prefixes of the parameters that the solver's constants depend on."""
        has_muscles = (model.actuator_gaintype == mujoco.mjtGain.mjGAIN_MUSCLE).any()
        if has_muscles or np.any(getattr(model, "actuator_armature", 0)):
            self._constants_depend_on += ("gear",)

    def read_all(self) -> dict[str, float]:
        """Give the value of every parameter, with gravity first."""
        return {name: self.read(name) for name in ("gravity", *self._terms)}

    def affects_constants(self, name: str) -> bool:
        """Whether the solver's constants depend on a parameter."""
        return name.startswith(self._constants_depend_on)

    @property
    def _down(self) -> Floats:
        """The direction of the model's own gravity, or -z if it has none."""
        return direction_of_gravity(self._original_gravity)

    def _get(self, name: str) -> float:
        if name == "gravity":
            with self.adjustments.lifted():  # A slope would have tilted it.
                return float(self._model.opt.gravity @ self._down)
        term = self._terms[name]
        if term.field == ADJUSTED:
            return self.adjustments.read(term.index)
        if name.startswith("mass"):
            with self.adjustments.lifted():  # A payload would have been added to it.
                return self._read_term(term)
        return self._read_term(term)

    def _read_term(self, term: Term) -> float:
        entries = get_field(self._model, term.field)[term.index]
        return float(np.ravel(entries)[0])

    def _write(self, values: Mapping[str, Any]) -> None:
        moves_constants = self._updates_constants and any(self.affects_constants(name) for name in values)
        if moves_constants and not self._original_constants:
            self._save_constants()
        adjusted_names = {name for name in values.keys() - {"gravity"} if self._terms[name].field == ADJUSTED}
        adjusted_values = {self._terms[name].index: values[name] for name in adjusted_names}
        with self.adjustments.lifted(adjusted_values):
            for name, value in values.items():
                if name == "gravity":
                    self._write_gravity(value)
                elif name not in adjusted_names:
                    self._write_term(name, value)
        if self._updates_constants and any(name.startswith("com_") for name in values):
            _follow_centres_of_mass(self._model)
        if moves_constants:
            self._update_constants()

    def _write_gravity(self, strength: float) -> None:
        """Set gravity's strength, in m/s², along its original direction."""
        if strength == self._originals["gravity"]:
            self._model.opt.gravity[:] = self._original_gravity
        elif strength == 0 and self._model.body_gravcomp.any():
            self._model.opt.gravity[:] = _NEARLY_WEIGHTLESS * self._down
        else:
            self._model.opt.gravity[:] = strength * self._down

    def _write_term(self, name: str, value: float) -> None:
        """Set a term's entries in the model's own arrays, and scale a body's inertia with its mass."""
        model = self._model
        term = self._terms[name]
        array = get_field(model, term.field)
        if name not in self._original_terms:
            inertia = model.body_inertia[term.index].copy() if term.field == "body_mass" else None
            self._original_terms[name] = _OriginalTerm(np.copy(array[term.index]), inertia)
        original = self._original_terms[name]
        original_value = self._originals[name]
        if value == original_value:
            array[term.index] = original.entries
        elif original_value:
            # The axes of one term part ways only where this episode's reset has drawn them apart.
            array[term.index] = value * (original.entries / original_value)
        else:
            array[term.index] = value
        if original.inertia is not None:
            model.body_inertia[term.index] = original.inertia * (value / original_value)

    def _save_constants(self) -> None:
        stored = _copy_constants(self._model)
        computed = _copy_constants(_recompute_on_copy(self._model))
        self._original_constants = [_OriginalConstant(*pair) for pair in zip(stored, computed, strict=True)]

    def _update_constants(self) -> None:
        """Bring the solver's constants up to date.

        A constant that the environment left out of date moves in proportion, so a small change stays small.
        """
        sources = [name for name in self._originals if self.affects_constants(name)]
        if any(self._get(name) != self._originals[name] for name in sources):
            new_constants = _copy_constants(_recompute_on_copy(self._model))
        else:
            new_constants = [original.computed for original in self._original_constants]
        places = _locate_constants(self._model)
        for (holder, name), original, new in zip(places, self._original_constants, new_constants, strict=True):
            ratio = np.divide(new, original.computed, out=np.ones_like(new), where=original.computed != 0)
            was_up_to_date = original.stored == original.computed
            setattr(holder, name, np.where(was_up_to_date, new, original.stored * ratio))
