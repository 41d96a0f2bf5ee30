"""The named parameters of a MuJoCo model, and where in the model each one is."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from situated.core.errors import InputError, unknown
from situated.worlds.mujoco import compensation
from situated.worlds.mujoco.actuators import actuators_of, can_be_weakened, driven_joint, is_position_servo
from situated.worlds.mujoco.level import WorldSensors

_GROUPS = ("mass", "friction", "damping", "gear", "armature", "frictionloss", "strength", "kp", "kd", "gravcomp")
ADJUSTED = ""
"""In place of an array, for a parameter that `adjustments.py` lays over the model's own numbers."""
_TENDON_LIMITS = ("tendon_actfrcrange",) if hasattr(mujoco.MjModel, "tendon_actfrcrange") else ()
"""An environment may run on a MuJoCo that has none."""
ADJUSTED_ARRAYS = {
    "payload": ("body_mass",),
    "com": ("body_ipos",),
    "slope": ("opt.gravity", "opt.magnetic"),
    "gravcomp": ("body_gravcomp",),
    **dict.fromkeys(("kp", "kd"), ("actuator_gainprm", "actuator_biasprm")),
    "strength": ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange", "jnt_actfrcrange", *_TENDON_LIMITS),
}
"""What each kind of those writes to."""
GEAR_OF_A_SERVO = (
    "changes the gear of a servo. MuJoCo measures a servo's position and speed through its gear, so that moves its "
    "set point, and does not just make it weaker or stronger. For that, change strength."
)
_AXES = ("x", "y", "z", "rx", "ry", "rz")
_POWERS = ("quadratic", "cubic")


class Term(NamedTuple):
    """Entries of one of the model's arrays that hold the same number."""

    part: str
    """The parameter that it belongs to. A part's first term has the part's own name."""
    array: str
    index: Any
    is_settable: bool = True
    """Whether `set` gives it the value. `scale` multiplies every term."""


def label(element: Any, fallback: object) -> str:
    """A dot would end the name in a study's path."""
    return str(element.name or fallback).replace(".", "_")


def movable_bodies(model: Any) -> list[int]:
    """Not those that are fixed to the world or to a mocap body, which no force can move."""
    return [body for body in range(model.nbody) if model.body_dofnum[model.body_weldid[body]]]


def array_of(model: Any, name: str) -> Any:
    return getattr(model.opt if name == "o_friction" else model, name)


_Terms = dict[str, tuple[str, Any, bool]]
"""By the ending of each term's name: its array, its index there, and whether it is settable."""


def _by_axis(model: Any, array: str, indices: list[Any], axes: tuple[str, ...]) -> _Terms:
    """One term if all the axes agree, and otherwise one for each."""
    if len({array_of(model, array)[index] for index in indices}) == 1:
        return {"": (array, tuple(np.array(indices).reshape(len(indices), -1).T), True)}
    return {axis: (array, index, True) for axis, index in zip(("", *axes[1:]), indices, strict=False)}


def _damping(model: Any, joint: int) -> _Terms:
    freedoms = np.flatnonzero(model.dof_jntid == joint).tolist()
    axes = _AXES[-len(freedoms) :] if len(freedoms) > 1 else ("",)
    terms = _by_axis(model, "dof_damping", freedoms, axes)
    others: list[tuple[str, str, Any]] = [
        (f"{axis}_{power}".lstrip("_"), "dof_dampingpoly", (freedom, order))
        for axis, freedom in zip(axes, freedoms, strict=True)
        for order, power in enumerate(_POWERS)
    ]
    for number in range(len(model.actuator_trntype)):
        if driven_joint(model, number) == joint:  # an actuator may add damping of its own to its joint
            own = f"of_{label(model.actuator(number), number)}"
            others += [(own, "actuator_damping", number)]
            others += [(f"{own}_{power}", "actuator_dampingpoly", (number, at)) for at, power in enumerate(_POWERS)]
    return terms | {
        ending: (array, index, False)
        for ending, array, index in others
        if hasattr(model, array) and getattr(model, array)[index]
    }


def _gear(model: Any, actuator: int) -> _Terms:
    if hasattr(model, "actuator_outnum") and model.actuator_outnum[actuator] > 1:
        return {}  # one with several outputs has rows of gear that MuJoCo never reads
    row = model.actuator_outadr[actuator] if hasattr(model, "actuator_outadr") else actuator
    columns = np.flatnonzero(model.actuator_gear[row]).tolist()
    return {
        "" if column == columns[0] else _AXES[column]: ("actuator_gear", (row, column), columns == [0])
        for column in columns
    }


