"""Warnings that say where a log is amiss, for the episodes that are left unscored, and why a figure is withheld."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import format_list
from situated.core.paths import format_path
from situated.core.text import format_count
from situated.logs.gaps import SAME_RATE, suggest_max_gap
from situated.logs.layout import Layout
from situated.scoring.rule import Rule

_MOST_PLACES = 3
"""How many episodes are named for each kind of fault."""
_DECIDING_VALUES = ("intervened", "aborted", "terminated", "info", "error")
_DECIDING_SIGNALS = ("state", "next_state", "target")
"""The roles, of scalars and of vectors, in which a blank can leave an episode unscored."""

_Row = Mapping[str, Any]
"""One typed row, by the names of its columns."""


def _first_blank_role(columns: Sequence[str]) -> pl.Expr:
    """Give the first deciding role that is blank on each row, or null."""
    is_blank = {role: pl.col(role).is_null() for role in _DECIDING_VALUES}
    is_blank |= {role: pl.col(role).list.sum().is_nan() for role in _DECIDING_SIGNALS}
    roles = [pl.when(is_blank[role]).then(pl.lit(role)) for role in is_blank if role in columns]
    return pl.coalesce(*roles, pl.lit(None, pl.String))


class Doubts:
    """Gathers a log's warnings as its episodes are scored.

    Args:
        layout: The log's keys.
        rule: The success rule.
        dt: The log's period in seconds, if it has one.
        files: The log's files, by their numbers.
    """

    def __init__(self, layout: Layout, rule: Rule, dt: float | None, files: Sequence[Path]) -> None:
        self._layout = layout
        self._rule = rule
        self._dt = dt
        self._files = files
        self._describers: dict[str, Callable[[_Row], str]] = {
            "reset": self._describe_reset,
            "gap": self._describe_gap,
            "open_end": self._describe_open_end,
            "stale": self._describe_stale,
            "blank": self._describe_blank,
        }
        """For each kind of fault, by the column that marks it."""
        self._sentences: dict[str, list[str]] = {fault: [] for fault in self._describers}

    def note(self, scored: pl.DataFrame, rows: pl.DataFrame) -> None:
        """Look for what left any of a bucket's `scored` episodes unscored, among its `rows`."""
        unscored = (scored["outcome"] == "unscored").arg_true().cast(pl.Int64).to_list()
        if not unscored:
            return
        rows = rows.filter(pl.col("row").is_in(unscored))
        rows = rows.filter(pl.col("line").is_not_null())  # a trial without rows has none
        if "reset" in rows.columns:
            rows = rows.with_columns(pl.col("gap") & pl.col("reset").is_null())
        rows = rows.with_columns(
            blank=_first_blank_role(rows.columns),
            start=pl.col("moment").first().over("row"),
            widest=pl.col("stride").max().over("row"),
        )
        for fault in self._describers:
            if fault in rows.columns:
                self._note_fault(fault, rows, scored["episode"])

    def list_warnings(self, episodes: pl.DataFrame, *, has_one_rate: bool) -> Iterator[str]:
        """Give all of the warnings, once every episode has been scored and has its outline."""
        layout = self._layout
        for sentences in self._sentences.values():
            yield from sentences
        if layout.time and not layout.dt:
            others = episodes.filter(~(pl.col("period") / (self._dt or 1)).is_between(*SAME_RATE))
            if others.height:
                yield (
                    f'{format_count(others.height, "episode")}, such as "{others["episode"][0]}", had another rate '
                    "than the "
                    f"usual row every {self._dt:g} s. Times follow the clock, and a number of steps counts rows."
                )
        if layout.alarm and not has_one_rate:
            yield "The rows do not come at one rate, so alarms an hour and the times to an alarm are not given."
        if episodes["nuisance_alarms"].has_nulls():
            if layout.disturbed or layout.explained:
                remedy = "If a blank means no, declare log.blank_is_no = true"
            else:
                remedy = "Name log.disturbed, or declare log.undisturbed = true"
            yield f"The log does not say which alarms followed a disturbance, so nuisances are not counted. {remedy}."

    def _note_fault(self, fault: str, rows: pl.DataFrame, names: pl.Series) -> None:
        """Describe the first row with this fault in each episode, until enough episodes have been named."""
        is_faulty = pl.col(fault) if fault in ("gap", "open_end") else pl.col(fault).is_not_null()
        first_rows = rows.filter(is_faulty).unique("row", keep="first", maintain_order=True)
        sentences = self._sentences[fault]
        describe = self._describers[fault]
        for row in first_rows.head(_MOST_PLACES - len(sentences)).iter_rows(named=True):
            sentences.append(f'The episode "{names[row["row"]]}" {describe(row)}')

    def _place_of(self, row: _Row) -> str:
        return f"row {row['line']} of {format_path(self._files[row['file']])}"

    def _describe_reset(self, row: _Row) -> str:
        unit = "s" if self._layout.time else "steps"
        return (
            f"has a clock that goes back by {row['reset']:.6g} {unit}, at {self._place_of(row)}. If another trial "
            "begins there, name log.episode. If the rows are only out of order, sort them."
        )

    def _describe_gap(self, row: _Row) -> str:
        before = row["moment"] - row["stride"]
        after = row["moment"]
        if self._layout.time:
            return (
                f"has no rows from {before - row['start']:.6g} s to {after - row['start']:.6g} s after its start, "
                f"before {self._place_of(row)}. If nothing can have happened in its gaps, set "
                f"log.max_gap = {suggest_max_gap(row['widest'])}."
            )
        first_lost = before + self._layout.every
        last_lost = after - self._layout.every
        if first_lost == last_lost:
            fault = f"lacks step {first_lost:.0f}"
        elif first_lost < last_lost:
            fault = f"lacks steps {first_lost:.0f} to {last_lost:.0f}"
        else:
            fault = f"goes from step {before:.0f} to {after:.0f}"
        return f"{fault}, before {self._place_of(row)}. Record every step, or declare log.every."

    def _describe_open_end(self, row: _Row) -> str:
        if self._layout.splits_evenly:
            remedy = "Record without a pause."
        else:
            remedy = "If the logger only pauses between trials, declare log.complete = true."
        return f"has a gap at its start or its end, beside {self._place_of(row)}. {remedy}"

    def _describe_stale(self, row: _Row) -> str:
        return (
            f"has no fresh message on {row['stale']} at {row['moment'] - row['start']:.4g} s after its start. If that "
            "topic is published only when it changes, list it in log.latched. Otherwise raise log.max_gap."
        )

    def _describe_blank(self, row: _Row) -> str:
        columns = self._layout.columns_of(row["blank"])
        # Only the flag of the rule `info` can be read without being named.
        where = format_list(columns, 4) or self._rule.needs().info_key
        return f"has a blank in {where}, in {self._place_of(row)}. Record it on every row."
