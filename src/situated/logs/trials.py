"""Which of a log's episodes are whole trials, and which are copies, parts of a trial or nothing at all.

That shows only by comparing the episodes, so each episode is first cut down to an outline of one row.
"""

import polars as pl

from situated.logs.layout import Layout
from situated.scoring import reasons
from situated.scoring.outcomes import SUCCEEDED
from situated.scoring.rule import Rule

FEWEST_VALUES = 10
"""Two trials whose readings take at least this many distinct values are not exactly alike by chance."""
ROWS_THAT_SHOW_VARIETY = 5000
"""Among how many of a trial's first rows its distinct readings are counted."""

_SHORT = 0.9
"""A trial is short if it lasts less than this share of the usual length."""
_SAME_LENGTH = 0.02
"""Trials last equally long if they are within this share of the median."""
_FEWEST_ALIKE = 3
_SHARE_ALIKE = 0.75
"""At least `_FEWEST_ALIKE` trials, and this fraction of all, must last equally long to show that all were meant to."""
_PERIODS_OF_A_LATE_START = 2
_SAME_MEAN_STRIDE = 0.05
"""The share by which an episode's mean stride may differ from the log's period."""
_JITTER_IN_PERIODS = 0.5
"""How much an episode's two ends may add to its length, or take from it."""
_FIRST_CHANNEL_WEIGHT = 0.618
"""The weight of a state's first channel, which is added to the channels' sum to tell equal sums apart."""
_HASH_DIVISOR = 2**24
"""Each row's hash is divided by this, so that an episode's sum of them does not overflow."""
_RULES_OF_AN_EVENT = ("arrive", "terminate", "info")
"""The rules whose success is something that the log shows to have happened."""
_DAMAGE_FLAGS = ("is_cut", "lacks_start", "lacks_end", "is_copy", "is_commented", "is_lost", "is_unread")


def _summarise_readings(rows: pl.DataFrame) -> pl.Expr:
    """Give one number for each row, which stands for what was measured."""
    for name in ("state", "next_state"):
        if name in rows.columns:
            return pl.col(name).list.sum() + _FIRST_CHANNEL_WEIGHT * pl.col(name).list.first()
    return pl.coalesce(pl.col("^(error|reward)$"), pl.lit(0.0))


def outline_episodes(rows: pl.DataFrame) -> pl.DataFrame:
    """Give a row for each episode, in order: when it ran, how evenly, what it measured and what its reader noted."""
    absent = {name: pl.lit(False) for name in (*_DAMAGE_FLAGS, "is_followed") if name not in rows.columns}
    if "reset" not in rows.columns:
        absent["reset"] = pl.lit(None, pl.Float64)
    rows = rows.with_columns(reading=_summarise_readings(rows), **absent)
    strides = pl.col("stride").filter(~pl.col("gap"))
    outlines = rows.group_by("row", maintain_order=True).agg(
        pl.col(_DAMAGE_FLAGS).any(),
        pl.col("period").first(),
        pl.col("is_followed").last(),
        is_reset=pl.col("reset").is_not_null().any(),
        start=pl.col("moment").first(),
        stop=pl.col("moment").last(),
        mean_stride=strides.mean(),
        strides=strides.count(),
        digest=(pl.col("reading").hash() // _HASH_DIVISOR).sum(),
        values=pl.col("reading").head(ROWS_THAT_SHOW_VARIETY).n_unique(),
    )
    return outlines.drop("row")


def _begins_late(layout: Layout) -> pl.Expr:
    """Whether an episode begins after the moment at which most begin."""
    if layout.split:
        return pl.lit(False)
    start = pl.col("start")
    usual = start.mode().min()
    is_shared = 2 * (start == usual).sum() > pl.len()
    if not layout.time:
        return is_shared & (start > usual)
    longest_gap = layout.max_gap or _PERIODS_OF_A_LATE_START * pl.col("period")
    usual_stop = pl.col("stop").filter(start == usual).max()
    return is_shared & (start > usual + longest_gap) & (start < usual_stop)


def _is_copy() -> pl.Expr:
    """Whether an episode's file repeats another, or its varied readings repeat those of an earlier one of its arm."""
    repeats = ~pl.struct("controller", "arm", "digest", "strides").is_first_distinct()
    return pl.col("is_copy") | (repeats & (pl.col("values") >= FEWEST_VALUES))


def find_unscorable(episodes: pl.DataFrame, layout: Layout) -> pl.Series:
    """Say why no rule can score each scored episode, from its outline. It is null for one that is a whole trial."""
    is_open_ended = pl.col("end") == "logged"
    causes = [
        (pl.col("is_unread"), reasons.UNREAD),
        (pl.col("is_lost"), reasons.NO_ROWS),
        (pl.col("is_commented"), reasons.COMMENTED),
        (pl.col("is_reset"), reasons.RESET),
    ]
    if not (layout.repeats or layout.end):
        causes.append((_is_copy(), reasons.COPY))
    if not layout.complete:
        causes.append((pl.col("is_cut") | (pl.col("lacks_end") & is_open_ended), reasons.CUT_OFF))
    if not (layout.complete or layout.end):
        causes.append(((pl.col("steps") == 0) & (is_open_ended | SUCCEEDED), reasons.ONE_ROW))
        causes.append((pl.col("lacks_start") | _begins_late(layout), reasons.LATE))
    first_reason = pl.coalesce(pl.when(applies).then(pl.lit(reason)) for applies, reason in causes)
    return episodes.select(first_reason).to_series()


def _shared_length(lengths: pl.Expr) -> pl.Expr:
    """Give the length that nearly all episodes have, or null."""
    usual = lengths.median()
    alike = ((lengths - usual).abs() <= _SAME_LENGTH * usual).sum()
    return pl.when((alike >= _FEWEST_ALIKE) & (alike >= _SHARE_ALIKE * lengths.count())).then(usual)


def find_short_episodes(episodes: pl.DataFrame, layout: Layout, rule: Rule) -> list[list[str]]:
    """List the controller, arm and name of each episode that stops well before most, with no sign of an end."""
    if layout.complete or layout.end:
        return []
    length = pl.col("stop") - pl.col("start") + pl.col("period").fill_null(0)
    if rule.kind == "survive" or layout.splits_evenly:
        usual = length.filter(~pl.col("is_reset")).max()
    elif rule.kind in _RULES_OF_AN_EVENT:
        return []
    elif rule.kind == "limits":
        usual = _shared_length(length)
    else:  # trials that end on success and fail at a time limit have no one length
        usual = _shared_length(length.filter(SUCCEEDED))
    is_short = (length < _SHORT * usual.over("given_task")) & (pl.col("end") == "logged")
    if not layout.splits_evenly:
        is_short &= ~pl.col("is_followed")  # the recording went on, and shows that it ended
    short = episodes.filter(is_short).select("controller", "arm", "episode")
    return [list(key) for key in short.rows()]


def has_one_rate(outlines: pl.DataFrame, dt: float | None) -> bool:
    """Whether each episode's rows come, on average, once every `dt` seconds."""
    if dt is None:
        return True
    error = (pl.col("mean_stride") / dt - 1).abs()
    allowed = _SAME_MEAN_STRIDE + _JITTER_IN_PERIODS / pl.col("strides")
    return not outlines.select((error > allowed).any()).item()
