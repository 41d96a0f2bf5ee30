"""A table with one topic a row and blanks under the others, as plotting tools export a recording.

It is read as the recording would be: the rows are the first state's, and each other topic gives its latest value.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Mask
from situated.core.errors import InputError, unknown
from situated.logs.columns import Request
from situated.logs.layout import GAP_IN_PERIODS, PERIODS_BRIDGED, Layout, Wanted

STRETCH, WRITTEN_TIME = "stretch", "written_time"
"""Which stretch of its file's clock a row is in, and its time there, by which its commands are found."""
ROWS_THAT_TELL = 5000
"""How many of a table's first rows show whether it has topics."""
_FEWEST_SAMPLES, _FEWEST_BLANKS = 10, 3
"""With fewer, a few lost values could pass for a slower rate."""
_PERIODS_OF_A_RESET = 5
_SHARE_OF_FALLS_IN_NO_ORDER = 0.1
_LONGEST_CLOSING = 1.0
"""The seconds by which one topic may outlast another as a robot's nodes shut down."""
_OF_AN_EVENT = ("intervened", "alarm", "disturbed", "aborted", "terminated")
_NAMING = ("episode", "arm", "controller", "task", "seed")
"""The roles without which a row belongs to no episode."""
_ONCE_IS_ENOUGH = ("claimed", "end", "undecided", "mark")

_TIME = pl.col("time")


class Commands(NamedTuple):
    """Those of one stretch, each at the time at which it was given."""

    times: Floats
    values: Floats


def _period(times: Floats) -> float:
    strides = np.diff(times)
    return float(np.median(strides[strides > 0])) if (strides > 0).any() else 0.0


def _is_on_schedule(times: Floats, is_given: Mask) -> Mask:
    """For each row, in order, whether it lies between two values that have no gap between them."""
    given = times[is_given]
    is_ordinary = np.abs(np.diff(given)) <= GAP_IN_PERIODS * _period(given)
    return np.asarray(np.concatenate([[False], is_ordinary, [False]])[np.cumsum(is_given)])


def has_its_own_rate(times: Floats, is_given: Mask) -> bool:
    """Whether a column's blanks mostly fall where none of its values was due. Lost values would leave gaps."""
    places = np.flatnonzero(is_given)
    if len(places) < _FEWEST_SAMPLES:
        return False
    blanks = places[-1] - places[0] + 1 - len(places)
    on_schedule = (_is_on_schedule(times, is_given) & ~is_given).sum()
    return bool(on_schedule >= _FEWEST_BLANKS and 2 * on_schedule > blanks)


