"""Finding which faults cause the failures in service. A regression nominates a few, and running again tests them."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from situated.analysis.scans.causes import Cause, Harm, Removal, find_harmed, list_seeds_with, measure_removal
from situated.analysis.scans.outcomes import Outcomes
from situated.core.arrays import Floats, Mask
from situated.search.standard import Effort

_MOST_NOMINEES = {"failures": 5, "falls": 3}
"""How many faults are tested where episodes are dear. Where they are cheap, all are."""
_DEAR_HARMS = 60
_CHEAP_HARMS = 200
"""About how many of the episodes that came to harm are run again."""
_FALLS_SHARE = 0.3
"""The share of the chance of a false cause that goes to the causes of falls, if those are sought apart."""
_FEWEST_FALLS = 12
"""With fewer falls than this, no fault could be shown to cause them."""
_NOMINATION_DISCOUNT = 0.5
"""Nominees are picked by the episodes that then test them, which favours them a little. This makes up for it."""
_LEAST_RESCUED = 0.1
"""A fault that rescues a smaller share than this does not matter, however sure that is."""
_RIDGE = 1.0
"""It keeps the regression steady where there are about as many faults as failures."""

RunWithout = Callable[[Mapping[str, list[int]]], dict[str, Outcomes]]
"""Runs the service without each of some faults, on some of its seeds."""


class Blamed(NamedTuple):
    """The faults that were tested as causes of one harm, with those that rescue most first."""

    causes: list[Cause]
    suspects: list[Cause]
    """Those that rescued some episodes, but are not shown to be causes."""


def find_causes(
    service: Outcomes, strengths: Mapping[str, Floats], run_without: RunWithout, level: float, effort: Effort
) -> dict[Harm, Blamed]:
    """Find the causes of all failures, and those of falls if there are many of both falls and other failures.

    Args:
        service: The service's episodes.
        strengths: For each fault, the share of its range that each episode drew.
        run_without: Runs them again.
        level: The chance that any harmless fault is named.
        effort: How many episodes may be spent.
    """
    falls = int(service.fell.sum())
    levels: dict[Harm, float] = {"failures": level}
    if _FEWEST_FALLS <= falls < find_harmed(service, "failures").sum():
        levels = {"failures": (1 - _FALLS_SHARE) * level, "falls": _FALLS_SHARE * level}
    return {harm: _blame(service, strengths, run_without, harm, share, effort) for harm, share in levels.items()}


def _nominate(is_harmed: Mask, strengths: Mapping[str, Floats], most: int) -> list[str]:
    """Name the faults whose strength best predicts harm, with the others' allowed for."""
    columns = np.column_stack([strength.ravel() for strength in strengths.values()])
    standardised = (columns - columns.mean(axis=0)) / columns.std(axis=0).clip(min=np.finfo(float).eps)
    precision = standardised.T @ standardised + _RIDGE * np.eye(len(strengths))
    slopes = np.linalg.solve(precision, standardised.T @ is_harmed.ravel())
    names = list(strengths)
    return [names[place] for place in np.argsort(-slopes, kind="stable")[:most]]


def _blame(
    service: Outcomes,
    strengths: Mapping[str, Floats],
    run_without: RunWithout,
    harm: Harm,
    level: float,
    effort: Effort,
) -> Blamed:
    """Test the faults as causes of one harm. The arguments are those of `find_causes`, with this harm's `level`."""
    is_harmed = find_harmed(service, harm)
    if not is_harmed.any():
        return Blamed([], [])
    nominees = list(strengths)
    if not effort.is_cheap and len(nominees) > _MOST_NOMINEES[harm]:
        nominees = _nominate(is_harmed, strengths, _MOST_NOMINEES[harm])
        level *= _NOMINATION_DISCOUNT
    level /= len(nominees)
    wanted = _CHEAP_HARMS if effort.is_cheap else _DEAR_HARMS
    seeds = min(len(service), math.ceil(wanted / is_harmed.any(axis=0).mean()))

    def remove(faults: list[str], among: Mask) -> dict[str, Removal]:
        """Leave out each fault in turn, on the seeds where it acted in an episode that is `among` some."""
        reruns = {fault: list_seeds_with(service, among & (strengths[fault] > 0), seeds) for fault in faults}
        without = run_without({fault: listed for fault, listed in reruns.items() if listed})
        return {
            fault: measure_removal(service, without.get(fault), strengths[fault] > 0, harm, seeds) for fault in faults
        }

    def is_cause(removal: Removal) -> bool:
        return removal.p_value <= level and removal.is_rescued.sum() >= _LEAST_RESCUED * removal.is_harmed.sum()

    # The episodes that came to no harm can only count against a fault, so they are run only for one that may pass.
    removals = remove(nominees, is_harmed)
    promising = [fault for fault in nominees if is_cause(removals[fault])]
    tested = remove(promising, among=np.ones_like(is_harmed))

    blamed = Blamed([], [])
    for fault, removal in sorted((removals | tested).items(), key=lambda item: -int(item[1].is_rescued.sum())):
        cause = Cause(
            fault=fault,
            rescued=int(removal.is_rescued.sum()),
            of=int(removal.is_harmed.sum()),
            spoilt=int(removal.is_spoilt.sum()) if fault in tested else None,
            seeds=seeds,
            level=level,
        )
        if fault in tested and is_cause(removal):
            blamed.causes.append(cause)
        elif cause.rescued:
            blamed.suspects.append(cause)
    return blamed
