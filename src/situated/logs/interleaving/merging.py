"""A table with topics, merged into one row for each sample of its first state."""

import polars as pl

from situated.logs.columns import Request
from situated.logs.command_times import Commands
from situated.logs.interleaving.detection import TableColumns, Topics, sort_into_stretches
from situated.logs.interleaving.schedules import STRETCH, measure_period
from situated.logs.periods import GAP_IN_PERIODS, LONGEST_CLOSING_S, PERIODS_BRIDGED
from situated.logs.roles import ENDING_ROLES, EVENT_ROLES, IDENTIFYING_ROLES

WRITTEN_TIME = "written_time"
"""A row's time in its `STRETCH`, by which its commands are found, whatever later becomes of its `moment`."""

_ONCE_IS_ENOUGH = (*ENDING_ROLES, "mark")
"""The roles whose topics may begin late and fall silent."""
_TIME = pl.col("time")
_IS_SAMPLE = pl.col("is_sample")


def _times_of_values(name: str) -> pl.Expr:
    """Give the time on each row where a column has a value, and null on the others."""
    return pl.when(pl.col(name).is_not_null()).then(_TIME)


class TopicMerger:
    """Merges one file's topics.

    Args:
        rows: All of the file's typed rows.
        columns: What their columns are.
        topics: How the columns are interleaved.
        request: What was asked of the file, where it notes its warnings and losses.
    """

    def __init__(self, rows: pl.DataFrame, columns: TableColumns, topics: Topics, request: Request) -> None:
        self._columns = columns
        self._topics = topics
        self._request = request
        rows = sort_into_stretches(rows, columns, topics.leader)
        self._rows = rows.with_columns(is_sample=self._is_sample())
        self._longest_gap = request.layout.longest_gap(measure_period(rows, topics.leader))

    def _is_sample(self) -> pl.Expr:
        """Whether each row is one of the state, even if its value was lost."""
        has_state = pl.col(self._topics.leader).is_not_null()
        is_of_another_topic = pl.any_horizontal(
            self._topics.leader_has_its_own_rate, pl.col(self._topics.others).is_not_null()
        )
        # An episode without any state keeps its blank rows, and so stays in the count.
        return has_state | ~is_of_another_topic | ~has_state.any().over(STRETCH)

    def merge(self) -> pl.DataFrame:
        """Give the state's rows as they were written, with every topic's value and with any that is `stale`."""
        if self._topics.leader not in self._columns.latched:
            self._note_early_stops()
        rows = self._rows.with_columns(
            _TIME.alias(WRITTEN_TIME), **self._merged_values(), stale=self._stale_topic(), is_early=self._is_early()
        )
        is_early = pl.col("is_early")
        has_later_rows = (_IS_SAMPLE & ~is_early).any().over(STRETCH)
        rows = rows.filter(_IS_SAMPLE & ~(is_early & has_later_rows))
        return rows.sort("written").drop("written", "is_sample", "is_early")

    def collect_commands(self) -> dict[int, Commands]:
        """Give the commands of each stretch, at the times at which they were given."""
        names = self._columns.of_role("command")
        if not names:
            return {}
        # A command that is not a topic is written beside the state, where a blank means that none is in force.
        is_written = pl.any_horizontal(
            pl.col(name).is_not_null() | (_IS_SAMPLE & (name not in self._topics.others)) for name in names
        )
        rows = self._rows.with_columns(*map(self._hold, names), is_written=is_written).filter("is_written")
        rows = rows.unique([STRETCH, "time"], keep="last", maintain_order=True)
        return {
            stretch: Commands(part["time"].to_numpy(), part.select(names).to_numpy())
            for (stretch,), part in rows.group_by(STRETCH)
        }

    def _merged_values(self) -> dict[str, pl.Expr]:
        """Give the value at each row of every column that does not simply keep its own."""
        values = {name: self._hold(name) for name in self._topics.others}
        for name in self._columns.of_role("state"):
            if name in self._topics.others and self._columns.wanted[name].column in self._request.blended:
                values[name] = self._interpolate(name)
        for name in self._columns.of_role(*EVENT_ROLES):
            values[name] = self._show_pulses(name)
        for name in self._columns.of_role(*ENDING_ROLES):  # it may come after the last state
            values[name] = pl.coalesce(name, pl.col(name).drop_nulls().last().over(STRETCH))
        return values

    def _hold(self, name: str) -> pl.Expr:
        """Give a topic's latest value at or before each row's time, even if that is written on a later line.

        A column that is no topic stays as it is.
        """
        if name not in self._topics.others:
            return pl.col(name)
        latest = self._rows.select(STRETCH, "time", pl.col(name).forward_fill().over(STRETCH))
        if (self._rows["time"].diff() == 0).any():
            latest = latest.select(pl.col(name).last().over(STRETCH, "time"))
        return pl.lit(latest[name])

    def _interpolate(self, name: str) -> pl.Expr:
        """Give a topic's value by linear interpolation. A zero-order hold would add a delay."""
        earlier_time = _times_of_values(name).forward_fill()
        later_time = _times_of_values(name).backward_fill()
        earlier = pl.col(name).forward_fill()
        later = pl.col(name).backward_fill()
        share = ((_TIME - earlier_time) / (later_time - earlier_time)).fill_nan(0)
        is_bridged = later_time - earlier_time <= PERIODS_BRIDGED * measure_period(self._rows, name)
        return pl.when(is_bridged).then(earlier + share * (later - earlier)).over(STRETCH)

    def _show_pulses(self, name: str) -> pl.Expr:
        """Show a flag on the first sample at or after each of its rises, or on the last sample if none follows."""
        next_sample = pl.when(_IS_SAMPLE).then("written").backward_fill().forward_fill().over(STRETCH)
        was_up = pl.col(name).forward_fill().shift(fill_value=False).fill_null(False)
        rises = pl.col(name) & ~was_up
        return pl.when(rises.any().over(STRETCH, next_sample)).then(True).otherwise(self._hold(name)).alias(name)

    def _note_early_stops(self) -> None:
        """Note the stretches that go on after their last state. The rows end there, so the trial has lost its end."""
        ends = self._rows.group_by(STRETCH, maintain_order=True).agg(
            early_by=_TIME.max() - _TIME.filter(_IS_SAMPLE).max(),
            line=pl.col("line").filter(_IS_SAMPLE).last(),
        )
        early = ends.filter(pl.col("early_by") > max(self._longest_gap, LONGEST_CLOSING_S))
        self._request.losses.early_ends.extend(early["line"])
        if early.height:
            state = self._columns.wanted[self._topics.leader].column
            self._request.warnings.append(
                f"{state} stops {early['early_by'][0]:.3g} s before the other columns, at line {early['line'][0]}."
            )

    def _greatest_age(self, period: float) -> float:
        """Give the seconds after which a value is stale, for a topic of this period."""
        return max(self._longest_gap, GAP_IN_PERIODS * period)

    def _stale_topic(self) -> pl.Expr:
        """Give the first topic on each row whose latest value is too old, or null."""
        stale = pl.lit(None, pl.String)
        for name in self._topics.others:
            wanted = self._columns.wanted[name]
            if wanted.role in (*IDENTIFYING_ROLES, *_ONCE_IS_ENOUGH) or name in self._columns.latched:
                continue
            if period := measure_period(self._rows, name):
                age = _TIME - _times_of_values(name).forward_fill().over(STRETCH)
                stale = pl.coalesce(stale, pl.when(age > self._greatest_age(period)).then(pl.lit(wanted.column)))
        return stale

    def _is_early(self) -> pl.Expr:
        """Whether each row comes before every topic has begun."""
        is_early = pl.lit(False)
        first_state = _TIME.filter(_IS_SAMPLE).min().over(STRETCH)
        for name in self._topics.others:
            role = self._columns.wanted[name].role
            begins = _times_of_values(name).min().over(STRETCH)
            if role in IDENTIFYING_ROLES:
                is_early |= begins > _TIME
            elif role not in _ONCE_IS_ENOUGH:  # topics never begin at quite the same time
                begins_soon = begins - first_state <= self._greatest_age(measure_period(self._rows, name))
                is_early |= (begins > _TIME) & begins_soon
        return is_early.fill_null(False)
