"""The episodes and arms that say nothing about a fault, because it never acted on them."""

from collections.abc import Iterable

import polars as pl

from situated.analysis.older import allowances
from situated.analysis.stacks import disturbances_of
from situated.evidence.format import CLOSING
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import SUCCEEDED

TOO_LATE = "ended before a fault of the arm began. Give it an earlier start, or the episodes more time"


def is_untried(evidence: Evidence) -> pl.Expr:
    """Say whether a scored episode ran its course before one of its arm's faults began.

    One that had failed by then is no such episode, since it would have failed whenever the fault came.
    """
    if not allowances.discounts_untried_episodes(evidence):
        return is_untried_on([])
    return is_untried_on(evidence.manifest.arms)


def is_untried_on(arms: Iterable[ArmRecord]) -> pl.Expr:
    """Do as `is_untried` does, for the episodes of some arms."""
    latest_start = _latest_start(arms)
    if latest_start is None:
        return pl.repeat(False, pl.len())
    ran_its_course = SUCCEEDED | (pl.col("end") == "horizon")
    return ((pl.col("steps") <= latest_start) & ran_its_course).fill_null(False)


def _latest_start(arms: Iterable[ArmRecord]) -> pl.Expr | None:
    """Give the step on which each episode's last fault begins, or None if no episode is to count as untried."""
    declared_starts: dict[str, int] = {}
    # For the first drawn start of each arm, the second and so on: where that arm's `realised` has it.
    drawn_places: dict[int, dict[str, int]] = {}
    for arm in arms:
        if not any("start" in stage for stage in arm["stack"].values()):
            continue
        disturbances = list(disturbances_of(arm))
        if latest := max((disturbance.first for disturbance in disturbances), default=0):
            declared_starts[arm["name"]] = latest
        places = [disturbance.drawn for disturbance in disturbances if disturbance.drawn is not None]
        for number, place in enumerate(places):
            drawn_places.setdefault(number, {})[arm["name"]] = place
    if not declared_starts and not drawn_places:
        return None

    starts = [_look_up_by_arm(declared_starts)]
    for places_by_arm in drawn_places.values():
        place_of_arm = _look_up_by_arm(places_by_arm)
        drawn_start = pl.col("realised").list.get(place_of_arm.fill_null(0), null_on_oob=True)
        starts.append(pl.when(place_of_arm.is_not_null()).then(drawn_start))
    return pl.max_horizontal(starts)


def _look_up_by_arm(values: dict[str, int]) -> pl.Expr:
    """Give each episode the value of its arm, or null if that has none."""
    if not values:
        return pl.lit(None, pl.Int64)
    return pl.col("arm").replace_strict(values, default=None, return_dtype=pl.Int64)


def why_idle(evidence: Evidence, controller: str, arm: str) -> str | None:
    """Say in words which of an arm's faults the run's last checks found to act on nothing, if any."""
    by_controller: dict[str, dict[str, str]] = evidence.parts.get(CLOSING, {}).get("idle", {})
    return by_controller.get(controller, {}).get(arm)
