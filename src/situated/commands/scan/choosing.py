"""The faults of one scan: the built-in ones, as the study and the command line change them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from situated.commands.scan.catalogue import Entry, Family, Omission, list_built_in_faults
from situated.commands.scan.catalogue.fitting import fit_to_stack
from situated.core.component import Table, parse
from situated.core.errors import InputError, prefix_errors, unknown_name_error
from situated.core.fields import is_number
from situated.core.rounding import round_to_digits
from situated.core.times import round_time
from situated.engine.plan.plan import Plan
from situated.engine.plan.values import explain_refusal, find_value_spacing
from situated.search.lines import FaultLine
from situated.study.faults import Fault

_MOST_SUGGESTED = 64
"""How many faults' names an error lists, which is enough for all of a robot's."""
_SHORTER_RANGES = (0.5, 0.25, 0.1, 0)
"""Where a built-in range ends if the world refuses its own end, as shares of the way there from its expected level."""
_END_DIGITS = 12
"""Enough to hide the rounding of such an end."""
_ROUNDING = 1e-9
"""Keeps an expected level that is a whole number of steps, but for rounding, from counting as one more."""


class ChosenFaults(NamedTuple):
    """What a scan is to search, and what it leaves out."""

    lines: dict[str, FaultLine]
    warnings: list[str]
    untried: dict[str, str]
    """Why each built-in fault that is not among the lines was left out, by its name. A reason has no full stop."""
    unexamined: list[str]
    """The untried faults that may well matter, and that the user did not drop. With any, no pass can be given."""


def choose_faults(plan: Plan, only: Sequence[str]) -> ChosenFaults:
    """Choose the built-in faults that suit a study, and those of its `[scan]` tables.

    Args:
        plan: The study's plan.
        only: The names of the faults to keep. With none, all are kept.

    Raises:
        InputError: If a name is unknown, a fault that the user asks for cannot be run, or there is none to scan.
    """
    families = list_built_in_faults(plan)
    _check_names(families, plan, only)
    declared = {
        name: _make_line(name, table, plan, reason=None, is_built_in=False)
        for name, table in plan.study.scan.items()
        if table is not None and _is_new_fault(table) and (name in only or not only)
    }
    chosen = ChosenFaults(lines={}, warnings=[], untried={}, unexamined=[])
    for family in families:
        for member in _list_members(family, plan, only):
            _admit(member, chosen, plan, only)
    chosen.lines.update(declared)
    if not chosen.lines:
        raise InputError("there is no fault to scan. Add one, as [scan.NAME] with path, from and to.")
    return chosen


def _is_new_fault(table: Table | None) -> bool:
    """Say whether a `[scan.NAME]` table declares a whole fault, and does not just change or drop a built-in one."""
    return table is not None and "path" in table


def _check_names(families: list[Family], plan: Plan, only: Sequence[str]) -> None:
    """Refuse the name of a fault that there is not. A table that `only` leaves out is not read."""
    tables = plan.study.scan
    built_in = [name for family in families for name in family.names]
    remainders = [family.remainder for family in families]
    for name, table in tables.items():
        is_known = _is_new_fault(table) or name in built_in or (table is None and name in remainders)
        if not is_known and (name in only or not only):
            unknown = unknown_name_error("fault", name, built_in, most=_MOST_SUGGESTED)
            raise InputError(f"scan.{name}: {unknown} One of your own needs path, from and to.")
    for name in only:
        if name not in built_in and name not in tables:
            declared = [other for other, table in tables.items() if table]
            raise unknown_name_error("fault", name, dict.fromkeys([*built_in, *declared]), most=_MOST_SUGGESTED)


def _list_members(family: Family, plan: Plan, only: Sequence[str]) -> Iterator[Entry | Omission]:
    """Give a family's faults, of which only those that the user has not dropped or replaced are worked out."""
    tables = plan.study.scan
    wanted = []
    for name in family.names:
        if only and name not in only:
            yield Omission(name, "--only does not name it")
        elif name in tables and tables[name] is None:
            yield Omission(name, "the study drops it")
        elif not _is_new_fault(tables.get(name)):
            wanted.append(name)
    if not wanted:
        return
    for member in family.make(wanted):
        if member.name in wanted:
            yield member
        elif member.name == family.remainder:
            if member.name in tables:
                yield Omission(member.name, "the study drops it")
            else:
                yield member


