import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from situated.controllers.base import Plant, Policy, Regulator
from situated.core.arrays import Floats, State
from situated.core.component import Matrix, PerChannel, Period
from situated.core.errors import InputError, located
from situated.core.lanes import Lanes
from situated.core.products import times
from situated.core.systems import (
    StateSpace,
    check_proper,
    coefficients_of,
    realisation,
    time_base,
    with_keys,
    without_leading_zeros,
)


class Lti(Regulator):
    """A linear compensator on r - y: a transfer function for each channel alike, or matrices. It starts at rest."""

    ALTERNATIVES: ClassVar = ({"num", "den"}, {"a", "b", "c", "d"})

    kind: Literal["lti"] = "lti"
    num: PerChannel | None = None
    den: PerChannel | None = None
    a: Matrix | None = None
    b: Matrix | None = None
    c: Matrix | None = None
    d: Matrix | None = None
    continuous: bool = True
    """A continuous one is discretised by Tustin's rule. A discrete one's coefficients are by falling power of z."""
    dt: Period | None = None
    """The period that a discrete one was designed for. It must be that at which it is asked."""

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """From Python, `system` may stand for its coefficients and its time base."""
        if "system" not in table:
            return table
        with located(f"{path}.system"):
            keys = {key: value for key, value in coefficients_of(table["system"]).items() if np.size(value)}
            return with_keys(table, keys | time_base(table["system"]))

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = {key for key in ("num", "den", *"abcd") if getattr(self, key) is not None}
        if given not in ({"num", "den"}, set("abc"), set("abcd"), {"d"}):
            raise ValueError("give either num and den, or a, b, c and perhaps d")
        return self

    def _system(self, channels: int) -> StateSpace:
        if self.num is not None and self.den is not None:
            num, den = (without_leading_zeros(np.ravel(given).tolist()) for given in (self.num, self.den))
            check_proper(num, den, 'Filter its derivative with a fast pole in den, or use kind = "pid"')
            return StateSpace(
                *(np.kron(np.eye(channels), matrix).astype(np.float64) for matrix in realisation(num, den))
            )
        if self.a is None:
            d = np.array(self.d)
            return StateSpace(np.zeros((0, 0)), np.zeros((0, d.shape[1])), np.zeros((len(d), 0)), d)
        a, b, c = np.array(self.a), np.array(self.b), np.array(self.c)
        system = StateSpace(a, b, c, np.array(self.d) if np.any(self.d or 0) else np.zeros((len(c), b.shape[1])))
        system.check_shapes()
        return system

    def regulate(self, world: Plant) -> Policy:
        if not world.command.has_neutral:
            raise InputError(
                'this world takes a discrete action, which a compensator does not give. Use kind = "python".'
            )
        system, dt = self._system(world.errors), world.dt or self.dt
        if system.d.shape != (world.command.width, world.errors):
            raise InputError(
                f"it gives {len(system.d)} command(s) for {system.d.shape[1]} error(s), and this world takes "
                f"{world.command.width} for {world.errors}. Give matrices of that size."
            )
        if self.dt and dt and not math.isclose(self.dt, dt):
            raise InputError(
                f"it was designed for a period of {self.dt:g} s, and would be asked every {dt:g} s. Make them equal, "
                f'with world.dt or execute = "{self.dt:g} s".'
            )
        if self.continuous:
            if dt is None:
                raise InputError("dt is missing. This world's step period is not known, and Tustin's rule needs it.")
            system = _by_tustin(system, dt)
        return _Compensator(world, np.block([[system.a, -system.b], [system.c, -system.d]]), len(system.a))


def _by_tustin(system: StateSpace, dt: float) -> StateSpace:
    from scipy.linalg import matrix_balance

    a, b, c, d = system
    if not len(a):
        return system
    scale = np.asarray(matrix_balance(a, permute=False, separate=True)[1][0], np.float64)
    a, b, c = a * scale / scale[:, None], b / scale[:, None], c * scale
    backward = np.eye(len(a)) - dt / 2 * a
    if np.linalg.cond(backward) > 1e14:
        raise InputError(f"it has a pole at s = 2 / dt = {2 / dt:g}, where Tustin's rule fails. Change dt.")
    inverse = np.linalg.inv(backward)
    return StateSpace(2 * inverse - np.eye(len(a)), dt * inverse @ b, c @ inverse, d + dt / 2 * c @ inverse @ b)


class _Compensator(Policy):
    def __init__(self, world: Plant, matrix: Floats, order: int) -> None:
        """`matrix` takes the state and y - r to the next state and the command."""
        self._world, self._matrix, self._order = world, matrix, order

    def start(self, lanes: Lanes) -> State:
        return {"state": np.zeros((self._order, len(lanes)))}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        both = times(self._matrix, np.vstack([state["state"], self._world.error(observed)]))
        state["state"] = both[: self._order]
        return both[self._order :]
