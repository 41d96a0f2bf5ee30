"""The explicit state of users' batched code, taken apart into arrays and put together again.

A state is None, an array with the episode axis first, or a dict, tuple or list of such states.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.core.flattening import WrongShape


def flatten_state(state: Any, episodes: int) -> list[NDArray[Any]]:
    """List a state's arrays, with a dict's in the order of its sorted keys.

    Raises:
        WrongShape: If an array's first axis is not as long as `episodes`.
    """
    if state is None:
        return []
    if isinstance(state, dict):
        state = [state[key] for key in sorted(state)]
    if isinstance(state, tuple | list):
        return [array for part in state for array in flatten_state(part, episodes)]
    array = np.asarray(state)
    if array.shape[:1] != (episodes,):
        raise WrongShape("a state with an array whose first axis is not the episode")
    return [array]


def rebuild_state(template: Any, arrays: Iterator[NDArray[Any]]) -> Any:
    """Nest arrays as those of `template` are nested, which undoes `flatten_state`."""
    if template is None:
        return None
    if isinstance(template, dict):
        return {key: rebuild_state(template[key], arrays) for key in sorted(template)}
    if isinstance(template, tuple | list):
        parts = [rebuild_state(part, arrays) for part in template]
        is_named_tuple = hasattr(template, "_fields")
        if is_named_tuple:
            return type(template)(*parts)
        return type(template)(parts)
    return next(arrays)