def _parts(model: Any, base: int | None) -> Iterator[tuple[str, _Terms]]:
    for body in movable_bodies(model):
        if model.body_mass[body] > 0:
            yield f"mass_{label(model.body(body), body)}", {"": ("body_mass", body, True)}
    for geom in range(model.ngeom):
        yield f"friction_{label(model.geom(geom), geom)}", {"": ("geom_friction", (geom, 0), True)}
    for pair in range(model.npair):
        terms = _by_axis(model, "pair_friction", [(pair, 0), (pair, 1)], ("", "across"))
        yield f"friction_{label(model.pair(pair), f'pair{pair}')}", terms
    for flex in range(model.nflex):
        yield f"friction_flex{flex}", {"": ("flex_friction", (flex, 0), True)}
    if model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_OVERRIDE:
        yield "friction_override", _by_axis(model, "o_friction", [0, 1], ("", "across"))
    for joint in range(model.njnt):
        yield f"damping_{label(model.joint(joint), joint)}", _damping(model, joint)
    for actuator in range(len(model.actuator_trntype)):
        joint_name = "" if (driven := driven_joint(model, actuator)) is None else model.joint(driven).name
        yield f"gear_{label(model.actuator(actuator), joint_name or actuator)}", _gear(model, actuator)
    yield from _later_parts(model, base)


def _later_parts(model: Any, base: int | None) -> Iterator[tuple[str, _Terms]]:
    for joint in np.flatnonzero(model.jnt_type != mujoco.mjtJoint.mjJNT_FREE).tolist():
        freedoms = np.flatnonzero(model.dof_jntid == joint).tolist()
        for name in ("armature", "frictionloss"):
            yield f"{name}_{label(model.joint(joint), joint)}", _by_axis(model, f"dof_{name}", freedoms, _AXES[3:])
    actuators = actuators_of(model)
    has_strength = all(can_be_weakened(model, actuator) for actuator in actuators)
    for actuator in actuators:
        joint_name = "" if (driven := driven_joint(model, actuator)) is None else model.joint(driven).name
        kinds = [
            *(["strength"] if has_strength else []),
            *(["kp", "kd"] if is_position_servo(model, actuator) else []),
        ]
        for kind in kinds:
            yield (
                f"{kind}_{label(model.actuator(actuator), joint_name or actuator)}",
                {"": (ADJUSTED, (kind, actuator), True)},
            )
    for body in np.flatnonzero(model.body_gravcomp * model.body_mass).tolist():
        yield f"gravcomp_{label(model.body(body), body)}", {"": (ADJUSTED, ("gravcomp", body), True)}
    yield "slope", {"": (ADJUSTED, ("slope", 0), True)}
    if base is not None:
        yield "payload", {"": (ADJUSTED, ("payload", base), True)}
        if not model.body_simple[base]:  # MuJoCo has no room for the coupling that a shift would give such a body
            yield from (
                (f"com_{name}", {"": (ADJUSTED, ("com", 3 * base + axis), True)}) for axis, name in enumerate("xyz")
            )


def first_link(model: Any, joints: Sequence[int] = ()) -> int | None:
    """The first body of the tree that has most of a robot's joints. A loose object or a door is another tree.

    The joints default to those that have actuators, or else to all that are not free.
    """
    driven = [joint for own in range(len(model.actuator_trntype)) if (joint := driven_joint(model, own)) is not None]
    own = list(joints) or driven or np.flatnonzero(model.jnt_type != mujoco.mjtJoint.mjJNT_FREE).tolist()
    tree = np.bincount(model.dof_treeid[model.jnt_dofadr[own]], minlength=1).argmax()
    return int(model.dof_bodyid[model.dof_treeid == tree][0]) if model.nv else None


def base_of(model: Any, joints: Sequence[int] = ()) -> int | None:
    """The body that carries a robot about: its first link, if that can do more than turn."""
    travels = (int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_SLIDE))
    first = first_link(model, joints)
    return first if np.isin(model.jnt_type[model.jnt_bodyid == first], travels).any() else None


