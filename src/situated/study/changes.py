"""Dotted paths into a stack, and how a change merges down to the parameter."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, get_args

from situated.core.component import Component, as_table
from situated.core.errors import InputError, unknown
from situated.core.text import brief, spell
from situated.monitors import MONITORS, OPERATORS
from situated.stages import SLOTS

Parts = dict[str, dict[str, Any]]
"""A stack as declared: the parameters of each part, such as "sensor.delay", "monitor" or "world.kwargs"."""

STACK_ROOTS = (*SLOTS, "monitor", "operator")
_FIXED = ("controller", "controllers", "success", "metrics", "tasks")


def _part_length(path: str) -> int:
    """How many segments of `path` name a part. One more names a parameter."""
    return 1 if path.partition(".")[0] in ("monitor", "operator") else 2


@lru_cache(1024)
def is_part(path: str) -> bool:
    return path.count(".") + 1 == _part_length(path)


def check_path(path: str) -> None:
    root, *rest = path.split(".")
    if root in ("seeds", "horizon") or path == "world.kwargs.max_episode_steps":
        raise InputError(
            f"{path}: an arm cannot name or alter the seeds or the horizon, because arms must differ only in their "
            "stack. Put seeds and horizon at the top of the study, above the first [table]."
        )
    if root in _FIXED or (root == "world" and rest and rest[0] != "kwargs"):
        raise InputError(
            f"{path}: an arm cannot name or alter the controller, the success rule, the tasks or the seeds, because "
            "arms must differ only in their stack. For several controllers use [controllers.NAME]; "
            "for the rest, write another study."
        )
    if root not in (*STACK_ROOTS, "world"):
        raise InputError(f"{path}: {unknown('slot', root, (*STACK_ROOTS, 'world'))}")
    if len(rest) > _part_length(path):
        parameter = ".".join([root, *rest[: _part_length(path)]])
        raise InputError(f"{path}: a parameter's value is replaced whole. Give all of {parameter}.")


def distinct(changes: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """A dotted key in quotes, or from Python, can repeat a path that a nested table also gives."""
    seen: dict[str, Any] = {}
    for path, value in changes:
        if path in seen:
            raise InputError(f"{path} is given twice. Keep one.")
        seen[path] = value
    return list(seen.items())


def flatten(table: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Each change in `table` as (path, value), where the path names a parameter or a whole part."""
    return distinct(_changes(table, ""))


def _changes(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        path = f"{prefix}{key}"
        depth = path.count(".") + 1
        if depth <= _part_length(path) and isinstance(value, Mapping) and value:
            yield from _changes(value, f"{path}.")
            continue
        check_path(path)
        if depth < _part_length(path):
            as_table(value, path)
        elif depth > _part_length(path) or value == {} or (value is False and path not in ("operator", "world.kwargs")):
            yield path, value
        else:
            example = {"monitor": "threshold", "operator": "kind"}.get(path) or _first_parameter(path)
            raise InputError(f"{path} = {brief(spell(value))}: name the parameter too, as in {path}.{example} = ...")


def _first_parameter(part: str) -> str:
    slot, name = part.split(".")
    if slot in SLOTS and name not in SLOTS[slot]:
        raise InputError(f"{part}: {unknown('stage', name, SLOTS[slot])}")
    required = (
        [key for key, field in SLOTS[slot][name].model_fields.items() if field.is_required()] if slot in SLOTS else []
    )
    return {"delay": "steps", "lag": "keep", "inference": "steps", "push": "size", "set": "NAME", "scale": "NAME"}.get(
        name
    ) or next(iter(required), "PARAMETER")


def kinds_of(part: str) -> Mapping[str, type[Component]]:
    root = part.partition(".")[0]
    return MONITORS if root == "monitor" else OPERATORS if root == "operator" else SLOTS.get(root, {})


def is_whole(path: str, parts: Parts) -> bool:
    """Whether the parameter at `path`, in a stack with these parts, takes whole numbers alone."""
    part, _, key = path.rpartition(".")
    default = {"monitor": "residual", "operator": "neutral"}.get(part, part.partition(".")[2])
    model = kinds_of(part).get(str(parts.get(part, {}).get("kind", default)))
    fields = dict(zip(model.study_keys(), model.model_fields.values(), strict=True)) if model else {}
    types = set(_types_in(fields[key].annotation)) if key in fields else set()
    return int in types and float not in types


def _types_in(annotation: Any) -> Iterator[Any]:
    yield annotation if isinstance(annotation, type) else None
    for part in get_args(annotation):
        yield from _types_in(part)


def merged(
    old: Mapping[str, Any], new: Mapping[str, Any], kinds: Mapping[str, type[Component]], default: str = ""
) -> dict[str, Any]:
    """`old` with `new` on top. A change of kind leaves behind the parameters that the new kind does not have.

    Of two keys that are alternatives, such as a delay's `steps` and `ms`, the new one replaces the old.
    """
    kind = new.get("kind")
    if isinstance(kind, str) and kind in kinds and kind != old.get("kind"):
        old = {key: value for key, value in old.items() if key in (*kinds[kind].inherited_keys(), "file")}
    model = kinds.get(str(kind or old.get("kind") or default))
    touched = [
        groups for groups in (model.alternatives() if model else ()) if any(group & new.keys() for group in groups)
    ]
    replaced = {key for groups in touched for group in groups if not group & new.keys() for key in group}
    return {key: value for key, value in old.items() if key not in replaced} | dict(new)


def apply(parts: Parts, changes: list[tuple[str, Any]], known: dict[Hashable, dict[str, Any]] | None = None) -> Parts:
    """The stack `parts` after flattened `changes`. Arms of one stack and one grid share the parts that are `known`."""
    result, known = dict(parts), {} if known is None else known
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
        if (key := (part, part in result, *update, *map(id, update.values()))) not in known:
            old = {} if part == "monitor" and "file" in update else result.get(part, {})
            if update.get("kind") == part.partition(".")[2]:  # a stage's name is its kind, so this is no change of kind
                old = old | {"kind": update["kind"]}
            known[key] = merged(old, update, kinds_of(part), part.partition(".")[2])
        result[part] = known[key]
    return result
