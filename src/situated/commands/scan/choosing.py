"""The faults of one scan: the built-in ones, as the study and the command line change them."""

from collections.abc import Sequence
from typing import Any

from situated.commands.scan.catalogue import Entry, list_built_in_faults
from situated.commands.scan.lines import FaultLine
from situated.core.component import parse
from situated.core.errors import InputError, format_list, prefix_errors, unknown_name_error
from situated.core.fields import is_number
from situated.core.times import round_time
from situated.engine.plan.plan import Plan
from situated.engine.plan.values import explain_refusal, find_value_spacing
from situated.study.faults import Fault


def _keys(entry: Entry, plan: Plan) -> dict[str, Any] | None:
    """It starts from the reference's own value. None if that is not one number short of its end."""
    (part, _, key), (first, last) = entry.path.rpartition("."), entry.ends
    own = plan.study.arms[0].parts.get(part, {})
    is_plain = own.keys().isdisjoint(("start", "stop", "duration")) and is_number(own.get("ms", own.get("steps")))
    if part.endswith(".delay") and own and not is_plain:  # no one number could take the stack's own delay further
        added = f"{part.partition('.')[0]}.added-delay.{key}"
        return _keys(entry._replace(path=added, others={"kind": "delay", **entry.others}), plan)
    if key == "ms" and is_number(own.get("steps")) and plan.spec.dt:
        own = {**own, "ms": round_time(1000 * plan.spec.dt * own["steps"])}
    start: Any = own.get(key, first if key != "ms" or not own else None)
    if not is_number(start) or (last - start) * (last - first) <= 0 or ("kind" in entry.others and own):
        return None
    others = {name: value for name, value in entry.others.items() if name not in own}
    keys = {"path": entry.path, "from": start, "to": last, "with": others, "unit": entry.unit}
    if entry.expected is not None:
        keys["expected"] = round(start * entry.expected if entry.unit == "x" else start + entry.expected, 12)
    return keys


def _line(name: str, keys: dict[str, Any], plan: Plan, reason: str | None, *, is_built_in: bool) -> FaultLine:
    with prefix_errors(f"scan.{name}"):
        fault = parse(Fault, keys, "")
        line = FaultLine(
            name,
            fault.first,
            fault.last,
            find_value_spacing(plan, fault.path, fault.changes),
            fault,
            reason,
            is_built_in,
        )
        ends = [line.at(distance) for distance in (line.distance(line.last), 0)]
        if ends[0] == line.first:
            raise InputError(f"it moves in whole steps of {line.step:g}, and there is none in its range. Widen that.")
        for end in ends[: 1 if is_built_in else 2]:
            if cause := explain_refusal(plan, line.changes(end)):
                raise InputError(f"{end:g} cannot be run: {cause}.")
    return line


def _changed(own: FaultLine, table: dict[str, Any]) -> dict[str, Any]:
    """A built-in level that the study's own range has left behind is dropped."""
    keys = own.fault.to_table() | table | {"with": own.fault.others | table.get("with", {})}
    first, last = keys["from"], keys["to"]
    is_built_in = "expected" in keys and "expected" not in table
    if is_built_in and is_number(first) and is_number(last) and (keys["expected"] - first) * (last - first) <= 0:
        del keys["expected"]
    return keys


def chosen_faults(plan: Plan, only: Sequence[str]) -> tuple[dict[str, FaultLine], list[str]]:
    """And warnings of those that suit the study badly."""
    tables, lines, blocked, warnings = plan.study.scan, dict[str, FaultLine](), [], list[str]()
    for entry in (
        list_built_in_faults(plan, warnings)
        if not only or any("path" not in (tables.get(name) or {}) for name in only)
        else ()
    ):
        if keys := _keys(entry, plan):
            try:
                lines[entry.name] = _line(entry.name, keys, plan, entry.reason, is_built_in=True)
            except InputError:
                blocked += [entry.name] if keys["path"] != entry.path else []  # otherwise it does not suit this world
        else:
            blocked.append(entry.name)
    known = list(lines)
    for name, table in tables.items():
        if only and name not in only:
            continue
        if table and "path" in table:
            lines[name] = _line(name, table, plan, None, is_built_in=False)
        elif name not in lines:
            raise InputError(
                f"scan.{name}: {unknown_name_error('fault', name, known, most=64)} One of your own needs path, from "
                "and to."
            )
        elif table is None:
            del lines[name]
        else:
            keys = _changed(own := lines[name], table)
            reason = own.reason if "expected" in keys.keys() - table.keys() else None
            lines[name] = _line(name, keys, plan, reason, is_built_in="from" not in table)
    if strangers := [name for name in only if name not in lines]:
        raise unknown_name_error("fault", strangers[0], dict.fromkeys([*known, *filter(tables.get, tables)]), most=64)
    if not lines:
        raise InputError("there is no fault to scan. Add one, as [scan.NAME] with path, from and to.")
    lines = {name: line for name, line in lines.items() if not only or name in only}
    if not any(line.fault.part in ("sensor.added-noise", "sensor.added-bias") for line in lines.values()):
        warnings.clear()
    if blocked := [name for name in blocked if name not in tables and not only]:
        warnings.append(
            f"The scan leaves out {format_list(blocked, 16)}, because [stack] already sets that beyond the usual "
            "range, or not as one number. To scan it, add [scan.NAME] with path, from and to."
        )
    return lines, warnings