class Interleaving:
    """Turns the typed rows of one file into those of its first state, if the file has topics."""

    def __init__(self, columns: Mapping[str, Wanted], request: Request) -> None:
        """`columns` gives what each of the rows' columns is, by its name among them."""
        self._layout, self._request = request.layout, request
        self._columns = {name: wanted for name, wanted in columns.items() if wanted.role != "time"}
        leading = [name for role in ("state", "next_state", "error") for name in self._of_role(role)]
        self._leading = leading[0] if leading else None
        self._latched = self._latched_columns(request.layout)
        self._topics: list[str] = []
        """The columns that have times of their own, apart from the leading one."""
        self._drops_rows = False
        self.commands: dict[int, Commands] = {}
        """By stretch."""

    def _of_role(self, *roles: str) -> list[str]:
        return [name for name, wanted in self._columns.items() if wanted.role in roles]

    def _latched_columns(self, layout: Layout) -> set[str]:
        """A topic's columns begin with its name."""
        latched = set()
        for topic in layout.latched or ():
            names = {
                name
                for name, wanted in self._columns.items()
                if wanted.column == topic or wanted.column.startswith((f"{topic}/", f"{topic}."))
            }
            if not names:
                choices = dict.fromkeys(wanted.column for wanted in self._columns.values())
                raise InputError(f"log.latched: {unknown('column', topic, choices)}")
            latched |= names
        return latched

    def _in_order(self, rows: pl.DataFrame) -> pl.DataFrame:
        """By stretch and time. A stretch is of one episode, and ends where the clock is reset."""
        keys = [name for name in self._of_role(*_NAMING) if not rows[name].has_nulls()]
        episode = pl.struct(keys).rank("dense").cast(pl.Int64) if keys else pl.lit(0, pl.Int64)
        rows = rows.with_row_index("written").with_columns(episode.alias(STRETCH)).sort(STRETCH, "written")
        samples = rows.filter(pl.col(self._leading or "time").is_not_null())
        falls = _TIME.diff().over(STRETCH) < -_PERIODS_OF_A_RESET * _period(samples["time"].to_numpy())
        if 0 < samples.select(falls.sum()).item() <= _SHARE_OF_FALLS_IN_NO_ORDER * samples.height:
            rows = rows.with_columns(falls.fill_null(True).cum_sum().cast(pl.Int64).alias(STRETCH))
        return rows.sort(STRETCH, "time", "written")

    def has_topics(self, rows: pl.DataFrame) -> bool:
        """Whether the blanks in these rows are those of topics, and not values that were lost."""
        sparse = [name for name in self._columns if name in rows.columns and rows[name].has_nulls()]
        if self._leading is None or not sparse:
            return False
        rows = self._in_order(rows)
        times = rows["time"].to_numpy()
        is_sample = rows[self._leading].is_not_null().to_numpy()
        if is_sample.sum() < _FEWEST_SAMPLES and not self._latched:
            return False
        # On these rows no state is missing, so whatever they hold is of another topic.
        is_between = ~is_sample & (_is_on_schedule(times, is_sample) | (np.cumsum(is_sample) == 0))
        self._drops_rows = has_its_own_rate(times, is_sample)
        self._topics = []
        for name in sparse:
            is_given = rows[name].is_not_null().to_numpy()
            if np.array_equal(is_given, is_sample):
                continue
            is_mostly_blank = 2 * (is_sample & ~is_given).sum() > is_sample.sum()
            is_apart = is_mostly_blank and 2 * (is_given & is_between).sum() > is_given.sum()
            has_own_rows = self._drops_rows and (is_given & is_between).any()
            if is_apart or has_own_rows or name in self._latched or has_its_own_rate(times, is_given):
                self._topics.append(name)
            self._drops_rows |= bool(is_apart)
        return self._drops_rows or bool(self._topics)

    def _held(self, rows: pl.DataFrame, name: str) -> pl.Expr:
        """Its latest value at or before each row's time, even if that is written on a later line."""
        latest = rows.select(STRETCH, "time", pl.col(name).forward_fill().over(STRETCH))
        if (rows["time"].diff() == 0).any():
            latest = latest.select(pl.col(name).last().over(STRETCH, "time"))
        return pl.lit(latest[name])

    def _blended(self, rows: pl.DataFrame, name: str) -> pl.Expr:
        """Its value on the straight line between two of its own. Held, it would seem to come later than it did."""
        given_at = pl.when(pl.col(name).is_not_null()).then(_TIME)
        before, after = given_at.forward_fill(), given_at.backward_fill()
        share = ((_TIME - before) / (after - before)).fill_nan(0)
        earlier, later = pl.col(name).forward_fill(), pl.col(name).backward_fill()
        period = _period(rows.filter(pl.col(name).is_not_null())["time"].to_numpy())
        is_bridged = after - before <= PERIODS_BRIDGED * period
        return pl.when(is_bridged).then(earlier + share * (later - earlier)).over(STRETCH)

    def _is_blended(self, name: str) -> bool:
        return name in self._topics and self._columns[name].column in self._request.blended

    def _with_pulses(self, rows: pl.DataFrame, name: str) -> pl.Expr:
        """A flag that was up on any row since the last state counts on this one, and after the last, on that."""
        is_sample = pl.col("is_sample")
        next_sample = pl.when(is_sample).then("written").backward_fill().forward_fill().over(STRETCH)
        flag = self._held(rows, name) if name in self._topics else pl.col(name)
        rises = pl.col(name) & ~pl.col(name).forward_fill().shift(fill_value=False).fill_null(False)
        return pl.when(rises.any().over(STRETCH, next_sample)).then(True).otherwise(flag).alias(name)

    def _keep_commands(self, rows: pl.DataFrame) -> None:
        names = self._of_role("command")
        if not names:
            return
        held = [self._held(rows, name) if name in self._topics else pl.col(name) for name in names]
        # A command that is not a topic is written beside the state, where a blank means that none is in force.
        is_written = pl.any_horizontal(
            pl.col(name).is_not_null() | (pl.col("is_sample") & (name not in self._topics)) for name in names
        )
        given = rows.with_columns(*held, is_written=is_written).filter("is_written")
        given = given.unique([STRETCH, "time"], keep="last", maintain_order=True)
        for (stretch,), part in given.group_by(STRETCH):
            self.commands[stretch] = Commands(part["time"].to_numpy(), part.select(names).to_numpy())

    def _note_an_early_stop(self, rows: pl.DataFrame, name: str, oldest: float) -> None:
        """The rows end with the states, so a trial that went on has lost its end."""
        last_state = _TIME.filter("is_sample").max()
        ends = rows.group_by(STRETCH).agg(
            outlasts=_TIME.filter(pl.col(name).is_not_null()).max() - last_state,
            line=pl.col("line").filter("is_sample").last(),
        )
        for outlasts, line in ends.filter(pl.col("outlasts") > max(oldest, _LONGEST_CLOSING))[
            "outlasts", "line"
        ].rows():
            self._request.losses.early_ends.append(line)
            state = self._columns[self._leading or name].column
            self._request.warnings.append(
                f"{state} stops {outlasts:.3g} s before {self._columns[name].column}, and so do the rows."
            )

    def _timeliness(self, rows: pl.DataFrame) -> tuple[pl.Expr, pl.Expr]:
        """The topic that is stale on each row, and whether the row comes before every topic has begun."""
        layout = self._layout
        period = layout.dt or _period(rows.filter("is_sample")["time"].to_numpy())
        longest_gap = layout.max_gap or GAP_IN_PERIODS * period
        stale, is_early = pl.lit(None, pl.String), pl.lit(False)
        for name, wanted in self._columns.items():
            if name not in rows.columns or name == self._leading or wanted.role in _ONCE_IS_ENOUGH:
                continue
            if wanted.role in _NAMING:
                is_early |= self._held(rows, name).is_null() & (name in self._topics)
                continue
            times = rows.filter(pl.col(name).is_not_null())["time"].to_numpy()
            oldest = max(longest_gap, GAP_IN_PERIODS * _period(times))
            if self._leading not in self._latched:
                self._note_an_early_stop(rows, name, oldest)
            if name not in self._topics:
                continue
            given_at = pl.when(pl.col(name).is_not_null()).then(_TIME)
            begins = given_at.min().over(STRETCH)
            # Topics never begin at quite the same time.
            is_early |= (begins > _TIME) & (begins - _TIME.filter("is_sample").min().over(STRETCH) <= oldest)
            if len(times) > 1 and name not in self._latched:
                is_stale = _TIME - given_at.forward_fill().over(STRETCH) > oldest
                stale = pl.coalesce(stale, pl.when(is_stale).then(pl.lit(wanted.column)))
        return stale, is_early.fill_null(False)

    def merged(self, rows: pl.DataFrame) -> pl.DataFrame:
        """From all of the file's rows, once `has_topics` has seen them."""
        rows = self._in_order(rows)
        has_state = pl.col(self._leading or "time").is_not_null()
        is_sample = has_state if self._drops_rows else pl.lit(True)
        # An episode without any state keeps its blank rows, and so stays in the count.
        rows = rows.with_columns(is_sample=is_sample | ~has_state.any().over(STRETCH))
        self._keep_commands(rows)
        stale, is_early = self._timeliness(rows)
        values = {name: self._held(rows, name) for name in self._topics}
        values |= {name: self._blended(rows, name) for name in self._of_role("state") if self._is_blended(name)}
        values |= {name: self._with_pulses(rows, name) for name in self._of_role(*_OF_AN_EVENT)}
        for name in self._of_role("claimed", "end", "undecided"):  # it may come after the last state
            values[name] = pl.coalesce(name, pl.col(name).drop_nulls().last().over(STRETCH))
        rows = rows.with_columns(_TIME.alias(WRITTEN_TIME), **values, stale=stale, is_early=is_early)
        has_later_rows = (pl.col("is_sample") & ~pl.col("is_early")).any().over(STRETCH)
        is_kept = pl.col("is_sample") & ~(pl.col("is_early") & has_later_rows)
        return rows.filter(is_kept).sort("written").drop("written", "is_sample", "is_early")


def first_rows(batches: Iterator[pl.DataFrame]) -> Sequence[pl.DataFrame]:
    """Take enough batches to tell whether their table has topics."""
    taken = []
    for rows in batches:
        taken.append(rows)
        if sum(map(len, taken)) >= ROWS_THAT_TELL:
            break
    return taken
