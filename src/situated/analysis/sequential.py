"""Stopping early: a requirement read seed by seed by the betting test."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.analysis.episodes import gathered
from situated.analysis.requirements import Requirement
from situated.core.arrays import Floats
from situated.evidence.reader import Evidence


def episodes_of(requirement: Requirement, evidence: Evidence, arm: Mapping[str, Any], *columns: str) -> list[Any]:
    """Columns of the episodes that it is about, by task and seed. `arm` is their row of the summary."""
    first = (requirement.task_number(list(evidence.study.tasks), evidence.tasks) or 0) * arm["episodes"]
    arrays = gathered(evidence, [(arm["controller"], arm["arm"])], *columns)
    return [array[0, first : first + arm["episodes"]] for array in arrays]


def return_scale(requirement: Requirement) -> tuple[float, float]:
    """The returns that count as 0 and as 1. With no highest return, more than twice what is asked earns nothing."""
    assert requirement.return_range
    least, most = requirement.return_range
    return least, most if math.isfinite(most) else least + (2 * abs(requirement.figure - least) or 1)


def by_seed(
    requirement: Requirement, evidence: Evidence, arm: Mapping[str, Any], *, errors_fail: bool = True
) -> tuple[Floats, Floats, float]:
    """How well each seed went, at the least and at the most, from 0 to 1. Then the mean that is asked for."""
    measure, figure = requirement.measure, requirement.good_share

    def columns(*names: str) -> list[Any]:
        return episodes_of(requirement, evidence, arm, *names)

    if measure == "success":
        won = "succeeded" if requirement.assisted else "autonomous"
        low, is_open = columns(won, "is_unscored" if errors_fail else "is_open")
        high = low | is_open
    elif measure == "metric":
        values, is_open = columns(f"metrics.{requirement.metric}", "is_cut_off")
        low = requirement.bounds.admit(values) & ~is_open
        high = low | is_open
    elif measure == "return":
        (returns, is_open), (least, most) = columns("return", "has_part_missing"), return_scale(requirement)
        shares = np.clip((returns - least) / (most - least), 0, 1)
        figure = (requirement.figure - least) / (most - least)
        is_unbounded = bool(requirement.return_range and math.isinf(requirement.return_range[1]))
        low, high = np.where(is_open, 0, shares), np.where(is_open | is_unbounded, 1, shares)
    else:
        alarms, is_open = columns("alarms" if measure == "alarms" else "nuisance_alarms", "has_part_missing")
        high = alarms == 0
        low = high & ~is_open
    tasks = requirement.tasks_among(evidence.tasks)
    return low.reshape(tasks, -1).mean(axis=0), high.reshape(tasks, -1).mean(axis=0), min(1, max(0, figure))
