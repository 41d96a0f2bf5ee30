"""`margin`: how far one or two of the stack's numbers can go before a requirement stops passing."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from situated.analysis.conditions import conditions
from situated.analysis.requirements import Requirement
from situated.commands.arguments import declared_study, run_options
from situated.commands.asking import Asked, ask
from situated.commands.margin.answer import Margin, MarginKeys
from situated.commands.margin.confirmation import confirm
from situated.commands.margin.judging import Judgement, Search, refusal, unbroken
from situated.core.component import Component, numeric, parse
from situated.core.errors import InputError, located
from situated.engine.plan.plan import Plan, planning
from situated.evidence.beside import CONFIRMATION
from situated.evidence.reader import Evidence
from situated.runs.rounds import Rounds
from situated.study.changes import check_path, is_part, is_whole
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.study.values import plain

log = logging.getLogger("situated")

MOST_VALUES = 10_000
_POINTS, _MAP_POINTS = 21, 11
_FEWEST_REFINEMENTS, _MOST_REFINEMENTS, _PIECES = 2, 9, 10
_COUNTED_IN_STEPS = ("steps", "every", "start", "stop", "duration", "window", "delay")

_End = Annotated[float, numeric(least=-1e100, most=1e100)]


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


def _evenly(first: float, last: float, count: int) -> list[float]:
    """Without the digits that only rounding would put into the arms' names."""
    digits = 4 - math.floor(math.log10(abs(last - first) / (count - 1)))
    return [first, *(round(value, digits) + 0.0 for value in np.linspace(first, last, count)[1:-1].tolist()), last]


def _axis(plan: Plan, span: Span, points: int) -> Axis:
    path, first, last, dt = span.path, span.first, span.last, plan.spec.dt
    check_path(path)
    if is_part(path) or "." not in path or first == last:
        raise InputError("name one number of the stack, such as sensor.delay.steps, and two different ends for it.")
    key = path.rpartition(".")[2]
    in_ms = 1000 * dt if dt and key in _COUNTED_IN_STEPS and not path.startswith("world") else None
    unit: float | None = 1 if is_whole(path, plan.study.arms[0].parts) else None
    if key == "ms" and dt and refusal(plan, {path: 500 * dt}) and not refusal(plan, {path: 1000 * dt}):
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


def _is_coarse(judgements: Sequence[Judgement]) -> bool:
    """Whether the gap after the last pass is still more than a hundredth of the way there."""
    start, *ends = (
        judgement["value"] for judgement in (judgements[0], *judgements[max(0, unbroken(judgements) - 1) :][:2])
    )
    return 0 < unbroken(judgements) < len(judgements) and abs(ends[1] - ends[0]) > 0.01 * abs(ends[0] - start)


def _where_failures_begin(judgements: Sequence[Judgement]) -> list[int]:
    """The first one. If that may be chance, also the start of the run of failures that holds the worst."""
    failing = [place for place, judgement in enumerate(judgements) if judgement["verdict"] == "fail"]
    if not failing or judgements[failing[0]]["bounds"] is None:
        return failing[:1]
    worst = min(failing, key=lambda place: judgements[place]["rate"])
    return [failing[0], max(place for place in failing if place <= worst and place - 1 not in failing)]


def _refined(judgements: Sequence[Judgement]) -> list[float]:
    """The values so far, with more where the passes end and where the failures begin."""
    values = [judgement["value"] for judgement in judgements]
    for place in sorted({unbroken(judgements), *_where_failures_begin(judgements)} - {0, len(values)}, reverse=True):
        values[place:place] = _evenly(values[place - 1], values[place], _PIECES + 1)[1:-1]
    return list(dict.fromkeys(values))


