"""Expanding `[stack]`, `[arms]`, `[sweep]`, `[grid]` and `[sample]` into arms."""

import hashlib
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from situated.core.component import as_table
from situated.core.errors import InputError, listing, located
from situated.core.limits import MOST_ARMS
from situated.core.privacy import Privacy, refuse_stand_ins
from situated.core.text import brief, spell
from situated.core.times import Clock
from situated.study import files
from situated.study.changes import Parts, apply, check_path, distinct, flatten, is_part, kinds_of, merged
from situated.study.sample import Sample
from situated.study.stack import Stack, StackParser, unknown_stage


@dataclass(frozen=True)
class Arm:
    name: str
    section: str
    """Where it was declared: "stack", "arms", "sweep", "grid" or "sample"."""
    changes: dict[str, Any]
    parts: Parts
    stack: Stack
    own_draws: int | None = None
    """A sampled arm is a separate robot, and this sets its draws and start states apart."""

    @property
    def place(self) -> str:
        return _place(self.section, self.name)


def own_draws_of(name: str) -> int:
    """For an arm that is not sampled, and is yet to be a separate robot."""
    return 2**61 + int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest(), "little")


def _place(section: str, name: str) -> str:
    return {"arms": f"[arms.{name}]", "sample": f"[sample], {name}"}.get(section, f"[{section}]")


class _Choice(NamedTuple):
    """One value of one swept path."""

    path: str
    value: Any
    label: str
    edits: list[tuple[str, Any]]


