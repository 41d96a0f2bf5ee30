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


def _strides(rows: pl.DataFrame, name: str) -> Floats:
    """The time from each of a column's values to the next, and NaN from one stretch to another."""
    given = rows.filter(pl.col(name).is_not_null())
    return given.select(_TIME.diff().over(STRETCH)).to_series().to_numpy()[1:]


def _period(rows: pl.DataFrame, name: str) -> float:
    """The usual time between a column's values, or 0 if no stretch has two."""
    strides = _strides(rows, name)
    return float(np.median(strides[strides > 0])) if (strides > 0).any() else 0.0


def _is_given(rows: pl.DataFrame, name: str) -> Mask:
    return rows[name].is_not_null().to_numpy()


def _is_on_schedule(rows: pl.DataFrame, name: str) -> Mask:
    """For each row, whether it lies between two of a column's values that have no gap between them."""
    is_ordinary = _strides(rows, name) <= GAP_IN_PERIODS * _period(rows, name)
    values_so_far = np.cumsum(_is_given(rows, name))
    return np.asarray(np.concatenate([[False], is_ordinary, [False]])[values_so_far])


def has_its_own_rate(rows: pl.DataFrame, name: str) -> bool:
    """Whether a column's blanks mostly fall where none of its values was due. Lost values would leave gaps.

    The rows are in order of `STRETCH` and `time`.
    """
    is_given = _is_given(rows, name)
    places = np.flatnonzero(is_given)
    if len(places) < _FEWEST_SAMPLES:
        return False
    blanks = places[-1] - places[0] + 1 - len(places)
    on_schedule = (_is_on_schedule(rows, name) & ~is_given).sum()
    return bool(on_schedule >= _FEWEST_BLANKS and 2 * on_schedule > blanks)


class Interleaving:
    """Turns the typed rows of one file into those of its first state, if the file has topics."""

    def __init__(self, columns: Mapping[str, Wanted], request: Request) -> None:
        """`columns` gives what each of the rows' columns is, by its name among them."""
        self._layout, self._request = request.layout, request
        self._columns = {name: wanted for name, wanted in columns.items() if wanted.role != "time"}
        leading = [name for role in ("state", "next_state", "error") for name in self._of_role(role)]
        self._leading = leading[0] if leading else "time"
        """The column whose values give the rows."""
        self._latched = self._latched_columns(request.layout)
        self._topics: list[str] = []
        """The other columns that have times of their own."""
        self._state_has_its_own_rate = False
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
        samples = rows.filter(pl.col(self._leading).is_not_null())
        falls = _TIME.diff().over(STRETCH) < -_PERIODS_OF_A_RESET * _period(rows, self._leading)
        if 0 < samples.select(falls.sum()).item() <= _SHARE_OF_FALLS_IN_NO_ORDER * samples.height:
            rows = rows.with_columns(falls.fill_null(True).cum_sum().cast(pl.Int64).alias(STRETCH))
        return rows.sort(STRETCH, "time", "written")

    def _is_a_signal(self, rows: pl.DataFrame, name: str) -> bool:
        """Whether it has a value at every moment. A reward has not, nor a flag that is only written when it is up."""
        wanted = self._columns[name]
        if wanted.kind == "flag":
            return not rows[name].all()
        return wanted.kind != "text" and wanted.role not in ("reward", *_NAMING)

    def has_topics(self, rows: pl.DataFrame) -> bool:
        """Whether the blanks in these rows are those of topics, and not values that were lost."""
        sparse = [name for name in self._columns if name in rows.columns and rows[name].has_nulls()]
        if self._leading == "time" or not sparse:
            return False
        rows = self._in_order(rows)
        is_sample = _is_given(rows, self._leading)
        if is_sample.sum() < _FEWEST_SAMPLES and not self._latched:
            return False
        # On these rows no state is missing, so whatever they hold is of another topic.
        is_between = ~is_sample & (_is_on_schedule(rows, self._leading) | (np.cumsum(is_sample) == 0))
        self._state_has_its_own_rate = has_its_own_rate(rows, self._leading)
        self._topics = []
        for name in sparse:
            is_given = _is_given(rows, name)
            if np.array_equal(is_given, is_sample):
                continue
            own_rows = (is_given & is_between).sum()
            is_mostly_blank = 2 * (is_sample & ~is_given).sum() > is_sample.sum()
            is_apart = (
                own_rows > 0 if self._state_has_its_own_rate else is_mostly_blank and 2 * own_rows > is_given.sum()
            )
            if is_apart or name in self._latched or (self._is_a_signal(rows, name) and has_its_own_rate(rows, name)):
                self._topics.append(name)
        return self._state_has_its_own_rate or bool(self._topics)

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
        period = _period(rows, name)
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

    def _note_early_stops(self, rows: pl.DataFrame, longest_gap: float) -> None:
        """The rows end with the states, so a trial that went on has lost its end."""
        ends = rows.group_by(STRETCH, maintain_order=True).agg(
            early_by=_TIME.max() - _TIME.filter("is_sample").max(),
            line=pl.col("line").filter("is_sample").last(),
        )
        early = ends.filter(pl.col("early_by") > max(longest_gap, _LONGEST_CLOSING))
        self._request.losses.early_ends.extend(early["line"])
        if early.height:
            state = self._columns[self._leading].column
            self._request.warnings.append(
                f"{state} stops {early['early_by'][0]:.3g} s before the other columns, at line {early['line'][0]}."
            )

    def _timeliness(self, rows: pl.DataFrame, longest_gap: float) -> tuple[pl.Expr, pl.Expr]:
        """The topic that is stale on each row, and whether the row comes before every topic has begun."""
        stale, is_early = pl.lit(None, pl.String), pl.lit(False)
        first_state = _TIME.filter("is_sample").min().over(STRETCH)
        for name in self._topics:
            wanted = self._columns[name]
            given_at = pl.when(pl.col(name).is_not_null()).then(_TIME)
            begins = given_at.min().over(STRETCH)
            if wanted.role in _NAMING:
                is_early |= begins > _TIME
            elif wanted.role not in _ONCE_IS_ENOUGH:
                period = _period(rows, name)
                oldest = max(longest_gap, GAP_IN_PERIODS * period)
                # Topics never begin at quite the same time.
                is_early |= (begins > _TIME) & (begins - first_state <= oldest)
                if period and name not in self._latched:
                    is_stale = _TIME - given_at.forward_fill().over(STRETCH) > oldest
                    stale = pl.coalesce(stale, pl.when(is_stale).then(pl.lit(wanted.column)))
        return stale, is_early.fill_null(False)

    def _with_samples(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With whether each row `is_sample`: one of the state, even if its value was lost."""
        has_state = pl.col(self._leading).is_not_null()
        is_another_topics = pl.any_horizontal(self._state_has_its_own_rate, pl.col(self._topics).is_not_null())
        # An episode without any state keeps its blank rows, and so stays in the count.
        return rows.with_columns(is_sample=has_state | ~is_another_topics | ~has_state.any().over(STRETCH))

    def merged(self, rows: pl.DataFrame) -> pl.DataFrame:
        """From all of the file's rows, once `has_topics` has seen them."""
        rows = self._with_samples(self._in_order(rows))
        longest_gap = self._layout.max_gap or GAP_IN_PERIODS * (self._layout.dt or _period(rows, self._leading))
        self._keep_commands(rows)
        if self._leading not in self._latched:
            self._note_early_stops(rows, longest_gap)
        stale, is_early = self._timeliness(rows, longest_gap)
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
