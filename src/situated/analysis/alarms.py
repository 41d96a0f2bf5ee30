"""The account of each arm's alarms: what they caught, how early, at what cost, and whether the help helped.

An episode's twin is the same episode run without its monitor. An alarm is unsorted if a log does not say whether a
disturbance explains it.
"""

import polars as pl

from situated.analysis.episodes import HAS_PART_MISSING
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import SUCCEEDED

TWINS = ("rescued", "needless", "harmed", "futile")
"""What an intervention did, judged by the same episode without a monitor."""

_SECONDS_IN_AN_HOUR = 3600

_NEEDS_A_MONITOR = (
    "helped_steps",
    "nuisance_per_episode",
    "nuisance_per_hour",
    "disturbances",
    "caught",
    "missed",
    "mean_detection_steps",
    "failures_watched",
    "failures_warned",
    "mean_warning_steps",
    "nuisance_before_failure",
)
_NEEDS_DISTURBANCES = (
    "explained_alarms",
    "nuisance_alarms",
    "nuisance_per_episode",
    "nuisance_per_hour",
    "nuisance_before_failure",
)
"""The figures that a log cannot give unless it says when there were disturbances."""
_NEEDS_ONE_RATE = ("nuisance_per_hour", "mean_detection_steps", "mean_warning_steps")
"""The figures that treat a count of steps as a time, and so need a log with one sampling rate."""

_TWIN = pl.col("twin_outcome")
_HAS_TWIN = _TWIN.is_not_null()
_TWIN_SUCCEEDED = _TWIN.is_in(["autonomous", "assisted"])
# What would have happened without the help is the twin's to say, where there is one.
_FAILED = _TWIN.fill_null(pl.col("outcome")) == "failure"
_END = pl.col("twin_steps").fill_null(pl.col("steps"))
_WAS_WARNED = _FAILED & (pl.col("first_alarm") < _END)
_IS_KNOWN_UNHELPED = _HAS_TWIN | (pl.col("interventions") == 0)
_IS_UNSORTED = pl.col("nuisance_alarms").is_null()

TERMS = {
    "exposed_steps": pl.col("exposed_steps"),
    "exposure_unknown": pl.col("exposed_steps").is_null(),
    "helped_steps": pl.col("helped_steps"),
    "disturbances": pl.col("disturbances"),
    "caught": pl.col("caught"),
    "detection_steps": pl.col("detection_steps"),
    "failures_watched": _FAILED,
    "failures_warned": _WAS_WARNED,
    "warning_steps": pl.when(_WAS_WARNED).then(_END - pl.col("first_alarm")),
    "nuisance_before_failure": _FAILED & (pl.col("first_nuisance") < _END) & _IS_KNOWN_UNHELPED,
    "with_alarms": pl.col("alarms") > 0,
    "with_nuisance": pl.col("nuisance_alarms") > 0,
    "cut_without_alarms": HAS_PART_MISSING & (pl.col("alarms") == 0),
    "cut_without_nuisance": (HAS_PART_MISSING & (pl.col("nuisance_alarms") == 0)) | _IS_UNSORTED,
    "with_unsorted_alarms": _IS_UNSORTED,
    "rescued": SUCCEEDED & ~_TWIN_SUCCEEDED & _HAS_TWIN,
    "needless": SUCCEEDED & _TWIN_SUCCEEDED,
    "harmed": ~SUCCEEDED & _TWIN_SUCCEEDED,
    "futile": ~SUCCEEDED & ~_TWIN_SUCCEEDED & _HAS_TWIN,
    "undecided_twins": _TWIN.is_in(["error", "unscored"]),
}
"""What each episode adds to its arm's sums."""


def add_alarm_account(arms: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """Add rates and means to `arms`, which holds the sums of the `TERMS`, and make null what cannot be known."""
    exposed_steps = pl.when(pl.col("exposure_unknown") == 0).then("exposed_steps")
    exposed_hours = exposed_steps * (evidence.world.dt or 0) / _SECONDS_IN_AN_HOUR
    arms = arms.with_columns(
        nuisance_per_episode=_ratio("nuisance_alarms", pl.col("episodes")),
        nuisance_per_hour=_ratio("nuisance_alarms", exposed_hours),
        missed=pl.col("disturbances") - pl.col("caught"),
        mean_detection_steps=_ratio("detection_steps", pl.col("caught")),
        mean_warning_steps=_ratio("warning_steps", pl.col("failures_warned")),
    )
    monitored = [name for name, arm in evidence.declared_arms.items() if "monitor" in arm["stack"]]
    arms = _keep_where(arms, _NEEDS_A_MONITOR, pl.col("arm").is_in(monitored))
    if evidence.log and not evidence.log.has_one_rate:
        arms = arms.with_columns(pl.lit(None, pl.Float64).alias(name) for name in _NEEDS_ONE_RATE)
    return _keep_where(arms, _NEEDS_DISTURBANCES, pl.col("with_unsorted_alarms") == 0)


def _ratio(total: str, divisor: pl.Expr) -> pl.Expr:
    return pl.when(divisor > 0).then(pl.col(total) / divisor)


def _keep_where(arms: pl.DataFrame, columns: tuple[str, ...], condition: pl.Expr) -> pl.DataFrame:
    """Make some columns null in the rows that do not meet a condition."""
    return arms.with_columns(pl.when(condition).then(pl.col(name)).alias(name) for name in columns)
