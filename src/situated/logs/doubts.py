"""Where a log is amiss, for the episodes that are left unscored, and why a figure is withheld."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import listing
from situated.core.paths import shown
from situated.core.text import counted
from situated.logs.gaps import SAME_RATE, allowing
from situated.logs.layout import Layout
from situated.scoring.rule import Rule

_MOST_PLACES = 3
_FLAGS = ("intervened", "aborted", "terminated", "info")


class Doubts:
    def __init__(self, layout: Layout, rule: Rule, dt: float | None, files: Sequence[Path]) -> None:
        self._layout, self._rule, self._dt, self._files = layout, rule, dt, files
        self._places: dict[str, list[str]] = {"reset": [], "gap": [], "open_end": [], "stale": [], "blank": []}

    def note(self, scored: pl.DataFrame, rows: pl.DataFrame) -> None:
        """Some episodes, and their rows in the log."""
        if len(unscored := (scored["outcome"] == "unscored").arg_true()):
            self._locate(rows.filter(pl.col("row").is_in(unscored.cast(pl.Int64).to_list())), scored["episode"])

    def _locate(self, rows: pl.DataFrame, names: pl.Series) -> None:
        """The first place in each of a few episodes that leaves it unscored."""
        rows = rows.filter(pl.col("line").is_not_null())  # a trial without rows has none
        if "reset" in rows.columns:
            rows = rows.with_columns(pl.col("gap") & pl.col("reset").is_null())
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
        wordings = (self._reset, self._gap, self._open_end, self._stale, self._blank)
        for kind, words in zip(self._places, wordings, strict=True):
            if kind in rows.columns:
                faulty = rows.filter(pl.col(kind) if kind in ("gap", "open_end") else pl.col(kind).is_not_null())
                room = _MOST_PLACES - len(self._places[kind])
                for row in faulty.unique("row", keep="first", maintain_order=True).head(room).iter_rows(named=True):
                    self._places[kind].append(f'The episode "{names[row["row"]]}" {words(row)}')

    def _line(self, row: Mapping[str, Any]) -> str:
        return f"row {row['line']} of {shown(self._files[row['file']])}"

    def _reset(self, row: Mapping[str, Any]) -> str:
        unit = "s" if self._layout.time else "steps"
        return (
            f"has a clock that goes back by {row['reset']:.6g} {unit}, at {self._line(row)}. If another trial begins "
            "there, name log.episode. If the rows are only out of order, sort them."
        )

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
        remedy = "Record without a pause."
        if "every" not in (self._layout.split or {}):
            remedy = "If the logger only pauses between trials, declare log.complete = true."
        return f"has a gap at its start or its end, beside {self._line(row)}. {remedy}"

    def _stale(self, row: Mapping[str, Any]) -> str:
        return (
            f"has no fresh message on {row['stale']} at {row['moment'] - row['start']:.4g} s after its start. If that "
            "topic is published only when it changes, list it in log.latched. Otherwise raise log.max_gap."
        )

    def _blank(self, row: Mapping[str, Any]) -> str:
        given = getattr(self._layout, row["blank"]) or self._rule.needs().info_key
        column = given if isinstance(given, str) else listing(given or (), 4)
        return f"has a blank in {column}, in {self._line(row)}. Record it on every row."

    def sentences(self, episodes: pl.DataFrame, *, has_one_rate: bool) -> Iterator[str]:
        """From all of the episodes, each with its outline."""
        layout = self._layout
        for places in self._places.values():
            yield from places
        others = episodes.filter(~(pl.col("period") / (self._dt or 1)).is_between(*SAME_RATE))
        if layout.time and not layout.dt and others.height:
            yield (
                f'{counted(others.height, "episode")}, such as "{others["episode"][0]}", had another rate than the '
                f"usual row every {self._dt:g} s. Times follow the clock, and a number of steps counts rows."
            )
        if layout.alarm and not has_one_rate:
            yield "The rows do not come at one rate, so alarms an hour and the times to an alarm are not given."
        if episodes["nuisance_alarms"].has_nulls():
            remedy = "Name log.disturbed, or declare log.undisturbed = true"
            if layout.disturbed or layout.explained:
                remedy = "If a blank means no, declare log.blank_is_no = true"
            yield f"The log does not say which alarms followed a disturbance, so nuisances are not counted. {remedy}."
