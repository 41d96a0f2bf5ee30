"""The faults of one scan: the built-in ones, as the study and the command line change them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from situated.commands.scan.catalogue import Entry, list_built_in_faults
from situated.commands.scan.lines import FaultLine
from situated.core.component import Table, parse
from situated.core.errors import InputError, format_list, prefix_errors, unknown_name_error
from situated.core.fields import is_number
from situated.core.times import round_time
from situated.engine.plan.plan import Plan
from situated.engine.plan.values import explain_refusal, find_value_spacing
from situated.study.faults import Fault

_SCALED_PARTS = ("sensor.added-noise", "sensor.added-bias")
"""The parts whose built-in faults are sized by the reading, which is all that the catalogue warns of."""
_MOST_SUGGESTED = 64
_MOST_LISTED = 16
_EXPECTED_DECIMALS = 12


class ChosenFaults(NamedTuple):
    """What a scan is to search."""

    lines: dict[str, FaultLine]
    warnings: list[str]
    """Warnings about built-in faults that suit the study badly, or are left out."""


class _BuiltInFaults(NamedTuple):
    """The catalogue's faults, fitted to a study."""

    lines: dict[str, FaultLine]
    blocked: list[str]
    """The names of the faults that suit the world, but cannot start from the study's own stack."""
    warnings: list[str]


def choose_faults(plan: Plan, only: Sequence[str]) -> ChosenFaults:
    """Choose the built-in faults that suit a study, and those of its `[scan]` tables.

    Args:
        plan: The study's plan.
        only: The names of the faults to keep. With none, all are kept.

    Raises:
        InputError: If a name is unknown, a fault cannot be run, or there is none to scan.
    """
    tables = plan.study.scan
    if only and all(_is_new_fault(tables.get(name)) for name in only):
        built_in = _BuiltInFaults(lines={}, blocked=[], warnings=[])
    else:
        built_in = _fit_catalogue(plan)

    lines = _apply_tables(built_in.lines, plan, only)
    for name in only:
        if name not in lines:
            declared = [other for other, table in tables.items() if table]
            raise unknown_name_error("fault", name, dict.fromkeys([*built_in.lines, *declared]), most=_MOST_SUGGESTED)
    if not lines:
        raise InputError("there is no fault to scan. Add one, as [scan.NAME] with path, from and to.")
    if only:
        lines = {name: line for name, line in lines.items() if name in only}

    warnings = []
    if any(line.fault.part in _SCALED_PARTS for line in lines.values()):
        warnings += built_in.warnings
    left_out = [name for name in built_in.blocked if name not in tables]
    if left_out and not only:
        warnings.append(
            f"The scan leaves out {format_list(left_out, _MOST_LISTED)}, because [stack] already sets that beyond the "
            "usual range, or not as one number. To scan it, add [scan.NAME] with path, from and to."
        )
    return ChosenFaults(lines, warnings)


def _is_new_fault(table: Table | None) -> bool:
    """Say whether a `[scan.NAME]` table declares a whole fault, and does not just change or drop a built-in one."""
    return table is not None and "path" in table


def _fit_catalogue(plan: Plan) -> _BuiltInFaults:
    built_in = _BuiltInFaults(lines={}, blocked=[], warnings=[])
    for entry in list_built_in_faults(plan, built_in.warnings):
        table = _fit_entry(entry, plan)
        if table is None:
            built_in.blocked.append(entry.name)
            continue
        try:
            built_in.lines[entry.name] = _make_line(entry.name, table, plan, reason=entry.reason, is_built_in=True)
        except InputError:
            if table["path"] != entry.path:  # Otherwise it does not suit this world, and the stack is not to blame.
                built_in.blocked.append(entry.name)
    return built_in


