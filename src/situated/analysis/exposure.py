"""Exposed steps: those on which no disturbance would explain an alarm, so that it would be a nuisance alarm."""

from collections.abc import Iterator

import polars as pl

from situated.analysis.drawn import arms_as_drawn
from situated.analysis.stacks import disturbances_of, grace_of
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence

_WINDOWS = pl.Schema(
    {
        "first": pl.Int64(),
        "drawn": pl.Int64(),
        "length": pl.Int64(),
        "stop": pl.Int64(),
        "is_sure": pl.Boolean(),
        "grace": pl.Int64(),
    }
)
"""The columns of a `Disturbance` of an arm that has a monitor, with that monitor's grace in steps."""
_STEPS = pl.col("steps")
_DISTURBANCES = pl.col("disturbances")


class Exposure:
    """Counts the exposed steps of a run's episodes."""

    def __init__(self, evidence: Evidence) -> None:
        self._log = evidence.study.log
        self._drawn_arms: dict[str, ArmRecord] = {}
        """The arms whose windows may differ from one episode to the next."""
        rows = []
        for name, arm in evidence.declared_arms.items():
            if "monitor" not in arm["stack"]:
                continue
            if "drawn" not in arm:
                rows += [(name, *window) for window in _list_windows(arm)]
            elif any(disturbances_of(arm)):
                self._drawn_arms[name] = arm
        self._windows = pl.DataFrame(rows, {"arm": pl.String(), **_WINDOWS}, orient="row")

    def count_steps(self, episodes: pl.DataFrame) -> pl.Series:
        """Count each episode's exposed steps. It is null where the records do not say when the disturbances were."""
        if self._log is not None:
            exposed = _exposed_in_a_log(flags_disturbances=bool(self._log.get("disturbed")))
            return episodes.select(exposed).to_series()
        if not self._windows.height and not self._drawn_arms:
            return episodes["steps"]
        rows = episodes.select("arm", "steps", "disturbances", "realised", row=pl.int_range(pl.len()))
        windows = rows.join(self._windows, on="arm")
        if self._drawn_arms:
            windows = pl.concat([windows, rows.join(self._list_drawn_windows(episodes), on="row")])
        covered = _count_covered(_resolve_doubtful(_place_windows(windows)))
        is_known = pl.col("is_known").fill_null(True) | (_STEPS == 0)
        exposed = pl.when(is_known).then(_STEPS - pl.col("covered").fill_null(0))
        return rows.join(covered, on="row", how="left", maintain_order="left").select(exposed).to_series()

    def _list_drawn_windows(self, episodes: pl.DataFrame) -> pl.DataFrame:
        """Give the windows of each episode whose arm draws values, after its `row` among the episodes."""
        numbered = episodes.with_columns(row=pl.int_range(pl.len()))
        drawn_episodes = numbered.filter(pl.col("arm").is_in(list(self._drawn_arms)))
        windows = []
        for (name,), rows in drawn_episodes.partition_by("arm", as_dict=True).items():
            for row, arm in zip(rows["row"], arms_as_drawn(self._drawn_arms[str(name)], rows), strict=True):
                windows += [(row, *window) for window in _list_windows(arm)]
        return pl.DataFrame(windows, {"row": pl.Int64(), **_WINDOWS}, orient="row")


def _list_windows(arm: ArmRecord) -> Iterator[tuple[int | None, ...]]:
    """Give the `_WINDOWS` of each of an arm's disturbances."""
    for _, first, drawn, length, stop, is_sure in disturbances_of(arm):
        yield first, drawn, length, stop, is_sure, grace_of(arm)


def _place_windows(windows: pl.DataFrame) -> pl.DataFrame:
    """Give the steps from `first` to `end` on which each disturbance of each episode would explain an alarm."""
    drawn_start = pl.col("realised").list.get(pl.col("drawn").fill_null(0), null_on_oob=True)
    first = pl.when(pl.col("drawn").is_null()).then("first").otherwise(drawn_start)
    end = pl.coalesce(pl.col("first") + pl.col("length"), "stop", _STEPS) + pl.col("grace")
    windows = windows.with_columns(first=first.cast(pl.Int64))
    return windows.select("row", "steps", "disturbances", "first", "is_sure", end=pl.min_horizontal(end, _STEPS))


def _resolve_doubtful(windows: pl.DataFrame) -> pl.DataFrame:
    """Empty the windows of disturbances that had no strength, and say of each window whether it `is_known`.

    The run counted the disturbances that began, which tells whether the doubtful ones had any strength.
    """
    began = pl.col("first") < _STEPS
    all_begun = began.sum().over("row")
    sure_begun = (began & pl.col("is_sure")).sum().over("row")
    count_decides = ((all_begun == _DISTURBANCES) | (sure_begun == _DISTURBANCES)).fill_null(all_begun == sure_begun)
    had_strength = pl.col("is_sure") | (all_begun == _DISTURBANCES)
    return windows.with_columns(
        is_known=pl.col("first").is_not_null() & count_decides,
        end=pl.when(had_strength).then("end").otherwise(0),
    )


def _count_covered(windows: pl.DataFrame) -> pl.DataFrame:
    """Count the steps of each episode that lie in any window. Windows may overlap."""
    earlier_end = pl.col("end").cum_max().shift()
    newly_covered = (pl.col("end") - pl.max_horizontal("first", earlier_end)).clip(lower_bound=0)
    return windows.sort("first").group_by("row").agg(pl.col("is_known").all(), covered=newly_covered.sum())


def _exposed_in_a_log(*, flags_disturbances: bool) -> pl.Expr:
    """Count a logged episode's exposed steps.

    A log's flags of disturbance are not stored with its steps, so the import tallies what they cover.
    """
    is_calm = (pl.col("explained_alarms") == 0) & _DISTURBANCES.eq_missing(0).or_(not flags_disturbances)
    covered = pl.col("realised").list.get(0, null_on_oob=True).cast(pl.Int64)
    tallied = pl.col("realised").list.get(1, null_on_oob=True).cast(pl.Int64)
    return pl.when(is_calm).then(_STEPS).when(tallied == _STEPS).then(_STEPS - covered)
