"""The function `margin`: its arguments, and the steps from a study to its stored answer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from situated.analysis.conditions import state_conditions
from situated.analysis.margins.edges import find_passing_range
from situated.analysis.margins.records import CRITERION, Axis, Criterion, Way
from situated.analysis.requirements import Requirement
from situated.analysis.sampling import units_per_seed
from situated.commands.arguments import resolve_study, run_options
from situated.commands.asking import Asked, ask
from situated.commands.margin.answer import Margin
from situated.commands.margin.axes import Span, lay_out_ways
from situated.commands.margin.findings import MarginFindings
from situated.core.component import Component, parse
from situated.core.errors import InputError
from situated.core.notices import send_note, send_warning
from situated.core.records import Json
from situated.engine.plan.plan import Plan, planning
from situated.engine.plan.warnings import observations_per_seed
from situated.evidence.layout import CONFIRMATION
from situated.runs.rounds import Rounds
from situated.search.grid.procedure import search_ways
from situated.search.grid.values import Grid
from situated.study.declaration import Declaration
from situated.study.faults import RangeEnd
from situated.study.model import Study
from situated.study.values import to_plain


class _SearchOptions(Component):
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
    """Find how far one parameter of the stack can go and still pass, or map where two parameters pass together.

    The search starts from the study's `[stack]`, and leaves out its other arms and its requirements. It tries values
    across the whole range, so it does not assume that success is monotonic in the parameter. It then narrows the
    edge. Verdicts that may be chance are confirmed on fresh seeds, and more `seeds` give a tighter edge.

    Args:
        study: A `Study`, a study's file or a bundled study's name.
        vary: The two ends of each dotted path, as in `{"sensor.delay.steps": (0, 8)}`. Two paths give a map.
        folder: Where to keep the evidence. Without one, it is temporary.
        at_least: The share of episodes that must succeed for a value to pass.
        assisted: Whether a success after an intervention counts.
        confidence: The one-sided confidence of each verdict.
        points: How many values of a continuous path to try first. The default is 21, or 11 on a map.
        step: The spacing of the values. Every multiple of it in the range is tried, and nothing between.
        around: A value between the ends of one path, from which to search towards both.
        stop_early: Whether to run each value only until it is decided.
        controller: Which controller to use, if the study has several.
        set: Changes to the study by dotted path, as in `{"seeds": 100}`.
        workers: How many worker processes to use, or 0 for none. By default a long run starts them by itself.
        cluster: The address of a Dask scheduler to run on, or a client.
        overwrite: Whether to replace what the folder holds.

    Returns:
        A `Margin`, whose `last_pass` is the furthest value up to which every value that was tried passes.

    Example:
        >>> import situated
        >>> delay = situated.margin("tracker-settle", {"sensor.delay.steps": (0, 4)}, set={"seeds": 100})
        >>> delay["last_pass"], delay["first_fail"]
        (1, 2)
    """
    asked = parse(Asked, to_plain({"at_least": at_least, "assisted": assisted, "confidence": confidence}), "")
    spans = _parse_spans(vary, points, step)
    options = parse(_SearchOptions, to_plain({"around": around, "stop_early": stop_early}), "")
    declared = resolve_study(study, set)
    if len(declared.arms) > 1 or declared.requirements:
        send_note("A margin starts from [stack]. The study's other arms and its requirements are left out.")
    reference_study = declared.variant(controller)
    find = partial(
        _find_margin,
        reference_study,
        spans,
        Requirement(arm=reference_study.arms[0].name, **asked.requirement()),
        around=options.around,
        stops_early=options.stop_early or declared.stop_early,
    )
    return ask(Margin, find, folder, run_options(workers, cluster, time_limit=None, overwrite=overwrite))


def _parse_spans(vary: Mapping[str, Sequence[float]], points: int | None, step: float | None) -> list[Span]:
    ends = to_plain(vary)
    if not isinstance(ends, dict) or not all(isinstance(pair, list) and len(pair) == 2 for pair in ends.values()):
        raise InputError('vary maps a path to its two ends, as in {"sensor.delay.steps": (0, 8)}.')
    spans = []
    for path, (first, last) in ends.items():
        keys = {"path": path, "from": first, "to": last, "points": to_plain(points), "step": to_plain(step)}
        spans.append(parse(Span, keys, ""))
    return spans


def _find_margin(
    study: Declaration,
    spans: Sequence[Span],
    requirement: Requirement,
    rounds: Rounds,
    *,
    around: float | None,
    stops_early: bool,
) -> Json:
    """Search a study that has one controller and only the reference, and store the answer with its evidence."""
    paths = [span.path for span in spans]
    with planning(study) as plan:
        axes_by_way = lay_out_ways(plan, spans, around)
        grid = Grid(plan, paths, requirement, rounds, stops_early=stops_early)
        if _is_known_to_be_random(plan, axes_by_way[0]):
            for warning in _warn_of_too_few_seeds(grid, observations_per_seed(plan), len(plan.seeds)):
                send_warning(warning, at_once=True)
        fresh_rounds = rounds.make_side(CONFIRMATION)
        ways = search_ways(grid, axes_by_way, fresh_rounds)

    side_rounds = [fresh_rounds] if rounds.side_evidence() else []
    findings = _gather_findings(study, ways, grid, side_rounds)
    seeds = len(rounds.evidence.seeds)
    criterion = Criterion(success_at_least=requirement.figure, assisted=requirement.assisted, seeds=seeds)
    return rounds.keep(findings, *side_rounds, grounds={CRITERION: criterion})


def _gather_findings(
    study: Declaration, ways: Sequence[Way], grid: Grid, side_rounds: Sequence[Rounds]
) -> MarginFindings:
    evidence = grid.rounds.evidence
    way = ways[0]
    warnings = []
    if any(tried.is_random for tried in way.values):
        warnings += _warn_of_too_few_seeds(grid, units_per_seed(evidence), len(evidence.seeds))
    warnings += grid.rounds.collect_warnings()
    for side in side_rounds:
        warnings += side.collect_warnings(effects=False)

    findings = MarginFindings(
        name=study.name,
        controller=evidence.controllers[0],
        requirement=grid.requirement.demand(),
        confidence=grid.requirement.confidence,
        way=way,
        warnings=list(dict.fromkeys(warnings)),
        stated=state_conditions(evidence),
    )
    if limits := evidence.study.success.get("limits"):
        findings = replace(findings, limits=limits)
    if len(ways) > 1:
        findings = replace(findings, other_way=ways[1], passing_range=find_passing_range(way, ways[1]))
    return findings


def _is_known_to_be_random(plan: Plan, axes: Sequence[Axis]) -> bool:
    """Say, before any episode, whether the world is random, or the stack as declared or at the axes' far ends.

    If the stack refuses a far end, the answer is False.
    """
    if not plan.spec.deterministic:
        return True
    far_ends = {axis.path: [axis.end] for axis in axes}
    try:
        at_far_ends = plan.convert_to_steps(plan.study.variant(None, grid=far_ends))
        arms = [*plan.study.arms, *at_far_ends.arms[1:]]
        return any(plan.binder(arm).bind(arm).random for arm in arms)
    except InputError:
        return False


def _warn_of_too_few_seeds(grid: Grid, per_seed: int, seeds: int) -> list[str]:
    """Give a warning if no random value can pass on this many seeds, each of which gives `per_seed` observations."""
    fewest = grid.requirement.fewest_seeds(per_seed, stops_early=grid.stops_early)
    if fewest <= seeds:
        return []
    remedy = f"A new search needs at least {fewest:,} seeds"
    if math.isinf(fewest):
        remedy = "Ask for a little less"
    return [f"No value that is random can pass with so few seeds, however well they go. {remedy}."]