def _fit_entry(entry: Entry, plan: Plan) -> Table | None:
    """Give the table of a built-in fault that starts from the reference's own value.

    It is None if the reference's value is not a single number, or is already at or beyond the fault's end.
    """
    part, _, key = entry.path.rpartition(".")
    stage = plan.study.arms[0].parts.get(part, {})
    if part.endswith(".delay") and stage and not _is_plain_delay(stage):
        # No one number could take the stack's own delay further, so a second delay is added to it.
        place = part.partition(".")[0]
        added = entry._replace(path=f"{place}.added-delay.{key}", others={"kind": "delay", **entry.others})
        return _fit_entry(added, plan)
    if stage and "kind" in entry.others:  # The stack has a stage of its own under the name of one that is to be added.
        return None
    if key == "ms" and is_number(stage.get("steps")) and plan.spec.dt:
        stage = {**stage, "ms": round_time(1000 * plan.spec.dt * stage["steps"])}

    harmless, furthest = entry.ends
    if key == "ms" and stage and key not in stage:
        return None
    start: Any = stage.get(key, harmless)
    if not is_number(start) or (furthest - start) * (furthest - harmless) <= 0:
        return None

    others = {name: value for name, value in entry.others.items() if name not in stage}
    table: Table = {"path": entry.path, "from": start, "to": furthest, "with": others, "unit": entry.unit}
    if entry.expected is not None:
        expected = start * entry.expected if entry.unit == "x" else start + entry.expected
        table["expected"] = round(expected, _EXPECTED_DECIMALS)
    return table


def _is_plain_delay(stage: Table) -> bool:
    """Say whether a delay is one number, for the whole episode."""
    is_always_on = stage.keys().isdisjoint(("start", "stop", "duration"))
    return is_always_on and is_number(stage.get("ms", stage.get("steps")))


def _apply_tables(built_in: dict[str, FaultLine], plan: Plan, only: Sequence[str]) -> dict[str, FaultLine]:
    """Add, change and drop faults as the study's `[scan]` tables say. A table that `only` leaves out is not read."""
    lines = dict(built_in)
    for name, table in plan.study.scan.items():
        if only and name not in only:
            continue
        if table is not None and _is_new_fault(table):
            lines[name] = _make_line(name, table, plan, reason=None, is_built_in=False)
        elif name not in built_in:
            unknown = unknown_name_error("fault", name, list(built_in), most=_MOST_SUGGESTED)
            raise InputError(f"scan.{name}: {unknown} One of your own needs path, from and to.")
        elif table is None:
            del lines[name]
        else:
            lines[name] = _change_line(built_in[name], table, plan)
    return lines


def _change_line(line: FaultLine, changes: Table, plan: Plan) -> FaultLine:
    """Change some keys of a built-in fault. Its expected level is dropped if the new range has left that behind."""
    table = line.fault.to_table() | changes
    table["with"] = line.fault.others | changes.get("with", {})
    reason = None
    if "expected" in table and "expected" not in changes:
        first = table["from"]
        last = table["to"]
        if is_number(first) and is_number(last) and (table["expected"] - first) * (last - first) <= 0:
            del table["expected"]
        else:
            reason = line.reason
    return _make_line(line.name, table, plan, reason=reason, is_built_in="from" not in changes)


def _make_line(name: str, table: Table, plan: Plan, *, reason: str | None, is_built_in: bool) -> FaultLine:
    """Make a fault's line from its table. `reason` and `is_built_in` are those of `FaultLine`.

    Raises:
        InputError: If the table is wrong, or the world refuses an end of its range.
    """
    with prefix_errors(f"scan.{name}"):
        fault = parse(Fault, table, "")
        line = FaultLine(
            name=name,
            first=fault.first,
            last=fault.last,
            step=find_value_spacing(plan, fault.path, fault.changes),
            fault=fault,
            reason=reason,
            is_built_in=is_built_in,
        )
        furthest = line.at(line.length)
        if furthest == line.first:
            raise InputError(f"it moves in whole steps of {line.step:g}, and there is none in its range. Widen that.")
        _check_runs(line, furthest, plan)
        if not is_built_in:
            _check_runs(line, line.at(0), plan)
    return line


def _check_runs(line: FaultLine, value: float, plan: Plan) -> None:
    if cause := explain_refusal(plan, line.changes(value)):
        raise InputError(f"{value:g} cannot be run: {cause}.")
