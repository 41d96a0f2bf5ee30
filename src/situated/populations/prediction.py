"""Predictions for the arms of new evidence: finding each arm's probes, and fitting a predictor to just those probes.

Throughout, `known` is the population's evidence, and `new` is that of the probes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.errors import InputError, format_list, prefix_errors
from situated.evidence.reader import Evidence
from situated.populations.findings import ArmPrediction, PredictedArm, UnusualArm
from situated.populations.population import CompleteSteps, Population, Task, list_tasks, read_traces
from situated.populations.predictor import ConformalPredictor, compute_features, compute_signatures
from situated.study.transfer import Design

_PositionByProbe = dict[int, int]
"""For each of the population's probes that an arm has, by its number, the episode's position in the new evidence."""


class ProbeGroup(NamedTuple):
    """Arms that have the same ones of the population's probes, and so can share a predictor."""

    probes: list[int]
    """The numbers of those probes."""
    arms: list[str]
    positions: list[list[int]]
    """For each arm and probe, the episode's position in the new evidence."""


def _locate_in_log(log: Evidence, span: range, probe_tasks: Sequence[Task]) -> _PositionByProbe:
    """Find among a span of a log's episodes the first with each probe's start and target."""
    first_steps = log.read_rows("steps", span).filter(step=0)
    episodes = first_steps.select(pl.col("state", "target").list.first(), log.position().alias("position"))
    position_by_task: dict[Task, int] = {}
    for start, target, position in episodes.rows():
        position_by_task.setdefault((start, target), position)

    positions = {probe: position_by_task[task] for probe, task in enumerate(probe_tasks) if task in position_by_task}
    if not positions:
        listed = format_list(f"({start:g}, {target:g})" for start, target in probe_tasks)
        raise InputError(f"the log has none of the population's probe tasks. As (start, target), they are {listed}.")
    return positions


def _locate_probes(known: Evidence, design: Design, new: Evidence, span: range) -> _PositionByProbe:
    """Find the population's probes among the episodes of one arm, which lie in that span of the new evidence."""
    tasks = list_tasks(known.study.world)
    if not tasks:  # In a world of one task, the probes are an arm's first episodes.
        episode_count = new.sizes[span.start // new.per_arm]
        return {probe: span.start + probe for probe in range(min(episode_count, len(design.probes)))}
    probe_tasks = [tasks[episode // len(known.seeds)] for episode in design.probes.tolist()]
    if new.log:
        return _locate_in_log(new, span, probe_tasks)
    return {probe: span.start + tasks.index(task) * len(new.seeds) for probe, task in enumerate(probe_tasks)}


def group_by_probes(
    known: Evidence, design: Design, new: Evidence, controller: str, arms: Sequence[str]
) -> list[ProbeGroup]:
    """Group some arms of the new evidence by which probes they have. An arm that has none is left out.

    Raises:
        InputError: If the new evidence is a log, and one of the arms has none of the probes' tasks.
    """
    groups: dict[tuple[int, ...], ProbeGroup] = {}
    for arm in arms:
        positions = _locate_probes(known, design, new, new.span(controller, arm))
        if positions:
            group = groups.setdefault(tuple(positions), ProbeGroup(probes=list(positions), arms=[], positions=[]))
            group.arms.append(arm)
            group.positions.append(list(positions.values()))
    return list(groups.values())


def predict_group(
    population: Population, new: Evidence, group: ProbeGroup, confidence: float, complete_steps: CompleteSteps
) -> Iterator[ArmPrediction]:
    """Fit a predictor to the probes that a group has, and yield its prediction for each of the group's arms."""
    horizon = population.horizon
    known_traces = population.traces[:, group.probes]
    with prefix_errors("the population"):
        predictor = ConformalPredictor(
            features=compute_features(known_traces, horizon),
            signatures=compute_signatures(known_traces, horizon),
            rates=population.success_rates,
            confidence=confidence,
        )
    traces = read_traces(new, np.array(group.positions), horizon, complete_steps)
    # The features must be laid out as the population's are, whichever targets a log records.
    traces = replace(traces, targets=np.tile(known_traces.targets[0], (len(group.arms), 1, 1)))
    predictions = predictor.predict(compute_features(traces, horizon), compute_signatures(traces, horizon))

    for row, arm in enumerate(group.arms):
        successes = int(traces.succeeded[row].sum())
        if predictions.is_unusual[row]:
            yield UnusualArm(arm=arm, probes=len(group.probes), probe_successes=successes)
            continue
        low, high = predictions.intervals[row].tolist()
        yield PredictedArm(
            arm=arm,
            probes=len(group.probes),
            probe_successes=successes,
            rate=float(predictions.rates[row]),
            interval=(low, high),
        )
