"""`--set PATH=VALUE`: changes to a study's keys before it is validated."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from situated.controllers import CONTROLLERS
from situated.core.component import Table, as_table
from situated.core.errors import InputError, prefix_errors, unknown_name_error
from situated.scoring.metrics.kinds import METRICS
from situated.scoring.rules import RULES
from situated.study import files
from situated.study.changes import STACK_ROOTS, Kinds, apply_changes, flatten_changes, is_part, merge_tables
from situated.study.sample import sampled_paths
from situated.study.sweeps import varied_paths
from situated.worlds import WORLDS

_KINDS_BY_SECTION: dict[str, Kinds] = {"world": WORLDS, "controller": CONTROLLERS, "success": RULES}
_TABLE_PARAMETERS = ("limits", "parameters", "options", "wiring", "servo", "fall")
"""The parameters that are tables in which one key can be set alone. Any other is replaced whole, `kwargs` aside."""


def apply_overrides(keys: Table, changes: Mapping[str, Any]) -> Table:
    """Apply changes to a study's keys, in order, and leave the original as it is.

    Args:
        keys: The study's keys.
        changes: The new values, by dotted path. A path into the stack may leave out "stack.".
    """
    for path, value in changes.items():
        with prefix_errors(f"--set {path}"):
            if path.startswith("world.kwargs"):
                keys = _without_stack_kwargs(keys, path, value)
            full_path = f"stack.{path}" if path.partition(".")[0] in STACK_ROOTS else path
            section, _, rest = full_path.partition(".")
            keys = keys | {section: _change_section(keys, section, rest, value)}
    return keys


def apply_overrides_with_files(keys: Table, changes: Mapping[str, Any], folder: Path) -> tuple[Table, list[Path]]:
    """Do as `apply_overrides` does, where the stack or an arm may also be set to the name of a file.

    Returns:
        The changed keys, and the files that were read.
    """
    stack_files = []
    for path, value in changes.items():
        section, _, arm = path.partition(".")
        is_whole_arm = section == "arms" and bool(arm) and "." not in arm
        if not (isinstance(value, str) and (path == "stack" or is_whole_arm)):
            keys = apply_overrides(keys, {path: value})
            continue
        with prefix_errors(f"--set {path}"):
            if not files.is_stack_file(value):
                raise InputError(f"{value} is no .toml file. Name one, such as a scan's service.toml, or give a table.")
            file = files.find_nearby_file(value, folder) or folder / value
            stack_files.append(file)
            if is_whole_arm:
                keys = apply_overrides(keys, {path: files.load_arm(str(file.absolute()), keys.get("stack"), folder)})
            else:
                keys = keys | {"stack": files.load_whole_stack(file.absolute(), keys.get("stack"), folder)}
    return keys, stack_files


def _without_stack_kwargs(keys: Table, path: str, value: Any) -> Table:
    """Drop the stack's own values for the world's keywords that are being set, since those would hide the new ones."""
    changed_paths = [path]
    if path == "world.kwargs":
        changed_paths = [f"{path}.{key}" for key in as_table(value, path)]
    stack = flatten_changes(as_table(keys.get("stack", {}), "stack"))
    return keys | {"stack": {stack_path: old for stack_path, old in stack if stack_path not in changed_paths}}


def _change_section(keys: Table, section: str, path: str, value: Any) -> Any:
    """Give the new value of one top-level key, once `value` is set at `path` within it. That path may be empty."""
    if not path and section not in (*_KINDS_BY_SECTION, "stack"):
        return value
    old = keys.get(section, {})
    if section == "seeds" and not isinstance(old, dict):
        old = {"count": old} if isinstance(old, int) else {}
    old = as_table(old, section)
    if section == "stack":
        return _change_stack(old, path, value)
    if section in ("sweep", "grid"):
        return varied_paths(old) | {path: value}
    if section == "sample":
        return sampled_paths(old) | {path: value}
    if section in ("arms", "controllers") and "." in path:
        return _change_arm_or_controller(old, section, path, value)
    if section in ("metrics", "tasks", "scan") and "." in path:
        name, _, inner_path = path.partition(".")
        table = as_table(old.get(name, {}), f"{section}.{name}")
        kinds: Kinds = METRICS if section == "metrics" else {}
        return old | {name: _change_component(table, inner_path, value, kinds)}
    if section == "controller" and "controllers" in keys:
        raise InputError("this study has several controllers. Name one, as in controllers.NAME.KEY=VALUE.")
    return _change_component(old, path, value, _KINDS_BY_SECTION.get(section, {}))


def _change_stack(stack: Table, path: str, value: Any) -> Table:
    changes = {path: value} if path else as_table(value, "stack")
    edits = flatten_changes(changes)
    earlier_edits = flatten_changes(stack)
    parts = apply_changes({}, earlier_edits)
    # A removal that found nothing to remove stays in view, so that a misspelt one is refused.
    idle_removals: Table = {}
    for part, change in earlier_edits + edits:
        if change is False and part not in parts and is_part(part):
            idle_removals[part] = False
    return idle_removals | apply_changes(parts, edits)


def _change_arm_or_controller(tables: Table, section: str, path: str, value: Any) -> Table:
    """Change an existing arm or controller. Names may have dots, so the longest that begins the path is taken."""
    matching_names = [name for name in tables if path.startswith(f"{name}.")]
    if not matching_names:
        raise unknown_name_error(section.removesuffix("s"), path.partition(".")[0], tables)
    name = max(matching_names, key=len)
    table = as_table(tables[name], f"{section}.{name}")
    inner_path = path.removeprefix(f"{name}.")
    if section == "arms":
        changed = dict(flatten_changes(table)) | dict(flatten_changes({inner_path: value}))
    else:
        changed = _change_component(table, inner_path, value, CONTROLLERS)
    return tables | {name: changed}


def _change_component(table: Table, path: str, value: Any, kinds: Kinds) -> Table:
    """Set `value` at `path` in a component's table. With an empty path, it is a table of keys to merge in."""
    key, _, rest = path.partition(".")
    if not key:
        return merge_tables(table, as_table(value, "its value"), kinds)
    if key == "limits" and "." in rest:  # It sets one bound of one metric, as in limits.overshoot.max.
        rest, _, bound = rest.partition(".")
        limits = as_table(table.get(key, {}), key)
        value = as_table(limits.get(rest, {}), rest) | {bound: value}
    if rest and (key == "kwargs" or key in _TABLE_PARAMETERS):
        value = as_table(table.get(key, {}), key) | {rest: value}
    elif key == "kwargs":
        value = as_table(table.get(key, {}), key) | as_table(value, key)
    elif rest:
        raise InputError(f"a parameter's value is replaced whole. Give all of {key}.")
    return merge_tables(table, {key: value}, kinds)