def varied_paths(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The paths of a sweep or grid, each of which ends at its first list."""
    return dict(distinct(_varied(table, "")))


def _varied(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for key, value in table.items():
        path = f"{prefix}{key}"
        if isinstance(value, Mapping) and value:
            yield from _varied(value, f"{path}.")
            continue
        check_path(path)
        if not isinstance(value, list) or not value:
            raise InputError(f"{path} = {brief(spell(value))}: must be a list of the values to try, such as [1, 2, 4].")
        yield path, value


def _choices(section: str, paths: dict[str, list[Any]], privacy: Privacy) -> list[list[_Choice]]:
    def choice(path: str, value: Any) -> _Choice:
        label = f"{path}={spell(privacy.public(value, path), quote=False)}"
        return _Choice(path, value, label, flatten({path: value}))

    with located(f"[{section}]"):
        return [[choice(path, value) for value in values] for path, values in paths.items()]


def _public_name(label: str, privacy: Privacy) -> str:
    """The name as the evidence will have it. Put together, values that are harmless can look like a credential."""
    return str(privacy.public(label)) if privacy.originals else label


def _declared(
    named: Mapping[str, Any], sweep: dict[str, list[Any]], grid: dict[str, list[Any]], privacy: Privacy
) -> Iterator[tuple[str, str, dict[str, Any], list[tuple[str, Any]]]]:
    """Each arm's name, section, changes as shown, and changes as applied."""
    for name, table in named.items():
        changes = as_table(table, f"arms.{name}")
        with located(_place("arms", name)):
            edits = flatten(changes)
        yield name, "arms", dict(edits), edits
    for choice in itertools.chain(*_choices("sweep", sweep, privacy)):
        yield _public_name(choice.label, privacy), "sweep", {choice.path: choice.value}, choice.edits
    if grid:
        for row in itertools.product(*_choices("grid", grid, privacy)):
            edits = [edit for choice in row for edit in choice.edits]
            name = _public_name(",".join(choice.label for choice in row), privacy)
            yield name, "grid", {choice.path: choice.value for choice in row}, edits


def expand(
    reference: str,
    stack: list[tuple[str, Any]],
    named: Mapping[str, Any],
    sweep: dict[str, list[Any]],
    grid: dict[str, list[Any]],
    sample: Sample | None,
    folder: Path,
    clock: Clock,
    privacy: Privacy,
) -> list[Arm]:
    count = 1 + len(named) + sum(map(len, sweep.values())) + (math.prod(map(len, grid.values())) if grid else 0)
    count += sample.count if sample else 0
    if count > MOST_ARMS:
        raise InputError(f"the study has {count:,} arms, and the limit is {MOST_ARMS:,}. Use fewer values or paths.")
    for section, paths in (("grid", grid), ("sample", sample.paths if sample else {})):
        for outer, inner in itertools.permutations(paths, 2):
            if inner.startswith(f"{outer}."):
                raise InputError(f"[{section}]: {inner} lies inside {outer}, so one would undo the other. Keep one.")
    with located("[stack]"):
        parser, base = StackParser(clock), _with_monitor_file(apply({}, stack), folder)
    arms: dict[str, Arm] = {}
    known: dict[Hashable, dict[str, Any]] = {}
    removed = {path for path, value in stack if value is False}
    with located("[sample]"):
        drawn = [
            (f"sample-{n}", "sample", row, flatten(row)) for n, row in enumerate(sample.changes(base) if sample else ())
        ]
    robots = {name: sample.own_draws(number) for number, (name, *_) in enumerate(drawn) if sample}
    declared = _declared(named, sweep, grid, privacy)
    for name, section, changes, edits in [(reference, "stack", {}, []), *declared, *drawn]:
        with located(_place(section, name)):
            if name in arms and section in ("sweep", "grid"):
                raise InputError(f"{name} comes twice. Give each value once.")
            if name in arms or not name.strip():
                raise InputError(f"an arm needs a name of its own, and {spell(name)} is not one. Rename or remove it.")
            parts = _with_monitor_file(apply(base, edits, known), folder)
            arms[name] = Arm(name, section, changes, parts, parser.parse(parts), robots.get(name))
            removed.update(path for path, value in edits if value is False)
    _check_removals(removed, arms)
    return list(arms.values())


def in_steps(arms: list[Arm], clock_of: Callable[[Arm], Clock]) -> list[Arm]:
    """The arms with their times as steps of their own worlds."""
    parser_for, timed = cache(StackParser), []
    for arm in arms:
        parser = parser_for(clock_of(arm))
        with located(arm.place):
            timed.append(replace(arm, stack=parser.parse(arm.parts)))
    return timed


def _with_monitor_file(parts: Parts, folder: Path) -> Parts:
    """`monitor.file` stands for the keys in that file. Those beside it go on top."""
    if "file" not in (own := parts.get("monitor", {})):
        return parts
    with located("monitor.file"):
        if (file := files.monitor_file(own["file"], folder)) is None:
            raise InputError(
                f"there is no file {spell(own['file'])}. Name the monitor.toml that `situated calibrate` wrote."
            )
        beside = {key: value for key, value in own.items() if key != "file"}
        monitor = merged(Privacy(folder).restored(files.read(file)), beside, kinds_of("monitor"))
        refuse_stand_ins(monitor, "monitor")
        return parts | {"monitor": monitor}


def _check_removals(removed: set[str], arms: dict[str, Arm]) -> None:
    """A misspelt `sensor.dealy = false` would otherwise remove nothing, and say nothing."""
    for part in sorted(filter(is_part, removed - {"monitor"})):
        if part.partition(".")[2] not in kinds_of(part) and not any(part in arm.parts for arm in arms.values()):
            raise unknown_stage(part)


def idle_removals(arms: list[Arm]) -> Iterator[str]:
    """Warnings for named arms whose `false` finds nothing to remove. In a sweep, `false` is simply "without"."""
    present = listing(arms[0].parts) or "nothing"
    for arm in arms:
        if arm.section == "arms":
            for part, value in arm.changes.items():
                if value is False and is_part(part) and part not in arms[0].parts:
                    yield f"{arm.place} removes {part}, which [stack] does not have. It has {present}."


def idle_operators(arms: list[Arm]) -> Iterator[str]:
    watched = any(arm.stack.monitor for arm in arms)
    for arm in arms:
        names_operator = any(path.startswith("operator") for path in arm.changes) and "monitor" not in arm.changes
        if arm.stack.monitor is None and (names_operator or ("operator" in arm.parts and not watched)):
            yield f"{arm.place if names_operator else '[stack]'} declares an operator and no monitor, so it never acts."
