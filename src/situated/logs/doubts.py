"""What looks amiss in a log, though it can be scored."""

from collections.abc import Iterator

import polars as pl

from situated.core.text import counted
from situated.logs.layout import Layout
from situated.scoring.outcomes import SUCCEEDED
from situated.scoring.rule import Rule


class Doubts:
    def __init__(self, layout: Layout, rule: Rule, dt: float | None) -> None:
        self._layout, self._rule, self._dt = layout, rule, dt
        self._episodes: list[pl.DataFrame] = []

    def note(self, scored: pl.DataFrame, rows: pl.DataFrame) -> None:
        """Some episodes, and their rows in the log."""
        moment = pl.col("moment")
        seen = rows.group_by("row", maintain_order=True).agg(
            start=moment.first(),
            stride=moment.diff().median(),
            sampled=pl.col("sampled").any() if "sampled" in rows.columns else pl.lit(False),
        )
        self._episodes.append(seen.drop("row").hstack(scored.select("episode", "steps", "alarms", succeeded=SUCCEEDED)))

    def __iter__(self) -> Iterator[str]:
        layout, episodes = self._layout, pl.concat(self._episodes)

        def some(rows: pl.DataFrame) -> str:
            return f'{counted(rows.height, "episode")}, such as "{rows["episode"][0]}",'

        if episodes["sampled"].any():
            yield (
                "These steps were exported from a sample that favours the worst episodes, so the rates here are not "
                "those of the run."
            )
        usual = episodes["start"].mode().to_numpy().min()
        late = episodes.filter(pl.col("start") > usual)
        if layout.step and late.height and 2 * (episodes["start"] == usual).sum() > episodes.height:
            yield f"{some(late)} began after step {usual:.0f}, where most begin. Check that no rows are missing there."
        longest = episodes["steps"].to_numpy().max()
        short = episodes.filter("succeeded", pl.col("steps") < 0.9 * longest)
        if self._rule.counts_truncation and short.height:
            yield (
                f"{some(short)} survived for well under the {longest:,} steps of the longest. Check that the log was "
                "not cut short."
            )
        if layout.time and not layout.dt and (fast := episodes.filter(pl.col("stride") < (self._dt or 0) / 2)).height:
            yield (
                f"{some(fast)} had rows far closer than the usual {self._dt:g} s, so gaps may go unseen. Declare "
                "log.dt."
            )
        if layout.alarm and not (layout.disturbed or layout.explained) and episodes["alarms"].sum():
            yield (
                "The log does not say when there were disturbances, so every alarm counts as a nuisance. Name "
                "log.disturbed."
            )
