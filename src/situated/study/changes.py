"""Dotted paths into a stack, and how a change merges down to the parameter.

A **part** is a stage such as "sensor.delay", or "monitor", "operator" or "world.kwargs". One more segment names one of
its **parameters**, as in "sensor.delay.steps".
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, get_args

from situated.core.component import Component, Table, as_table
from situated.core.errors import InputError, unknown_name_error
from situated.core.text import format_value, truncate
from situated.monitors import MONITORS, OPERATORS
from situated.stages import SLOTS

Parts = dict[str, Table]
"""A stack as declared: the parameters of each part."""
Change = tuple[str, Any]
"""A path and its new value. For a whole part, that is `False` to remove it, or an empty table to add it."""
MergedParts = dict[Hashable, Table]
"""The tables that `apply_changes` has made so far, by the change that gave each."""
Kinds = Mapping[str, type[Component]]
"""The classes that a table's `kind` may pick."""

STACK_ROOTS = (*SLOTS, "monitor", "operator")
"""The first segments of the paths that belong to the stack alone."""

_FIXED_SECTIONS = ("controller", "controllers", "success", "metrics", "tasks")
_DEFAULT_KINDS = {"monitor": "residual", "operator": "neutral"}
_EXAMPLE_PARAMETERS = {
    "delay": "steps",
    "lag": "keep",
    "inference": "steps",
    "push": "size",
    "set": "NAME",
    "scale": "NAME",
}
"""By kind of stage, the parameter that an error gives as its example, in place of the first required one."""


def _part_length(path: str) -> int:
    """Count the segments of `path` that name its part."""
    return 1 if path.partition(".")[0] in ("monitor", "operator") else 2


@lru_cache(1024)
def is_part(path: str) -> bool:
    """Whether a path names a whole part, and neither a slot nor a parameter."""
    return path.count(".") + 1 == _part_length(path)


def kinds_of(part: str) -> Kinds:
    """Give the kinds that a part may be. There are none for "world.kwargs"."""
    root = part.partition(".")[0]
    if root == "monitor":
        return MONITORS
    if root == "operator":
        return OPERATORS
    return SLOTS.get(root, {})


def default_kind(part: str) -> str:
    """Give the kind of a part whose table states none. For a stage, that is its name."""
    return _DEFAULT_KINDS.get(part, part.partition(".")[2])


def check_path(path: str) -> None:
    """Refuse a path that an arm may not change, or that reaches inside a parameter's value."""
    root, *rest = path.split(".")
    if root in ("seeds", "horizon") or path == "world.kwargs.max_episode_steps":
        raise InputError(
            f"{path}: an arm cannot name or alter the seeds or the horizon, because arms must differ only in their "
            "stack. Put seeds and horizon at the top of the study, above the first [table]."
        )
    if root in _FIXED_SECTIONS or (root == "world" and rest and rest[0] != "kwargs"):
        raise InputError(
            f"{path}: an arm cannot name or alter the controller, the success rule, the tasks or the seeds, because "
            "arms must differ only in their stack. For several controllers use [controllers.NAME]; "
            "for the rest, write another study."
        )
    if root not in (*STACK_ROOTS, "world"):
        raise InputError(f"{path}: {unknown_name_error('slot', root, (*STACK_ROOTS, 'world'))}")
    if len(rest) > _part_length(path):
        parameter = ".".join([root, *rest[: _part_length(path)]])
        raise InputError(f"{path}: a parameter's value is replaced whole. Give all of {parameter}.")


def distinct(changes: Iterable[Change]) -> list[Change]:
    """List changes, and refuse a path that comes twice. A dotted key in quotes, or from Python, can repeat one."""
    values: dict[str, Any] = {}
    for path, value in changes:
        if path in values:
            raise InputError(f"{path} is given twice. Keep one.")
        values[path] = value
    return list(values.items())


def flatten_changes(table: Mapping[str, Any]) -> list[Change]:
    """List the changes in a table of nested or dotted keys. Each path names a parameter or a whole part."""
    return distinct(_changes_in(table, ""))


def _changes_in(table: Mapping[str, Any], prefix: str) -> Iterator[Change]:
    for key, value in table.items():
        path = f"{prefix}{key}"
        depth = path.count(".") + 1
        part_length = _part_length(path)
        if depth <= part_length and isinstance(value, Mapping) and value:
            yield from _changes_in(value, f"{path}.")
            continue
        check_path(path)
        if depth < part_length:  # It is a slot, which may be empty but must be a table.
            as_table(value, path)
        elif depth > part_length or _adds_or_removes(path, value):
            yield path, value
        else:
            example = _example_parameter(path)
            raise InputError(
                f"{path} = {truncate(format_value(value))}: name the parameter too, as in {path}.{example} = ..."
            )


