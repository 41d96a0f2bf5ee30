"""`margin`: how far one or two of the stack's numbers can go before a requirement stops passing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from situated.analysis.conditions import conditions
from situated.analysis.requirements import Requirement, judged
from situated.core.component import Component, numeric
from situated.core.errors import InputError, located
from situated.engine.plan import Plan, planning
from situated.evidence.format import declared_seeds
from situated.evidence.reader import Evidence
from situated.experiments.rounds import Rounds, fresh_seeds
from situated.study.changes import check_path, is_part, is_whole
from situated.study.model import Declaration

MOST_VALUES = 10_000
_POINTS, _MAP_POINTS = 21, 11
_FEWEST_REFINEMENTS, _MOST_REFINEMENTS, _PIECES = 2, 9, 10
_LISTS = {"passing": "pass", "inconclusive": "inconclusive", "failing": "fail"}
_COUNTED_IN_STEPS = ("steps", "every", "start", "stop", "duration", "window", "delay")

_End = Annotated[float, numeric(least=-1e100, most=1e100)]
Judgement = dict[str, Any]


class Span(Component):
    path: str
    first: _End = Field(alias="from")
    last: _End = Field(alias="to")
    step: Annotated[float, numeric(least=1e-9)] | None = None
    points: Annotated[int, numeric(whole=True, least=2, most=MOST_VALUES)] | None = None


@dataclass(frozen=True)
class Axis:
    path: str
    values: list[float]
    is_stepwise: bool
    """Whether there is no value between one and the next."""
    ms_per_unit: float | None


def _refusal(plan: Plan, changes: dict[str, float]) -> str | None:
    """Why these values cannot be run, if they cannot."""
    try:
        arm = plan.study.variant(None, grid={path: [value] for path, value in changes.items()}).arms[1]
        plan.wirer(arm).wire(arm)
    except InputError as error:
        return str(error).removeprefix("[grid]: ").rstrip(".")
    return None


def _evenly(first: float, last: float, count: int) -> list[float]:
    """Without the digits that only rounding would put into the arms' names."""
    digits = 4 - math.floor(math.log10(abs(last - first) / (count - 1)))
    return [first, *(round(value, digits) + 0.0 for value in np.linspace(first, last, count)[1:-1].tolist()), last]


def _axis(plan: Plan, span: Span, points: int) -> Axis:
    path, first, last, dt = span.path, span.first, span.last, plan.worlds[0].dt
    check_path(path)
    if is_part(path) or "." not in path or first == last:
        raise InputError("name one number of the stack, such as sensor.delay.steps, and two different ends for it.")
    key = path.rpartition(".")[2]
    in_ms = 1000 * dt if dt and key in _COUNTED_IN_STEPS and not path.startswith("world") else None
    unit: float | None = 1 if is_whole(path, plan.study.arms[0].parts) else None
    if key == "ms" and dt and _refusal(plan, {path: 500 * dt}) and not _refusal(plan, {path: 1000 * dt}):
        unit = round(1000 * dt, 9)  # this world takes whole steps only
    if span.step:
        unit = int(span.step) if span.step.is_integer() else span.step
    if unit is None:
        return Axis(path, _evenly(first, last, span.points or points), False, in_ms)
    low, high = math.ceil(min(first, last) / unit - 1e-9), math.floor(max(first, last) / unit + 1e-9)
    if not 0 <= high - low < MOST_VALUES:
        raise InputError(
            f"every multiple of {unit:g} in its range is tried. Give a range with 1 to {MOST_VALUES:,} of them."
        )
    return Axis(
        path, [round(unit * count, 9) for count in range(low, high + 1)][:: 1 if first < last else -1], True, in_ms
    )