class Parameters:
    """A model's tunable parameters, and the bodies that can be pushed."""

    def __init__(self, model: Any, joints: Sequence[int] = ()) -> None:
        self.terms: dict[str, Term] = {}
        parts = list(_parts(model, base_of(model, joints)))
        reserved = {name for name, _ in parts}
        for name, terms in parts:
            part = f"{name}_{len(self.terms)}" if name in self.terms else name
            for ending, place in terms.items():
                own = f"{part}_{ending}" if ending else part
                self.terms[f"{own}_{len(self.terms)}" if ending and own in reserved else own] = Term(part, *place)
        self._layout = layout_of(model)
        self._compensates = bool(model.body_gravcomp.any())
        self._bodies = {model.body(body).name or str(body): body for body in movable_bodies(model)}
        self._damped = {
            term.part for term in self.terms.values() if term.array and np.any(array_of(model, term.array)[term.index])
        }
        is_servo = (model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE) & model.actuator_biasprm[:, 1:3].any(
            axis=1
        )
        rows = set(getattr(model, "actuator_outadr", np.arange(len(is_servo)))[is_servo].tolist())
        self.servo_gears = {
            name for name, term in self.terms.items() if term.array == "actuator_gear" and term.index[0] in rows
        }

    def fields(self, names: Iterable[str]) -> list[str]:
        """The model's fields that changing those parameters writes to."""
        fields = {"body_gravcomp"} if self._compensates else set()
        for term in (self.terms.get(name, Term(name, "opt.gravity", 0)) for name in names):
            own = {"o_friction": ["opt.o_friction"], "body_mass": ["body_mass", "body_inertia"]}.get(
                term.array, [term.array]
            )
            fields.update(ADJUSTED_ARRAYS[term.index[0]] if term.array == ADJUSTED else own)
        return sorted(fields)

    def check(self, model: Any, name: str, value: float) -> None:
        """Refuse a value that a parameter cannot take, or whose effect on this model MuJoCo would get wrong."""
        _check_range(name, value)
        if name == "slope" and value:
            compensation.check_slope(model)
            WorldSensors(model).check_slope()
        if name.startswith("com_") and value:
            _, place = self.terms[name].index
            compensation.check_shift(model, place // 3)

    def fits(self, model: Any) -> bool:
        return layout_of(model) == self._layout

    def body(self, name: str | None) -> int:
        if not self._bodies:
            raise InputError("no body of this model can move, so no force can act on it.")
        if name is not None and name not in self._bodies:
            raise unknown("body", name, self._bodies, most=len(self._bodies))
        return self._bodies[name] if name else min(self._bodies.values())

    def names(self) -> list[str]:
        """Those that a study may use."""
        parts = [name for name, term in self.terms.items() if name == term.part and not name.startswith("friction_")]
        return [*(group for group in _GROUPS if self._in_group(group)), "gravity", *parts]

    def _in_group(self, group: str) -> list[str]:
        members = [name for name in self.terms if name.startswith(f"{group}_")]
        # A joint with no damping at all is one that floats the body.
        return [name for name in members if group != "damping" or self.terms[name].part in self._damped]

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        if name.startswith("friction_") and name in self.terms:
            raise InputError(
                f"MuJoCo takes the larger friction of two touching geoms, so {name} alone may change nothing. "
                "Use friction, which changes them all."
            )
        if name == "gravity":
            return (name,)
        members = self._in_group(name) if name in _GROUPS else []
        members = members or [own for own, term in self.terms.items() if name in (own, term.part)]
        if not members:
            raise unknown("parameter", name, self.names(), most=len(self.terms) + len(_GROUPS) + 1)
        if not to_set or (name in self.terms and self.terms[name].part != name):
            return tuple(members)
        if not (settable := tuple(member for member in members if self.terms[member].is_settable)):
            raise InputError(f"{name} is a direction as well as a ratio, so no one value suits it. Use scale.")
        return settable


def layout_of(model: Any) -> tuple[Any, ...]:
    return model.nbody, model.ngeom, model.npair, model.nflex, model.nv, model.nu


def _check_range(name: str, value: float) -> None:
    least = (
        "above 0"
        if name.startswith("mass")
        else "0 or more"
        if name.startswith(("fric", "damp", "armature", "strength", "kp", "kd", "payload"))
        else ""
    )
    if name == "slope" and not abs(value) < 90:
        raise InputError(f"slope would be {value:g}, and must lie between -90 and 90 degrees.")
    if not math.isfinite(value) or (least and value < 0) or (least == "above 0" and value == 0):
        raise InputError(f"{name} would be {value:g}, and must be a finite number {least}".rstrip() + ".")
