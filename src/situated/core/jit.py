"""Numba kernels that are compiled on first use, so that importing them costs nothing.

Numba's cache watches only the kernel's own file. A kernel therefore calls no helper from another file.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

_unregistered: list[Callable[..., Any]] = []
_numbers_to_interpret = 80_000
"""Interpreting so many takes about a quarter of the time that loading Numba does."""


def helper(function: F) -> F:
    """Mark a function that kernels in the same file call."""
    _unregistered.append(function)
    return function


def kernel(function: F, *, may_interpret: bool = False) -> F:
    compiled: Any = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            if may_interpret and _is_little(arguments):
                with np.errstate(all="ignore"):
                    return function(*arguments)
            compiled = _compile(function)
        return compiled(*arguments)

    return cast(F, call)


def plain_kernel(function: F) -> F:
    """One that gives the same bits when Python runs it as it stands. A small study then never loads Numba."""
    return kernel(function, may_interpret=True)


def _is_little(arguments: tuple[Any, ...]) -> bool:
    global _numbers_to_interpret
    _numbers_to_interpret -= 8 + max(getattr(argument, "size", 0) for argument in arguments)
    return _numbers_to_interpret > 0 and "numba" not in sys.modules


def _compile(function: Callable[..., Any]) -> Any:
    import numba
    from numba.extending import register_jitable

    while _unregistered:
        register_jitable(error_model="numpy")(_unregistered.pop())
    try:
        return numba.njit(cache=True, error_model="numpy")(function)
    except RuntimeError:  # nowhere to write a cache: a read-only install and home
        return numba.njit(error_model="numpy")(function)
