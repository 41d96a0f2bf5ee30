"""Numba kernels that are compiled on first use, so that importing them costs nothing.

Numba's cache watches only the kernel's own file. A kernel therefore calls no helper from another file.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

_NUMBERS_PER_CALL = 8
"""The overhead of an interpreted call, in array elements. It is added to the size of the call's largest array."""

_unregistered_helpers: list[Callable[..., Any]] = []
_numbers_to_interpret = 80_000
"""How many more array elements may be interpreted. The whole budget takes about a quarter as long as loading Numba."""


def kernel_helper(function: F) -> F:
    """Mark a function that kernels in the same file call."""
    _unregistered_helpers.append(function)
    return function


def kernel(function: F, *, may_interpret: bool = False) -> F:
    """Mark a function to be compiled when it is first called. It then takes positional arguments only.

    Args:
        function: A function that Numba can compile. A division by zero in it behaves as in NumPy.
        may_interpret: Whether Python may run it uncompiled while there is little to do. See `interpretable_kernel`.
    """
    compiled: Any = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            if may_interpret and _charge_interpreting(arguments):
                with np.errstate(all="ignore"):
                    return function(*arguments)
            compiled = _compile(function)
        return compiled(*arguments)

    return cast(F, call)


def interpretable_kernel(function: F) -> F:
    """Mark a kernel that gives the same bits when Python runs it uncompiled. A small study then never loads Numba."""
    return kernel(function, may_interpret=True)


def _charge_interpreting(arguments: tuple[Any, ...]) -> bool:
    """Charge a call to the budget, and say whether interpreting it is still cheaper than loading Numba."""
    global _numbers_to_interpret
    _numbers_to_interpret -= _NUMBERS_PER_CALL + max(getattr(argument, "size", 0) for argument in arguments)
    return _numbers_to_interpret > 0 and "numba" not in sys.modules


def _compile(function: Callable[..., Any]) -> Any:
    import numba
    from numba.extending import register_jitable

    while _unregistered_helpers:
        register_jitable(error_model="numpy")(_unregistered_helpers.pop())
    try:
        return numba.njit(cache=True, error_model="numpy")(function)
    except RuntimeError:  # There is nowhere to write a cache, as with a read-only install and home.
        return numba.njit(error_model="numpy")(function)
