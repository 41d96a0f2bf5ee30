"""Numba kernels that are compiled on first use, so that importing them costs nothing.

Numba's cache watches only the kernel's own file. A kernel therefore calls no helper from another file.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_unregistered: list[Callable[..., Any]] = []


def helper(function: F) -> F:
    """Mark a function that kernels in the same file call."""
    _unregistered.append(function)
    return function


def kernel(function: F) -> F:
    compiled: Any = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = _compile(function)
        return compiled(*arguments)

    return cast(F, call)


def _compile(function: Callable[..., Any]) -> Any:
    import numba
    from numba.extending import register_jitable

    while _unregistered:
        register_jitable(error_model="numpy")(_unregistered.pop())
    try:
        return numba.njit(cache=True, error_model="numpy")(function)
    except RuntimeError:  # nowhere to write a cache: a read-only install and home
        return numba.njit(error_model="numpy")(function)