class _Search:
    """Judges values of the axes' paths, each as an arm of one evidence folder."""

    def __init__(self, plan: Plan, axes: Sequence[Axis], asked: dict[str, Any], rounds: Rounds) -> None:
        self._plan, self._paths, self._asked, self.rounds = plan, [axis.path for axis in axes], asked, rounds
        self._refused: dict[tuple[float, ...], str | None] = {}

    def judge(self, points: Sequence[tuple[float, ...]], *, closes: bool = False, **keys: Any) -> list[Judgement]:
        for point in points:
            if point not in self._refused:
                self._refused[point] = _refusal(self._plan, dict(zip(self._paths, point, strict=True)))
        sound = [point for point in points if not self._refused[point]]
        if not sound:
            raise InputError(f"no value can be run: {self._refused[points[-1]]}.")
        if len(self._paths) == 1:  # values that an earlier search ran stay in the evidence
            values = {
                *self.rounds.swept(self._paths[0]),
                *(value for (value,) in sound),
            }  # first, or 1.0 would rename 1
            keys["sweep"] = {self._paths[0]: sorted(values)}
        else:
            changes = (dict(zip(self._paths, point, strict=True)) for point in sound)
            keys["arms"] = {",".join(f"{path}={value!r}" for path, value in each.items()): each for each in changes}
        study = self._plan.study.variant(None, **keys)
        evidence, summary = self.rounds.run(study, closes=closes)
        controller = evidence.controllers[0]
        arms = {tuple(arm.changes.values()): arm.name for arm in study.arms[1:]}

        def judgement(point: tuple[float, ...]) -> Judgement:
            if point not in arms:
                return {
                    "verdict": "inconclusive",
                    "reason": self._refused[point],
                    "rate": None,
                    "bounds": None,
                    "arm": None,
                }
            row = summary.rows[controller, arms[point]]
            found = judged(Requirement(arm=row["arm"], **self._asked), evidence, row, errors_fail=False)
            if found["bounds"] and not row["error"] + row["unscored"]:  # too few seeds needs no explaining
                found["reason"] = None
            return {"rate": found["value"]} | {
                key: found[key] for key in ("verdict", "bounds", "reason", "arm", "seeds_needed")
            }

        return [{"value": point[0] if len(point) == 1 else list(point)} | judgement(point) for point in points]


def _unbroken(judgements: Sequence[Judgement]) -> int:
    """How many pass, from the first on."""
    return next((place for place, each in enumerate(judgements) if each["verdict"] != "pass"), len(judgements))


def _is_coarse(judgements: Sequence[Judgement]) -> bool:
    """Whether the gap after the last pass is still more than a hundredth of the way there."""
    start, *ends = (each["value"] for each in (judgements[0], *judgements[max(0, _unbroken(judgements) - 1) :][:2]))
    return 0 < _unbroken(judgements) < len(judgements) and abs(ends[1] - ends[0]) > 0.01 * abs(ends[0] - start)


def _refined(judgements: Sequence[Judgement]) -> list[float]:
    """The values so far, with more where the passes end and where the failures begin."""
    values = [each["value"] for each in judgements]
    failing = next((place for place, each in enumerate(judgements) if each["verdict"] == "fail"), 0)
    for place in sorted({_unbroken(judgements), failing} - {0, len(values)}, reverse=True):
        values[place:place] = _evenly(values[place - 1], values[place], _PIECES + 1)[1:-1]
    return list(dict.fromkeys(values))


def _confirm(judgements: list[Judgement], search: _Search, used: Sequence[int]) -> dict[str, Any] | None:
    """Judge the last pass again on new seeds, and step back until one holds. Those that do not are inconclusive."""
    passes = judgements[: _unbroken(judgements)][::-1]
    if not passes or passes[0]["bounds"] is None:
        return None
    seeds = declared_seeds(fresh_seeds(used, len(used)))
    count = 1
    while True:
        again = search.judge([(each["value"],) for each in passes[:count]], seeds=seeds)
        held = next((place for place, each in enumerate(again) if each["verdict"] == "pass"), None)
        if held is not None or count >= len(passes):
            break
        count *= 4
    search.judge([(each["value"],) for each in again], seeds=seeds, closes=True)
    for each in passes[:held]:
        each |= {"verdict": "inconclusive", "reason": "it passed in the search, and not again on fresh seeds"}
    tried = again if held is None else again[: held + 1]
    return {"seeds": seeds, "values": tried, "stepped_back_from": None if held == 0 else passes[0]["value"]}


