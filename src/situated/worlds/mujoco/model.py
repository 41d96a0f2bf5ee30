"""Changing a MuJoCo model's parameters so that what depends on them follows, and nothing else does."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import mujoco
import numpy as np

from situated.worlds.mujoco.adjustments import Adjustments
from situated.worlds.mujoco.parameters import ADJUSTED, Term, array_of, label
from situated.worlds.tuning import Tuning

_NEARLY_WEIGHTLESS = 1e-12
"""In place of no gravity at all, at which MuJoCo would switch its compensation off."""
_DERIVED = (
    *("body_subtreemass", "body_invweight0", "dof_M0", "dof_invweight0"),
    *("tendon_invweight0", "flexedge_invweight0", "actuator_acc0"),
)
_DERIVED_STATISTICS = ("meaninertia", "meanmass")


def state_names(model: Any) -> tuple[str, ...]:
    """For qpos and then qvel."""
    linear, turning, quaternion = ("_x", "_y", "_z"), ("_rx", "_ry", "_rz"), ("_qw", "_qx", "_qy", "_qz")
    endings = {
        int(mujoco.mjtJoint.mjJNT_FREE): (linear + quaternion, linear + turning),
        int(mujoco.mjtJoint.mjJNT_BALL): (quaternion, turning),
    }
    positions, speeds = [], []
    for joint in range(model.njnt):
        name, (own, moving) = (
            label(model.joint(joint), f"joint{joint}"),
            endings.get(model.jnt_type[joint], [[""]] * 2),
        )
        positions += [f"{name}{ending}" for ending in own]
        speeds += [f"{name}{ending}_dot" for ending in moving]
    return (*positions, *speeds)


def _derived(model: Any) -> list[Any]:
    """Copies of the solver's constants that depend on the masses and the gears."""
    return [np.copy(getattr(holder, name)) for holder, name in _derived_places(model)]


def _derived_places(model: Any) -> list[tuple[Any, str]]:
    return [*((model, name) for name in _DERIVED), *((model.stat, name) for name in _DERIVED_STATISTICS)]


def _set_up_again(model: Any) -> Any:
    """On a copy, since `mj_setConst` also puts back what `reset` may have moved, such as a constraint's anchor."""
    scratch = copy.copy(model)
    mujoco.mj_setConst(scratch, mujoco.MjData(scratch))
    return scratch


def _follow_centres_of_mass(model: Any) -> None:
    """MuJoCo keeps a body's bounding boxes about its centre of mass, and notes which frames coincide with that."""
    scratch = _set_up_again(model)
    for name in ("bvh_aabb", "body_sameframe", "geom_sameframe", "site_sameframe"):
        getattr(model, name)[:] = getattr(scratch, name)


class ModelTuning(Tuning):
    """Changes to one model. A body keeps its shape, so its inertia goes with its mass."""

    def __init__(self, model: Any, terms: Mapping[str, Term], *, derives: bool = True) -> None:
        """Unless it `derives`, whoever steps the model brings the solver's constants up to date."""
        super().__init__()
        self.adjustments = Adjustments(model)
        self._derives = derives
        self._model, self._terms = model, terms
        self._gravity = model.opt.gravity.copy()
        self._entries: dict[str, tuple[Any, Any]] = {}
        self._constants: list[tuple[Any, Any]] = []
        """Each as the environment had it, and as it would be computed, before any change."""
        has_muscles = (model.actuator_gaintype == mujoco.mjtGain.mjGAIN_MUSCLE).any()
        gears_count = has_muscles or np.any(getattr(model, "actuator_armature", 0))
        self.sources = ("mass", "payload", "com_", "armature", *(["gear"] if gears_count else []))
        """How the names begin of the parameters that the solver's constants depend on."""

    def _get(self, name: str) -> float:
        if name != "gravity" and self._terms[name].array == ADJUSTED:
            return self.adjustments.value(self._terms[name].index)
        with self.adjustments.lifted() if name.startswith(("mass", "gravity")) else nullcontext():
            if name == "gravity":
                return float(self._model.opt.gravity @ self._down)
            return float(np.ravel(array_of(self._model, self._terms[name].array)[self._terms[name].index])[0])

    @property
    def _down(self) -> Any:
        return self._gravity / np.linalg.norm(self._gravity) if self._gravity.any() else np.array([0.0, 0.0, -1.0])

    def _write(self, values: Mapping[str, Any]) -> None:
        model, derives = self._model, self._derives and any(name.startswith(self.sources) for name in values)
        if derives and not self._constants:
            self._constants = list(zip(_derived(model), _derived(_set_up_again(model)), strict=True))
        adjusted = {name for name in values.keys() - {"gravity"} if self._terms[name].array == ADJUSTED}
        with self.adjustments.lifted({self._terms[name].index: values[name] for name in adjusted}):
            for name, value in values.items():
                if name == "gravity":
                    self._write_gravity(value)
                elif name not in adjusted:
                    self._write_term(name, value)
        if self._derives and any(name.startswith("com_") for name in values):
            _follow_centres_of_mass(model)
        if derives:
            self._derive()

    def _write_gravity(self, strength: float) -> None:
        if strength == self._originals["gravity"]:
            self._model.opt.gravity[:] = self._gravity
        elif strength == 0 and self._model.body_gravcomp.any():
            self._model.opt.gravity[:] = _NEARLY_WEIGHTLESS * self._down
        else:
            self._model.opt.gravity[:] = strength * self._down

    def _write_term(self, name: str, value: float) -> None:
        model, term, original = self._model, self._terms[name], self._originals[name]
        array = array_of(model, term.array)
        inertia = model.body_inertia[term.index].copy() if term.array == "body_mass" else None
        entries, inertia = self._entries.setdefault(name, (np.copy(array[term.index]), inertia))
        # The axes of one term part ways only where this episode's reset has drawn them apart.
        ratios = entries / original if original else 1.0
        array[term.index] = entries if value == original else value * ratios
        if inertia is not None:
            model.body_inertia[term.index] = inertia * (value / original)

    def _derive(self) -> None:
        """A constant that the environment left out of date moves in proportion, so a small change stays small."""
        sources = [(name, own) for name, own in self._originals.items() if name.startswith(self.sources)]
        is_changed = any(self._get(name) != own for name, own in sources)
        news = _derived(_set_up_again(self._model)) if is_changed else [old for _, old in self._constants]
        for (holder, name), (own, old), new in zip(_derived_places(self._model), self._constants, news, strict=True):
            ratio = np.divide(new, old, out=np.ones_like(new), where=old != 0)
            setattr(holder, name, np.where(own == old, new, own * ratio))
