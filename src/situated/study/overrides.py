"""`--set PATH=VALUE`: changes to a study's keys before it is validated."""

from collections.abc import Mapping
from typing import Any

from situated.controllers import CONTROLLERS
from situated.core.component import Component, as_table
from situated.core.errors import InputError, located, unknown
from situated.scoring.metrics.kinds import METRICS
from situated.scoring.rules import RULES
from situated.study.arms import varied_paths
from situated.study.changes import STACK_ROOTS, apply, flatten, is_part, merged
from situated.study.sample import sampled_paths
from situated.worlds import WORLDS

_KINDS: dict[str, Mapping[str, type[Component]]] = {"world": WORLDS, "controller": CONTROLLERS, "success": RULES}


def overridden(keys: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    for path, value in changes.items():
        with located(f"--set {path}"):
            if path.startswith("world.kwargs"):
                keys = _without_stack_kwargs(keys, path, value)
            keys = keys | _changed_section(
                keys, f"stack.{path}" if path.partition(".")[0] in STACK_ROOTS else path, value
            )
    return keys


def _without_stack_kwargs(keys: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    """The stack's own value for a keyword would hide the world's new one."""
    changed = [f"{path}.{key}" for key in as_table(value, path)] if path == "world.kwargs" else [path]
    stack = flatten(as_table(keys.get("stack", {}), "stack"))
    return keys | {"stack": {key: old for key, old in stack if key not in changed}}


def _changed_section(keys: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    root, _, rest = path.partition(".")
    if not rest and root not in (*_KINDS, "stack"):
        return {root: value}
    old = keys.get(root, {})
    if root == "seeds" and not isinstance(old, dict):
        old = {"count": old} if isinstance(old, int) else {}
    old = as_table(old, root)
    if root == "stack":
        edits = flatten({rest: value} if rest else as_table(value, root))
        earlier = flatten(old)
        parts = apply({}, earlier)
        # A removal that found nothing to remove stays in view, so that a misspelt one is refused.
        idle = {
            part: False for part, change in earlier + edits if change is False and part not in parts and is_part(part)
        }
        return {root: idle | apply(parts, edits)}
    if root in ("sweep", "grid"):
        return {root: varied_paths(old) | {rest: value}}
    if root == "sample":
        return {root: sampled_paths(old) | {rest: value}}
    if root in ("arms", "controllers") and "." in rest:
        name = max((name for name in old if rest.startswith(f"{name}.")), key=len, default=None)
        if name is None:
            raise unknown(root[:-1], rest.partition(".")[0], old)
        table, inner = as_table(old[name], f"{root}.{name}"), rest.removeprefix(f"{name}.")
        if root == "arms":
            return {root: old | {name: dict(flatten(table)) | dict(flatten({inner: value}))}}
        return {root: old | {name: _merged_at(table, inner, value, CONTROLLERS)}}
    if root in ("metrics", "tasks", "scan") and "." in rest:
        name, _, inner = rest.partition(".")
        table = as_table(old.get(name, {}), f"{root}.{name}")
        return {root: old | {name: _merged_at(table, inner, value, METRICS if root == "metrics" else {})}}
    if root == "controller" and "controllers" in keys:
        raise InputError("this study has several controllers. Name one, as in controllers.NAME.KEY=VALUE.")
    return {root: _merged_at(old, rest, value, _KINDS.get(root, {}))}


def _merged_at(table: dict[str, Any], path: str, value: Any, kinds: Mapping[str, type[Component]]) -> dict[str, Any]:
    key, _, rest = path.partition(".")
    if not key:
        return merged(table, as_table(value, "its value"), kinds)
    if key == "limits" and "." in rest:
        name, _, bound = rest.partition(".")
        rest, value = name, as_table(as_table(table.get(key, {}), key).get(name, {}), name) | {bound: value}
    if key == "kwargs" or (key in ("limits", "parameters", "options", "wiring", "servo", "fall") and rest):
        value = as_table(table.get(key, {}), key) | ({rest: value} if rest else as_table(value, key))
    elif rest:
        raise InputError(f"a parameter's value is replaced whole. Give all of {key}.")
    return merged(table, {key: value}, kinds)
