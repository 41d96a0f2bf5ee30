"""The episodes and arms that say nothing about a fault, because it never acted on them."""

import polars as pl

from situated.analysis.stacks import disturbances_of
from situated.evidence.format import CLOSING
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import SUCCEEDED

TOO_LATE = "ended before a fault of the arm began. Give it an earlier start, or the episodes more time"


def is_untried(evidence: Evidence) -> pl.Expr:
    """Whether a scored episode ran its course before one of its arm's faults began.

    One that had failed by then is no such episode, since it would have failed whenever the fault came.
    """
    fixed: dict[str, int] = {}
    drawn: list[dict[str, int]] = []
    for arm in () if evidence.keeps_its_old_answer else evidence.manifest.arms:
        if not any("start" in stage for stage in arm["stack"].values()):
            continue
        disturbances = list(disturbances_of(arm))
        if latest := max((disturbance.first for disturbance in disturbances), default=0):
            fixed[arm["name"]] = latest
        places = [disturbance.drawn for disturbance in disturbances if disturbance.drawn is not None]
        drawn += [{} for _ in places[len(drawn) :]]
        for by_arm, place in zip(drawn, places, strict=False):
            by_arm[arm["name"]] = place
    if not fixed and not drawn:
        return pl.repeat(False, pl.len())
    starts = [_of_arm(fixed)]
    for by_arm in drawn:
        start = pl.col("realised").list.get(_of_arm(by_arm).fill_null(0), null_on_oob=True)
        starts.append(pl.when(_of_arm(by_arm).is_not_null()).then(start))
    ran_its_course = SUCCEEDED | (pl.col("end") == "horizon")
    return ((pl.col("steps") <= pl.max_horizontal(starts)) & ran_its_course).fill_null(False)


def _of_arm(values: dict[str, int]) -> pl.Expr:
    if not values:
        return pl.lit(None, pl.Int64)
    return pl.col("arm").replace_strict(values, default=None, return_dtype=pl.Int64)


def idle_faults(evidence: Evidence) -> dict[str, dict[str, str]]:
    """By controller and arm, what the run's last checks found to act on nothing, in words."""
    found: dict[str, dict[str, str]] = evidence.parts.get(CLOSING, {}).get("idle", {})
    return found


def why_idle(evidence: Evidence, controller: str, arm: str) -> str | None:
    return idle_faults(evidence).get(controller, {}).get(arm)
