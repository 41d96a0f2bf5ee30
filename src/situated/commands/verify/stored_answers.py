"""A stored answer against the episodes that it came from. This holds whether or not the answer has a seal."""

import math
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations, groupby, takewhile
from typing import Any

import numpy as np

from situated.analysis.episodes import gathered
from situated.analysis.stats import conformal
from situated.analysis.stats.intervals import clopper_pearson
from situated.analysis.stats.shapley import Design
from situated.analysis.summary import Summary, summarise
from situated.core.errors import InputError, listing
from situated.evidence.beside import CONFIRMATION, FITTING, HELD_OUT, MONITOR, named_beside, seal_of, side_evidence
from situated.evidence.format import ANSWER, declared_seeds, holds_objects
from situated.evidence.reader import Evidence

_DEMAND = re.compile(r"(autonomous )?success of at least (.+)%")
"""The format stores a margin's requirement only in these words."""
_SLACK = 1e-9
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)

Answer = Mapping[str, Any]
Sides = Mapping[str, Evidence]
Claims = Iterator[tuple[str, Any, Any]]
"""A key of the answer, what it says, and what the episodes say."""


def _agree(stored: Any, found: Any) -> bool:
    if isinstance(stored, list) and isinstance(found, list):
        return len(stored) == len(found) and all(map(_agree, stored, found))
    if isinstance(stored, int | float) and isinstance(found, float):
        return math.isclose(stored, found, rel_tol=_SLACK, abs_tol=1e-12)
    return bool(stored == found)


def _successes(row: Mapping[str, Any], *, assisted: bool) -> int:
    return int(row["autonomous"] + assisted * row["assisted"])


def _judgements(
    key: str, judgements: list[Answer], answer: Answer, evidence: Evidence, summary: Summary, *, is_nominal: bool
) -> Claims:
    """Unless it `is_nominal`, a search may have asked more of a value than its confidence does, but never less."""
    demand = _DEMAND.fullmatch(answer["requirement"])
    if demand is None:
        raise ValueError
    figure, paths = float(demand[2]) / 100, [axis["path"] for axis in answer["axes"]]
    for each in judgements:
        if each["arm"] is None:
            yield key, each["verdict"], "inconclusive"
            continue
        row = summary.rows[answer["controller"], each["arm"]]
        changes = evidence.declared_arms[each["arm"]]["changes"]
        seen, count = _successes(row, assisted=not demand[1]), row["episodes"]
        at_most = seen + row["error"] + row["unscored"]
        yield key, each["value"] if len(paths) > 1 else [each["value"]], [changes[path] for path in paths]
        yield key, each["rate"], seen / count
        low, high = seen / count, at_most / count
        if each["bounds"] is not None or row["varies"]:
            low, high = np.diag(clopper_pearson([seen, at_most], count, 1 - answer["confidence"])).tolist()
            if is_nominal:
                yield key, each["bounds"], [low, high]
        may_be_open = not is_nominal or (each["reason"] and (each["bounds"] is None or answer.get("confirmation")))
        is_supported = {
            "pass": low >= figure - _SLACK,
            "fail": high < figure + _SLACK,
            "inconclusive": may_be_open or low - _SLACK < figure <= high + _SLACK,
        }
        yield key, is_supported[each["verdict"]], True


def _margin(answer: Answer, evidence: Evidence, summary: Summary, sides: Sides) -> Claims:
    values, is_nominal = answer["values"], "beside" not in evidence.parts[ANSWER]
    yield from _judgements("values", values, answer, evidence, summary, is_nominal=is_nominal)
    for key, verdict in {"passing": "pass", "inconclusive": "inconclusive", "failing": "fail"}.items():
        yield key, answer[key], [each["value"] for each in values if each["verdict"] == verdict]
    if len(answer["axes"]) > 1:
        yield "last_pass", [answer["last_pass"], answer["first_fail"]], [None, None]
        return
    (axis,) = answer["axes"]
    tried = [each["value"] for each in values]
    yield "values", set(axis["scanned"]) <= set(tried) and tried in (sorted(tried), sorted(tried)[::-1]), True
    unbroken = list(takewhile(lambda each: each["verdict"] == "pass", values))
    ends = {"last_pass": unbroken[-1]["value"] if unbroken else None, "first_fail": next(iter(answer["failing"]), None)}
    for key, value in ends.items():
        yield key, answer[key], value
        in_ms = None if value is None or not axis["ms_per_unit"] else axis["ms_per_unit"] * value
        yield f"{key}_ms", answer[f"{key}_ms"], in_ms
    if axis["ms_per_unit"] and (dt := evidence.world.dt):
        yield "axes", axis["ms_per_unit"], 1000.0 * dt
    later = groupby(values[len(unbroken) :], lambda each: each["verdict"] == "pass")
    islands = [[each["value"] for each in run] for passes, run in later if passes]
    yield "islands", answer["islands"], [[run[0], run[-1]] for run in islands]
    again = (answer["confirmation"] or {}).get("values", [])
    if unbroken and unbroken[-1]["bounds"]:
        yield "confirmation", ends["last_pass"] in [each["value"] for each in again if each["verdict"] == "pass"], True
    if again:
        side = sides[CONFIRMATION]
        yield "confirmation", answer["confirmation"]["seeds"], declared_seeds(side.seeds)
        yield from _judgements("confirmation", again, answer, side, summarise(side), is_nominal=is_nominal)


