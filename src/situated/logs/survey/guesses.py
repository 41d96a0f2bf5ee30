"""A guess at a table's keys: what names its episodes and orders its rows, beside the guess at its signals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Mask
from situated.core.errors import InputError
from situated.logs.columns import letter_of
from situated.logs.interleaving.schedules import STRETCH, has_its_own_rate
from situated.logs.survey.findings import Column, GuessedKeys
from situated.logs.survey.signals import Candidate, guess_signals, is_called
from situated.logs.units import PER_SECOND, find_epoch_unit, find_stated_unit, names_a_time, parse_time_unit

# Common names of the columns that number steps and episodes, such as frame_index or trial_id.
_STEP_NAMES = r"(step|tick|frame|sample|k|i|n)(_?(index|idx|id|number))?"
_EPISODE_NAMES = r"(ep|episode|trial|run|rollout|test)(_?(index|idx|id|number|name))?"
_SHARE_RISING = 0.9
"""A column counts as rising if it grows on at least this fraction of its rows."""


class Table(NamedTuple):
    """A table's first rows, as far as a guess needs them."""

    columns: list[Column]
    values: Mapping[str, pl.Series]
    """The first channel of each column, read as its kind."""
    units: Mapping[str, str]
    """What the file states under the names."""

    def holds_clock_times(self, name: str) -> bool:
        """Whether a column is written as dates or durations, so that its values are in seconds."""
        return any(column.name == name and column.kind == "time" for column in self.columns)


class Guess(NamedTuple):
    """A table's keys, and the timing that they would give it."""

    keys: GuessedKeys
    strides: Floats
    """The seconds from each row that the keys would give to the next. It is empty if they are not known."""


class _Order(NamedTuple):
    """The column that orders a table's rows."""

    name: str
    is_step: bool


def _changes(values: pl.Series) -> Mask:
    """Whether a column changes from each row to the next."""
    return values.ne_missing(values.shift()).to_numpy()[1:]


def _strides_within_episodes(values: pl.Series, episodes: pl.Series | None) -> Floats:
    """Give what a column grows by from row to row, except where the episode changes."""
    strides: Floats = np.diff(values.to_numpy())
    if episodes is None:
        return strides
    return strides[~_changes(episodes)]


def _guess_order(table: Table, strides: Mapping[str, Floats], default_time: str | None) -> _Order | None:
    """Choose among the columns that have `strides`: a time before a step, and a step before any other that rises."""
    if default_time is not None and default_time in strides:
        return _Order(default_time, is_step=False)
    rising = [name for name in strides if (strides[name] > 0).sum() >= _SHARE_RISING * len(strides[name])]
    times = [name for name in rising if table.holds_clock_times(name)]
    times += [name for name in strides if names_a_time(name)]
    times += [name for name in rising if parse_time_unit(table.units.get(name, ""))]
    if times:
        return _Order(times[0], is_step=False)
    if steps := [name for name in strides if is_called(_STEP_NAMES, name)]:
        return _Order(steps[0], is_step=True)
    if rising:
        return _Order(rising[0], is_step=bool((strides[rising[0]] == 1).all()))
    return None


def _find_episode_by_name(columns: Sequence[Column]) -> str | None:
    return next((column.name for column in columns if is_called(_EPISODE_NAMES, column.name)), None)


def _find_episode_by_restarts(restarts: Mask, columns: Sequence[Column], table: Table) -> str | None:
    """Find a column that changes exactly where the clock starts again, and so tells trials apart."""
    if not restarts.any():
        return None
    for column in columns:
        if (_changes(table.values[column.name]) == restarts).all():
            return column.name
    return None


def _find_counters(strides: Mapping[str, Floats]) -> set[str]:
    """Find the columns that only count rows: those named as steps, and an unnamed index."""
    counters = {name for name in strides if is_called(_STEP_NAMES, name)}
    index = letter_of(0)
    if index in strides and (strides[index] == 1).all():
        counters.add(index)
    return counters


def _guess_unit(name: str, table: Table) -> str | None:
    """Guess the unit of a column of times, or give None where it is in doubt."""
    if table.holds_clock_times(name):
        return "s"
    try:
        if stated_unit := find_stated_unit(name, table.units.get(name)):
            return stated_unit
    except InputError:
        return None
    if epoch_unit := find_epoch_unit(table.values[name][0]):
        return epoch_unit
    if name == "%time":  # ROS 1 writes nanoseconds under that name
        return "ns"
    return "s"


def _strides_of_samples(times: pl.Series, states: pl.Series | None, episodes: pl.Series | None) -> Floats:
    """Give the strides between the rows that count. In a table with one topic a row, those are the state's."""
    if states is not None and states.has_nulls():
        stretches = pl.lit(0) if episodes is None else episodes
        rows = pl.DataFrame({"time": times, "state": states}).with_columns(stretches.alias(STRETCH))
        if has_its_own_rate(rows.sort(STRETCH, "time"), "state"):
            times = times.filter(states.is_not_null())
            if episodes is not None:
                episodes = episodes.filter(states.is_not_null())
    return _strides_within_episodes(times, episodes)


def _add_time(keys: GuessedKeys, time: str, table: Table, episodes: pl.Series | None) -> Guess:
    """Add a column of times to the keys, with its unit, and measure the strides that it gives."""
    keys = replace(keys, time=time)
    unit = _guess_unit(time, table)
    if unit is None:
        return Guess(keys, strides=np.zeros(0))
    if unit != "s":
        keys = replace(keys, time_unit=unit)
    states = table.values[keys.state[0]] if keys.state else None
    return Guess(keys, _strides_of_samples(table.values[time], states, episodes) / PER_SECOND[unit])


def guess_keys_of_table(table: Table, defaults: Mapping[str, str]) -> Guess:
    """Guess a table's keys. `defaults` are the keys that its format implies."""
    # Only a column with one value in every row can name the episodes or order the rows.
    filled = [column for column in table.columns if column.width == 1 and not table.values[column.name].has_nulls()]
    episode = defaults.get("episode") or _find_episode_by_name(filled)
    episodes = table.values.get(episode) if episode else None
    strides = {
        column.name: _strides_within_episodes(table.values[column.name], episodes)
        for column in filled
        if column.kind in ("number", "time") and column.name != episode
    }
    order = _guess_order(table, strides, defaults.get("time"))
    if order and not episode:
        episode = _find_episode_by_restarts(strides[order.name] < 0, filled, table)

    not_signals = {episode, *_find_counters(strides)}
    if order:
        not_signals.add(order.name)
    numbers = [column for column in table.columns if column.kind == "number" and column.name not in not_signals]
    keys = guess_signals([Candidate(column.name, column.width) for column in numbers])
    if episode:
        keys = replace(keys, episode=episode)

    if order is None:
        return Guess(keys, strides=np.zeros(0))
    if order.is_step:
        return Guess(replace(keys, step=order.name), strides=np.zeros(0))
    return _add_time(keys, order.name, table, episodes)
