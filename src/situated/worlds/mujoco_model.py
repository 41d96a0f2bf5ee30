"""The named parameters of a MuJoCo model, and how to change them so that all that depends on them follows."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import mujoco
import numpy as np

from situated.worlds.gym_physics import Tuning

_STATISTICS = ("meaninertia", "meanmass", "meansize", "extent", "center")


def _label(element: Any, fallback: object) -> str:
    """A dot would end the name in a study's path."""
    return str(element.name or fallback).replace(".", "_")


def _joint_freedoms(model: Any, joint: int) -> Any:
    return np.flatnonzero(model.dof_jntid == joint)


def places(model: Any) -> dict[str, tuple[str, Any]]:
    """Each parameter with the model's array that holds it, and its index there."""
    found: dict[str, tuple[str, Any]] = {}

    def add(group: str, label: str, array: str, index: Any) -> None:
        name = f"{group}_{label}"
        found[f"{name}_{len(found)}" if name in found else name] = array, index

    for body in range(1, model.nbody):
        if model.body_mass[body] > 0 and model.body_weldid[body]:
            add("mass", _label(model.body(body), body), "body_mass", body)
    for geom in range(model.ngeom):
        add("friction", _label(model.geom(geom), geom), "geom_friction", (geom, 0))
    for pair in range(model.npair):
        add("friction", _label(model.pair(pair), f"pair{pair}"), "pair_friction", (pair, slice(0, 2)))
    for joint in range(model.njnt):
        add("damping", _label(model.joint(joint), joint), "dof_damping", _joint_freedoms(model, joint))
    for number, gear in enumerate(model.actuator_gear):
        on_joint = model.actuator_trntype[number] == mujoco.mjtTrn.mjTRN_JOINT
        joint_name = model.joint(model.actuator_trnid[number, 0]).name if on_joint else ""
        if gear[0] and not gear[1:].any():
            add("gear", _label(model.actuator(number), joint_name or number), "actuator_gear", (number, 0))
    return found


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
            _label(model.joint(joint), f"joint{joint}"),
            endings.get(model.jnt_type[joint], [[""]] * 2),
        )
        positions += [f"{name}{ending}" for ending in own]
        speeds += [f"{name}{ending}_dot" for ending in moving]
    return (*positions, *speeds)


@cache
def _real_arrays() -> tuple[str, ...]:
    """Those that `mj_setConst` might write."""
    empty = mujoco.MjModel.from_xml_string("<mujoco/>")
    return tuple(name for name in dir(empty) if getattr(getattr(empty, name), "dtype", None) == np.float64)


class ModelTuning(Tuning):
    """Changes to one model. A body keeps its shape, so its inertia goes with its mass."""

    def __init__(self, env: Any, places: Mapping[str, tuple[str, Any]]) -> None:
        super().__init__(env)
        self._model, self._places = env.unwrapped.model, places
        self._gravity = self._model.opt.gravity.copy()
        self._entries: dict[str, tuple[Any, Any]] = {}
        self._derived: list[tuple[Any, str, Any]] = []

    def _get(self, name: str) -> float:
        if name == "gravity":
            return float(self._model.opt.gravity @ self._down)
        array, index = self._places[name]
        return float(np.ravel(getattr(self._model, array)[index])[0])

    @property
    def _down(self) -> Any:
        return self._gravity / np.linalg.norm(self._gravity) if self._gravity.any() else np.array([0.0, 0.0, -1.0])

    def _write(self, values: Mapping[str, Any]) -> None:
        model = self._model
        for name, value in values.items():
            is_back = value == self._originals[name]
            if name == "gravity":
                model.opt.gravity[:] = self._gravity if is_back else value * self._down
                continue
            array, index = self._places[name]
            inertia = model.body_inertia[index].copy() if array == "body_mass" else None
            entry, inertia = self._entries.setdefault(name, (np.copy(getattr(model, array)[index]), inertia))
            getattr(model, array)[index] = entry if is_back else value
            if inertia is not None:
                model.body_inertia[index] = inertia * (value / entry)
        has_muscles = (model.actuator_gaintype == mujoco.mjtGain.mjGAIN_MUSCLE).any()
        sources = ("mass", "gear") if has_muscles else ("mass",)
        if any(name.startswith(sources) for name in values):
            self._derive(
                any(self._get(name) != own for name, own in self._originals.items() if name.startswith(sources))
            )

    def _derive(self, is_changed: bool) -> None:
        """Put back the solver's constants as the environment had them, and compute new ones if need be."""
        model = self._model
        for holder, name, value in self._derived:
            setattr(holder, name, value)
        self._derived = []
        if is_changed:
            held = [(model, name) for name in _real_arrays()] + [(model.stat, name) for name in _STATISTICS]
            before = [(holder, name, np.copy(getattr(holder, name))) for holder, name in held]
            mujoco.mj_setConst(model, mujoco.MjData(model))  # on the episode's own data this would disturb it
            self._derived = [each for each in before if not np.array_equal(getattr(each[0], each[1]), each[2])]
