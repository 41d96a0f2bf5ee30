"""The named parameters of a MuJoCo model, and where in the model each one is.

A parameter such as `damping_hip` belongs to one part of the model. It has a term for each different value that it
holds there, as when the axes of a ball joint are damped unequally.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from situated.worlds.mujoco.actuators import can_be_weakened, find_driven_joint, is_position_servo, list_actuators
from situated.worlds.mujoco.adjustments import SLOPE, Adjustment, get_field

ADJUSTED = ""
"""Stands in place of a field, for a parameter that `adjustments.py` lays over the model's own values."""

_ROTATIONS = ("rx", "ry", "rz")
_AXES = ("x", "y", "z", *_ROTATIONS)
_SLIDING_DIRECTIONS = ("", "across")
_POWERS = ("quadratic", "cubic")
"""The higher terms of polynomial damping."""


class Term(NamedTuple):
    """Entries of one of the model's fields that hold the same value."""

    part: str
    """The parameter that it belongs to. A part's first term has the part's own name."""
    field: str
    """A name for `get_field`, or `ADJUSTED`."""
    index: Any
    """A NumPy index into the field, or the `Adjustment`."""
    is_settable: bool
    """Whether `set` gives it the value. `scale` multiplies every term."""


class _Location(NamedTuple):
    """A `Term` that has no name yet."""

    field: str
    index: Any
    is_settable: bool = True


_Locations = dict[str, _Location]
"""The terms of one part, by the suffix of each one's name. The first has none."""
_Parts = Iterator[tuple[str, _Locations]]
"""Parts with their names, which may repeat."""


def label_element(element: Any, fallback: object) -> str:
    """Name an element of a model for use in a study's path, where a dot would end the name."""
    return str(element.name or fallback).replace(".", "_")


def list_movable_bodies(model: Any) -> list[int]:
    """List the bodies that a force can move: all but those that are fixed to the world or to a mocap body."""
    return [body for body in range(model.nbody) if model.body_dofnum[model.body_weldid[body]]]


def find_first_link(model: Any, joints: Sequence[int] = ()) -> int | None:
    """Find the first body of the tree that has most of a robot's joints. A loose object or a door is another tree.

    Args:
        model: The `MjModel`.
        joints: The robot's joints. By default those that have actuators, or else all that are not free.

    Returns:
        The body's id, or None if nothing in the model can move.
    """
    if not model.nv:
        return None
    robot_joints = list(joints)
    if not robot_joints:
        targets = [find_driven_joint(model, actuator) for actuator in list_actuators(model)]
        robot_joints = [joint for joint in targets if joint is not None]
    if not robot_joints:
        robot_joints = _list_unfree_joints(model)
    trees = model.dof_treeid[model.jnt_dofadr[robot_joints]]
    main_tree = np.bincount(trees, minlength=1).argmax()
    return int(model.dof_bodyid[model.dof_treeid == main_tree][0])


def find_base(model: Any, joints: Sequence[int] = ()) -> int | None:
    """Find the body that carries a robot about: its `find_first_link`, or None if that cannot translate."""
    body = find_first_link(model, joints)
    joint_types = model.jnt_type[model.jnt_bodyid == body]
    can_travel = np.isin(joint_types, (int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_SLIDE))).any()
    return body if can_travel else None


def find_terms(model: Any, joints: Sequence[int] = ()) -> dict[str, Term]:
    """Find every term of a model's parameters, by name. A name that is taken gets the term's place as a suffix.

    Args:
        model: The `MjModel`.
        joints: The robot's joints, by which its base is found.
    """
    parts = [
        *_find_masses(model),
        *_find_frictions(model),
        *_find_dampings(model),
        *_find_gears(model),
        *_find_armatures_and_dry_frictions(model),
        *_find_motor_adjustments(model),
        *_find_load_adjustments(model, find_base(model, joints)),
    ]
    part_names = {part for part, _ in parts}
    terms: dict[str, Term] = {}
    for part, locations in parts:
        if part in terms:
            part = f"{part}_{len(terms)}"
        for suffix, location in locations.items():
            name = f"{part}_{suffix}" if suffix else part
            if suffix and name in part_names:
                name = f"{name}_{len(terms)}"
            terms[name] = Term(part, location.field, location.index, location.is_settable)
    return terms


def _list_unfree_joints(model: Any) -> list[int]:
    joints: list[int] = np.flatnonzero(model.jnt_type != mujoco.mjtJoint.mjJNT_FREE).tolist()
    return joints


def _list_dofs(model: Any, joint: int) -> list[int]:
    """List a joint's degrees of freedom."""
    dofs: list[int] = np.flatnonzero(model.dof_jntid == joint).tolist()
    return dofs


def _label_actuator(model: Any, actuator: int) -> str:
    """Name an actuator by its own name, or else by its joint's, or else by its id."""
    joint = find_driven_joint(model, actuator)
    joint_name = "" if joint is None else model.joint(joint).name
    return label_element(model.actuator(actuator), joint_name or actuator)


def _locate_by_axis(model: Any, field: str, indices: list[Any], axes: tuple[str, ...]) -> _Locations:
    """Give one term if the entries at all the `indices` agree, and otherwise one for each, named by its axis."""
    array = get_field(model, field)
    if len({array[index] for index in indices}) == 1:
        coordinates = np.array(indices).reshape(len(indices), -1)
        return {"": _Location(field, tuple(coordinates.T))}
    suffixes = ("", *axes[1:])
    return {suffix: _Location(field, index) for suffix, index in zip(suffixes, indices, strict=False)}


