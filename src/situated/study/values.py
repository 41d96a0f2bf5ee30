"""Values from Python in the forms that a study file would give."""

from collections.abc import Hashable, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from situated.core.errors import InputError
from situated.core.limits import DEEPEST_NESTING, MOST_EPISODES


def plain(value: Any, depth: int = 0) -> Any:
    """Arrays, tuples and ranges become lists, and NumPy scalars numbers. What is in `kwargs` is passed on untouched."""
    if depth > DEEPEST_NESTING:
        raise InputError(f"values nest more than {DEEPEST_NESTING} deep. Flatten them.")
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, range) and value[MOST_EPISODES // 1000 :]:
        raise InputError(f"{value} is too long to list. For seeds, use a range without a step.")
    if isinstance(value, list | tuple | range):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return {
            str(plain(key)): dict(item) if key == "kwargs" and isinstance(item, Mapping) else plain(item, depth + 1)
            for key, item in value.items()
        }
    return value


def key_of(value: Any, depth: int = 0) -> Hashable:
    """Equal only for equal plain values that hold the very same objects, which the caller must keep alive."""
    form = type(value)
    if form in (str, int, float, bool) or value is None:
        return repr(value)
    if form not in (dict, list, tuple) or depth > DEEPEST_NESTING:
        return id(value)
    items = value.values() if form is dict else value
    return form.__name__, tuple(value) if form is dict else None, tuple([key_of(item, depth + 1) for item in items])