def _along_one(axis: Axis, search: Search, second_search: Search) -> MarginKeys:
    values = axis.values
    for done in range(0 if axis.is_stepwise else _MOST_REFINEMENTS):
        judgements = search.judge([(value,) for value in values])
        if done >= _FEWEST_REFINEMENTS and not _is_coarse(judgements):
            break
        values = _refined(judgements)
    judgements = search.judge([(value,) for value in values], closes=True)
    confirmation = confirm(judgements, [len(judgements)], search, second_search)
    held = unbroken(judgements)
    runs = [list(run) for passes, run in groupby(judgements[held:], lambda each: each["verdict"] == "pass") if passes]
    last = judgements[held - 1]["value"] if held else None
    first = next((judgement["value"] for judgement in judgements if judgement["verdict"] == "fail"), None)
    last_ms, first_ms = (
        None if end is None or not axis.ms_per_unit else axis.ms_per_unit * end for end in (last, first)
    )
    return {
        "values": judgements,
        "last_pass": last,
        "first_fail": first,
        "last_pass_ms": last_ms,
        "first_fail_ms": first_ms,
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
        again = rounds.beside(CONFIRMATION)
        search, second_search = (Search(plan, [axis.path for axis in axes], asked, held) for held in (rounds, again))
        if len(axes) == 1:
            found = _along_one(axes[0], search, second_search)
        else:
            cells = search.judge(list(product(*(axis.values for axis in axes))), closes=True)
            confirmation = confirm(cells, [len(axis.values) for axis in axes], search, second_search)
            found = {"values": cells, "last_pass": None, "first_fail": None, "confirmation": confirmation}
    confirming = [again] if found["confirmation"] else []
    warnings = [*rounds.warnings(), *(text for held in confirming for text in held.warnings(effects=False))]
    requirement = search.requirement

    def with_verdict(verdict: str) -> list[Any]:
        return [judgement["value"] for judgement in found["values"] if judgement["verdict"] == verdict]

    answer: MarginKeys = {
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
        "passing": with_verdict("pass"),
        "inconclusive": with_verdict("inconclusive"),
        "failing": with_verdict("fail"),
        **found,
        **_limits(rounds.evidence),
        "warnings": [*_too_few(requirement, rounds.evidence, found["values"]), *dict.fromkeys(warnings)],
        **conditions(rounds.evidence),
    }
    return rounds.keep(answer, *confirming)


def _limits(evidence: Evidence) -> MarginKeys:
    limits = evidence.study.success.get("limits")
    return {"limits": limits} if limits else {}


def _too_few(requirement: Requirement, evidence: Evidence, judgements: Sequence[Judgement]) -> list[str]:
    fewest = requirement.fewest_episodes()
    if fewest <= evidence.per_arm or not any(judgement["bounds"] for judgement in judgements):
        return []
    remedy = (
        "Ask for a little less" if math.isinf(fewest) else f"Use at least {math.ceil(fewest / evidence.tasks):,} seeds"
    )
    return [f"No value that is random could have passed with so few seeds, however well they went. {remedy}."]


def margin(
    study: Study | str | Path,
    vary: Mapping[str, Sequence[float]],
    folder: str | Path | None = None,
    *,
    at_least: float = 0.95,
    assisted: bool = False,
    confidence: float = 0.95,
    points: int | None = None,
    step: float | None = None,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Margin:
    """How far the stack can go and still pass. `vary` maps one path, or two, to its ends (from, to)."""
    asked = parse(Asked, plain({"at_least": at_least, "assisted": assisted, "confidence": confidence}), "")
    ends = plain(vary)
    if not isinstance(ends, dict) or not all(isinstance(pair, list) and len(pair) == 2 for pair in ends.values()):
        raise InputError('vary maps a path to its two ends, as in {"sensor.delay.steps": (0, 8)}.')
    spans = [
        parse(Span, {"path": path, "from": a, "to": b, "points": plain(points), "step": plain(step)}, "")
        for path, (a, b) in ends.items()
    ]
    declared = declared_study(study, set)
    if len(declared.arms) > 1 or declared.requirements:
        log.info("A margin starts from [stack]. The study's other arms and its requirements are left out.")
    find = partial(find_margin, declared.variant(controller), spans, asked.requirement())
    return ask(Margin, find, folder, run_options(workers, cluster, None, overwrite))
