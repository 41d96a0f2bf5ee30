"""Expanding `[stack]`, `[arms]`, `[sweep]`, `[grid]` and `[sample]` into arms.

An arm is paired with the reference, and shares its random draws, unless it has `own_draws`: a number that gives it
draws and start states of its own, as if it were a separate robot.
"""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from situated.core.component import as_table
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.limits import MOST_ARMS
from situated.core.privacy import Privacy, refuse_stand_ins
from situated.core.text import format_value
from situated.core.times import Clock
from situated.study import files
from situated.study.changes import (
    Change,
    MergedParts,
    Parts,
    apply_changes,
    flatten_changes,
    is_part,
    kinds_of,
    merge_tables,
)
from situated.study.sample import Sample
from situated.study.stack import Stack, StackParser, unknown_stage
from situated.study.sweeps import DeclaredArm, VariedPaths, grid_arms, sweep_arms

_FIRST_NAMED_DRAWS = 2**61
"""Where the `own_draws` of arms that are not sampled begin. It is above that of any sampled arm."""


@dataclass(frozen=True)
class Arm:
    """One stack under which the controllers are run. The first arm of a study is its reference."""

    name: str
    section: str
    """Where it was declared: "stack", "arms", "sweep", "grid" or "sample"."""
    changes: dict[str, Any]
    """How it differs from the reference, by dotted path."""
    parts: Parts
    """Its whole stack as declared, with any times still in their units."""
    stack: Stack
    """Its whole stack, validated."""
    own_draws: int | None = None
    """A sampled arm is a separate robot, and this sets its draws and start states apart."""

    @property
    def place(self) -> str:
        """Where it stands in the study, for messages."""
        return _format_place(self.section, self.name)


def _format_place(section: str, name: str) -> str:
    if section == "arms":
        return f"[arms.{name}]"
    if section == "sample":
        return f"[sample], {name}"
    return f"[{section}]"


def with_own_draws(arm: Arm) -> Arm:
    """Make an arm a separate robot, with draws that follow from its name. A sampled arm is one already."""
    if arm.own_draws:
        return arm
    name_hash = hashlib.blake2b(arm.name.encode(), digest_size=7).digest()
    return replace(arm, own_draws=_FIRST_NAMED_DRAWS + int.from_bytes(name_hash, "little"))


def expand_arms(
    reference: str,
    stack: list[Change],
    named: Mapping[str, Any],
    sweep: VariedPaths,
    grid: VariedPaths,
    sample: Sample | None,
    folder: Path,
    clock: Clock,
    privacy: Privacy,
) -> list[Arm]:
    """Make a study's arms, and validate the stack of each.

    Args:
        reference: The name of the first arm, which has the stack unchanged.
        stack: `[stack]`, flattened.
        named: `[arms]`: each one's table of changes, by name.
        sweep: `[sweep]`.
        grid: `[grid]`.
        sample: `[sample]`, if there is one.
        folder: Where a monitor's file is looked for first.
        clock: What turns times into steps.
        privacy: What keeps private values out of the arms' names.

    Returns:
        The reference, and then the arms of each section in the order above.
    """
    _check_count(named, sweep, grid, sample)
    _check_no_nested_paths("grid", grid)
    if sample:
        _check_no_nested_paths("sample", sample.paths)
    with prefix_errors("[stack]"):
        base = _with_monitor_file(apply_changes({}, stack), folder)
    sampled_arms = _sampled_arms(sample, base) if sample else []
    declared_arms = [
        DeclaredArm(reference, "stack", {}, []),
        *_named_arms(named),
        *sweep_arms(sweep, privacy),
        *grid_arms(grid, privacy),
        *sampled_arms,
    ]

    parser = StackParser(clock)
    merged_parts: MergedParts = {}
    arms: dict[str, Arm] = {}
    removed = {path for path, value in stack if value is False}
    for name, section, changes, edits, own_draws in declared_arms:
        with prefix_errors(_format_place(section, name)):
            _check_name(name, section, arms)
            parts = _with_monitor_file(apply_changes(base, edits, merged_parts), folder)
            arms[name] = Arm(name, section, changes, parts, parser.parse(parts), own_draws)
        removed.update(path for path, value in edits if value is False)
    if sample:
        removed -= sample.optional_parts()
    _check_removals(removed, arms)
    return list(arms.values())


def _named_arms(tables: Mapping[str, Any]) -> Iterator[DeclaredArm]:
    for name, table in tables.items():
        changes = as_table(table, f"arms.{name}")
        with prefix_errors(_format_place("arms", name)):
            edits = flatten_changes(changes)
        yield DeclaredArm(name, "arms", dict(edits), edits)


