"""Changing a MuJoCo model's parameters so that what depends on them follows, and nothing else does."""

import copy
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from situated.worlds.mujoco.parameters import Term, array_of, label
from situated.worlds.tuning import Tuning

UNSTABLE = [int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{what}")) for what in ("QPOS", "QVEL", "QACC", "CTRL")]
"""The places in `MjData.warning` that count a blow-up."""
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


def _computed(model: Any) -> list[Any]:
    """On a copy, since `mj_setConst` also puts back what `reset` may have moved, such as a constraint's anchor."""
    scratch = copy.copy(model)
    mujoco.mj_setConst(scratch, mujoco.MjData(scratch))
    return _derived(scratch)


class ModelTuning(Tuning):
    """Changes to one model. A body keeps its shape, so its inertia goes with its mass."""

    def __init__(self, model: Any, terms: Mapping[str, Term]) -> None:
        super().__init__()
        self._model, self._terms = model, terms
        self._gravity = model.opt.gravity.copy()
        self._entries: dict[str, tuple[Any, Any]] = {}
        self._constants: list[tuple[Any, Any]] = []
        """Each as the environment had it, and as it would be computed, before any change."""
        has_muscles = (model.actuator_gaintype == mujoco.mjtGain.mjGAIN_MUSCLE).any()
        gears_count = has_muscles or np.any(getattr(model, "actuator_armature", 0))
        self._sources = ("mass", "gear") if gears_count else ("mass",)

    def _get(self, name: str) -> float:
        if name == "gravity":
            return float(self._model.opt.gravity @ self._down)
        term = self._terms[name]
        return float(np.ravel(array_of(self._model, term.array)[term.index])[0])

    @property
    def _down(self) -> Any:
        return self._gravity / np.linalg.norm(self._gravity) if self._gravity.any() else np.array([0.0, 0.0, -1.0])

    def _write(self, values: Mapping[str, Any]) -> None:
        model, derives = self._model, any(name.startswith(self._sources) for name in values)
        if derives and not self._constants:
            self._constants = list(zip(_derived(model), _computed(model), strict=True))
        for name, value in values.items():
            if name == "gravity":
                model.opt.gravity[:] = self._gravity if value == self._originals[name] else value * self._down
            else:
                self._write_term(name, value)
        if derives:
            self._derive()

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
        sources = [(name, own) for name, own in self._originals.items() if name.startswith(self._sources)]
        is_changed = any(self._get(name) != own for name, own in sources)
        news = _computed(self._model) if is_changed else [old for _, old in self._constants]
        for (holder, name), (own, old), new in zip(_derived_places(self._model), self._constants, news, strict=True):
            ratio = np.divide(new, old, out=np.ones_like(new), where=old != 0)
            setattr(holder, name, np.where(own == old, new, own * ratio))
