"""The linear time-invariant compensator: a transfer function, or state-space matrices."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from situated.controllers.base import Plant, Policy, Regulator
from situated.core.arrays import Floats, State
from situated.core.errors import InputError, prefix_errors
from situated.core.fields import Matrix, PerChannel, Period
from situated.core.lanes import Lanes
from situated.core.products import multiply_lanes
from situated.core.systems import (
    StateSpace,
    check_proper,
    coefficients_of,
    realise_transfer_function,
    replace_system_by_keys,
    time_base_keys,
    without_leading_zeros,
)

_FORMS = ({"num", "den"}, {"a", "b", "c"}, {"a", "b", "c", "d"}, {"d"})
"""The sets of keys that make a system."""
_SINGULAR_CONDITION = 1e14
"""A matrix with a larger condition number than this counts as singular."""


class Lti(Regulator):
    """A linear compensator on r - y: a transfer function for each channel alike, or matrices. It starts at rest."""

    ALTERNATIVES: ClassVar = ({"num", "den"}, {"a", "b", "c", "d"})

    kind: Literal["lti"] = "lti"
    num: PerChannel | None = None
    """The transfer function's numerator, by falling power."""
    den: PerChannel | None = None
    """The transfer function's denominator, by falling power."""
    a: Matrix | None = None
    """The state matrix."""
    b: Matrix | None = None
    """The input matrix."""
    c: Matrix | None = None
    """The output matrix."""
    d: Matrix | None = None
    """The feedthrough matrix. Default: zero."""
    continuous: bool = True
    """A continuous one is discretised by Tustin's rule. A discrete one's coefficients are by falling power of z."""
    dt: Period | None = None
    """The period that a discrete one was designed for. It must be that at which it is asked."""

    @classmethod
    def gather_keys(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """Replace `system`, which may be given from Python, by its coefficients and its time base."""
        if "system" not in table:
            return table
        with prefix_errors(f"{path}.system"):
            keys = {key: value for key, value in coefficients_of(table["system"]).items() if np.size(value)}
            return replace_system_by_keys(table, keys | time_base_keys(table["system"]))

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        keys = {key for key in ("num", "den", "a", "b", "c", "d") if getattr(self, key) is not None}
        if keys not in _FORMS:
            raise ValueError("give either num and den, or a, b, c and perhaps d")
        return self

    def regulate(self, world: Plant) -> Policy:
        if not world.command.has_neutral:
            raise InputError(
                'this world takes a discrete action, which a compensator does not give. Use kind = "python".'
            )
        system = self._state_space(world.error_width)
        if system.d.shape != (world.command.width, world.error_width):
            raise InputError(
                f"it gives {len(system.d)} command(s) for {system.d.shape[1]} error(s), and this world takes "
                f"{world.command.width} for {world.error_width}. Give matrices of that size."
            )
        if self.dt and world.dt and not math.isclose(self.dt, world.dt):
            raise InputError(
                f"it was designed for a period of {self.dt:g} s, and would be asked every {world.dt:g} s. Make them "
                f'equal, with world.dt or execute = "{self.dt:g} s".'
            )
        if self.continuous:
            dt = world.dt if world.dt else self.dt
            if dt is None:
                raise InputError("dt is missing. This world's step period is not known, and Tustin's rule needs it.")
            system = _discretise_by_tustin(system, dt)
        return _Compensator(world, system)

    def _state_space(self, channels: int) -> StateSpace:
        """Give its matrices, in whichever form it was declared. A transfer function is repeated for each channel."""
        if self.num is not None and self.den is not None:
            num = without_leading_zeros(np.ravel(self.num).tolist())
            den = without_leading_zeros(np.ravel(self.den).tolist())
            check_proper(num, den, 'Filter its derivative with a fast pole in den, or use kind = "pid"')
            matrices = [
                np.kron(np.eye(channels), matrix).astype(np.float64) for matrix in realise_transfer_function(num, den)
            ]
            return StateSpace(*matrices)
        if self.a is None:  # It is a static gain, with no state.
            d = np.array(self.d)
            return StateSpace(np.zeros((0, 0)), np.zeros((0, d.shape[1])), np.zeros((len(d), 0)), d)
        a = np.array(self.a)
        b = np.array(self.b)
        c = np.array(self.c)
        has_feedthrough = self.d is not None and np.any(self.d)
        d = np.zeros((len(c), b.shape[1]))
        if has_feedthrough:
            d = np.array(self.d)
        system = StateSpace(a, b, c, d)
        system.check_shapes()
        return system


def _discretise_by_tustin(system: StateSpace, dt: float) -> StateSpace:
    """Apply the bilinear transform for a period of `dt` seconds, after balancing the state's scales."""
    from scipy.linalg import matrix_balance

    a, b, c, d = system
    if not len(a):
        return system
    _, (balancing, _) = matrix_balance(a, permute=False, separate=True)
    scale = np.asarray(balancing, np.float64)
    a = a * scale / scale[:, None]
    b = b / scale[:, None]
    c = c * scale
    identity = np.eye(len(a))
    backward = identity - dt / 2 * a
    if np.linalg.cond(backward) > _SINGULAR_CONDITION:
        raise InputError(f"it has a pole at s = 2 / dt = {2 / dt:g}, where Tustin's rule fails. Change dt.")
    inverse = np.linalg.inv(backward)
    return StateSpace(
        a=2 * inverse - identity,
        b=dt * inverse @ b,
        c=c @ inverse,
        d=d + dt / 2 * c @ inverse @ b,
    )


class _Compensator(Policy):
    """A discrete system whose input is r - y."""

    def __init__(self, world: Plant, system: StateSpace) -> None:
        self._world = world
        self._order = len(system.a)
        # One product takes the state and the error to the next state and the command. The error is y - r.
        self._matrix = np.block([[system.a, -system.b], [system.c, -system.d]])

    def start(self, lanes: Lanes) -> State:
        return {"state": np.zeros((self._order, len(lanes)))}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        state_and_error = np.vstack([state["state"], self._world.error(observed)])
        state_and_command = multiply_lanes(self._matrix, state_and_error)
        state["state"] = state_and_command[: self._order]
        return state_and_command[self._order :]