def _sampled_arms(sample: Sample, base: Parts) -> list[DeclaredArm]:
    with prefix_errors("[sample]"):
        return [
            DeclaredArm(f"sample-{number}", "sample", changes, flatten_changes(changes), sample.own_draws(number))
            for number, changes in enumerate(sample.changes(base))
        ]


def _check_count(named: Mapping[str, Any], sweep: VariedPaths, grid: VariedPaths, sample: Sample | None) -> None:
    """Refuse too many arms, before any is made."""
    count = 1 + len(named) + sum(map(len, sweep.values()))
    if grid:
        count += math.prod(map(len, grid.values()))
    if sample:
        count += sample.count
    if count > MOST_ARMS:
        raise InputError(f"the study has {count:,} arms, and the limit is {MOST_ARMS:,}. Use fewer values or paths.")


def _check_no_nested_paths(section: str, paths: Iterable[str]) -> None:
    for outer, inner in itertools.permutations(paths, 2):
        if inner.startswith(f"{outer}."):
            raise InputError(f"[{section}]: {inner} lies inside {outer}, so one would undo the other. Keep one.")


def _check_name(name: str, section: str, earlier_arms: Mapping[str, Arm]) -> None:
    if name in earlier_arms and section in ("sweep", "grid"):
        raise InputError(f"{name} comes twice. Give each value once.")
    if name in earlier_arms or not name.strip():
        raise InputError(f"an arm needs a name of its own, and {format_value(name)} is not one. Rename or remove it.")


def _check_removals(removed: set[str], arms: Mapping[str, Arm]) -> None:
    """Refuse a misspelt `sensor.dealy = false`, which would otherwise remove nothing, and say nothing."""
    for part in sorted(filter(is_part, removed - {"monitor"})):
        names_a_kind = part.partition(".")[2] in kinds_of(part)
        if not names_a_kind and not any(part in arm.parts for arm in arms.values()):
            raise unknown_stage(part)


def _with_monitor_file(parts: Parts, folder: Path) -> Parts:
    """Replace `monitor.file` by the keys in that file. The keys that stand beside it go on top."""
    monitor = parts.get("monitor", {})
    if "file" not in monitor:
        return parts
    with prefix_errors("monitor.file"):
        file = files.find_nearby_file(monitor["file"], folder)
        if file is None:
            raise InputError(
                f"there is no file {format_value(monitor['file'])}. Name the monitor.toml that `situated calibrate` "
                "wrote."
            )
        keys_in_file = Privacy(folder).restore(files.read_toml(file))
        keys_beside = {key: value for key, value in monitor.items() if key != "file"}
        monitor = merge_tables(keys_in_file, keys_beside, kinds_of("monitor"))
        refuse_stand_ins(monitor, "monitor")
    return parts | {"monitor": monitor}


def convert_arms_to_steps(arms: list[Arm], clock_of: Callable[[Arm], Clock]) -> list[Arm]:
    """Validate the arms' stacks again, with their times as steps of each arm's own world."""
    parser_for = cache(StackParser)
    timed_arms = []
    for arm in arms:
        parser = parser_for(clock_of(arm))
        with prefix_errors(arm.place):
            timed_arms.append(replace(arm, stack=parser.parse(arm.parts)))
    return timed_arms


def warn_of_idle_removals(arms: list[Arm]) -> Iterator[str]:
    """Yield a warning for each `false` of a named arm that finds nothing to remove. In a sweep it means "without"."""
    reference = arms[0]
    present = format_list(reference.parts) if reference.parts else "nothing"
    for arm in arms:
        if arm.section != "arms":
            continue
        for part, value in arm.changes.items():
            if value is False and is_part(part) and part not in reference.parts:
                yield f"{arm.place} removes {part}, which [stack] does not have. It has {present}."


def warn_of_idle_operators(arms: list[Arm]) -> Iterator[str]:
    """Yield a warning for each arm whose operator has no monitor to call it."""
    is_any_watched = any(arm.stack.monitor for arm in arms)
    for arm in arms:
        if arm.stack.monitor is not None:
            continue
        changes_operator = any(path.startswith("operator") for path in arm.changes)
        if changes_operator and "monitor" not in arm.changes:
            place = arm.place
        elif "operator" in arm.parts and not is_any_watched:
            place = "[stack]"
        else:
            continue
        yield f"{place} declares an operator and no monitor, so it never acts."
