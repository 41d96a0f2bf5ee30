"""Parsing and checking those sections of a study that need more than one `parse`."""

from collections.abc import Mapping
from typing import Any

from situated.controllers import CONTROLLERS
from situated.controllers.base import Controller
from situated.core.component import Table, parse
from situated.core.errors import InputError, format_list
from situated.core.times import Clock, parse_timed
from situated.study.arms import Arm
from situated.study.changes import STACK_ROOTS
from situated.worlds import WORLDS
from situated.worlds.base import Task, World

_TOP_LEVEL_KEYS = ("seeds", "horizon", "record", "images", "twins", "lanes", "reference", "stop_early")


def require_section(key: str, value: Any, kinds: Mapping[str, Any]) -> Any:
    """Give back the `value` of a section that a study must have. If it is None, the error lists the `kinds`."""
    if value is None:
        raise InputError(
            f"[{key}] is missing, and is never guessed. Add it, with one of the kinds {format_list(kinds)}."
        )
    return value


def check_runnable(table: Table) -> None:
    """Refuse a study that is for a log alone, or that has a part of its stack at the top level."""
    if "log" in table and "world" not in table:
        raise InputError("it has a [log], so there is nothing to run. Use `situated score LOG --study STUDY`.")
    for key in table:
        if key in STACK_ROOTS:
            raise InputError(f"{key} belongs to the stack. Move it under [stack], or under an arm.")


def check_misplaced_keys(table: Table) -> None:
    """Refuse a key of the study that stands inside a section.

    In TOML a key belongs to the last header above it, which surprises people who append `seeds = 100`.
    """
    for section in ("world", "controller", "success"):
        if not isinstance(table.get(section), dict):
            continue
        for key in _TOP_LEVEL_KEYS:
            if key in table[section]:
                raise InputError(f"{section}.{key}: {key} belongs to the study. Move it above the first [table].")


def parse_tasks(tables: Table, world: World) -> dict[str, Task]:
    """Validate `[tasks]` as tasks of the study's world."""
    if not tables:
        return {}
    if world.TASK is None:
        kinds_with_tasks = format_list(kind for kind, model in WORLDS.items() if model.TASK)
        raise InputError(f"a {world.kind} world takes no [tasks]. Remove them, or use one of: {kinds_with_tasks}.")
    return {name: parse(world.TASK, table, f"tasks.{name}") for name, table in tables.items()}


def check_task_kwargs(tasks: dict[str, Task], arms: list[Arm]) -> None:
    """Refuse a keyword of the world that both a task and an arm set."""
    if not tasks:
        return
    arm_kwargs = {key for arm in arms for key in arm.stack.world_kwargs}
    for name, task in tasks.items():
        task_kwargs = task.to_table().get("kwargs", {})
        if both := arm_kwargs.intersection(task_kwargs):
            raise InputError(
                f"tasks.{name} and an arm both set the kwargs {format_list(sorted(both))}. Keep one of them."
            )


def parse_controllers(single: Any, named: Table | None, clock: Clock) -> dict[str, Controller]:
    """Validate a study's `single` `[controller]`, which is then called "controller", or its `named` `[controllers]`."""
    if single is not None and named is not None:
        raise InputError("there is both [controller] and [controllers.NAME]. Use one form: name them all.")
    if named:
        return {name: parse_timed(CONTROLLERS, table, f"controllers.{name}", clock) for name, table in named.items()}
    table = require_section("controller", single, CONTROLLERS)
    return {"controller": parse_timed(CONTROLLERS, table, "controller", clock)}
