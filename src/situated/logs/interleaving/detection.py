"""Whether a table's blanks are those of topics, and which of its columns have times of their own."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.errors import InputError, unknown_name_error
from situated.logs.clocks import PERIODS_OF_A_RESET, SHARE_OF_FALLS_IN_NO_ORDER
from situated.logs.interleaving.schedules import (
    FEWEST_SAMPLES,
    STRETCH,
    has_its_own_rate,
    has_value,
    is_on_schedule,
    measure_period,
)
from situated.logs.layout import Layout
from situated.logs.roles import IDENTIFYING_ROLES, Wanted


class TableColumns:
    """The columns of one file's typed rows, apart from their time.

    Args:
        columns: What each column of the typed rows is, by its name among them.
        layout: The log's keys.
    """

    def __init__(self, columns: Mapping[str, Wanted], layout: Layout) -> None:
        self.wanted = {name: wanted for name, wanted in columns.items() if wanted.role != "time"}
        self.latched = self._find_latched(layout)
        """The columns that `log.latched` names, by themselves or by their topics."""
        leaders = [*self.of_role("state"), *self.of_role("next_state"), *self.of_role("error")]
        self.leader = leaders[0] if leaders else None
        """The column whose values give the rows."""

    def of_role(self, *roles: str) -> list[str]:
        return [name for name, wanted in self.wanted.items() if wanted.role in roles]

    def _find_latched(self, layout: Layout) -> set[str]:
        latched = set()
        for topic in layout.latched or ():
            prefixes = (f"{topic}/", f"{topic}.")  # a topic's columns begin with its name
            names = {
                name
                for name, wanted in self.wanted.items()
                if wanted.column == topic or wanted.column.startswith(prefixes)
            }
            if not names:
                choices = dict.fromkeys(wanted.column for wanted in self.wanted.values())
                raise InputError(f"log.latched: {unknown_name_error('column', topic, choices)}")
            latched |= names
        return latched


class Topics(NamedTuple):
    """How a table's columns are interleaved."""

    leader: str
    """The column whose values give the rows."""
    leader_has_its_own_rate: bool
    others: list[str]
    """The other columns that have times of their own."""


def sort_into_stretches(rows: pl.DataFrame, columns: TableColumns, leader: str) -> pl.DataFrame:
    """Add each row's `STRETCH`, and its place in the file as `written`, and sort the rows by stretch and time."""
    keys = [name for name in columns.of_role(*IDENTIFYING_ROLES) if not rows[name].has_nulls()]
    episode = pl.struct(keys).rank("dense").cast(pl.Int64) if keys else pl.lit(0, pl.Int64)
    rows = rows.with_row_index("written").with_columns(episode.alias(STRETCH)).sort(STRETCH, "written")

    falls = pl.col("time").diff().over(STRETCH) < -PERIODS_OF_A_RESET * measure_period(rows, leader)
    samples = rows.filter(pl.col(leader).is_not_null())
    fall_count = samples.select(falls.sum()).item()
    if 0 < fall_count <= SHARE_OF_FALLS_IN_NO_ORDER * samples.height:
        begins_a_stretch = falls.fill_null(True)
        rows = rows.with_columns(begins_a_stretch.cum_sum().cast(pl.Int64).alias(STRETCH))
    return rows.sort(STRETCH, "time", "written")


def _is_a_signal(cells: pl.Series, wanted: Wanted) -> bool:
    """Whether a column has a value at every moment. A reward has not, nor a flag that is written only when set."""
    if wanted.kind == "flag":
        return not cells.all()
    return wanted.kind != "text" and wanted.role not in ("reward", *IDENTIFYING_ROLES)


def find_topics(rows: pl.DataFrame, columns: TableColumns) -> Topics | None:
    """Find the topics in some typed rows. None if their blanks are values that were lost, or they have none."""
    leader = columns.leader
    with_blanks = [name for name in columns.wanted if name in rows.columns and rows[name].has_nulls()]
    if leader is None or not with_blanks:
        return None
    rows = sort_into_stretches(rows, columns, leader)
    is_sample = has_value(rows, leader)
    if is_sample.sum() < FEWEST_SAMPLES and not columns.latched:
        return None

    # On these rows no state is missing, so whatever they hold is of another topic.
    is_before_the_first = np.cumsum(is_sample) == 0
    is_between_samples = ~is_sample & (is_on_schedule(rows, leader) | is_before_the_first)
    leader_has_its_own_rate = has_its_own_rate(rows, leader)
    others = []
    for name in with_blanks:
        is_filled = has_value(rows, name)
        if np.array_equal(is_filled, is_sample):
            continue
        separate_rows = (is_filled & is_between_samples).sum()
        if leader_has_its_own_rate:
            stands_apart = separate_rows > 0
        else:
            is_mostly_blank_on_samples = 2 * (is_sample & ~is_filled).sum() > is_sample.sum()
            stands_apart = is_mostly_blank_on_samples and 2 * separate_rows > is_filled.sum()
        is_a_signal = _is_a_signal(rows[name], columns.wanted[name])
        if stands_apart or name in columns.latched or (is_a_signal and has_its_own_rate(rows, name)):
            others.append(name)

    if not (leader_has_its_own_rate or others):
        return None
    return Topics(leader, leader_has_its_own_rate, others)
