"""The user's own lenses: functions of an episode's steps, whose results say which episodes are the same."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.lenses import LENSES
from situated.analysis.step_lenses import UserLens
from situated.core.errors import InputError
from situated.core.text import format_value
from situated.usercode.faults import describe_error, user_faults

LensEntries = Mapping[str, Any] | Sequence[Any]
"""Lenses as a user gives them, by name or in a list. Each is a function, or an entry such as "file.py:name"."""


class LensFault(InputError):
    """The user's lens itself is at fault, which is no reason to call its answer unknown."""


def name_lenses(entries: LensEntries | None) -> Mapping[str, Any]:
    """Give each entry by its name. One in a list has the name of its function."""
    if entries is None:
        return {}
    if isinstance(entries, Mapping):
        return entries
    # The name is what follows the last colon or dot of "file.py:name" or "module:Class.name".
    return {re.split("[:.]", format_value(entry, quote=False))[-1]: entry for entry in entries}


def wrap_lens(name: str, function: Callable[[pl.DataFrame], Any]) -> UserLens:
    """Make a lens that gives the function's result as text, and raises `LensFault` if the function fails.

    Raises:
        InputError: If the name is a built-in lens's, or the function cannot be called.
    """
    if name.removeprefix("near_") in LENSES or not callable(function):
        raise InputError(f'the lens "{name}" needs a name of its own, and a function of an episode\'s steps.')

    def look_at(steps: pl.DataFrame) -> str:
        try:
            view = _normalise(function(steps.drop("controller", "arm")))
        except user_faults() as error:
            raise LensFault(f'the lens "{name}" raised {describe_error(error)}. Mend it.') from error
        if view is None:
            raise LensFault(f'the lens "{name}" returned None. Return what it sees of the episode.')
        return repr(view)

    return look_at


def _normalise(value: Any) -> Any:
    """Give a form in which equal values are spelt alike: 1 as 1.0, -0.0 as 0.0, and an array as a list."""
    if isinstance(value, pl.DataFrame):
        return _normalise(value.rows())
    if isinstance(value, pl.Series):
        return _normalise(value.to_list())
    if isinstance(value, np.ndarray | np.generic):
        return _normalise(value.tolist())
    if isinstance(value, int | float):
        if float(value) == value:
            return float(value) + 0.0  # Adding zero turns -0.0 into 0.0.
        return value
    if isinstance(value, list | tuple):
        return [_normalise(item) for item in value]
    if isinstance(value, Mapping):
        return sorted(repr(_normalise(item)) for item in value.items())
    if isinstance(value, set | frozenset):
        return sorted(repr(_normalise(item)) for item in value)
    if value is None or isinstance(value, str):
        return value
    raise TypeError(f"a lens gives numbers, text, or lists or tables of them, and this is a {type(value).__name__}")