def _blame(answer: Answer, evidence: Evidence, summary: Summary, sides: Sides) -> Claims:
    names = [each["change"] for each in answer["changes"]]
    design = Design(len(names), answer["orders"] or 0)

    def rate(*numbers: int) -> float:
        arm = " + ".join(names[each] for each in sorted(numbers)) or evidence.arms[0]
        row = summary.rows[answer["controller"], arm]
        return float(_successes(row, assisted=answer["assisted"]) / row["episodes"])

    yield "changes", len(design.subsets), len(evidence.arms)
    whole, loss = rate(), rate() - rate(*design.everything)
    yield "rates", answer["rates"], [whole, whole - loss]
    yield "loss", answer["loss"], loss
    for number, each in enumerate(answer["changes"]):
        before = [(order[: order.index(number)], 1 / len(design.orders)) for order in design.orders] or [
            (list(subset), 1 / (len(names) * math.comb(len(names) - 1, len(subset))))
            for subset in design.subsets
            if number not in subset
        ]
        value = sum(weight * (rate(*others) - rate(*others, number)) for others, weight in before)
        yield "changes", [each["alone"], each["shapley"]], [whole - rate(number), value]
        if each["share"] is not None:
            yield "changes", each["share"], value / loss
    pairs = {tuple(map(names.index, each["changes"])): each for each in answer["interactions"]}
    yield "interactions", sorted(pairs), list(combinations(range(len(names)), 2))
    for (first, second), each in pairs.items():
        extra = rate(first) + rate(second) - rate(first, second) - whole
        yield "interactions", [each["together"], each["interaction"]], [whole - rate(first, second), extra]
    for each in answer["smallest_failing"]:
        yield "smallest_failing", each["rate"], rate(*map(names.index, each["changes"]))


def _calibration(answer: Answer, evidence: Evidence, summary: Summary, sides: Sides) -> Claims:
    ((peaks,),) = gathered(evidence, [(answer["controller"], evidence.arms[0])], "peak_score")
    level, rank = conformal.threshold(peaks, answer["false_alarms"]), conformal.rank(len(peaks), answer["false_alarms"])
    yield "threshold", [answer["threshold"], answer["monitor"]["threshold"]], [level, level]
    yield "rank", [answer["episodes"], answer["rank"]], [len(peaks), rank]
    yield "expected_rate", answer["expected_rate"], 1 - rank / (len(peaks) + 1)
    held_out = sides[HELD_OUT]
    for key, side in {"calibration": evidence, "held_out": held_out, "fitting": sides.get(FITTING)}.items():
        yield "seeds", answer["seeds"][key], side and declared_seeds(side.seeds)
    checked = held_out.reference["stack"]["monitor"]
    if not holds_objects(checked):
        yield "monitor", answer["monitor"], checked
    rows = summarise(held_out).rows
    stated = [("held_out", answer["held_out"], held_out.arms[0])]
    stated += [("other_arms", each, f"{each['arm']}, watched") for each in answer["other_arms"]]
    stated += [("curve", each, f"{each['arm']} at {each['threshold']!r}") for each in answer["curve"]]
    yield "curve", len(stated), len(held_out.arms)
    for key, each, arm in stated:
        row = rows[answer["controller"], arm]
        count, alarmed = row["episodes"], row["with_nuisance"]
        yield key, [each["episodes"], each["alarmed"], each["rate"]], [count, alarmed, alarmed / count]
        if each["interval"]:
            yield key, each["interval"], clopper_pearson(alarmed, count).tolist()
        for name in each.keys() & {"disturbances", "caught", "autonomous_rate", "success_rate"}:
            yield key, each[name], row[name]


def _transfer(answer: Answer, evidence: Evidence, summary: Summary, sides: Sides) -> Claims:
    """Its verdicts would take the whole protocol, so they have only their seal."""
    yield "stacks", [answer["stacks"]] * 2, [len(each.arms) - 1 for each in (evidence, *sides.values())]


_CLAIMS: dict[str, Callable[[Answer, Evidence, Summary, Sides], Claims]] = {
    "margin": _margin,
    "blame": _blame,
    "calibrate": _calibration,
    "transfer": _transfer,
}


def check_answer(evidence: Evidence, summary: Summary) -> dict[str, Evidence]:
    """Refuse a stored answer that its evidence does not bear out. Returns the side folders that it rests on."""
    try:
        if evidence.question is None:
            return {}
        if not evidence.is_complete:
            raise evidence.damaged("there is a stored answer, and the run that it came from is not whole")
        (command, answer), sides = evidence.question, side_evidence(evidence)
        claims = list(_CLAIMS[command](answer, evidence, summary, sides))
    except InputError:
        raise
    except _MALFORMED:
        raise evidence.damaged("the stored answer does not describe these episodes") from None
    if wrong := dict.fromkeys(key for key, stored, found in claims if not _agree(stored, found)):
        raise evidence.damaged(f"the stored answer does not follow from the episodes in its {listing(wrong)}")
    return sides


def unanswered(evidence: Evidence) -> Iterator[str]:
    if evidence.unanswered:
        yield f"`situated {evidence.unanswered}` began here, and its answer is not stored. Repeat that command."


def changed_monitor(evidence: Evidence) -> Iterator[str]:
    """Whether the file that `calibrate` wrote is gone or changed. The answer does not rest on it."""
    command, answer = evidence.question or ("", {})
    if command != "calibrate" or holds_objects(answer["monitor"]):
        return
    path, seal = evidence.folder / MONITOR, named_beside(evidence).get(MONITOR)
    try:
        is_same = seal_of(path) == seal if seal else tomllib.loads(path.read_text("utf-8")) == answer["monitor"]
    except OSError:
        yield f"{MONITOR} is missing."
        return
    except ValueError:
        is_same = False
    if not is_same:
        yield f"{MONITOR} is not the monitor that was calibrated."
