"""The steps that could hold a nuisance alarm: those on which no disturbance would explain one."""

import polars as pl

from situated.analysis.stacks import disturbances_of, grace_of
from situated.evidence.reader import Evidence

_WINDOWS = pl.Schema(
    {
        "arm": pl.String(),
        **dict.fromkeys(("first", "drawn", "length", "stop"), pl.Int64()),
        "is_sure": pl.Boolean(),
        "grace": pl.Int64(),
    }
)
_STEPS, _HAPPENED = pl.col("steps"), pl.col("disturbances")


class Exposure:
    def __init__(self, evidence: Evidence) -> None:
        self._log = evidence.study.log
        self._windows = pl.DataFrame(
            [
                (name, *disturbance[1:], grace_of(arm))
                for name, arm in evidence.declared_arms.items()
                if "monitor" in arm["stack"]
                for disturbance in disturbances_of(arm)
            ],
            _WINDOWS,
            orient="row",
        )

    def __call__(self, episodes: pl.DataFrame) -> pl.Series:
        """For each episode. It is null where the records do not say when the disturbances were."""
        if self._log is not None:
            return episodes.select(self._in_a_log()).to_series()
        if not self._windows.height:
            return episodes["steps"]
        rows = episodes.select("arm", "steps", "disturbances", "realised", row=pl.int_range(pl.len()))
        drawn = pl.col("realised").list.get(pl.col("drawn").fill_null(0), null_on_oob=True)
        first = pl.when(pl.col("drawn").is_null()).then("first").otherwise(drawn)
        end = pl.coalesce(pl.col("first") + pl.col("length"), "stop", _STEPS) + pl.col("grace")
        windows = (
            rows.join(self._windows, on="arm")
            .with_columns(first=first.cast(pl.Int64))
            .select("row", "steps", "disturbances", "first", "is_sure", end=pl.min_horizontal(end, _STEPS))
        )
        # The run counted the disturbances that began, which tells whether the doubtful ones had any strength.
        began = pl.col("first") < _STEPS
        every, sure = began.sum().over("row"), (began & pl.col("is_sure")).sum().over("row")
        windows = windows.with_columns(
            is_known=pl.col("first").is_not_null()
            & ((every == _HAPPENED) | (sure == _HAPPENED)).fill_null(every == sure),
            end=pl.when(pl.col("is_sure") | (every == _HAPPENED)).then("end").otherwise(0),
        )
        fresh = pl.col("end") - pl.max_horizontal("first", pl.col("end").cum_max().shift())
        covered = (
            windows.sort("first").group_by("row").agg(pl.col("is_known").all(), covered=fresh.clip(lower_bound=0).sum())
        )
        exposed = pl.when(pl.col("is_known").fill_null(True) | (_STEPS == 0)).then(
            _STEPS - pl.col("covered").fill_null(0)
        )
        return rows.join(covered, on="row", how="left", maintain_order="left").select(exposed).to_series()

    def _in_a_log(self) -> pl.Expr:
        """A log's flags of disturbance are not stored with its steps, so the import tallies what they cover."""
        assert self._log is not None
        is_calm = (pl.col("explained_alarms") == 0) & _HAPPENED.eq_missing(0).or_(not self._log.get("disturbed"))
        covered, tallied = (pl.col("realised").list.get(place, null_on_oob=True).cast(pl.Int64) for place in (0, 1))
        return pl.when(is_calm).then(_STEPS).when(tallied == _STEPS).then(_STEPS - covered)
