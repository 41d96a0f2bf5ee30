"""What looks amiss in a log, and where. It can still be scored."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import listing
from situated.core.paths import shown
from situated.core.text import counted
from situated.logs.gaps import allowing
from situated.logs.layout import Layout
from situated.scoring.outcomes import SUCCEEDED
from situated.scoring.rule import Rule

_MOST_PLACES = 3
_FLAGS = ("intervened", "aborted", "terminated", "info")


def copies(files: Sequence[Path], hashes: Sequence[str]) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for path, own in zip(files, hashes, strict=True):
        if path.is_dir() or path.stat().st_size:
            alike.setdefault(own, []).append(shown(path))
    for names in [names for names in alike.values() if names[1:]][:_MOST_PLACES]:
        yield f"{listing(names, 4)} are the same, byte for byte, and each was counted. Remove any that is a copy."


class Doubts:
    def __init__(self, layout: Layout, rule: Rule, dt: float | None, files: Sequence[Path]) -> None:
        self._layout, self._rule, self._dt, self._files = layout, rule, dt, files
        self._episodes: list[pl.DataFrame] = []
        self._places: dict[str, list[str]] = {"gap": [], "open_end": [], "stale": [], "blank": []}

    def note(self, scored: pl.DataFrame, rows: pl.DataFrame) -> None:
        """Some episodes, and their rows in the log."""
        seen = rows.group_by("row", maintain_order=True).agg(
            start=pl.col("moment").first(),
            period=pl.col("period").first(),
            sampled=pl.col("sampled").any() if "sampled" in rows.columns else pl.lit(False),
        )
        facts = scored.select("episode", "arm", "steps", "alarms", "physical_digest", succeeded=SUCCEEDED)
        self._episodes.append(seen.drop("row").hstack(facts))
        if len(unscored := (scored["outcome"] == "unscored").arg_true()):
            self._locate(rows.filter(pl.col("row").is_in(unscored.cast(pl.Int64).to_list())), scored["episode"])

    def _locate(self, rows: pl.DataFrame, names: pl.Series) -> None:
        """The first place in each of a few episodes that leaves it unscored."""
        blanks = [
            pl.when(pl.col(role).is_null()).then(pl.lit(role)) for role in (*_FLAGS, "error") if role in rows.columns
        ]
        lists = [role for role in ("state", "next_state", "target") if role in rows.columns]
        blanks += [pl.when(pl.col(role).list.sum().is_nan()).then(pl.lit(role)) for role in lists]
        rows = rows.with_columns(
            blank=pl.coalesce(*blanks, pl.lit(None, pl.String)),
            start=pl.col("moment").first().over("row"),
            widest=pl.col("stride").max().over("row"),
        )
        for kind, words in zip(self._places, (self._gap, self._open_end, self._stale, self._blank), strict=True):
            if kind in rows.columns:
                faulty = rows.filter(pl.col(kind) if kind in ("gap", "open_end") else pl.col(kind).is_not_null())
                room = _MOST_PLACES - len(self._places[kind])
                for row in faulty.unique("row", keep="first", maintain_order=True).head(room).iter_rows(named=True):
                    self._places[kind].append(f'The episode "{names[row["row"]]}" {words(row)}')

    def _line(self, row: Mapping[str, Any]) -> str:
        return f"row {row['line']} of {shown(self._files[row['file']])}"

    def _gap(self, row: Mapping[str, Any]) -> str:
        before, after, every = row["moment"] - row["stride"], row["moment"], self._layout.every
        if not self._layout.time:
            first, last = before + every, after - every
            lost = f"step {first:.0f}" if first == last else f"steps {first:.0f} to {last:.0f}"
            what = f"lacks {lost}" if first <= last else f"goes from step {before:.0f} to {after:.0f}"
            return f"{what}, before {self._line(row)}. Record every step, or declare log.every."
        return (
            f"has no rows from {before - row['start']:.6g} s to {after - row['start']:.6g} s after its start, before "
            f"{self._line(row)}. If nothing can have happened in its gaps, set log.max_gap = {allowing(row['widest'])}."
        )

    def _open_end(self, row: Mapping[str, Any]) -> str:
        return f"lacks rows at its start or its end, beside {self._line(row)}. Record without a pause."

    def _stale(self, row: Mapping[str, Any]) -> str:
        return (
            f"has no fresh message on {row['stale']} at {row['moment'] - row['start']:.4g} s after its start. If that "
            "topic is published only when it changes, list it in log.latched. Otherwise raise log.max_gap."
        )

    def _blank(self, row: Mapping[str, Any]) -> str:
        given = getattr(self._layout, row["blank"]) or self._rule.needs().info_key
        column = given if isinstance(given, str) else listing(given or (), 4)
        return f"has a blank in {column}, in {self._line(row)}. Record it on every row."

    def __iter__(self) -> Iterator[str]:
        layout, episodes = self._layout, pl.concat(self._episodes)

        def some(rows: pl.DataFrame) -> str:
            return f'{counted(rows.height, "episode")}, such as "{rows["episode"][0]}",'

        for places in self._places.values():
            yield from places
        if episodes["sampled"].any():
            yield (
                "These steps were exported from a sample that favours the worst episodes, so the rates here are not "
                "those of the run."
            )
        usual = episodes["start"].mode().to_numpy().min()
        late = episodes.filter(pl.col("start") > usual)
        if (
            layout.step
            and not layout.split
            and late.height
            and 2 * (episodes["start"] == usual).sum() > episodes.height
        ):
            yield f"{some(late)} began after step {usual:.0f}, where most begin. Check for missing rows."
        lasting = pl.col("steps") * pl.col("period").fill_null(0)
        short = episodes.filter("succeeded", lasting < 0.9 * lasting.max())
        if short.height and (self._rule.counts_truncation or "every" in (layout.split or {})):
            yield f"{some(short)} lasted far less long than others. Check that the log was not cut short."
        ratio = pl.col("period") / (self._dt or 1)
        if layout.time and not layout.dt and (other := episodes.filter(~ratio.is_between(0.6, 1.6))).height:
            yield (
                f"{some(other)} had another rate than the usual row every {self._dt:g} s. Whatever counts steps, such "
                "as alarms an hour, is not comparable between them. Declare log.dt to hold all to one rate."
            )
        twins = episodes.filter(pl.struct("arm", "physical_digest").is_duplicated(), pl.col("steps") >= 10)
        if twins.height and layout.state and not layout.end:
            yield f"{some(twins)} repeat another's states exactly. If those are copies of one trial, remove them."
        if layout.alarm and not (layout.disturbed or layout.explained) and episodes["alarms"].sum():
            yield (
                "The log does not say when there were disturbances, so every alarm counts as a nuisance. Name "
                "log.disturbed."
            )
