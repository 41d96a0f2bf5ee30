"""Two scans, fault by fault: has the second lost margin?"""

from collections.abc import Mapping, Sequence
from typing import Any

from situated.commands.compare.comparer import Options
from situated.analysis.gate import SCAN_MARGIN
from situated.core.errors import InputError, format_list
from situated.core.paths import format_path
from situated.evidence.places import differ_in_hidden_folders
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import rule_keys

_KEPT = ("last_pass", "first_fail")
_ROUNDING = 1e-9


def is_scan(evidence: Evidence) -> bool:
    if evidence.unanswered_command == "scan":
        raise InputError(f"the scan in {format_path(evidence.folder)} has not finished. Repeat its command first.")
    return evidence.stored_answer is not None and evidence.stored_answer[0] == "scan"


def _reach(fault: Mapping[str, Any], key: str) -> float | None:
    return None if fault[key] is None else abs(fault[key] - fault["from"])


def _furthest_edge(fault: Mapping[str, Any]) -> float:
    """How far the true margin may reach, within the range that was scanned."""
    failure = _reach(fault, "first_fail")
    if failure is None:
        return float(abs(fault["to"] - fault["from"]))
    return float(failure - (fault["step"] or 0))


def _matches(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether the new scan ran just the old one's looks and tests, and did no worse in any of them."""

    def trials(fault: Mapping[str, Any]) -> dict[Any, float]:
        groups = {"look": fault["looks"], **fault["confirmation"]}
        return {(kind, one["value"], one["seeds"]): one["rate"] for kind, group in groups.items() for one in group}

    before, after = trials(old), trials(new)
    is_same_edge = all(old[key] == new[key] for key in _KEPT)
    return is_same_edge and before.keys() == after.keys() and all(after[key] >= before[key] for key in before)


def _verdict(old: Mapping[str, Any], new: Mapping[str, Any], margin: float) -> str:
    """A true margin lies somewhere from the last pass to the first failure, and a verdict holds wherever that is."""
    old_pass, old_fail = (_reach(old, key) for key in _KEPT)
    new_pass, new_fail = (_reach(new, key) for key in _KEPT)
    if new_pass is not None and old_fail is not None and old_fail <= new_pass:
        return "better"
    if new_pass is not None and new_pass >= (1 - margin) * _furthest_edge(old) * (1 - _ROUNDING):
        return "equivalent"
    if old_pass is not None and new_fail is not None and new_fail <= old_pass:
        return "worse"
    is_measured = old_pass is not None and (old_pass > 0 or old["step"])
    return "equivalent" if is_measured and _matches(old, new) else "undecided"


def _as_passed(fault: Any) -> Any:
    """One with no effect passes as far as it was taken."""
    return fault if not fault or fault["has_effect"] else {**fault, "last_pass": fault["to"]}


def _alike(*faults: Mapping[str, Any] | None) -> bool:
    old, new = (own and [own["path"], own["with"], own["from"], own["to"] > own["from"]] for own in faults)
    return old == new


def compare_scans(scans: Sequence[Mapping[str, Any]], runs: Sequence[Evidence], options: Options) -> dict[str, Any]:
    old, new = scans
    margin = SCAN_MARGIN if options.margin is None and options.fail_if else options.margin
    if (rule_keys(runs[0]), old["requirement"]) != (rule_keys(runs[1]), new["requirement"]):
        raise InputError("the two scans have different success rules or requirements. Scan both by the same.")
    passes = [scan["baseline"]["verdict"] == "pass" for scan in scans]
    fails = [scan["baseline"]["verdict"] == "fail" for scan in scans]
    baseline = "worse" if passes[0] and fails[1] else "better" if fails[0] and passes[1] else "undecided"
    faults: dict[str, Any] = (
        {} if all(passes) else {"baseline": {"verdict": baseline, "unit": "", **dict.fromkeys(_KEPT, (None, None))}}
    )
    faults |= {name: own | {"passes": passes, "is_compared": baseline != "undecided"} for name, own in faults.items()}
    strangers = []
    for name in (old["faults"] | new["faults"]) if all(passes) else ():
        pair = [_as_passed(scan["faults"].get(name)) for scan in scans]
        if not _alike(*pair):
            strangers.append(name)
        faults[name] = {
            "verdict": _verdict(pair[0], pair[1], margin or 0) if _alike(*pair) else "undecided",
            "is_compared": _alike(*pair),
            "has_effect": any(fault and fault["has_effect"] for fault in pair),
            "unit": (pair[0] or pair[1])["unit"],
            **{key: [own and own[key] for own in pair] for key in _KEPT},
        }
    warnings = [f"The two scans do not have {format_list(strangers)} alike, so that is undecided."] if strangers else []
    setups = [[run.study.world, run.reference["stack"]] for run in runs]
    if setups[0] != setups[1] or differ_in_hidden_folders(setups[0], runs[0], runs[1]):
        warnings.append("The two scans differ in their world or their stack, so a difference may be due to that.")
    return {
        "folders": [format_path(run.folder) for run in runs],
        "faults": faults,
        "margin": margin,
        **({"fail_if": options.fail_if} if options.fail_if else {}),
        "warnings": warnings,
        "conditions": new["conditions"],
        "does_not_establish": new["does_not_establish"],
    }