def _admit(member: Entry | Omission, chosen: ChosenFaults, plan: Plan, only: Sequence[str]) -> None:
    """Add a built-in fault to the lines, or else to the untried ones."""
    name = member.name
    changes = plan.study.scan.get(name)
    if isinstance(member, Omission) and member.if_named and (changes is not None or name in only):
        member = member.if_named
    fitted = member if isinstance(member, Omission) else _fit_line(member, changes, plan)

    if isinstance(fitted, FaultLine):
        chosen.lines[name] = fitted
        if isinstance(member, Entry) and member.why_none_expected and fitted.fault.expected is None:
            chosen.warnings.append(
                f"{name} has no expected level, since {member.why_none_expected}. Give scan.{name}.expected."
            )
    elif name in only:
        raise InputError(f"--only names {name}, which is not scanned: {fitted.reason}.")
    else:
        chosen.untried[name] = fitted.reason
        if fitted.may_matter:
            chosen.unexamined.append(name)


def _fit_line(entry: Entry, changes: Table | None, plan: Plan) -> FaultLine | Omission:
    """Make the line of a built-in fault, with the study's changes to it, or say what is in its way.

    Raises:
        InputError: If the study changes it, and it cannot be run so.
    """
    table = fit_to_stack(entry, plan.study.arms[0].parts, plan.spec.dt)
    if isinstance(table, Omission):
        return table
    try:
        line = _make_longest_line(entry, table, plan)
    except InputError as refusal:
        if not changes:
            cause = refusal.message_within(f"scan.{entry.name}").rstrip(".")
            return Omission(entry.name, f"the world refuses it, since {cause}", may_matter=True)
        return _change_line(entry, table, changes, plan)  # The study's changes may be the remedy.
    if changes:
        return _change_line(entry, line.fault.to_table(), changes, plan)
    return line


def _make_longest_line(entry: Entry, table: Table, plan: Plan) -> FaultLine:
    """Make a built-in fault's line, over as much of its range as the world accepts, if that has its expected level."""
    try:
        return _make_line(entry.name, table, plan, reason=entry.reason, is_built_in=True)
    except InputError:
        if "expected" in table:
            for share in _SHORTER_RANGES:
                end = table["expected"] + share * (table["to"] - table["expected"])
                with suppress(InputError):
                    shorter = table | {"to": round_to_digits(end, _END_DIGITS)}
                    return _make_line(entry.name, shorter, plan, reason=entry.reason, is_built_in=True)
        raise


def _change_line(entry: Entry, built_in: Table, changes: Table, plan: Plan) -> FaultLine:
    """Change some keys of a built-in fault. Its expected level is dropped if the new range has left that behind."""
    table = built_in | changes
    if isinstance(changes.get("with"), dict):
        table["with"] = built_in["with"] | changes["with"]
    reason = None
    if "expected" in table and "expected" not in changes:
        first = table["from"]
        last = table["to"]
        if is_number(first) and is_number(last) and (table["expected"] - first) * (last - first) <= 0:
            del table["expected"]
        else:
            reason = entry.reason
    keeps_its_start = "from" not in changes and "with" not in changes
    return _make_line(entry.name, table, plan, reason=reason, is_built_in=keeps_its_start)


def _make_line(name: str, table: Table, plan: Plan, *, reason: str | None, is_built_in: bool) -> FaultLine:
    """Make a fault's line from its table. `reason` and `is_built_in` are those of `FaultLine`.

    Raises:
        InputError: If the table is wrong, or the world refuses an end of its range or its expected level.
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
        if fault.expected is not None:
            with prefix_errors("expected"):
                _check_runs(line, _round_up_to_step(line, fault.expected), plan)
    return line


def _round_up_to_step(line: FaultLine, level: float) -> float:
    """Give the first of a line's values that is at least as far out as a level, which may be beyond its range."""
    if not line.step:
        return level
    steps = math.ceil(line.distance(level) / line.step * (1 - _ROUNDING))
    return round_time(line.first + math.copysign(steps * line.step, level - line.first))


def _check_runs(line: FaultLine, value: float, plan: Plan) -> None:
    if cause := explain_refusal(plan, line.changes(value)):
        raise InputError(f"{value:g} cannot be run: {cause}.")
