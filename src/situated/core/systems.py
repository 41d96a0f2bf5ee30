"""Linear systems, for worlds and compensators alike: state-space realisation, conversion and discretisation."""

from collections.abc import Sequence
from itertools import dropwhile, product
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.component import Table
from situated.core.errors import InputError


class StateSpace(NamedTuple):
    """A linear system x' = a x + b u, y = c x + d u, where x' is the state's derivative or its next value."""

    a: Floats
    """Of shape (states, states)."""
    b: Floats
    """Of shape (states, inputs)."""
    c: Floats
    """Of shape (outputs, states)."""
    d: Floats
    """Of shape (outputs, inputs)."""

    def check_shapes(self) -> None:
        """Refuse matrices whose shapes do not fit together."""
        order, inputs = self.b.shape
        outputs = len(self.c)
        if self.a.shape != (order, order) or self.c.shape[1] != order or self.d.shape != (outputs, inputs):
            raise InputError(
                f"a, b, c and d have the shapes {self.a.shape}, {self.b.shape}, {self.c.shape} and {self.d.shape}. "
                "For n states, a must be n by n, b must have n rows, as in [[0], [1]], and c must have n columns. "
                "d has c's rows and b's columns."
            )


def without_leading_zeros(coefficients: Sequence[Any]) -> list[Any]:
    """Drop a polynomial's leading zeros. Its coefficients run from the highest power down."""
    return list(dropwhile(lambda value: value == 0, coefficients))


def check_proper(num: Sequence[Any], den: Sequence[Any], remedy: str) -> None:
    """Refuse a transfer function that is improper, with the given `remedy`. Neither list may have leading zeros."""
    if not den:
        raise InputError("den is zero. Give its coefficients, from the highest power down.")
    if len(num) > len(den):
        raise InputError(
            f"the transfer function is improper: num has degree {len(num) - 1}, and den only {len(den) - 1}. {remedy}."
        )


def realise_transfer_function(num: Sequence[float], den: Sequence[float]) -> StateSpace:
    """Put a proper transfer function in state-space form, with its Markov parameters in d and b.

    With no input, the states are then the output and its derivatives, whatever values the coefficients have.

    Args:
        num: The numerator's coefficients, from the highest power down.
        den: The denominator's coefficients, of which the first is not zero.
    """
    order = len(den) - 1
    monic = np.array(den[1:], np.float64) / den[0]
    markov = np.concatenate([np.zeros(order + 1 - len(num)), num]) / den[0]
    for index in range(1, order + 1):
        markov[index] -= monic[:index] @ markov[:index][::-1]
    a = np.eye(order, k=1)
    a[-1:] = -monic[::-1]
    return StateSpace(a=a, b=markov[1:, None], c=np.eye(1, order), d=markov[:1, None])


def is_system(value: Any) -> bool:
    """Whether a value is a system of python-control or SciPy."""
    return hasattr(value, "to_ss") or all(hasattr(value, name) for name in "ABCD")


def is_continuous(system: Any) -> bool | None:
    """Whether a library's system is in continuous time, or None if it leaves that open.

    In python-control a `dt` of 0 is continuous time, and None is unspecified. In SciPy, None is continuous time.
    """
    is_of_scipy = type(system).__module__.startswith("scipy.")
    if system.dt is None and not is_of_scipy:
        return None
    return not system.dt


def matrices_of(system: Any) -> Table:
    """Give a library's system as a study's keys `a`, `b`, `c` and `d`."""
    if not is_system(system):
        raise InputError("it must be a python-control or SciPy system, passed from Python. In a file, give a, b and c.")
    try:
        if not hasattr(system, "A"):
            system = system.to_ss()
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(
            f"it could not be put in state-space form ({error}). Give a proper state-space system."
        ) from None
    return {name: np.asarray(getattr(system, name.upper())).tolist() for name in "abcd"}


