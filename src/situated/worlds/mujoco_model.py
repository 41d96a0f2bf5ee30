"""The named parameters of a MuJoCo model, and how to change them so that all that depends on them follows."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import mujoco
import numpy as np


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


class ModelTuning:
    """Changes to one model, which would otherwise survive `reset` and compound."""

    def __init__(self, model: Any, places: Mapping[str, tuple[str, Any]]) -> None:
        self._model, self._places = model, places
        arrays = {"body_mass", "body_inertia", *(array for array, _ in places.values())}
        self._saved = {array: getattr(model, array).copy() for array in arrays}
        self._gravity = model.opt.gravity.copy()

    @cached_property
    def _scratch(self) -> Any:
        return mujoco.MjData(self._model)

    def read(self, name: str) -> float:
        if name == "gravity":
            return float(self._model.opt.gravity @ self._down)
        array, index = self._places[name]
        return float(np.ravel(getattr(self._model, array)[index])[0])

    @property
    def _down(self) -> Any:
        return self._gravity / np.linalg.norm(self._gravity) if self._gravity.any() else np.array([0.0, 0.0, -1.0])

    def assign(self, values: Mapping[str, float]) -> None:
        """A body keeps its shape, so its inertia goes with its mass."""
        new, gravity = {array: saved.copy() for array, saved in self._saved.items()}, self._gravity
        for name, value in values.items():
            if name == "gravity":
                gravity = gravity if value == gravity @ self._down else value * self._down
                continue
            array, index = self._places[name]
            if value != np.ravel(self._saved[array][index])[0]:
                new[array][index] = value
                if array == "body_mass":
                    new["body_inertia"][index] *= value / self._saved[array][index]
        self._model.opt.gravity[:] = gravity
        changed = [array for array in new if not np.array_equal(getattr(self._model, array), new[array])]
        for array in changed:
            getattr(self._model, array)[:] = new[array]
        if changed:  # on the episode's own data this would disturb it
            mujoco.mj_setConst(self._model, self._scratch)

    def undo(self) -> None:
        self.assign({})
