"""`margin`: how far one or two of the stack's numbers can go before a requirement stops passing."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, product
from pathlib import Path
from typing import Any

from situated.analysis.conditions import state_conditions
from situated.analysis.sampling import units_per_seed
from situated.commands.arguments import declared_study, run_options
from situated.commands.asking import Asked, ask
from situated.commands.margin.answer import Margin, MarginKeys
from situated.commands.margin.axes import Axis, Span, spaced, ways_of
from situated.commands.margin.claims import passing_range
from situated.commands.margin.confirmation import confirm
from situated.commands.margin.judging import Judgement, Search, unbroken
from situated.core.component import Component, parse
from situated.core.errors import InputError
from situated.engine.plan.plan import Plan, planning
from situated.engine.plan.warnings import observations_per_seed
from situated.evidence.layout import CONFIRMATION
from situated.evidence.reader import Evidence
from situated.runs.rounds import Rounds
from situated.study.declaration import Declaration
from situated.study.faults import RangeEnd
from situated.study.model import Study
from situated.study.values import to_plain

log = logging.getLogger("situated")

_FEWEST_REFINEMENTS, _MOST_REFINEMENTS, _PIECES = 2, 9, 10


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
        values[place:place] = spaced(values[place - 1], values[place], _PIECES + 1)[1:-1]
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


def _way(axes: Sequence[Axis], search: Search, second_search: Search) -> MarginKeys:
    if len(axes) == 1:
        found = _along_one(axes[0], search, second_search)
    else:
        cells = search.judge(list(product(*(axis.values for axis in axes))), closes=True)
        confirmation = confirm(cells, [len(axis.values) for axis in axes], search, second_search)
        found = {"values": cells, "last_pass": None, "first_fail": None, "confirmation": confirmation}

    def with_verdict(verdict: str) -> list[Any]:
        return [judgement["value"] for judgement in found["values"] if judgement["verdict"] == verdict]

    return {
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
    }


def _too_few(search: Search, per_seed: int, seeds: int) -> list[str]:
    if (fewest := search.requirement.fewest_seeds(per_seed, stops_early=search.stops_early)) <= seeds:
        return []
    remedy = "Ask for a little less" if math.isinf(fewest) else f"A new search needs at least {fewest:,} seeds"
    return [f"No value that is random can pass with so few seeds, however well they go. {remedy}."]


def _is_random(plan: Plan, axes: Sequence[Axis]) -> bool:
    """As far as can be told before any episode."""
    ends = {axis.path: [axis.values[-1]] for axis in axes}
    arms = list(plan.study.arms)
    with suppress(InputError):
        arms += plan.convert_to_steps(plan.study.variant(None, grid=ends)).arms[1:]
        return not plan.spec.deterministic or any(plan.binder(arm).bind(arm).random for arm in arms)
    return not plan.spec.deterministic


def find_margin(
    study: Declaration, spans: Sequence[Span], asked: dict[str, Any], rounds: Rounds, *,
    around: float | None = None, stops_early: bool = False,
) -> dict[str, Any]:  # fmt: skip
    """`asked` holds the keys of the requirement by which each value is judged."""
    with planning(study) as plan:
        ways, again = ways_of(plan, spans, around), rounds.beside(CONFIRMATION)
        paths = [span.path for span in spans]
        search, second_search = (Search(plan, paths, asked, held, stops_early=stops_early) for held in (rounds, again))
        for warning in (
            _too_few(search, observations_per_seed(plan), len(plan.seeds)) if _is_random(plan, ways[0]) else ()
        ):
            log.warning("%s", warning, extra={"at_once": True})
        found, *others = (_way(axes, search, second_search) for axes in ways)
    evidence, requirement = rounds.evidence, search.requirement
    confirming = [again] if any(way["confirmation"] for way in (found, *others)) else []
    warnings = [*rounds.warnings(), *(text for held in confirming for text in held.warnings(effects=False))]
    if any(judgement["bounds"] for judgement in found["values"]):
        warnings[:0] = _too_few(search, units_per_seed(evidence), len(evidence.seeds))
    stated = state_conditions(evidence)
    answer: MarginKeys = {
        "name": study.name,
        "controller": evidence.controllers[0],
        "requirement": requirement.demand(),
        "confidence": requirement.confidence,
        **found,
        **_limits(evidence),
        "warnings": list(dict.fromkeys(warnings)),
        "conditions": stated.conditions,
        "does_not_establish": stated.does_not_establish,
    }
    for other in others:
        answer |= {"other_way": dict(other), "passing_range": passing_range(found, other)}
    return rounds.keep(answer, *confirming)


def _limits(evidence: Evidence) -> MarginKeys:
    limits = evidence.study.success.get("limits")
    return {"limits": limits} if limits else {}


class _How(Component):
    around: RangeEnd | None
    stop_early: bool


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
    around: float | None = None,
    stop_early: bool = False,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Margin:
    """How far the stack can go and still pass. `vary` maps one path, or two, to its ends (from, to)."""
    asked = parse(Asked, to_plain({"at_least": at_least, "assisted": assisted, "confidence": confidence}), "")
    ends = to_plain(vary)
    if not isinstance(ends, dict) or not all(isinstance(pair, list) and len(pair) == 2 for pair in ends.values()):
        raise InputError('vary maps a path to its two ends, as in {"sensor.delay.steps": (0, 8)}.')
    spans = [
        parse(Span, {"path": path, "from": a, "to": b, "points": to_plain(points), "step": to_plain(step)}, "")
        for path, (a, b) in ends.items()
    ]
    how = parse(_How, to_plain({"around": around, "stop_early": stop_early}), "")
    declared = declared_study(study, set)
    if len(declared.arms) > 1 or declared.requirements:
        log.info("A margin starts from [stack]. The study's other arms and its requirements are left out.")
    find = partial(
        find_margin,
        declared.variant(controller),
        spans,
        asked.requirement(),
        around=how.around,
        stops_early=how.stop_early or declared.stop_early,
    )
    return ask(Margin, find, folder, run_options(workers, cluster, None, overwrite))