def _along_one(axis: Axis, search: _Search, second_search: _Search) -> dict[str, Any]:
    values = axis.values
    for done in range(0 if axis.is_stepwise else _MOST_REFINEMENTS):
        judgements = search.judge([(value,) for value in values])
        if done >= _FEWEST_REFINEMENTS and not _is_coarse(judgements):
            break
        values = _refined(judgements)
    judgements = search.judge([(value,) for value in values], closes=True)
    confirmation = _confirm(judgements, second_search, search.rounds.evidence.seeds)
    unbroken = _unbroken(judgements)
    runs = [
        list(run) for passes, run in groupby(judgements[unbroken:], lambda each: each["verdict"] == "pass") if passes
    ]
    ends = {
        "last_pass": judgements[unbroken - 1]["value"] if unbroken else None,
        "first_fail": next((each["value"] for each in judgements if each["verdict"] == "fail"), None),
    }
    in_ms = {
        f"{key}_ms": None if value is None or not axis.ms_per_unit else axis.ms_per_unit * value
        for key, value in ends.items()
    }
    return {
        "values": judgements,
        **ends,
        **in_ms,
        "islands": [[run[0]["value"], run[-1]["value"]] for run in runs],
        "confirmation": confirmation,
    }


def find_margin(study: Declaration, spans: Sequence[Span], asked: dict[str, Any], rounds: Rounds) -> dict[str, Any]:
    """`asked` holds the keys of the requirement by which each value is judged."""
    if not 1 <= len({span.path for span in spans}) == len(spans) <= 2:
        raise InputError("vary one path, or two different ones for a map.")
    with planning(study) as plan:
        axes = []
        for span in spans:
            with located(f"--vary {span.path}"):
                axes.append(_axis(plan, span, _POINTS if len(spans) == 1 else _MAP_POINTS))
        if spans[0].points and all(axis.is_stepwise for axis in axes):
            raise InputError("every whole step in the range is tried, so leave points out.")
        if math.prod(len(axis.values) for axis in axes) > MOST_VALUES:
            raise InputError(f"the map would have more than {MOST_VALUES:,} cells. Narrow a range.")
        search, again = _Search(plan, axes, asked, rounds), rounds.beside("confirmation")
        if len(axes) == 1:
            found = _along_one(axes[0], search, _Search(plan, axes, asked, again))
        else:
            cells = search.judge(list(product(*(axis.values for axis in axes))), closes=True)
            found = {"values": cells, "last_pass": None, "first_fail": None}
    confirming = [again] if found.get("confirmation") else []
    warnings = [*rounds.warnings(), *(text for each in confirming for text in each.warnings(effects=False))]
    requirement = Requirement(arm=study.arms[0].name, **asked)
    answer = {
        "name": study.name,
        "controller": rounds.evidence.controllers[0],
        "requirement": requirement.demand(),
        "confidence": requirement.confidence,
        "axes": [
            {
                "path": axis.path,
                "scanned": axis.values,
                "is_stepwise": axis.is_stepwise,
                "ms_per_unit": axis.ms_per_unit,
            }
            for axis in axes
        ],
        **{
            key: [each["value"] for each in found["values"] if each["verdict"] == verdict]
            for key, verdict in _LISTS.items()
        },
        **found,
        "warnings": [*_too_few(requirement, rounds.evidence, found["values"]), *dict.fromkeys(warnings)],
        **conditions(rounds.evidence),
    }
    return rounds.keep("margin", answer, *confirming)


def _too_few(requirement: Requirement, evidence: Evidence, judgements: Sequence[Judgement]) -> list[str]:
    fewest = requirement.fewest_episodes()
    if fewest <= evidence.per_arm or not any(each["bounds"] for each in judgements):
        return []
    remedy = (
        "Ask for a little less" if math.isinf(fewest) else f"Use at least {math.ceil(fewest / evidence.tasks):,} seeds"
    )
    return [f"No value that is random could have passed with so few seeds, however well they went. {remedy}."]
