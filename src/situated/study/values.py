"""Values from Python in the forms that a study file would give."""

from collections.abc import Hashable, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from situated.core.errors import InputError
from situated.core.limits import DEEPEST_NESTING, MOST_EPISODES

_LONGEST_RANGE = MOST_EPISODES // 1000
"""The most items of a range that is turned into a list."""


def to_plain(value: Any, depth: int = 0) -> Any:
    """Turn arrays, tuples and ranges into lists, NumPy scalars into numbers, and paths into text.

    What is in a table called `kwargs` is for users' code, and is passed on untouched. `depth` is for the recursion.
    """
    if depth > DEEPEST_NESTING:
        raise InputError(f"values nest more than {DEEPEST_NESTING} deep. Flatten them.")
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, range) and value[_LONGEST_RANGE:]:  # `len` would overflow on a vast range.
        raise InputError(f"{value} is too long to list. For seeds, use a range without a step.")
    if isinstance(value, list | tuple | range):
        return [to_plain(item, depth + 1) for item in value]
    if not isinstance(value, Mapping):
        return value
    table = {}
    for key, item in value.items():
        name = str(to_plain(key))
        if key == "kwargs" and isinstance(item, Mapping):
            table[name] = dict(item)
        else:
            table[name] = to_plain(item, depth + 1)
    return table


def make_hashable_key(value: Any, depth: int = 0) -> Hashable:
    """Make a hashable key of a value.

    Two keys are equal only for equal plain values that hold the very same objects, which the caller must keep alive.
    `depth` is for the recursion.
    """
    form = type(value)
    if form in (str, int, float, bool) or value is None:
        return repr(value)
    if form not in (dict, list, tuple) or depth > DEEPEST_NESTING:
        return id(value)
    if form is dict:
        return "dict", tuple(value), tuple([make_hashable_key(item, depth + 1) for item in value.values()])
    return form.__name__, None, tuple([make_hashable_key(item, depth + 1) for item in value])