def _adds_or_removes(part: str, value: Any) -> bool:
    """Whether the value adds a whole part with its defaults, or removes one that can be removed."""
    if value is False:
        return part not in ("operator", "world.kwargs")
    return bool(value == {})


def _example_parameter(part: str) -> str:
    """Name a parameter of a part, for an error's example. A stage that is unknown raises an error of its own."""
    if part == "monitor":
        return "threshold"
    if part == "operator":
        return "kind"
    slot, name = part.split(".")
    if slot in SLOTS and name not in SLOTS[slot]:
        raise InputError(f"{part}: {unknown_name_error('stage', name, SLOTS[slot])}")
    if name in _EXAMPLE_PARAMETERS:
        return _EXAMPLE_PARAMETERS[name]
    if slot in SLOTS:
        for key, field in SLOTS[slot][name].model_fields.items():
            if field.is_required():
                return key
    return "PARAMETER"


def is_integer_parameter(path: str, parts: Parts) -> bool:
    """Whether the parameter at `path`, in a stack with these parts, takes whole numbers alone."""
    part, _, key = path.rpartition(".")
    kind = parts.get(part, {}).get("kind", default_kind(part))
    model = kinds_of(part).get(str(kind))
    if model is None:
        return False
    fields = dict(zip(model.study_keys(), model.model_fields.values(), strict=True))
    if key not in fields:
        return False
    types = set(_types_in(fields[key].annotation))
    return int in types and float not in types


def _types_in(annotation: Any) -> Iterator[type]:
    """Yield the classes that a type annotation names, at any depth."""
    if isinstance(annotation, type):
        yield annotation
    for argument in get_args(annotation):
        yield from _types_in(argument)


def merge_tables(old: Mapping[str, Any], new: Mapping[str, Any], kinds: Kinds, default: str = "") -> Table:
    """Put a component's `new` keys on top of its `old` ones.

    A change of kind leaves behind the parameters that the new kind does not have. Of two keys that are alternatives,
    such as a delay's `steps` and `ms`, the new one replaces the old.

    Args:
        old: Its table so far.
        new: The keys that change.
        kinds: The classes that it may be of.
        default: Its kind, if neither table states one.
    """
    new_kind = new.get("kind")
    if isinstance(new_kind, str) and new_kind in kinds and new_kind != old.get("kind"):
        # A monitor's `file` is no field of any kind, and stays through a change of kind.
        inherited = (*kinds[new_kind].inherited_keys(), "file")
        old = {key: value for key, value in old.items() if key in inherited}
    kind = default
    if new_kind:
        kind = new_kind
    elif old.get("kind"):
        kind = old["kind"]
    model = kinds.get(str(kind))
    displaced = _displaced_keys(model, new) if model else set()
    remaining = {key: value for key, value in old.items() if key not in displaced}
    return remaining | dict(new)


def _displaced_keys(model: type[Component], new: Mapping[str, Any]) -> set[str]:
    """Give the keys that are alternatives to those in `new`."""
    displaced: set[str] = set()
    for groups in model.alternatives():
        unmentioned = [group for group in groups if group.isdisjoint(new)]
        if len(unmentioned) < len(groups):
            displaced.update(*unmentioned)
    return displaced


def apply_changes(parts: Parts, changes: list[Change], known: MergedParts | None = None) -> Parts:
    """Make the stack that results from some changes. No table that is passed in is altered.

    Args:
        parts: The stack before them.
        changes: The changes, as `flatten_changes` gives them.
        known: For many arms of the same `parts`, a dict through which those with the same change share one table. It
            goes by the identity of the new values, so the caller must keep those alive.
    """
    if known is None:
        known = {}
    result = dict(parts)
    updates: Parts = {}
    for path, value in changes:
        if not is_part(path):
            part, _, parameter = path.rpartition(".")
            updates.setdefault(part, {})[parameter] = value
        elif value is False:
            result.pop(path, None)
            updates.pop(path, None)
        else:
            updates.setdefault(path, {})
    for part, update in updates.items():
        key = (part, part in result, *update, *map(id, update.values()))
        if key not in known:
            known[key] = _update_part(part, result.get(part, {}), update)
        result[part] = known[key]
    return result


def _update_part(part: str, old: Table, update: Table) -> Table:
    """Merge new parameters into one part's table. A monitor that is given a file starts afresh."""
    if part == "monitor" and "file" in update:
        old = {}
    name = part.partition(".")[2]
    if update.get("kind") == name:  # A stage's name is its kind, so this is no change of kind.
        old = old | {"kind": name}
    return merge_tables(old, update, kinds_of(part), name)
