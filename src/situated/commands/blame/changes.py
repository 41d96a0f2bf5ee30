"""Splitting an arm's edits into the changes among which its loss is shared."""

from situated.core.component import Table
from situated.stages.base import Stage
from situated.study.arms import Arm
from situated.study.changes import apply_changes, flatten_changes, is_part
from situated.study.values import make_hashable_key


def split_into_changes(arm: Arm, reference: Arm) -> dict[str, Table]:
    """Gather an arm's edits into changes that can each be made without the others: a stage, or a named value.

    Returns:
        The edits of each change by dotted path, under the change's name. A change that alters nothing is left out.
    """
    edits_by_part: dict[str, Table] = {}
    for path, value in flatten_changes(arm.changes):
        part = path if is_part(path) else path.rpartition(".")[0]
        edits_by_part.setdefault(part, {})[path] = value
    if reference.stack.monitor is None and "monitor" in edits_by_part:
        # An operator cannot be there without a monitor, so a new monitor brings its operator.
        edits_by_part["monitor"] |= edits_by_part.pop("operator", {})

    changes: dict[str, Table] = {}
    for part, edits in edits_by_part.items():
        if _lists_named_values(part, edits):
            for path, value in edits.items():
                changes[path] = {path: value}
        else:
            changes[part] = edits
    return {name: edits for name, edits in changes.items() if _alters(reference, edits)}


def _lists_named_values(part: str, edits: Table) -> bool:
    """Say whether a part's edits are each of a parameter of the world, and none of a stage's own keys."""
    if part == "world.kwargs":
        return True
    keys = {path.rpartition(".")[2] for path in edits}
    stage_keys = {*Stage.study_keys(), "set", "scale"}
    return part.endswith((".set", ".scale")) and keys.isdisjoint(stage_keys)


def _alters(reference: Arm, edits: Table) -> bool:
    edited_parts = apply_changes(reference.parts, list(edits.items()))
    return make_hashable_key(edited_parts) != make_hashable_key(reference.parts)
