"""The account of each arm's alarms: what they caught, how early, at what cost, and whether the help helped."""

import polars as pl

from situated.analysis.episodes import HAS_PART_MISSING
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import SUCCEEDED

TWINS = ("rescued", "needless", "harmed", "futile")
COLUMNS = (
    "helped_steps", "nuisance_per_episode", "nuisance_per_hour", "disturbances", "caught", "missed",
    "mean_detection_steps", "failures_watched", "failures_warned", "mean_warning_steps", "nuisance_before_failure",
)  # fmt: skip

_OF_DISTURBANCES = (
    "explained_alarms",
    "nuisance_alarms",
    "nuisance_per_episode",
    "nuisance_per_hour",
    "nuisance_before_failure",
)
"""What a log cannot give unless it says when there were disturbances."""
_OF_TIMES = ("nuisance_per_hour", "mean_detection_steps", "mean_warning_steps")
"""What takes a number of steps for a time."""

_TWIN = pl.col("twin_outcome")
_TWIN_SUCCEEDED = _TWIN.is_in(["autonomous", "assisted"])
# What would have happened without the help is the twin's to say, where there is one.
_FAILED = _TWIN.fill_null(pl.col("outcome")) == "failure"
_END = pl.col("twin_steps").fill_null(pl.col("steps"))

TERMS = {
    "exposed_steps": pl.col("exposed_steps"),
    "exposure_unknown": pl.col("exposed_steps").is_null(),
    "helped_steps": pl.col("helped_steps"),
    "disturbances": pl.col("disturbances"),
    "caught": pl.col("caught"),
    "detection_steps": pl.col("detection_steps"),
    "failures_watched": _FAILED,
    "failures_warned": _FAILED & (pl.col("first_alarm") < _END),
    "warning_steps": pl.when(_FAILED & (pl.col("first_alarm") < _END)).then(_END - pl.col("first_alarm")),
    "nuisance_before_failure": _FAILED
    & (pl.col("first_nuisance") < _END)
    & (_TWIN.is_not_null() | (pl.col("interventions") == 0)),
    "with_alarms": pl.col("alarms") > 0,
    "with_nuisance": pl.col("nuisance_alarms") > 0,
    "cut_without_alarms": HAS_PART_MISSING & (pl.col("alarms") == 0),
    "cut_without_nuisance": (HAS_PART_MISSING & (pl.col("nuisance_alarms") == 0)) | pl.col("nuisance_alarms").is_null(),
    "with_unsorted_alarms": pl.col("nuisance_alarms").is_null(),
    "rescued": SUCCEEDED & ~_TWIN_SUCCEEDED & _TWIN.is_not_null(),
    "needless": SUCCEEDED & _TWIN_SUCCEEDED,
    "harmed": ~SUCCEEDED & _TWIN_SUCCEEDED,
    "futile": ~SUCCEEDED & ~_TWIN_SUCCEEDED & _TWIN.is_not_null(),
    "undecided_twins": _TWIN.is_in(["error", "unscored"]),
}
"""What each episode adds to its arm's sums."""


def accounted(arms: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """`arms`, which holds the sums of the `TERMS`, with the `COLUMNS`. They are null on an arm with no monitor."""

    def ratio(total: str, count: pl.Expr) -> pl.Expr:
        return pl.when(count > 0).then(pl.col(total) / count)

    exposed = pl.when(pl.col("exposure_unknown") == 0).then("exposed_steps")
    hours = exposed * (evidence.world.dt or 0) / 3600
    watched = pl.col("arm").is_in([name for name, arm in evidence.declared_arms.items() if "monitor" in arm["stack"]])
    arms = arms.with_columns(
        nuisance_per_episode=ratio("nuisance_alarms", pl.col("episodes")),
        nuisance_per_hour=ratio("nuisance_alarms", hours),
        missed=pl.col("disturbances") - pl.col("caught"),
        mean_detection_steps=ratio("detection_steps", pl.col("caught")),
        mean_warning_steps=ratio("warning_steps", pl.col("failures_warned")),
    ).with_columns(pl.when(watched).then(pl.col(name)).alias(name) for name in COLUMNS)
    if evidence.log and not evidence.log.has_one_rate:
        arms = arms.with_columns(pl.lit(None, pl.Float64).alias(name) for name in _OF_TIMES)
    is_sorted = pl.col("with_unsorted_alarms") == 0
    return arms.with_columns(pl.when(is_sorted).then(pl.col(name)).alias(name) for name in _OF_DISTURBANCES)
