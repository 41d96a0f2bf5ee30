"""A linear plant whose coefficients may depend on parameters. It is solved exactly under a zero-order hold."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from situated.core.arithmetic import formula
from situated.core.arrays import Floats, Mask, State
from situated.core.errors import InputError, listing, located
from situated.core.jit import kernel
from situated.core.lanes import Lanes
from situated.core.products import times
from situated.core.systems import StateSpace, check_proper, held, realisation, without_leading_zeros
from situated.worlds.base import Drive
from situated.worlds.plant.dynamics import Dynamics

_MOST_BYTES = 32 * 2**20
MOST_ORDER = 200


class LinearDynamics(Dynamics):
    method = "the system is solved exactly on each side of a command's arrival"

    def __init__(self, tables: Mapping[str, Any], parameters: Mapping[str, float], dt: float) -> None:
        """`tables` has `num` and `den`, or the matrices."""
        self._names, self._dt, self._is_ratio = list(parameters), dt, "den" in tables
        self.used: set[str] = set()
        self._formulas, of_output = {}, set[str]()
        for key, table in tables.items():
            with located(key):
                rows = [without_leading_zeros(table)] if self._is_ratio else table
                used = of_output if key in ("c", "d") else self.used
                self._formulas[key] = [[formula(given, parameters, used) for given in row] for row in rows]
        self.used |= of_output
        if self._is_ratio:
            num, den = (self._formulas[key][0] for key in ("num", "den"))
            check_proper(num, den, "A real plant has at least as many poles as zeros: add its fast poles to den")
            if len(den) == 1:
                raise InputError("den has no pole, so the plant has no state. Give it one, as in den = [0.01, 1].")
            of_output = self.used if len(num) == len(den) else set()
        if max(len(rows) + len(rows[0]) for rows in self._formulas.values()) > 2 * MOST_ORDER or (
            self._is_ratio and len(den) > MOST_ORDER
        ):
            raise InputError(f"it has more than {MOST_ORDER} states, the limit. Reduce its order.")
        self.system, self._sampled = lru_cache(4096)(self._system), lru_cache(4096)(self._sample)
        self._nominal = tuple(parameters.values())
        system = self.system(self._nominal)
        (self.order, self.commands), self.outputs = system.b.shape, len(system.c)
        self.output_matrix = None if of_output or system.d.any() else system.c
        self._step, self._read = self._sampled(self._nominal, 1.0), np.hstack([system.c, system.d])
        self.words = f"a linear system of order {self.order}"
        self.most_lanes = max(1, _MOST_BYTES // (self._step.nbytes + self._read.nbytes))

    def _system(self, values: tuple[float, ...]) -> StateSpace:
        named = dict(zip(self._names, values, strict=True))
        tables = {
            key: np.array([[entry(named) for entry in row] for row in rows]) for key, rows in self._formulas.items()
        }
        at = f" at {listing(f'{name} = {value:g}' for name, value in named.items())}" if named else ""
        for key, table in tables.items():
            if not np.isfinite(table).all():
                raise InputError(f"{key} has an entry that is not a finite number{at}. Look for a division by zero.")
        if self._is_ratio:
            if not tables["den"][0, 0]:
                raise InputError(f"the first coefficient of den is zero{at}, so the plant would lose a pole.")
            return realisation(tables["num"][0].tolist(), tables["den"][0].tolist())
        no_feedthrough = np.zeros((len(tables["c"]), tables["b"].shape[1]))
        system = StateSpace(tables["a"], tables["b"], tables["c"], tables.get("d", no_feedthrough))
        if not system.d.any():
            system = system._replace(d=no_feedthrough) if system.d.size == 1 else system
        system.check_shapes()
        return system

    def _sample(self, values: tuple[float, ...], share: float) -> Floats:
        """The matrix that takes the state and a command, held for that share of a step, to the next state."""
        system = self.system(values)
        return np.hstack(held(system.a, system.b, share * self._dt, balanced=True))

    def initial(self, start: Any) -> Floats:
        """For a transfer function, one number is the output, whose derivatives are then zero."""
        if self._is_ratio and isinstance(start, float):
            return np.asarray(start * np.eye(self.order)[0])
        return super().initial(start)

    def check(self, values: Mapping[str, float]) -> None:
        self._sampled(tuple(values[name] for name in self._names), 1.0)

    def _per_lane(self, rows: Floats, like: Floats, lanes: Lanes, matrix: Callable[..., Floats]) -> Floats:
        """`matrix` of each lane's column of `rows`. Parameters that fail only together end their episodes in error."""
        distinct, which = np.unique(rows, axis=1, return_inverse=True)
        matrices = np.zeros((*like.shape, distinct.shape[1]))
        for index, column in enumerate(distinct.T.tolist()):
            try:
                matrices[..., index] = matrix(*column)
            except InputError as error:
                for lane in np.flatnonzero(which.ravel() == index).tolist():
                    lanes.fail(lane, f"the plant cannot be solved: {error}".rstrip("."))
        return matrices.take(which.ravel(), -1)

    def retune(self, own: State, lanes: Lanes) -> None:
        own["step"] = self._per_lane(own["physics"], self._step, lanes, lambda *values: self._sampled(values, 1.0))
        if self.output_matrix is None:
            own["read"] = self._per_lane(
                own["physics"], self._read, lanes, lambda *values: np.hstack(self.system(values)[2:])
            )
        own.pop("early", None)

    def _early(self, share: float, *values: float) -> Floats:
        """What a command that is held from a step's start to that share of it adds to the next state."""
        return np.asarray(self._sampled(values, 1.0) - self._sampled(values, 1 - share))[:, self.order :]

    def advance(self, own: State, state: Floats, drive: Drive, moving: Mask, lanes: Lanes) -> Floats:
        given = np.vstack([state, drive.applied])
        after = _times_each(own["step"], given) if "step" in own else times(self._step, given)
        if drive.earlier is not None and drive.until is not None:
            if "early" not in own:
                like, rows = self._step[:, self.order :], (np.vstack([until, own["physics"]]) for until in drive.until)
                own["early"] = np.array([self._per_lane(columns, like, lanes, self._early) for columns in rows])
            for effect, (old, new) in zip(own["early"], pairwise([*drive.earlier, drive.applied]), strict=True):
                after += _times_each(effect, old - new)
        return after

    def output(self, own: State, state: Floats, applied: Floats, step: int, lanes: Lanes) -> Floats:
        given = np.vstack([state, applied])
        return _times_each(own["read"], given) if "read" in own else times(self._read, given)


@kernel
def _times_each(matrices: Floats, x: Floats) -> Floats:
    """As `times`, to the last bit, with a matrix for each lane."""
    out = np.zeros((matrices.shape[0], x.shape[1]))
    for row in range(matrices.shape[0]):
        for column in range(matrices.shape[1]):
            total, weights, values = out[row], matrices[row, column], x[column]
            for lane in range(len(total)):
                total[lane] += weights[lane] * values[lane] if weights[lane] else 0.0
    return out