def coefficients_of(system: Any) -> Table:
    """Give a library's system as a study's keys.

    The keys are `num` and `den` for a transfer function of one input and one output, and otherwise the four matrices.
    """
    if not (is_system(system) and hasattr(system, "den")):
        return matrices_of(system)
    num = system.num
    den = system.den
    has_one_input = getattr(system, "ninputs", 1) == 1
    has_one_output = getattr(system, "noutputs", 1) == 1
    if has_one_input and has_one_output and np.squeeze(num).ndim < 2:
        return {"num": np.ravel(num).tolist(), "den": np.ravel(den).tolist()}
    if hasattr(system, "ninputs") and is_continuous(system) and (system.poles().real < 0).all():
        return _realise_transfer_matrix(num, den)
    return matrices_of(system)


def _realise_transfer_matrix(num: Any, den: Any) -> Table:
    """Realise a matrix of transfer functions, each with states of its own.

    A mode that several share is then repeated, which is harmless only if it is stable.
    """
    from scipy.linalg import block_diag

    outputs = len(num)
    inputs = len(num[0])
    entries = []
    for row, column in product(range(outputs), range(inputs)):
        numerator = without_leading_zeros(np.ravel(num[row][column]).tolist())
        denominator = without_leading_zeros(np.ravel(den[row][column]).tolist())
        check_proper(numerator, denominator, "Add its fast poles")
        entries.append(realise_transfer_function(numerator, denominator))
    a, b, c, d = (block_diag(*matrices) for matrices in zip(*entries, strict=True))
    feed_inputs = np.tile(np.eye(inputs), (outputs, 1))
    sum_outputs = np.kron(np.eye(outputs), np.ones(inputs))
    return {
        "a": a.tolist(),
        "b": (b @ feed_inputs).tolist(),
        "c": (sum_outputs @ c).tolist(),
        "d": (sum_outputs @ d @ feed_inputs).tolist(),
    }


def replace_system_by_keys(table: Table, keys: Table) -> Table:
    """Replace a table's `system` by the `keys` that describe it, so that evidence holds plain numbers.

    Raises:
        InputError: If the table gives one of those keys too, with another value.
    """
    for key in keys.keys() & table.keys():
        if table[key] != keys[key]:
            raise InputError(f"the system has its own {key}, which differs from the one given. Leave {key} out.")
    other_keys = {key: value for key, value in table.items() if key != "system"}
    return other_keys | keys


def time_base_keys(system: Any) -> Table:
    """Give a study's keys `continuous` and `dt`, as far as a library's system states them."""
    keys: Table = {}
    continuous = is_continuous(system)
    if continuous is not None:
        keys["continuous"] = continuous
    if system.dt and system.dt is not True:  # True stands for discrete time with no stated period.
        keys["dt"] = float(system.dt)
    return keys


def discretise_zoh(a: Floats, b: Floats, dt: float, *, balanced: bool = False) -> tuple[Floats, Floats]:
    """Discretise x' = a x + b u under a zero-order hold, by the top rows of exp([[a, b], [0, 0]] dt).

    Args:
        a: An array of shape (states, states).
        b: An array of shape (states, inputs).
        dt: The step period, in seconds.
        balanced: Whether to scale by powers of two first, which keeps a transfer function's matrices accurate.

    Returns:
        The discrete a and b, in the same shapes.

    Raises:
        InputError: If the system overflows within one step.
    """
    from scipy.linalg import expm

    order, inputs = b.shape
    augmented = dt * np.block([[a, b], [np.zeros((inputs, order + inputs))]])
    scales = np.ones(order + inputs)
    with np.errstate(all="ignore"):
        if balanced and order:
            scales = _balancing_scales(augmented, order)
        ratios = scales / scales[:, None]
        exponential = np.asarray(expm(augmented * ratios), np.float64) / ratios
    top = exponential[:order]
    if not np.isfinite(top).all():
        raise InputError(f"the system overflows within one step of dt = {dt:g}. Check a, or shorten dt.")
    return top[:, :order], top[:, order:]


def _balancing_scales(augmented: Floats, order: int) -> Floats:
    """Find a power of two for each state, to balance a, and for each input, to bring its column of b near 1."""
    from scipy.linalg import matrix_balance

    _, (state_scales, _) = matrix_balance(augmented[:order, :order], permute=False, separate=True)
    input_sizes = np.abs(augmented[:order, order:] / state_scales[:, None]).max(axis=0)
    input_scales = 2.0 ** -np.ceil(np.log2(np.where(input_sizes > 0, input_sizes, 1)))
    return np.concatenate([state_scales, input_scales], dtype=np.float64)