def _locate_adjustment(adjustment: Adjustment) -> _Locations:
    return {"": _Location(ADJUSTED, adjustment)}


def _find_masses(model: Any) -> _Parts:
    for body in list_movable_bodies(model):
        if model.body_mass[body] > 0:
            yield f"mass_{label_element(model.body(body), body)}", {"": _Location("body_mass", body)}


def _find_frictions(model: Any) -> _Parts:
    """Yield the sliding friction of each geom, contact pair and flex, and that which overrides them all."""
    for geom in range(model.ngeom):
        yield f"friction_{label_element(model.geom(geom), geom)}", {"": _Location("geom_friction", (geom, 0))}
    for pair in range(model.npair):
        name = label_element(model.pair(pair), f"pair{pair}")
        yield f"friction_{name}", _locate_by_axis(model, "pair_friction", [(pair, 0), (pair, 1)], _SLIDING_DIRECTIONS)
    for flex in range(model.nflex):
        yield f"friction_flex{flex}", {"": _Location("flex_friction", (flex, 0))}
    if model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_OVERRIDE:
        yield "friction_override", _locate_by_axis(model, "opt.o_friction", [0, 1], _SLIDING_DIRECTIONS)


def _find_dampings(model: Any) -> _Parts:
    """Yield each joint's damping. `set` gives only its linear terms a value, and `scale` multiplies the others too."""
    for joint in range(model.njnt):
        dofs = _list_dofs(model, joint)
        axes = _AXES[-len(dofs) :] if len(dofs) > 1 else ("",)
        locations = _locate_by_axis(model, "dof_damping", dofs, axes)
        for suffix, location in _locate_other_damping(model, joint, axes):
            # An older MuJoCo lacks these fields.
            if hasattr(model, location.field) and get_field(model, location.field)[location.index]:
                locations[suffix] = location
        yield f"damping_{label_element(model.joint(joint), joint)}", locations


def _locate_other_damping(model: Any, joint: int, axes: tuple[str, ...]) -> Iterator[tuple[str, _Location]]:
    """Yield where a joint's polynomial damping would be, and any damping that its actuators add, with suffixes."""
    for axis, dof in zip(axes, _list_dofs(model, joint), strict=True):
        for column, power in enumerate(_POWERS):
            suffix = f"{axis}_{power}" if axis else power
            yield suffix, _Location("dof_dampingpoly", (dof, column), is_settable=False)
    for actuator in list_actuators(model):
        if find_driven_joint(model, actuator) != joint:
            continue
        suffix = f"of_{label_element(model.actuator(actuator), actuator)}"
        yield suffix, _Location("actuator_damping", actuator, is_settable=False)
        for column, power in enumerate(_POWERS):
            yield f"{suffix}_{power}", _Location("actuator_dampingpoly", (actuator, column), is_settable=False)


def _find_gears(model: Any) -> _Parts:
    for actuator in list_actuators(model):
        yield f"gear_{_label_actuator(model, actuator)}", _locate_gear(model, actuator)


def _locate_gear(model: Any, actuator: int) -> _Locations:
    """Give a term for each entry of an actuator's gear that is not zero. Only a plain ratio can be set."""
    if hasattr(model, "actuator_outnum") and model.actuator_outnum[actuator] > 1:
        return {}  # An actuator with several outputs has rows of gear that MuJoCo never reads.
    row = model.actuator_outadr[actuator] if hasattr(model, "actuator_outadr") else actuator
    columns = np.flatnonzero(model.actuator_gear[row]).tolist()
    is_plain_ratio = columns == [0]
    locations = {}
    for column in columns:
        suffix = "" if column == columns[0] else _AXES[column]
        locations[suffix] = _Location("actuator_gear", (row, column), is_settable=is_plain_ratio)
    return locations


def _find_armatures_and_dry_frictions(model: Any) -> _Parts:
    """Yield the armature and the dry friction of each joint that is not free."""
    for joint in _list_unfree_joints(model):
        name = label_element(model.joint(joint), joint)
        dofs = _list_dofs(model, joint)
        yield f"armature_{name}", _locate_by_axis(model, "dof_armature", dofs, _ROTATIONS)
        yield f"frictionloss_{name}", _locate_by_axis(model, "dof_frictionloss", dofs, _ROTATIONS)


def _find_motor_adjustments(model: Any) -> _Parts:
    """Yield each actuator's strength, if all of them can be weakened, and each servo's gains."""
    has_strength = all(can_be_weakened(model, actuator) for actuator in list_actuators(model))
    for actuator in list_actuators(model):
        name = _label_actuator(model, actuator)
        if has_strength:
            yield f"strength_{name}", _locate_adjustment(Adjustment("strength", actuator))
        if is_position_servo(model, actuator):
            yield f"kp_{name}", _locate_adjustment(Adjustment("kp", actuator))
            yield f"kd_{name}", _locate_adjustment(Adjustment("kd", actuator))


def _find_load_adjustments(model: Any, base: int | None) -> _Parts:
    """Yield gravity compensation and the slope, and for a robot with a base its payload and centre of mass."""
    for body in np.flatnonzero(model.body_gravcomp * model.body_mass).tolist():
        yield f"gravcomp_{label_element(model.body(body), body)}", _locate_adjustment(Adjustment("gravcomp", body))
    yield "slope", _locate_adjustment(SLOPE)
    if base is None:
        return
    yield "payload", _locate_adjustment(Adjustment("payload", base))
    if model.body_simple[base]:  # MuJoCo has no room for the coupling that a shift would give such a body.
        return
    for axis, name in enumerate("xyz"):
        yield f"com_{name}", _locate_adjustment(Adjustment("com", 3 * base + axis))
