"""A plant given by the user's own differential equations."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State, in_every_lane
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.signals import WrongShape, vector
from situated.core.systems import is_system
from situated.usercode.batched import as_channels, isolating
from situated.usercode.faults import fault, user_faults
from situated.usercode.loading import check_call
from situated.worlds.base import Drive
from situated.worlds.plant.dynamics import Dynamics
from situated.worlds.plant.integrator import TOLERANCE, Rate, solve

_WHO = "the plant"

Equation = Callable[[Floats, Floats, Floats, dict[str, Floats]], Any]
"""Of times, states, commands and parameters, each with the episode axis first."""


def _taken(function: Any, names: Sequence[str]) -> list[str]:
    """The parameters that a function has an argument for."""
    try:
        arguments = inspect.signature(function).parameters
    except ValueError:
        return list(names)
    takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values())
    return [name for name in names if takes_any or name in arguments]


def _bound(key: str, function: Any, arguments: tuple[str, ...], names: Sequence[str]) -> tuple[Equation, list[str]]:
    if not callable(function):
        raise InputError(f"{key} must name a function of ({', '.join(arguments)}) and the parameters.")
    check_call(function, arguments, dict.fromkeys(taken := _taken(function, names)))

    def equation(time: Floats, state: Floats, applied: Floats, values: dict[str, Floats]) -> Any:
        return function(*(state, applied)[: len(arguments)], **{name: values[name] for name in taken})

    return equation, taken


def _one_by_one(method: Callable[..., Any]) -> Equation:
    """A method of python-control's nonlinear systems, which take one episode."""

    def equation(time: Floats, state: Floats, applied: Floats, values: dict[str, Floats]) -> Any:
        each = ({name: float(column[row]) for name, column in values.items()} for row in range(len(time)))
        return np.array([np.ravel(method(*given)) for given in zip(time, state, applied, each, strict=True)])

    return equation


def is_nonlinear_system(value: Any) -> bool:
    return all(hasattr(value, name) for name in ("updfcn", "dynamics", "nstates")) and not is_system(value)


class Equations(Dynamics):
    runs_user_code = True
    method = "the equations are integrated on each side of a command's arrival"

    def __init__(
        self, derivative: Any, output: Any, start: Floats, commands: int, parameters: Mapping[str, float], dt: float
    ) -> None:
        """`output` is a function, a matrix, or None for the whole state."""
        self.order, self.commands, self._dt, self._names = len(start), commands, dt, list(parameters)
        self.words = f"your own equations of order {self.order}, integrated to a tolerance of {TOLERANCE:g}"
        self._output: Equation | None = None
        self.output_matrix = (
            np.eye(self.order) if output is None else output if isinstance(output, np.ndarray) else None
        )
        if is_nonlinear_system(derivative):
            self._derivative, self.used = _one_by_one(derivative.dynamics), set(parameters)
            if derivative.outfcn is not None:
                self._output, self.output_matrix = _one_by_one(derivative.output), None
        else:
            self._derivative, taken = _bound("entry", derivative, ("state", "applied"), self._names)
            self.used = set(taken)
            if self.output_matrix is None:
                self._output, taken = _bound("output", output, ("state",), self._names)
                self.used |= set(taken)
        try:
            self._try_out(start, np.array(list(parameters.values())))
        except user_faults() as error:
            raise InputError(
                f"on a trial, {fault(_WHO, error)}. The state and the command are (episodes, channels), and each "
                "parameter is (episodes,). Mend it and run again."
            ) from error

    def _try_out(self, start: Floats, physics: Floats) -> None:
        """With a number of episodes that no other axis has, so that a mix-up of axes shows."""
        count = self.order + self.commands + 5
        given = [in_every_lane(values, count) for values in (start, np.zeros(self.commands), physics)]
        with np.errstate(all="ignore"):
            self._call(self._derivative, self.order, np.zeros(count), *given)
            if self._output is None:
                assert self.output_matrix is not None
                self.outputs = len(self.output_matrix)
                return
            values = dict(zip(self._names, given[2], strict=True))
            shape = np.shape(self._output(np.zeros(count), given[0].T, given[1].T, values))
            if shape[:1] != (count,) or shape[1:] == (count,) or len(shape) > 2:
                raise WrongShape("an output whose shape is not (episodes, channels)")
            self.outputs = math.prod(shape[1:])

    def _call(
        self, equation: Equation, width: int, time: Floats, state: Floats, applied: Floats, physics: Floats
    ) -> Floats:
        values = dict(zip(self._names, physics.copy(), strict=True))
        return as_channels(_vector(width), equation(time, state.T.copy(), applied.T.copy(), values), len(time))

    def _held(self, applied: Floats, physics: Floats, begins: Floats) -> Rate:
        return lambda time, x, rows: self._call(
            self._derivative, self.order, begins[rows] + time, x, applied[:, rows], physics[:, rows]
        )

    def advance(self, own: State, state: Floats, drive: Drive, moving: Mask, lanes: Lanes) -> Floats:
        paces = own.setdefault("pace", np.full(len(lanes), self._dt))
        sizes = own["size"] = np.maximum(own.get("size", 0.0), np.abs(state))
        commands = [*([] if drive.earlier is None else drive.earlier), drive.applied]
        edges = [np.zeros(len(lanes)), *([] if drive.until is None else drive.until), np.ones(len(lanes))]
        has_overflowed = ~np.isfinite(np.vstack(commands)).all(axis=0)

        def attempt(rows: Ints) -> Floats:
            x, pace, physics = state[:, rows], paces[rows], own["physics"][:, rows]
            for applied, (first, last) in zip(commands, pairwise(edges), strict=True):
                rate = self._held(applied[:, rows], physics, (lanes.step + first[rows]) * self._dt)
                seconds = (last - first)[rows] * self._dt * (np.isfinite(x).all(axis=0) & lanes.live[rows])
                x, pace, stuck = solve(rate, x, seconds, pace, sizes[:, rows])
                for lane, why in stuck.items():
                    lanes.fail(int(rows[lane]), why)
            return np.vstack([x, pace])

        solved = isolating(attempt, self.order + 1, lanes, _WHO, moving & ~has_overflowed)
        own["pace"] = solved[-1]
        return solved[:-1]

    def output(self, own: State, state: Floats, applied: Floats, step: int, lanes: Lanes) -> Floats:
        def attempt(rows: Ints) -> Floats:
            assert self._output is not None
            time = np.full(len(rows), step * self._dt)
            return self._call(
                self._output, self.outputs, time, state[:, rows], applied[:, rows], own["physics"][:, rows]
            )

        chosen = lanes.live & np.isfinite(state).all(axis=0)
        output = isolating(attempt, self.outputs, lanes, _WHO, chosen)
        for lane in np.flatnonzero(chosen & np.isnan(output).any(axis=0)).tolist():
            lanes.fail(lane, "the plant's output gave NaN")
        return output


_vector = cache(vector)
