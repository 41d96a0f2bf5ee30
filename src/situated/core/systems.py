"""Linear systems, for worlds and compensators alike: from a transfer function or a library's object, and sampled."""

from collections.abc import Sequence
from itertools import dropwhile, product
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError


class StateSpace(NamedTuple):
    a: Floats
    b: Floats
    c: Floats
    d: Floats

    def check_shapes(self) -> None:
        (order, inputs), outputs = self.b.shape, len(self.c)
        if (self.a.shape, self.c.shape[1], self.d.shape) != ((order, order), order, (outputs, inputs)):
            raise InputError(
                f"a, b, c and d have the shapes {self.a.shape}, {self.b.shape}, {self.c.shape} and {self.d.shape}. "
                "For n states, a must be n by n, b must have n rows, as in [[0], [1]], and c must have n columns. "
                "d has c's rows and b's columns."
            )


def without_leading_zeros(coefficients: Sequence[Any]) -> list[Any]:
    return list(dropwhile(lambda value: value == 0, coefficients))


def check_proper(num: Sequence[Any], den: Sequence[Any], remedy: str) -> None:
    if not den:
        raise InputError("den is zero. Give its coefficients, from the highest power down.")
    if len(num) > len(den):
        raise InputError(
            f"the transfer function is improper: num has degree {len(num) - 1}, and den only {len(den) - 1}. {remedy}."
        )


def realisation(num: Sequence[float], den: Sequence[float]) -> StateSpace:
    """With no input, its states are the output and its derivatives, whatever values the parameters have."""
    order, monic = len(den) - 1, np.array(den[1:], np.float64) / den[0]
    markov = np.concatenate([np.zeros(order + 1 - len(num)), num]) / den[0]
    for index in range(1, order + 1):
        markov[index] -= monic[:index] @ markov[:index][::-1]
    a = np.eye(order, k=1)
    a[-1:] = -monic[::-1]
    return StateSpace(a, markov[1:, None], np.eye(1, order), markov[:1, None])


def is_system(value: Any) -> bool:
    """Whether it is a system of python-control or SciPy."""
    return hasattr(value, "to_ss") or all(hasattr(value, name) for name in "ABCD")


def is_continuous(system: Any) -> bool | None:
    """python-control marks continuous time with 0 and leaves None open. SciPy marks it with None."""
    return not system.dt if system.dt is not None or type(system).__module__.startswith("scipy.") else None


def matrices_of(system: Any) -> dict[str, Any]:
    if not is_system(system):
        raise InputError("it must be a python-control or SciPy system, passed from Python. In a file, give a, b and c.")
    try:
        system = system if hasattr(system, "A") else system.to_ss()
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(
            f"it could not be put in state-space form ({error}). Give a proper state-space system."
        ) from None
    return {name: np.asarray(getattr(system, name.upper())).tolist() for name in "abcd"}


def _side_by_side(num: Any, den: Any) -> dict[str, Any]:
    """A matrix of transfer functions, each with states of its own. Only stable modes can be repeated without harm."""
    from scipy.linalg import block_diag

    outputs, inputs, parts = len(num), len(num[0]), []
    for row, column in product(range(outputs), range(inputs)):
        top, bottom = (without_leading_zeros(np.ravel(given[row][column]).tolist()) for given in (num, den))
        check_proper(top, bottom, "Add its fast poles")
        parts.append(realisation(top, bottom))
    a, b, c, d = (block_diag(*matrices) for matrices in zip(*parts, strict=True))
    fed, summed = np.tile(np.eye(inputs), (outputs, 1)), np.kron(np.eye(outputs), np.ones(inputs))
    return {"a": a.tolist(), "b": (b @ fed).tolist(), "c": (summed @ c).tolist(), "d": (summed @ d @ fed).tolist()}


def coefficients_of(system: Any) -> dict[str, Any]:
    """As a study would give it: `num` and `den` for a transfer function of one input and output, or else matrices."""
    if is_system(system) and hasattr(system, "den"):
        num, den = system.num, system.den
        if getattr(system, "ninputs", 1) == getattr(system, "noutputs", 1) == 1 and np.squeeze(num).ndim < 2:
            return {"num": np.ravel(num).tolist(), "den": np.ravel(den).tolist()}
        if hasattr(system, "ninputs") and is_continuous(system) and (system.poles().real < 0).all():
            return _side_by_side(num, den)
    return matrices_of(system)


def with_keys(given: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
    """`given`, with a system's `keys` in its place. Evidence then holds plain numbers."""
    for key in keys.keys() & given.keys():
        if given[key] != keys[key]:
            raise InputError(f"the system has its own {key}, which differs from the one given. Leave {key} out.")
    return {key: value for key, value in given.items() if key != "system"} | keys


def time_base(system: Any) -> dict[str, Any]:
    keys: dict[str, Any] = {} if is_continuous(system) is None else {"continuous": is_continuous(system)}
    return keys | ({"dt": float(system.dt)} if system.dt and system.dt is not True else {})


def held(a: Floats, b: Floats, dt: float, *, balanced: bool = False) -> tuple[Floats, Floats]:
    """The discrete system under a zero-order hold: the top of exp([[A, B], [0, 0]] dt).

    `balanced` first scales the states by powers of two, which keeps a transfer function's matrices accurate.
    """
    from scipy.linalg import expm, matrix_balance

    order, inputs = b.shape
    whole, scale = dt * np.block([[a, b], [np.zeros((inputs, order + inputs))]]), np.ones(order + inputs)
    with np.errstate(all="ignore"):
        if balanced and order:
            scale[:order] = matrix_balance(whole[:order, :order], permute=False, separate=True)[1][0]
            sizes = np.abs(whole[:order, order:] / scale[:order, None]).max(axis=0)
            scale[order:] = 2.0 ** -np.ceil(np.log2(np.where(sizes > 0, sizes, 1)))
        ratio = scale / scale[:, None]
        top = (np.asarray(expm(whole * ratio), np.float64) / ratio)[:order]
    if not np.isfinite(top).all():
        raise InputError(f"the system overflows within one step of dt = {dt:g}. Check a, or shorten dt.")
    return top[:, :order], top[:, order:]
