"""What a study's names for a MuJoCo model's parameters and bodies mean, and which values they may take.

A part is one parameter of one element, such as `damping_hip`. It has a term for each distinct value that it holds.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import mujoco
import numpy as np

from situated.core.errors import InputError, unknown_name_error
from situated.worlds.mujoco import compensation
from situated.worlds.mujoco.adjustments import ADJUSTED_FIELDS, get_field
from situated.worlds.mujoco.level import WorldSensors
from situated.worlds.mujoco.parameters import ADJUSTED, Term, find_terms, list_movable_bodies

GEAR_OF_A_SERVO = (
    "changes the gear of a servo. MuJoCo measures a servo's position and speed through its gear, so that moves its "
    "set point, and does not just make it weaker or stronger. For that, change strength."
)

_GROUPS = ("mass", "friction", "damping", "gear", "armature", "frictionloss", "strength", "kp", "kd", "gravcomp")
"""Names that stand for that parameter of every part."""
_NEVER_NEGATIVE = ("friction", "damping", "armature", "strength", "kp", "kd", "payload")
"""The name prefixes of the parameters that may be zero, but not less."""


class ParameterCatalogue:
    """A model's tunable parameters, and the bodies that can be pushed.

    Args:
        model: The `MjModel`. The catalogue does not keep it, and serves any model that it `fits`.
        joints: The robot's joints, by which its base is found. By default, those that have actuators.
    """

    def __init__(self, model: Any, joints: Sequence[int] = ()) -> None:
        self.terms = find_terms(model, joints)
        self.servo_gears = _find_servo_gears(model, self.terms)
        """The terms that are the gear of a servo."""
        self._part_counts = _count_parts(model)
        self._compensates = bool(model.body_gravcomp.any())
        self._bodies = {model.body(body).name or str(body): body for body in list_movable_bodies(model)}
        self._nonzero_parts = _find_nonzero_parts(model, self.terms)
        self.find_members = cache(self._find_members)  # Each episode of a drawn arm asks again.

    def fits(self, model: Any) -> bool:
        """Whether a model has as many parts of each kind as the one that was catalogued."""
        return _count_parts(model) == self._part_counts

    def list_fields(self, names: Iterable[str]) -> list[str]:
        """List the model's fields that are written to when these terms, or "gravity", are changed."""
        fields = set()
        if self._compensates:
            fields.add("body_gravcomp")
        for name in names:
            if name == "gravity":
                fields.add("opt.gravity")
                continue
            term = self.terms[name]
            if term.field == ADJUSTED:
                fields.update(ADJUSTED_FIELDS[term.index.kind])
            elif term.field == "body_mass":
                fields.update(("body_mass", "body_inertia"))
            else:
                fields.add(term.field)
        return sorted(fields)

    def check(self, model: Any, name: str, value: float) -> None:
        """Refuse a value that a parameter cannot take, or whose effect on this model MuJoCo would get wrong."""
        _check_range(name, value)
        if name == "slope" and value:
            compensation.check_slope(model)
            WorldSensors(model).check_slope()
        if name.startswith("com_") and value:
            body = self.terms[name].index.place // 3
            compensation.check_shift(model, body)

    def find_body(self, name: str | None) -> int:
        """Give the id of the movable body that has this name, or of the first one if the name is None."""
        if not self._bodies:
            raise InputError("no body of this model can move, so no force can act on it.")
        if name is None:
            return min(self._bodies.values())
        if name not in self._bodies:
            raise unknown_name_error("body", name, self._bodies, most=len(self._bodies))
        return self._bodies[name]

    def _find_members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        """Give the terms that a study means by the name of a group, a part or a term.

        Args:
            name: Such as "mass", "mass_torso" or "gravity".
            to_set: True for `set`, and False for `scale`.

        Raises:
            InputError: If the name is unknown, or cannot be changed in that way.
        """
        if name.startswith("friction_") and name in self.terms:
            raise InputError(
                f"MuJoCo takes the larger friction of two touching geoms, so {name} alone may change nothing. "
                "Use friction, which changes them all."
            )
        if name == "gravity":
            return (name,)
        if name in _GROUPS:
            members = self._list_group(name)
        else:
            members = [member for member, term in self.terms.items() if name in (member, term.part)]
        if not members:
            raise unknown_name_error("parameter", name, self._list_names(), most=len(self.terms) + len(_GROUPS) + 1)
        names_one_term = name in self.terms and self.terms[name].part != name
        if not to_set or names_one_term:
            return tuple(members)
        settable = tuple(member for member in members if self.terms[member].is_settable)
        if not settable:
            raise InputError(f"{name} is a direction as well as a ratio, so no one value suits it. Use scale.")
        return settable

    def _list_names(self) -> list[str]:
        """List the groups and the parts that a study may name."""
        groups = [group for group in _GROUPS if self._list_group(group)]
        parts = [name for name, term in self.terms.items() if name == term.part and not name.startswith("friction_")]
        return [*groups, "gravity", *parts]

    def _list_group(self, group: str) -> list[str]:
        """List the terms in one of the groups."""
        members = [name for name in self.terms if name.startswith(f"{group}_")]
        if group == "damping":
            # A joint with no damping at all is one that floats the body.
            return [name for name in members if self.terms[name].part in self._nonzero_parts]
        return members


def _count_parts(model: Any) -> tuple[int, ...]:
    return model.nbody, model.ngeom, model.npair, model.nflex, model.nv, model.nu


def _find_nonzero_parts(model: Any, terms: Mapping[str, Term]) -> set[str]:
    """Find the parts for which the model itself holds any value other than zero."""
    parts = set()
    for term in terms.values():
        if term.field != ADJUSTED and np.any(get_field(model, term.field)[term.index]):
            parts.add(term.part)
    return parts


def _find_servo_gears(model: Any, terms: Mapping[str, Term]) -> set[str]:
    """Find the terms that are the gear of an actuator whose force depends on its position or speed."""
    has_affine_bias = model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE
    is_servo = has_affine_bias & model.actuator_biasprm[:, 1:3].any(axis=1)
    gear_rows = getattr(model, "actuator_outadr", np.arange(len(is_servo)))
    servo_rows = set(gear_rows[is_servo].tolist())
    return {name for name, term in terms.items() if term.field == "actuator_gear" and term.index[0] in servo_rows}


def _check_range(name: str, value: float) -> None:
    """Refuse a value that makes no physical sense for a parameter."""
    if name == "slope" and not abs(value) < 90:
        raise InputError(f"slope would be {value:g}, and must lie between -90 and 90 degrees.")
    if name.startswith("mass"):
        is_in_range = value > 0
        requirement = "a finite number above 0"
    elif name.startswith(_NEVER_NEGATIVE):
        is_in_range = value >= 0
        requirement = "a finite number 0 or more"
    else:
        is_in_range = True
        requirement = "a finite number"
    if not (math.isfinite(value) and is_in_range):
        raise InputError(f"{name} would be {value:g}, and must be {requirement}.")
