"""Which of a log's episodes are whole trials, and which are copies, parts of a trial or nothing at all."""

import polars as pl

from situated.logs.layout import Layout
from situated.scoring import rescoring
from situated.scoring.outcomes import SUCCEEDED
from situated.scoring.rule import Rule

FEWEST_VALUES = 10
"""Two trials whose readings take so many values are not exactly alike by chance."""
_SHORT = 0.9
"""A share of the usual length."""
_SAME_LENGTH = 0.02
_FEWEST_ALIKE, _SHARE_ALIKE = 3, 0.75
"""How many trials must last equally long to show that all were meant to."""
_OF_AN_EVENT = ("arrive", "terminate", "info")
"""The rules whose success is something that the log shows to have happened."""
_MARKS = ("is_cut", "lacks_start", "lacks_end", "is_copy", "is_commented", "is_lost", "is_unread")


def _readings(rows: pl.DataFrame) -> pl.Expr:
    """One number for each row, which stands for what was measured."""
    for name in ("state", "next_state"):
        if name in rows.columns:
            return pl.col(name).list.sum() + 0.618 * pl.col(name).list.first()
    return pl.coalesce(pl.col("^(error|reward)$"), pl.lit(0.0))


def outlines(rows: pl.DataFrame) -> pl.DataFrame:
    """For each episode of some rows, in order: when it ran, how evenly, what it measured and what its reader noted."""
    absent = {name: pl.lit(False) for name in (*_MARKS, "is_followed") if name not in rows.columns}
    if "reset" not in rows.columns:
        absent["reset"] = pl.lit(None, pl.Float64)
    strides = pl.col("stride").filter(~pl.col("gap"))
    return (
        rows.with_columns(reading=_readings(rows), **absent)
        .group_by("row", maintain_order=True)
        .agg(
            pl.col(_MARKS).any(),
            pl.col("period").first(),
            pl.col("is_followed").last(),
            is_reset=pl.col("reset").is_not_null().any(),
            start=pl.col("moment").first(),
            stop=pl.col("moment").last(),
            mean_stride=strides.mean(),
            strides=strides.count(),
            digest=(pl.col("reading").hash() // 2**24).sum(),
            values=pl.col("reading").head(5000).n_unique(),
        )
        .drop("row")
    )


def _begins_late(layout: Layout) -> pl.Expr:
    """After the moment at which most begin."""
    if layout.split:
        return pl.lit(False)
    start = pl.col("start")
    usual = start.mode().min()
    is_shared = 2 * (start == usual).sum() > pl.len()
    if not layout.time:
        return is_shared & (start > usual)
    longest_gap = layout.max_gap or 2 * pl.col("period")
    return is_shared & (start > usual + longest_gap) & (start < pl.col("stop").filter(start == usual).max())


def _is_copy() -> pl.Expr:
    repeats = ~pl.struct("controller", "arm", "digest", "strides").is_first_distinct()
    return pl.col("is_copy") | (repeats & (pl.col("values") >= FEWEST_VALUES))


def reasons(episodes: pl.DataFrame, layout: Layout) -> pl.Series:
    """For each scored episode with its outline, why no rule can score it, if none can."""
    is_open_ended = pl.col("end") == "logged"
    causes = [
        (pl.col("is_unread"), rescoring.UNREAD),
        (pl.col("is_lost"), rescoring.NO_ROWS),
        (pl.col("is_commented"), rescoring.COMMENTED),
        (pl.col("is_reset"), rescoring.RESET),
    ]
    if not (layout.repeats or layout.end):
        causes.append((_is_copy(), rescoring.COPY))
    if not layout.complete:
        causes.append((pl.col("is_cut") | (pl.col("lacks_end") & is_open_ended), rescoring.CUT_OFF))
    if not (layout.complete or layout.end):
        causes.append(((pl.col("steps") == 0) & (is_open_ended | SUCCEEDED), rescoring.ONE_ROW))
        causes.append((pl.col("lacks_start") | _begins_late(layout), rescoring.LATE))
    return episodes.select(pl.coalesce(pl.when(cause).then(pl.lit(why)) for cause, why in causes)).to_series()


def _fixed_length(lengths: pl.Expr) -> pl.Expr:
    """The length that nearly all of them have, or null."""
    usual = lengths.median()
    alike = ((lengths - usual).abs() <= _SAME_LENGTH * usual).sum()
    return pl.when((alike >= _FEWEST_ALIKE) & (alike >= _SHARE_ALIKE * lengths.count())).then(usual)


def short_episodes(episodes: pl.DataFrame, layout: Layout, rule: Rule) -> list[list[str]]:
    """The controller, arm and name of each that stops well before trials usually do, with no sign of an end."""
    if layout.complete or layout.end:
        return []
    length = pl.col("stop") - pl.col("start") + pl.col("period").fill_null(0)
    is_cut_evenly = "every" in (layout.split or {})
    if rule.kind == "survive" or is_cut_evenly:
        usual = length.filter(~pl.col("is_reset")).max()
    elif rule.kind in _OF_AN_EVENT:
        return []
    elif rule.kind == "limits":
        usual = _fixed_length(length)
    else:  # trials that end on success and fail at a time limit have no one length
        usual = _fixed_length(length.filter(SUCCEEDED))
    is_short = (length < _SHORT * usual.over("given_task")) & (pl.col("end") == "logged")
    if not is_cut_evenly:
        is_short &= ~pl.col("is_followed")  # the recording went on, and shows that it ended
    return [list(key) for key in episodes.filter(is_short).select("controller", "arm", "episode").rows()]


def has_one_rate(episodes: pl.DataFrame, dt: float | None) -> bool:
    """Whether each episode's rows come, on average, once in the usual period."""
    if dt is None:
        return True
    error = (pl.col("mean_stride") / dt - 1).abs()
    allowed = 0.05 + 0.5 / pl.col("strides")  # the jitter of an episode's two ends
    return not episodes.select((error > allowed).any()).item()
