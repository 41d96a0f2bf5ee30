"""`[sweep]` and `[grid]`: paths with lists of values, and the arms that those declare."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from situated.core.errors import InputError, prefix_errors
from situated.core.privacy import Privacy
from situated.core.text import format_value, truncate
from situated.study.changes import Change, check_path, distinct, flatten_changes

VariedPaths = dict[str, list[Any]]
"""A sweep or a grid: the values to try, by dotted path."""


class DeclaredArm(NamedTuple):
    """An arm before its changes have been applied to the stack."""

    name: str
    section: str
    changes: dict[str, Any]
    """Its changes as they are shown, by path. A value may be a whole stage."""
    edits: list[Change]
    """The same changes, flattened to be applied."""
    own_draws: int | None = None


class _Choice(NamedTuple):
    """One value of one varied path."""

    path: str
    value: Any
    label: str
    edits: list[Change]


def varied_paths(table: Mapping[str, Any]) -> VariedPaths:
    """Flatten a sweep or a grid. Each of its paths ends at its first list."""
    return dict(distinct(_lists_in(table, "")))


def _lists_in(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for key, value in table.items():
        path = f"{prefix}{key}"
        if isinstance(value, Mapping) and value:
            yield from _lists_in(value, f"{path}.")
            continue
        check_path(path)
        if not isinstance(value, list) or not value:
            raise InputError(
                f"{path} = {truncate(format_value(value))}: must be a list of the values to try, such as [1, 2, 4]."
            )
        yield path, value


def sweep_arms(sweep: VariedPaths, privacy: Privacy) -> Iterator[DeclaredArm]:
    """Yield one arm for each value of each path."""
    for choices in _choices_by_path("sweep", sweep, privacy):
        for choice in choices:
            name = _public_name(choice.label, privacy)
            yield DeclaredArm(name, "sweep", {choice.path: choice.value}, choice.edits)


def grid_arms(grid: VariedPaths, privacy: Privacy) -> Iterator[DeclaredArm]:
    """Yield one arm for each combination of values. The last path varies fastest."""
    if not grid:
        return
    for choices in itertools.product(*_choices_by_path("grid", grid, privacy)):
        name = _public_name(",".join(choice.label for choice in choices), privacy)
        changes = {choice.path: choice.value for choice in choices}
        edits = [edit for choice in choices for edit in choice.edits]
        yield DeclaredArm(name, "grid", changes, edits)


def _choices_by_path(section: str, paths: VariedPaths, privacy: Privacy) -> list[list[_Choice]]:
    with prefix_errors(f"[{section}]"):
        return [[_make_choice(path, value, privacy) for value in values] for path, values in paths.items()]


def _make_choice(path: str, value: Any, privacy: Privacy) -> _Choice:
    label = f"{path}={format_value(privacy.hide(value, path), quote=False)}"
    return _Choice(path, value, label, flatten_changes({path: value}))


def _public_name(label: str, privacy: Privacy) -> str:
    """Give an arm's name as the evidence will have it. Put together, harmless values can look like a credential."""
    if not privacy.originals:
        return label
    return str(privacy.hide(label))
