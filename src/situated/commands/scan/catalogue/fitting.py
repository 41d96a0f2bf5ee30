"""Fitting a built-in fault to a study's own stack, so that its harmless end is the reference.

A fault takes the stack's own number further where it can. Otherwise it goes in a further stage of the same kind.
"""

import itertools

from situated.commands.scan.catalogue.entry import Entry, Omission
from situated.core.component import Table
from situated.core.fields import is_number
from situated.core.rounding import round_to_digits
from situated.core.times import round_time
from situated.study.changes import Parts, default_kind

_EXPECTED_DIGITS = 12
"""Enough to hide the rounding of a sum."""
_PARTIAL_KEYS = ("start", "stop", "duration", "channels")
"""The keys by which a stage acts on only some steps or channels."""


def fit_to_stack(entry: Entry, stack: Parts, dt: float | None) -> Table | Omission:
    """Give the table of a built-in fault, as `[scan.NAME]` would have it, or else why the stack is in its way."""
    part, _, key = entry.path.rpartition(".")
    setters = [name for name, stage in stack.items() if stage.get("kind", default_kind(name)) == "set" and key in stage]
    if default_kind(part) == "set" and setters:
        return _fit_to_setting(entry, stack, setters)
    if part == "body.scale" and any(setter.startswith("environment.") for setter in setters):
        part = "environment.scale"  # The environment's stages run later, and would undo the body's.
        entry = entry._replace(path=f"{part}.{key}")

    start = _find_start(entry, stack.get(part, {}), dt)
    if start is not None:
        return _make_table(entry, start, stack.get(part, {}))
    further = entry._replace(
        path=f"{_name_further_stage(part, stack)}.{key}", others={"kind": default_kind(part), **entry.others}
    )
    return _make_table(further, entry.ends[0], {})


def _fit_to_setting(entry: Entry, stack: Parts, setters: list[str]) -> Table | Omission:
    """Fit a fault that sets a parameter which the stack sets too. A further stage would only undo the stack's."""
    part, _, key = entry.path.rpartition(".")
    value = stack[setters[0]][key]
    if not is_number(value):
        return Omission(entry.name, f"[stack] draws {setters[0]}.{key}, so every episode has that already")
    if setters == [part] and _is_short_of_end(entry, value):
        return _make_table(entry, value, stack[part])
    return Omission(
        entry.name,
        f"[stack] sets {setters[0]}.{key}, which this fault cannot take further. To scan it, give "
        f"[scan.{entry.name}] a path, from and to",
        may_matter=True,
    )


def _find_start(entry: Entry, stage: Table, dt: float | None) -> float | None:
    """Give the value from which a fault takes the stack's own stage further, or None if no one number can."""
    harmless, _ = entry.ends
    if not stage:
        return harmless
    is_for_a_stage_of_its_own = "kind" in entry.others
    if is_for_a_stage_of_its_own or any(key in stage for key in _PARTIAL_KEYS):
        return None

    key = entry.path.rpartition(".")[2]
    start: float | None
    if key not in ("ms", "steps"):
        start = stage.get(key, harmless)
    elif key == "ms" and dt and is_number(stage.get("steps")) and "jitter" not in stage:  # A jitter has the same unit.
        start = round_time(1000 * dt * stage["steps"])
    else:
        start = stage.get(key)
    if start is not None and is_number(start) and _is_short_of_end(entry, start) and (entry.unit != "x" or start > 0):
        return start
    return None


def _is_short_of_end(entry: Entry, value: float) -> bool:
    harmless, furthest = entry.ends
    return (furthest - value) * (furthest - harmless) > 0


def _name_further_stage(part: str, stack: Parts) -> str:
    """Name a part that the stack lacks, such as "sensor.added-delay" for "sensor.delay"."""
    slot, _, name = part.partition(".")
    added = f"{slot}.added-{name.removeprefix('added-')}"
    candidates = itertools.chain([added], (f"{added}-{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in stack)


def _make_table(entry: Entry, start: float, stage: Table) -> Table:
    others = {name: value for name, value in entry.others.items() if name not in stage}
    table: Table = {"path": entry.path, "from": start, "to": entry.ends[1], "with": others, "unit": entry.unit}
    if entry.expected is not None:
        expected = start * entry.expected if entry.unit == "x" else start + entry.expected
        table["expected"] = round_to_digits(expected, _EXPECTED_DIGITS)
    return table
